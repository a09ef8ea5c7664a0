#include "cacheline/pmu_lines.h"

/* The rate that the probe needs too, and enough samples for it to be no accident. */
static const double MIN_TRANSFERS_PER_SECOND = 200000;
#define MIN_SAMPLES 4
#define MAX_USERS 64

struct line_user {
	pid_t tid;
	byte_mask stored;
	byte_mask loaded;
};

struct pmu_line {
	uint64_t sampled_at;
	uint64_t observed_ns;
	uint64_t transfers;
	unsigned int samples;
	unsigned int user_count;
	struct line_user users[MAX_USERS];
};

struct pmu_lines {
	struct line_run *run;
	GHashTable *by_line; /* struct pmu_line */
};

struct pmu_lines *pmu_lines_new(struct line_run *run)
{
	return g_memdup2(&(struct pmu_lines){run, g_hash_table_new_full(NULL, NULL, NULL, g_free)},
			 sizeof(struct pmu_lines));
}

void pmu_lines_free(struct pmu_lines *pmu)
{
	g_hash_table_unref(pmu->by_line);
	g_free(pmu);
}

static void note_user(struct pmu_line *line, const struct memory_sample *sample)
{
	unsigned int place = 0;

	while (place < line->user_count && line->users[place].tid != sample->tid)
		place++;
	if (place == MAX_USERS)
		return;

	struct line_user *user = &line->users[place];

	line->user_count = MAX(line->user_count, place + 1);
	user->tid = sample->tid;
	*(sample->is_store ? &user->stored : &user->loaded) |= bytes_at(sample->address, 1);
}

static gboolean is_quiet(void *address, void *data, void *context)
{
	const struct pmu_lines *pmu = context;
	const struct pmu_line *line = data;

	(void)address;
	return pmu->run->now - line->sampled_at > KNOWN_LINE_NS || line->samples < MIN_SAMPLES ||
	       (double)line->transfers <
		       MIN_TRANSFERS_PER_SECOND * seconds_from_ns(line->observed_ns);
}

static void count_transfers(struct pmu_lines *pmu)
{
	for_each_element(const struct memory_sample, sample, pmu->run->input->memory_samples) {
		void *key = NUMBER_KEY(line_of(sample->address));
		struct pmu_line *line = g_hash_table_lookup(pmu->by_line, key);

		if (!sample->is_transfer || !sample->address)
			continue;
		if (!line) {
			line = g_new0(struct pmu_line, 1);
			line->sampled_at = pmu->run->now;
			line->observed_ns =
				(uint64_t)(pmu->run->input->burst_seconds * NS_PER_SECOND);
			g_hash_table_insert(pmu->by_line, key, line);
		}
		line->samples++;
		line->transfers += sample->period;
	}
}

void pmu_lines_update(struct pmu_lines *pmu)
{
	const GArray *samples = pmu->run->input->memory_samples;
	GHashTableIter lines;
	void *address;

	if (samples->len) {
		g_hash_table_remove_all(pmu->by_line);
		count_transfers(pmu);
	}
	g_hash_table_foreach_remove(pmu->by_line, is_quiet, pmu);
	for_each_element(const struct memory_sample, sample, samples) {
		struct pmu_line *line =
			g_hash_table_lookup(pmu->by_line, NUMBER_KEY(line_of(sample->address)));

		if (line)
			note_user(line, sample);
	}
	g_hash_table_iter_init(&lines, pmu->by_line);
	while (samples->len && g_hash_table_iter_next(&lines, &address, NULL))
		*(remote_addr *)array_add(pmu->run->requests.known_lines) =
			GPOINTER_TO_SIZE(address);
}

void pmu_lines_add_traffic(const struct pmu_lines *pmu, const struct line_event *event,
			   struct line_traffic *traffic)
{
	const struct pmu_line *line =
		g_hash_table_lookup(pmu->by_line, NUMBER_KEY(line_of(event->address)));
	byte_mask stored = 0, loaded = 0;

	if (!line || !event->operand.is_near)
		return;
	for (unsigned int i = 0; i < line->user_count; i++) {
		bool is_other = line->users[i].tid != (pid_t)event->who.tid;

		stored |= is_other ? line->users[i].stored : 0;
		loaded |= is_other ? line->users[i].loaded : 0;
	}
	if (!traffic->proofs) {
		/* A stalled store is seldom sampled. Most follow a load of the same place. */
		traffic->changed = stored ?: loaded;
		traffic->changes = line->transfers * TICK_NS / MAX(line->observed_ns, 1);
		traffic->observed_ns = TICK_NS;
	}
	traffic->proofs |= PROOF_PMU;
}

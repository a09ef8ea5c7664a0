#include "cacheline/watches.h"

/* A line is watched only while it costs something. */
#define MIN_TICKS 3
#define DETAILED_INTERVAL_NS 1000000000ULL
#define RATE_LIMITED_INTERVAL_NS 4000000000ULL
/* The first few may just have missed a writer that works in bursts. */
#define FREE_RETRIES 3
#define MAX_DOUBLINGS 4

struct thread_usage {
	pid_t tid;
	uint64_t running_ns;
	uint64_t score;
};

struct line_watches {
	struct line_run *run;
	GHashTable *threads; /* struct thread_usage, by thread */
};

struct line_watches *line_watches_new(struct line_run *run)
{
	return g_memdup2(
		&(struct line_watches){run, g_hash_table_new_full(NULL, NULL, NULL, g_free)},
		sizeof(struct line_watches));
}

void line_watches_free(struct line_watches *watches)
{
	g_hash_table_unref(watches->threads);
	g_free(watches);
}

double note_usage(struct line_watches *watches, const GArray *raw_states)
{
	g_autoptr(GHashTable) before = watches->threads;
	uint64_t total_ns = 0;

	watches->threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	for_each_element(const struct raw_thread_state, raw_state, raw_states) {
		const struct thread_usage *old =
			g_hash_table_lookup(before, NUMBER_KEY(raw_state->who.serial));
		uint64_t running_ns = raw_state->times.running_ns;
		uint64_t gain = running_ns - MIN(old ? old->running_ns : 0, running_ns);
		const struct thread_usage now = {(pid_t)raw_state->who.tid, running_ns,
						 gain + (raw_state->phase != PHASE_BLOCKED)};

		total_ns += gain;
		if (running_ns || now.score)
			g_hash_table_insert(watches->threads, NUMBER_KEY(raw_state->who.serial),
					    g_memdup2(&now, sizeof(now)));
	}
	return seconds_from_ns(total_ns);
}

bool watch_is_due(struct line_watches *watches, struct watch_timer *timer,
		  const struct thread_identity *who)
{
	struct thread_usage *thread =
		g_hash_table_lookup(watches->threads, NUMBER_KEY(who->serial));
	unsigned int misses =
		timer->fruitless_watches - MIN(timer->fruitless_watches, FREE_RETRIES);

	if (!thread) {
		thread = g_memdup2(&(struct thread_usage){.tid = (pid_t)who->tid}, sizeof(*thread));
		g_hash_table_insert(watches->threads, NUMBER_KEY(who->serial), thread);
	}
	/* One that is known to use the line goes before any that is only busy. */
	thread->score += (uint64_t)NS_PER_SECOND;
	if (++timer->ticks < MIN_TICKS || watches->run->now < timer->not_before ||
	    watches->run->requests.watch.words[0])
		return false;
	timer->ticks = 0;
	timer->fruitless_watches++;
	timer->not_before =
		watches->run->now + ((watches->run->input->wants_detail ? DETAILED_INTERVAL_NS
									: RATE_LIMITED_INTERVAL_NS)
				     << MIN(misses, MAX_DOUBLINGS));
	return true;
}

static int busiest_first(const void *left, const void *right)
{
	const struct thread_usage *a = left, *b = right;

	return descending((double)a->score, (double)b->score);
}

void request_watch(struct line_watches *watches, remote_addr line, byte_mask bytes)
{
	g_autoptr(GArray) threads = array_new(sizeof(struct thread_usage), NULL);
	struct watch_request *request = &watches->run->requests.watch;
	/* At random, so that each of many words gets its turn. */
	unsigned int first = g_random_int_range(0, LINE_WORDS), count = 0;

	for (unsigned int i = 0; i < LINE_WORDS && count < MAX_WATCHED_WORDS; i++) {
		remote_addr word = line + (first + i) % LINE_WORDS * sizeof(uint64_t);

		if (bytes & bytes_at(word, sizeof(uint64_t)))
			request->words[count++] = word;
	}
	for_each_value(const struct thread_usage, thread, watches->threads)
		if (thread->score)
			g_array_append_vals(threads, thread, 1);
	g_array_sort(threads, busiest_first);
	for (guint i = 0; i < MIN(threads->len, MAX_WATCHED_THREADS); i++)
		request->tids[i] = g_array_index(threads, struct thread_usage, i).tid;
}

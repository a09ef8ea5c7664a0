/* Decides when to look for a line's writers with watchpoints, and among which threads. */
#include "cacheline/search_private.h"

/* A line is watched only while it costs something. */
#define MIN_TICKS 3
#define DETAILED_INTERVAL_NS 1000000000ULL
#define RATE_LIMITED_INTERVAL_NS 4000000000ULL
/* The first few may just have missed a writer that works in bursts. */
#define FREE_RETRIES 3
#define MAX_DOUBLINGS 4

struct activity_of_thread {
	pid_t tid;
	uint64_t running_ns;
	uint64_t score;
};

double note_activity(struct line_search *search, const GArray *raw_states)
{
	g_autoptr(GHashTable) before = search->activity;
	uint64_t total_ns = 0;

	search->activity = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	for_each_element(const struct raw_thread_state, raw_state, raw_states) {
		const struct activity_of_thread *old =
			g_hash_table_lookup(before, NUMBER_KEY(raw_state->who.serial));
		uint64_t running_ns = raw_state->times.running_ns;
		uint64_t gain = running_ns - MIN(old ? old->running_ns : 0, running_ns);
		const struct activity_of_thread now = {(pid_t)raw_state->who.tid, running_ns,
						       gain + (raw_state->phase != PHASE_BLOCKED)};

		total_ns += gain;
		if (running_ns || now.score)
			g_hash_table_insert(search->activity, NUMBER_KEY(raw_state->who.serial),
					    g_memdup2(&now, sizeof(now)));
	}
	return seconds_from_ns(total_ns);
}

bool watch_is_due(struct line_search *search, struct watch_timer *timer,
		  const struct thread_identity *who)
{
	struct activity_of_thread *thread =
		g_hash_table_lookup(search->activity, NUMBER_KEY(who->serial));
	unsigned int misses =
		timer->fruitless_watches - MIN(timer->fruitless_watches, FREE_RETRIES);

	if (!thread) {
		thread = g_memdup2(&(struct activity_of_thread){.tid = (pid_t)who->tid},
				   sizeof(*thread));
		g_hash_table_insert(search->activity, NUMBER_KEY(who->serial), thread);
	}
	/* One that is known to use the line goes before any that is only busy. */
	thread->score += (uint64_t)NS_PER_SECOND;
	if (++timer->ticks < MIN_TICKS || search->now < timer->not_before ||
	    search->requests->watch.words[0])
		return false;
	timer->ticks = 0;
	timer->fruitless_watches++;
	timer->not_before =
		search->now +
		((search->input->wants_detail ? DETAILED_INTERVAL_NS : RATE_LIMITED_INTERVAL_NS)
		 << MIN(misses, MAX_DOUBLINGS));
	return true;
}

static int busiest_first(const void *left, const void *right)
{
	const struct activity_of_thread *a = left, *b = right;

	return descending((double)a->score, (double)b->score);
}

void request_watch(struct line_search *search, remote_addr line, byte_mask bytes)
{
	g_autoptr(GArray) threads = array_new(sizeof(struct activity_of_thread), NULL);
	struct watch_request *request = &search->requests->watch;
	/* At random, so that each of many words gets its turn. */
	unsigned int first = g_random_int_range(0, LINE_WORDS), count = 0;

	for (unsigned int i = 0; i < LINE_WORDS && count < MAX_WATCHED_WORDS; i++) {
		remote_addr word = line + (first + i) % LINE_WORDS * sizeof(uint64_t);

		if (bytes & bytes_at(word, sizeof(uint64_t)))
			request->words[count++] = word;
	}
	for_each_value(const struct activity_of_thread, thread, search->activity)
		if (thread->score)
			g_array_append_vals(threads, thread, 1);
	g_array_sort(threads, busiest_first);
	for (guint i = 0; i < MIN(threads->len, MAX_WATCHED_THREADS); i++)
		request->tids[i] = g_array_index(threads, struct activity_of_thread, i).tid;
}

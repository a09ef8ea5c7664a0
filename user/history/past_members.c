#include "history/past_members.h"

#include "analyze/doubts.h"
#include "base/words.h"
#include "history/estimate.h"

/* An update that began no earlier than this before the stretch is part of it. */
static const double EDGE_SECONDS = 2.5;
#define MAX_NAMED_BLOCKS 3

struct member {
	/* With one update: its latest, until it has one that begins within the stretch. Or NULL. */
	struct interval *uncounted;
	bool has_ended;
	bool is_past_stretch;
	char *block; /* the latest sentence on its threads that were blocked for long, or NULL */
	int64_t block_seen_at;
};

struct members {
	const struct past_query *query;
	GHashTable *by_id;
	GHashTable *pids; /* of those that live */
};

static void member_free(void *data)
{
	struct member *member = data;

	g_clear_pointer(&member->uncounted, interval_free);
	g_free(member->block);
	g_free(member);
}

struct members *members_new(const struct past_query *query)
{
	const struct members members = {query, g_hash_table_new_full(NULL, NULL, NULL, member_free),
					g_hash_table_new(NULL, NULL)};

	return g_memdup2(&members, sizeof(members));
}

void members_free(struct members *members)
{
	g_hash_table_unref(members->by_id);
	g_hash_table_unref(members->pids);
	g_free(members);
}

static bool is_target(const struct profile_scope *scope, const struct process_snapshot *process)
{
	for_each_element(const pid_t, pid, scope->pids)
		if (*pid == process->pid)
			return true;
	if (scope->selector)
		return is_selected(scope->selector, process);
	return scope->pod ? container_is_in(process->facts.container, scope->pod)
			  : !scope->pids->len;
}

static struct member *member_of(const struct members *members,
				const struct process_snapshot *process)
{
	return g_hash_table_lookup(members->by_id, NUMBER_KEY(process->id));
}

/* NULL if it is neither a target nor the child of one. */
static struct member *admit(struct members *members, const struct process_snapshot *process)
{
	struct member *member = member_of(members, process);

	if (!member && (g_hash_table_contains(members->pids, NUMBER_KEY(process->parent_pid)) ||
			is_target(&members->query->scope, process))) {
		member = g_new0(struct member, 1);
		g_hash_table_insert(members->by_id, NUMBER_KEY(process->id), member);
	}
	return member;
}

static double seconds_between(int64_t from, int64_t until)
{
	return (double)(until - from) / G_USEC_PER_SEC;
}

static void note_blocks(const struct past_query *query, struct member *member,
			const struct process_snapshot *process, int64_t now)
{
	const GArray *waits = process->facts.lasting_waits;
	double longest = 0;

	for (guint i = 0; waits && i < waits->len; i++)
		longest = MAX(longest, g_array_index(waits, struct thread_activity, i).age_seconds);
	if (now < query->from || member->is_past_stretch ||
	    longest <= MAX(seconds_between(query->until, now), 0))
		return;

	g_autoptr(GPtrArray) sentences = g_ptr_array_new_with_free_func(g_free);

	add_long_blocks(process, query->scope.detect, sentences);
	if (!sentences->len)
		return;
	g_free(member->block);
	member->block = g_ptr_array_steal_index(sentences, 0);
	member->block_seen_at = now;
}

/* `places` ascend. */
static void remove_updates(struct interval *interval, const GArray *places)
{
	for (guint i = places->len; i-- > 0;)
		g_array_remove_index(interval->updates, g_array_index(places, guint, i));
}

void keep_members(struct members *members, struct interval *interval)
{
	g_autoptr(GArray) strangers = array_new(sizeof(guint), NULL);
	int64_t now = interval->snapshot->ended_at;

	for (guint i = 0; i < interval->updates->len; i++) {
		const struct update *update = &g_array_index(interval->updates, struct update, i);
		struct member *member = admit(members, update->process);

		if (member && !update->is_last)
			g_hash_table_add(members->pids, NUMBER_KEY(update->process->pid));
		else
			g_hash_table_remove(members->pids, NUMBER_KEY(update->process->pid));
		if (!member) {
			g_array_append_val(strangers, i);
			continue;
		}
		note_blocks(members->query, member, update->process, now);
		member->has_ended = update->is_last;
		member->is_past_stretch = now > members->query->until;
	}
	remove_updates(interval, strangers);
}

void keep_countable(struct members *members, struct interval *interval, bool is_within)
{
	g_autoptr(GArray) passed_over = array_new(sizeof(guint), NULL);
	double room =
		seconds_between(members->query->from, interval->snapshot->ended_at) + EDGE_SECONDS;

	for (guint i = 0; i < interval->updates->len; i++) {
		struct update *update = &g_array_index(interval->updates, struct update, i);
		const struct process_snapshot *process = update->process;
		struct member *member = member_of(members, process);
		bool counts = is_within && (process->exited || process->watched_seconds <= room);

		g_clear_pointer(&member->uncounted, interval_free);
		if (!counts && !process->exited)
			interval_take(member->uncounted = interval_new(), update);
		if (!counts)
			g_array_append_val(passed_over, i);
		if (member->has_ended && !member->block)
			g_hash_table_remove(members->by_id, NUMBER_KEY(process->id));
	}
	remove_updates(interval, passed_over);
}

bool has_members(const struct members *members)
{
	return g_hash_table_size(members->pids);
}

void forget_pids(struct members *members, bool is_before_stretch)
{
	g_hash_table_remove_all(members->pids);
	if (is_before_stretch)
		for_each_value(struct member, member, members->by_id)
			g_clear_pointer(&member->uncounted, interval_free);
}

unsigned int add_quiet_members(struct members *members, struct interval *interval, double seconds)
{
	for_each_value(struct member, member, members->by_id)
		if (member->uncounted)
			add_estimate(interval,
				     &g_array_index(member->uncounted->updates, struct update, 0),
				     seconds);
	return interval->updates->len;
}

bool awaits_members(const struct members *members)
{
	for_each_value(const struct member, member, members->by_id)
		if (!member->has_ended && !member->is_past_stretch)
			return true;
	return false;
}

static bool is_still_blocked(const struct process_snapshot *process,
			     const struct detect_options *options)
{
	g_autoptr(GPtrArray) sentences = g_ptr_array_new_with_free_func(g_free);

	if (process->facts.lasting_waits)
		add_long_blocks(process, options, sentences);
	return sentences->len;
}

void add_ended_blocks(const struct members *members, struct snapshot *limits,
		      const struct snapshot *found)
{
	unsigned int count = 0;

	for_each_pointer(const struct process_snapshot, process, found->processes) {
		const struct member *member = member_of(members, process);

		if (!member || !member->block ||
		    is_still_blocked(process, members->query->scope.detect))
			continue;

		g_autofree char *time = words_time(member->block_seen_at);
		g_autofree char *sentence =
			g_strdup_printf("At %s, in pid %d: %s", time, process->pid, member->block);

		snapshot_blind_spot(limits, sentence);
		if (++count == MAX_NAMED_BLOCKS)
			return;
	}
}

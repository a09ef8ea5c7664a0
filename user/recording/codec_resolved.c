/* The resolved events' lists and tables. */
#include "recording/codec.h"

#define COPY_ATTRIBUTION(of)                                   \
	({                                                     \
		COPY_THREAD((of).thread, thread);              \
		copy_stack(codec, &(of).stack, &saved->stack); \
		COPY((of).lock, lock);                         \
		COPY_WEIGHT((of).weight, weight);              \
	})

static void copy_lock(struct codec *codec, struct lock_identity *own, Saved__Lock *saved)
{
	COPY_KIND(own->kind, kind);
	copy_static_text(codec, &own->type, &saved->type);
	copy_text(codec, &own->name, &saved->name);
	COPY(own->is_only_offered, is_only_offered);
	COPY(own->has_common_name, has_common_name);
	COPY(own->generation, generation);
	codec->is_invalid |= !own->address || !own->type || own->kind > WAIT_POOL;
}

/* Loading, a key that comes twice is invalid. */
static bool copy_key(struct codec *codec, GHashTable *table, const GPtrArray *keys, size_t index,
		     uint64_t *key)
{
	if (codec->is_saving)
		*key = GPOINTER_TO_SIZE(keys->pdata[index]);
	else
		codec->is_invalid |= g_hash_table_contains(table, NUMBER_KEY(*key));
	return codec->is_saving || !codec->is_invalid;
}

static void copy_locks(struct codec *codec, GHashTable *locks, Saved__ResolvedEvents *saved)
{
	g_autoptr(GPtrArray) keys = sorted_keys(locks);

	for (size_t i = 0, count = MESSAGES(locks, keys->len); i < count; i++)
		if (copy_key(codec, locks, keys, i, &saved->locks[i]->address))
			copy_lock(codec, lock_table_get(locks, saved->locks[i]->address, 0, NULL),
				  saved->locks[i]);
}

static void copy_thread_names(struct codec *codec, GHashTable *names, Saved__ResolvedEvents *saved)
{
	g_autoptr(GPtrArray) keys = sorted_keys(names);

	for (size_t i = 0, count = MESSAGES(thread_names, keys->len); i < count; i++) {
		Saved__ThreadName *entry = saved->thread_names[i];
		char *name = codec->is_saving ? g_hash_table_lookup(names, keys->pdata[i]) : NULL;

		copy_required_text(codec, &name, &entry->name);
		if (codec->is_saving)
			entry->thread = GPOINTER_TO_UINT(keys->pdata[i]);
		else
			g_hash_table_insert(names, NUMBER_KEY(loaded_thread(codec, entry->thread)),
					    name);
	}
}

/* Most of a recording is waits, and these figures of a wait mostly follow from its length. */
#define COPY_NEAR_LENGTH(value, field)                                    \
	(codec->is_saving                                                 \
		 ? (void)(saved->field = (int64_t)((value)-own->time.ns)) \
		 : (void)((value) = MIN(own->time.ns + (uint64_t)saved->field, MAX_AMOUNT)))

static void copy_weight_factor(struct codec *codec, struct timed_wait *own, Saved__Wait *saved)
{
	double ns = (double)own->time.ns;

	if (!codec->is_saving) {
		own->of.weight += saved->weight_factor * ns;
		return;
	}

	uint32_t factor = (uint32_t)bounded(own->of.weight / MAX(ns, 1), 0, UINT32_MAX);

	if (factor * ns == own->of.weight) {
		saved->weight_factor = factor;
		saved->weight = 0;
	}
}

static void copy_wait(struct codec *codec, struct timed_wait *own, Saved__Wait *saved)
{
	COPY_ATTRIBUTION(own->of);
	COPY_KIND(own->kind, kind);
	if (own->kind == WAIT_LOCK)
		COPY(own->wait, wait);
	COPY_AMOUNT(own->time.ns, ns);
	copy_weight_factor(codec, own, saved);
	COPY_AMOUNT(own->time.runnable_ns, runnable_ns);
	COPY_AMOUNT(own->time.stalled_ns, stalled_ns);
	COPY_AMOUNT(own->time.abandoned_ns, abandoned_ns);
	COPY_NEAR_LENGTH(own->time.longest_ns, longest_ns);
	COPY_AMOUNT(own->time.ended, blocks);
	COPY_AMOUNT(own->time.finished, finished);
	COPY_NEAR_LENGTH(own->time.finished_ns, finished_ns);
	COPY(own->bucket, length_bucket);
	COPY_ACTIVITY(own->activity, activity);
	COPY(own->is_runtime_lock, is_runtime_lock);
}

static void copy_blame(struct codec *codec, struct blame_event *own, Saved__Blame *saved)
{
	COPY_ATTRIBUTION(own->of);
	COPY_AMOUNT(own->time.ns, ns);
	COPY_AMOUNT(own->time.stalled_ns, stalled_ns);
	COPY_AMOUNT(own->time.gvl_ns, gvl_ns);
	COPY_AMOUNT(own->time.blocked_ns, blocked_ns);
	COPY_AMOUNT(own->time.hogged_ns, hogged_ns);
	COPY_AMOUNT(own->time.hand_overs, hand_overs);
	COPY(own->is_hand_over_sample, is_hand_over_sample);
	COPY_ACTIVITY(own->activity, activity);
	COPY(own->inner_lock, inner_lock);
	COPY(own->reads_input, reads_input);
}

static void copy_futex_calls(struct codec *codec, struct futex_calls *own, Saved__FutexCalls *saved)
{
	COPY_ATTRIBUTION(own->of);
	COPY_AMOUNT(own->counts.calls, calls);
	COPY_AMOUNT(own->counts.too_short, too_short);
	COPY_AMOUNT(own->counts.timed_out, timed_out);
}

static void copy_acquisition(struct codec *codec, struct acquisition *own,
			     Saved__Acquisition *saved)
{
	COPY_ATTRIBUTION(own->of);
	COPY_AMOUNT(own->time, time);
}

static void copy_running(struct codec *codec, struct attribution *own, Saved__Running *saved)
{
	COPY_ATTRIBUTION(*own);
}

static void copy_collecting(struct codec *codec, struct collecting *own, Saved__Collecting *saved)
{
	COPY_ATTRIBUTION(own->of);
	COPY_AMOUNT(own->ns, ns);
}

static void copy_absence(struct codec *codec, struct loop_absence *own, Saved__LoopAbsence *saved)
{
	COPY_ATTRIBUTION(own->of);
	COPY_AMOUNT(own->ns, ns);
	COPY_AMOUNT(own->longest_ns, longest_ns);
	COPY(own->ended, ended);
}

static void copy_task(struct codec *codec, struct task_time *own, Saved__Task *saved)
{
	COPY_THREAD(own->thread, thread);
	COPY(own->has_ended, has_ended);
	COPY_AMOUNT(own->running_ns, running_ns);
	COPY_AMOUNT(own->met_at, first_seen_at);
	COPY_AMOUNT(own->listed_at, last_seen_at);
	COPY(own->count, count);
}

static void copy_holder(struct codec *codec, struct holder *own, Saved__Holder *saved)
{
	COPY_ENUM(own->status, status, HOLDER_ELSEWHERE, SAVED__HOLDER_STATUS__HOLDER_ELSEWHERE);
	COPY_ENUM(own->place, place, PLACE_LEFT, SAVED__HOLDER_PLACE__PLACE_LEFT);
	COPY_THREAD(own->thread, thread);
	COPY(own->recorded_tid, recorded_tid);
	COPY(own->needs_carrier, needs_carrier);
	COPY_ACTIVITY(own->activity, activity);
	copy_static_text(codec, &own->unknown_reason, &saved->unknown_reason);
	copy_bytes(codec, own->name, sizeof(own->name) - 1, &saved->name);
	COPY_THREAD(own->joined, joined);
	COPY(own->readers, readers);
	COPY(own->cannot_release, cannot_release);
	COPY(own->is_abandoned, is_abandoned);
	COPY(own->is_inherited, is_inherited);
	COPY(own->parent_pid, parent_pid);
	COPY(own->parent_tid, parent_tid);
	if (!codec->is_saving || own->suspects[0])
		COPY_NUMBERS(own->suspects, suspects);
	for (size_t i = 0; !codec->is_saving && i < G_N_ELEMENTS(own->suspects); i++)
		own->suspects[i] = loaded_thread(codec, own->suspects[i]);
	copy_static_text(codec, &own->suspect_reason, &saved->suspect_reason);
	codec->is_invalid |= own->suspects[0] && !own->suspect_reason;
}

static void copy_thread_state(struct codec *codec, struct thread_state *own,
			      Saved__ThreadState *saved)
{
	COPY_ATTRIBUTION(own->of);
	COPY_ACTIVITY(own->activity, activity);
	COPY(own->is_waiting, is_waiting);
	COPY_KIND(own->kind, kind);
	COPY(own->wait, wait);
	COPY_AMOUNT(own->wait_start, wait_start);
	COPY_SECONDS(own->age_seconds, age_seconds);
	COPY_SECONDS(own->unblamed_seconds, unblamed_seconds);
	COPY(own->timed, has_timeout);
	COPY(own->reads_input, reads_input);
	COPY(own->task.count, count);
	copy_static_text(codec, &own->task.phrase, &saved->phrase);
	if (own->of.lock)
		copy_holder(codec, &own->holder, MESSAGE(holder));
}

static void copy_field(struct codec *codec, struct line_field *own, Saved__CacheLineField *saved)
{
	copy_text(codec, &own->place.variable, &saved->variable);
	copy_text(codec, &own->place.name, &saved->name);
	COPY(own->place.has_common_name, has_common_name);
	COPY(own->offset, offset);
	COPY(own->size, size);
	COPY(own->is_written, is_written);
	COPY_AMOUNT(own->stalled_ns, stalled_ns);
	codec->is_invalid |= !own->place.variable != !own->place.name;
}

static void copy_write(struct codec *codec, struct line_write *own, Saved__CacheLineWrite *saved)
{
	COPY_THREAD(own->thread, thread);
	COPY(own->offset, offset);
	COPY(own->size, size);
}

static void copy_line(struct codec *codec, struct line_facts *own, Saved__CacheLine *saved)
{
	COPY(own->address, address);
	COPY_LIST(copy_field, own->fields, fields);
	COPY_LIST(copy_write, own->writes, writes);
	COPY_AMOUNT(own->stalled_ns[SHARING_FALSE], false_sharing_ns);
	COPY_AMOUNT(own->stalled_ns[SHARING_TRUE], true_sharing_ns);
	COPY_AMOUNT(own->changes, changes);
	COPY_AMOUNT(own->observed_ns, observed_ns);
	COPY(own->proofs, proofs);
	COPY(own->is_type_cache, is_type_cache);
	copy_text_list(codec, own->interfaces, 0, &saved->n_interfaces, &saved->interfaces);
}

static void copy_lines(struct codec *codec, struct resolved_events *own,
		       Saved__ResolvedEvents *saved)
{
	g_autoptr(GPtrArray) keys = sorted_keys(own->lines);

	for (size_t i = 0, count = MESSAGES(cache_lines, keys->len); i < count; i++)
		if (copy_key(codec, own->lines, keys, i, &saved->cache_lines[i]->key))
			copy_line(codec, resolved_events_line(own, saved->cache_lines[i]->key),
				  saved->cache_lines[i]);
}

static void copy_line_cost(struct codec *codec, struct line_cost *own, Saved__CacheLineCost *saved)
{
	COPY_ATTRIBUTION(own->of);
	COPY(own->line, key);
	COPY_AMOUNT(own->stalled_ns, stalled_ns);
	COPY_AMOUNT(own->writing_ns, writing_ns);
}

static void copy_span(struct codec *codec, struct timed_span *own, Saved__TimelineEvent *saved,
		      uint64_t previous_end)
{
	COPY_THREAD(own->of.thread, thread);
	COPY(own->of.lock, lock);
	COPY_KIND(own->kind, kind);
	COPY(own->is_hold, is_hold);
	COPY(own->goes_on, goes_on);
	if (own->kind == WAIT_LOCK && !own->is_hold) {
		copy_stack(codec, &own->of.stack, &saved->stack);
		COPY(own->wait, wait);
	}
	if (codec->is_saving) {
		saved->end = (int64_t)(own->end - previous_end);
		saved->ns = own->end - own->start;
		saved->runnable_ns =
			own->kind == WAIT_GVL && own->of.lock ? 0 : own->end - own->woken_at;
		return;
	}
	own->end = MIN(previous_end + (uint64_t)saved->end, MAX_AMOUNT);
	own->start = own->end - MIN(saved->ns, own->end);
	own->woken_at = own->end - MIN(saved->runnable_ns, own->end - own->start);
}

static int longest_first(const void *left, const void *right)
{
	const struct timed_span *a = left, *b = right;

	return descending((double)(a->end - a->start), (double)(b->end - b->start));
}

static int by_end(const void *left, const void *right)
{
	return descending((double)((const struct timed_span *)right)->end,
			  (double)((const struct timed_span *)left)->end);
}

/* The longest, if there is no room for all. The copy holds no references. */
static GArray *spans_that_fit(struct codec *codec, const GArray *all)
{
	GArray *kept = array_new(sizeof(struct timed_span), NULL);

	g_array_append_vals(kept, all->data, all->len);
	if (kept->len > codec->timeline_room) {
		g_array_sort(kept, longest_first);
		g_array_set_size(kept, codec->timeline_room);
		g_array_sort(kept, by_end);
	}
	codec->timeline_room -= kept->len;
	return kept;
}

static void copy_spans(struct codec *codec, GArray *all, Saved__ResolvedEvents *saved)
{
	g_autoptr(GArray) kept = codec->is_saving ? spans_that_fit(codec, all) : g_array_ref(all);
	uint64_t end = 0;

	for (size_t i = 0, count = MESSAGES(timeline, kept->len); i < count; i++) {
		struct timed_span *span = list_element(codec, kept, i);

		copy_span(codec, span, saved->timeline[i], end);
		end = span->end;
	}
}

/* A process state relies on that. `records` begin with a struct attribution. */
static void drop_unmentioned_locks(const struct resolved_events *resolved, GArray *records)
{
	for (guint i = 0; i < records->len; i++) {
		struct attribution *of =
			(void *)(records->data + (size_t)i * g_array_get_element_size(records));

		if (!g_hash_table_contains(resolved->locks, NUMBER_KEY(of->lock)))
			of->lock = 0;
	}
}

void copy_resolved(struct codec *codec, struct resolved_events *own, Saved__ResolvedEvents *saved)
{
	COPY_AS(own->image, image,
		saved->image + (codec->renumbering ? codec->renumbering->image_offset : 0));
	COPY_AMOUNT(own->time, time);
	COPY(own->is_current, is_current);
	copy_facts(codec, &own->facts, MESSAGE(facts));
	copy_chains(codec, &own->facts, saved->facts);
	copy_locks(codec, own->locks, saved);
	copy_thread_names(codec, own->thread_names, saved);
	COPY_LIST(copy_wait, own->waits, waits);
	COPY_LIST(copy_blame, own->blames, blame);
	COPY_LIST(copy_futex_calls, own->futex_calls, futex_calls);
	COPY_LIST(copy_acquisition, own->acquisitions, acquisitions);
	COPY_LIST(copy_running, own->running, running);
	COPY_LIST(copy_collecting, own->collecting, collecting);
	COPY_LIST(copy_absence, own->absences, absences);
	COPY_LIST(copy_task, own->tasks, tasks);
	COPY_LIST(copy_thread_state, own->thread_states, thread_states);
	copy_lines(codec, own, saved);
	COPY_LIST(copy_line_cost, own->line_costs, cache_line_costs);
	COPY(own->has_timeline, has_timeline);
	/* Its timeline is drawn from the sums. */
	saved->has_timeline |= codec->is_history;
	copy_spans(codec, own->spans, saved);
	if (codec->is_saving)
		return;
	drop_unmentioned_locks(own, own->waits);
	drop_unmentioned_locks(own, own->blames);
	drop_unmentioned_locks(own, own->futex_calls);
	drop_unmentioned_locks(own, own->thread_states);
}

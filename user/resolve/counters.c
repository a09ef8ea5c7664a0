#include "resolve/counters.h"

struct counters {
	const struct process_image *image;
	const struct known_stacks *stacks;
	struct sampled_splits *splits;
};

/* Of a wait that began in mid-block, only the time since a sweep found it is certain. */
static void shorten_to_certain(struct known_wait *known, struct timed_wait *wait)
{
	known->certain_ns += wait->time.ns;
	wait->time.longest_ns = known->certain_ns;
	wait->time.finished_ns = wait->time.finished * known->certain_ns;
	wait->bucket = duration_bucket(known->certain_ns);
}

static bool is_refined(const struct known_wait *known, const struct counter_key *key)
{
	return known && known->refined && key->type == COUNTER_WAIT;
}

static bool is_before_refined_wait(const struct counters *counters, const struct known_wait *known)
{
	return known->began_at && known->began_at_sweep == counters->image->sweeps;
}

/* Sets `of`, but for its weight. */
static struct wait_meaning explain_counter(const struct counters *counters,
					   const struct counter_key *key, struct attribution *of)
{
	const struct known_wait *known = find_known_wait(counters->stacks, key->thread, key->wait);
	bool refined = is_refined(known, key);
	struct wait_meaning meaning =
		refined && is_before_refined_wait(counters, known)
			? (struct wait_meaning){.kind = WAIT_IDLE}
			: meaning_at(counters->splits, key->thread,
				     refined ? &known->cause : &key->cause,
				     known ? known->stack : NULL, known ? known->pool : 0);
	*of = (struct attribution){stack_ref(known ? known->stack : NULL), key->thread,
				   resolved_events_mention(counters->image->resolved, meaning.lock),
				   0};
	return meaning;
}

static void read_counter(const struct counters *counters, const struct raw_counter *counter)
{
	struct resolved_events *resolved = counters->image->resolved;
	const struct counter_key *key = &counter->key;
	struct known_wait *known = find_known_wait(counters->stacks, key->thread, key->wait);
	bool refined = is_refined(known, key);
	struct attribution of;
	struct wait_meaning meaning = explain_counter(counters, key, &of);

	if (key->type == COUNTER_WAIT) {
		const struct timed_wait unsampled = {.of.thread = key->thread,
						     .time = counter->value.wait,
						     .activity = meaning.activity};

		if (!of.stack &&
		    split_wait(counters->splits, refined ? &known->cause : &key->cause, &unsampled))
			return;

		struct timed_wait *wait = array_add(resolved->waits);

		of.weight = known ? known->stands_for * (double)counter->value.wait.ns : 0;
		use_fallback_stack(counters->stacks, key, &of);
		*wait = (struct timed_wait){of,
					    meaning.kind,
					    key->wait,
					    counter->value.wait,
					    key->cause.class == CAUSE_RUNTIME_LOCK,
					    key->bucket,
					    meaning.activity};
		/* BPF never counted a refined wait in any queue, and the tick blames for the GVL.
		 */
		if (refined)
			wait->time.abandoned_ns = wait->time.ns;
		else if (meaning.kind == WAIT_GVL)
			wait->time.abandoned_ns = 0;
		if (refined && known->began_at && !is_before_refined_wait(counters, known))
			shorten_to_certain(known, wait);
	} else if (key->type == COUNTER_BLAME) {
		of.weight = known ? known->stands_for * (double)counter->value.blame.ns : 0;
		use_fallback_stack(counters->stacks, key, &of);
		*(struct blame_event *)array_add(resolved->blames) =
			(struct blame_event){of, .time = counter->value.blame};
	} else {
		*(struct futex_calls *)array_add(resolved->futex_calls) =
			(struct futex_calls){of, counter->value.futex};
	}
}

/* It gets the meaning that its counter has. */
static void read_span(const struct counters *counters, const struct span_event *event)
{
	const struct counter_key key = {
		.cause = event->cause,
		.thread = event->thread,
		.wait = event->sort == SPAN_BLOCK ? event->wait : 0,
		.type = event->sort == SPAN_HOLD ? COUNTER_BLAME : COUNTER_WAIT,
	};
	struct timed_span span = {
		.of.thread = event->thread,
		.kind = WAIT_CPU,
		.wait = key.wait,
		.start = event->start,
		.woken_at = event->end,
		.end = event->end,
		.is_hold = event->sort == SPAN_HOLD,
	};

	if (event->sort != SPAN_PREEMPTED) {
		span.kind = explain_counter(counters, &key, &span.of).kind;
		use_fallback_stack(counters->stacks, &key, &span.of);
	}
	if (event->sort == SPAN_BLOCK) {
		span.goes_on = event->goes_on;
		span.woken_at = CLAMP(event->woken_at ?: event->end, event->start, event->end);
	}
	g_array_append_val(counters->image->resolved->spans, span);
}

void resolve_counters(const struct process_image *image, const struct known_stacks *stacks,
		      struct sampled_splits *splits, const struct raw_events *raw)
{
	const struct counters counters = {image, stacks, splits};

	for_each_element(const struct raw_counter, counter, raw->counters)
		learn_split(splits, counter,
			    find_known_wait(stacks, counter->key.thread, counter->key.wait));
	for_each_element(const struct raw_counter, counter, raw->counters)
		if (counter->key.type != COUNTER_COLLECTING)
			read_counter(&counters, counter);
	for_each_element(const struct span_event, event, raw->spans)
		read_span(&counters, event);
}

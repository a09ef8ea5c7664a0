#include "compare/difference.h"

#include <string.h>

#include "compare/names.h"

/* A rate has changed once it has moved by both. */
struct margin {
	double factor;
	double least;
};

/* Two runs of one contended program differ by a tenth or two. */
static const struct margin STEADY = {1.5, 0.1};
/* For what is sampled, is made of a few long waits, or depends on the machine's other work. */
static const struct margin ROUGH = {2, 0.1};
/* Waiting that is no finding in either run follows the load. */
static const struct margin HARMLESS = {3, 0.5};
/* In bytes per second. A heap grows in steps. */
static const struct margin GROWTH = {2, 0};

const char *change_name(enum change change)
{
	static const char *const names[] = {[CHANGE_NEW] = "new",
					    [CHANGE_WORSE] = "worse",
					    [CHANGE_GONE] = "gone",
					    [CHANGE_BETTER] = "better",
					    [CHANGE_SAME] = "same"};

	return names[change];
}

static enum change change_between(double before, double after, struct margin margin)
{
	if (after > before * margin.factor && after - before >= margin.least)
		return CHANGE_WORSE;
	if (before > after * margin.factor && before - after >= margin.least)
		return CHANGE_BETTER;
	return CHANGE_SAME;
}

static struct margin margin_of(const struct finding *finding)
{
	switch (finding->kind) {
	case FINDING_LOCK_CONTENTION:
	case FINDING_GVL_CONTENTION:
	case FINDING_POOL_EXHAUSTION:
	case FINDING_SATURATED_WORKERS:
		return STEADY;
	default:
		return ROUGH;
	}
}

/* A hang's cost tells only how early in the run it began. */
static bool hangs_in_both(const struct difference *difference)
{
	const struct finding *before = difference->in[BEFORE].finding;
	const struct finding *after = difference->in[AFTER].finding;

	return before && after && finding_is_hang(before) && finding_is_hang(after);
}

static bool have_one_culprit(const struct measure *a, const struct measure *b)
{
	g_autofree char *first = stable_symbol(a->code ? a->code->function : "");
	g_autofree char *second = stable_symbol(b->code ? b->code->function : "");

	return !strcmp(first, second);
}

/* The run without the finding waited about as much, and only fell short of the threshold. */
static bool is_borderline(const struct difference *difference)
{
	const struct finding *finding = latest_measure(difference)->finding;

	/* Work that fills its own CPUs waits for them as much as work that is starved. */
	if (!finding || !difference->resource || finding_is_hang(finding) ||
	    finding->kind == FINDING_CPU_STARVATION)
		return false;

	const struct measure *in = difference->resource->in;
	const struct margin margin = {STEADY.factor, 0};

	if (!in[BEFORE].name || !in[AFTER].name || !have_one_culprit(&in[BEFORE], &in[AFTER]))
		return false;
	if (finding->kind == FINDING_LONG_WAIT)
		return change_between(in[BEFORE].longest_seconds, in[AFTER].longest_seconds,
				      margin) == CHANGE_SAME;
	return change_between(in[BEFORE].rate, in[AFTER].rate, margin) == CHANGE_SAME;
}

static enum change finding_change(const struct difference *difference)
{
	const struct measure *before = &difference->in[BEFORE], *after = &difference->in[AFTER];

	if (!before->finding || !after->finding) {
		if (is_borderline(difference))
			return CHANGE_SAME;
		return after->finding ? CHANGE_NEW : CHANGE_GONE;
	}
	if (hangs_in_both(difference))
		return CHANGE_SAME;
	if (after->finding->kind == FINDING_MEMORY_GROWTH)
		return change_between(before->bytes_per_second, after->bytes_per_second, GROWTH);
	return change_between(before->rate, after->rate, margin_of(after->finding));
}

void judge_finding_change(struct difference *finding)
{
	finding->change = finding_change(finding);
}

void judge_waiting_change(struct difference *waiting, enum topic topic)
{
	const struct measure *before = &waiting->in[BEFORE], *after = &waiting->in[AFTER];
	const struct finding *finding = after->finding ?: before->finding;

	waiting->change = CHANGE_SAME;
	if (hangs_in_both(waiting) || (!finding && waiting->follows_machine))
		return;

	const struct margin margin = !finding		      ? HARMLESS
				     : topic == TOPIC_METHODS ? ROUGH
							      : margin_of(finding);

	waiting->change = change_between(before->rate, after->rate, margin);
	if (waiting->change != CHANGE_SAME && (before->rate <= 0 || after->rate <= 0))
		waiting->change = after->rate > 0 ? CHANGE_NEW : CHANGE_GONE;
}

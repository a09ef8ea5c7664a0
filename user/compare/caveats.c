#include "compare/caveats.h"

#include <string.h>

#include "base/words.h"

#define MAX_NAMED_PROGRAMS 3
/* In threads that run or do I/O. From the first to the second, the load has stopped. */
static const double MIN_LOADED_RATE = 0.1;
static const double MAX_IDLE_RATE = 0.01;

G_GNUC_PRINTF(2, 3)
static void say(GPtrArray *sentences, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	char *sentence = g_strdup_vprintf(format, arguments);

	va_end(arguments);
	if (g_ptr_array_find_with_equal_func(sentences, sentence, g_str_equal, NULL))
		g_free(sentence);
	else
		g_ptr_array_add(sentences, sentence);
}

static void add_reasons(GPtrArray *doubts, const struct compared_run *run, const GPtrArray *reasons)
{
	for_each_pointer(const char, reason, reasons)
		say(doubts, "%s may hide a finding. %s", run->name, reason);
}

static void doubt_run(GPtrArray *doubts, const struct compared_run *run)
{
	g_autofree char *length = words_duration(run->snapshot->duration_seconds);

	if (run->shortfall)
		say(doubts,
		    "%s %s after %s, so only the part before that is compared. Copy it again, or "
		    "make another.",
		    run->name, run->shortfall, length);
	add_reasons(doubts, run, run->verdicts->whole.reasons);
	if (run->verdicts->whole.verdict != VERDICT_TROUBLE)
		return;
	/* A finding displaces a report's doubts. Here it may be old news, so they still count. */
	add_reasons(doubts, run, run->snapshot->blind_spots);
	add_reasons(doubts, run, run->verdicts->suspicions);
	for (guint i = 0; i < run->snapshot->processes->len; i++) {
		const struct process_snapshot *process = run->snapshot->processes->pdata[i];
		const struct judgement *judgement =
			&g_array_index(run->verdicts->of_processes, struct judgement, i);

		add_reasons(doubts, run,
			    judgement->verdict == VERDICT_TROUBLE ? process->facts.blind_spots
								  : judgement->reasons);
	}
}

/* The lasting programs that only this run has; NULL if there is none. */
static char *list_unpaired(const GPtrArray *programs)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new();

	for_each_pointer(const struct program, program, programs)
		if (program->is_lasting && !program->twin)
			g_ptr_array_add(names, (void *)program->name);
	return names->len ? words_list(names, MAX_NAMED_PROGRAMS) : NULL;
}

static double load_of(const struct snapshot *snapshot)
{
	double seconds = 0;

	for_each_pointer(const struct process_snapshot, process, snapshot->processes)
		seconds += process->running_seconds + process->wait_seconds[WAIT_IO];
	return seconds / snapshot->duration_seconds;
}

static bool has_any_gone(const GPtrArray *findings)
{
	for_each_pointer(const struct difference, finding, findings)
		if (finding->change == CHANGE_GONE)
			return true;
	return false;
}

GPtrArray *comparison_doubts(const struct compared_run runs[SIDE_COUNT],
			     const struct programs *programs, const GPtrArray *findings)
{
	const struct compared_run *before = &runs[BEFORE], *after = &runs[AFTER];
	GPtrArray *doubts = g_ptr_array_new_with_free_func(g_free);
	g_autofree char *missing = list_unpaired(programs->of[BEFORE]);

	if (!programs->are_related)
		say(doubts,
		    "%s and %s seem to be of different programs: none of the same code was seen in "
		    "both. Check that these are the two files that you meant.",
		    before->name, after->name);
	else if (missing)
		say(doubts, "%s has %s, and %s does not. Record the same targets in both runs.",
		    before->name, missing, after->name);
	if (load_of(before->snapshot) >= MIN_LOADED_RATE &&
	    load_of(after->snapshot) < MAX_IDLE_RATE && !after->findings->len)
		say(doubts,
		    "The program was at work in %s, and nearly idle in %s. Check that both had the "
		    "same load. If they did, the change has removed nearly all the work.",
		    before->name, after->name);
	if (has_any_gone(findings) &&
	    after->snapshot->duration_seconds < before->snapshot->duration_seconds / 2)
		say(doubts,
		    "%s is less than half as long as %s, so a finding that is gone may only have "
		    "lacked the time to show. Record for as long.",
		    after->name, before->name);
	doubt_run(doubts, after);
	doubt_run(doubts, before);
	return doubts;
}

GPtrArray *comparison_notes(const struct compared_run runs[SIDE_COUNT],
			    const struct programs *programs)
{
	const struct snapshot *before = runs[BEFORE].snapshot, *after = runs[AFTER].snapshot;
	GPtrArray *notes = g_ptr_array_new_with_free_func(g_free);
	g_autofree char *added = list_unpaired(programs->of[AFTER]);

	if (before->ended_at == after->ended_at)
		say(notes, "Both files are of the same run.");
	if (before->ended_at > after->ended_at)
		say(notes, "%s was recorded after %s. The run to compare against goes first.",
		    runs[BEFORE].name, runs[AFTER].name);
	if (added && programs->are_related)
		say(notes, "Only %s has %s.", runs[AFTER].name, added);
	for_each_pointer(const struct program, program, programs->of[BEFORE])
		if (program->twin && strcmp(program->name, program->twin->name) != 0)
			say(notes, "%s is compared with %s, which runs the same code.",
			    program->name, program->twin->name);
	return notes;
}

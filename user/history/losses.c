#include "history/losses.h"

#include <math.h>

#include "history/lines.h"
#include "report/json.h"

#define LINE_SECONDS 5
#define MAX_STEPS 180
/* Of a line that is read, like the next. */
static const double MAX_LINE_SECONDS = 600;
static const double MAX_LOST_SECONDS = 1e9;

struct chart {
	int64_t from; /* in seconds since 1970 */
	int64_t step;
	json_t *steps;
};

void losses_add(struct loss_sums *sums, struct store *store, const struct snapshot *snapshot)
{
	int64_t now = snapshot->ended_at;

	for_each_pointer(const struct process_snapshot, process, snapshot->processes)
		lost_time_add(&sums->lost, process);
	sums->seconds += snapshot->duration_seconds;
	if (sums->seconds < LINE_SECONDS - 0.5)
		return;

	json_t *lost = lost_time_json(&sums->lost), *seconds;
	const char *kind;
	void *next;

	json_object_foreach_safe(lost, next, kind, seconds) if (json_number_value(seconds) < 0.001)
		json_object_del(lost, kind);
	if (store_is_file_due(store, FILE_LOSSES, now))
		store_begin_file(store, FILE_LOSSES,
				 now - (int64_t)(sums->seconds * G_USEC_PER_SEC));
	append_line(store, FILE_LOSSES,
		    json_pack("{sI so so}", "until", (json_int_t)(now / G_USEC_PER_SEC), "seconds",
			      seconds_json(sums->seconds), "lost", lost),
		    now);
	*sums = (struct loss_sums){0};
}

static void add_number(json_t *object, const char *key, double more)
{
	json_object_set_new(object, key,
			    seconds_json(json_number_value(json_object_get(object, key)) + more));
}

/* A line is shared among the steps that it overlaps. */
static void add_line(void *context, const json_t *line)
{
	const struct chart *chart = context;
	double seconds =
		CLAMP(json_number_value(json_object_get(line, "seconds")), 0.001, MAX_LINE_SECONDS);
	double end = json_number_value(json_object_get(line, "until")) - (double)chart->from;
	double step = (double)chart->step;

	for (size_t i = (size_t)CLAMP((end - seconds) / step, 0, MAX_STEPS + 1.0);
	     i < json_array_size(chart->steps) && (double)i * step < end; i++) {
		json_t *entry = json_array_get(chart->steps, i), *lost;
		double overlap =
			MIN(end, (double)(i + 1) * step) - MAX(end - seconds, (double)i * step);
		const char *kind;

		add_number(entry, "watched_seconds", overlap);
		json_object_foreach(json_object_get(line, "lost"), kind, lost)
			add_number(json_object_get(entry, "lost_seconds"), kind,
				   CLAMP(json_number_value(lost), 0, MAX_LOST_SECONDS) * overlap /
					   seconds);
	}
}

void write_losses(struct store *store, int64_t from, int64_t until, GString *out)
{
	double seconds = (double)(until - from) / G_USEC_PER_SEC;
	int64_t step =
		LINE_SECONDS * (int64_t)MAX(ceil(seconds / MAX_STEPS / LINE_SECONDS - 0.001), 1);
	/* So that a step is the same at the next request. */
	struct chart chart = {from / G_USEC_PER_SEC / step * step, step, json_array()};

	for (int64_t start = chart.from; start * G_USEC_PER_SEC < until; start += step)
		json_array_append_new(
			chart.steps, json_pack("{sf s{}}", "watched_seconds", 0.0, "lost_seconds"));
	read_lines(store, FILE_LOSSES, chart.from * G_USEC_PER_SEC, until, add_line, &chart);
	write_json(json_pack("{si so sI so}", "schema", JSON_SCHEMA, "since",
			     timestamp_json(chart.from * G_USEC_PER_SEC), "step_seconds",
			     (json_int_t)step, "steps", chart.steps),
		   0, out);
}

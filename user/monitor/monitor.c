#include "monitor/monitor.h"

#include "analyze/tracker.h"
#include "monitor/inherited.h"
#include "monitor/stack_totals.h"
#include "monitor/window.h"
#include "monitor/workloads.h"
#include "report/json.h"

#define MAX_CLOSED_LINES 100

struct monitor {
	struct detect_options options;
	void (*log)(void *context, char *line);
	void *context;
	struct history *history;
	struct window *window;
	struct tracker *tracker;
	struct workloads *workloads;
	struct stack_totals *stacks;
	struct snapshot *recent;
	struct overview overview;
	GPtrArray *open_findings;
	GPtrArray *closed_lines;
	GPtrArray *inherited; /* struct journal_entry */
};

static void release_line(void *line)
{
	g_ref_string_release(line);
}

/* Consumes `entry`. */
static void announce(struct monitor *monitor, struct journal_entry *entry)
{
	if (monitor->log)
		monitor->log(monitor->context, entry->line);
	history_add_finding(monitor->history, entry);
	if (entry->closed_at) {
		g_ptr_array_insert(monitor->closed_lines, 0, g_ref_string_acquire(entry->line));
		g_ptr_array_set_size(monitor->closed_lines,
				     (gint)MIN(monitor->closed_lines->len, MAX_CLOSED_LINES));
	}
	journal_entry_free(entry);
}

static void on_change(void *context, struct finding *finding)
{
	struct monitor *monitor = context;

	if (!finding->closed_at) {
		inherit(monitor->inherited, finding);
		workloads_count_opening(monitor->workloads, finding);
	}
	announce(monitor, journal_entry_new(finding));
}

static void take_earlier_findings(struct monitor *monitor)
{
	g_autoptr(GPtrArray) entries = history_take_earlier_findings(monitor->history);

	for (guint i = 0; entries && i < entries->len;) {
		const struct journal_entry *entry = entries->pdata[i];

		if (!entry->closed_at) {
			g_ptr_array_add(monitor->inherited, g_ptr_array_steal_index(entries, i));
			continue;
		}
		if (entry->closed_at && monitor->closed_lines->len < MAX_CLOSED_LINES)
			g_ptr_array_add(monitor->closed_lines, g_ref_string_acquire(entry->line));
		i++;
	}
}

static void close_inherited(struct monitor *monitor, const struct interval *interval)
{
	for (struct journal_entry *entry;
	     (entry = take_ended(monitor->inherited, interval->snapshot, interval->at));) {
		journal_entry_close(entry, g_get_real_time());
		announce(monitor, entry);
	}
}

static void take_overview(struct monitor *monitor, const struct snapshot *window)
{
	auto_verdicts struct verdicts *verdicts =
		judge(window, monitor->open_findings, &monitor->options);

	overview_clear(&monitor->overview);
	monitor->overview = overview_of(window, verdicts);
}

struct monitor *monitor_new(const struct detect_options *options, struct history *history,
			    void (*log)(void *context, char *line), void *context)
{
	struct monitor *monitor = g_new(struct monitor, 1);

	*monitor = (struct monitor){
		.options = {options->long_wait_seconds, options->ignored, .is_unasked = true},
		.log = log,
		.context = context,
		.history = history,
		.window = window_new(),
		.tracker = tracker_new(WINDOW_SECONDS, on_change, monitor),
		.workloads = workloads_new(),
		.stacks = stack_totals_new(),
		.recent = snapshot_new(),
		.open_findings = g_ptr_array_new(),
		.closed_lines = g_ptr_array_new_with_free_func(release_line),
		.inherited = g_ptr_array_new_with_free_func(journal_entry_free),
	};
	take_earlier_findings(monitor);
	take_overview(monitor, monitor->recent);
	return monitor;
}

void monitor_free(struct monitor *monitor)
{
	if (!monitor)
		return;
	window_free(monitor->window);
	tracker_free(monitor->tracker);
	workloads_free(monitor->workloads);
	stack_totals_free(monitor->stacks);
	snapshot_free(monitor->recent);
	overview_clear(&monitor->overview);
	g_ptr_array_unref(monitor->open_findings);
	g_ptr_array_unref(monitor->closed_lines);
	g_ptr_array_unref(monitor->inherited);
	g_free(monitor);
}

/* A worker's stacks go to its parent, so that a master's profile does not fall as workers exit. */
static void add_stacks(struct monitor *monitor, const struct interval *interval)
{
	g_autoptr(GHashTable) heirs = interval_heirs(interval);

	for_each_element(const struct update, update, interval->updates)
		if (update->totals)
			stack_totals_add(monitor->stacks, update->process,
					 workloads_labels(monitor->workloads, update->process));
	stack_totals_bequeath(monitor->stacks, heirs);
}

static void follow_findings(struct monitor *monitor, const struct interval *interval)
{
	struct snapshot *window = window_add(monitor->window, interval);
	g_autoptr(GPtrArray) findings = detect(window, &monitor->options);

	for_each_pointer(const struct finding, finding, findings)
		g_hash_table_add(interval->with_findings, NUMBER_KEY(finding->process->image));
	tracker_update(monitor->tracker, window, findings, interval->at, g_get_real_time());
	g_ptr_array_unref(monitor->open_findings);
	monitor->open_findings = tracker_open_findings(monitor->tracker);
	take_overview(monitor, window);
	snapshot_free(window);
	for_each_pointer(const struct finding, finding, monitor->open_findings)
		workloads_count_open(monitor->workloads, finding);
}

void monitor_add(struct monitor *monitor, const struct interval *interval)
{
	snapshot_free(monitor->recent);
	monitor->recent = snapshot_ref(interval->snapshot);
	workloads_add(monitor->workloads, interval->snapshot, interval->at);
	add_stacks(monitor, interval);
	take_earlier_findings(monitor);
	follow_findings(monitor, interval);
	close_inherited(monitor, interval);
	history_keep_open_findings(monitor->history, monitor->open_findings);
	history_add_interval(monitor->history, interval);
}

struct status *monitor_status(const struct monitor *monitor, struct own_metrics own)
{
	struct status *status = g_atomic_rc_box_new(struct status);
	const struct store_health kept =
		store_health(history_store(monitor->history), g_get_real_time());

	*status = (struct status){
		.workloads = workloads_copy(monitor->workloads),
		.overview = overview_ref(&monitor->overview),
		.open_findings = g_ptr_array_ref(monitor->open_findings),
		.lines = g_ptr_array_new_with_free_func(release_line),
		.own = own,
		.taken_at = monotonic_seconds(),
	};
	status->own.unreported_findings = tracker_left_out(monitor->tracker);
	status->own.history_bytes = kept.bytes;
	status->own.failed_history_writes = kept.failed_writes;
	status->own.history_starts_at = (double)kept.starts_at / G_USEC_PER_SEC;
	status->overview.time = monitor->recent->ended_at;
	status->overview.history_starts_at = kept.starts_at;
	for_each_pointer(const struct journal_entry, entry, monitor->inherited)
		g_ptr_array_add(status->lines, g_ref_string_acquire(entry->line));
	for_each_pointer(char, line, monitor->closed_lines)
		g_ptr_array_add(status->lines, g_ref_string_acquire(line));
	return status;
}

GBytes *status_findings_json(struct status *status)
{
	if (g_once_init_enter(&status->findings_json)) {
		GString *text = g_string_new("");

		write_findings_json(status->open_findings, status->lines, 0, text);
		g_once_init_leave(&status->findings_json, g_string_free_to_bytes(text));
	}
	return g_bytes_ref(status->findings_json);
}

struct status *status_ref(struct status *status)
{
	return g_atomic_rc_box_acquire(status);
}

static void status_clear(void *data)
{
	struct status *status = data;

	g_array_unref(status->workloads);
	overview_clear(&status->overview);
	g_ptr_array_unref(status->open_findings);
	g_ptr_array_unref(status->lines);
	g_bytes_unref(status->findings_json);
}

void status_unref(struct status *status)
{
	if (status)
		g_atomic_rc_box_release_full(status, status_clear);
}

const struct snapshot *monitor_processes(const struct monitor *monitor)
{
	return monitor->recent;
}

GArray *monitor_samples(const struct monitor *monitor, enum view view, const GArray *pids)
{
	g_autoptr(GHashTable) family = pids->len ? family_of(monitor->recent, pids) : NULL;

	return stack_totals_copy(monitor->stacks, view, family);
}

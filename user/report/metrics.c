#include "report/metrics.h"

#include <string.h>

#include "analyze/advice.h"

struct exposition {
	GString *out;
	const GArray *workloads;
	GPtrArray *labels; /* each workload's, as text */
	const char *name;  /* of the family being written */
};

static void append_label(GString *text, const char *name, const char *value)
{
	g_string_append_printf(text, "%s%s=\"", text->len ? "," : "", name);
	for (; *value; value++) {
		if (strchr("\\\"\n", *value))
			g_string_append_c(text, '\\');
		g_string_append_c(text, *value == '\n' ? 'n' : *value);
	}
	g_string_append_c(text, '"');
}

/* An empty label removes the scraper's own, which would put a node's process in waitwho's pod. */
static char *labels_text(const struct workload_labels *labels, bool node_has_pods)
{
	const struct container *container = labels->container;
	GString *text = g_string_new("");

	append_label(text, "process", labels->process);
	append_label(text, "runtime", labels->runtime);
	if (node_has_pods) {
		append_label(text, "namespace", container ? container->namespace : "");
		append_label(text, "pod", container ? container->pod : "");
		append_label(text, "container", container ? container->name : "");
	}
	return g_string_free(text, false);
}

static void begin_family(struct exposition *exposition, const char *name, const char *type,
			 const char *help)
{
	exposition->name = name;
	g_string_append_printf(exposition->out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
			       type);
}

/* `more` is further labels, as pairs of a name and a value that needs no escaping. */
static void write_series(const struct exposition *exposition, const struct workload *workload,
			 const char *suffix, const char *const *more, double value)
{
	const struct workload *first = (const struct workload *)(void *)exposition->workloads->data;
	const char *const start[] = {exposition->name, suffix, "{",
				     exposition->labels->pdata[workload - first]};
	char number[G_ASCII_DTOSTR_BUF_SIZE] = "0";

	/* Not by printf, which would take most of a large scrape's time. */
	for (size_t i = 0; i < G_N_ELEMENTS(start); i++)
		g_string_append(exposition->out, start[i]);
	for (; more && more[0]; more += 2) {
		g_string_append(g_string_append_c(exposition->out, ','), more[0]);
		g_string_append_c(g_string_append(g_string_append(exposition->out, "=\""), more[1]),
				  '"');
	}
	if (value != 0)
		g_ascii_formatd(number, sizeof(number), "%.15g", value);
	g_string_append_c(g_string_append(g_string_append(exposition->out, "} "), number), '\n');
}

static void write_labelled(const struct exposition *exposition, const struct workload *workload,
			   const char *label, const char *text, double value)
{
	write_series(exposition, workload, "", (const char *[]){label, text, NULL}, value);
}

/* Where a kind cannot occur, its series would be zero for ever. */
static bool can_wait(const struct workload *workload, enum wait_kind kind)
{
	const unsigned int of_runtimes =
		KIND_BIT(WAIT_GVL) | KIND_BIT(WAIT_POOL) | KIND_BIT(WAIT_AWAIT) | KIND_BIT(WAIT_GC);

	return workload->wait_seconds[kind] > 0 ||
	       (KIND_BIT(kind) & (~of_runtimes | advice_for(workload->labels.runtime)->wait_kinds));
}

static void write_by_kind(const struct exposition *exposition,
			  double (*value)(const struct workload *, enum wait_kind), bool with_idle)
{
	for_each_element(const struct workload, workload, exposition->workloads)
		for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++)
			if (can_wait(workload, kind) && (with_idle || kind != WAIT_IDLE))
				write_labelled(exposition, workload, "kind", wait_kind_name(kind),
					       value(workload, kind));
}

static double wait_seconds(const struct workload *workload, enum wait_kind kind)
{
	return workload->wait_seconds[kind];
}

static double waiting_threads(const struct workload *workload, enum wait_kind kind)
{
	return workload->now.waiting[kind].threads;
}

static double longest_open_wait(const struct workload *workload, enum wait_kind kind)
{
	return workload->now.waiting[kind].longest_seconds;
}

static void write_histogram(const struct exposition *exposition, const struct workload *workload,
			    enum wait_kind kind, char bounds[][G_ASCII_DTOSTR_BUF_SIZE])
{
	const struct durations *durations = &workload->durations[kind];
	const char *name = wait_kind_name(kind);
	double count = 0;

	for (int bucket = 0; bucket < DURATION_BUCKETS; bucket++) {
		count += (double)durations->counts[bucket];
		write_series(exposition, workload, "_bucket",
			     (const char *[]){"kind", name, "le", bounds[bucket], NULL}, count);
	}
	write_series(exposition, workload, "_sum", (const char *[]){"kind", name, NULL},
		     durations->seconds);
	write_series(exposition, workload, "_count", (const char *[]){"kind", name, NULL}, count);
}

static void write_histograms(struct exposition *exposition)
{
	char bounds[DURATION_BUCKETS][G_ASCII_DTOSTR_BUF_SIZE] = {[DURATION_BUCKETS - 1] = "+Inf"};

	for (int bucket = 0; bucket < DURATION_BUCKETS - 1; bucket++)
		g_ascii_formatd(bounds[bucket], sizeof(bounds[0]), "%g",
				seconds_from_ns(duration_bound_ns(bucket)));
	begin_family(exposition, "waitwho_wait_duration_seconds", "histogram",
		     "Length of the waits for locks, the GVL or GIL, and connection pools that "
		     "have ended.");
	for_each_element(const struct workload, workload, exposition->workloads) {
		write_histogram(exposition, workload, WAIT_LOCK, bounds);
		if (can_wait(workload, WAIT_GVL))
			write_histogram(exposition, workload, WAIT_GVL, bounds);
		if (can_wait(workload, WAIT_POOL))
			write_histogram(exposition, workload, WAIT_POOL, bounds);
	}
}

static void write_time(struct exposition *exposition)
{
	begin_family(exposition, "waitwho_wait_seconds_total", "counter",
		     "Time that threads spent waiting, open waits included.");
	write_by_kind(exposition, wait_seconds, true);
	begin_family(exposition, "waitwho_running_seconds_total", "counter",
		     "Time that threads spent on a CPU.");
	for_each_element(const struct workload, workload, exposition->workloads)
		write_series(exposition, workload, "", NULL, workload->running_seconds);
	begin_family(exposition, "waitwho_cache_line_cpu_seconds_total", "counter",
		     "CPU time spent on cache lines that other CPUs keep writing.");
	for_each_element(const struct workload, workload, exposition->workloads)
		for (enum sharing sharing = 0; sharing < SHARING_COUNT; sharing++)
			write_labelled(exposition, workload, "sharing", sharing_name(sharing),
				       workload->line_seconds[sharing]);
	write_histograms(exposition);
}

static void write_thread_counts(struct exposition *exposition)
{
	begin_family(exposition, "waitwho_waiting_threads", "gauge",
		     "Threads that the latest sweep found waiting.");
	write_by_kind(exposition, waiting_threads, true);
	begin_family(exposition, "waitwho_longest_open_wait_seconds", "gauge",
		     "Least age of the oldest wait that the latest sweep found.");
	write_by_kind(exposition, longest_open_wait, false);
	begin_family(exposition, "waitwho_threads", "gauge", "Live threads.");
	for_each_element(const struct workload, workload, exposition->workloads)
		write_series(exposition, workload, "", NULL, workload->now.threads);
	begin_family(exposition, "waitwho_processes", "gauge",
		     "Live processes, by how much of them can be read.");
	for_each_element(const struct workload, workload, exposition->workloads)
		for (enum analysis analysis = 0; analysis < ANALYSIS_COUNT; analysis++)
			write_labelled(exposition, workload, "analysis", analysis_name(analysis),
				       workload->now.processes[analysis]);
}

static bool is_ruby(const struct workload *workload)
{
	return !strcmp(workload->labels.runtime, "ruby");
}

static void write_memory(struct exposition *exposition)
{
	static const char *const gauges[MEMORY_GAUGE_COUNT][2] = {
		[GAUGE_RESIDENT_BYTES] = {"waitwho_resident_bytes",
					  "Resident memory of the largest process."},
		[GAUGE_LIVE_SLOTS] = {"waitwho_ruby_heap_live_slots",
				      "Objects, unswept garbage included, in the largest heap."},
		[GAUGE_OLD_OBJECTS] =
			{"waitwho_ruby_old_objects",
			 "Objects that only a major collection can free, in the largest heap."},
		[GAUGE_HEAP_PAGES] = {"waitwho_ruby_heap_pages", "Pages of the largest heap."},
		[GAUGE_MALLOC_INCREASE] =
			{"waitwho_ruby_malloc_increase_bytes",
			 "Most bytes from malloc since a process's last collection."},
		[GAUGE_OLD_MALLOC_INCREASE] =
			{"waitwho_ruby_old_malloc_increase_bytes",
			 "Most bytes from malloc since a process's last major collection."},
	};

	begin_family(exposition, "waitwho_ruby_gc_runs_total", "counter", "Garbage collections.");
	for_each_element(const struct workload, workload, exposition->workloads)
		for (enum generation generation = 0;
		     generation < GENERATION_COUNT && is_ruby(workload); generation++)
			write_labelled(exposition, workload, "generation",
				       generation_name(generation),
				       (double)workload->gc_runs[generation]);
	begin_family(exposition, "waitwho_ruby_gc_seconds_total", "counter",
		     "Time spent collecting garbage.");
	for_each_element(const struct workload, workload, exposition->workloads)
		if (is_ruby(workload))
			write_series(exposition, workload, "", NULL, workload->gc_seconds);
	for (enum memory_gauge gauge = 0; gauge < MEMORY_GAUGE_COUNT; gauge++) {
		begin_family(exposition, gauges[gauge][0], "gauge", gauges[gauge][1]);
		for_each_element(const struct workload, workload, exposition->workloads)
			if (gauge == GAUGE_RESIDENT_BYTES || is_ruby(workload))
				write_series(exposition, workload, "", NULL,
					     (double)workload->now.memory[gauge]);
	}
}

static void write_findings(struct exposition *exposition)
{
	begin_family(exposition, "waitwho_open_findings", "gauge", "Findings that are open.");
	for_each_element(const struct workload, workload, exposition->workloads)
		for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++)
			write_labelled(exposition, workload, "finding", finding_kind_name(kind),
				       workload->now.open_findings[kind]);
	begin_family(exposition, "waitwho_findings_total", "counter", "Findings that have opened.");
	for_each_element(const struct workload, workload, exposition->workloads)
		for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++)
			write_labelled(exposition, workload, "finding", finding_kind_name(kind),
				       (double)workload->findings[kind]);
}

static void write_finding_names(struct exposition *exposition)
{
	begin_family(exposition, "waitwho_finding_info", "gauge",
		     "What the worst open finding of a kind is about, or else the last.");
	for (guint i = 0; i < exposition->workloads->len; i++) {
		const struct workload *workload =
			&g_array_index(exposition->workloads, struct workload, i);

		for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++) {
			const struct finding_names *names = &workload->names[kind];

			if (!names->subject)
				continue;

			g_autoptr(GString) labels = g_string_new(exposition->labels->pdata[i]);

			append_label(labels, "finding", finding_kind_name(kind));
			append_label(labels, "subject", names->subject);
			append_label(labels, "holder", names->holder);
			append_label(labels, "holder_pod", names->holder_pod);
			append_label(labels, "function", names->function);
			g_string_append_printf(exposition->out, "%s{%s} 1\n", exposition->name,
					       labels->str);
		}
	}
}

static void write_single(struct exposition *exposition, const char *name, const char *help,
			 double value)
{
	char number[G_ASCII_DTOSTR_BUF_SIZE];

	begin_family(exposition, name, g_str_has_suffix(name, "_total") ? "counter" : "gauge",
		     help);
	g_string_append_printf(exposition->out, "%s %s\n", name,
			       g_ascii_formatd(number, sizeof(number), "%.15g", value));
}

static void write_own(struct exposition *exposition, const struct own_metrics *own)
{
	const struct {
		const char *name;
		bool works;
	} features[] = {
		{"sched", true}, {"tick", own->has_tick}, {"futex", own->has_futex}, {"pmu", true}};
	/* Most machines have no counters, and miss nothing worth an alert. */
	size_t count = G_N_ELEMENTS(features) - !own->has_pmu;

	begin_family(exposition, "waitwho_build_info", "gauge",
		     "The version of waitwho, as a label.");
	g_string_append_printf(exposition->out, "%s{version=\"%s\"} 1\n", exposition->name,
			       WAITWHO_VERSION);
	begin_family(exposition, "waitwho_feature_available", "gauge",
		     "Whether a source of data works on this kernel with these privileges.");
	for (size_t i = 0; own->swept_at > 0 && i < count; i++)
		g_string_append_printf(exposition->out, "%s{feature=\"%s\"} %d\n", exposition->name,
				       features[i].name, features[i].works);
	if (own->swept_at > 0)
		write_single(exposition, "waitwho_watched_processes",
			     "Live processes that waitwho watches.", own->watched_processes);
	write_single(exposition, "waitwho_lost_events_total",
		     "Samples and sums that found no room.", (double)own->lost_events);
	write_single(exposition, "waitwho_lost_log_lines_total",
		     "Findings' lines that standard output did not take.",
		     (double)own->lost_log_lines);
	write_single(exposition, "waitwho_history_bytes", "The size of the history.",
		     (double)own->history_bytes);
	write_single(exposition, "waitwho_history_start_timestamp_seconds",
		     "When the history begins.", own->history_starts_at);
	write_single(exposition, "waitwho_history_write_failures_total",
		     "Failed tries to write the history to its directory.",
		     (double)own->failed_history_writes);
	write_single(exposition, "waitwho_unreported_findings",
		     "Findings left out, since their process has enough of that kind.",
		     own->unreported_findings);
	write_single(exposition, "waitwho_close_up_seconds_total",
		     "Time for which the futex tracepoints were armed.", own->probing_seconds);
	write_single(exposition, "waitwho_cpu_cost_ratio",
		     "The part of one CPU that waitwho has lately used, timed profiles left out.",
		     own->cpu_cost);
	write_single(exposition, "waitwho_cpu_budget_ratio",
		     "The cost above which it sheds detail.", own->cpu_budget);
	write_single(exposition, "waitwho_shedding",
		     "Whether it has stopped its on-demand probes and keeps fewer stacks.",
		     own->is_shedding);
	write_single(exposition, "waitwho_last_sweep_timestamp_seconds",
		     "When these figures were last brought up to date.", own->swept_at);
	write_single(exposition, "process_start_time_seconds", "When waitwho started.",
		     own->started_at);
}

static void write_use(struct exposition *exposition, const struct resource_use *use)
{
	write_single(exposition, "process_cpu_seconds_total", "CPU time that waitwho has used.",
		     use->cpu_seconds);
	write_single(exposition, "process_resident_memory_bytes", "Resident memory of waitwho.",
		     use->resident_bytes);
	write_single(exposition, "process_virtual_memory_bytes", "Virtual memory of waitwho.",
		     use->virtual_bytes);
	write_single(exposition, "process_open_fds", "File descriptors that waitwho has open.",
		     use->open_descriptors);
	write_single(exposition, "process_max_fds", "File descriptors that waitwho may open.",
		     use->max_descriptors);
}

void write_metrics(const GArray *workloads, const struct own_metrics *own,
		   const struct resource_use *use, GString *out)
{
	g_autoptr(GPtrArray) labels = g_ptr_array_new_with_free_func(g_free);
	struct exposition exposition = {out, workloads, labels, NULL};
	bool has_pods = false;

	for_each_element(const struct workload, workload, workloads)
		has_pods |= workload->labels.container != NULL;
	for_each_element(const struct workload, workload, workloads)
		g_ptr_array_add(labels, labels_text(&workload->labels, has_pods));
	write_time(&exposition);
	write_thread_counts(&exposition);
	write_memory(&exposition);
	write_findings(&exposition);
	if (own->names_findings)
		write_finding_names(&exposition);
	write_own(&exposition, own);
	write_use(&exposition, use);
}

#include "cli/shared_options.h"

#include <string.h>

#include "options/targets.h"
#include "options/values.h"

void shared_options_init(struct shared_options *options)
{
	*options = (struct shared_options){.pids = array_new(sizeof(pid_t), NULL),
					   .notes = g_ptr_array_new_with_free_func(g_free)};
	detect_options_init(&options->detect);
}

void shared_options_clear(struct shared_options *options)
{
	g_array_unref(options->pids);
	g_free(options->cgroup);
	g_free(options->pod);
	g_strfreev(options->given.pods);
	g_ptr_array_unref(options->notes);
	detect_options_clear(&options->detect);
	g_strfreev(options->given.pids);
	g_strfreev(options->given.cgroups);
	selector_free(options->selector);
	for (size_t i = 0; i < G_N_ELEMENTS(options->given.selectors); i++)
		g_strfreev(options->given.selectors[i]);
	g_strfreev(options->given.ignored);
	g_free(options->given.long_wait);
	g_free(options->given.mutex_probe);
	g_free(options->given.cache_lines);
	g_free(options->given.heap_walk);
	g_free(options->given.node);
	g_free(options->given.pod_logs);
	node_unref(options->node);
}

/* Of several kinds it reads the first. The caller refuses them. */
static bool read_selector(struct shared_options *options, GError **error)
{
	for (enum selector_kind kind = 0; kind < G_N_ELEMENTS(options->given.selectors); kind++) {
		char **given = options->given.selectors[kind];
		g_autofree char *option = g_strconcat("--", selector_kind_name(kind), NULL);

		if (given && given[1])
			return fail(error, "more than one %s\n%s", option,
				    kind == SELECT_NAME ? "Join them, as in 'puma|sidekiq'."
							: "Give one, or a --cgroup that has all.");
		if (given)
			return (options->selector = selector_new(kind, option, *given, error));
	}
	return true;
}

/* An unquoted $(pidof name) arrives as one value and further bare numbers. */
static bool read_targets(struct shared_options *options, char **extra, const char *command,
			 GError **error)
{
	for (char **text = options->given.pids; text && *text; text++)
		if (!parse_pids("--pid", *text, options->pids, error))
			return false;
	for (; *extra; extra++)
		if (!options->given.pids || !parse_pids("--pid", *extra, options->pids, NULL))
			return fail(error,
				    "unexpected argument: %s\nPut a pid after --pid%s. See "
				    "`waitwho %s --help`.",
				    *extra,
				    !strcmp(command, "profile") ? ", and a command after --" : "",
				    command);
	if (options->given.pids && !options->pids->len)
		return parse_pids("--pid", "", options->pids, error);
	if (options->given.cgroups && options->given.cgroups[1])
		return fail(error, "more than one --cgroup\nGive one that has both below it, or "
				   "their processes with --pid.");
	options->cgroup = options->given.cgroups ? g_strdup(options->given.cgroups[0]) : NULL;
	if (options->given.pods && options->given.pods[1])
		return fail(error, "more than one --pod\nGive one at a time, or ask a daemon for "
				   "all of a node's.");
	return (!options->given.pods ||
		(options->pod = parse_pod("--pod", options->given.pods[0], error))) &&
	       read_selector(options, error);
}

bool read_probe_mode(const char *option, const char *text, enum probe_mode *out, GError **error)
{
	/* With YAML's spellings, since it turns a bare on or off into one. */
	static const char *const names[][4] = {[PROBE_AUTO] = {"auto"},
					       [PROBE_ALWAYS] = {"on", "true", "yes"},
					       [PROBE_NEVER] = {"off", "false", "no"}};
	g_autofree char *name = g_strstrip(g_ascii_strdown(text ?: "auto", -1));

	for (*out = 0; *out < G_N_ELEMENTS(names); (*out)++)
		if (g_strv_contains(names[*out], name))
			return true;
	return fail(error, "%s: \"%s\" is not a mode\nUse auto, on or off.", option, text);
}

static bool read_node(struct shared_options *options, GError **error)
{
	const char *given = options->given.node;
	g_autofree char *name = given ? g_strstrip(g_ascii_strdown(given, -1)) : NULL;

	if (name && !is_kubernetes_name(name))
		return fail(
			error,
			"--node: \"%s\" is not a node's name\nGive it as `kubectl get nodes` does.",
			given);
	options->node = node_new(name, options->given.pod_logs);
	/* The default is missing wherever there is no kubelet. */
	return !options->given.pod_logs || node_check_pod_logs(options->node, error);
}

bool shared_options_read(struct shared_options *options, char **extra, const char *command,
			 GError **error)
{
	for (char **text = options->given.ignored; text && *text; text++)
		if (!parse_ignore_rules("--ignore", *text, options->detect.ignored, error))
			return false;
	return read_targets(options, extra, command, error) && read_node(options, error) &&
	       read_probe_mode("--mutex-probe", options->given.mutex_probe, &options->mutex_probe,
			       error) &&
	       read_probe_mode("--cache-lines", options->given.cache_lines, &options->cache_lines,
			       error) &&
	       read_probe_mode("--heap-walk", options->given.heap_walk, &options->heap_walk,
			       error) &&
	       (!options->given.long_wait ||
		parse_duration("--long-wait", options->given.long_wait,
			       &options->detect.long_wait_seconds, error));
}

unsigned int count_targets(const struct shared_options *options)
{
	unsigned int count = (options->given.pids != NULL) + (options->given.cgroups != NULL) +
			     (options->given.pods != NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(options->given.selectors); i++)
		count += options->given.selectors[i] != NULL;
	return count;
}

bool find_targets(struct shared_options *options, GPtrArray *omissions, GError **error)
{
	return resolve_targets(options->pids, &options->cgroup, omissions, error) &&
	       check_pod(options->node, options->pod, error) &&
	       check_selector(options->node, options->selector, error);
}

struct engine_options continuous_options(const struct shared_options *options, double cpu_budget,
					 void (*on_interval)(void *context,
							     const struct interval *interval),
					 void *context)
{
	return (struct engine_options){options->pids,
				       options->cgroup,
				       options->pod,
				       options->selector,
				       options->node,
				       true,
				       options->mutex_probe,
				       options->heap_walk,
				       options->cache_lines != PROBE_NEVER,
				       .keeps_events = true,
				       .on_interval = on_interval,
				       context,
				       cpu_budget};
}

bool check_daemon_use(const struct shared_options *shared, const struct call *call,
		      bool asks_daemon, bool has_token, GError **error)
{
	const char *const daemons_own[][2] = {{"mutex-probe", shared->given.mutex_probe},
					      {"cache-lines", shared->given.cache_lines},
					      {"heap-walk", shared->given.heap_walk},
					      {"node", shared->given.node},
					      {"pod-logs", shared->given.pod_logs}};

	if (!asks_daemon)
		return !has_token ||
		       refuse_unused(
			       call, "token-file", "without --daemon",
			       "Give --daemon the daemon's address, or leave out --token-file.",
			       shared->notes, error);
	for (size_t i = 0; i < G_N_ELEMENTS(daemons_own); i++)
		if (daemons_own[i][1] &&
		    !refuse_unused(call, daemons_own[i][0],
				   "with --daemon: the daemon's own setting holds",
				   "Give it to `waitwho daemon`, or leave out --daemon.",
				   shared->notes, error))
			return false;
	return true;
}

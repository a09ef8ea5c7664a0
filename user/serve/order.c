#include "serve/order.h"

#include <string.h>

#include "options/targets.h"
#include "options/values.h"

struct order *order_new(enum order_type type, const struct detect_options *defaults)
{
	struct order *order = g_new(struct order, 1);
	bool is_profile = type == ORDER_PROFILE;

	*order = (struct order){
		.type = type,
		.query = g_ptr_array_new_with_free_func(g_free),
		.socket = -1,
		.pids = array_new(sizeof(pid_t), NULL),
		.seconds = is_profile ? DEFAULT_DURATION_SECONDS : 0,
		.format = is_profile ? NULL : parse_format("format", "pprof", NULL),
		.files = g_ptr_array_new(),
		.formats = g_ptr_array_new(),
		.notes = g_ptr_array_new_with_free_func(g_free),
		.omissions = g_ptr_array_new_with_free_func(g_free),
		.unwatched = g_ptr_array_new_with_free_func(g_free),
		.recording = g_string_new(""),
		.view = type == ORDER_MUTEX ? VIEW_HOLDERS : VIEW_WAITERS,
	};
	detect_options_init(&order->detect);
	order->detect.long_wait_seconds = defaults->long_wait_seconds;
	for_each_element(const struct ignore_rule, rule, defaults->ignored)
		*(struct ignore_rule *)array_add(order->detect.ignored) =
			(struct ignore_rule){rule->kind, g_strdup(rule->subject)};
	return order;
}

void order_free(struct order *order)
{
	g_ptr_array_unref(order->query);
	g_array_unref(order->pids);
	g_free(order->cgroup);
	g_free(order->pod);
	g_ptr_array_unref(order->files);
	g_ptr_array_unref(order->formats);
	g_ptr_array_unref(order->notes);
	g_ptr_array_unref(order->omissions);
	g_ptr_array_unref(order->unwatched);
	detect_options_clear(&order->detect);
	g_clear_error(&order->refusal);
	snapshot_free(order->snapshot);
	timeline_free(order->timeline);
	g_string_free(order->recording, true);
	g_clear_pointer(&order->findings, g_ptr_array_unref);
	g_clear_pointer(&order->samples, g_array_unref);
	g_free(order);
}

bool order_is_for_status(const struct order *order)
{
	return order->type == ORDER_FINDINGS || order->type == ORDER_OVERVIEW;
}

static bool read_seconds(struct order *order, const char *value, GError **error)
{
	return parse_duration("seconds", value, &order->seconds, error) &&
	       (order->seconds <= MAX_PROFILE_SECONDS ||
		fail(error,
		     "seconds: \"%s\" is too long\nThe daemon profiles for at most %d seconds at a "
		     "time.",
		     value, MAX_PROFILE_SECONDS));
}

static bool read_profile_parameter(struct order *order, const char *name, const char *value,
				   GError **error)
{
	if (!strcmp(name, "format"))
		return (order->format = parse_format(name, value, error));
	if (!strcmp(name, "file")) {
		g_ptr_array_add(order->files, (char *)value);
		return order->files->len <= MAX_REPORTS ||
		       fail(error,
			    "too many files\nThe daemon makes at most %d reports of a profile.",
			    MAX_REPORTS);
	}
	if ((!strcmp(name, "pod") && order->pod) || (!strcmp(name, "cgroup") && order->cgroup))
		return fail(error,
			    "more than one %s\nGive one, or none for all that the daemon watches.",
			    name);
	if (!strcmp(name, "pod"))
		return (order->pod = parse_pod(name, value, error));
	if (!strcmp(name, "view"))
		return parse_view(name, value, &order->view, error);
	if (!strcmp(name, "long_wait"))
		return parse_duration(name, value, &order->detect.long_wait_seconds, error);
	if (!strcmp(name, "ignore"))
		return parse_ignore_rules(name, value, order->detect.ignored, error);
	if (!strcmp(name, "colour")) {
		order->colour = !strcmp(value, "1");
		return order->colour || !strcmp(value, "0") ||
		       fail(error, "colour: \"%s\" is neither 0 nor 1", value);
	}
	if (!strcmp(name, "cgroup")) {
		order->cgroup = g_strdup(value);
		return *value || fail(error, "cgroup is empty\nGive a cgroup's path.");
	}
	return fail(error,
		    "unknown parameter: %s\nThe parameters are pid, cgroup, pod, seconds, format, "
		    "file, view, long_wait, ignore and colour.",
		    name);
}

static bool read_parameter(struct order *order, const char *name, const char *value, GError **error)
{
	if (order_is_for_status(order))
		return fail(error, "unknown parameter: %s\nThis route takes none.", name);
	if (!strcmp(name, "pid"))
		return parse_pids(name, value, order->pids, error);
	if (!strcmp(name, "seconds"))
		return read_seconds(order, value, error);
	if (order->type == ORDER_PROFILE)
		return read_profile_parameter(order, name, value, error);
	/* Clients of Go's handlers send these. */
	if (!strcmp(name, "gc") || (!strcmp(name, "debug") && !strcmp(value, "0")))
		return true;
	return fail(error,
		    "unknown parameter: %s\nThe parameters are pid and seconds. For text, ask "
		    "/profile?format=folded.",
		    name);
}

/* For a parameter that takes one value. Returns the last, or NULL. */
static const char *note_repeats(struct order *order, const char *name)
{
	char *const *query = (char **)order->query->pdata;
	const char *last = NULL, *replaced = NULL;

	for (guint i = order->query->len; i > 0; i -= 2) {
		if (strcmp(query[i - 2], name) != 0)
			continue;
		last = last ?: query[i - 1];
		replaced = strcmp(last, query[i - 1]) != 0 ? query[i - 1] : replaced;
	}
	if (replaced)
		g_ptr_array_add(order->notes,
				g_strdup_printf("%s takes one value: \"%s\" replaces \"%s\"", name,
						last, replaced));
	return last;
}

static bool read_formats(struct order *order, GError **error)
{
	if (!order->files->len)
		g_ptr_array_add(order->files, "");
	if (!choose_formats(order->files, order->format, order->files->len == 1, order->formats,
			    order->notes, error))
		return false;
	if (note_repeats(order, "view") && !shows_one_view(order->formats))
		g_ptr_array_add(order->notes, g_strdup(UNUSED_VIEW));
	return true;
}

static bool read_parameters(struct order *order, GError **error)
{
	char *const *query = (char **)order->query->pdata;

	for (guint i = 0; i < order->query->len; i += 2)
		if (*query[i] && !read_parameter(order, query[i], query[i + 1], error))
			return false;
	note_repeats(order, "seconds");
	note_repeats(order, "format");
	note_repeats(order, "long_wait");
	note_repeats(order, "colour");
	return (order->pids->len > 0) + !!order->cgroup + !!order->pod <= 1 ||
	       fail(error, "more than one kind of target\nGive pid, cgroup or pod, or none for all "
			   "that the daemon watches.");
}

void order_read_query(struct order *order)
{
	if (!read_parameters(order, &order->refusal) || !read_formats(order, &order->refusal))
		order->status = HTTP_BAD_REQUEST;
	else if (!resolve_targets(order->pids, &order->cgroup, order->omissions, &order->refusal))
		order->status = HTTP_NOT_FOUND;
}

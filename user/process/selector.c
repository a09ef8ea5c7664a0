#include "process/selector.h"

#include <fnmatch.h>
#include <string.h>

#include "process/cgroup.h"
#include "process/container_ids.h"

#define MAX_TEXT_BYTES 1024
/* With fewer digits, a container's name could pass for the start of another's id. */
#define MIN_ID_DIGITS 4

struct selector {
	enum selector_kind kind;
	char *text;
	GRegex *regex;		    /* of a name; NULL if it is valid only as a glob */
	struct container *followed; /* of an id: Kubernetes restarts it under another */
};

const char *selector_kind_name(enum selector_kind kind)
{
	static const char *const names[] = {[SELECT_NAME] = "name",
					    [SELECT_UNIT] = "unit",
					    [SELECT_CONTAINER] = "container",
					    [SELECT_CGROUP] = "cgroup"};

	return names[kind];
}

static bool read_name(struct selector *selector, const char *option, GError **error)
{
	selector->regex = g_regex_new(selector->text, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
	return selector->regex || strchr("*?", *selector->text) ||
	       fail(error,
		    "%s: \"%s\" is not a pattern\nGive part of a name, or a regular expression as "
		    "for pgrep.",
		    option, selector->text);
}

static bool read_unit(struct selector *selector, const char *option, GError **error)
{
	if (strpbrk(selector->text, "/ \t\n"))
		return fail(error,
			    "%s: \"%s\" is not a unit's name\nGive one as systemctl takes it, such "
			    "as app or app.service.",
			    option, selector->text);
	if (!g_regex_match_simple("\\.(service|scope|slice)$", selector->text, G_REGEX_RAW, 0)) {
		g_autofree char *bare = selector->text;

		selector->text = g_strconcat(bare, ".service", NULL);
	}
	return true;
}

/* kubectl shows an id as containerd://ID. */
static bool read_container(struct selector *selector, const char *option, GError **error)
{
	g_autofree char *given = selector->text;
	const char *scheme_end = strstr(given, "://");

	selector->text = g_ascii_strdown(scheme_end ? scheme_end + strlen("://") : given, -1);
	return is_kubernetes_name(selector->text) ||
	       fail(error,
		    "%s: \"%s\" is not a container\nGive its id, as `docker ps` or `crictl ps` "
		    "shows it, or its name in a pod.",
		    option, given);
}

struct selector *selector_new(enum selector_kind kind, const char *option, const char *text,
			      GError **error)
{
	struct selector *selector = g_new(struct selector, 1);
	bool is_valid = true;

	*selector = (struct selector){kind, .text = g_strstrip(g_strdup(text))};
	if (!*selector->text)
		is_valid = fail(error, "%s is empty\nSay which processes to watch.", option);
	else if (strlen(selector->text) > MAX_TEXT_BYTES)
		is_valid = fail(error, "%s is longer than %d bytes", option, MAX_TEXT_BYTES);
	else if (kind == SELECT_NAME)
		is_valid = read_name(selector, option, error);
	else if (kind == SELECT_UNIT)
		is_valid = read_unit(selector, option, error);
	else if (kind == SELECT_CONTAINER)
		is_valid = read_container(selector, option, error);
	if (!is_valid)
		g_clear_pointer(&selector, selector_free);
	return selector;
}

void selector_free(struct selector *selector)
{
	if (!selector)
		return;
	g_free(selector->text);
	g_clear_pointer(&selector->regex, g_regex_unref);
	container_unref(selector->followed);
	g_free(selector);
}

enum selector_kind selector_kind(const struct selector *selector)
{
	return selector->kind;
}

const char *selector_text(const struct selector *selector)
{
	return selector->text;
}

static bool has_name(const struct selector *selector, const struct process_names *process)
{
	for (size_t i = 0; i < G_N_ELEMENTS(process->names); i++) {
		const char *name = process->names[i];

		if (name && (!fnmatch(selector->text, name, FNM_CASEFOLD) ||
			     (selector->regex && g_regex_match(selector->regex, name, 0, NULL))))
			return true;
	}
	return false;
}

/* A backslash is part of a name, as in app\x2dweb.service. */
static bool is_in_unit(const struct selector *selector, const char *cgroups)
{
	g_auto(GStrv) components = g_strsplit_set(cgroups, "/\n", 0);

	for (char **component = components; *component; component++)
		if (!fnmatch(selector->text, *component, FNM_NOESCAPE))
			return true;
	return false;
}

static bool is_in_container(struct selector *selector, const struct process_names *process)
{
	const struct container *container = process->container;
	g_autoptr(GPtrArray) ids = container_ids(process->cgroups ?: "");

	for_each_pointer(const char, id, ids) {
		if (strlen(selector->text) < MIN_ID_DIGITS || !g_str_has_prefix(id, selector->text))
			continue;
		selector->followed =
			selector->followed ?: container_ref((struct container *)container);
		return true;
	}
	return container && (!strcmp(container->name, selector->text) ||
			     !compare_containers(container, selector->followed));
}

bool selector_matches(struct selector *selector, const struct process_names *process)
{
	switch (selector->kind) {
	case SELECT_NAME:
		return has_name(selector, process);
	case SELECT_UNIT:
		return is_in_unit(selector, process->cgroups ?: "");
	case SELECT_CONTAINER:
		return is_in_container(selector, process);
	default:
		return cgroup_paths_are_in(process->cgroups ?: "", selector->text);
	}
}

bool selector_refuse(const struct selector *selector, const char *where, GError **error)
{
	static const char *const wordings[][2] = {
		[SELECT_NAME] = {"has a name like",
				 "The pattern is tried on the program's name, its title, and its "
				 "script or main class, but not on its other arguments."},
		[SELECT_UNIT] = {"is in the unit", "`systemctl status` shows whether it runs."},
		[SELECT_CONTAINER] = {"is in the container",
				      "Give at least 4 digits of its id, as `docker ps` or `crictl "
				      "ps` shows it, or its name in a pod."},
		[SELECT_CGROUP] = {"is in the cgroup",
				   "Give its path as /proc/PID/cgroup shows it."},
	};

	return fail(error, "no process %s %s %s\n%s", where, wordings[selector->kind][0],
		    selector->text, wordings[selector->kind][1]);
}

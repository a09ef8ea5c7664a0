#include "process/search.h"

#include <string.h>
#include <unistd.h>

#include "process/status.h"

/* A young process may yet run another program, or take a title. An older one seldom does. */
static const double YOUNG_SECONDS = 5;
static const double OLD_LOOK_SECONDS = 10;

struct candidate {
	double met_at, looked_at;
	bool matches;
};

struct search {
	struct selector *selector;
	struct node *node;
	GHashTable *candidates; /* by pid */
	double every_seconds;
	GThread *thread;

	GMutex lock; /* guards the two below */
	GArray *pids;
	bool is_stopping;
	GCond stop;
};

static bool is_interpreter(const char *executable)
{
	return g_regex_match_simple("^(java|node|nodejs|perl|php|pypy|python|ruby)[0-9.]*t?$",
				    executable, G_REGEX_RAW, 0);
}

/* The script, module, jar or main class among the arguments from `word` to `end`, or NULL. */
static const char *script_in(const char *word, const char *end)
{
	static const char *const with_code[] = {"-c", "-e", "--eval", NULL};
	static const char *const with_value[] = {"-cp",
						 "-classpath",
						 "--class-path",
						 "-p",
						 "--module-path",
						 "--add-opens",
						 "--add-exports",
						 "--add-modules",
						 "--add-reads",
						 "-I",
						 "-r",
						 "--require",
						 "-C",
						 "-W",
						 "-X",
						 NULL};

	for (bool is_value = false; word < end; word += strlen(word) + 1) {
		if (!is_value && g_strv_contains(with_code, word))
			return NULL;
		if (!is_value && *word && !strchr("-@", *word))
			return word;
		is_value = !is_value && g_strv_contains(with_value, word);
	}
	return NULL;
}

/* Of a path, or of the path with which a title begins. */
static const char *without_directory(const char *text)
{
	const char *slash = memrchr(text, '/', strcspn(text, " :"));

	return slash ? slash + 1 : text;
}

static bool has_name(struct selector *selector, pid_t pid)
{
	g_autofree char *link = g_strdup_printf("/proc/%d/exe", pid);
	g_autofree char *path = g_file_read_link(link, NULL);
	g_autofree char *file = g_strdup_printf("/proc/%d/cmdline", pid);
	g_autofree char *words = NULL;
	gsize size = 0;

	if (!g_file_get_contents(file, &words, &size, NULL) || !size)
		return false;

	g_autofree char *thread = read_proc(pid, "comm");
	g_autofree char *executable = g_path_get_basename(path ?: words);

	if (g_str_has_suffix(executable, " (deleted)"))
		*strrchr(executable, ' ') = '\0';

	const char *script = is_interpreter(executable)
				     ? script_in(words + strlen(words) + 1, words + size)
				     : NULL;
	g_autofree char *script_name = script ? g_path_get_basename(script) : NULL;

	return selector_matches(
		selector,
		&(struct process_names){.names = {thread ? g_strchomp(thread) : NULL, executable,
						  without_directory(words), script_name}});
}

static bool is_member(struct selector *selector, struct node *node, pid_t pid)
{
	g_autofree char *membership = read_proc(pid, "cgroup");

	if (!membership)
		return false;

	g_autofree char *cgroups = cgroup_paths(membership);
	struct container *container = node_container(node, membership);
	bool matches = selector_matches(
		selector, &(struct process_names){.cgroups = cgroups, .container = container});

	container_unref(container);
	return matches;
}

/* Its children read symbols, and have its name. */
static bool is_own(pid_t pid)
{
	return pid == getpid() || parent_of(pid) == getpid();
}

static void look_at(const struct search *search, pid_t pid, struct candidate *candidate, double now)
{
	if (now - candidate->met_at > YOUNG_SECONDS &&
	    now - candidate->looked_at < OLD_LOOK_SECONDS)
		return;
	candidate->looked_at = now;
	candidate->matches = (selector_kind(search->selector) == SELECT_NAME
				      ? has_name(search->selector, pid)
				      : is_member(search->selector, search->node, pid)) &&
			     !is_own(pid);
}

static GArray *scan(struct search *search)
{
	GArray *pids = array_new(sizeof(pid_t), NULL);
	g_autoptr(GDir) entries = g_dir_open("/proc", 0, NULL);
	g_autoptr(GHashTable) earlier = search->candidates;
	double now = monotonic_seconds();

	search->candidates = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	for (const char *name; entries && (name = g_dir_read_name(entries));) {
		pid_t pid = (pid_t)g_ascii_strtoll(name, NULL, 10);

		if (!pid)
			continue;

		const struct candidate *known =
			earlier ? g_hash_table_lookup(earlier, NUMBER_KEY(pid)) : NULL;
		struct candidate candidate = known ? *known : (struct candidate){.met_at = now};

		look_at(search, pid, &candidate, now);
		if (candidate.matches)
			g_array_append_val(pids, pid);
		g_hash_table_insert(search->candidates, NUMBER_KEY(pid),
				    g_memdup2(&candidate, sizeof(candidate)));
	}
	return pids;
}

GArray *search_once(struct selector *selector, struct node *node)
{
	struct search search = {.selector = selector, .node = node};
	GArray *pids = scan(&search);

	g_hash_table_unref(search.candidates);
	return pids;
}

static void *keep_searching(void *data)
{
	struct search *search = data;

	g_mutex_lock(&search->lock);
	while (!search->is_stopping) {
		if (g_cond_wait_until(&search->stop, &search->lock,
				      g_get_monotonic_time() +
					      (gint64)(search->every_seconds * G_USEC_PER_SEC)))
			continue;
		g_mutex_unlock(&search->lock);

		GArray *pids = scan(search);

		g_mutex_lock(&search->lock);
		g_array_unref(search->pids);
		search->pids = pids;
	}
	g_mutex_unlock(&search->lock);
	return NULL;
}

struct search *search_start(struct selector *selector, struct node *node, double every_seconds)
{
	struct search *search = g_new(struct search, 1);

	*search = (struct search){selector, node, .every_seconds = every_seconds};
	search->pids = scan(search);
	search->thread = g_thread_new("search", keep_searching, search);
	return search;
}

void search_stop(struct search *search)
{
	if (!search)
		return;
	g_mutex_lock(&search->lock);
	search->is_stopping = true;
	g_cond_signal(&search->stop);
	g_mutex_unlock(&search->lock);
	g_thread_join(search->thread);
	g_hash_table_unref(search->candidates);
	g_array_unref(search->pids);
	g_free(search);
}

GArray *search_pids(struct search *search)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&search->lock);

	return g_array_ref(search->pids);
}

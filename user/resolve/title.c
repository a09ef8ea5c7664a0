#include "resolve/title.h"

#include <string.h>

#define MAX_TITLE_BYTES 40
#define TITLE_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._+-"

/* As their own manuals spell them. */
static const char *const SPELLINGS[][2] = {
	{"puma", "Puma"},	   {"sidekiq", "Sidekiq"},
	{"unicorn", "Unicorn"},	   {"unicorn_rails", "Unicorn"},
	{"redis-server", "Redis"}, {"postgres", "PostgreSQL"},
	{"mariadbd", "MariaDB"},   {"mysqld", "MySQL"},
	{"apache2", "Apache"},	   {"node", "Node.js"},
};

static const char *server_in_frames(const struct survey *survey)
{
	if (!is_server(survey->inspector->requests))
		return NULL;
	for_each_element(const struct swept_thread, thread, survey->threads) {
		const struct frame_rule *rule =
			worker_rule(survey->inspector->requests, thread->state->of.thread);

		if (rule && rule->name)
			return rule->name;
	}
	return NULL;
}

/* Of a path, or of a title such as "puma 6.4.2 (tcp://0.0.0.0:3000)". NULL if it is no name. */
static char *first_word(const char *text)
{
	g_autofree char *path = g_strndup(text, strcspn(text, " :"));
	const char *word = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
	size_t length = strlen(word);

	return g_ascii_isalpha(*word) && length <= MAX_TITLE_BYTES &&
			       strspn(word, TITLE_CHARACTERS) == length
		       ? g_strdup(word)
		       : NULL;
}

/* An argument counts only if the kernel has named the process for it, as it does for a script. */
static char *own_name(const struct survey *survey)
{
	const struct process *process = survey->image->context.process;
	const char *executable = survey->image->facts.name;
	g_auto(GStrv) words = process_first_arguments(process, 2);
	g_autofree char *name = words[0] ? first_word(words[0]) : NULL;

	/* Such as ruby for ruby3.1. */
	if (!name || !executable || !g_str_has_prefix(executable, name))
		return g_steal_pointer(&name);

	g_autofree char *thread = process_read_proc(process, "comm");
	g_autofree char *script = words[1] ? first_word(words[1]) : NULL;

	return thread && script && g_str_has_prefix(script, g_strchomp(thread)) && *thread &&
			       !g_str_has_prefix(name, thread)
		       ? g_steal_pointer(&script)
		       : g_steal_pointer(&name);
}

/* Interpreters call a file's own code <main>, <module> or the like. */
static char *script_in(const struct stack *stack, const char *main_suffix)
{
	const char *outermost = stack->frames[stack->depth - 1]->function;

	if (main_suffix && g_str_has_suffix(outermost, main_suffix))
		return g_strndup(outermost, strlen(outermost) - strlen(main_suffix));
	for (size_t i = stack->depth; i--;) {
		const struct frame *frame = stack->frames[i];

		if (frame->role == FRAME_OWN && frame->path && *frame->function == '<' &&
		    g_str_has_suffix(frame->function, ">"))
			return g_strdup(frame_file(frame));
	}
	return NULL;
}

/* From the main thread's frames, since a command's arguments may be secret. */
static char *find_script(const struct survey *survey)
{
	const struct runtime_ops *runtime = survey->image->managed.ops;

	for_each_element(const struct swept_thread, thread, survey->threads) {
		char *script =
			runtime && thread->state->of.stack && is_main_thread(survey, thread)
				? script_in(thread->state->of.stack, runtime->traits.main_suffix)
				: NULL;

		if (script)
			return script;
	}
	return NULL;
}

void note_title(const struct survey *survey)
{
	struct process_facts *facts = &survey->image->facts;
	unsigned int sweeps = survey->image->sweeps;

	/* A program takes its title as it starts, so the daemon looks at each power of two. */
	if (!survey->raw->wants_detail && (sweeps & (sweeps - 1)))
		return;

	facts->script = facts->script ?: find_script(survey);

	g_autofree char *name = own_name(survey);
	const char *title = server_in_frames(survey) ?: name;

	for (size_t i = 0; i < G_N_ELEMENTS(SPELLINGS); i++)
		title = g_strcmp0(title, SPELLINGS[i][0]) ? title : SPELLINGS[i][1];
	g_free(facts->title);
	facts->title = title && facts->name && !g_str_has_prefix(facts->name, title)
			       ? g_strdup(title)
			       : NULL;
}

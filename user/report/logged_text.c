#include "report/logged_text.h"

#include <string.h>

#include "analyze/advice.h"
#include "base/words.h"
#include "report/json.h"
#include "report/text_findings.h"

#define MAX_FOLDS 3
#define MAX_NAMES 2

const char *text_in(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

double number_in(const json_t *object, const char *key)
{
	return CLAMP(json_number_value(json_object_get(object, key)), 0, G_MAXINT);
}

bool logged_is_open(const json_t *finding)
{
	return !strcmp(text_in(finding, "state"), "open");
}

const char *logged_title(const json_t *finding)
{
	enum finding_kind kind = finding_kind_named(text_in(finding, "kind"));

	return kind < FINDING_KIND_COUNT ? finding_title(kind, text_in(finding, "runtime"))
					 : text_in(finding, "kind");
}

enum ink logged_ink(const json_t *finding)
{
	if (!logged_is_open(finding))
		return INK_DIM;
	return !strcmp(text_in(finding, "severity"), severity_name(SEVERITY_CRITICAL)) ? INK_RED
										       : INK_YELLOW;
}

const char *logged_label(const json_t *finding)
{
	enum ink ink = logged_ink(finding);

	return ink == INK_RED ? "CRITICAL" : ink == INK_YELLOW ? "WARNING" : "CLOSED";
}

static void write_stack(struct printer *printer, const json_t *list, size_t room)
{
	g_autoptr(GPtrArray) frames = g_ptr_array_new_with_free_func(frame_unref);
	const json_t *entry;
	size_t index;

	json_array_foreach(list, index, entry) {
		const char *label = text_in(entry, "function"), *last_in = g_strrstr(label, " in ");
		/* As in "block in Report#build". */
		g_autofree char *nesting =
			last_in ? g_strndup(label, (size_t)(last_in - label) + strlen(" in "))
				: NULL;
		struct frame model = {
			.function = (char *)label + strlen(nesting ?: ""),
			.nesting = nesting,
			.path = (char *)json_string_value(json_object_get(entry, "file")),
			.line = (int)number_in(entry, "line"),
			.guessed = json_is_true(json_object_get(entry, "guessed"))};

		model.role = json_is_true(json_object_get(entry, "own")) ? FRAME_OWN
			     : model.path				 ? FRAME_LIBRARY
									 : FRAME_RUNTIME;
		model.unnamed = strstr(model.function, "+0x");
		model.function_id = g_str_hash(model.function);
		g_ptr_array_add(frames, frame_new(&model));
	}

	struct stack *stack = stack_new(frames);

	print_stack(printer, STACK_INDENT, stack, room);
	stack_unref(stack);
}

/* In local time, with its zone. */
static char *moment_in(const json_t *finding, const char *key)
{
	g_autoptr(GDateTime) time = g_date_time_new_from_unix_local(
		timestamp_from_json(json_object_get(finding, key)) / G_USEC_PER_SEC);

	return time ? g_date_time_format(time, "%F %T %Z") : g_strdup("an unknown time");
}

static void write_heading(struct printer *printer, const json_t *finding)
{
	g_autofree char *pod =
		*text_in(finding, "pod")
			? g_strdup_printf(", pod %s/%s", text_in(finding, "namespace"),
					  text_in(finding, "pod"))
			: g_strdup("");
	g_autofree char *heading = g_strdup_printf(
		"%s in pid %.0f (%s%s): %s", logged_title(finding), number_in(finding, "pid"),
		*text_in(finding, "program") ? text_in(finding, "program")
					     : text_in(finding, "process"),
		pod, text_in(finding, "summary"));
	g_autofree char *opened = moment_in(finding, "opened_at");
	g_autofree char *closed = moment_in(finding, "closed_at");
	bool is_open = logged_is_open(finding);

	print_labelled(printer, logged_ink(finding), logged_label(finding), heading);
	print_text(printer, INDENT, INK_PLAIN, "%s %s %s %s%s%s", text_in(finding, "kind"),
		   text_in(finding, "id"), is_open ? "is open since" : "was open from", opened,
		   is_open ? "" : " to ", is_open ? "" : closed);
}

static void write_chain(struct printer *printer, const json_t *finding, size_t frames)
{
	const json_t *chain = json_object_get(finding, "chain"), *hop;
	g_autoptr(GString) text = g_string_new("");
	size_t index;

	if (json_array_size(chain) < 2)
		return;
	json_array_foreach(chain, index, hop) {
		const char *awaited = text_in(json_object_get(hop, "waits_for"), "name");

		g_string_append_printf(text, "%s\"%s\"", index ? " -> " : "", text_in(hop, "name"));
		if (number_in(hop, "pid") != number_in(finding, "pid"))
			g_string_append_printf(text, " of %s", text_in(hop, "process"));
		if (number_in(hop, "pid") != number_in(finding, "pid") && number_in(hop, "pid") > 0)
			g_string_append_printf(text, " (pid %.0f)", number_in(hop, "pid"));
		if (*text_in(hop, "state"))
			g_string_append_printf(text, ", %s", text_in(hop, "state"));
		if (*awaited)
			g_string_append_printf(text, " -> %s", awaited);
	}
	print_blank(printer);
	print_text(printer, INDENT, INK_PLAIN, "Chain: %s", text->str);

	const json_t *root = json_array_get(chain, index - 1);

	if (number_in(root, "pid") == number_in(finding, "pid") ||
	    !json_array_size(json_object_get(root, "stack")))
		return;
	print_text(printer, INDENT, INK_PLAIN, "It leads to \"%s\", at", text_in(root, "name"));
	write_stack(printer, json_object_get(root, "stack"), frames);
}

/* Removes from `rest` the threads that share the first one's stack, and names them. */
static char *take_fold(json_t *rest, const json_t *stack)
{
	g_autoptr(GString) names = g_string_new("");
	double threads = 0;
	unsigned int named = 0;

	for (size_t i = 0; i < json_array_size(rest);) {
		const json_t *one = json_array_get(rest, i);

		if (i + named && !json_equal(json_object_get(one, "stack"), stack)) {
			i++;
			continue;
		}
		threads += MAX(MAX(number_in(one, "threads"), number_in(one, "count")), 1);
		if (named < MAX_NAMES)
			g_string_append_printf(names, "%s\"%s\"", named++ ? ", " : "",
					       text_in(one, "name"));
		json_array_remove(rest, i);
	}
	if (threads > named)
		g_string_append_printf(names, " and %.0f more", threads - named);
	return g_strdup(names->str);
}

static void write_threads(struct printer *printer, const char *label, const json_t *list,
			  size_t frames)
{
	json_auto_t *rest = json_copy((json_t *)list);

	for (int shown = 0; shown < MAX_FOLDS && json_array_size(rest); shown++) {
		const json_t *stack = json_object_get(json_array_get(rest, 0), "stack");
		g_autofree char *names = take_fold(rest, stack);

		print_blank(printer);
		print_text(printer, INDENT, INK_PLAIN, "%s %s%s", label, names,
			   json_array_size(stack) ? ", at" : "");
		if (json_array_size(stack))
			write_stack(printer, stack, frames);
	}
	if (json_array_size(rest))
		print_text(printer, INDENT, INK_DIM, "and others at other places");
}

void write_logged_finding(struct printer *printer, const json_t *finding, size_t frames)
{
	const json_t *evidence = json_object_get(finding, "evidence");
	const char *verb = json_object_get(evidence, "writes")			      ? "Written by"
			   : *text_in(json_object_get(finding, "subject"), "address") ? "Held by"
										      : "Caused by";

	write_heading(printer, finding);
	if (!frames)
		return;
	write_chain(printer, finding, frames);
	if (*text_in(evidence, "holder_unknown")) {
		print_blank(printer);
		print_text(printer, INDENT, INK_PLAIN, "Holder unknown: %s.",
			   text_in(evidence, "holder_unknown"));
	}
	write_threads(printer, "Suspect:", json_object_get(evidence, "suspects"), frames);
	/* In a deadlock each holder is a waiter too, at the same stack. */
	if (finding_kind_named(text_in(finding, "kind")) != FINDING_DEADLOCK)
		write_threads(printer, verb, json_object_get(finding, "holders"), frames);
	if (json_object_get(evidence, "taken_at")) {
		print_text(printer, INDENT, INK_PLAIN, "It took the lock at");
		write_stack(printer, json_object_get(evidence, "taken_at"), frames);
	}
	write_threads(printer, "Waiting:", json_object_get(finding, "waiters"), frames);
	/* Advice such as a restart is for trouble that goes on. */
	if (logged_is_open(finding)) {
		print_blank(printer);
		print_text(printer, INDENT, INK_PLAIN, "%s", text_in(finding, "advice"));
	}
}

/* Python is only recognised here, so that a report can say what it leaves out. */
#include "runtime/python/python.h"

#include "runtime/python/presence.h"

static enum runtime_match recognise(const struct runtime_context *context,
				    struct runtime_facts *facts, void **state)
{
	const struct module *python = python_interpreter(context->space);

	(void)state;
	if (!python)
		return RUNTIME_ABSENT;
	facts->version = python_release(python);
	facts->problem = g_strdup("Python can be read only on x86-64");
	return RUNTIME_UNREADABLE;
}

const struct runtime_ops python_runtime = {
	.name = "python",
	.words = &python_words,
	.owns_file = python_owns_file,
	.open = recognise,
};

/* Ruby is only recognised here, so that a report can say what it leaves out. */
#include "runtime/ruby/ruby.h"

#include "runtime/ruby/presence.h"

static enum runtime_match recognise(const struct runtime_context *context,
				    struct runtime_facts *facts, void **state)
{
	const struct module *ruby = ruby_interpreter(context->space);

	(void)state;
	if (!ruby)
		return RUNTIME_ABSENT;
	facts->version = ruby_release(ruby);
	facts->problem = g_strdup("Ruby can be read only on x86-64");
	return RUNTIME_UNREADABLE;
}

const struct runtime_ops ruby_runtime = {
	.name = "ruby",
	.words = &ruby_words,
	.owns_file = ruby_owns_file,
	.open = recognise,
};

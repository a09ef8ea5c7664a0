/* A JVM is only recognised here, so that a report can say what it leaves out. */
#include "runtime/jvm/jvm.h"

#include "runtime/jvm/presence.h"

static enum runtime_match recognise(const struct runtime_context *context,
				    struct runtime_facts *facts, void **state)
{
	(void)state;
	if (!jvm_library(context->space))
		return RUNTIME_ABSENT;
	facts->problem = g_strdup("A JVM can be read only on x86-64");
	return RUNTIME_UNREADABLE;
}

const struct runtime_ops jvm_runtime = {
	.name = "jvm",
	.words = &jvm_words,
	.owns_file = jvm_owns_file,
	.open = recognise,
};

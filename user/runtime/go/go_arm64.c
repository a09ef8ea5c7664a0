/* Go is only recognised here, so that a report can say what it leaves out. */
#include "runtime/go/go.h"

#include "runtime/go/presence.h"

static enum runtime_match recognise(const struct runtime_context *context,
				    struct runtime_facts *facts, void **state)
{
	const struct module *module = go_module(context->space);

	(void)state;
	if (!module)
		return RUNTIME_ABSENT;

	struct go_build build = go_build_of(module);

	facts->version = g_steal_pointer(&build.version);
	facts->problem = g_strdup("Go can be read only on x86-64");
	go_build_clear(&build);
	return RUNTIME_UNREADABLE;
}

const struct runtime_ops go_runtime = {
	.name = "go",
	.words = &go_words,
	.owns_file = go_owns_file,
	.open = recognise,
};

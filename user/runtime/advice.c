/* The list of the runtimes' advice. */
#include "analyze/advice.h"

#include "runtime/go/advice/advice.h"
#include "runtime/jvm/advice/advice.h"
#include "runtime/python/advice/advice.h"
#include "runtime/ruby/advice/advice.h"
#include "runtime/rust/advice/advice.h"

const struct runtime_advice *advice_for(const char *runtime)
{
	static const struct runtime_advice *const all[] = {
		&ruby_advice, &jvm_advice, &python_advice, &go_advice, &rust_advice};
	static const struct runtime_advice general = {.language = "interpreted code"};

	for (size_t i = 0; i < G_N_ELEMENTS(all); i++)
		if (g_str_equal(all[i]->runtime, runtime))
			return all[i];
	return &general;
}

const char *fix_for(const struct finding *finding, const struct resource *root, const char *general)
{
	const struct runtime_advice *advice = advice_for(finding->process->facts.runtime);

	return (advice->fix ? advice->fix(finding, root) : NULL) ?: general;
}

const char *global_lock_name(const char *runtime)
{
	return advice_for(runtime)->global_lock ?: "GVL";
}

const char *finding_title(enum finding_kind kind, const char *runtime)
{
	if (kind != FINDING_GVL_CONTENTION || !runtime)
		return finding_kind_title(kind);

	g_autofree char *title = g_strconcat(global_lock_name(runtime), " contention", NULL);

	return g_intern_string(title);
}

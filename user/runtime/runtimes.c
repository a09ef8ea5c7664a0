/* The list of the managed runtimes. */
#include "runtime/runtime.h"

#include "runtime/go/go.h"
#include "runtime/jvm/jvm.h"
#include "runtime/python/python.h"
#include "runtime/ruby/ruby.h"
#include "runtime/rust/rust.h"

const struct runtime_ops *const *managed_runtimes(void)
{
	static const struct runtime_ops *const runtimes[] = {
		&ruby_runtime, &jvm_runtime, &python_runtime, &go_runtime, &rust_runtime, NULL};

	return runtimes;
}

bool is_runtime_file(const struct binary *binary, const char *path)
{
	g_autofree char *name = g_path_get_basename(path);

	for (const struct runtime_ops *const *ops = managed_runtimes(); *ops; ops++)
		if ((*ops)->owns_file && (*ops)->owns_file(binary, path, name))
			return true;
	return false;
}

static void task_clear(void *data)
{
	struct task *task = data;

	stack_unref(task->stack);
	g_free(task->name);
}

GArray *task_list_new(void)
{
	return array_new(sizeof(struct task), task_clear);
}

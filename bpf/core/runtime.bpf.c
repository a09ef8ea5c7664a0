/* Keeps each thread's copy of its runtime's config up to date. */
#include "core/runtime.h"

__noinline int copy_runtime_config(struct watched_thread *thread)
{
	if (!thread)
		return 0;
	thread->config_as_of = READ_ONCE(control.runtime_changes);

	/* A copy: Linux 6.1 takes no key from memory that was passed to a global function. */
	const __u32 image = thread->who.image;
	const struct runtime_config *config = bpf_map_lookup_elem(&runtimes, &image);

	if (!config) {
		thread->config.runtime = 0;
		return 0;
	}
	/* A process may load two runtimes, and neither knows the other's state. */
	if (thread->runtime.id && thread->runtime.id != config->runtime)
		__builtin_memset(&thread->runtime, 0, sizeof(thread->runtime));
	thread->runtime.id = config->runtime;
	thread->config = *config;
	return 0;
}

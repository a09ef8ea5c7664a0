/* Calls the hooks of core/runtime.h. For a runtime that is not listed here, each gives 0. */
#pragma once

#include "runtimes/ids.h"
#include "runtimes/jvm.h"
#include "runtimes/python.h"
#include "runtimes/ruby.h"
#include "runtimes/rust.h"

// NOLINTBEGIN(bugprone-branch-clone): a hook that a runtime does not need is 0 too
#define DISPATCH(id, hook, ...)                                \
	((id) == RUNTIME_RUBY	  ? ruby_##hook(__VA_ARGS__)   \
	 : (id) == RUNTIME_JVM	  ? jvm_##hook(__VA_ARGS__)    \
	 : (id) == RUNTIME_PYTHON ? python_##hook(__VA_ARGS__) \
	 : (id) == RUNTIME_RUST	  ? rust_##hook(__VA_ARGS__)   \
				  : 0)
// NOLINTEND(bugprone-branch-clone)

#define CALL_RUNTIME(hook, config, ...) \
	((config) ? DISPATCH((config)->runtime, hook, config, __VA_ARGS__) : 0)

#define CALL_THREAD_RUNTIME(hook, thread, ...) \
	DISPATCH((thread)->runtime.id, hook, thread, ##__VA_ARGS__)

/* The runtimes that have BPF code. */
#pragma once

enum runtime_id {
	RUNTIME_NONE,
	RUNTIME_RUBY,
	RUNTIME_JVM,
	RUNTIME_PYTHON,
	RUNTIME_RUST,
};

/* Lays out a JVM's generated code in a world, and stacks that return into it. */
#pragma once

#include "jvm_objects.h"

enum code_kind {
	COMPILED_CODE,
	NATIVE_WRAPPER,
	LOCKING_STUB,
	UNLOCKING_STUB,
	UPCALL_STUB,
	DISPATCH_STUB,
	CODE_KINDS,
};

/* Offsets into each piece of code. */
#define AFTER_LOCKING 7
#define AFTER_UNLOCKING 14

/* A stack as it grows. */
struct machine {
	remote_addr base, sp, fp, pc;
};

/* The compiled method checks an object against `checked`. */
void start_code(int jdk, remote_addr checked);

/* It has the frame of the JVM's call into Java. */
struct machine new_stack(void);

/* The frame's one local variable has `object`. */
void call_interpreted(struct machine *machine, const char *class, const char *name,
		      remote_addr object);
void call_code(struct machine *machine, enum code_kind kind, int offset);

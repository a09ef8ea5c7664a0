/* What every harness uses. libfuzzer.c and replay.c each drive them. */
#pragma once

#include <string.h>

#include "base/base.h"

/* What is left of the fuzzer's bytes. Past their end, everything taken is zero. */
struct input {
	const uint8_t *bytes;
	size_t size;
};

struct harness {
	const char *name; /* also of its folder in corpus/ */
	void (*run)(struct input *input);
	const struct harness *next;
};

extern const struct harness *harnesses;

/* Defines a harness and registers it. */
#define HARNESS(name)                                                       \
	static void fuzz_##name(struct input *input);                       \
	__attribute__((constructor)) static void register_##name(void)      \
	{                                                                   \
		static struct harness harness = {#name, fuzz_##name, NULL}; \
                                                                            \
		harness.next = harnesses;                                   \
		harnesses = &harness;                                       \
	}                                                                   \
	static void fuzz_##name(struct input *input)

/* A warning from GLib means that it was called wrongly, so it ends the run. */
void harness_run(const struct harness *harness, const uint8_t *bytes, size_t size);

void take(struct input *input, void *out, size_t size);
uint64_t take_number(struct input *input, size_t size);

/* Up to the next zero byte. */
char *take_text(struct input *input);

/* Frees a name from a target, which every report must be able to print. It may be NULL. */
void check_name(char *name);

/* What every unit test uses. testing.c has main(), which runs each file's TESTs in order. */
#pragma once

/* Before cmocka, whose fail() macro would rewrite the declaration of ours. */
#include "base/base.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

/* Defines a test and registers it, so that none can be left out of a list. */
#define TEST(name)                                                     \
	static void name(void);                                        \
	__attribute__((constructor)) static void register_##name(void) \
	{                                                              \
		register_test(__FILE__, #name, name);                  \
	}                                                              \
	static void name(void)

void register_test(const char *file, const char *name, void (*run)(void));

/* Returns `object`, and releases it when the test ends, the latest first. NULL is left alone. */
#define scoped(object, release) ((typeof(object))release_later(object, (GDestroyNotify)(release)))
void *release_later(void *object, GDestroyNotify release);

/* These last until the test ends. */
const char *scoped_text(char *text);
const char *text_of(const char *format, ...) G_GNUC_PRINTF(1, 2);
const char *repeated(const char *text, size_t times);
GRand *seeded_random(guint32 seed);
struct process *own_process(void);

/* An empty directory, removed with its contents when the test ends. */
const char *temporary_directory(void);

/* Writes `directory`/`name` and the directories on the way. Returns its path. */
const char *put_file(const char *directory, const char *name, const char *text);

#define assert_near(actual, expected) check_near(actual, expected, __FILE__, __LINE__)
#define assert_contains(text, part) check_part(text, part, true, __FILE__, __LINE__)
#define assert_lacks(text, part) check_part(text, part, false, __FILE__, __LINE__)
/* Unlike cmocka's own, takes NULL on either side. */
#define assert_text(actual, expected) check_text(actual, expected, __FILE__, __LINE__)
/* The same, and frees `actual`. */
#define assert_new_text(actual, expected) assert_text(scoped_text(actual), expected)
/* The error names `cause` on its first line, and has a second one for the fix. Clears it. */
#define assert_refusal(error, cause) check_refusal(error, cause, __FILE__, __LINE__)

void check_near(double actual, double expected, const char *file, int line);
void check_part(const char *text, const char *part, bool wanted, const char *file, int line);
void check_text(const char *actual, const char *expected, const char *file, int line);
void check_refusal(GError **error, const char *cause, const char *file, int line);

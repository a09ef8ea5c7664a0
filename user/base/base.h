/* What every module uses: errors, bounds, loops over GLib's containers, and time. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* GLib's evaluate an argument twice, and a clock or a target's memory can change between the check
 * and the use. These evaluate each once. */
#undef MIN
#undef MAX
#undef CLAMP
#define MIN(a, b) PICK(a, <, b, __COUNTER__)
#define MAX(a, b) PICK(a, >, b, __COUNTER__)
#define CLAMP(value, low, high) MIN(MAX(value, low), high)
#define PICK(a, beats, b, unique) \
	PICK_AS(a, beats, b, G_PASTE(first, unique), G_PASTE(second, unique))
// NOLINTBEGIN(bugprone-macro-parentheses): an operator and two names
#define PICK_AS(a, beats, b, first, second)                      \
	({                                                       \
		__typeof__((a) + (b)) first = (a), second = (b); \
		first beats second ? first : second;             \
	})
// NOLINTEND(bugprone-macro-parentheses)

/* An address in a target. Never dereferenced here. */
typedef uint64_t remote_addr;

#define NS_PER_SECOND 1e9

static inline double seconds_from_ns(uint64_t ns)
{
	return (double)ns / NS_PER_SECOND;
}

/* On the clock of the kernel's events. */
static inline uint64_t monotonic_ns(void)
{
	return (uint64_t)g_get_monotonic_time() * 1000;
}

static inline double monotonic_seconds(void)
{
	return (double)g_get_monotonic_time() / G_USEC_PER_SEC;
}

/* On the clock of a process's start time. */
double seconds_since_boot(void);

/* The CPU time that the calling thread has used. */
double thread_cpu_seconds(void);
/* And all of waitwho's threads. */
double process_cpu_seconds(void);

/* Sets `error` and returns false. A message names the cause; its second line gives the fix. */
bool fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* A zero-filled array whose elements are released by `clear`, which may be NULL. */
GArray *array_new(size_t element_size, GDestroyNotify clear);

/* Appends a zeroed element and returns it. It moves when the array grows. */
void *array_add(GArray *array);

/* Orders for a sort with the largest first. */
static inline int descending(double a, double b)
{
	return (a < b) - (a > b);
}

/* Mixes `value` into a 64-bit hash. */
static inline uint64_t hash_mix(uint64_t hash, uint64_t value)
{
	/* Spread first, or two small numbers could cancel. */
	hash = (hash * 0xbf58476d1ce4e5b9ULL ^ value) * 0x9e3779b97f4a7c15ULL;
	return hash ^ (hash >> 29);
}

/* A 64-bit number as a key of a table made with g_direct_hash. */
#define NUMBER_KEY(number) GSIZE_TO_POINTER(number)

/* Two numbers as one such key. The table hashes only the low half, so that depends on both. */
static inline void *pair_key(uint32_t first, uint32_t second)
{
	return NUMBER_KEY((uint64_t)first << 32 | (uint32_t)(first * 0x9e3779b1U + second));
}

// NOLINTBEGIN(bugprone-macro-parentheses): `type` is a type name

/* Loops over a GArray by pointer. The body must not resize the array. */
#define for_each_element(type, item, array)                        \
	for (type *item = (type *)(void *)(array)->data,           \
		  *item##_end = item ? item + (array)->len : NULL; \
	     item != item##_end; item++)

/* Loops over a GPtrArray that holds no NULL. */
#define for_each_pointer(type, item, array)                                     \
	for (type **item##_at = (type **)(array)->pdata, *item;                 \
	     item##_at && item##_at < (type **)(array)->pdata + (array)->len && \
	     (item = *item##_at);                                               \
	     item##_at++)

/* Loops over the values of a GHashTable, or of none. The body must not add or remove any. */
#define for_each_value(type, item, table)                                                        \
	for (struct value_cursor item##_cursor = value_cursor_start(table); !item##_cursor.done; \
	     item##_cursor.done = true)                                                          \
		for (type * item; (item = value_cursor_next(&item##_cursor));)

// NOLINTEND(bugprone-macro-parentheses)

struct value_cursor {
	GHashTableIter position;
	bool done;
};

struct value_cursor value_cursor_start(GHashTable *table);
void *value_cursor_next(struct value_cursor *cursor);

/* Adds `more` to the count of `key` in a table made with g_direct_hash, and returns the sum. */
unsigned int count_up(GHashTable *counts, uint64_t key, unsigned int more);

/* The keys of a table made with g_direct_hash, ascending. */
GPtrArray *sorted_keys(GHashTable *table);

/* `prefixes` ends with NULL. */
bool has_any_prefix(const char *text, const char *const *prefixes);

/* The number that follows `label` in `text`, which may be NULL; else 0. From 0 to 2^62. */
double number_after(const char *text, const char *label);

/* The whole of `directory`/`name`, or NULL. */
char *read_text_file(const char *directory, const char *name);

/* True if errno says that waitwho, or the machine, has no descriptor left. That may pass. */
bool lacks_descriptors(void);

void close_descriptor(const int *descriptor);
#define auto_close __attribute__((cleanup(close_descriptor)))

/* For any array whose elements begin with an address, ascending. NULL if there is none. */
const void *last_at_or_below(const GArray *table, uint64_t address);

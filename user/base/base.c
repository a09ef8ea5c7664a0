#include "base/base.h"

#include <errno.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

bool fail(GError **error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_propagate_error(error, g_error_new_valist(g_quark_from_static_string("waitwho"), 0,
						    format, arguments));
	va_end(arguments);
	return false;
}

GArray *array_new(size_t element_size, GDestroyNotify clear)
{
	GArray *array = g_array_new(false, true, element_size);

	g_array_set_clear_func(array, clear);
	return array;
}

void *array_add(GArray *array)
{
	g_array_set_size(array, array->len + 1);
	return array->data + (size_t)(array->len - 1) * g_array_get_element_size(array);
}

struct value_cursor value_cursor_start(GHashTable *table)
{
	struct value_cursor cursor = {.done = !table};

	if (table)
		g_hash_table_iter_init(&cursor.position, table);
	return cursor;
}

void *value_cursor_next(struct value_cursor *cursor)
{
	void *value;

	return g_hash_table_iter_next(&cursor->position, NULL, &value) ? value : NULL;
}

char *read_text_file(const char *directory, const char *name)
{
	g_autofree char *path = g_build_filename(directory, name, NULL);
	char *text = NULL;

	g_file_get_contents(path, &text, NULL, NULL);
	return text;
}

bool lacks_descriptors(void)
{
	return errno == EMFILE || errno == ENFILE;
}

void close_descriptor(const int *descriptor)
{
	int saved_errno = errno;

	if (*descriptor >= 0)
		close(*descriptor);
	errno = saved_errno;
}

static double read_clock(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return (double)time.tv_sec + seconds_from_ns(time.tv_nsec);
}

double seconds_since_boot(void)
{
	return read_clock(CLOCK_BOOTTIME);
}

double thread_cpu_seconds(void)
{
	return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

double process_cpu_seconds(void)
{
	return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

unsigned int count_up(GHashTable *counts, uint64_t key, unsigned int more)
{
	unsigned int count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, NUMBER_KEY(key))) + more;

	if (more)
		g_hash_table_insert(counts, NUMBER_KEY(key), GUINT_TO_POINTER(count));
	return count;
}

static int compare_keys(const void *left, const void *right)
{
	size_t a = GPOINTER_TO_SIZE(*(void *const *)left),
	       b = GPOINTER_TO_SIZE(*(void *const *)right);

	return (a > b) - (a < b);
}

GPtrArray *sorted_keys(GHashTable *table)
{
	GPtrArray *keys = g_ptr_array_sized_new(g_hash_table_size(table));
	GHashTableIter position;
	void *key;

	g_hash_table_iter_init(&position, table);
	while (g_hash_table_iter_next(&position, &key, NULL))
		g_ptr_array_add(keys, key);
	g_ptr_array_sort(keys, compare_keys);
	return keys;
}

bool has_any_prefix(const char *text, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (g_str_has_prefix(text, *prefixes))
			return true;
	return false;
}

double number_after(const char *text, const char *label)
{
	const char *at = text ? strstr(text, label) : NULL;
	double number = at ? g_ascii_strtod(at + strlen(label), NULL) : 0;

	return number > 0 ? MIN(number, 0x1p62) : 0;
}

const void *last_at_or_below(const GArray *table, uint64_t address)
{
	size_t size = g_array_get_element_size((GArray *)table);
	size_t low = 0, high = table->len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (*(const uint64_t *)(void *)(table->data + middle * size) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? table->data + (low - 1) * size : NULL;
}

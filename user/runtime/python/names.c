#include "runtime/python/names.h"

/* A thread may be renamed. */
#define SWEEPS_PER_REREAD 16
/* Between two sweeps, for threads that have started since. */
#define MAX_EXTRA_LISTINGS 4

struct python_names {
	GHashTable *objects; /* by pthread */
	unsigned int listings;
	GHashTable *by_serial; /* NULL for a thread with no name */
};

struct python_names *python_names_new(void)
{
	return g_memdup2(&(struct python_names){g_hash_table_new(NULL, NULL),
						.by_serial = g_hash_table_new_full(NULL, NULL, NULL,
										   g_free)},
			 sizeof(struct python_names));
}

void python_names_free(struct python_names *names)
{
	g_hash_table_unref(names->objects);
	g_hash_table_unref(names->by_serial);
	g_free(names);
}

void python_names_begin_sweep(struct python *python)
{
	unsigned int sweeps = python->sweeps;

	g_hash_table_remove_all(python->names->objects);
	python->names->listings = 0;
	/* A program that is starting has yet to name them. */
	if (sweeps % SWEEPS_PER_REREAD == 0 || !(sweeps & (sweeps - 1)))
		g_hash_table_remove_all(python->names->by_serial);
}

python_ref python_thread_object(struct python *python, uint64_t pthread)
{
	const struct python_vm *vm = &python->vm;
	struct python_names *names = python->names;

	if (!g_hash_table_contains(names->objects, NUMBER_KEY(pthread)) &&
	    names->listings++ <= MAX_EXTRA_LISTINGS) {
		g_autoptr(GArray) active = python_entries(
			vm, python_global(vm, &python->modules, "threading", "_active"));

		for_each_element(const struct python_entry, entry, active)
			g_hash_table_insert(names->objects,
					    NUMBER_KEY(python_number(vm, entry->key)),
					    NUMBER_KEY(entry->value));
	}
	return GPOINTER_TO_SIZE(g_hash_table_lookup(names->objects, NUMBER_KEY(pthread)));
}

char *python_thread_name(struct python *python, uint64_t pthread)
{
	const struct python_vm *vm = &python->vm;
	const struct python_thread *thread =
		g_hash_table_lookup(python->threads, NUMBER_KEY(pthread));
	void *key = NUMBER_KEY(thread ? hash_mix(thread->serial, pthread) : 0), *known;

	if (thread && g_hash_table_lookup_extended(python->names->by_serial, key, NULL, &known))
		return g_strdup(known);

	char *name = python_string(
		vm, python_attribute(vm, python_thread_object(python, pthread), "_name"));

	if (thread)
		g_hash_table_insert(python->names->by_serial, key, g_strdup(name));
	return name;
}

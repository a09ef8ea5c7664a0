#include "symbols/address_space.h"

#include <inttypes.h>
#include <string.h>

/* An unwinder reads the same few pieces of code for every sample. */
#define CODE_BLOCK_BYTES 256
#define CODE_BLOCK_SLACK 16
#define CODE_BLOCKS 64
/* Of one process's files together. Further ones are not read. */
#define MAX_TABLE_BYTES (256 << 20)

struct code_block {
	remote_addr start;
	size_t size;
	uint8_t bytes[CODE_BLOCK_BYTES + CODE_BLOCK_SLACK];
};

struct address_space {
	struct process *process;
	struct binary_cache *cache;
	GArray *modules;
	enum line_effort line_effort;
	uint64_t table_bytes;
	unsigned int changes;
	bool may_refresh;
	bool has_recovered;
	remote_addr generated_start, generated_end;
	struct code_block *code[CODE_BLOCKS]; /* made on use: a quiet process needs few */
};

static void module_clear(void *data)
{
	struct module *module = data;

	g_free(module->mapping.path);
	binary_unref(module->binary);
}

struct address_space *address_space_new(struct process *process, struct binary_cache *cache)
{
	struct address_space *space = g_new0(struct address_space, 1);

	space->process = process;
	space->cache = cache;
	space->modules = array_new(sizeof(struct module), module_clear);
	return space;
}

static void forget_code(struct address_space *space)
{
	for (int i = 0; i < CODE_BLOCKS; i++)
		g_clear_pointer(&space->code[i], g_free);
}

void address_space_free(struct address_space *space)
{
	if (!space)
		return;
	forget_code(space);
	g_array_unref(space->modules);
	binary_cache_trim(space->cache);
	g_free(space);
}

static int compare_address(const void *key, const void *element)
{
	remote_addr address = *(const remote_addr *)key;
	const struct mapping *mapping = &((const struct module *)element)->mapping;

	return (address >= mapping->end) - (address < mapping->start);
}

static struct module *find_module(const struct address_space *space, remote_addr address)
{
	if (!space->modules->len)
		return NULL;
	return bsearch(&address, space->modules->data, space->modules->len, sizeof(struct module),
		       compare_address);
}

static bool same_mapping(const struct mapping *a, const struct mapping *b)
{
	return a->start == b->start && a->end == b->end && a->offset == b->offset &&
	       a->inode == b->inode;
}

/* A file that is mapped in many pieces counts once. */
static uint64_t count_once(GHashTable *counted, const struct module *module)
{
	return module->binary && g_hash_table_add(counted, module->binary)
		       ? binary_table_bytes(module->binary)
		       : 0;
}

void address_space_refresh(struct address_space *space)
{
	g_autoptr(GArray) mappings = process_code_mappings(space->process);

	space->may_refresh = false;
	if (!mappings->len)
		return;

	GArray *modules = array_new(sizeof(struct module), module_clear);
	g_autoptr(GHashTable) counted = g_hash_table_new(NULL, NULL);
	uint64_t table_bytes = 0;
	guint kept = 0;

	for_each_element(const struct module, module, space->modules)
		table_bytes += count_once(counted, module);
	for_each_element(struct mapping, mapping, mappings) {
		struct module *old = find_module(space, mapping->start);
		struct module *module = array_add(modules);
		bool is_known = old && same_mapping(&old->mapping, mapping);

		module->mapping = *mapping;
		mapping->path = NULL;
		module->was_needed = is_known && old->was_needed;
		if (is_known && !old->is_put_off) {
			module->binary = g_steal_pointer(&old->binary);
			kept++;
		} else if (table_bytes < MAX_TABLE_BYTES) {
			module->binary = binary_open(space->cache, space->process, &module->mapping,
						     &module->is_put_off);
			space->has_recovered |= is_known && module->binary;
			table_bytes += count_once(counted, module);
		}
		if (module->binary && !binary_load_bias(module->binary, mapping, &module->bias))
			g_clear_pointer(&module->binary, binary_unref);
	}

	bool has_changed = kept != modules->len || kept != space->modules->len;

	g_array_unref(space->modules);
	space->modules = modules;
	space->table_bytes = table_bytes;
	if (!has_changed)
		return;
	space->changes++;
	forget_code(space);
	binary_cache_trim(space->cache);
}

unsigned int address_space_changes(const struct address_space *space)
{
	return space->changes;
}

bool address_space_take_recovery(struct address_space *space)
{
	bool has_recovered = space->has_recovered;

	space->has_recovered = false;
	return has_recovered;
}

void address_space_allow_refresh(struct address_space *space)
{
	space->may_refresh = true;
}

void address_space_set_line_effort(struct address_space *space, enum line_effort effort)
{
	space->line_effort = effort;
}

enum line_effort address_space_line_effort(const struct address_space *space)
{
	return space->line_effort;
}

uint64_t address_space_table_bytes(const struct address_space *space)
{
	return space->table_bytes;
}

void address_space_set_generated(struct address_space *space, remote_addr start, remote_addr end)
{
	space->generated_start = start;
	space->generated_end = end;
}

bool address_space_is_generated(const struct address_space *space, remote_addr address)
{
	return address >= space->generated_start && address < space->generated_end;
}

const GArray *address_space_modules(const struct address_space *space)
{
	return space->modules;
}

const struct module *address_space_code_at(struct address_space *space, remote_addr address)
{
	if (space->may_refresh && !find_module(space, address))
		address_space_refresh(space);

	struct module *module = find_module(space, address);

	if (module)
		module->was_needed = true;
	return module;
}

bool address_space_is_static(const struct address_space *space, remote_addr address)
{
	for_each_element(const struct module, module, space->modules)
		if (module->binary && binary_covers(module->binary, address - module->bias))
			return true;
	return false;
}

struct data_place address_space_place(const struct address_space *space, remote_addr address,
				      remote_addr user)
{
	for_each_element(const struct module, module, space->modules) {
		uint64_t own_address = address - module->bias;
		const struct symbol *symbol =
			module->binary && binary_covers(module->binary, own_address)
				? binary_symbol_at(module->binary, own_address)
				: NULL;

		if (!symbol || symbol->is_function)
			continue;

		char *name = symbol_display_name(symbol->name);
		/* gcc numbers the static variables of functions: lock.0. */
		char *dot = strrchr(name, '.');
		g_autofree char *part =
			user ? binary_member(module->binary, space->line_effort, symbol,
					     own_address, user - module->bias)
			     : NULL;

		if (dot && dot != name && g_ascii_isdigit(dot[1]))
			*dot = '\0';
		if (!part && own_address != symbol->address)
			part = g_strdup_printf("+0x%" PRIx64, own_address - symbol->address);
		return (struct data_place){name, g_strconcat(name, part, NULL), false};
	}
	return (struct data_place){0};
}

char *address_space_variable_at(const struct address_space *space, remote_addr address)
{
	struct data_place place = address_space_place(space, address, 0);

	g_free(place.variable);
	return place.name;
}

remote_addr address_space_function(const struct address_space *space, const char *name)
{
	for_each_element(const struct module, module, space->modules) {
		const struct symbol *symbol =
			module->binary ? binary_find_symbol(module->binary, name) : NULL;

		if (symbol && symbol->is_function &&
		    find_module(space, module->bias + symbol->address) == module)
			return module->bias + symbol->address;
	}
	return 0;
}

size_t address_space_read_code(void *context, remote_addr address, void *out, size_t size)
{
	struct address_space *space = context;
	const struct module *module = find_module(space, address);

	if (!module || !module->binary)
		return 0;

	remote_addr start = address - address % CODE_BLOCK_BYTES;
	struct code_block **place = &space->code[start / CODE_BLOCK_BYTES % CODE_BLOCKS];
	struct code_block *block = *place = *place ?: g_new0(struct code_block, 1);

	if (block->start != start) {
		block->start = start;
		block->size = binary_read(module->binary, start - module->bias, block->bytes,
					  sizeof(block->bytes));
	}
	/* A segment may begin inside the block. */
	if (address - start + size > block->size)
		return binary_read(module->binary, address - module->bias, out, size);
	memcpy(out, block->bytes + (address - start), size);
	return size;
}

bool address_space_uses_musl(const struct address_space *space)
{
	const GArray *modules = address_space_modules(space);

	for_each_element(const struct module, module, modules)
		if (module->binary && binary_libc(module->binary) == LIBC_MUSL)
			return true;
	return false;
}

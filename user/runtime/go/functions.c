#include "runtime/go/functions.h"

#include "symbols/byte_reader.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

#define PAGE_BYTES 4096
#define CACHED_PAGES 512
#define MAX_SEARCHED_BYTES (64 << 20)
#define MAX_HEADER_BYTES 256
#define MAX_FUNCTIONS 32768
/* net/http has 3,000 functions, and the runtime comes within the first as many. */
#define NEIGHBOURS 6000
#define MAX_NAME_BYTES 1024
#define MAX_BYTES_OF_NAMES (4 << 20)
#define MAX_VALUE_STEPS 65536
#define MAX_INLINE_DEPTH 32
#define TREES_CHECKED 16
#define ATTACH_SECONDS 1

struct slice {
	remote_addr start;
	uint64_t length, capacity;
};

/* The start of runtime.moduledata, which no version has changed. */
struct module_data {
	remote_addr header;
	struct slice names, units, files, values, records, index;
	remote_addr finder, first_pc, last_pc, text, text_end;
	remote_addr plain_data, plain_data_end, data, data_end, bss, bss_end;
	/* Versions insert fields here. One of these is what the functions' data is relative to. */
	remote_addr more[20];
};

/* The start of runtime._func. */
struct record {
	uint32_t entry, name, arguments, deferreturn, frame_sizes, files, lines, tables, unit;
};

/* Its end, after any `startLine`. The offsets of its tables and its data follow. */
struct record_end {
	uint8_t id, flags, padding, data_count;
};

struct index_entry {
	uint32_t entry, record;
};

struct inlined_call {
	uint8_t id;
	uint32_t name, caller_offset;
};

struct page {
	remote_addr address;
	uint8_t bytes[PAGE_BYTES];
};

struct go_functions {
	const struct process *process;
	struct module_data module;
	struct go_segments segments;
	bool is_old_format;
	remote_addr data_base;
	uint8_t wrapper_id;
	struct go_budget budget;
	bool is_full;
	GHashTable *by_index;
	size_t name_bytes;
	GHashTable *by_entry;
	struct page *pages[CACHED_PAGES]; /* each may be NULL */
};

void go_read_constant(struct go_functions *functions, remote_addr address, void *out, size_t size)
{
	while (size) {
		remote_addr start = address - address % PAGE_BYTES;
		struct page **slot = &functions->pages[start / PAGE_BYTES % CACHED_PAGES];
		struct page *page = *slot = *slot ?: g_new0(struct page, 1);
		size_t count = MIN(size, PAGE_BYTES - address % PAGE_BYTES);

		if (page->address != start) {
			page->address = start;
			if (!process_read(functions->process, start, page->bytes, PAGE_BYTES))
				memset(page, 0, sizeof(*page));
		}
		memcpy(out, page->bytes + address % PAGE_BYTES, count);
		out = (uint8_t *)out + count;
		address += count;
		size -= count;
	}
}

void go_forget_constants(struct go_functions *functions)
{
	for (size_t i = 0; i < CACHED_PAGES; i++)
		g_clear_pointer(&functions->pages[i], g_free);
}

static uint32_t number_at(struct go_functions *functions, remote_addr address)
{
	uint32_t number;

	go_read_constant(functions, address, &number, sizeof(number));
	return number;
}

static char *text_in(struct go_functions *functions, const struct slice *table, uint32_t offset)
{
	char text[MAX_NAME_BYTES + 1] = "";
	const size_t step = 64;

	for (size_t size = 0;
	     offset < table->length && size < MAX_NAME_BYTES && strlen(text) == size; size += step)
		go_read_constant(functions, table->start + offset + size, text + size, step);
	return g_strdup(text);
}

static uint32_t function_count(const struct go_functions *functions)
{
	return (uint32_t)functions->module.index.length - 1;
}

static struct index_entry entry_at(struct go_functions *functions, uint32_t index)
{
	struct index_entry entry;

	go_read_constant(functions, functions->module.index.start + index * sizeof(entry), &entry,
			 sizeof(entry));
	return entry;
}

/* Its data's addresses are relative to `data_base`. It has no name yet. */
static struct go_function read_function(struct go_functions *functions, uint32_t index,
					uint32_t *name)
{
	const struct index_entry entry = entry_at(functions, index);
	remote_addr at = functions->module.records.start + entry.record;
	struct record record;
	struct record_end end;
	uint32_t tables[3] = {0};
	remote_addr data[5] = {0};

	go_read_constant(functions, at, &record, sizeof(record));
	at += sizeof(record) + (functions->is_old_format ? 0 : sizeof(int32_t));
	go_read_constant(functions, at, &end, sizeof(end));
	at += sizeof(end);
	go_read_constant(functions, at, tables,
			 MIN(record.tables, G_N_ELEMENTS(tables)) * sizeof(*tables));
	at += (uint64_t)record.tables * sizeof(*tables);
	for (size_t i = 0; i < MIN(end.data_count, G_N_ELEMENTS(data)); i++) {
		uint32_t offset = number_at(functions, at + i * sizeof(offset));

		data[i] = offset == UINT32_MAX ? 0 : functions->data_base + offset;
	}
	*name = record.name;
	return (struct go_function){
		.entry = functions->module.text + entry.entry,
		.end = functions->module.text + entry_at(functions, index + 1).entry,
		.index = index,
		.unit = record.unit,
		.id = end.id,
		.flags = end.flags,
		.frame_sizes = record.frame_sizes,
		.files = record.files,
		.lines = record.lines,
		.stack_map_indexes = tables[1],
		.inline_indexes = tables[2],
		.argument_maps = data[0],
		.local_maps = data[1],
		.inline_tree = data[3],
		.open_defers = data[4],
	};
}

/* A far call on arm64 goes through the linker's "name+0-tramp0", which stands for that function. */
static void name_trampoline(char *name)
{
	char *offset = strrchr(name, '+');

	if (offset && offset > name && strstr(offset, "-tramp"))
		*offset = '\0';
}

static const struct go_function *function_of(struct go_functions *functions, uint32_t index)
{
	struct go_function *function = g_hash_table_lookup(functions->by_index, NUMBER_KEY(index));
	uint32_t name;

	if (function)
		return function;
	functions->is_full |= g_hash_table_size(functions->by_index) >= MAX_FUNCTIONS ||
			      functions->name_bytes >= MAX_BYTES_OF_NAMES;
	if (functions->is_full)
		return NULL;

	struct go_function found = read_function(functions, index, &name);

	found.name = text_in(functions, &functions->module.names, name);
	if (!*found.name || found.end <= found.entry) {
		g_free(found.name);
		return NULL;
	}
	functions->name_bytes += strlen(found.name);
	name_trampoline(found.name);
	function = g_memdup2(&found, sizeof(found));
	g_hash_table_insert(functions->by_index, NUMBER_KEY(index), function);
	g_hash_table_insert(functions->by_entry, NUMBER_KEY(function->entry), function);
	return function;
}

const struct go_function *go_function_at(struct go_functions *functions, remote_addr pc)
{
	const struct go_function *called = g_hash_table_lookup(functions->by_entry, NUMBER_KEY(pc));
	uint32_t low = 0, high = function_count(functions);

	if (called)
		return called;
	if (pc < functions->module.first_pc || pc >= functions->module.last_pc)
		return NULL;
	while (high - low > 1) {
		uint32_t middle = low + (high - low) / 2;

		*(functions->module.text + entry_at(functions, middle).entry <= pc ? &low : &high) =
			middle;
	}

	const struct go_function *function = function_of(functions, low);

	return function && pc >= function->entry && pc < function->end ? function : NULL;
}

const struct go_function *go_function_named(struct go_functions *functions, const char *name,
					    const struct go_function *neighbour)
{
	uint32_t middle = neighbour ? neighbour->index : 0;
	size_t size = strlen(name) + 1;
	g_autofree char *its = g_malloc(size);

	for (uint32_t i = middle - MIN(middle, NEIGHBOURS);
	     i < MIN((uint64_t)middle + NEIGHBOURS, function_count(functions)); i++) {
		remote_addr record =
			functions->module.records.start + entry_at(functions, i).record;
		uint32_t offset = number_at(functions, record + offsetof(struct record, name));

		go_read_constant(functions, functions->module.names.start + offset, its, size);
		if (!memcmp(its, name, size))
			return function_of(functions, i);
	}
	return NULL;
}

bool go_functions_are_full(const struct go_functions *functions)
{
	return functions->is_full;
}

const struct go_segments *go_segments_of(const struct go_functions *functions)
{
	return &functions->segments;
}

bool go_has_old_format(const struct go_functions *functions)
{
	return functions->is_old_format;
}

struct go_budget *go_budget_of(struct go_functions *functions)
{
	return &functions->budget;
}

bool go_is_late(struct go_functions *functions)
{
	return go_budget_is_spent(&functions->budget);
}

/* A table is pairs of numbers: a change of the value, and for how much code it holds. */
int32_t go_value_at(struct go_functions *functions, const struct go_function *function,
		    uint32_t table, remote_addr pc)
{
	remote_addr at = functions->module.values.start + table, end = function->entry;
	uint32_t value = UINT32_MAX;

	for (int step = 0; table && step < MAX_VALUE_STEPS; step++) {
		uint8_t bytes[10];
		struct byte_reader reader = {bytes, .end = bytes + sizeof(bytes)};

		go_read_constant(functions, at, bytes, sizeof(bytes));

		uint32_t change = (uint32_t)read_uleb(&reader);

		if (!change && step)
			break;
		value += (change >> 1) ^ -(change & 1);
		end += read_uleb(&reader) * GO_CODE_UNIT;
		if (pc < end)
			return (int32_t)value;
		at += reader.at - bytes;
	}
	return -1;
}

static struct inlined_call inlined_call_at(struct go_functions *functions, remote_addr tree,
					   uint32_t index)
{
	uint32_t words[5];
	size_t size = functions->is_old_format ? 20 : 16;

	go_read_constant(functions, tree + index * size, words, size);
	return functions->is_old_format
		       ? (struct inlined_call){(uint8_t)(words[0] >> 16), words[3], words[4]}
		       : (struct inlined_call){(uint8_t)words[0], words[1], words[2]};
}

static void position_clear(void *data)
{
	struct go_position *position = data;

	g_free(position->function);
	g_free(position->path);
}

static char *path_at(struct go_functions *functions, const struct go_function *function,
		     remote_addr pc)
{
	int32_t file = go_value_at(functions, function, function->files, pc);
	uint64_t row = (uint64_t)function->unit + (uint64_t)file;

	if (file < 0 || row >= functions->module.units.length)
		return NULL;
	return text_in(
		functions, &functions->module.files,
		number_at(functions, functions->module.units.start + row * sizeof(uint32_t)));
}

GArray *go_positions_at(struct go_functions *functions, const struct go_function *function,
			remote_addr pc)
{
	GArray *positions = array_new(sizeof(struct go_position), position_clear);

	for (;;) {
		int32_t index =
			function->inline_tree && positions->len < MAX_INLINE_DEPTH
				? go_value_at(functions, function, function->inline_indexes, pc)
				: -1;
		const struct inlined_call call =
			index < 0 ? (struct inlined_call){.id = function->id}
				  : inlined_call_at(functions, function->inline_tree, index);

		*(struct go_position *)array_add(positions) = (struct go_position){
			index < 0 ? g_strdup(function->name)
				  : text_in(functions, &functions->module.names, call.name),
			path_at(functions, function, pc),
			MAX(go_value_at(functions, function, function->lines, pc), 0),
			call.id && call.id == functions->wrapper_id};
		if (index < 0)
			return positions;
		pc = function->entry + call.caller_offset;
	}
}

/* With the right base, each tree begins with a call that has a name and lies in its function. */
static bool has_inline_trees(struct go_functions *functions)
{
	unsigned int checked = 0;
	uint32_t name;

	for (uint32_t i = 0; i < MIN(function_count(functions), NEIGHBOURS); i++) {
		const struct go_function function = read_function(functions, i, &name);

		if (!function.inline_tree)
			continue;

		const struct inlined_call call =
			inlined_call_at(functions, function.inline_tree, 0);
		char start[2];

		go_read_constant(functions, functions->module.names.start + call.name - 1, start,
				 2);
		if (call.name >= functions->module.names.length || (call.name && start[0]) ||
		    !start[1] || call.caller_offset >= function.end - function.entry ||
		    (!call.name && !call.caller_offset))
			return false;
		if (++checked == TREES_CHECKED)
			break;
	}
	return checked > 0;
}

static bool find_data_base(struct go_functions *functions)
{
	for (size_t i = 0; i < G_N_ELEMENTS(functions->module.more) && !go_is_late(functions);
	     i++) {
		functions->data_base = functions->module.more[i];
		if (functions->data_base >= functions->module.text && has_inline_trees(functions))
			return true;
	}
	return false;
}

static bool looks_like_module(const struct module_data *module)
{
	return module->names.start - module->header - 1 < MAX_HEADER_BYTES &&
	       module->names.length && module->names.length == module->names.capacity &&
	       module->index.length > 1 && module->index.length <= UINT32_MAX &&
	       module->index.length == module->index.capacity && module->text <= module->first_pc &&
	       module->first_pc < module->last_pc;
}

static bool find_module(struct go_functions *functions, remote_addr start, uint64_t size)
{
	const size_t step = 64 << 10;
	struct module_data *module = &functions->module;
	g_autofree uint64_t *words = g_malloc(step + sizeof(*module));

	start -= start % sizeof(*words);
	for (uint64_t done = 0; done < MIN(size, MAX_SEARCHED_BYTES) && !go_is_late(functions);
	     done += step) {
		size_t count = process_read_some(functions->process, start + done, words,
						 step + sizeof(*module));

		for (size_t at = 0; at + sizeof(*module) <= count; at += sizeof(*words)) {
			if (!looks_like_module((void *)((char *)words + at)))
				continue;
			memcpy(module, (char *)words + at, sizeof(*module));

			uint32_t magic = number_at(functions, module->header);

			functions->is_old_format = magic == MAGIC_1_18;
			if (magic == MAGIC_1_18 || magic == MAGIC_1_20)
				return true;
		}
	}
	return false;
}

static void function_free(void *function)
{
	g_free(((struct go_function *)function)->name);
	g_free(function);
}

struct go_functions *go_functions_find(const struct process *process, remote_addr start,
				       uint64_t size)
{
	struct go_functions *functions = g_new0(struct go_functions, 1);
	const struct module_data *module = &functions->module;

	functions->process = process;
	go_budget_start(&functions->budget, ATTACH_SECONDS);
	functions->by_index = g_hash_table_new_full(NULL, NULL, NULL, function_free);
	functions->by_entry = g_hash_table_new(NULL, NULL);
	if (!find_module(functions, start, size) || !find_data_base(functions)) {
		go_functions_free(functions);
		return NULL;
	}
	functions->segments =
		(struct go_segments){module->first_pc, module->last_pc, module->plain_data,
				     module->data, module->bss_end};

	/* The number changes with the version, but this function always has it. */
	const struct go_function *wrapper =
		go_function_named(functions, "runtime.deferreturn", NULL);

	functions->wrapper_id = wrapper ? wrapper->id : 0;
	return functions;
}

void go_functions_free(struct go_functions *functions)
{
	if (!functions)
		return;
	go_forget_constants(functions);
	g_hash_table_unref(functions->by_entry);
	g_hash_table_unref(functions->by_index);
	g_free(functions);
}

#include "runtime/python/codes.h"

#include <fnmatch.h>
#include <string.h>

#include "model/lock_site.h"
#include "runtime/python/objects.h"
#include "runtime/python/servers.h"
#include "runtime/python/tables.h"

/* Codes and places together. */
#define MAX_REMEMBERED 32768
#define CODE_BYTES 256
#define MAX_TABLE_BYTES (128 << 10)
#define MAX_FOLLOWED_BYTES (16 << 10)
#define MAX_NAMES 256
#define MAX_COPIES 4096
#define CO_COROUTINE 0x80
/* Up to 3.10: a block's type, its handler and its level. */
#define BLOCK_BYTES 12
#define BLOCK_LEVEL 8
#define MAX_BLOCKS 20

struct python_codes {
	const struct python_vm *vm;
	GHashTable *by_address;
	unsigned int remembered;
	unsigned int sweeps;
};

struct place {
	struct frame *frame; /* NULL until it is needed */
	int kept_values;     /* -1 likewise */
	int enters_with;     /* the same */
};

static void place_free(void *place)
{
	frame_unref(((struct place *)place)->frame);
	g_free(place);
}

static void code_free(void *data)
{
	struct python_code *code = data;

	g_free(code->name);
	g_free(code->path);
	g_hash_table_unref(code->places);
	g_free(code);
}

struct python_codes *python_codes_new(const struct python_vm *vm)
{
	return g_memdup2(&(struct python_codes){vm, .by_address = g_hash_table_new_full(
							    NULL, NULL, NULL, code_free)},
			 sizeof(struct python_codes));
}

void python_codes_free(struct python_codes *codes)
{
	g_hash_table_unref(codes->by_address);
	g_free(codes);
}

void python_codes_begin_sweep(struct python_codes *codes)
{
	codes->sweeps++;
}

/* A script in a bin folder only starts a package. What exec was given has no file. */
static enum frame_role role_of(const char *path, const char *name)
{
	if (strstr(path, "/site-packages/") || strstr(path, "/dist-packages/"))
		return FRAME_LIBRARY;
	if (g_str_has_prefix(path, "<frozen ") || !fnmatch("*/lib*/python3.*/*", path, 0))
		return FRAME_RUNTIME;
	if (g_str_equal(name, "<module>") && strstr(path, "/bin/") &&
	    !g_str_has_suffix(path, ".py"))
		return FRAME_LIBRARY;
	return FRAME_OWN;
}

/* Among the first of the strings in a tuple. */
static bool has_name(const struct python_vm *vm, remote_addr field, size_t most, const char *name)
{
	g_autoptr(GArray) names = python_items(vm, python_word(vm, field), most);

	for_each_element(const python_ref, string, names)
		if (python_string_is(vm, *string, name))
			return true;
	return false;
}

static uint32_t int_at(const uint64_t *words, uint16_t offset)
{
	return (uint32_t)(words[offset / 8] >> offset % 8 * 8);
}

static struct python_code *read_code(const struct python_vm *vm, python_ref address,
				     const uint64_t *words)
{
	const struct python_layout *layout = vm->layout;
	g_autofree char *name = python_string(vm, words[layout->code_qualified_name / 8]);
	g_autofree char *path = python_string(vm, words[layout->shared.code_file / 8]);

	if (!name || !path || !python_has_type(vm, address, "code"))
		return NULL;

	python_ref bytecode = layout->minor >= 11 ? 0 : words[layout->code_instructions / 8];
	struct python_code code = {
		address,
		.role = role_of(path, name),
		.local_count = int_at(words, layout->shared.code_local_count),
		.is_coroutine = int_at(words, layout->code_flags) & CO_COROUTINE,
		.first_line = (int)int_at(words, layout->code_first_line),
		.instructions = bytecode ? bytecode + layout->bytes_data
					 : address + layout->code_instructions,
		.length = bytecode ? python_body(vm, bytecode, 0) / 2
				   : words[layout->shared.header / 8],
		.places = g_hash_table_new_full(NULL, NULL, NULL, place_free),
	};

	code.rule = python_rule_for(
		path, name, code.is_coroutine,
		has_name(vm, address + layout->code_local_names, WSGI_ARGUMENTS, "start_response"));
	code.name = g_steal_pointer(&name);
	code.path = g_steal_pointer(&path);
	return g_memdup2(&code, sizeof(code));
}

struct python_code *python_code_at(struct python_codes *codes, python_ref address)
{
	const struct python_layout *layout = codes->vm->layout;
	uint64_t words[CODE_BYTES / 8];

	if (codes->remembered >= MAX_REMEMBERED) {
		g_hash_table_remove_all(codes->by_address);
		codes->remembered = 0;
	}

	struct python_code *code = g_hash_table_lookup(codes->by_address, NUMBER_KEY(address));

	/* What is known of a process that has gone stays true. */
	if ((code && code->checked_at == codes->sweeps) ||
	    !process_read(codes->vm->process, address, words, layout->code_lines + 8))
		return code;

	uint64_t fingerprint = hash_mix(hash_mix(words[layout->code_qualified_name / 8],
						 words[layout->shared.code_file / 8]),
					words[layout->code_lines / 8]);

	if (!code || code->fingerprint != fingerprint) {
		code = read_code(codes->vm, address, words);
		if (!code)
			return NULL;
		code->fingerprint = fingerprint;
		g_hash_table_insert(codes->by_address, NUMBER_KEY(address), code);
		codes->remembered++;
	}
	code->checked_at = codes->sweeps;
	return code;
}

/* A frame that has yet to start is at the first. */
static uint32_t position_of(const struct python_vm *vm, const struct python_code *code,
			    uint64_t instruction)
{
	const struct python_layout *layout = vm->layout;

	if (layout->minor <= 10)
		return MAX((int32_t)instruction, 0) / (layout->minor == 9 ? 2 : 1);
	if (instruction - code->instructions < 2ULL * code->length)
		return (instruction - code->instructions) / 2;

	remote_addr list =
		layout->code_copies ? python_word(vm, code->address + layout->code_copies) : 0;
	g_autoptr(GArray) copies =
		python_words_at(vm, list + 8, list ? MIN(python_word(vm, list), MAX_COPIES) : 0);

	for_each_element(const remote_addr, copy, copies)
		if (instruction - *copy < 2ULL * code->length)
			return (instruction - *copy) / 2;
	return 0;
}

static struct place *place_of(struct python_codes *codes, const struct python_code *code,
			      uint32_t position)
{
	struct place *place = g_hash_table_lookup(code->places, NUMBER_KEY(position));

	if (!place) {
		place = g_memdup2(&(struct place){NULL, -1, -1}, sizeof(*place));
		g_hash_table_insert(code->places, NUMBER_KEY(position), place);
		codes->remembered++;
	}
	return place;
}

static GBytes *table_at(const struct python_vm *vm, const struct python_code *code, uint16_t field)
{
	return field ? python_bytes(vm, python_word(vm, code->address + field), MAX_TABLE_BYTES)
		     : NULL;
}

static GArray *handlers_of(const struct python_vm *vm, const struct python_code *code)
{
	g_autoptr(GBytes) table = table_at(vm, code, vm->layout->code_handlers);

	return python_handlers(table);
}

static GBytes *bytecode_of(const struct python_vm *vm, const struct python_code *code)
{
	size_t size = MIN(2ULL * code->length, MAX_FOLLOWED_BYTES);
	uint8_t *bytes = g_malloc(size);

	return g_bytes_new_take(bytes,
				process_read_some(vm->process, code->instructions, bytes, size));
}

static bool is_in_loop(const struct python_vm *vm, const struct python_code *code,
		       uint32_t position)
{
	g_autoptr(GBytes) bytecode = bytecode_of(vm, code);
	g_autoptr(GArray) handlers = handlers_of(vm, code);

	return python_is_in_loop(vm->layout, bytecode, handlers, position);
}

struct frame *python_name_frame(struct python_codes *codes, const struct python_raw_frame *raw)
{
	const struct python_vm *vm = codes->vm;
	const struct python_code *code = python_code_at(codes, raw->code);
	uint32_t position = code ? position_of(vm, code, raw->instruction) : 0;
	struct place *place = code ? place_of(codes, code, position) : NULL;

	if (!place || place->frame)
		return place ? place->frame : NULL;

	g_autoptr(GBytes) lines = table_at(vm, code, vm->layout->code_lines);

	place->frame = frame_new(&(struct frame){
		.function = code->name,
		.path = code->path,
		.line = python_line_at(vm->layout->minor, lines, code->first_line, position),
		.role = code->role,
		.rule = code->rule,
		.is_in_loop = code->role == FRAME_OWN && is_in_loop(vm, code, position),
		.function_id = code->address,
		.address = position,
	});
	return place->frame;
}

bool python_is_entering_with(struct python_codes *codes, const struct python_raw_frame *raw)
{
	const struct python_vm *vm = codes->vm;
	const struct python_code *code = python_code_at(codes, raw->code);

	if (!code)
		return false;

	uint32_t position = position_of(vm, code, raw->instruction);
	struct place *place = place_of(codes, code, position);

	if (place->enters_with < 0) {
		g_autoptr(GBytes) bytecode = bytecode_of(vm, code);
		g_autoptr(GArray) handlers = handlers_of(vm, code);

		place->enters_with = python_enters_with(vm->layout, bytecode, handlers, position);
	}
	return place->enters_with;
}

bool python_code_is(const struct python_code *code, const char *file, const char *name)
{
	const char *dot = code ? strrchr(code->name, '.') : NULL;

	return code && g_str_equal(dot ? dot + 1 : code->name, name) &&
	       g_str_has_suffix(code->path, file);
}

bool python_awaits_signal(struct python_codes *codes, struct python_code *code)
{
	static const char *const locking[] = {"*acquire", "*acquire_restore", "__enter__", "*lock",
					      NULL};
	const struct python_vm *vm = codes->vm;

	if (code->role != FRAME_OWN && !code->lock_use) {
		g_autoptr(GBytes) bytecode = bytecode_of(vm, code);
		remote_addr names = code->address + vm->layout->code_names;
		bool excludes = python_has_with(vm->layout, bytecode) ||
				!has_name(vm, names, MAX_NAMES, "acquire") ||
				has_name(vm, names, MAX_NAMES, "release") ||
				frame_is_named(&(struct frame){.function = code->name}, locking);

		code->lock_use = excludes ? USE_EXCLUSION : USE_SIGNAL;
	}
	return code->lock_use == USE_SIGNAL;
}

static uint32_t innermost_block_level(const struct python_vm *vm, remote_addr frame)
{
	uint32_t count = python_word(vm, frame + vm->layout->frame_block_count);

	return count && count <= MAX_BLOCKS
		       ? python_word(vm, frame + vm->layout->frame_blocks +
						 (count - 1ULL) * BLOCK_BYTES + BLOCK_LEVEL)
		       : 0;
}

uint32_t python_kept_values(struct python_codes *codes, const struct python_raw_frame *raw)
{
	const struct python_vm *vm = codes->vm;
	const struct python_code *code = python_code_at(codes, raw->code);

	if (!code || !vm->layout->code_handlers)
		return code ? innermost_block_level(vm, raw->address) : 0;

	uint32_t position = position_of(vm, code, raw->instruction);
	struct place *place = place_of(codes, code, position);

	if (place->kept_values < 0) {
		g_autoptr(GArray) handlers = handlers_of(vm, code);

		place->kept_values = 0;
		for_each_element(const struct python_handler, handler, handlers)
			if (position >= handler->start && position < handler->end)
				place->kept_values = (int)handler->depth;
	}
	return place->kept_values;
}

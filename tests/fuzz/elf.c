/* A mapped file: its segments, symbols and unwind tables. It is its own debug file too. */
#include "../unit/wrap.h"
#include "fuzz.h"
#include "runtime/runtime.h"
#include "symbols/binary_private.h"
#include "symbols/rust_names.h"
#include "symbols/unwind.h"
#include "target.h"

#define MAX_SYMBOLS_VISITED 12U
#define STACK_START 0x8000
#define STACK_WORDS 32

/* The DWARF is a child's to parse, and its death is no fault. A file chooses the names. */
WRAP(enum dwarf_outcome, dwarf_source_ask, struct dwarf_source *source,
     const struct dwarf_question *question, struct dwarf_answer *answer)
{
	(void)source;
	*answer =
		(struct dwarf_answer){".\xff", true, 2, {{"_Z\xff", "\xff.h", 1}, {.path = "a.c"}}};
	return question->code % 4 ? DWARF_ANSWERED : DWARF_TOO_COSTLY;
}

static void visit_function(struct address_space *space, remote_addr start, const uint64_t *words)
{
	const struct stack_copy stack = {STACK_START, (const uint8_t *)words, STACK_WORDS * 8UL};

	for (remote_addr pc = start; pc - start < 24; pc += 7) {
		const struct user_regs regs = {.value = {[USER_PC] = pc,
							 [USER_SP] = STACK_START,
							 [USER_FP] = STACK_START + 16}};
		g_autoptr(GPtrArray) frames = frame_list_new();

		unwind_stack(space, &regs, &stack, frames);
	}
}

static void visit(struct address_space *space, const struct module *module)
{
	const GArray *symbols = module->binary->symbols;
	size_t count = MIN(symbols->len, MAX_SYMBOLS_VISITED);
	uint64_t words[STACK_WORDS];

	/* Some of these follow a call. */
	for (size_t i = 0; i < STACK_WORDS; i++)
		words[i] =
			count ? module->bias +
					g_array_index(symbols, struct symbol, i % count).address +
					5 + i / count * 4
			      : MEMORY_START + i * 32;
	visit_function(space, words[0], words);
	for (size_t i = 0; i < count; i++) {
		const struct symbol *symbol = &g_array_index(symbols, struct symbol, i);
		remote_addr address = module->bias + symbol->address;
		struct data_place place =
			address_space_place(space, address + symbol->size / 2, words[0]);

		check_name(place.variable);
		check_name(place.name);
		address_space_function(space, symbol->name);
		if (symbol->is_function)
			visit_function(space, address, words);
	}
}

HARNESS(elf)
{
	auto_close int file = file_of(input->bytes, input->size);
	struct binary_cache *cache = binary_cache_new(is_runtime_file);
	struct address_space *space = target_map(cache, file, 0, "/app/libapp.so");
	const struct module *module = address_space_code_at(space, MEMORY_START);

	address_space_set_line_effort(space, LINES_ALWAYS);
	if (module->binary)
		visit(space, module);
	address_space_free(space);
	binary_cache_free(cache);
	target.file = -1;
}

HARNESS(symbol_names)
{
	g_autofree char *name = take_text(input);

	check_name(symbol_display_name(name));
	rust_role(name, name);
	g_free(rust_plain_name(name));
	g_free(rust_own_argument(name));
}

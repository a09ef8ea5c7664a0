#include "runtime/rust/program.h"

#include <string.h>

#include "symbols/rust_names.h"

/* A function's own path comes before its generic arguments. */
#define SEARCHED_BYTES 160

/* Both manglings have each part of a path as its length and its name. */
static const struct {
	const char *module;
	const char *name;
} FUNCTIONS[RUST_FUNCTION_COUNT] = {
	[RUST_MUTEX_LOCK] = {"3std3sys", "14lock_contended"},
	[RUST_READ_LOCK] = {"3std3sys", "14read_contended"},
	[RUST_WRITE_LOCK] = {"3std3sys", "15write_contended"},
	[RUST_PARKING_CONDVAR] = {"11parking_lot7condvar", "19wait_until_internal"},
};

static const char *const SCHEDULERS[] = {"7runtime9scheduler", "7runtime11thread_pool",
					 "7runtime15basic_scheduler"};

static const struct {
	const char *crate;
	const char *name;
} OTHER_EXECUTORS[] = {
	{"14async_executor", "async-std or smol"},
	{"7glommio", "Glommio"},
	{"6monoio", "Monoio"},
};

const struct module *rust_executable(const struct address_space *space)
{
	const GArray *modules = address_space_modules(space);

	for_each_element(const struct module, module, modules)
		if (module->binary && is_rust_with_symbols(binary_unread_runtime(module->binary)))
			return module;
	return NULL;
}

/* A closure in that function, or an instance of another for it, has more after the name. */
static bool ends_with_part(const char *name, const char *part)
{
	const char *at = strstr(name, part);
	const char *rest = at ? at + strlen(part) : NULL;

	return rest && (!*rest || *rest == '.' || g_str_has_prefix(rest, "17h"));
}

static void note_function(struct rust_program *program, const struct module *module,
			  const struct symbol *symbol)
{
	char name[SEARCHED_BYTES] = "";

	memccpy(name, symbol->name, '\0', sizeof(name) - 1);
	for (int i = RUST_MUTEX_LOCK; i < RUST_FUNCTION_COUNT; i++)
		if (ends_with_part(name, FUNCTIONS[i].name) && strstr(name, FUNCTIONS[i].module))
			program->functions[i] =
				(struct rust_code){symbol->address + module->bias, symbol->size};
	for (size_t i = 0; i < G_N_ELEMENTS(SCHEDULERS) && strstr(name, "5tokio"); i++)
		program->has_tokio |= strstr(name, SCHEDULERS[i]) != NULL;
	for (size_t i = 0; i < G_N_ELEMENTS(OTHER_EXECUTORS); i++)
		if (strstr(name, OTHER_EXECUTORS[i].crate))
			program->other_executor = OTHER_EXECUTORS[i].name;
}

bool rust_program_read(const struct address_space *space, struct rust_program *out)
{
	const struct module *executable = rust_executable(space);
	const GArray *modules = address_space_modules(space);
	bool has_libc = false;

	*out = (struct rust_program){0};
	for_each_element(const struct module, module, modules) {
		if (!executable || !module->binary)
			continue;

		bool is_libc = binary_libc(module->binary) != LIBC_UNKNOWN;
		const struct symbol *call =
			is_libc ? binary_find_symbol(module->binary, "syscall") : NULL;
		const GArray *symbols = binary_symbols(module->binary);

		has_libc |= call || (is_libc && module == executable);
		if (call)
			out->functions[RUST_SYSCALL] =
				(struct rust_code){call->address + module->bias, call->size};
		if (module != executable && !strstr(module->mapping.path, "/libstd-"))
			continue;
		for_each_element(const struct symbol, symbol, symbols)
			if (symbol->is_function && is_rust_symbol(symbol->name))
				note_function(out, module, symbol);
	}
	return has_libc;
}

#include "runtime/ruby/presence.h"

#include <string.h>

#define MAX_VERSION_BYTES 16

const struct runtime_words ruby_words = {"its own locks, such as the GVL", THREAD_DUMP_ADVICE};

/* The executable is the whole interpreter if libruby is static. */
bool ruby_owns_file(const struct binary *binary, const char *path, const char *name)
{
	(void)path;
	return g_str_has_prefix(name, "libruby") ||
	       (g_str_has_prefix(name, "ruby") && binary_find_symbol(binary, "ruby_version"));
}

const struct module *ruby_interpreter(const struct address_space *space)
{
	const GArray *modules = address_space_modules(space);

	for_each_element(const struct module, module, modules)
		if (module->binary && binary_find_symbol(module->binary, "ruby_version") &&
		    binary_find_symbol(module->binary, "rb_mutex_lock"))
			return module;
	return NULL;
}

char *ruby_release(const struct module *ruby)
{
	char text[MAX_VERSION_BYTES] = "";

	binary_read(ruby->binary, binary_find_symbol(ruby->binary, "ruby_version")->address, text,
		    sizeof(text) - 1);
	return g_strndup(text, strspn(text, "0123456789."));
}

#include "runtime/python/presence.h"

const struct runtime_words python_words = {"its own locks, such as the GIL",
					   "Try `py-spy dump --pid PID`."};

/* The executable is the whole interpreter if libpython is static. */
bool python_owns_file(const struct binary *binary, const char *path, const char *name)
{
	return g_str_has_prefix(name, "libpython") || strstr(path, "/lib-dynload/") ||
	       (g_str_has_prefix(name, "python") && (binary_find_symbol(binary, "Py_Initialize") ||
						     g_str_has_prefix(name, "python3.")));
}

const struct module *python_interpreter(const struct address_space *space)
{
	const GArray *modules = address_space_modules(space);

	for_each_element(const struct module, module, modules)
		if (module->binary && binary_find_symbol(module->binary, "Py_Initialize") &&
		    binary_find_symbol(module->binary, "PyEval_SaveThread"))
			return module;
	return NULL;
}

char *python_release(const struct module *python)
{
	const struct symbol *symbol = binary_find_symbol(python->binary, "Py_Version");
	uint8_t parts[4];

	if (symbol && binary_read(python->binary, symbol->address, parts, 4) == 4)
		return g_strdup_printf("%u.%u.%u", parts[3], parts[2], parts[1]);
	/* Each is new in that version. */
	if (binary_find_symbol(python->binary, "Py_NewRef"))
		return g_strdup("3.10");
	return binary_find_symbol(python->binary, "PyFrame_GetCode") ? g_strdup("3.9") : NULL;
}

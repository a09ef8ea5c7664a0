#include "runtime/jvm/presence.h"

const struct runtime_words jvm_words = {"Java's locks, and for its pauses", THREAD_DUMP_ADVICE};

/* HotSpot, and the native halves of the JDK's classes. */
bool jvm_owns_file(const struct binary *binary, const char *path, const char *name)
{
	static const char *const names[] = {"libjvm.so", "libjava.so", "libjli.so", "libjimage.so",
					    "libnet.so", "libnio.so",  "libzip.so", NULL};

	(void)binary, (void)path;
	return has_any_prefix(name, names);
}

const struct module *jvm_library(const struct address_space *space)
{
	for_each_element(const struct module, module, address_space_modules(space))
		if (module->binary && (g_str_has_suffix(module->mapping.path, "/libjvm.so") ||
				       binary_find_symbol(module->binary, "gHotSpotVMStructs")))
			return module;
	return NULL;
}

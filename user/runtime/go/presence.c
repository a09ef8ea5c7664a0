#include "runtime/go/presence.h"

#include "symbols/byte_reader.h"

#define BUILD_INFO ".go.buildinfo"
#define BUILD_INFO_HEADER_BYTES 32
#define BUILD_INFO_FLAGS 15
/* Since Go 1.18. */
#define HAS_INLINE_STRINGS 2
#define MAX_VERSION_BYTES 32

const struct runtime_words go_words = {"its own locks, such as sync.Mutex",
				       "Take a goroutine dump, as from /debug/pprof/goroutine."};

/* The runtime is linked into the program's own file. */
bool go_owns_file(const struct binary *binary, const char *path, const char *name)
{
	(void)binary, (void)path, (void)name;
	return false;
}

const struct module *go_module(const struct address_space *space)
{
	const GArray *modules = address_space_modules(space);

	for_each_element(const struct module, module, modules)
		if (module->binary && binary_section(module->binary, BUILD_INFO))
			return module;
	return NULL;
}

static char *text_after(struct byte_reader text, const char *label, const char *ends)
{
	const uint8_t *at = memmem(text.at, text.end - text.at, label, strlen(label));
	char *rest = at ? g_strndup((const char *)at + strlen(label), text.end - at - strlen(label))
			: NULL;

	if (rest)
		rest[strcspn(rest, ends)] = '\0';
	return rest;
}

struct go_build go_build_of(const struct module *module)
{
	uint8_t bytes[1024] = {0};
	size_t size = binary_read(module->binary, binary_section(module->binary, BUILD_INFO), bytes,
				  sizeof(bytes));
	struct byte_reader reader = {bytes, .end = bytes + size};

	read_block(&reader, BUILD_INFO_HEADER_BYTES);
	if (!(bytes[BUILD_INFO_FLAGS] & HAS_INLINE_STRINGS))
		return (struct go_build){0};

	g_autofree char *version = text_after(read_block(&reader, read_uleb(&reader)), "go", " ");

	return (struct go_build){version && strlen(version) < MAX_VERSION_BYTES
					 ? g_utf8_make_valid(version, -1)
					 : NULL,
				 text_after(reader, "path\t", "\n")};
}

void go_build_clear(struct go_build *build)
{
	g_free(build->version);
	g_free(build->package);
}

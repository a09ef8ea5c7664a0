#include "runtime/go/types.h"

#include <string.h>

#include "runtime/go/machine_code.h"

#define KIND_MASK 31
#define KIND_POINTER 22
#define KIND_STRUCT 25
#define MAX_FIELDS 256
#define MAX_STRUCT_BYTES (64 << 10)
#define MAX_CODE_BYTES (64 << 10)

struct type {
	uint64_t size, pointer_bytes;
	uint32_t hash;
	uint8_t flags, alignment, field_alignment, kind;
	remote_addr equal, pointer_map;
	int32_t name, pointer_to_it;
	remote_addr element; /* of a pointer */
	remote_addr fields;  /* of a struct */
	uint64_t field_count;
};

struct field {
	remote_addr name, type;
	uint64_t offset;
};

static struct type type_at(struct go_functions *functions, remote_addr address)
{
	struct type type;

	go_read_constant(functions, address, &type, sizeof(type));
	return type;
}

/* A name has a byte of flags, and then its length. */
static bool is_named(struct go_functions *functions, remote_addr address, const char *name)
{
	char its[2 + G_MAXINT8];
	size_t length = MIN(strlen(name), G_MAXINT8);

	go_read_constant(functions, address, its, 2 + length);
	return its[1] == (char)length && !memcmp(its + 2, name, length);
}

static struct go_field own_field(struct go_functions *functions, remote_addr address,
				 const char *name)
{
	const struct type type = type_at(functions, address);

	if ((type.kind & KIND_MASK) != KIND_STRUCT || type.field_count > MAX_FIELDS ||
	    type.size > MAX_STRUCT_BYTES)
		return (struct go_field){0};
	for (uint64_t i = 0; i < type.field_count; i++) {
		struct field field;

		go_read_constant(functions, type.fields + i * sizeof(field), &field, sizeof(field));
		if (!is_named(functions, field.name, name))
			continue;

		uint64_t size = type_at(functions, field.type).size;

		if (field.offset <= type.size && size <= type.size - field.offset)
			return (struct go_field){field.type, (uint32_t)field.offset,
						 (uint32_t)size};
	}
	return (struct go_field){0};
}

struct go_field go_field_of(struct go_functions *functions, remote_addr type, const char *path)
{
	g_auto(GStrv) names = g_strsplit(path, ".", 0);
	struct go_field field = {.type = type};

	for (char **name = names; *name && field.type; name++) {
		uint32_t outer = field.offset;

		field = own_field(functions, field.type, *name);
		field.offset += outer;
	}
	return field;
}

remote_addr go_type_behind(struct go_functions *functions, remote_addr type, const char *path)
{
	const struct type pointer = type_at(functions, go_field_of(functions, type, path).type);

	return (pointer.kind & KIND_MASK) == KIND_POINTER ? pointer.element : 0;
}

GArray *go_addresses_in(struct go_functions *functions, const struct go_function *function,
			bool also_loaded)
{
	GArray *addresses = array_new(sizeof(remote_addr), NULL);
	size_t size = function ? MIN(function->end - function->entry, MAX_CODE_BYTES) : 0;
	g_autofree uint8_t *code = g_malloc(size);

	if (size)
		go_read_constant(functions, function->entry, code, size);
	go_find_addresses(function, code, size, also_loaded, addresses);
	return addresses;
}

remote_addr go_type_made_by(struct go_functions *functions, const struct go_function *function,
			    const char *field)
{
	g_autoptr(GArray) addresses = go_addresses_in(functions, function, false);

	for_each_element(const remote_addr, address, addresses)
		if (*address < go_segments_of(functions)->variables && !go_is_late(functions) &&
		    own_field(functions, *address, field).type)
			return *address;
	return 0;
}

bool go_find_fields(struct go_functions *functions, const struct go_wanted_field *wanted)
{
	for (; wanted->path; wanted++) {
		const struct go_field field = go_field_of(functions, wanted->type, wanted->path);

		if (!field.type || field.size != wanted->size)
			return false;
		*wanted->offset = field.offset;
	}
	return true;
}

#include "world.h"

static struct world *building;

remote_addr block(size_t size)
{
	GByteArray *memory = building->memory;
	remote_addr address = MEMORY_START + memory->len;

	size = (size + 7) / 8 * 8;
	g_byte_array_set_size(memory, memory->len + size);
	memset(memory->data + memory->len - size, 0, size);
	g_array_append_val(building->blocks, address);
	return address;
}

static uint8_t *place_of(remote_addr address, size_t size)
{
	g_assert_cmpuint(address - MEMORY_START, <=, building->memory->len - size);
	return building->memory->data + (address - MEMORY_START);
}

void put_bytes(remote_addr address, const void *bytes, size_t size)
{
	memcpy(place_of(address, size), bytes, size);
	for (remote_addr field = address; field < address + size; field += 8)
		g_array_append_val(building->fields, field);
}

void put_sized(remote_addr address, uint64_t value, size_t size)
{
	put_bytes(address, &value, size);
}

void put(remote_addr address, uint64_t word)
{
	put_sized(address, word, sizeof(word));
}

remote_addr put_words(remote_addr address, const uint64_t *words, size_t size)
{
	put_bytes(address, words, size);
	return address;
}

uint64_t word_at(remote_addr address)
{
	uint64_t word;

	memcpy(&word, place_of(address, sizeof(word)), sizeof(word));
	return word;
}

/* It is not among the fields, or most edits would only misspell something. */
remote_addr put_text(remote_addr address, const char *text)
{
	size_t size = strlen(text) + 1;

	memcpy(place_of(address, size), text, size);
	return address;
}

remote_addr text_block(const char *text)
{
	return put_text(block(strlen(text) + 1), text);
}

static void add_symbol(const char *name, int type, remote_addr address, size_t size)
{
	*(Elf64_Sym *)array_add(building->symbols) =
		(Elf64_Sym){building->symbol_names->len, ELF64_ST_INFO(STB_GLOBAL, type),
			    .st_shndx = 1, .st_value = address, .st_size = size};
	g_string_append_len(building->symbol_names, name, (gssize)strlen(name) + 1);
}

void export_symbol(const char *name, remote_addr address)
{
	add_symbol(name, STT_OBJECT, address, 8);
}

void export_function(const char *name, remote_addr address, size_t size)
{
	add_symbol(name, STT_FUNC, address, size);
}

void export_section(const char *name, remote_addr address)
{
	building->section = (Elf64_Shdr){building->symbol_names->len, SHT_NOBITS, SHF_WRITE,
					 .sh_addr = address};
	g_string_append_len(building->symbol_names, name, (gssize)strlen(name) + 1);
}

void export_thread_variable(const char *name, size_t size)
{
	add_symbol(name, STT_TLS, 0, size);
	building->thread_bytes = size;
}

void name_library(const char *path)
{
	building->path = path;
}

void add_actor(struct actor actor)
{
	g_assert_cmpuint(building->actor_count, <, MAX_ACTORS);
	building->actors[building->actor_count++] =
		put_words(block(sizeof(actor)), (const uint64_t *)&actor, sizeof(actor));
}

void add_blocked_actor(struct actor actor, struct wait_cause cause)
{
	remote_addr place = block(sizeof(cause));

	put_bytes(place, &cause, sizeof(cause));
	add_actor(actor);
	building->causes[building->actor_count - 1] = place;
}

/* An ELF file of the headers, the memory, the symbols and their names. */
static int library_of(const struct world *world)
{
	size_t size = world->memory->len, symbols = world->symbols->len * sizeof(Elf64_Sym);
	struct headers {
		Elf64_Ehdr file;
		Elf64_Phdr segment, thread_segment;
		Elf64_Shdr sections[4];
	} headers = {
		.file = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
				     EV_CURRENT},
			 .e_type = ET_DYN,
			 .e_machine = ELF_MACHINE,
			 .e_phoff = offsetof(struct headers, segment),
			 .e_shoff = offsetof(struct headers, sections),
			 .e_phnum = 2,
			 .e_shnum = 4,
			 .e_shstrndx = 2},
		.segment = {PT_LOAD, PF_R | PF_W | PF_X, MEMORY_OFFSET, MEMORY_START,
			    .p_filesz = size, .p_memsz = size},
		.thread_segment = {PT_TLS, .p_memsz = world->thread_bytes},
		.sections[1] = {.sh_type = SHT_SYMTAB,
				.sh_offset = MEMORY_OFFSET + size,
				.sh_size = symbols,
				.sh_link = 2},
		.sections[2] = {.sh_type = SHT_STRTAB,
				.sh_offset = MEMORY_OFFSET + size + symbols,
				.sh_size = world->symbol_names->len},
		.sections[3] = world->section,
	};
	g_autoptr(GByteArray) file = g_byte_array_new_take(g_malloc0(MEMORY_OFFSET), MEMORY_OFFSET);

	memcpy(file->data, &headers, sizeof(headers));
	g_byte_array_append(file, world->memory->data, size);
	g_byte_array_append(file, (const uint8_t *)world->symbols->data, symbols);
	g_byte_array_append(file, (const uint8_t *)world->symbol_names->str,
			    world->symbol_names->len);
	return file_of(file->data, file->len);
}

struct world *world_new(void (*build)(unsigned int variant), unsigned int variant)
{
	building = g_new(struct world, 1);
	*building = (struct world){
		.memory = g_byte_array_new(),
		.blocks = array_new(sizeof(remote_addr), NULL),
		.fields = array_new(sizeof(remote_addr), NULL),
		.symbols = array_new(sizeof(Elf64_Sym), NULL),
		.symbol_names = g_string_new_len("", 1),
		.path = "/lib/libworld.so",
		.cache = binary_cache_new(is_runtime_file),
	};
	build(variant);
	/* An edit of the last field writes a whole word. */
	block(8);
	building->library = library_of(building);
	building->space =
		target_map(building->cache, building->library, MEMORY_OFFSET, building->path);
	return g_steal_pointer(&building);
}

enum change {
	SET_SMALL,
	SET_LARGE,
	SET_NEGATIVE,
	SET_POINTER,
	COPY_FIELD,
	ADD,
	FLIP_BIT,
	SET_BYTES,
};

struct edit {
	uint8_t phase : 2;
	uint8_t change : 3;
	uint8_t is_anywhere : 3; /* if all are set; else it changes a field */
	uint8_t shift;
	uint16_t where;
	uint32_t value;
};

static remote_addr pick(const GArray *addresses, uint32_t number)
{
	return g_array_index(addresses, remote_addr, number % addresses->len);
}

static uint64_t changed(const struct world *world, struct edit edit, const uint8_t *memory,
			uint64_t word)
{
	switch ((enum change)edit.change) {
	case SET_SMALL:
		return (uint8_t)edit.value;
	case SET_LARGE:
		return (uint64_t)edit.value << edit.shift % 64;
	case SET_NEGATIVE:
		return ~(uint64_t)(uint8_t)edit.value >> edit.shift % 64;
	case SET_POINTER:
		return pick(world->blocks, edit.value);
	case COPY_FIELD:
		memcpy(&word, memory + (pick(world->fields, edit.value) - MEMORY_START), 8);
		return word;
	case ADD:
		return word + (int8_t)edit.value;
	case FLIP_BIT:
		return word ^ 1ULL << edit.shift % 64;
	case SET_BYTES:
		memcpy((uint8_t *)&word + edit.shift % 5, &edit.value, sizeof(edit.value));
	}
	return word;
}

void world_edit(const struct world *world, struct input edits, enum phase phase, uint8_t *memory)
{
	while (edits.size) {
		struct edit edit;
		uint64_t word;

		take(&edits, &edit, sizeof(edit));
		if (edit.phase != phase)
			continue;

		uint8_t *at = memory + (edit.is_anywhere == 7
						? (size_t)edit.where * 8 % world->memory->len
						: pick(world->fields, edit.where) - MEMORY_START);

		memcpy(&word, at, sizeof(word));
		word = changed(world, edit, memory, word);
		memcpy(at, &word, sizeof(word));
	}
}

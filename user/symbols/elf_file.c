#include "symbols/elf_file.h"

#include <string.h>
#include <unistd.h>

#include "processor.h"
#include "symbols/symbol_table.h"

#define MAX_SEGMENTS 256
#define MAX_TABLE_BYTES (256 << 20)
/* Above every cap, and small enough that no sum overflows. */
#define TOO_LARGE (1ULL << 32)
/* No name of DWARF's has "debug" further in. */
#define NAME_PREFIX_BYTES 16

static Elf_Scn *next_section(Elf *elf, Elf_Scn *previous, GElf_Shdr *header)
{
	Elf_Scn *section = elf_nextscn(elf, previous);

	return section && gelf_getshdr(section, header) ? section : NULL;
}

static const char *name_of(Elf *elf, const GElf_Shdr *header)
{
	size_t names;

	return elf_getshdrstrndx(elf, &names) ? "" : elf_strptr(elf, names, header->sh_name) ?: "";
}

/* No linker compresses a table. */
static uint64_t table_size(const GElf_Shdr *header)
{
	return header->sh_flags & SHF_COMPRESSED ? TOO_LARGE : MIN(header->sh_size, TOO_LARGE);
}

static uint64_t bytes_known_by_type(Elf *elf)
{
	uint64_t bytes = 0;
	GElf_Shdr header;
	GElf_Phdr segment;

	for (Elf_Scn *section = NULL; (section = next_section(elf, section, &header));)
		if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM)
			bytes += table_size(&header) / sizeof(Elf64_Sym) *
				 (sizeof(Elf64_Sym) + sizeof(struct symbol));
		else if (header.sh_type == SHT_STRTAB || header.sh_type == SHT_NOTE)
			bytes += table_size(&header);
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_NOTE || segment.p_type == PT_GNU_EH_FRAME)
			bytes += MIN(segment.p_filesz, TOO_LARGE);
	return bytes;
}

static uint64_t bytes_known_by_name(Elf *elf)
{
	uint64_t bytes = 0;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = next_section(elf, section, &header));) {
		const char *name = name_of(elf, &header);

		if (header.sh_type != SHT_NOBITS &&
		    (!strcmp(name, ".gnu_debuglink") || !strcmp(name, ".gnu_debugaltlink")))
			bytes += table_size(&header);
	}
	return bytes;
}

/* Otherwise libelf searches the whole table for the end of each name. */
static bool names_are_terminated(Elf *elf)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = next_section(elf, section, &header));) {
		const Elf_Data *names =
			header.sh_type == SHT_STRTAB ? elf_rawdata(section, NULL) : NULL;

		if (names && names->d_buf && names->d_size &&
		    ((const char *)names->d_buf)[names->d_size - 1])
			return false;
	}
	return true;
}

/* A count of 0 sends libelf to the first section for one of up to 2^32, and it allocates them. */
static bool has_usual_header(int descriptor)
{
	Elf64_Ehdr header;

	return pread(descriptor, &header, sizeof(header), 0) == sizeof(header) &&
	       !memcmp(header.e_ident, ELFMAG, SELFMAG) && header.e_ident[EI_CLASS] == ELFCLASS64 &&
	       header.e_ident[EI_DATA] == ELFDATA2LSB && header.e_machine == ELF_MACHINE &&
	       header.e_phnum <= MAX_SEGMENTS && (header.e_shnum || !header.e_shoff);
}

bool table_room_take(struct table_room *room, uint64_t bytes)
{
	if (bytes > MAX_TABLE_BYTES - room->bytes)
		return false;
	if (__atomic_add_fetch(room->all_bytes, bytes, __ATOMIC_RELAXED) > MAX_ALL_TABLE_BYTES) {
		__atomic_sub_fetch(room->all_bytes, bytes, __ATOMIC_RELAXED);
		room->was_full = true;
		return false;
	}
	room->bytes += bytes;
	return true;
}

void table_room_release(struct table_room *room)
{
	__atomic_sub_fetch(room->all_bytes, room->bytes, __ATOMIC_RELAXED);
	room->bytes = 0;
}

Elf *elf_file_open(int descriptor, struct table_room *room)
{
	Elf *elf = has_usual_header(descriptor) ? elf_begin(descriptor, ELF_C_READ, NULL) : NULL;

	/* Only with room for them is it safe to load the names. */
	if (elf && table_room_take(room, bytes_known_by_type(elf)) && names_are_terminated(elf) &&
	    table_room_take(room, bytes_known_by_name(elf)))
		return elf;
	elf_end(elf);
	return NULL;
}

Elf_Scn *elf_file_section(Elf *elf, const char *name, GElf_Shdr *header)
{
	for (Elf_Scn *section = NULL; (section = next_section(elf, section, header));)
		if (header->sh_type != SHT_NOBITS && !strcmp(name_of(elf, header), name))
			return section;
	return NULL;
}

uint64_t elf_file_dwarf_bytes(Elf *elf, int descriptor)
{
	uint64_t bytes = 0;
	GElf_Shdr header;
	Elf64_Chdr packed;

	for (Elf_Scn *section = NULL; (section = next_section(elf, section, &header));) {
		if (!g_strstr_len(name_of(elf, &header), NAME_PREFIX_BYTES, "debug"))
			continue;

		bool is_packed = (header.sh_flags & SHF_COMPRESSED) &&
				 pread(descriptor, &packed, sizeof(packed),
				       (off_t)header.sh_offset) == sizeof(packed);

		bytes += MIN(is_packed ? packed.ch_size : header.sh_size, TOO_LARGE);
	}
	return bytes;
}

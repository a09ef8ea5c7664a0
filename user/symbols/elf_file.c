#include "symbols/elf_file.h"

#include <gelf.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "processor.h"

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
		if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM ||
		    header.sh_type == SHT_STRTAB || header.sh_type == SHT_NOTE)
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
		    (!strcmp(name, ".eh_frame") || !strcmp(name, ".eh_frame_hdr") ||
		     !strcmp(name, ".gnu_debuglink") || !strcmp(name, ".gnu_debugaltlink")))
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

/* libdw loads the whole file to find unwind rules that no section names. */
static bool is_loaded_whole(Elf *elf)
{
	GElf_Shdr header;
	GElf_Phdr segment;

	for (Elf_Scn *section = NULL; (section = next_section(elf, section, &header));)
		if (!strcmp(name_of(elf, &header), ".eh_frame"))
			return false;
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_GNU_EH_FRAME)
			return true;
	return false;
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

static uint64_t table_bytes(Elf *elf, int descriptor)
{
	uint64_t bytes = bytes_known_by_type(elf);
	struct stat status;

	/* Only now is it safe to load the names. */
	if (bytes > MAX_TABLE_BYTES || !names_are_terminated(elf) || fstat(descriptor, &status))
		return TOO_LARGE;
	return bytes + bytes_known_by_name(elf) + (is_loaded_whole(elf) ? status.st_size : 0);
}

Elf *elf_file_open(int descriptor, uint64_t *bytes)
{
	Elf *elf = has_usual_header(descriptor) ? elf_begin(descriptor, ELF_C_READ, NULL) : NULL;
	uint64_t size = elf ? table_bytes(elf, descriptor) : TOO_LARGE;

	if (size > MAX_TABLE_BYTES) {
		elf_end(elf);
		return NULL;
	}
	*bytes += size;
	return elf;
}

/* Loads a compressed section. The old kind begins with "ZLIB" and its size, big-endian. */
static uint64_t unpacked_size(Elf_Scn *section, const GElf_Shdr *header, const char *name)
{
	GElf_Chdr packed;
	uint64_t size;

	if (header->sh_flags & SHF_COMPRESSED)
		return name[1] != 'z' && gelf_getchdr(section, &packed) ? packed.ch_size
									: TOO_LARGE;

	const Elf_Data *data = elf_rawdata(section, NULL);

	if (!data || !data->d_buf || data->d_size < strlen("ZLIB") + sizeof(size))
		return 0;
	memcpy(&size, (const char *)data->d_buf + strlen("ZLIB"), sizeof(size));
	return GUINT64_FROM_BE(size);
}

bool elf_file_dwarf_fits(Elf *elf, uint64_t *room)
{
	uint64_t bytes = 0, loaded = 0;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL;
	     bytes <= *room && (section = next_section(elf, section, &header));) {
		const char *name = name_of(elf, &header);

		if (header.sh_type == SHT_NOBITS || !g_strstr_len(name, NAME_PREFIX_BYTES, "debug"))
			continue;
		bytes += MIN(header.sh_size, TOO_LARGE);
		if (bytes > *room || (!(header.sh_flags & SHF_COMPRESSED) && name[1] != 'z'))
			continue;

		uint64_t unpacked = unpacked_size(section, &header, name);

		loaded += header.sh_size;
		bytes += MIN(unpacked, TOO_LARGE);
	}

	bool fits = bytes <= *room;

	*room -= fits ? bytes : loaded;
	return fits;
}

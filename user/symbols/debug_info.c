#include "symbols/debug_info.h"

#include <elfutils/libdwelf.h>
#include <string.h>

#define DEBUG_DIRECTORY "/usr/lib/debug"
#define MAX_BUILD_ID_BYTES 64

struct opened_elf {
	int descriptor;
	Elf *elf;
	struct table_room *room;
};

static void close_elf(struct opened_elf *file)
{
	elf_end(file->elf);
	close_descriptor(&file->descriptor);
	file->elf = NULL;
	file->descriptor = -1;
}

/* A debug file of another build would give wrong lines, so its build id must match. */
static bool open_matching(const struct process *process, const char *path, const void *id,
			  ssize_t id_size, struct opened_elf *out)
{
	const void *found;

	out->descriptor = process_open_path(process, path);
	out->elf = out->descriptor < 0 ? NULL : elf_file_open(out->descriptor, out->room);
	if (out->elf && dwelf_elf_gnu_build_id(out->elf, &found) == id_size &&
	    !memcmp(found, id, id_size))
		return true;
	close_elf(out);
	return false;
}

static bool open_by_build_id(const struct process *process, const uint8_t *id, ssize_t id_size,
			     struct opened_elf *out)
{
	g_autoptr(GString) path = g_string_new(DEBUG_DIRECTORY "/.build-id/");

	for (ssize_t i = 0; i < id_size; i++)
		g_string_append_printf(path, i ? "%02x" : "%02x/", id[i]);
	g_string_append(path, ".debug");
	return open_matching(process, path->str, id, id_size, out);
}

static bool open_separate(Elf *binary, const char *path, const struct process *process,
			  struct opened_elf *out)
{
	const void *id;
	ssize_t id_size = dwelf_elf_gnu_build_id(binary, &id);
	GElf_Word checksum;
	const char *link = dwelf_elf_gnu_debuglink(binary, &checksum);

	if (id_size <= 0 || id_size > MAX_BUILD_ID_BYTES)
		return false;
	if (open_by_build_id(process, id, id_size, out))
		return true;
	if (!link)
		return false;

	g_autofree char *directory = g_path_get_dirname(path);
	g_autofree char *beside = g_build_filename(directory, link, NULL);
	g_autofree char *hidden = g_build_filename(directory, ".debug", link, NULL);
	g_autofree char *central = g_build_filename(DEBUG_DIRECTORY, directory, link, NULL);

	return open_matching(process, beside, id, id_size, out) ||
	       open_matching(process, hidden, id, id_size, out) ||
	       open_matching(process, central, id, id_size, out);
}

static bool has_dwarf(Elf *elf)
{
	GElf_Shdr header;

	return elf_file_section(elf, ".debug_info", &header) != NULL;
}

/* What dwz moved out of several debug files. */
static bool open_supplement(Elf *elf, const struct process *process, struct opened_elf *out)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(elf, ".gnu_debugaltlink", &header);
	const Elf_Data *link = section ? elf_getdata(section, NULL) : NULL;

	if (!section)
		return true;

	/* A path, a zero, and a build id. */
	const char *path = link ? link->d_buf : NULL;
	const char *end = path ? memchr(path, '\0', link->d_size) : NULL;
	ssize_t id_size = end ? path + link->d_size - (end + 1) : 0;

	return id_size > 0 && id_size <= MAX_BUILD_ID_BYTES &&
	       (open_matching(process, path, end + 1, id_size, out) ||
		open_by_build_id(process, (const uint8_t *)end + 1, id_size, out));
}

struct debug_info debug_info_find(Elf *binary, int descriptor, const char *path,
				  const struct process *process, struct table_room *room)
{
	struct opened_elf separate = {-1, NULL, room}, supplement = {-1, NULL, room};
	struct debug_info info = NO_DEBUG_INFO;

	if (!has_dwarf(binary) && open_separate(binary, path, process, &separate)) {
		binary = info.separate = separate.elf;
		descriptor = info.separate_descriptor = separate.descriptor;
	}
	if (has_dwarf(binary) && open_supplement(binary, process, &supplement)) {
		info.files = (struct dwarf_files){descriptor, supplement.descriptor,
						  elf_file_dwarf_bytes(binary, descriptor)};
		elf_end(supplement.elf);
	}
	return info;
}

void debug_info_close(const struct debug_info *info)
{
	close_descriptor(&info->files.supplement);
	if (!info->separate)
		return;
	elf_end(info->separate);
	close_descriptor(&info->separate_descriptor);
}

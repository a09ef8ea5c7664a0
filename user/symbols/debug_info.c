#include "symbols/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>
#include <string.h>

#include "symbols/elf_file.h"
#include "symbols/members.h"
#include "symbols/scopes.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"
#define MAX_BUILD_ID_BYTES 64
#define MAX_SECTION_NAME_BYTES 64
#define MAX_SCOPES 256
#define MAX_LINE_TABLE_BYTES (4 << 20)

struct opened_elf {
	int descriptor;
	Elf *elf;
	uint64_t table_bytes;
};

struct debug_info {
	Elf *unread; /* has the DWARF, until a frame needs it */
	struct opened_elf separate;
	struct opened_elf supplement; /* what dwz moved out of several debug files */
	Dwarf *dwarf;
	Dwarf *supplement_dwarf;
	const Elf_Data *lines;
	GHashTable *decoded_tables; /* by their offsets in `lines` */
	uint64_t decoded_bytes;
	int is_over_cap; /* atomic */
};

static void close_elf(struct opened_elf *file)
{
	elf_end(file->elf);
	close_descriptor(&file->descriptor);
	*file = (struct opened_elf){.descriptor = -1};
}

/* A debug file of another build would give wrong lines, so its build id must match. */
static bool open_matching(const struct process *process, const char *path, const void *id,
			  ssize_t id_size, struct opened_elf *out)
{
	const void *found;

	out->descriptor = process_open_path(process, path);
	out->elf = out->descriptor < 0 ? NULL : elf_file_open(out->descriptor, &out->table_bytes);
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

static Elf_Scn *find_section(Elf *elf, const char *wanted, GElf_Shdr *header)
{
	size_t names;

	if (elf_getshdrstrndx(elf, &names))
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
		    !g_strcmp0(elf_strptr(elf, names, header->sh_name), wanted))
			return section;
	return NULL;
}

static bool has_dwarf(Elf *elf)
{
	GElf_Shdr header;

	return find_section(elf, ".debug_info", &header) != NULL;
}

/* Left to itself, libdw would open the path that the file names, outside the target's root. */
static bool open_supplement(Elf *elf, const struct process *process, struct opened_elf *out)
{
	GElf_Shdr header;
	Elf_Scn *section = find_section(elf, ".gnu_debugaltlink", &header);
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

struct debug_info *debug_info_open(Elf *binary, const char *path, const struct process *process)
{
	struct debug_info *info = g_new0(struct debug_info, 1);

	info->separate.descriptor = -1;
	info->supplement.descriptor = -1;
	info->decoded_tables = g_hash_table_new(NULL, NULL);
	if (!has_dwarf(binary) && open_separate(binary, path, process, &info->separate))
		binary = info->separate.elf;
	if (has_dwarf(binary) && open_supplement(binary, process, &info->supplement))
		info->unread = binary;
	if (info->unread || info->separate.elf)
		return info;
	debug_info_close(info);
	return NULL;
}

static bool is_string_section(const char *name)
{
	static const char *const prefixes[] = {".debug_", ".zdebug_", ".gnu.debuglto_.debug_",
					       NULL};

	return has_any_prefix(name, prefixes) &&
	       strnlen(name, MAX_SECTION_NAME_BYTES) < MAX_SECTION_NAME_BYTES &&
	       (g_str_has_suffix(name, "_str") || g_str_has_suffix(name, "_str.dwo"));
}

/* libdw trusts each string to end inside its section. By now it has unpacked them into the heap. */
static void terminate_strings(Elf *elf)
{
	GElf_Shdr header;
	size_t names;

	if (elf_getshdrstrndx(elf, &names))
		return;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *name = gelf_getshdr(section, &header)
					   ? elf_strptr(elf, names, header.sh_name)
					   : NULL;
		Elf_Data *data =
			name && is_string_section(name) ? elf_getdata(section, NULL) : NULL;

		if (data && data->d_buf && data->d_size)
			((char *)data->d_buf)[data->d_size - 1] = '\0';
	}
}

/*
 * libdw knows more names for the link than open_supplement does. It follows none in a file that
 * has a supplement, so one that has none is made its own.
 */
static Dwarf *begin_dwarf(struct debug_info *info, struct dwarf_room *room, Elf *elf,
			  Dwarf *supplement)
{
	if (!elf_file_dwarf_fits(elf, &room->section_bytes)) {
		g_atomic_int_set(&info->is_over_cap, true);
		return NULL;
	}

	Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);

	if (dwarf) {
		terminate_strings(elf);
		dwarf_setalt(dwarf, supplement ?: dwarf);
	}
	return dwarf;
}

static Dwarf *dwarf_of(struct debug_info *info, struct dwarf_room *room)
{
	Elf *elf = g_steal_pointer(&info->unread);
	GElf_Shdr header;

	if (elf && info->supplement.elf)
		info->supplement_dwarf = begin_dwarf(info, room, info->supplement.elf, NULL);
	if (elf && (info->supplement_dwarf || !info->supplement.elf))
		info->dwarf = begin_dwarf(info, room, elf, info->supplement_dwarf);
	if (elf && info->dwarf)
		info->lines = elf_getdata(find_section(elf, ".debug_line", &header), NULL);
	return info->dwarf;
}

void debug_info_close(struct debug_info *info)
{
	if (!info)
		return;
	dwarf_end(info->dwarf);
	dwarf_end(info->supplement_dwarf);
	close_elf(&info->supplement);
	close_elf(&info->separate);
	g_hash_table_unref(info->decoded_tables);
	g_free(info);
}

Elf *debug_info_separate_file(const struct debug_info *info)
{
	return info->separate.elf;
}

uint64_t debug_info_table_bytes(const struct debug_info *info)
{
	return info ? info->separate.table_bytes + info->supplement.table_bytes : 0;
}

bool debug_info_is_over_cap(const struct debug_info *info)
{
	return info && g_atomic_int_get(&info->is_over_cap);
}

/* clang writes no address index, so its units have to be searched. */
static bool find_unit(Dwarf *dwarf, uint64_t address, Dwarf_Die *unit)
{
	if (dwarf_addrdie(dwarf, address, unit))
		return true;
	for (Dwarf_CU *cursor = NULL;
	     !dwarf_get_units(dwarf, cursor, &cursor, NULL, NULL, unit, NULL);)
		if (dwarf_haspc(unit, address) == 1)
			return true;
	return false;
}

/* A table begins with its length: in 4 bytes or, if those are all ones, in the next 8. */
static uint64_t line_table_bytes(const Elf_Data *lines, uint64_t offset)
{
	struct __attribute__((packed)) {
		uint32_t narrow;
		uint64_t wide;
	} length;

	if (!lines || !lines->d_buf || offset > lines->d_size ||
	    lines->d_size - offset < sizeof(length))
		return UINT64_MAX;
	memcpy(&length, (const char *)lines->d_buf + offset, sizeof(length));
	return length.narrow == UINT32_MAX ? length.wide : length.narrow;
}

static bool may_decode_lines(struct debug_info *info, struct dwarf_room *room, Dwarf_Die *unit)
{
	Dwarf_Attribute attribute;
	Dwarf_Word offset;

	if (dwarf_formudata(dwarf_attr(unit, DW_AT_stmt_list, &attribute), &offset))
		return false;
	if (g_hash_table_contains(info->decoded_tables, NUMBER_KEY(offset)))
		return true;

	uint64_t bytes = line_table_bytes(info->lines, offset);

	if (bytes > MIN(MAX_LINE_TABLE_BYTES, room->line_bytes) ||
	    info->decoded_bytes + bytes > MAX_ALL_LINE_BYTES) {
		if (bytes != UINT64_MAX)
			g_atomic_int_set(&info->is_over_cap, true);
		return false;
	}
	info->decoded_bytes += bytes;
	room->line_bytes -= bytes;
	g_hash_table_add(info->decoded_tables, NUMBER_KEY(offset));
	return true;
}

static const char *function_name(Dwarf_Die *scope)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(scope, DW_AT_linkage_name, &attribute)
					?: dwarf_attr_integrate(scope, DW_AT_name, &attribute));
}

static struct source_position call_site(Dwarf_Die *unit, Dwarf_Die *inlined)
{
	struct source_position position = {0};
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Word number;

	if (!dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &number))
		position.line = (int)MIN(number, G_MAXINT);
	if (!dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &number) &&
	    !dwarf_getsrcfiles(unit, &files, NULL))
		position.path = dwarf_filesrc(files, number, NULL, NULL);
	return position;
}

size_t debug_info_positions(struct debug_info *info, struct dwarf_room *room, uint64_t address,
			    struct source_position *out, size_t capacity)
{
	Dwarf_Die unit, scopes[MAX_SCOPES];
	size_t count = 1;

	out[0] = (struct source_position){0};
	if (!info || !dwarf_of(info, room) || !find_unit(info->dwarf, address, &unit))
		return count;

	bool has_lines = may_decode_lines(info, room, &unit);
	Dwarf_Line *line = has_lines ? dwarf_getsrc_die(&unit, address) : NULL;

	if (line && !dwarf_lineno(line, &out[0].line))
		out[0].path = dwarf_linesrc(line, NULL, NULL);
	for (size_t i = scopes_at(&unit, address, scopes, MAX_SCOPES);
	     i-- > 0 && dwarf_tag(&scopes[i]) != DW_TAG_subprogram;) {
		if (dwarf_tag(&scopes[i]) != DW_TAG_inlined_subroutine)
			continue;
		out[count - 1].inlined_function = function_name(&scopes[i]) ?: "(inlined)";
		if (count < capacity)
			count++;
		out[count - 1] =
			has_lines ? call_site(&unit, &scopes[i]) : (struct source_position){0};
	}
	return count;
}

char *debug_info_member(struct debug_info *info, struct dwarf_room *room, uint64_t user,
			const char *symbol, uint64_t address, uint64_t offset)
{
	Dwarf_Die unit;

	if (!info || !dwarf_of(info, room) || !find_unit(info->dwarf, user, &unit))
		return NULL;
	return members_path(&unit, symbol, address, offset);
}

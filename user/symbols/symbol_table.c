#include "symbols/symbol_table.h"

#include <gelf.h>
#include <string.h>

#include "processor.h"
#include "symbols/demangle.h"
#include "symbols/rust_names.h"

#define MAX_SYMBOLS (4 << 20)
/* The demangler recurses and allocates on the stack in proportion to the name. */
#define MAX_MANGLED_BYTES 1024
/* How far back a look-up goes for a symbol that encloses smaller ones. */
#define MAX_NESTED_SYMBOLS 8
/* Every symbol of a file may share one name of many megabytes. */
#define MAX_COMPARED_BYTES 256
#define MAX_UNDERSCORES 4

static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	/* The best alias goes last, where a search from above meets it first. */
	return b->rank - a->rank ?: strncmp(b->name, a->name, MAX_COMPARED_BYTES);
}

static int leading_underscores(const char *name)
{
	int count = 0;

	while (count < MAX_UNDERSCORES && name[count] == '_')
		count++;
	return count;
}

static void add_section(GArray *table, Elf *elf, Elf_Scn *section, const GElf_Shdr *header,
			bool wants_thread_variables)
{
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Sym entry;

	for (int i = 0; data && table->len < MAX_SYMBOLS && gelf_getsym(data, i, &entry); i++) {
		int type = GELF_ST_TYPE(entry.st_info);
		const char *name = elf_strptr(elf, header->sh_link, entry.st_name);
		bool is_wanted = wants_thread_variables ? type == STT_TLS
							: type == STT_FUNC || type == STT_OBJECT;

		if (!is_wanted || entry.st_shndx == SHN_UNDEF || entry.st_shndx == SHN_ABS ||
		    !name || !*name)
			continue;

		struct symbol symbol = {
			.address = entry.st_value,
			.size = entry.st_size,
			.name = name,
			.is_function = type == STT_FUNC,
			.rank = leading_underscores(name) * 2 +
				(GELF_ST_BIND(entry.st_info) == STB_LOCAL),
		};

		g_array_append_val(table, symbol);
	}
}

static void add_sections(GArray *table, Elf *elf, bool wants_thread_variables)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) &&
		    (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
			add_section(table, elf, section, &header, wants_thread_variables);
}

void symbol_table_add(GArray *table, Elf *elf)
{
	add_sections(table, elf, false);
	g_array_sort(table, compare_symbols);
}

/* The block lies as near to the thread pointer as the padding that aligns its start allows. */
static uint64_t thread_block_offset(const GElf_Phdr *segment)
{
	uint64_t mask = MAX(segment->p_align, 1) - 1;

	if (THREAD_VARIABLES_ABOVE)
		return THREAD_VARIABLES_ABOVE +
		       ((segment->p_vaddr - THREAD_VARIABLES_ABOVE) & mask);
	return -(segment->p_memsz + (-(segment->p_vaddr + segment->p_memsz) & mask));
}

GArray *thread_variables_of(Elf *elf)
{
	GArray *table = array_new(sizeof(struct symbol), NULL);
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type != PT_TLS)
			continue;

		add_sections(table, elf, true);
		for_each_element(struct symbol, variable, table)
			variable->address += thread_block_offset(&segment);
		break;
	}
	return table;
}

const struct symbol *symbol_table_at(const GArray *table, uint64_t address)
{
	const struct symbol *last = last_at_or_below(table, address);
	ptrdiff_t count = last ? last + 1 - (const struct symbol *)(void *)table->data : 0;

	for (ptrdiff_t back = 0; back < MIN(count, MAX_NESTED_SYMBOLS); back++)
		if (address - last[-back].address < last[-back].size)
			return &last[-back];
	return NULL;
}

const struct symbol *symbol_table_find(const GArray *table, const char *name)
{
	for_each_element(const struct symbol, symbol, table)
		if (!strcmp(symbol->name, name))
			return symbol;
	return NULL;
}

char *symbol_display_name(const char *name)
{
	static const char *const suffixes[] = {"@",	 ".cold.",     ".part.",     ".isra.",
					       ".llvm.", ".lto_priv.", ".constprop."};
	g_autofree char *plain = g_strndup(name, strnlen(name, MAX_MANGLED_BYTES));

	if (g_str_has_suffix(plain, ".cold"))
		plain[strlen(plain) - strlen(".cold")] = '\0';
	for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
		char *suffix = strstr(plain, suffixes[i]);

		if (suffix && suffix != plain)
			*suffix = '\0';
	}

	g_autofree char *demangled = demangle(plain);
	g_autofree char *rusts =
		demangled && is_rust_symbol(plain) ? rust_plain_name(demangled) : NULL;

	return g_utf8_make_valid(rusts ?: demangled ?: plain, -1);
}

/* The child process that parses one file's DWARF. Nothing else in waitwho does. */
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "symbols/dwarf_protocol.h"
#include "symbols/members.h"
#include "symbols/packed_sections.h"
#include "symbols/sandbox.h"
#include "symbols/scopes.h"

#define MAX_SCOPES 256
/* waitwho ends a slow child much sooner. This is for one that outlives it. */
#define MAX_CPU_SECONDS 60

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

static const char *function_name(Dwarf_Die *scope)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(scope, DW_AT_linkage_name, &attribute)
					?: dwarf_attr_integrate(scope, DW_AT_name, &attribute));
}

static void copy_text(char *out, const char *text)
{
	size_t size = text ? strnlen(text, DWARF_TEXT_BYTES - 1) : 0;

	memcpy(out, text ?: "", size);
	out[size] = '\0';
}

static void find_call_site(Dwarf_Die *unit, Dwarf_Die *inlined, struct source_position *out)
{
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Word number;

	*out = (struct source_position){0};
	if (!dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &number))
		out->line = (int)MIN(number, G_MAXINT);
	if (!dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &number) &&
	    !dwarf_getsrcfiles(unit, &files, NULL))
		copy_text(out->path, dwarf_filesrc(files, number, NULL, NULL));
}

static void find_positions(Dwarf_Die *unit, uint64_t address, struct dwarf_answer *answer)
{
	Dwarf_Line *line = dwarf_getsrc_die(unit, address);
	struct source_position *out = answer->positions;
	Dwarf_Die scopes[MAX_SCOPES];

	if (line && !dwarf_lineno(line, &out[0].line))
		copy_text(out[0].path, dwarf_linesrc(line, NULL, NULL));
	for (size_t i = scopes_at(unit, address, scopes, MAX_SCOPES);
	     i-- > 0 && dwarf_tag(&scopes[i]) != DW_TAG_subprogram;) {
		if (dwarf_tag(&scopes[i]) != DW_TAG_inlined_subroutine)
			continue;
		copy_text(out[answer->depth - 1].inlined_function,
			  function_name(&scopes[i]) ?: "(inlined)");
		if (answer->depth < MAX_INLINE_DEPTH)
			answer->depth++;
		find_call_site(unit, &scopes[i], &out[answer->depth - 1]);
	}
}

static bool has_sound_lines(Dwarf_Die *unit)
{
	Dwarf_Lines *lines;
	size_t count;

	return !dwarf_hasattr(unit, DW_AT_stmt_list) || !dwarf_getsrclines(unit, &lines, &count);
}

static bool find_answer(Dwarf *dwarf, const struct dwarf_question *question,
			struct dwarf_answer *answer)
{
	Dwarf_Die unit;

	*answer = (struct dwarf_answer){.depth = 1};
	if (!find_unit(dwarf, question->code, &unit))
		return true;
	if (!*question->symbol) {
		find_positions(&unit, question->code, answer);
		return has_sound_lines(&unit);
	}

	g_autofree char *member =
		members_path(&unit, question->symbol, question->variable, question->offset);

	answer->has_member = member != NULL;
	copy_text(answer->member, member);
	return true;
}

/* libelf changes them in place. Were the whole file writable, it would count as memory. */
static bool unprotect_section_headers(char *image)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)image;
	size_t slack = header->e_shoff % (size_t)getpagesize();

	return !mprotect(image + header->e_shoff - slack,
			 slack + header->e_shnum * sizeof(Elf64_Shdr), PROT_READ | PROT_WRITE);
}

/* Mapped, so that only what is touched costs memory. A truncation ends this process alone. */
static Dwarf *open_dwarf(int descriptor, off_t size)
{
	char *image = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
	Elf *elf = image != MAP_FAILED && unprotect_section_headers(image) ? elf_memory(image, size)
									   : NULL;

	if (!elf)
		return NULL;
	unpack_on_demand(elf, descriptor);
	return dwarf_begin_elf(elf, DWARF_C_READ, NULL);
}

static bool serve(void)
{
	off_t file_size = lseek(CHILD_FILE, 0, SEEK_END);
	off_t supplement_size = lseek(CHILD_SUPPLEMENT, 0, SEEK_END);
	struct dwarf_question question;
	struct dwarf_answer answer;

	prctl(PR_SET_NAME, DWARF_CHILD_NAME);
	setrlimit(RLIMIT_CPU, &(struct rlimit){MAX_CPU_SECONDS, MAX_CPU_SECONDS});
	catch_section_faults();
	elf_version(EV_CURRENT);
	if (!sandbox_enter(CHILD_SUPPLEMENT, DWARF_CHILD_MEMORY_BYTES))
		return false;
	errno = 0;

	Dwarf *dwarf = open_dwarf(CHILD_FILE, file_size);

	if (!dwarf)
		return false;
	if (supplement_size > 0)
		dwarf_setalt(dwarf, open_dwarf(CHILD_SUPPLEMENT, supplement_size));
	/* libdw takes some failures to allocate for a lack of data, and remembers them. */
	while (errno != ENOMEM &&
	       read(CHILD_SOCKET, &question, sizeof(question)) == sizeof(question)) {
		if (!find_answer(dwarf, &question, &answer) || errno == ENOMEM ||
		    write(CHILD_SOCKET, &answer, sizeof(answer)) < 0)
			return false;
	}
	return true;
}

/* Before main, so that every program that can start the child can also be it. */
__attribute__((constructor)) static void serve_if_named(void)
{
	if (!g_strcmp0(program_invocation_name, DWARF_CHILD_NAME))
		_exit(serve() ? EXIT_SUCCESS : EXIT_FAILURE);
}

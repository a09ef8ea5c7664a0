/* libdw is the reference for real files. */
#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "symbols/cfi.h"
#include "symbols/elf_file.h"
#include "testing.h"

static void check_register(Dwarf_Frame *frame, int number, const struct unwind_rule *rule)
{
	Dwarf_Op storage[3], *steps;
	size_t count;

	assert_int_equal(dwarf_frame_register(frame, number, storage, &steps, &count), 0);
	if (rule->kind == RULE_OFFSET)
		assert_int_equal(count > 1 ? steps[1].number : 0, rule->offset);
	else if (rule->kind == RULE_REGISTER)
		assert_int_equal(steps[0].number, rule->number);
	else if (number != USER_SP)
		assert_int_equal(count > 0, rule->kind == RULE_EXPRESSION);
}

static bool agrees_at(Dwarf_CFI *reference, const struct cfi *cfi, uint64_t address)
{
	struct unwind_rules rules;
	Dwarf_Frame *frame;
	Dwarf_Op *steps;
	size_t count;
	bool is_signal_frame;

	if (dwarf_cfi_addrframe(reference, address, &frame))
		return false;
	assert_true(cfi_rules_at(cfi, address, &rules));
	assert_int_equal(dwarf_frame_info(frame, NULL, NULL, &is_signal_frame),
			 rules.return_register);
	assert_int_equal(is_signal_frame, rules.is_signal_frame);
	assert_int_equal(dwarf_frame_cfa(frame, &steps, &count), 0);
	assert_int_equal(steps->atom == DW_OP_bregx, rules.frame_address.kind == RULE_REGISTER);
	if (steps->atom == DW_OP_bregx) {
		assert_int_equal(steps->number, rules.frame_address.number);
		assert_int_equal(steps->number2, rules.frame_address.offset);
	}
	for (int number = 0; number < USER_REG_COUNT; number++)
		check_register(frame, number, &rules.registers[number]);
	free(frame);
	return true;
}

static void check_library_of(const char *function)
{
	Dl_info library;
	GElf_Shdr rules, text;
	unsigned int agreed = 0;

	elf_version(EV_CURRENT);
	assert_true(dladdr(dlsym(RTLD_DEFAULT, function), &library));

	auto_close int file = open(library.dli_fname, O_RDONLY | O_CLOEXEC);
	Elf *elf = elf_begin(file, ELF_C_READ, NULL);
	const Elf_Data *data = elf_rawdata(elf_file_section(elf, ".eh_frame", &rules), NULL);
	struct cfi *cfi =
		cfi_new(g_memdup2(data->d_buf, data->d_size), data->d_size, rules.sh_addr);
	Dwarf_CFI *reference = dwarf_getcfi_elf(elf);

	assert_non_null(elf_file_section(elf, ".text", &text));
	for (uint64_t offset = 0; offset < text.sh_size; offset += 13)
		agreed += agrees_at(reference, cfi, text.sh_addr + offset);
	assert_true(agreed > text.sh_size / 13 / 2);
	dwarf_cfi_end(reference);
	cfi_free(cfi);
	elf_end(elf);
}

TEST(the_rules_of_real_libraries_are_those_of_libdw)
{
	check_library_of("gnu_get_libc_version");
	check_library_of("g_malloc");
	check_library_of("__asan_init");
}

/* One function, from 0x1000 to 0x1100, whose frame starts 8 bytes above the stack pointer. */
static bool has_rules(const char *instructions)
{
	static const uint8_t cie[] = {
		12, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0x78, USER_PC, DW_CFA_def_cfa, USER_SP, 8};
	const struct {
		uint32_t size, back_to_cie;
		uint64_t start, length;
	} fde = {20 + strlen(instructions), sizeof(cie) + 4, 0x1000, 0x100};
	GByteArray *table = g_byte_array_new();
	struct unwind_rules rules;

	g_byte_array_append(table, cie, sizeof(cie));
	g_byte_array_append(table, (const uint8_t *)&fde, sizeof(fde));
	g_byte_array_append(table, (const uint8_t *)instructions, strlen(instructions));

	size_t size = table->len;
	const struct cfi *cfi = scoped(cfi_new(g_byte_array_free(table, false), size, 0), cfi_free);

	assert_false(cfi_rules_at(cfi, 0x1100, &rules));
	return cfi_rules_at(cfi, 0x10ff, &rules) && rules.frame_address.offset == 8;
}

TEST(rules_that_would_cost_libdw_gigabytes_cost_nothing)
{
	/* DW_CFA_undefined for register 2^28 - 1, and DW_CFA_remember_state. */
	assert_true(has_rules("\x07\xff\xff\xff\x7f\x0a\x0a"));
	assert_false(has_rules(repeated("\x0a", 100000)));
}

TEST(damaged_rules_are_none)
{
	assert_false(has_rules("\x0b"));
	assert_false(has_rules("\x0f\x7f"));
	assert_false(has_rules("\x0e\xff"));
	assert_false(has_rules("\x3f"));
}

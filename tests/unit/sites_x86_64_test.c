#include "cacheline/sites.h"

#include "sites_text.h"

#define PC 0x400100

static const struct user_regs REGS = {.value = {[USER_AX] = 0xa000,
						[USER_DX] = 3,
						[USER_SI] = 0x5000,
						[USER_DI] = 0xd000,
						[USER_FP] = 0x7040,
						[USER_SP] = 0x7000,
						[USER_R10] = 0x100,
						[USER_R12] = 0}};

/* Hexadecimal bytes, with "|" at the tick. Other code comes before and after. */
static struct code_excerpt code_of(const char *text)
{
	struct code_excerpt code = {.pc = PC};

	while (code.size < 24)
		code.bytes[code.size++] = 0xcc;
	for (; *text; text++) {
		if (*text == '|')
			code.before = code.size;
		else if (*text != ' ' && text++)
			code.bytes[code.size++] =
				g_ascii_xdigit_value(text[-1]) << 4 | g_ascii_xdigit_value(text[0]);
	}
	code.bytes[code.size++] = 0xc3;
	return code;
}

static const char *accesses(const char *text)
{
	const struct code_excerpt code = code_of(text);

	return site_text(site_decode(&code, &REGS), &REGS, REGS.value[USER_FP] - 8);
}

TEST(a_plain_increment_is_one_written_place)
{
	/* mov rax, [rdi]; add rax, 1; mov [rdi], rax */
	assert_text(accesses("488b07 | 4883c001 488907"), "d000/8w");
}

TEST(an_atomic_on_a_variable_is_found_from_the_program_counter)
{
	/* lock add qword [rip+0x100], 1 */
	assert_text(accesses("f0 488305 00010000 01 | 90"), "400200/8w!");
}

TEST(a_volatile_store_is_found_from_the_fence_after_it)
{
	/* mov [r12+r10*8+0x10], eax; lock add dword [rsp-0x40], 0 */
	assert_text(accesses("438944d410 f0834424c000 | 90"), "810/4w");
}

TEST(a_register_that_was_overwritten_gives_no_address)
{
	/* mov rax, [rax+8], and then the same after the tick, before mov rcx, [rax] */
	assert_text(accesses("488b4008 | 90"), "");
	assert_text(accesses("90 | 488b4008 488b08"), "a008/8");
}

TEST(unoptimised_code_has_its_pointer_in_a_variable)
{
	/* mov rax, [rbp-8]; mov rax, [rax+8] */
	assert_text(accesses("488b45f8 488b4008 | 90"), "bee8/8");
	/* lea rax, [rip+0x100]; mov rax, [rax+rdx*8] */
	assert_text(accesses("488d05 00010000 488b04d0 | 90"), "400214/8");
}

TEST(what_cannot_be_shared_or_is_no_access_is_left_out)
{
	/* mov rcx, [rsp+8]; mov rcx, [rbp-16]; mov rcx, fs:[rdi]; lea rcx, [rdi]; nop [rax] */
	assert_text(accesses("488b4c2408 488b4df0 64488b0f | 488d0f 0f1f00"), "");
}

TEST(a_spin_is_no_stall)
{
	/* pause; cmp dword [rdi], 0 */
	assert_text(accesses("f390 | 833f00"), "");
}

TEST(nothing_is_taken_from_across_a_call)
{
	/* mov rcx, [rdi]; call; | call; mov rcx, [rsi] */
	assert_text(accesses("488b0f e800000000 | e800000000 488b0e"), "");
}

TEST(hotspots_search_of_interfaces_leads_to_the_class)
{
	/* mov rdi, [rsi+0x28]; mov ecx, [rdi]; add rdi, 8; test; repne scasq; jne; mov [rsi+0x20],
	 * rax */
	assert_text(accesses("488b7e28 8b0f 4883c708 4885c0 f248af | 7504 48894620"),
		    "5020/8w? 5028/8?");
}

TEST(the_end_of_a_long_instruction_is_not_taken_for_a_short_one)
{
	/* The constant ends in the bytes of mov ecx, [rdi]. */
	const struct code_excerpt code = code_of("48c74610 00008b0f | 90");

	assert_text(accesses("48c74610 00008b0f | 90"), "5010/8w");
	assert_int_equal(site_previous_store(&code, &REGS).pc, PC - 8);
}

TEST(a_store_gives_the_register_that_it_wrote)
{
	const struct code_excerpt code = code_of("48894620 | 90");

	assert_int_equal(site_previous_store(&code, &REGS).value, 0xa000);
}

TEST(any_bytes_give_a_site_that_bpf_can_use)
{
	GRand *random = seeded_random(6);

	for (int round = 0; round < 3000; round++) {
		struct code_excerpt code = {
			PC, g_rand_int_range(random, 0, CODE_BYTES_BEFORE + 1), 0, {0}};

		code.size = code.before + g_rand_int_range(random, 0, CODE_BYTES_AFTER + 1);
		for (size_t i = 0; i < code.size; i++)
			code.bytes[i] = g_rand_int(random);

		const struct line_site site = site_decode(&code, &REGS);

		assert_in_range(site.count, 0, SITE_OPERANDS);
		assert_in_range(site_previous_store(&code, &REGS).pc, PC - 15, PC);
		for (int i = 0; i < site.count; i++)
			assert_true(site.operands[i].base < USER_PC ||
				    site.operands[i].base == NO_REGISTER);
	}
}

static struct site_operand first_operand(const char *text)
{
	const struct code_excerpt code = code_of(text);

	return site_decode(&code, &REGS).operands[0];
}

TEST(a_load_that_is_compared_is_told_from_one_that_is_used)
{
	/* mov rcx, [rdi]; cmp rcx, rdx. cmp dword [rdi], 0. mov rcx, [rdi]; add rax, rcx; cmp rsi,
	 * rdx */
	assert_true(first_operand("488b0f | 4839d1").is_tested);
	assert_true(first_operand("833f00 | 90").is_tested);
	assert_false(first_operand("488b0f | 4801c8 4839d6").is_tested);
}

TEST(only_a_store_that_is_still_to_come_has_its_register)
{
	assert_int_equal(first_operand("90 | 7504 48894620").to_store, USER_AX);
	assert_int_equal(first_operand("7504 48894620 | 90").to_store, NO_REGISTER);
}

/* The accesses around a tick on arm64, on assembled code. It runs on any processor. */
#include "cacheline/sites.h"

#include "sites_text.h"

#define PC 0x400100

static const struct user_regs REGS = {
	.value = {0xa000, 0xd000, 3, [4] = 0x5000, [8] = 0xd010, [USER_SP] = 0x7000}};

/* Instructions in hexadecimal, with "|" at the tick. Undefined ones come before and after. */
static struct line_site site_of(const char *text)
{
	struct code_excerpt code = {.pc = PC, .size = 8};

	for (char *rest = (char *)text; *rest; rest += strspn(rest, " |")) {
		uint32_t word = g_ascii_strtoull(rest, &rest, 16);

		memcpy(code.bytes + code.size, &word, sizeof(word));
		code.size += sizeof(word);
		if (g_str_has_prefix(rest, " |"))
			code.before = code.size;
	}
	return site_decode(&code, &REGS);
}

static const char *accesses(const char *text)
{
	return site_text(site_of(text), &REGS, REGS.value[USER_SP] + 8);
}

TEST(a_load_and_a_store_are_one_written_place)
{
	/* ldr x0, [x1]; add x0, x0, 1; str x0, [x1] */
	assert_text(accesses("f9400020 | 91000400 f9000020"), "d000/8w");
}

TEST(both_kinds_of_atomic_write)
{
	/* ldaddal w0, w0, [x1]; ret */
	assert_text(accesses("b8e00020 | d65f03c0"), "d000/4w!");
	/* ldaxr x0, [x1]; add; stlxr w3, x0, [x1]; cbnz */
	assert_text(accesses("c85ffc20 | 91000400 c803fc20 35ffffa3"), "d000/8w!");
}

TEST(an_overwritten_base_is_known_only_if_it_was_a_constant_or_a_variable)
{
	/* ldr x1, [x1, 8] */
	assert_text(accesses("f9400421 | d503201f"), "");
	/* adrp x0; add x0, x0, 0x40; ldr x0, [x0] */
	assert_text(accesses("b0000000 91010000 f9400000 | d503201f"), "401040/8");
	/* ldr x0, [sp, 8]; ldr x0, [x0, 8] */
	assert_text(accesses("f94007e0 f9400400 | d503201f"), "bee8/8");
}

TEST(an_index_is_scaled_and_a_prefetch_is_no_access)
{
	/* prfm [x1]; ldr w0, [x1, x2, lsl 2] */
	assert_text(accesses("f9800020 | b8627820"), "d00c/4");
}

TEST(a_volatile_field_is_found_from_its_object)
{
	/* add x8, x1, 16; stlr x0, [x8] */
	const struct line_site site = site_of("91004028 c89ffd00 | d503201f");

	assert_int_equal(site.operands[0].base, 1);
	assert_int_equal(site.operands[0].displacement, 16);
}

TEST(a_spin_is_no_stall_and_a_poll_is_marked)
{
	/* yield, or isb; ldar w0, [x1]; cmp w0, 1, or cbz w0 */
	assert_text(accesses("d503203f | 88dffc20"), "");
	assert_text(accesses("88dffc20 | d5033fdf"), "");
	assert_true(site_of("88dffc20 | 7100041f").operands[0].is_tested);
	assert_true(site_of("88dffc20 | 34ffffe0").operands[0].is_tested);
	assert_false(site_of("88dffc20 | 91000400").operands[0].is_tested);
}

/* HotSpot's check against the cache at 32, its search of the list at 40, and its store of x0. */
static bool is_bound_to_store(int tick)
{
	const char *check =
		"f940108a eb00015f 540001a0 f9401485 b94000a2 910020a5 eb3f63ff b40000c2 "
		"f84084a8 eb08001f 54000060 d1000442 b5ffff82 54000041 f9001080";
	int split = tick * (int)strlen("f940108a ");
	const struct line_site site = site_of(text_of("%.*s| %s", split, check, check + split));

	for (int i = 0; i < site.count; i++)
		if (site.operands[i].writes && site.operands[i].base == 4 &&
		    site.operands[i].displacement == 32 && site.operands[i].to_store == 0)
			return true;
	return false;
}

TEST(only_a_tick_in_the_search_of_interfaces_leads_to_the_store)
{
	for (int tick = 1; tick < 15; tick++)
		assert_int_equal(is_bound_to_store(tick), tick >= 3);
}

TEST(any_code_gives_a_site_that_bpf_can_use)
{
	GRand *random = seeded_random(6);

	for (int round = 0; round < 3000; round++) {
		struct code_excerpt code = {PC, round % (CODE_BYTES_BEFORE + 1), .size = 0};

		while (code.size < code.before + round % CODE_BYTES_AFTER)
			code.bytes[code.size++] = g_rand_int(random);

		const struct line_site site = site_decode(&code, &REGS);

		assert_true(site.count <= SITE_OPERANDS);
		for (int i = 0; i < site.count; i++)
			assert_in_range(site.operands[i].size, 1, LINE_BYTES);
	}
}

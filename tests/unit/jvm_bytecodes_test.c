#include "runtime/jvm/bytecodes.h"
#include "testing.h"

/* "BCI:OPCODE:OPERAND" for each instruction. */
static const char *decoded(const uint8_t *code, size_t size)
{
	g_autoptr(GArray) instructions = jvm_decode_instructions(code, size);
	GString *text = g_string_new(NULL);

	for_each_element(const struct instruction, one, instructions)
		g_string_append_printf(text, "%s%d:%d:%d", text->len ? " " : "", one->bci,
				       one->opcode, one->operand);
	return scoped(g_string_free(text, false), g_free);
}

#define DECODED(...) decoded((const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

TEST(the_interpreters_own_opcodes_read_as_those_that_they_replaced)
{
	assert_text(DECODED(42, 180, 2, 1, 182, 7, 0), "0:25:0 1:180:258 4:182:7");
	assert_text(DECODED(222, 203, 2, 1, 227, 7, 0), "0:25:0 1:180:258 4:182:7");
}

TEST(every_small_int_is_one_kind_of_instruction)
{
	assert_text(DECODED(5, 16, 0xff, 17, 1, 0), "0:17:2 1:17:-1 3:17:256");
}

TEST(a_switch_is_as_long_as_its_table)
{
	assert_text(DECODED(0, 170, 0, 0, 0, 0, 0, 9, 0, 0, 0, 4, 0, 0, 0, 4, 0, 0, 0, 9, 177),
		    "0:0:0 1:170:0 20:177:0");
	assert_text(DECODED(171, 0, 0, 0, 0, 0, 0, 9, 0, 0, 0, 0, 177), "0:171:0 12:177:0");
}

TEST(decoding_ends_at_what_is_no_instruction)
{
	assert_text(DECODED(0, 182, 1), "0:0:0");
	assert_text(DECODED(0, 202, 0), "0:0:0");
	assert_text(DECODED(171, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 0xff, 0xf0, 177), "");
}

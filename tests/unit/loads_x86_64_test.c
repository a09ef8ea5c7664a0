/* What a function would read, from its machine code. */
#include "ruby_heap.h"
#include "symbols/loads.h"

static const GArray *loads_of(const uint8_t *code, size_t size, uint64_t global)
{
	remote_addr function = heap_block(128);

	memcpy((void *)function, code, size);
	heap_put(function + 64, global);
	return scoped(function_loads(own_process(), function), g_array_unref);
}

TEST(loads_are_followed_from_a_global_past_a_branch)
{
	static const uint8_t code[] = {
		0xf3, 0x0f, 0x1e, 0xfa,		 /* endbr64 */
		0x48, 0x8d, 0x05, 53,	0, 0, 0, /* lea global(%rip),%rax */
		0x48, 0x8b, 0x10,		 /* mov (%rax),%rdx */
		0x74, 0x10,			 /* je */
		0x0f, 0xb6, 0x42, 0x08,		 /* movzbl 8(%rdx),%eax */
		0xc3,
	};
	remote_addr structure = HEAP_WORDS(0, 0x20);
	const GArray *loads = loads_of(code, sizeof(code), structure);

	assert_int_equal(loads->len, 2);
	assert_int_equal(g_array_index(loads, struct load, 0).value, structure);
	assert_int_equal(g_array_index(loads, struct load, 1).address, structure + 8);
}

TEST(endless_and_unreadable_code_gives_no_loads)
{
	static const uint8_t jump_to_itself[] = {0xeb, 0xfe};
	const GArray *none = scoped(function_loads(own_process(), UNMAPPED), g_array_unref);

	assert_int_equal(loads_of(jump_to_itself, sizeof(jump_to_itself), 0)->len, 0);
	assert_int_equal(none->len, 0);
}

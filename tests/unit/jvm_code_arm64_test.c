/* HotSpot's generated code on arm64, assembled. It runs on any processor. */
#include "runtime/jvm/code_graph.h"
#include "runtime/jvm/frame_exits.h"
#include "testing.h"

#define SP 0x70000
#define LINK 0x401234
#define CAPACITY 1024
/* Room for what is read before a call. */
#define PADDING 4

/* nop; two that touch the stack ahead; paciaz; sub sp, sp, 48; stp fp, lr, [sp, 32] */
#define PROLOGUE "d503201f d14053e9 f900013f d503231f d100c3ff a9027bfd "
/* ldp fp, lr, [sp, 32]; add sp, sp, 48; three that poll for a safepoint; ret */
#define EPILOGUE "a9427bfd 9100c3ff f941a388 eb2863ff 54000048 d65f03c0 "
#define LOAD "f9400020 "
#define LOOP "17ffffff "

/* The code is in this process's own memory. */
static struct code_blob *method_of(const char *hex, uint32_t frame_bytes, int prologue)
{
	uint32_t *code = scoped(g_new0(uint32_t, CAPACITY), g_free) + PADDING, *next = code;
	struct code_blob *blob = scoped(g_new0(struct code_blob, 1), g_free);

	for (char *rest = (char *)hex; *rest; rest += *rest == ' ')
		*next++ = g_ascii_strtoull(rest, &rest, 16);
	*blob = (struct code_blob){.code = (uintptr_t)code,
				   .end = (uintptr_t)next,
				   .frame_bytes = frame_bytes,
				   .frame_complete = (uintptr_t)(code + prologue)};
	return blob;
}

static remote_addr address_in(const struct code_blob *blob, int instruction)
{
	return blob->code + instruction * sizeof(uint32_t);
}

static struct unwind_state state_at(const struct code_blob *blob, int instruction)
{
	return (struct unwind_state){{[USER_PC] = address_in(blob, instruction),
				      [USER_SP] = SP,
				      [USER_LR] = LINK,
				      [8] = 8176},
				     .interrupted = true};
}

/* How far up the caller's stack begins, and where the return address is. */
static const char *describe(struct frame_exit way)
{
	if (!way.top)
		return "lost";
	assert_int_equal(way.restores_fp, !way.pc);
	return text_of("%d %s", (int)(way.top - SP), way.pc ? "lr" : "stack");
}

static const char *way_out(const struct code_blob *blob, int instruction)
{
	const struct unwind_state state = state_at(blob, instruction);

	return describe(exit_from_method(own_process(), blob, &state));
}

static void check_each(const struct code_blob *blob, const char *ways)
{
	g_auto(GStrv) expected = g_strsplit(ways, ",", -1);

	assert_int_equal(address_in(blob, (int)g_strv_length(expected)), blob->end);
	for (int i = 0; expected[i]; i++)
		assert_text(way_out(blob, i), expected[i]);
}

TEST(a_small_frame_is_left_from_every_instruction)
{
	check_each(method_of(PROLOGUE LOAD EPILOGUE, 48, 6),
		   "0 lr,0 lr,0 lr,0 lr,0 lr,48 lr,48 stack,48 stack,48 lr,0 lr,0 lr,0 lr,0 lr");
}

TEST(a_large_frame_stores_its_record_first)
{
	/* stp fp, lr, [sp, -16]!; mov x8, 8176; sub sp, sp, x8; nop; and the reverse */
	check_each(method_of("a9bf7bfd d283fe08 cb2863ff d503201f d283fe08 8b2863ff a8c17bfd "
			     "d65f03c0",
			     8192, 3),
		   "0 lr,16 stack,16 stack,8192 stack,8192 stack,8192 stack,16 stack,0 lr");
}

TEST(an_epilogue_at_the_end_of_what_is_read_changes_nothing)
{
	for (size_t length = 36; length < 52; length++)
		assert_text(
			way_out(method_of(text_of("%s" EPILOGUE, repeated(LOAD, length)), 48, 0),
				0),
			"48 stack");
}

TEST(what_a_body_has_pushed_is_passed)
{
	/* stp x1, x2, [sp, -16]!; bl; ldr x1, [sp], 16 */
	const struct code_blob *blob = method_of("a9bf0be1 94000100 f84107e1 " LOOP, 48, 0);

	check_each(blob, "48 stack,64 stack,64 stack,48 stack");
	assert_int_equal(pushed_for_call(own_process(), blob, address_in(blob, 2)), 16);
}

TEST(an_epilogue_after_a_leaf_call_is_no_push)
{
	const struct code_blob *blob = method_of(EPILOGUE, 48, 0);

	assert_int_equal(pushed_for_call(own_process(), blob, blob->code), 0);
	/* JDK 8 to 11 push the return address, and so continue with add sp, sp, 16. */
	blob = method_of("910043ff " EPILOGUE, 48, 0);
	assert_int_equal(pushed_for_call(own_process(), blob, blob->code), 16);
}

TEST(a_return_after_a_call_says_nothing_of_the_link_register)
{
	assert_text(way_out(method_of("94000100 d65f03c0", 48, 0), 0), "48 stack");
}

TEST(a_jump_out_is_followed_only_from_before_the_epilogue)
{
	check_each(method_of("a9427bfd 9100c3ff 14001000", 48, 0), "48 stack,lost,lost");
}

TEST(a_loops_entry_has_its_own_prologue)
{
	struct code_blob *blob = method_of(LOAD PROLOGUE LOAD LOAD LOOP, 48, 0);

	blob->loop_entry = address_in(blob, 1);
	assert_text(way_out(blob, 5), "0 lr");
	assert_text(way_out(blob, 6), "48 lr");
	assert_text(way_out(blob, 7), "48 stack");
}

TEST(a_call_is_found_however_far_it_goes)
{
	/* bl to a trampoline, which is ldr x8; br x8; and its target */
	const struct code_blob *near =
		method_of("94000001 58000048 d61f0100 00005678 0000007f", 0, 0);
	/* mov and two of movk; blr x8 */
	const struct code_blob *far = method_of("d2824688 f2a00ac8 f2c00fe8 d63f0100", 0, 0);

	assert_int_equal(direct_call_target(own_process(), address_in(near, 1)), 0x7f00005678);
	assert_int_equal(direct_call_target(own_process(), far->end), 0x7f00561234);
	assert_int_equal(direct_call_target(own_process(), address_in(far, 3)), 0);
}

static bool read_record(void *saved, remote_addr address, uint64_t *out)
{
	*out = *(remote_addr *)saved;
	return address == SP + 24;
}

TEST(a_stub_is_left_only_towards_a_call_of_it)
{
	/* bl; then the stub: stp x0, x2, [sp, -32]!; a load; ldp x0, x2, [sp], 32; ret */
	struct code_blob *stub = method_of("94000001 a9be0be0 " LOAD "a8c20be0 d65f03c0", 0, 0);
	struct unwind_state state = state_at(stub, 2);
	remote_addr saved = 0;
	const struct stack_reader stack = {read_record, &saved};

	state.regs[USER_FP] = SP + 16;
	assert_text(describe(exit_from_stub(own_process(), stub, &state, stack)), "lost");
	state.regs[USER_LR] = address_in(stub, 1);
	assert_text(describe(exit_from_stub(own_process(), stub, &state, stack)), "32 lr");
	saved = address_in(stub, 1) | 0x5bULL << 48;
	assert_text(describe(exit_from_stub(own_process(), stub, &state, stack)), "32 stack");
}

TEST(a_jump_that_sets_the_link_register_is_a_call)
{
	/* cbz x0, 8; ret; adr lr, the ret - 4; b far; brk */
	const uint32_t code[] = {0xb4000040, 0xd65f03c0, 0x10ffffde, 0x14001000, 0xd4200020};
	struct node nodes[sizeof(code)];
	g_autoptr(GArray) calls = array_new(sizeof(struct call), NULL);

	for (size_t at = 0; at < sizeof(code); at++)
		nodes[at] = (struct node){NOWHERE, .target = NOWHERE};
	graph_decode(&(struct graph){nodes, sizeof(code), calls}, (const uint8_t *)code, LINK);
	assert_int_equal(nodes[0].next, 4);
	assert_int_equal(nodes[0].target, 8);
	assert_int_equal(nodes[4].next, NOWHERE);
	assert_int_equal(nodes[12].next, 0);
	assert_int_equal(nodes[16].next, NOWHERE);
	assert_int_equal(calls->len, 1);
	assert_int_equal(g_array_index(calls, struct call, 0).end, 0);
	assert_int_equal(g_array_index(calls, struct call, 0).target, LINK + 12 + 0x4000);
}

TEST(any_code_is_read_within_bounds)
{
	GRand *random = seeded_random(24);
	struct code_blob *blob = method_of(repeated(LOAD, 64), 48, 8);
	uint32_t *code = (uint32_t *)(uintptr_t)blob->code;

	for (int round = 0; round < 2000; round++) {
		for (int i = 0; i < 64; i++)
			code[i] = g_rand_int(random);
		way_out(blob, round % 64);
		assert_true(pushed_for_call(own_process(), blob, blob->code) <=
			    MAX_STUB_FRAME_BYTES);
	}
}

/*
 * A tick lands at the instruction that stalled, or soon after it. An address is often computed just
 * before its use, and a load may have overwritten it. So the tick's neighbours count.
 */
#include "cacheline/sites.h"

#include <string.h>

#include "symbols/instruction_arm64.h"

#define NEAR_BEFORE 4
#define NEAR_AFTER 3
/*
 * Spans HotSpot's search of a class's interfaces, from its first load to its store. With more, a
 * tick at a check that the cache answers would seem to be on its way to that store.
 */
#define REACH 12
#define TEST_REACH 4
#define WORD 8

/* Number REACH is the tick's, and has yet to run. */
struct window {
	uint32_t words[2 * REACH];
	struct instruction_arm64 all[2 * REACH];
	int first, end;
};

/* yield, wfe, isb and sb. Time at one of these is a spin, and no stall. */
static bool is_pause(uint32_t word)
{
	return word == 0xd503203f || word == 0xd503205f || word == 0xd5033fdf || word == 0xd50330ff;
}

/* False where control does not simply pass through. */
static bool decode_at(const struct code_excerpt *code, struct window *window, int at)
{
	int64_t distance = (int64_t)(at - REACH) * INSTRUCTION_BYTES;
	size_t offset = code->before + distance;

	if (offset > code->size || code->size - offset < INSTRUCTION_BYTES)
		return false;
	memcpy(&window->words[at], code->bytes + offset, INSTRUCTION_BYTES);
	window->all[at] = arm64_decode(window->words[at], code->pc + distance);
	switch (window->all[at].operation) {
	case OPERATION_TRAP:
	case OPERATION_SYSTEM_CALL:
	case OPERATION_JUMP:
	case OPERATION_CALL:
	case OPERATION_RETURN:
		return false;
	default:
		return !is_pause(window->words[at]);
	}
}

static void fill_window(const struct code_excerpt *code, struct window *window)
{
	*window = (struct window){.first = REACH, .end = REACH};
	while (window->first && decode_at(code, window, window->first - 1))
		window->first--;
	while (window->end < 2 * REACH && decode_at(code, window, window->end))
		window->end++;
	if (is_pause(window->words[REACH - 1]) || is_pause(window->words[REACH]))
		window->first = window->end = REACH;
}

/* The last instruction from `first` to just before `end` that changes a register, or -1. */
static int last_writer(const struct window *window, int first, int end, uint8_t number)
{
	while (--end >= first)
		if (window->all[end].written >> number & 1)
			return end;
	return -1;
}

/* True if the register is the same before instruction `at` as at the tick. */
static bool is_kept(const struct window *window, int at, uint8_t number)
{
	return last_writer(window, MIN(at, REACH), MAX(at, REACH), number) < 0;
}

static void displace(struct site_operand *operand, uint64_t amount)
{
	operand->displacement = (int64_t)((uint64_t)operand->displacement + amount);
}

/* NOLINTBEGIN(misc-no-recursion): each step goes to an earlier instruction of the window */

/* Gives what a register holds before instruction `at`, as the place that it points to. */
static bool trace(const struct window *window, int at, uint8_t number, struct site_operand *out)
{
	*out = (struct site_operand){.base = NO_REGISTER, .index = NO_REGISTER};
	if (number >= ARM64_REGISTERS)
		return true;
	if (is_kept(window, at, number)) {
		out->base = number;
		return true;
	}
	at = last_writer(window, window->first, at, number);

	const struct instruction_arm64 *writer = at < 0 ? NULL : &window->all[at];

	if (!writer || writer->target != number || writer->index != ARM64_NONE ||
	    (writer->size != WORD && writer->operation != OPERATION_SET))
		return false;
	if (writer->operation == OPERATION_INSERT) {
		if (!trace(window, at, number, out) || out->base != NO_REGISTER || out->is_indirect)
			return false;
		out->displacement &= (int64_t) ~(0xffffULL << writer->shift);
		displace(out, writer->value << writer->shift);
		return true;
	}
	if (writer->moves_base || !trace(window, at, writer->base, out))
		return false;
	displace(out, writer->value);
	if (writer->operation == OPERATION_SET || writer->operation == OPERATION_ADD)
		return true;
	/* A variable, or the table of globals. Any other load may be a list's next. */
	if (writer->operation != OPERATION_LOAD || out->is_indirect ||
	    (out->base != USER_FP && out->base != USER_SP && out->base != NO_REGISTER))
		return false;
	out->is_indirect = true;
	out->slot = out->displacement;
	out->displacement = 0;
	return true;
}

/* NOLINTEND(misc-no-recursion) */

/* An atomic access takes no offset, so one is added first. An object is named by its start. */
static void prefer_object(const struct window *window, int at, const struct user_regs *regs,
			  struct site_operand *place)
{
	uint8_t base = window->all[at].base;
	int found = place->base == base && !place->is_indirect && at <= REACH
			    ? last_writer(window, window->first, at, base)
			    : -1;
	const struct instruction_arm64 *add = found < 0 ? NULL : &window->all[found];

	if (add && add->operation == OPERATION_ADD && add->index == ARM64_NONE &&
	    add->base < ARM64_REGISTERS && is_kept(window, found, add->base) &&
	    regs->value[add->base] + add->value == regs->value[base]) {
		place->base = add->base;
		displace(place, add->value);
	}
}

/* A subtraction or an AND that only sets the flags, with that register on either side. */
static bool compares(uint32_t word, uint8_t number)
{
	bool has_constant = (word & 0x7f80001f) == 0x7100001f || (word & 0x7f80001f) == 0x7200001f;
	bool has_register = (word & 0x7f00001f) == 0x6b00001f || (word & 0x7f00001f) == 0x6a00001f;

	return ((has_constant || has_register) && (word >> 5 & 31) == number) ||
	       (has_register && (word >> 16 & 31) == number);
}

static bool is_tested(const struct window *window, int at)
{
	uint8_t loaded = window->all[at].target;

	if (window->all[at].operation != OPERATION_LOAD || loaded >= ARM64_REGISTERS)
		return false;
	for (int next = at + 1; next < MIN(window->end, at + 1 + TEST_REACH); next++)
		if (compares(window->words[next], loaded) ||
		    (window->all[next].operation == OPERATION_BRANCH &&
		     window->all[next].target == loaded))
			return true;
	return false;
}

static uint8_t register_to_store(const struct window *window, int at)
{
	const struct instruction_arm64 *store = &window->all[at];

	return store->operation == OPERATION_STORE && store->size == WORD && at >= REACH &&
			       store->target < ARM64_SP && is_kept(window, at, store->target)
		       ? store->target
		       : NO_REGISTER;
}

static bool is_close(const struct window *window, int at)
{
	for (int i = REACH; i < at; i++)
		if (window->all[i].operation == OPERATION_BRANCH)
			return false;
	return at >= REACH - NEAR_BEFORE && at < REACH + NEAR_AFTER;
}

static bool locate(const struct window *window, int at, const struct user_regs *regs,
		   struct site_operand *out)
{
	const struct instruction_arm64 *access = &window->all[at];
	struct site_operand index;

	if (!trace(window, at, access->base, out) || !trace(window, at, access->index, &index) ||
	    index.is_indirect)
		return false;
	prefer_object(window, at, regs, out);
	out->index = index.base;
	out->scale = access->index == ARM64_NONE ? 0 : 1U << access->shift;
	displace(out, (access->moves_base_last ? 0 : access->value) +
			      (uint64_t)index.displacement * out->scale);
	return true;
}

static bool describe_access(const struct window *window, int at, const struct user_regs *regs,
			    struct site_operand *out)
{
	const struct instruction_arm64 *access = &window->all[at];
	bool is_atomic = access->operation == OPERATION_ATOMIC;
	bool writes = is_atomic || access->operation == OPERATION_STORE;

	if (at < window->first || at >= window->end ||
	    (!writes && access->operation != OPERATION_LOAD) || !locate(window, at, regs, out))
		return false;
	out->size = access->size * (!is_atomic && access->second != ARM64_NONE ? 2 : 1);
	out->writes = writes;
	out->is_atomic = access->atomic != ATOMIC_NONE;
	out->is_tested = is_tested(window, at);
	out->is_near = is_close(window, at);
	out->to_store = register_to_store(window, at);
	/* A stack is unwound from there, with the tick's registers. */
	if (is_kept(window, at, ARM64_SP) && is_kept(window, at, ARM64_FP) &&
	    is_kept(window, at, ARM64_LR))
		out->distance = (int8_t)((at - REACH) * INSTRUCTION_BYTES);
	return true;
}

/*
 * The next store may be to a type check's cache. With no watchpoints nothing else shows its value,
 * so it is kept even if the site is full, or has merged it with a load of the same place.
 */
static void keep_next_store(struct line_site *site, const struct window *window,
			    const struct user_regs *regs)
{
	struct site_operand store;
	int at = REACH;

	while (at < window->end &&
	       (register_to_store(window, at) == NO_REGISTER || window->all[at].base == ARM64_SP))
		at++;
	if (at == window->end || !describe_access(window, at, regs, &store) || store.is_atomic)
		return;
	for (int i = 0; i < site->count; i++)
		if (site->operands[i].to_store == store.to_store)
			return;
	store.is_near = false;
	site->count = MIN(site->count + 1, SITE_OPERANDS);
	site->operands[site->count - 1] = store;
}

struct line_site site_decode(const struct code_excerpt *code, const struct user_regs *regs)
{
	struct line_site site = {0};
	struct site_operand operand;
	struct window window;

	fill_window(code, &window);
	for (int i = 0; i < 2 * REACH; i++)
		if (describe_access(&window, i % 2 ? REACH - 1 - i / 2 : REACH + i / 2, regs,
				    &operand))
			site_add(&site, operand, regs);
	keep_next_store(&site, &window, regs);
	return site;
}

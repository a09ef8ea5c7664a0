#include "runtime/go/ops.h"

#include <string.h>

#include "symbols/instruction_x86_64.h"

#define MAX_FUNCTION_BYTES (128 << 10)
/* 10 MiB. */
#define MAX_KEPT_OPS 250000UL
#define READER_COUNT_OFFSET 16
#define MAX_OPS_FROM_RESULT 3
/* Enough to save every register. */
#define MAX_OPS_TO_TURN 64

struct go_code {
	struct go_functions *functions;
	GHashTable *ops; /* by function */
	size_t op_count;
	GArray *no_ops;
};

struct lock_call go_lock_call(const char *function)
{
	static const struct {
		const char *name;
		struct lock_call call;
	} calls[] = {
		{"Mutex).Lock", {LOCK_TAKE, false}},
		{"Mutex).TryLock", {LOCK_TRY, false}},
		{"Mutex).Unlock", {LOCK_RELEASE, false}},
		{"RWMutex).Lock", {LOCK_TAKE, false}},
		{"RWMutex).TryLock", {LOCK_TRY, false}},
		{"RWMutex).Unlock", {LOCK_RELEASE, false}},
		{"RWMutex).RLock", {LOCK_TAKE, true}},
		{"RWMutex).TryRLock", {LOCK_TRY, true}},
		{"RWMutex).RUnlock", {LOCK_RELEASE, true}},
		{"rlocker).Lock", {LOCK_TAKE, true}},
		{"rlocker).Unlock", {LOCK_RELEASE, true}},
	};

	function += g_str_has_prefix(function, "internal/") ? strlen("internal/") : 0;
	for (size_t i = 0; g_str_has_prefix(function, "sync.(*") && i < G_N_ELEMENTS(calls); i++)
		if (g_str_equal(function + strlen("sync.(*"), calls[i].name))
			return calls[i].call;
	return (struct lock_call){0};
}

enum callee_kind go_callee_kind(const char *function)
{
	static const char *const ending[] = {
		"runtime.panic",  "runtime.goPanic", "runtime.gopanic",	  "runtime.throw",
		"runtime.fatal",  "runtime.Goexit",  "runtime.morestack", "runtime.gcWriteBarrier",
		"gcWriteBarrier", "runtime.wbMove",  "runtime.wbZero",	  NULL};
	static const char *const allocating[] = {"runtime.newobject", "runtime.mallocgc", NULL};
	static const char *const built_in[] = {"runtime.", "runtime/", "internal/", "sync.",
					       "sync/",	   "syscall.", "reflect.",  NULL};

	if (go_lock_call(function).action)
		return CALLEE_LOCK;
	if (has_any_prefix(function, ending) || g_str_equal(function, "runtime.block"))
		return CALLEE_ENDS_PATH;
	if (g_str_has_prefix(function, "runtime.duff"))
		return CALLEE_KEEPS_REGISTERS;
	if (has_any_prefix(function, allocating))
		return CALLEE_ALLOCATES;
	if (g_str_equal(function, "runtime.deferproc"))
		return CALLEE_DEFERS_CLOSURE;
	if (g_str_equal(function, "runtime.deferprocStack"))
		return CALLEE_DEFERS_RECORD;
	/* sync.Once's deferred Unlock is a closure of that package, and so is `mu.Unlock` as a
	 * value. */
	if (g_str_has_prefix(function, "sync.(*Once).doSlow.") ||
	    (g_str_has_prefix(function, "sync.") && g_str_has_suffix(function, "ock-fm")))
		return CALLEE_PROGRAM;
	return has_any_prefix(function, built_in) ? CALLEE_BUILT_IN : CALLEE_PROGRAM;
}

static int8_t register_number(ZydisRegister name)
{
	static const int8_t numbers[] = {USER_AX,  USER_CX,  USER_DX,  USER_BX, USER_SP,  USER_FP,
					 USER_SI,  USER_DI,  USER_R8,  USER_R9, USER_R10, USER_R11,
					 USER_R12, USER_R13, USER_R14, USER_R15};
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);

	if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
		return NO_REGISTER;
	return numbers[whole - ZYDIS_REGISTER_RAX];
}

static struct operand operand_of(const ZydisDecodedOperand *from, remote_addr next)
{
	uint8_t bytes = (uint8_t)(from->size / 8);

	switch (from->type) {
	case ZYDIS_OPERAND_TYPE_REGISTER:
		if (register_number(from->reg.value) == NO_REGISTER)
			return (struct operand){0};
		return (struct operand){OPERAND_REGISTER, bytes,
					.base = register_number(from->reg.value)};
	case ZYDIS_OPERAND_TYPE_IMMEDIATE:
		return (struct operand){OPERAND_NUMBER,
					.number = (int64_t)(from->imm.value.u +
							    (from->imm.is_relative ? next : 0))};
	case ZYDIS_OPERAND_TYPE_MEMORY:
		if (from->mem.segment == ZYDIS_REGISTER_FS)
			return (struct operand){0};
		return (struct operand){
			OPERAND_MEMORY,
			bytes,
			register_number(from->mem.base),
			register_number(from->mem.index),
			from->mem.scale,
			(int64_t)((uint64_t)from->mem.disp.value +
				  (from->mem.base == ZYDIS_REGISTER_RIP ? next : 0))};
	default:
		return (struct operand){0};
	}
}

static enum op_kind kind_of(const ZydisDecodedInstruction *header)
{
	static const struct {
		ZydisMnemonic mnemonic;
		enum op_kind kind;
	} kinds[] = {
		{ZYDIS_MNEMONIC_MOV, OP_MOVE},
		{ZYDIS_MNEMONIC_MOVZX, OP_MOVE},
		{ZYDIS_MNEMONIC_LEA, OP_ADDRESS},
		{ZYDIS_MNEMONIC_ADD, OP_ADD},
		{ZYDIS_MNEMONIC_SUB, OP_SUBTRACT},
		{ZYDIS_MNEMONIC_SHL, OP_SHIFT_LEFT},
		{ZYDIS_MNEMONIC_AND, OP_AND},
		{ZYDIS_MNEMONIC_OR, OP_OR},
		{ZYDIS_MNEMONIC_TEST, OP_TEST},
		{ZYDIS_MNEMONIC_PUSH, OP_PUSH},
		{ZYDIS_MNEMONIC_POP, OP_POP},
		{ZYDIS_MNEMONIC_CALL, OP_CALL},
		{ZYDIS_MNEMONIC_JMP, OP_JUMP},
		{ZYDIS_MNEMONIC_JZ, OP_BRANCH_IF_ZERO},
		{ZYDIS_MNEMONIC_JNZ, OP_BRANCH_UNLESS_ZERO},
		{ZYDIS_MNEMONIC_RET, OP_RETURN},
		{ZYDIS_MNEMONIC_INT3, OP_TRAP},
		{ZYDIS_MNEMONIC_UD2, OP_TRAP},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		if (kinds[i].mnemonic == header->mnemonic)
			return kinds[i].kind;
	return header->meta.category == ZYDIS_CATEGORY_COND_BR ? OP_BRANCH : OP_OTHER;
}

static struct op reduce(const struct go_function *function, const struct instruction *instruction,
			uint32_t offset)
{
	const ZydisDecodedInstruction *header = &instruction->header;
	const ZydisDecodedOperand *operands = instruction->operands;
	remote_addr next = function->entry + offset + header->length;
	struct op op = {offset, .kind = kind_of(header)};

	if (header->operand_count_visible > 0 &&
	    (op.kind != OP_OTHER || (operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)))
		op.to = operand_of(&operands[0], next);
	if (header->operand_count_visible > 1)
		op.from = operand_of(&operands[1], next);
	for (int i = 0; i < header->operand_count; i++) {
		const struct operand operand = operand_of(&operands[i], next);

		if (operand.kind == OPERAND_REGISTER && operand.base >= 0 &&
		    (operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
			op.spoiled |= 1 << operand.base;
	}
	if (header->mnemonic == ZYDIS_MNEMONIC_XOR && op.to.kind == OPERAND_REGISTER &&
	    op.from.kind == OPERAND_REGISTER && op.to.base == op.from.base) {
		op.kind = OP_MOVE;
		op.from = (struct operand){.kind = OPERAND_NUMBER};
	}
	if (header->attributes & ZYDIS_ATTRIB_HAS_LOCK)
		op.kind = OP_ATOMIC;
	return op;
}

static const char *callee_name(struct go_code *code, const struct op *op)
{
	const struct go_function *callee = op->kind == OP_CALL && op->to.kind == OPERAND_NUMBER
						   ? go_function_at(code->functions, op->to.number)
						   : NULL;

	return callee ? callee->name : "";
}

/* The next op from `index` on that calls, branches or is atomic; or their count. */
static guint next_turn(const GArray *ops, const struct go_function *function, guint index)
{
	for (int steps = 0; index < ops->len && steps < MAX_OPS_TO_TURN; steps++) {
		const struct op *op = &g_array_index(ops, struct op, index);

		if (op->kind == OP_JUMP && op->to.kind == OPERAND_NUMBER)
			index = go_op_index(ops, function, op->to.number);
		else if (op->kind < OP_ATOMIC)
			index++;
		else
			return index;
	}
	return ops->len;
}

static struct lock_call slow_path_at(struct go_code *code, const GArray *ops, guint index)
{
	static const struct {
		const char *suffix;
		struct lock_call call;
	} slow_paths[] = {
		{"sync.(*Mutex).lockSlow", {LOCK_TAKE, false}},
		{"sync.(*Mutex).unlockSlow", {LOCK_RELEASE, false}},
		{"sync.runtime_SemacquireMutex", {LOCK_TAKE, true}},
		{"sync.runtime_SemacquireRWMutexR", {LOCK_TAKE, true}},
		{"sync.(*RWMutex).rUnlockSlow", {LOCK_RELEASE, true}},
	};
	const char *name =
		index < ops->len ? callee_name(code, &g_array_index(ops, struct op, index)) : "";

	for (size_t i = 0; i < G_N_ELEMENTS(slow_paths); i++)
		if (g_str_has_suffix(name, slow_paths[i].suffix))
			return slow_paths[i].call;
	return (struct lock_call){0};
}

static struct lock_call inlined_try(struct go_code *code, const struct go_function *function,
				    const struct op *op)
{
	if (go_is_late(code->functions))
		return (struct lock_call){0};

	g_autoptr(GArray) positions =
		go_positions_at(code->functions, function, function->entry + op->offset);

	for_each_element(const struct go_position, position, positions)
		if (go_lock_call(position->function).action == LOCK_TRY)
			return go_lock_call(position->function);
	return (struct lock_call){0};
}

/*
 * The line table may give an inlined instruction to its caller, so a lock's is known by the slow
 * path that follows it. TryLock has none, so there its neighbours' lines count too.
 */
static struct lock_call lock_call_at(struct go_code *code, const struct go_function *function,
				     const GArray *ops, guint index)
{
	guint turn = next_turn(ops, function, index + 1);
	const struct op *branch = turn < ops->len ? &g_array_index(ops, struct op, turn) : NULL;
	struct lock_call call = {0};

	if (branch && branch->kind >= OP_BRANCH && branch->kind < OP_RETURN) {
		guint target = go_op_index(ops, function, branch->to.number);

		call = slow_path_at(code, ops, next_turn(ops, function, turn + 1));
		if (!call.action)
			call = slow_path_at(code, ops, next_turn(ops, function, target));
	}
	for (guint i = index - MIN(index, 1U); !call.action && i < MIN(index + 3, ops->len); i++)
		call = inlined_try(code, function, &g_array_index(ops, struct op, i));
	return call;
}

static void mark_locks(struct go_code *code, const struct go_function *function, GArray *ops)
{
	for (guint i = 0; i < ops->len; i++) {
		struct op *op = &g_array_index(ops, struct op, i);

		if (op->kind == OP_ATOMIC && !go_is_late(code->functions))
			op->lock = lock_call_at(code, function, ops, i);
		if (op->lock.is_read)
			op->to.number = (int64_t)((uint64_t)op->to.number - READER_COUNT_OFFSET);
	}
}

/* Go's compiler puts no data among its code, so one pass finds every instruction. */
static GArray *decode(struct go_code *code, const struct go_function *function)
{
	GArray *ops = array_new(sizeof(struct op), NULL);
	size_t size = function->end - function->entry;
	struct instruction instruction;

	if (size > MAX_FUNCTION_BYTES)
		return ops;

	g_autofree uint8_t *bytes = g_malloc(size);

	go_read_constant(code->functions, function->entry, bytes, size);
	for (uint32_t at = 0; at < size && instruction_decode(bytes + at, size - at, &instruction);
	     at += instruction.header.length)
		*(struct op *)array_add(ops) = reduce(function, &instruction, at);
	mark_locks(code, function, ops);
	return ops;
}

struct go_code *go_code_new(struct go_functions *functions)
{
	struct go_code *code = g_new(struct go_code, 1);

	*code = (struct go_code){
		functions,
		.ops = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
		.no_ops = array_new(sizeof(struct op), NULL)};
	return code;
}

void go_code_free(struct go_code *code)
{
	g_hash_table_unref(code->ops);
	g_array_unref(code->no_ops);
	g_free(code);
}

void go_code_trim(struct go_code *code, bool is_in_use)
{
	if (code->op_count <= (is_in_use ? MAX_KEPT_OPS : 0))
		return;
	g_hash_table_remove_all(code->ops);
	code->op_count = 0;
}

const GArray *go_ops_of(struct go_code *code, const struct go_function *function)
{
	GArray *ops = g_hash_table_lookup(code->ops, function);

	if (ops)
		return ops;
	go_budget_of(code->functions)->is_spent |= code->op_count > 2 * MAX_KEPT_OPS;
	if (go_is_late(code->functions))
		return code->no_ops;
	ops = decode(code, function);
	if (go_is_late(code->functions)) {
		g_array_unref(ops);
		return code->no_ops;
	}
	code->op_count += ops->len;
	g_hash_table_insert(code->ops, (void *)function, ops);
	return ops;
}

static int by_offset(const void *offset, const void *op)
{
	return descending(((const struct op *)op)->offset, (double)*(const uint64_t *)offset);
}

guint go_op_index(const GArray *ops, const struct go_function *function, remote_addr pc)
{
	uint64_t offset = pc - function->entry;
	const struct op *op =
		ops->len ? bsearch(&offset, ops->data, ops->len, sizeof(*op), by_offset) : NULL;

	return op ? (guint)(op - (const struct op *)(void *)ops->data) : ops->len;
}

/* A jump through a table may lead anywhere, so it counts as a way round. */
bool go_call_is_in_loop(struct go_code *code, const struct go_function *function, remote_addr pc)
{
	const GArray *ops = go_ops_of(code, function);
	g_autoptr(GArray) starts = array_new(sizeof(guint), NULL);
	g_autofree bool *seen = g_new0(bool, ops->len + 1);
	guint after = go_op_index(ops, function, pc);

	g_array_append_val(starts, after);
	for (guint start = 0; start < starts->len; start++) {
		for (guint i = g_array_index(starts, guint, start); i < ops->len && !seen[i]; i++) {
			const struct op *op = &g_array_index(ops, struct op, i);

			seen[i] = true;
			if (i + 1 == after ||
			    (op->kind == OP_JUMP && op->to.kind == OPERAND_MEMORY))
				return true;
			if (op->kind >= OP_JUMP && op->to.kind == OPERAND_NUMBER)
				*(guint *)array_add(starts) =
					go_op_index(ops, function, op->to.number);
			if (op->kind == OP_JUMP || op->kind >= OP_RETURN ||
			    go_callee_kind(callee_name(code, op)) == CALLEE_ENDS_PATH)
				break;
		}
	}
	return false;
}

bool go_call_takes_method_result(struct go_code *code, const struct go_function *function,
				 remote_addr pc)
{
	const GArray *ops = go_ops_of(code, function);
	guint after = go_op_index(ops, function, pc);

	for (guint back = 2; after < ops->len && back <= MIN(after, 2 + MAX_OPS_FROM_RESULT);
	     back++) {
		const struct op *op = &g_array_index(ops, struct op, after - back);

		if (op->kind == OP_CALL)
			return op->to.kind != OPERAND_NUMBER ||
			       g_str_has_suffix(callee_name(code, op), ".Done");
		if (op->spoiled & 1 << USER_AX)
			break;
	}
	return false;
}

bool go_function_calls(struct go_code *code, const struct go_function *function, const char *prefix)
{
	const GArray *ops = go_ops_of(code, function);

	for_each_element(const struct op, op, ops)
		if (g_str_has_prefix(callee_name(code, op), prefix))
			return true;
	return false;
}

#include "runtime/go/ops.h"

#include <string.h>

#include "runtime/go/machine_code.h"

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

static const char *callee_name(struct go_code *code, const struct op *op)
{
	const struct go_function *callee = op->kind == OP_CALL && op->to.kind == OPERAND_NUMBER
						   ? go_function_at(code->functions, op->to.number)
						   : NULL;

	return callee ? callee->name : "";
}

guint go_next_turn(const GArray *ops, const struct go_function *function, guint index)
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
	guint turn = go_next_turn(ops, function, index + 1);
	const struct op *branch = turn < ops->len ? &g_array_index(ops, struct op, turn) : NULL;
	struct lock_call call = {0};

	if (branch && branch->kind >= OP_BRANCH && branch->kind < OP_RETURN) {
		guint target = go_op_index(ops, function, branch->to.number);

		call = slow_path_at(code, ops, go_next_turn(ops, function, turn + 1));
		if (!call.action)
			call = slow_path_at(code, ops, go_next_turn(ops, function, target));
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

static GArray *decode(struct go_code *code, const struct go_function *function)
{
	GArray *ops = array_new(sizeof(struct op), NULL);
	size_t size = function->end - function->entry;

	if (size > MAX_FUNCTION_BYTES)
		return ops;

	g_autofree uint8_t *bytes = g_malloc(size);

	go_read_constant(code->functions, function->entry, bytes, size);
	go_reduce_code(function, bytes, size, ops);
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
	guint index = op ? (guint)(op - (const struct op *)(void *)ops->data) : ops->len;

	while (op && index && g_array_index(ops, struct op, index - 1).offset == offset)
		index--;
	return index;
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
		if (op->spoiled & 1U << GO_ARGUMENT)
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

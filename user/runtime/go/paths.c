#include "runtime/go/paths.h"

#include "runtime/go/frames.h"
#include "runtime/go/values.h"

/* Of the calls that are followed, and of those that are searched for a reason to. */
#define MAX_CALL_DEPTH 4
#define MAX_STEPS 60000
#define MAX_WAITING_PATHS 1024
#define MAX_TABLE_JUMPS 256
/* For all the functions that one question leads to. */
#define MAX_STEPS_PER_QUESTION 4000000
#define MAX_KEPT_SITES 16384
#define STEPS_PER_CLOCK 32

struct position {
	const struct go_function *function;
	const GArray *ops;
	guint index;
};

enum zero_flag {
	FLAG_UNKNOWN,
	FLAG_SET,
	FLAG_CLEAR,
};

struct path {
	struct position at;
	struct position callers[MAX_CALL_DEPTH];
	unsigned int depth;
	struct path_values values;
	enum zero_flag zero;
	struct lock_list taken, released;
};

struct go_paths {
	const struct go_vm *vm;
	struct go_code *code;
	GHashTable
		*balances;  /* by function: the depth searched, times two, plus one if it is not */
	GHashTable *before; /* struct lock_list, by pc */
	unsigned long steps_left;
};

/* One walk through one function. */
struct walk {
	struct go_paths *paths;
	struct path_memory memory;
	const GArray *deferred;
	unsigned int depth_left;
	GArray *waiting; /* struct path */
	GHashTable *visited;

	struct path_result result;
	unsigned int ends;
	unsigned int releasing_ends[MAX_PATH_LOCKS];
	struct lock_list taken_first; /* on some path that had not released them */

	guint watched; /* the index of an op, plus one */
	bool has_reached;
	struct lock_list kept; /* by every path that has */
};

struct go_paths *go_paths_new(const struct go_vm *vm, struct go_code *code)
{
	struct go_paths *paths = g_new(struct go_paths, 1);

	*paths = (struct go_paths){vm, code, g_hash_table_new(NULL, NULL),
				   .before = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
	return paths;
}

void go_paths_free(struct go_paths *paths)
{
	g_hash_table_unref(paths->balances);
	g_hash_table_unref(paths->before);
	g_free(paths);
}

/* Locks. */

static void release(struct walk *walk, struct path *path, struct path_lock lock)
{
	unsigned int index = lock_list_find(&path->taken, lock);

	if (index == path->taken.count)
		index = lock_list_find_alike(&path->taken, lock);
	if (index < path->taken.count) {
		lock_list_remove(&path->taken, index);
		return;
	}
	lock_list_add(&path->released, lock);
	lock_list_add(&walk->result.released, lock);
}

/* False if the path has too many locks to go on. */
static bool act_on_lock(struct walk *walk, struct path *path, struct lock_call call,
			struct value address)
{
	const struct path_lock lock = {
		address.is_known && address.number < IMAGINED_STACK ? address.number : 0,
		call.is_read, call.action == LOCK_TRY};

	if (call.action == LOCK_RELEASE) {
		release(walk, path, lock);
		return true;
	}
	/* A loop may try again and again. */
	if (lock.is_in_doubt && lock_list_has(&path->taken, lock))
		return true;
	if (!lock_list_has(&path->released, lock) && (lock.address || !path->released.count))
		lock_list_add(&walk->taken_first, lock);
	lock_list_append(&path->taken, lock);
	return path->taken.count < MAX_PATH_LOCKS;
}

/* The ends of paths. Each returns false, as a step does that leads nowhere. */

static bool end_path(struct walk *walk, const struct path *path)
{
	struct path_result *result = &walk->result;

	if (!walk->ends++ || path->taken.count > result->taken.count)
		result->taken = path->taken;
	for (unsigned int i = 0; i < result->released.count; i++)
		walk->releasing_ends[i] +=
			lock_list_has(&path->released, result->released.locks[i]);
	return false;
}

static bool lose_path(struct walk *walk, const struct path *path)
{
	walk->result.is_lost = true;
	return end_path(walk, path);
}

/* Jumps and calls. */

/* Of the paths that come to one place with the same locks and literals, the first stands for all.
 */
static bool is_first_visit(struct walk *walk, const struct path *path)
{
	uint64_t hash = hash_mix(path->at.function->entry, path->at.index);

	for (unsigned int i = 0; i < path->depth; i++)
		hash = hash_mix(hash_mix(hash, path->callers[i].function->entry),
				path->callers[i].index);
	for (int i = 0; i < REGISTER_COUNT; i++)
		if (path->values.registers[i].is_literal)
			hash = hash_mix(hash, 2 * (uint64_t)i + path->values.registers[i].number);
	return g_hash_table_add(
		walk->visited,
		NUMBER_KEY(lock_list_hash(lock_list_hash(hash, &path->taken), &path->released)));
}

static void fork_path(struct walk *walk, const struct path *path, remote_addr target)
{
	struct path other = *path;

	other.at.index = go_op_index(path->at.ops, path->at.function, target);
	if (!is_first_visit(walk, &other))
		return;
	if (walk->waiting->len < MAX_WAITING_PATHS)
		g_array_append_val(walk->waiting, other);
	else
		lose_path(walk, path);
}

static struct walk walk_new(struct go_paths *paths, unsigned int depth_left)
{
	return (struct walk){paths, .depth_left = depth_left,
			     .waiting = array_new(sizeof(struct path), NULL),
			     .memory = {paths->vm, .stores = stores_new()},
			     .visited = g_hash_table_new(NULL, NULL)};
}

static struct path path_at(struct go_paths *paths, const struct go_function *function,
			   remote_addr pc, remote_addr sp)
{
	const GArray *ops = go_ops_of(paths->code, function);

	return (struct path){{function, ops, go_op_index(ops, function, pc)},
			     .values.registers[USER_SP] = known(sp)};
}

static struct path_result run(struct walk *walk, const struct path *start);

// NOLINTBEGIN(misc-no-recursion): `depth_left` bounds it

/* True if it returns with other locks than it was called with, as far as `depth_left` shows. */
static bool is_unbalanced(struct go_paths *paths, const struct go_function *function,
			  unsigned int depth_left)
{
	unsigned int verdict = GPOINTER_TO_UINT(g_hash_table_lookup(paths->balances, function));

	if (!depth_left || verdict / 2 >= depth_left)
		return verdict % 2;

	struct walk walk = walk_new(paths, depth_left - 1);
	const struct path start = path_at(paths, function, function->entry, IMAGINED_STACK);
	const struct path_result result = run(&walk, &start);
	bool is_so = result.released.count || result.taken.count;

	if (paths->steps_left && !go_is_late(paths->vm->functions))
		g_hash_table_insert(paths->balances, (void *)function,
				    GUINT_TO_POINTER(2 * depth_left + is_so));
	return is_so;
}

static bool is_deferred(const struct walk *walk, const struct path *path, remote_addr target)
{
	if (!walk->deferred || path->depth)
		return false;
	for_each_element(const remote_addr, closure, walk->deferred)
		if (read_value(&walk->memory, *closure, sizeof(remote_addr)).number == target)
			return true;
	return false;
}

static bool enter(struct walk *walk, struct path *path, const struct go_function *callee,
		  bool is_followed)
{
	unsigned int depth_left = walk->depth_left - MIN(path->depth, walk->depth_left);

	if (path->depth == MAX_CALL_DEPTH ||
	    !(is_followed || is_unbalanced(walk->paths, callee, depth_left))) {
		spoil_by_call(&path->values);
		return true;
	}
	path->callers[path->depth++] = path->at;
	path->at = (struct position){callee, go_ops_of(walk->paths->code, callee), 0};
	path->values.registers[USER_SP].number -= GO_CALL_BYTES;
	return true;
}

static const struct go_function *function_at(const struct walk *walk, struct value address)
{
	return address.is_known ? go_function_at(walk->paths->vm->functions, address.number) : NULL;
}

/* A closure that will be deferred counts as called at once: only the sum matters. */
static bool call_deferred(struct walk *walk, struct path *path, struct value closure)
{
	const struct go_function *callee = function_at(
		walk, load_value(&walk->memory, &path->values, closure, sizeof(remote_addr)));

	spoil_by_call(&path->values);
	path->values.registers[GO_CLOSURE] = closure;
	return !callee || go_callee_kind(callee->name) != CALLEE_PROGRAM ||
	       enter(walk, path, callee, false);
}

static bool call(struct walk *walk, struct path *path, struct value target)
{
	const struct go_function *callee = function_at(walk, target);
	struct value argument = path->values.registers[GO_ARGUMENT];
	enum callee_kind kind = callee && !is_deferred(walk, path, target.number)
					? go_callee_kind(callee->name)
					: CALLEE_BUILT_IN;

	switch (kind) {
	case CALLEE_PROGRAM:
		return enter(walk, path, callee, false);
	case CALLEE_ENDS_PATH:
		return false;
	case CALLEE_KEEPS_REGISTERS:
		return true;
	case CALLEE_DEFERS_RECORD:
		argument.number += walk->paths->vm->layout.defer_function;
		return call_deferred(
			walk, path,
			load_value(&walk->memory, &path->values, argument, sizeof(remote_addr)));
	case CALLEE_DEFERS_CLOSURE:
		return call_deferred(walk, path, argument);
	default:
		spoil_by_call(&path->values);
	}
	if (kind == CALLEE_ALLOCATES)
		path->values.registers[GO_ARGUMENT] =
			known(IMAGINED_HEAP + ((uint64_t)walk->memory.stores->len << 16));
	return kind != CALLEE_LOCK ||
	       act_on_lock(walk, path, go_lock_call(callee->name), argument) ||
	       lose_path(walk, path);
}

static bool leave(struct walk *walk, struct path *path)
{
	if (!path->depth)
		return end_path(walk, path);
	path->at = path->callers[--path->depth];
	path->values.registers[USER_SP].number += GO_CALL_BYTES;
	return is_first_visit(walk, path);
}

static bool is_inside(const struct path *path, struct value address)
{
	return address.is_known && address.number >= path->at.function->entry &&
	       address.number < path->at.function->end;
}

static bool jump_by_table(struct walk *walk, struct path *path, struct operand table)
{
	unsigned int count = 0;

	table.index = NO_REGISTER;
	for (; count < MAX_TABLE_JUMPS &&
	       is_inside(path, get_operand(&walk->memory, &path->values, &table));
	     count++) {
		fork_path(walk, path, get_operand(&walk->memory, &path->values, &table).number);
		table.number += sizeof(remote_addr);
	}
	return (!count || count == MAX_TABLE_JUMPS) && lose_path(walk, path);
}

/* A method of an embedded field jumps to the field's own. */
static bool jump_out(struct walk *walk, struct path *path, struct value target)
{
	const struct go_function *callee = function_at(walk, target);

	if (!callee || go_callee_kind(callee->name) != CALLEE_PROGRAM)
		return call(walk, path, target) && leave(walk, path);
	if (!is_unbalanced(walk->paths, callee, walk->depth_left))
		return leave(walk, path);
	path->at = (struct position){callee, go_ops_of(walk->paths->code, callee), 0};
	return is_first_visit(walk, path);
}

static bool jump(struct walk *walk, struct path *path, const struct op *op)
{
	if (op->to.kind == OPERAND_MEMORY && op->to.index != NO_REGISTER)
		return jump_by_table(walk, path, op->to);

	const struct value target = get_operand(&walk->memory, &path->values, &op->to);

	if (!is_inside(path, target))
		return jump_out(walk, path, target);
	fork_path(walk, path, target.number);
	return false;
}

static bool branch(struct walk *walk, struct path *path, const struct op *op, enum zero_flag zero)
{
	bool is_decided = zero != FLAG_UNKNOWN && op->kind != OP_BRANCH;
	bool is_taken = (zero == FLAG_SET) == (op->kind == OP_BRANCH_IF_ZERO);

	if (!is_decided || is_taken)
		fork_path(walk, path, (remote_addr)op->to.number);
	return !(is_decided && is_taken) && is_first_visit(walk, path);
}

/*
 * A function's deferred calls depend on bits, and an inlined TryLock's result is a literal. Any
 * other value may differ on the paths that this one stands for.
 */
static enum zero_flag test(const struct walk *walk, const struct path *path, const struct op *op)
{
	const struct value first = get_operand(&walk->memory, &path->values, &op->to),
			   second = get_operand(&walk->memory, &path->values, &op->from);
	const struct value bits = calculate_value(OP_AND, first, second);
	bool is_of_bits = op->from.kind == OPERAND_NUMBER && op->to.bytes == 1;

	if (!bits.is_known || !(is_of_bits || (first.is_literal && second.is_literal)))
		return FLAG_UNKNOWN;
	return bits.number ? FLAG_CLEAR : FLAG_SET;
}

static void note_watched(struct walk *walk, const struct path *path)
{
	struct lock_list kept = {0};

	for (unsigned int i = 0; i < path->taken.count; i++)
		if (!path->taken.locks[i].is_in_doubt &&
		    (!walk->has_reached || lock_list_has(&walk->kept, path->taken.locks[i])))
			lock_list_append(&kept, path->taken.locks[i]);
	walk->kept = kept;
	walk->has_reached = true;
}

static bool step(struct walk *walk, struct path *path)
{
	if (path->at.index >= path->at.ops->len)
		return lose_path(walk, path);

	const struct op *op = &g_array_index(path->at.ops, struct op, path->at.index++);
	enum zero_flag zero = path->zero;

	if (!path->depth && path->at.index == walk->watched)
		note_watched(walk, path);
	if (op->kind != OP_MOVE && op->kind != OP_ADDRESS)
		path->zero = FLAG_UNKNOWN;
	switch (op->kind) {
	case OP_MOVE:
		set_operand(&walk->memory, &path->values, &op->to,
			    get_operand(&walk->memory, &path->values, &op->from));
		return true;
	case OP_ADDRESS:
		set_operand(&walk->memory, &path->values, &op->to,
			    operand_address(&path->values, &op->from));
		return true;
	case OP_ADD ... OP_OR:
		set_operand(&walk->memory, &path->values, &op->to,
			    calculate_value(op->kind,
					    get_operand(&walk->memory, &path->values, &op->to),
					    get_operand(&walk->memory, &path->values, &op->from)));
		return true;
	case OP_TEST:
		path->zero = test(walk, path, op);
		return true;
	case OP_PUSH:
	case OP_POP:
		spoil_registers(&path->values, op->spoiled & ~(1U << USER_SP));
		path->values.registers[USER_SP].number += op->kind == OP_POP ? 8 : -8;
		return true;
	case OP_ATOMIC: {
		const struct value lock = operand_address(&path->values, &op->to);

		spoil_registers(&path->values, op->spoiled);
		return !op->lock.action || act_on_lock(walk, path, op->lock, lock) ||
		       lose_path(walk, path);
	}
	case OP_CALL:
		return call(walk, path, get_operand(&walk->memory, &path->values, &op->to));
	case OP_JUMP:
		return jump(walk, path, op);
	case OP_BRANCH ... OP_BRANCH_UNLESS_ZERO:
		return branch(walk, path, op, zero);
	case OP_RETURN:
		return leave(walk, path);
	case OP_TRAP:
		return false;
	default:
		set_operand(&walk->memory, &path->values, &op->to, UNKNOWN);
		spoil_registers(&path->values, op->spoiled);
		return true;
	}
}

/* A loop that never ends has no return to agree on, so what it does first to a lock decides. */
static void settle(struct walk *walk, const struct path *start)
{
	struct path_result *result = &walk->result;

	for (unsigned int i = 0; i < result->released.count; i++) {
		struct path_lock *lock = &result->released.locks[i];
		bool is_taken_first = lock_list_has(&walk->taken_first, *lock);

		lock->is_in_doubt =
			walk->ends ? walk->releasing_ends[i] < walk->ends ||
					     (is_taken_first && !lock->is_read)
				   : is_taken_first ||
					     lock_list_find_alike(&walk->taken_first, *lock) <
						     walk->taken_first.count;
	}
	if (walk->ends)
		return;
	result->taken = start->taken;
	for (unsigned int i = 0; i < walk->taken_first.count; i++)
		if (walk->taken_first.locks[i].address)
			lock_list_add(&result->taken, walk->taken_first.locks[i]);
}

/* A jump through a table is one step, but it visits many places. */
static bool take_step(struct walk *walk, unsigned int steps)
{
	struct go_paths *paths = walk->paths;

	if (paths->steps_left % STEPS_PER_CLOCK == 0 && go_is_late(paths->vm->functions))
		paths->steps_left = 0;
	if (!paths->steps_left || MAX(steps, g_hash_table_size(walk->visited) / 2) >= MAX_STEPS)
		return false;
	paths->steps_left--;
	return true;
}

/* Ends the walk too. */
static struct path_result run(struct walk *walk, const struct path *start)
{
	unsigned int steps = 0;

	g_array_append_vals(walk->waiting, start, 1);
	while (walk->waiting->len) {
		struct path path =
			g_array_index(walk->waiting, struct path, walk->waiting->len - 1);
		bool goes_on = true;

		g_array_set_size(walk->waiting, walk->waiting->len - 1);
		for (; goes_on && take_step(walk, steps); steps++)
			goes_on = step(walk, &path);
		if (goes_on)
			lose_path(walk, &path);
	}
	settle(walk, start);
	g_array_unref(walk->waiting);
	g_array_unref(walk->memory.stores);
	g_hash_table_unref(walk->visited);
	return walk->result;
}

// NOLINTEND(misc-no-recursion)

static struct walk begin_question(struct go_paths *paths, const struct go_stack *stack)
{
	struct walk walk = walk_new(paths, MAX_CALL_DEPTH - 1);

	paths->steps_left = MAX_STEPS_PER_QUESTION;
	walk.memory.stack = stack;
	return walk;
}

/* A thread's sample has them, and runtime.asyncPreempt saves them at the bottom of its frame. */
static void restore_registers(const struct go_stack *stack, const struct go_frame *frame,
			      struct path *path)
{
	bool is_first = frame == (const struct go_frame *)(void *)stack->frames->data;

	if (is_first ? !stack->regs : !go_site_frame(frame[-1].site, "runtime.asyncPreempt"))
		return;
	for (int i = 0; i < REGISTER_COUNT; i++) {
		int offset = go_preemption_slot(i);

		if (offset >= 0)
			path->values.registers[i] =
				known(is_first ? stack->regs->value[i]
					       : go_stack_word(stack, frame[-1].sp + offset));
	}
}

struct path_result go_follow_frame(struct go_paths *paths, const struct go_stack *stack,
				   const struct go_frame *frame, const GArray *deferred,
				   const struct lock_list *taken)
{
	struct walk walk = begin_question(paths, stack);
	struct path start = path_at(paths, frame->site->function, frame->pc, frame->sp);

	walk.deferred = deferred;
	start.taken = *taken;
	if (frame->is_interrupted)
		restore_registers(stack, frame, &start);
	return run(&walk, &start);
}

struct path_result go_follow_closure(struct go_paths *paths, const struct go_stack *stack,
				     remote_addr closure, const struct lock_list *taken)
{
	const struct go_function *function =
		function_at(&(struct walk){.paths = paths},
			    read_value(&(struct path_memory){paths->vm, .stack = stack}, closure,
				       sizeof(remote_addr)));

	if (!function || go_callee_kind(function->name) != CALLEE_PROGRAM)
		return (struct path_result){.taken = *taken};

	struct walk walk = begin_question(paths, stack);
	struct path start = path_at(paths, function, function->entry, IMAGINED_STACK);

	start.taken = *taken;
	start.values.registers[GO_CLOSURE] = known(closure);
	return run(&walk, &start);
}

struct lock_list go_locks_before(struct go_paths *paths, const struct go_frame *frame)
{
	const struct go_function *function = frame->site->function;
	const struct lock_list *before = g_hash_table_lookup(paths->before, NUMBER_KEY(frame->pc));

	if (before)
		return *before;

	struct walk walk = begin_question(paths, NULL);
	const struct path start = path_at(paths, function, function->entry, IMAGINED_STACK);

	walk.watched = go_op_index(start.at.ops, function, frame->pc) + 1;
	if (run(&walk, &start).is_lost)
		walk.kept.count = 0;
	if (go_is_late(paths->vm->functions))
		return walk.kept;
	if (g_hash_table_size(paths->before) >= MAX_KEPT_SITES)
		g_hash_table_remove_all(paths->before);
	g_hash_table_insert(paths->before, NUMBER_KEY(frame->pc),
			    g_memdup2(&walk.kept, sizeof(walk.kept)));
	return walk.kept;
}

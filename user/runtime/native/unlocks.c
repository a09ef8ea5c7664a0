/* Follows every branch, and keeps track only of the values that can become a lock's address. */
#include "runtime/native/unlocks.h"

#include <fnmatch.h>
#include <string.h>

#include "runtime/native/unlock_steps.h"

/* An initialiser may be inlined whole. A function that only wraps an unlock is short. */
#define MAX_FRAME_INSTRUCTIONS 4096
#define MAX_WRAPPER_INSTRUCTIONS 256
/* Unoptimised, std::shared_lock's destructor is five calls away from the C library. */
#define MAX_WRAPPERS 6
/* A wrapper is given an object that has the lock within this of its start. */
#define MAX_OBJECT_BYTES (1 << 20)
#define MAX_CALLEES 4096

enum callee {
	CALLEE_OTHER = 1,
	CALLEE_NO_RETURN,
	CALLEE_LOCK,
	CALLEE_UNLOCK,
	CALLEE_DROP, /* of one of Rust's guards */
	CALLEE_ENDS_INITIALISER,
	CALLEE_ATOMIC, /* it picks the instructions that this arm64 processor has */
};

/* What follows a call that never returns is other code, and often an exception's unlock. */
static const struct {
	const char *pattern;
	enum callee callee;
} CALLEES[] = {
	{"*pthread_rwlock_unlock", CALLEE_UNLOCK},
	{"*pthread_rwlock_*[dr]lock", CALLEE_LOCK},
	{"__cxa_guard_acquire", CALLEE_LOCK},
	{"__cxa_guard_*", CALLEE_ENDS_INITIALISER},
	{"__aarch64_*", CALLEE_ATOMIC},
	{"_ZSt*__throw_*", CALLEE_NO_RETURN},
	{"__cxa_*throw*", CALLEE_NO_RETURN},
	{"__cxa_bad_*", CALLEE_NO_RETURN},
	{"_Unwind_Resume", CALLEE_NO_RETURN},
	{"_ZSt9terminatev", CALLEE_NO_RETURN},
	{"__clang_call_terminate", CALLEE_NO_RETURN},
	{"*assert_fail*", CALLEE_NO_RETURN},
	{"__stack_chk_fail*", CALLEE_NO_RETURN},
	{"abort", CALLEE_NO_RETURN},
	{"exit", CALLEE_NO_RETURN},
	{"_exit", CALLEE_NO_RETURN},
	{"pthread_exit", CALLEE_NO_RETURN},
	/* Rust's, in either mangling. Only an unoptimised build calls the first four. */
	{"_[ZR]*drop_in_place*Guard*", CALLEE_DROP},
	{"_[ZR]*Mutex*4lock*", CALLEE_LOCK},
	{"_[ZR]*RwLock*4read*", CALLEE_LOCK},
	{"_[ZR]*RwLock*5write*", CALLEE_LOCK},
	{"_[ZR]*4core9panicking*", CALLEE_NO_RETURN},
	{"_[ZR]*4core*_failed*", CALLEE_NO_RETURN},
	{"_[ZR]*4core*_fail", CALLEE_NO_RETURN},
	{"_[ZR]*4core*_fail17h*", CALLEE_NO_RETURN},
	{"_[ZR]*4core4cell*panic_already*", CALLEE_NO_RETURN},
	{"_[ZR]*5alloc*handle*error*", CALLEE_NO_RETURN},
	{"_[ZR]*3std7process4exit*", CALLEE_NO_RETURN},
};

static unsigned int follow_function(const struct walk *walk, const struct path *start);

void path_store(struct path *path, remote_addr address, uint64_t value)
{
	unsigned int place = path->store_count++ % MAX_STORES;

	path->stores[place].address = address;
	path->stores[place].value = value;
}

uint64_t path_load(const struct walk *walk, const struct path *path, remote_addr address)
{
	const struct runtime_context *context = walk->search->context;
	uint64_t value;

	if (!address)
		return 0;
	for (unsigned int back = 1; back <= MIN(path->store_count, MAX_STORES); back++)
		if (path->stores[(path->store_count - back) % MAX_STORES].address == address)
			return path->stores[(path->store_count - back) % MAX_STORES].value;
	if (stack_copy_word(walk->stack, address, &value))
		return value;
	return !process_maps_device(context->process) ||
			       address_space_is_static(context->space, address)
		       ? process_word(context->process, address)
		       : 0;
}

static char *function_at(struct address_space *space, remote_addr address)
{
	const struct module *module = address_space_code_at(space, address);
	const struct symbol *symbol =
		module && module->binary ? binary_symbol_at(module->binary, address - module->bias)
					 : NULL;

	return symbol && symbol->address == address - module->bias ? g_strndup(symbol->name, 256)
								   : NULL;
}

/* A slot is filled in only at the first call, so it goes by its relocation. */
static char *name_callee(const struct unlock_search *search, remote_addr from, remote_addr target,
			 remote_addr slot)
{
	const struct runtime_context *context = search->context;

	if (!slot)
		return function_at(context->space, target);

	const struct module *module = address_space_code_at(context->space, from);

	if (!module || !module->binary || !binary_covers(module->binary, slot - module->bias))
		return NULL;
	return binary_import_at(module->binary, slot - module->bias)
		       ?: function_at(context->space, process_word(context->process, slot));
}

static bool function_has_name(const struct unlock_search *search, remote_addr address)
{
	g_autofree char *name = function_at(search->context->space, address);

	return name != NULL;
}

static enum callee callee_of(const struct unlock_search *search, remote_addr from,
			     remote_addr target, remote_addr slot)
{
	void *key = NUMBER_KEY(slot ?: target);
	enum callee callee = GPOINTER_TO_INT(g_hash_table_lookup(search->callees, key));

	if (callee || !key)
		return callee ?: CALLEE_OTHER;
	if (g_hash_table_size(search->callees) >= MAX_CALLEES)
		return CALLEE_OTHER;

	g_autofree char *name = name_callee(search, from, target, slot);

	callee = CALLEE_OTHER;
	for (size_t i = 0; name && callee == CALLEE_OTHER && i < G_N_ELEMENTS(CALLEES); i++)
		if (!fnmatch(CALLEES[i].pattern, name, 0))
			callee = CALLEES[i].callee;
	g_hash_table_insert(search->callees, key, GINT_TO_POINTER(callee));
	return callee;
}

/* Its argument is a guard on the stack or the lock's object; or the outermost has none. */
static bool may_be_wrapper(const struct walk *walk, const struct path *path)
{
	remote_addr argument = path->regs[CONVENTION.first_argument];

	if (!argument)
		return !walk->depth;
	return walk->search->lock - argument < MAX_OBJECT_BYTES ||
	       argument - path->regs[USER_SP] < MAX_OBJECT_BYTES;
}

/* The guard of a std RwLock's reader has the data's address, and then the lock's. */
static bool is_guard_of_lock(const struct walk *walk, const struct path *path)
{
	remote_addr guard = path->regs[CONVENTION.first_argument];

	return guard && (path_load(walk, path, guard) == walk->search->lock ||
			 path_load(walk, path, guard + WORD) == walk->search->lock);
}

// NOLINTBEGIN(misc-no-recursion): at most MAX_WRAPPERS deep

static unsigned int enter(const struct walk *walk, const struct path *path, remote_addr function)
{
	if (walk->depth == MAX_WRAPPERS)
		return RETURNS;

	struct path inner = *path;

	inner.regs[USER_PC] = function;
	inner.regs[USER_SP] -= inner.regs[USER_SP] ? CONVENTION.pushed_bytes : 0;

	unsigned int allowed = MIN(*walk->left, MAX_WRAPPER_INSTRUCTIONS), left = allowed;
	unsigned int outcomes = follow_function(
		&(struct walk){walk->search, walk->stack, walk->depth + 1, &left}, &inner);

	*walk->left -= allowed - left;
	return outcomes;
}

/*
 * Of a call that is given the guard. The release may have no name, but the call that takes the
 * guard follows a read of it. Where the argument may be stale, the callee must also use the guard.
 */
static bool releases_guard(const struct walk *walk, const struct path *path, enum callee callee,
			   remote_addr function)
{
	return !CONVENTION.has_stale_arguments || callee == CALLEE_ENDS_INITIALISER ||
	       (function && !function_has_name(walk->search, function) &&
		(enter(walk, path, function) & LOCKS));
}

/* Gives 0 for a call that never returns. */
static unsigned int follow_call(const struct walk *walk, const struct path *path,
				remote_addr target, remote_addr slot)
{
	const struct unlock_search *search = walk->search;
	enum callee callee = callee_of(search, path->regs[USER_PC] - 1, target, slot);
	bool is_given_lock = path->regs[CONVENTION.first_argument] == search->lock;

	if (callee == CALLEE_NO_RETURN)
		return 0;
	if (is_given_lock && callee == CALLEE_LOCK)
		return LOCKS;
	/* Unoptimised code gets the lock's address from a call, so it may well be this lock. */
	if (search->is_rusts && callee == CALLEE_LOCK && !path->regs[CONVENTION.first_argument])
		return 0;
	if (callee == CALLEE_DROP && search->is_rusts)
		return is_guard_of_lock(walk, path) ? UNLOCKS : RETURNS;
	if (is_given_lock &&
	    (search->is_static_guard ? releases_guard(walk, path, callee, slot ? 0 : target)
				     : callee == CALLEE_UNLOCK))
		return UNLOCKS;
	if (slot || !target)
		return RETURNS;
	if (callee == CALLEE_ATOMIC ? search->is_rusts
				    : callee == CALLEE_OTHER && !search->is_static_guard &&
					      may_be_wrapper(walk, path))
		return enter(walk, path, target) & ~RETURNS ?: RETURNS;
	return RETURNS;
}

/* Then the call before it never returns. */
static bool is_past_function(const struct unlock_search *search, remote_addr next)
{
	const struct module *module = address_space_code_at(search->context->space, next);

	/* Padding lies between two functions. */
	next = skip_padding(search, next);
	return !module || !module->binary ||
	       binary_function_start(module->binary, next - module->bias) == next - module->bias;
}

static void forget_callers_registers(struct path *path)
{
	for (int number = 0; number < USER_PC; number++)
		if (!(CONVENTION.kept_registers >> number & 1))
			path->regs[number] = 0;
}

/* Returns false where the path ends, and then adds what it has come to. */
static bool step(const struct walk *walk, struct path *path, GArray *branches,
		 unsigned int *outcomes)
{
	const struct unlock_step next = take_unlock_step(walk, path);
	uint64_t *counter = &path->regs[USER_PC];

	*outcomes |= next.outcome;
	if (next.kind == STEP_FORKS) {
		g_array_append_val(branches, *path);
		g_array_index(branches, struct path, branches->len - 1).regs[USER_PC] = next.target;
	}
	if (next.kind != STEP_JUMPS && next.kind != STEP_CALLS)
		return next.kind != STEP_ENDS;
	if (next.kind == STEP_JUMPS && !next.slot &&
	    callee_of(walk->search, *counter - 1, next.target, 0) == CALLEE_OTHER) {
		*counter = next.target;
		return true;
	}

	unsigned int outcome = follow_call(walk, path, next.target, next.slot);

	if (outcome != RETURNS || next.kind == STEP_JUMPS) {
		*outcomes |= outcome;
		return false;
	}
	forget_callers_registers(path);
	return !is_past_function(walk->search, *counter);
}

static unsigned int follow_function(const struct walk *walk, const struct path *start)
{
	g_autoptr(GArray) branches = array_new(sizeof(struct path), NULL);
	g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);
	unsigned int *left = walk->left;
	/* An initialiser always ends in the release. An unlock may depend on a flag. */
	unsigned int refuting =
		walk->search->is_static_guard && !walk->depth ? LOCKS | RETURNS : LOCKS;
	unsigned int outcomes = 0;

	g_array_append_val(branches, *start);
	while (branches->len && !(outcomes & refuting)) {
		struct path path = g_array_index(branches, struct path, branches->len - 1);

		g_array_set_size(branches, branches->len - 1);
		while (*left && g_hash_table_add(visited, NUMBER_KEY(path.regs[USER_PC]))) {
			--*left;
			if (!step(walk, &path, branches, &outcomes))
				break;
		}
	}
	return outcomes;
}

// NOLINTEND(misc-no-recursion)

bool frame_will_unlock(const struct unlock_search *search, const struct stack_copy *stack,
		       const struct unwind_state *frame)
{
	struct path start = {0};

	memcpy(start.regs, frame->regs, sizeof(start.regs));
	forget_callers_registers(&start);
	if (!frame->interrupted && is_past_function(search, start.regs[USER_PC]))
		return false;

	unsigned int allowed = MIN(*search->instructions, MAX_FRAME_INSTRUCTIONS), left = allowed;
	unsigned int outcomes = follow_function(&(struct walk){search, stack, 0, &left}, &start);

	*search->instructions -= allowed - left;
	return (search->is_static_guard ? outcomes : outcomes & ~RETURNS) == UNLOCKS;
}

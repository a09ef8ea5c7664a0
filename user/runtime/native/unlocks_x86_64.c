/* Follows every branch, and keeps track only of the values that can become a lock's address. */
#include "runtime/native/unlocks.h"

#include <fnmatch.h>

#include "symbols/instruction_x86_64.h"

#define WORD 8
#define MAX_STORES 16
/* An initialiser may be inlined whole. A function that only wraps an unlock is short. */
#define MAX_FRAME_INSTRUCTIONS 4096
#define MAX_WRAPPER_INSTRUCTIONS 256
/* Unoptimised, std::shared_lock's destructor is five calls away from the C library. */
#define MAX_WRAPPERS 6
/* A wrapper is given an object that has the lock within this of its start. */
#define MAX_OBJECT_BYTES (1 << 20)
#define MAX_CALLEES 4096

#define BIT(number) (1U << (number))
#define CALLEE_SAVED                                                                  \
	(BIT(USER_BX) | BIT(USER_FP) | BIT(USER_SP) | BIT(USER_R12) | BIT(USER_R13) | \
	 BIT(USER_R14) | BIT(USER_R15))

/* What the paths through a function come to, as a set. */
enum outcome {
	RETURNS = 1,
	LOCKS = 2,
	UNLOCKS = 4,
};

enum callee {
	CALLEE_OTHER = 1,
	CALLEE_NO_RETURN,
	CALLEE_LOCK,
	CALLEE_UNLOCK,
	CALLEE_DROP, /* of one of Rust's guards */
};

/* What follows a call that never returns is other code, and often an exception's unlock. */
static const struct {
	const char *pattern;
	enum callee callee;
} CALLEES[] = {
	{"*pthread_rwlock_unlock", CALLEE_UNLOCK},
	{"*pthread_rwlock_*[dr]lock", CALLEE_LOCK},
	{"__cxa_guard_acquire", CALLEE_LOCK},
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

/* 0 is a value that is not known. */
struct path {
	uint64_t regs[USER_REG_COUNT];
	struct {
		remote_addr address;
		uint64_t value;
	} stores[MAX_STORES];
	unsigned int store_count;
};

struct walk {
	const struct unlock_search *search;
	const struct stack_copy *stack;
	unsigned int depth; /* of wrappers */
	unsigned int *left; /* of the instructions that this function and its callees may take */
};

static unsigned int follow_function(const struct walk *walk, const struct path *start);

static bool decode(const struct unlock_search *search, remote_addr address, struct instruction *out)
{
	uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];

	return instruction_decode(
		bytes,
		address_space_read_code(search->context->space, address, bytes, sizeof(bytes)),
		out);
}

/* NULL for any but a general register, or a part of one. */
static uint64_t *register_in(struct path *path, ZydisRegister name)
{
	static const enum user_reg numbers[] = {USER_AX, USER_CX, USER_DX, USER_BX,
						USER_SP, USER_FP, USER_SI, USER_DI};
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);

	if (whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_RDI)
		return &path->regs[numbers[whole - ZYDIS_REGISTER_RAX]];
	if (whole >= ZYDIS_REGISTER_R8 && whole <= ZYDIS_REGISTER_R15)
		return &path->regs[USER_R8 + (whole - ZYDIS_REGISTER_R8)];
	return NULL;
}

static remote_addr address_of(struct path *path, const ZydisDecodedOperand *operand)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.segment == ZYDIS_REGISTER_FS)
		return 0;

	const uint64_t *base = operand->mem.base == ZYDIS_REGISTER_RIP
				       ? &path->regs[USER_PC]
				       : register_in(path, operand->mem.base);
	const uint64_t *index = register_in(path, operand->mem.index);

	if ((base && !*base) || (index && !*index))
		return 0;
	return (base ? *base : 0) + (index ? *index * operand->mem.scale : 0) +
	       (uint64_t)operand->mem.disp.value;
}

static void store(struct path *path, remote_addr address, uint64_t value)
{
	unsigned int place = path->store_count++ % MAX_STORES;

	path->stores[place].address = address;
	path->stores[place].value = value;
}

static uint64_t load(const struct walk *walk, const struct path *path, remote_addr address)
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

static uint64_t value_of(const struct walk *walk, struct path *path,
			 const ZydisDecodedOperand *operand)
{
	if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return operand->imm.value.u;
	if (operand->size != WORD * 8)
		return 0;
	if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
		return load(walk, path, address_of(path, operand));

	const uint64_t *value = register_in(path, operand->reg.value);

	return value ? *value : 0;
}

static uint64_t result_of(const struct walk *walk, struct path *path,
			  const struct instruction *instruction)
{
	const ZydisDecodedOperand *operands = instruction->operands;
	ZydisMnemonic mnemonic = instruction->header.mnemonic;

	if (mnemonic == ZYDIS_MNEMONIC_MOV)
		return value_of(walk, path, &operands[1]);
	if (mnemonic == ZYDIS_MNEMONIC_LEA)
		return address_of(path, &operands[1]);
	if (mnemonic != ZYDIS_MNEMONIC_ADD && mnemonic != ZYDIS_MNEMONIC_SUB)
		return 0;

	uint64_t left = value_of(walk, path, &operands[0]);
	uint64_t right = value_of(walk, path, &operands[1]);

	if (!left || !right)
		return 0;
	return mnemonic == ZYDIS_MNEMONIC_ADD ? left + right : left - right;
}

static void write_operand(struct path *path, const ZydisDecodedOperand *operand, uint64_t value)
{
	if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && register_in(path, operand->reg.value))
		*register_in(path, operand->reg.value) = value;
	else if (address_of(path, operand))
		store(path, address_of(path, operand), value);
}

static void execute(const struct walk *walk, struct path *path,
		    const struct instruction *instruction)
{
	uint64_t *top = &path->regs[USER_SP];

	if (instruction->header.mnemonic == ZYDIS_MNEMONIC_PUSH) {
		store(path, *top - WORD, value_of(walk, path, &instruction->operands[0]));
		*top -= *top ? WORD : 0;
		return;
	}
	if (instruction->header.mnemonic == ZYDIS_MNEMONIC_POP) {
		write_operand(path, &instruction->operands[0], load(walk, path, *top));
		*top += *top ? WORD : 0;
		return;
	}

	uint64_t result = result_of(walk, path, instruction);

	for (int i = 0; i < instruction->header.operand_count; i++)
		if (instruction->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
			write_operand(path, &instruction->operands[i], i ? 0 : result);
}

/* Where the pointer is that a call or a jump which ends at `next` goes through, if it is fixed. */
static remote_addr slot_of(const struct instruction *instruction, remote_addr next)
{
	const ZydisDecodedOperand *operand = &instruction->operands[0];

	return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base == ZYDIS_REGISTER_RIP
		       ? next + (uint64_t)operand->mem.disp.value
		       : 0;
}

/* Of an entry of a PLT; else 0. */
static remote_addr trampolines_slot(const struct unlock_search *search, remote_addr address)
{
	struct instruction first;

	if (decode(search, address, &first) && first.header.mnemonic == ZYDIS_MNEMONIC_ENDBR64)
		address += first.header.length;
	return decode(search, address, &first) && first.header.mnemonic == ZYDIS_MNEMONIC_JMP
		       ? slot_of(&first, address + first.header.length)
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
	remote_addr argument = path->regs[USER_DI];

	if (!argument)
		return !walk->depth;
	return walk->search->lock - argument < MAX_OBJECT_BYTES ||
	       argument - path->regs[USER_SP] < MAX_OBJECT_BYTES;
}

/* The guard of a std RwLock's reader has the data's address, and then the lock's. */
static bool is_guard_of_lock(const struct walk *walk, const struct path *path)
{
	remote_addr guard = path->regs[USER_DI];

	return guard && (load(walk, path, guard) == walk->search->lock ||
			 load(walk, path, guard + WORD) == walk->search->lock);
}

/* Gives 0 for a call that never returns. */
// NOLINTNEXTLINE(misc-no-recursion): at most MAX_WRAPPERS deep
static unsigned int follow_call(const struct walk *walk, const struct path *path,
				remote_addr target, remote_addr slot)
{
	const struct unlock_search *search = walk->search;
	enum callee callee = callee_of(search, path->regs[USER_PC] - 1, target, slot);
	bool is_given_lock = path->regs[USER_DI] == search->lock;

	if (callee == CALLEE_NO_RETURN)
		return 0;
	if (is_given_lock && callee == CALLEE_LOCK)
		return LOCKS;
	/* Unoptimised code gets the lock's address from a call, so it may well be this lock. */
	if (search->is_rusts && callee == CALLEE_LOCK && !path->regs[USER_DI])
		return 0;
	if (callee == CALLEE_DROP && search->is_rusts)
		return is_guard_of_lock(walk, path) ? UNLOCKS : RETURNS;
	/* Its release may have no name. But the call that takes it follows a read of it. */
	if (is_given_lock && (callee == CALLEE_UNLOCK || search->is_static_guard))
		return UNLOCKS;
	if (search->is_static_guard || slot || !target || callee != CALLEE_OTHER ||
	    walk->depth == MAX_WRAPPERS || !may_be_wrapper(walk, path))
		return RETURNS;

	struct path inner = *path;

	inner.regs[USER_PC] = target;
	inner.regs[USER_SP] -= inner.regs[USER_SP] ? WORD : 0;

	unsigned int allowed = MIN(*walk->left, MAX_WRAPPER_INSTRUCTIONS), left = allowed;
	unsigned int outcomes = follow_function(
		&(struct walk){search, walk->stack, walk->depth + 1, &left}, &inner);

	*walk->left -= allowed - left;
	return outcomes & ~RETURNS ?: RETURNS;
}

/* Rust takes a lock with a load, or with an exchange that expects it to be free. */
static enum outcome outcome_of_rusts_access(const struct path *path,
					    const struct instruction *instruction)
{
	/* The states of parking_lot's locks while one thread has them, and none waits. */
	const uint64_t locked = 1, write_locked = 8;

	if (instruction->header.mnemonic == ZYDIS_MNEMONIC_CMPXCHG)
		return path->regs[USER_AX] == locked || path->regs[USER_AX] == write_locked
			       ? UNLOCKS
			       : LOCKS;
	return instruction->header.mnemonic == ZYDIS_MNEMONIC_XCHG ||
			       (instruction->header.attributes & ZYDIS_ATTRIB_HAS_LOCK)
		       ? UNLOCKS
		       : LOCKS;
}

/* 0 unless the instruction itself uses the lock's word. */
static unsigned int outcome_of_access(const struct unlock_search *search, struct path *path,
				      const struct instruction *instruction)
{
	if ((!search->is_static_guard && !search->is_rusts) ||
	    instruction->header.mnemonic == ZYDIS_MNEMONIC_LEA)
		return 0;
	for (int i = 0; i < instruction->header.operand_count_visible; i++)
		if (address_of(path, &instruction->operands[i]) == search->lock)
			return search->is_rusts ? outcome_of_rusts_access(path, instruction)
						: LOCKS;
	return 0;
}

/* Then the call before it never returns. */
static bool is_past_function(const struct unlock_search *search, remote_addr next)
{
	const struct module *module = address_space_code_at(search->context->space, next);
	struct instruction instruction;

	/* Padding lies between two functions. */
	for (int i = 0; i < 2 && decode(search, next, &instruction) &&
			instruction.header.mnemonic == ZYDIS_MNEMONIC_NOP;
	     i++)
		next += instruction.header.length;
	return !module || !module->binary ||
	       binary_function_start(module->binary, next - module->bias) == next - module->bias;
}

/* Returns false where the path ends, and then adds what it has come to. */
// NOLINTNEXTLINE(misc-no-recursion): as follow_call
static bool step(const struct walk *walk, struct path *path, GArray *branches,
		 unsigned int *outcomes)
{
	const struct unlock_search *search = walk->search;
	uint64_t *counter = &path->regs[USER_PC];
	struct instruction instruction;

	if (!decode(search, *counter, &instruction) ||
	    instruction.header.mnemonic == ZYDIS_MNEMONIC_UD2 ||
	    instruction.header.mnemonic == ZYDIS_MNEMONIC_INT3)
		return false;
	*counter += instruction.header.length;

	ZydisInstructionCategory category = instruction.header.meta.category;
	unsigned int end = category == ZYDIS_CATEGORY_RET
				   ? RETURNS
				   : outcome_of_access(search, path, &instruction);

	if (end) {
		*outcomes |= end;
		return false;
	}
	if (category == ZYDIS_CATEGORY_COND_BR) {
		g_array_append_val(branches, *path);
		g_array_index(branches, struct path, branches->len - 1).regs[USER_PC] =
			instruction_target(&instruction, *counter);
		return true;
	}
	if (category != ZYDIS_CATEGORY_CALL && category != ZYDIS_CATEGORY_UNCOND_BR) {
		execute(walk, path, &instruction);
		return true;
	}

	remote_addr target = instruction_target(&instruction, *counter);
	remote_addr slot =
		target ? trampolines_slot(search, target) : slot_of(&instruction, *counter);

	/* Rust calls through a table of addresses, and often keeps one in a register. */
	if (search->is_rusts && category == ZYDIS_CATEGORY_CALL && !target && !slot)
		target = value_of(walk, path, &instruction.operands[0]);

	if (category == ZYDIS_CATEGORY_UNCOND_BR && !slot &&
	    callee_of(search, *counter - 1, target, 0) == CALLEE_OTHER) {
		*counter = target;
		return true;
	}

	unsigned int outcome = follow_call(walk, path, target, slot);

	if (outcome != RETURNS || category == ZYDIS_CATEGORY_UNCOND_BR) {
		*outcomes |= outcome;
		return false;
	}
	for (int number = 0; number < USER_PC; number++)
		path->regs[number] = CALLEE_SAVED & BIT(number) ? path->regs[number] : 0;
	return !is_past_function(search, *counter);
}

// NOLINTNEXTLINE(misc-no-recursion): as follow_call
static unsigned int follow_function(const struct walk *walk, const struct path *start)
{
	g_autoptr(GArray) branches = array_new(sizeof(struct path), NULL);
	g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);
	unsigned int *left = walk->left;
	/* An initialiser always ends in the release. An unlock may depend on a flag. */
	unsigned int refuting = walk->search->is_static_guard ? LOCKS | RETURNS : LOCKS;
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

bool frame_will_unlock(const struct unlock_search *search, const struct stack_copy *stack,
		       const struct unwind_state *frame)
{
	struct path start = {0};

	for (int number = 0; number < USER_REG_COUNT; number++)
		if (number == USER_PC || CALLEE_SAVED & BIT(number))
			start.regs[number] = frame->regs[number];
	if (!frame->interrupted && is_past_function(search, start.regs[USER_PC]))
		return false;

	unsigned int allowed = MIN(*search->instructions, MAX_FRAME_INSTRUCTIONS), left = allowed;
	unsigned int outcomes = follow_function(&(struct walk){search, stack, 0, &left}, &start);

	*search->instructions -= allowed - left;
	return (search->is_static_guard ? outcomes : outcomes & ~RETURNS) == UNLOCKS;
}

#include "runtime/python/locks.h"

#include "model/lock_site.h"
#include "runtime/native/syscalls.h"
#include "runtime/python/servers.h"
#include "runtime/python/values.h"

/* Naming a lock reads whole modules. Past this rate, locks go by their call sites. */
#define NAMINGS_PER_SWEEP 32
#define MAX_NAMING_LOCALS 8
/* Another lock may come to have an address. */
#define SWEEPS_PER_RESTUDY 30

struct python_locks {
	GHashTable *identities;
	GHashTable *studied;	  /* hashes of a lock and a waiter's call site */
	GHashTable *import_locks; /* for python_import_lock */
	unsigned int namings;
};

struct python_locks *python_locks_new(void)
{
	return g_memdup2(&(struct python_locks){lock_table_new(), g_hash_table_new(NULL, NULL),
						.import_locks = g_hash_table_new(NULL, NULL)},
			 sizeof(struct python_locks));
}

void python_locks_free(struct python_locks *locks)
{
	g_hash_table_unref(locks->identities);
	g_hash_table_unref(locks->studied);
	g_hash_table_unref(locks->import_locks);
	g_free(locks);
}

void python_locks_begin_sweep(struct python *python)
{
	python->locks->namings = 0;
	if (python->sweeps % SWEEPS_PER_RESTUDY == 0)
		g_hash_table_remove_all(python->locks->studied);
}

static bool is_importing(const struct python_code *code)
{
	return python_code_is(code, "importlib._bootstrap>", "acquire");
}

/* BPF knows threading.py only by a path in ASCII, and no other library. */
static enum python_wait wait_of(struct python *python, const struct wait_cause *cause)
{
	struct python_code *code =
		cause->shape == PYTHON_LOCK || cause->shape == PYTHON_OTHER_SEMAPHORE
			? python_code_at(python->codes, cause->site)
			: NULL;

	if (python_code_is(code, "/threading.py", "join") ||
	    python_code_is(code, "/threading.py", "_wait_for_tstate_lock") ||
	    python_code_is(code, "/threading.py", "_shutdown"))
		return PYTHON_JOIN;
	if (python_code_is(code, "/threading.py", "wait") ||
	    (code && cause->shape == PYTHON_LOCK && python_awaits_signal(python->codes, code)))
		return PYTHON_CONDITION;
	return cause->shape;
}

static struct lock_identity *lock_of(struct python *python, const struct wait_cause *cause)
{
	struct python_locks *locks = python->locks;
	bool is_gil = cause->class == CAUSE_GVL;

	if (!is_gil && (cause->class != CAUSE_RUNTIME_LOCK || wait_of(python, cause) < PYTHON_LOCK))
		return NULL;
	if (g_hash_table_size(locks->identities) >= MAX_LOCKS) {
		g_hash_table_remove_all(locks->identities);
		g_hash_table_remove_all(locks->studied);
		g_hash_table_remove_all(locks->import_locks);
	}

	struct lock_identity *lock =
		lock_table_get(locks->identities, cause->address, is_gil ? WAIT_GVL : WAIT_LOCK,
			       is_gil ? "gvl" : "lock");

	if (is_gil && !lock->name)
		lock->name = g_strdup("GIL");
	return lock;
}

/* A socket that has a timeout is polled before each read. That is I/O like the read itself. */
static struct wait_meaning system_call_meaning(struct python *python,
					       const struct wait_cause *cause)
{
	struct wait_meaning meaning = kernel_meaning(cause);
	const struct python_code *code =
		meaning.kind == WAIT_IDLE && meaning.activity == ACTIVITY_IO
			? python_code_at(python->codes, cause->site)
			: NULL;

	if (code && code->role != FRAME_OWN && python_polls_to_read(code->path))
		meaning.kind = WAIT_IO;
	return meaning;
}

static struct wait_meaning call_meaning(struct python *python, const struct wait_cause *cause)
{
	bool is_timed = cause->flags & CAUSE_TIMED;

	switch (wait_of(python, cause)) {
	case PYTHON_SYSTEM_CALL:
		return system_call_meaning(python, cause);
	case PYTHON_CONDITION:
	case PYTHON_SIMPLE_QUEUE:
		return (struct wait_meaning){WAIT_IDLE, ACTIVITY_WAITING_FOR_WORK, NULL, is_timed};
	case PYTHON_JOIN:
		return (struct wait_meaning){WAIT_IDLE, ACTIVITY_JOINING, NULL, is_timed};
	case PYTHON_PROCESS_LOCK:
		return (struct wait_meaning){WAIT_LOCK, ACTIVITY_LOCKING, NULL, is_timed};
	default:
		return (struct wait_meaning){WAIT_UNKNOWN, .timed = is_timed};
	}
}

bool python_explain(void *state, const struct wait_cause *cause, struct wait_meaning *out)
{
	if (cause->class < CAUSE_RUNTIME_CALL)
		return false;

	const struct lock_identity *lock = lock_of(state, cause);

	*out = lock ? (struct wait_meaning){lock->kind, ACTIVITY_LOCKING, lock,
					    cause->flags & CAUSE_TIMED}
		    : call_meaning(state, cause);
	return true;
}

/* "Cache._lock", from an attribute of the object or of its class. */
static char *attribute_name(const struct python_vm *vm, python_ref object, python_ref value)
{
	const struct python_type type = python_type_of(vm, object);
	g_autoptr(GArray) own = python_attributes(vm, object);
	g_autoptr(GArray) shared = python_entries(vm, type.dict);
	g_autofree char *name = python_key_of(vm, own, value) ?: python_key_of(vm, shared, value);
	g_autofree char *class = g_utf8_make_valid(type.name, -1);

	return name ? g_strjoin(".", class, name, NULL) : NULL;
}

static char *global_name(const struct python_vm *vm, python_ref globals, python_ref value)
{
	g_autoptr(GArray) entries = python_entries(vm, globals);
	g_autofree char *name = python_key_of(vm, entries, value);
	g_autofree char *module =
		name ? python_string(vm, python_lookup(vm, globals, "__name__")) : NULL;

	return module && !g_str_equal(module, "__main__") ? g_strjoin(".", module, name, NULL)
							  : g_steal_pointer(&name);
}

/* The frame may have moved on since, but any object that has the lock gives it a true name. */
static char *name_in_locals(const struct python *python, const struct python_raw_frame *frame,
			    python_ref lock)
{
	const struct python_vm *vm = &python->vm;
	g_autoptr(GArray) locals = array_new(sizeof(python_ref), NULL);
	char *name = NULL;

	python_add_locals(vm, python->codes, frame, locals);
	for (guint i = 0; i < MIN(locals->len, MAX_NAMING_LOCALS) && !name; i++)
		name = attribute_name(
			vm, python_without_cell(vm, g_array_index(locals, python_ref, i)), lock);
	return name;
}

/* A Condition's lock goes by the Condition's name. */
static char *name_in_scopes(const struct python *python, const struct python_raw_stack *stack,
			    uint32_t first, python_ref lock)
{
	const struct python_vm *vm = &python->vm;
	const struct python_raw_frame *user = NULL;
	char *name = NULL;

	for (uint32_t i = first; i < MIN(stack->depth, PYTHON_SCOPES) && !name; i++) {
		python_ref receiver = python_without_cell(vm, stack->scopes[i].receiver);

		if (receiver == lock || python_has_type(vm, receiver, "Condition")) {
			lock = receiver;
			continue;
		}
		name = attribute_name(vm, receiver, lock)
			       ?: global_name(vm, stack->scopes[i].globals, lock);
		user = user ?: &stack->frames[i];
	}
	return name || !user ? name : name_in_locals(python, user, lock);
}

char *python_name_semaphore(const struct python *python, const struct python_raw_stack *stack,
			    python_ref semaphore)
{
	return name_in_scopes(python, stack, 1, semaphore);
}

static char *name_of(struct python *python, const struct thread_view *waiter)
{
	const struct python_vm *vm = &python->vm;
	const struct wait_cause *cause = waiter->cause;

	if (cause->shape == PYTHON_FILE_BUFFER)
		return g_strdup("of a file's buffer");

	char *name = name_in_scopes(python, python_raw_stack(waiter), 0, cause->address);
	const struct python_type type = python_type_of(vm, cause->address);
	g_autofree char *class = g_utf8_make_valid(type.name, -1);

	return name || cause->shape != PYTHON_OBJECT_MUTEX ? name
							   : g_strconcat("of a ", class, NULL);
}

void python_study_wait(void *state, const struct thread_view *waiter, const struct stack *stack)
{
	struct python *python = state;
	struct python_locks *locks = python->locks;
	const struct python_raw_stack *raw = python_raw_stack(waiter);
	struct lock_identity *lock = lock_of(python, waiter->cause);
	const struct frame *site = stack_lock_site(stack);

	if (!lock || lock->kind == WAIT_GVL || !raw || !stack)
		return;

	bool is_import = is_importing(python_code_in(python, raw, 0));
	python_ref module_lock = is_import ? raw->scopes[0].receiver : 0;
	void *key = NUMBER_KEY(hash_mix(site ? site->name_hash + site->line : 0, lock->address));

	if (!is_import && (locks->namings >= NAMINGS_PER_SWEEP ||
			   (!g_hash_table_add(locks->studied, key) && !lock_is_initialiser(lock))))
		return;
	locks->namings++;

	g_autofree char *name =
		is_import ? python_string(&python->vm,
					  python_attribute(&python->vm, module_lock, "name"))
			  : name_of(python, waiter);
	struct lock_identity found = {lock->address, WAIT_LOCK, is_import ? "import" : "lock", name,
				      .generation = lock->generation ?: python->sweeps + 1};

	found.generation += is_import != lock_is_initialiser(lock) && lock->generation;
	g_hash_table_insert(locks->import_locks, NUMBER_KEY(lock->address),
			    NUMBER_KEY(module_lock));
	lock_identity_update(lock, &found);
}

python_ref python_import_lock(const struct python *python, remote_addr lock)
{
	return GPOINTER_TO_SIZE(g_hash_table_lookup(python->locks->import_locks, NUMBER_KEY(lock)));
}

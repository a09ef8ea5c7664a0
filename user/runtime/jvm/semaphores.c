#include "runtime/jvm/semaphores.h"

#include <string.h>

#define SEMAPHORE "java.util.concurrent.Semaphore."
/* In every id, so that it is no lock's address and no other pool's id. */
#define SEMAPHORE_TAG (1ULL << 57)
#define MAX_SEMAPHORES 256
#define MAX_SPANS 4096
#define MAX_CLASS_METHODS 512
/* A waiter is in the JDK's frames up to its Semaphore's. */
#define MAX_INNER_FRAMES 16
/* From the Semaphore outwards, the frames that may pair a taking with a giving back. */
#define MAX_PAIRING_FRAMES 2
/* For each reading of a pool, or naming of a stack. What is left waits for the next. */
static const double READING_SECONDS = 0.005;

static const struct frame_rule PERMIT_RULE = {
	.role = RULE_CONNECTION, .name = "Semaphore", .lends_permits = true};
static const struct frame_rule ROOM_RULE = {.role = RULE_CALL,
					    .frame_activity = FRAME_ACTIVITY_QUEUE};

enum start {
	START_UNKNOWN,
	START_EMPTY,
	START_FULL,
};

/* All the objects that one field has, or one method's variable, count as one. */
struct semaphore {
	char *name;
	char *class;	/* as its callers know it, which may be a subclass */
	char *receiver; /* as name_receiver gives it */
	enum start start;
	unsigned int size; /* 0 unless it is a constant */
	GPtrArray *takers; /* its class's methods that only acquire it: "Class.method" */
	GPtrArray *givers; /* and those that only release it */
	GHashTable *spans; /* struct loan_span, by function_id */
};

/* The bci of a method's first call that takes a permit, and of its last that gives one; or -1. */
struct loan_span {
	int take, give;
	bool starts_work; /* for another thread, after it has taken one */
	bool hands_over;  /* once it has started that work, only an exception leads to a release */
};

struct jvm_semaphores {
	struct jvm_methods *methods;
	struct jvm_code code;
	GHashTable *by_id;
	GHashTable *by_site; /* its id, or 0, by the frame that asks for it */
};

static void semaphore_free(void *data)
{
	struct semaphore *semaphore = data;

	g_free(semaphore->name);
	g_free(semaphore->class);
	g_free(semaphore->receiver);
	g_ptr_array_unref(semaphore->takers);
	g_ptr_array_unref(semaphore->givers);
	g_hash_table_unref(semaphore->spans);
	g_free(semaphore);
}

struct jvm_semaphores *jvm_semaphores_new(struct jvm_methods *methods, struct jvm_code code)
{
	struct jvm_semaphores *semaphores = g_new(struct jvm_semaphores, 1);

	*semaphores = (struct jvm_semaphores){
		methods, code, g_hash_table_new_full(NULL, NULL, NULL, semaphore_free),
		g_hash_table_new(NULL, NULL)};
	return semaphores;
}

void jvm_semaphores_free(struct jvm_semaphores *semaphores)
{
	g_hash_table_unref(semaphores->by_id);
	g_hash_table_unref(semaphores->by_site);
	g_free(semaphores);
}

/* One method, while it is read. */
struct reading {
	const struct jvm_code *code;
	struct java_method method;
	char *function;
	GArray *instructions;
};

static void reading_clear(struct reading *reading)
{
	g_free(reading->function);
	g_array_unref(reading->instructions);
}

#define auto_reading __attribute__((cleanup(reading_clear)))

/* With no method, it has no instructions. */
static struct reading begin_reading(const struct jvm_semaphores *semaphores,
				    const struct java_method *method)
{
	const struct java_method copy = method ? *method : (struct java_method){0};

	return (struct reading){&semaphores->code, copy, g_strdup(copy.function),
				jvm_instructions_of(&semaphores->code, &copy)};
}

static bool name_member(const struct reading *reading, const struct instruction *instruction,
			struct member_name *out)
{
	return jvm_member_name(reading->code, &reading->method, instruction, out);
}

/* A field's full name, or one for a variable or a result that only this method has; or NULL. */
static char *name_receiver(const struct reading *reading, const struct instruction *call,
			   remote_addr *fields_class)
{
	const struct instruction *source =
		jvm_receiver_of(reading->code, &reading->method, reading->instructions, call);
	auto_member struct member_name member = {0};

	if (!source)
		return NULL;
	if (source->opcode != OP_GETSTATIC && source->opcode != OP_GETFIELD)
		return g_strdup_printf("%s %d %d", reading->function, source->opcode,
				       source->operand);
	if (!name_member(reading, source, &member))
		return NULL;
	*fields_class = member.klass;
	return g_steal_pointer(&member.full);
}

static bool is_listed(GPtrArray *methods, const char *function)
{
	return g_ptr_array_find_with_equal_func(methods, function, g_str_equal, NULL);
}

static bool is_call_of(const struct reading *reading, const struct instruction *call,
		       const struct member_name *callee, const struct semaphore *semaphore)
{
	g_autofree char *receiver = g_str_equal(callee->class, semaphore->class)
					    ? name_receiver(reading, call, &(remote_addr){0})
					    : NULL;

	return !g_strcmp0(receiver, semaphore->receiver);
}

static bool starts_work(const char *method)
{
	return g_strv_contains((const char *const[]){"execute", "submit", "start", NULL}, method) ||
	       g_str_has_suffix(method, "Async");
}

/* What may be so at an instruction, on the paths that lead forwards to it with no exception. */
enum {
	HAS_PERMIT = 1,
	HAS_STARTED_WORK = 2,
};

/* Passes `paths` on to where `instruction` jumps, and returns those that go on to the next. */
static uint8_t follow(const struct instruction *instruction, uint8_t paths, GByteArray *by_bci)
{
	uint8_t opcode = instruction->opcode;
	int target = instruction->bci + instruction->jump;

	if (instruction->jump > 0 && (guint)target < by_bci->len)
		by_bci->data[target] |= paths;
	/* Its cases are not decoded, so any later instruction may be one. */
	if (paths && (opcode == OP_TABLESWITCH || opcode == OP_LOOKUPSWITCH))
		for (guint bci = instruction->bci; bci < by_bci->len; bci++)
			by_bci->data[bci] |= paths;
	return opcode == OP_GOTO || opcode == OP_ATHROW ||
			       (opcode >= OP_FIRST_RETURN && opcode <= OP_RETURN)
		       ? 0
		       : paths;
}

static struct loan_span find_span(const struct reading *reading, const struct semaphore *semaphore)
{
	struct loan_span span = {.take = -1, .give = -1};
	size_t size = reading->method.code_size;
	g_autoptr(GByteArray) by_bci = g_byte_array_new_take(g_malloc0(size + 1), size);
	uint8_t paths = 0, seen = 0, at_release = 0;

	for_each_element(const struct instruction, call, reading->instructions) {
		auto_member struct member_name callee = {0};

		paths = follow(call, paths | by_bci->data[call->bci], by_bci);
		if (call->opcode < OP_INVOKEVIRTUAL || !name_member(reading, call, &callee))
			continue;

		bool is_direct = is_call_of(reading, call, &callee, semaphore);

		if (span.take < 0 && (is_direct ? strstr(callee.name, "cquire") != NULL
						: is_listed(semaphore->takers, callee.full))) {
			span.take = call->bci;
			paths = HAS_PERMIT;
		}
		if (is_direct ? g_str_equal(callee.name, "release")
			      : is_listed(semaphore->givers, callee.full)) {
			span.give = call->bci;
			at_release |= paths;
			paths = 0;
		}
		if (span.take >= 0 && starts_work(callee.name)) {
			span.starts_work = true;
			paths |= paths ? HAS_STARTED_WORK : 0;
			seen |= paths;
		}
	}
	span.hands_over = seen & ~at_release & HAS_STARTED_WORK;
	return span;
}

/* `store` follows a constructor, whose arguments follow a dup: the permits, and perhaps a flag. */
static void note_start(const struct reading *reading, const struct instruction *store,
		       struct semaphore *semaphore)
{
	ptrdiff_t index = store - (const struct instruction *)(void *)reading->instructions->data;
	auto_member struct member_name field = {0}, constructor = {0};

	if (index < 4 || store[-1].opcode != OP_INVOKESPECIAL ||
	    !name_member(reading, store, &field) || !g_str_equal(field.full, semaphore->receiver) ||
	    !name_member(reading, store - 1, &constructor) ||
	    !g_str_equal(constructor.full, SEMAPHORE "<init>"))
		return;

	const struct instruction *permits = store - 1 - CLAMP(constructor.arguments, 1, 2);
	bool is_constant = permits->opcode == OP_SIPUSH && permits[-1].opcode == OP_DUP;

	if (semaphore->start != START_EMPTY)
		semaphore->start = is_constant && permits->operand <= 0 ? START_EMPTY : START_FULL;
	semaphore->size = is_constant ? (unsigned int)MAX(permits->operand, 0) : 0;
}

static void study_class(const struct jvm_semaphores *semaphores, remote_addr klass,
			struct semaphore *semaphore)
{
	const struct process *process = semaphores->code.names->process;
	const struct member list = semaphores->code.layout->class_methods;
	remote_addr addresses[MAX_CLASS_METHODS];
	size_t count =
		list.size ? jvm_read_pointers(process, process_word(process, klass + list.offset),
					      addresses, G_N_ELEMENTS(addresses))
			  : 0;
	g_autoptr(GPtrArray) takers = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) givers = g_ptr_array_new_with_free_func(g_free);
	double deadline = thread_cpu_seconds() + 10 * READING_SECONDS;

	for (size_t i = 0; i < count && thread_cpu_seconds() < deadline; i++) {
		auto_reading struct reading reading = begin_reading(
			semaphores, jvm_living_method(semaphores->methods, addresses[i]));
		const struct loan_span span = find_span(&reading, semaphore);

		if ((span.take < 0) != (span.give < 0))
			g_ptr_array_add(span.give < 0 ? takers : givers,
					g_strdup(reading.function));
		for_each_element(const struct instruction, store, reading.instructions)
			if (store->opcode == OP_PUTSTATIC || store->opcode == OP_PUTFIELD)
				note_start(&reading, store, semaphore);
	}
	g_ptr_array_extend_and_steal(semaphore->takers, g_steal_pointer(&takers));
	g_ptr_array_extend_and_steal(semaphore->givers, g_steal_pointer(&givers));
}

static struct semaphore *find_semaphore(const struct jvm_semaphores *semaphores, remote_addr id)
{
	return g_hash_table_lookup(semaphores->by_id, NUMBER_KEY(id));
}

static remote_addr add_semaphore(const struct jvm_semaphores *semaphores,
				 const struct reading *reading, const struct instruction *call)
{
	auto_member struct member_name callee = {0};
	remote_addr klass = 0;
	g_autofree char *receiver = name_receiver(reading, call, &klass);

	if (!receiver || !name_member(reading, call, &callee))
		return 0;

	remote_addr id = SEMAPHORE_TAG | g_str_hash(receiver);

	if (find_semaphore(semaphores, id))
		return id;
	if (g_hash_table_size(semaphores->by_id) >= MAX_SEMAPHORES)
		return 0;

	struct semaphore *semaphore = g_new(struct semaphore, 1);

	*semaphore = (struct semaphore){
		g_strdup_printf("Semaphore (%s%s)", klass ? "" : "in ",
				klass ? receiver : reading->function),
		g_strdup(callee.class),
		g_strdup(receiver),
		.takers = g_ptr_array_new_with_free_func(g_free),
		g_ptr_array_new_with_free_func(g_free),
		g_hash_table_new_full(NULL, NULL, NULL, g_free),
	};
	if (klass)
		study_class(semaphores, klass, semaphore);
	g_hash_table_insert(semaphores->by_id, NUMBER_KEY(id), semaphore);
	return id;
}

static remote_addr semaphore_asked_by(struct jvm_semaphores *semaphores, const struct frame *asker)
{
	void *site = NUMBER_KEY(hash_mix(asker->function_id, asker->address)), *known;

	if (g_hash_table_lookup_extended(semaphores->by_site, site, NULL, &known))
		return GPOINTER_TO_SIZE(known);

	auto_reading struct reading reading =
		begin_reading(semaphores, jvm_method_of(semaphores->methods, asker));
	remote_addr id = 0;

	for_each_element(const struct instruction, call, reading.instructions)
		if (call->bci == jvm_frame_bci(asker) && call->opcode == OP_INVOKEVIRTUAL)
			id = add_semaphore(semaphores, &reading, call);
	if (g_hash_table_size(semaphores->by_site) >= MAX_SPANS)
		g_hash_table_remove_all(semaphores->by_site);
	g_hash_table_insert(semaphores->by_site, site, NUMBER_KEY(id));
	return id;
}

/* Once `deadline` has passed, a method that has not been read yet has none. */
static struct loan_span span_of(const struct jvm_semaphores *semaphores,
				struct semaphore *semaphore, const struct frame *frame,
				double deadline)
{
	struct loan_span *span =
		g_hash_table_lookup(semaphore->spans, NUMBER_KEY(frame->function_id));

	if (span)
		return *span;
	if (frame->role == FRAME_RUNTIME || thread_cpu_seconds() > deadline)
		return (struct loan_span){.take = -1, .give = -1};

	auto_reading struct reading reading =
		begin_reading(semaphores, jvm_method_of(semaphores->methods, frame));

	if (g_hash_table_size(semaphore->spans) >= MAX_SPANS)
		g_hash_table_remove_all(semaphore->spans);
	span = g_new(struct loan_span, 1);
	*span = find_span(&reading, semaphore);
	g_hash_table_insert(semaphore->spans, NUMBER_KEY(frame->function_id), span);
	return *span;
}

/* `callers` are the waiter's frames outside the Semaphore's. NULL for a signal. */
static const struct frame_rule *rule_for(const struct jvm_semaphores *semaphores,
					 struct semaphore *semaphore, const struct stack *callers)
{
	bool is_in_loop = false, feeds_others = false;

	if (semaphore->start == START_EMPTY)
		return NULL;
	for (size_t i = 0; i < MIN(callers->depth, MAX_PAIRING_FRAMES); i++) {
		const struct frame *frame = callers->frames[i];
		const struct loan_span span = span_of(semaphores, semaphore, frame, G_MAXDOUBLE);

		if (span.take >= 0 && span.take <= jvm_frame_bci(frame) &&
		    jvm_frame_bci(frame) < span.give && !span.hands_over)
			return &PERMIT_RULE;
		if (semaphore->start == START_UNKNOWN)
			return NULL;
		feeds_others |= span.starts_work;
	}

	enum work_kind state = stack_request_state(callers).state;

	if (state >= WORK_TASK)
		return &PERMIT_RULE;
	for (size_t i = 0; i < callers->depth; i++)
		is_in_loop |=
			callers->frames[i]->is_in_loop || callers->frames[i]->role == FRAME_LIBRARY;
	/* A loop that feeds others is meant to be held back. Any other may be waiting for work. */
	if (is_in_loop || state)
		return feeds_others ? &ROOM_RULE : NULL;
	/* A main method may take the one permit twice, in order to wait for a shutdown. */
	return g_str_has_suffix(callers->frames[0]->function, ".main") ? NULL : &PERMIT_RULE;
}

static bool is_semaphores(const struct frame *frame)
{
	return frame->rule && frame->is_managed && g_str_has_prefix(frame->function, SEMAPHORE);
}

void jvm_mark_semaphore(struct jvm_semaphores *semaphores, GPtrArray *frames)
{
	for (guint i = 0; i + 1 < MIN(frames->len, MAX_INNER_FRAMES); i++) {
		struct frame *frame = frames->pdata[i], *asker = frames->pdata[i + 1];

		if (!is_semaphores(frame))
			continue;

		struct semaphore *semaphore =
			find_semaphore(semaphores, semaphore_asked_by(semaphores, asker));

		if (!semaphore)
			return;

		struct stack *callers =
			stack_new(&(GPtrArray){frames->pdata + i + 1, frames->len - i - 1});
		struct frame marked = *frame;

		marked.rule = rule_for(semaphores, semaphore, callers) ?: frame->rule;
		frames->pdata[i] = frame_new(&marked);
		frame_unref(frame);
		stack_unref(callers);
		return;
	}
}

remote_addr jvm_semaphore_at(struct jvm_semaphores *semaphores, const struct stack *stack,
			     const struct frame *frame)
{
	for (size_t i = 0; i + 1 < stack->depth; i++)
		if (stack->frames[i] == frame)
			return semaphore_asked_by(semaphores, stack->frames[i + 1]);
	return 0;
}

const char *jvm_semaphore_name(const struct jvm_semaphores *semaphores, remote_addr id)
{
	const struct semaphore *semaphore = find_semaphore(semaphores, id);

	return semaphore ? semaphore->name : NULL;
}

bool jvm_read_semaphore(const struct jvm_semaphores *semaphores, remote_addr id,
			struct pool_state *out)
{
	const struct semaphore *semaphore = find_semaphore(semaphores, id);

	if (!semaphore)
		return false;
	out->size = semaphore->size;
	out->in_use = out->waiters->len ? semaphore->size : 0;
	out->has_holders_by_frames = true;
	out->why_unaccounted = "a Semaphore stores no owner, and no thread is between its acquire "
			       "and its release: it has leaked, or other code releases it";
	return true;
}

bool jvm_has_permit(struct jvm_semaphores *semaphores, remote_addr id, const struct stack *stack)
{
	struct semaphore *semaphore = find_semaphore(semaphores, id);
	double deadline = thread_cpu_seconds() + READING_SECONDS;

	for (size_t i = 0; semaphore && i < stack->depth; i++) {
		const struct frame *frame = stack->frames[i];
		const struct loan_span span = span_of(semaphores, semaphore, frame, deadline);

		if (span.take >= 0 && span.take < jvm_frame_bci(frame) &&
		    jvm_frame_bci(frame) <= span.give)
			return true;
	}
	return false;
}

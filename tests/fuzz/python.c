/* A Python of each layout, whose threads are at every kind of lock and pool that waitwho knows. */
#include "runtime/python/python.h"

#include <sys/syscall.h>

#include "python_objects.h"

#define RUNTIME_BYTES 1024
#define INTERPRETER_BYTES 8192
#define CODE_BYTES 320
#define CODE_UNITS 8
#define FRAME_BYTES 512
#define VALUES 4
#define STANDARD "/usr/lib/python3.0/"
#define PACKAGES "/srv/site-packages/"

static const char *const VERSIONS[] = {"3.9",  "3.10", "3.11",	"3.12",
				       "3.13", "3.14", "3.13t", "3.14t"};

/* One frame. A list of them begins with the innermost. */
struct call {
	const char *path, *name;
	python_ref self;
	python_ref entered; /* by a `with` statement */
	python_ref called;  /* the object whose method it is in */
};

#define CALLS(...) ((const struct call[]){__VA_ARGS__, {0}})
#define WAIT(condition)                                              \
	{                                                            \
		STANDARD "threading.py", "wait", .self = (condition) \
	}

static const struct python_layout *layout;
static remote_addr interpreter, gil;
static python_ref globals;

static uint8_t opcode_of(char flow)
{
	const char *found = strchr(layout->flows, flow);

	return found ? found - layout->flows : 0;
}

static python_ref new_code(const char *path, const char *name)
{
	const struct python_offsets *offsets = &layout->shared;
	const uint8_t bytecode[2 * CODE_UNITS] = {opcode_of(FLOW_WITH), 0, opcode_of('f'), 1,
						  opcode_of('B'),	2};
	/* From 3.11: eight units on the next line, and a handler that keeps one value. */
	const uint8_t lines[] = {layout->minor >= 11 ? 0xef : 16, 2}, handlers[] = {0x80, 8, 4, 2};
	python_ref code = python_new_object("code", CODE_BYTES), its_name = python_new_string(name);

	put(code + offsets->code_name, its_name);
	put(code + layout->code_qualified_name, its_name);
	put(code + offsets->code_file, python_new_string(path));
	put_sized(code + offsets->code_local_count, 1, 4);
	put_sized(code + offsets->code_stack_size, VALUES, 4);
	put_sized(code + layout->code_first_line, 7, 4);
	put(code + layout->code_lines, python_new_bytes(lines, sizeof(lines)));
	put(code + layout->code_names, python_new_tuple(python_new_string("release")));
	put(code + layout->code_local_names, python_new_tuple(python_new_string("self")));
	if (layout->minor <= 10) {
		put(code + layout->code_instructions, python_new_bytes(bytecode, sizeof(bytecode)));
		return code;
	}
	put(code + offsets->header, CODE_UNITS);
	put_bytes(code + layout->code_instructions, bytecode, sizeof(bytecode));
	put(code + layout->code_handlers, python_new_bytes(handlers, sizeof(handlers)));
	if (layout->code_copies)
		put(code + layout->code_copies, WORDS(1, code + layout->code_instructions));
	return code;
}

static python_ref method_of(python_ref self)
{
	return self ? OBJECT("builtin_function_or_method", 0, self) : 0;
}

static remote_addr put_frame(remote_addr frame, const struct call *call, remote_addr previous)
{
	const struct python_offsets *offsets = &layout->shared;
	python_ref code = new_code(call->path, call->name);

	put(frame + offsets->frame_previous, previous);
	put(frame + offsets->frame_code, code);
	put(frame + offsets->frame_globals, globals);
	put(frame + offsets->frame_instruction,
	    layout->minor >= 11 ? code + layout->code_instructions + 2 : 2);
	PUT_WORDS(frame + offsets->frame_locals, call->self, method_of(call->entered),
		  method_of(call->called));
	if (offsets->frame_values) {
		put(frame + offsets->frame_values, frame + offsets->frame_locals + 8);
		put_sized(frame + layout->frame_block_count, 1, 4);
		put_sized(frame + layout->frame_blocks + 8, 1, 4);
	}
	return frame;
}

/* With one waiter. The word before it is where a parked waiter has its lock's address. */
static remote_addr new_semaphore(void)
{
	return WORDS(0, 1ULL << 32) + 8;
}

/* Returns its pthread. */
static remote_addr new_thread(remote_addr futex, const struct call *calls)
{
	const struct python_offsets *offsets = &layout->shared;
	remote_addr state = block(320), pthread = block(8), frame = 0;
	size_t depth = 0;

	while (calls[depth].path)
		depth++;
	while (depth--)
		frame = put_frame(block(FRAME_BYTES), &calls[depth], frame);
	if (offsets->has_cframe)
		frame = WORDS(frame) - offsets->cframe_frame;
	put(pthread, pthread);
	put(state + offsets->thread_frame, frame);
	put(state + offsets->thread_pthread, pthread);
	put(state + layout->thread_serial, pthread);
	put(state + layout->thread_interpreter, interpreter);
	put(state + offsets->thread_next, word_at(interpreter + layout->interpreter_threads));
	put(interpreter + layout->interpreter_threads, state);
	PUT_WORDS(gil + offsets->gil_holder, state, 1);
	add_blocked_actor((struct actor){.regs = {.value[FIRST_ARGUMENT] = futex ?: new_semaphore(),
						  .thread_pointer = pthread}},
			  (struct wait_cause){.syscall = SYS_futex, .class = CAUSE_FUTEX});
	return pthread;
}

static python_ref new_generator_manager(python_ref entered)
{
	python_ref generator =
		python_new_object("generator", layout->generator_frame + FRAME_BYTES);
	remote_addr field = generator + layout->generator_frame;

	put_frame(layout->minor >= 11 ? field : field + 8,
		  &(struct call){"app.py", "locked", .entered = entered}, 0);
	if (layout->minor <= 10)
		put(field, field + 8);
	return python_new_instance("_GeneratorContextManager", ITEMS({"gen", generator}));
}

/* Returns the holder's pthread. */
static remote_addr build_locks(void)
{
	remote_addr semaphores[] = {new_semaphore(), new_semaphore(), new_semaphore(),
				    new_semaphore()};
	python_ref lock = OBJECT("_thread.lock", semaphores[0]);
	python_ref condition = python_new_instance("Condition", ITEMS({"_lock", lock}));
	python_ref cache = python_new_instance("Cache", ITEMS({"ready", condition}));
	remote_addr holder = new_thread(0, CALLS({"app.py", "refresh", cache,
						  .entered = new_generator_manager(condition)}));
	python_ref rlock = OBJECT("_thread.RLock", semaphores[1], holder);
	python_ref import = OBJECT("_thread.lock", semaphores[2]);
	python_ref buffer = OBJECT("_io.BufferedWriter", semaphores[3], holder);

	put(word_at(buffer + layout->shared.header - 8) + layout->type_size,
	    layout->shared.header + 16);
	if (layout->shared.parks)
		put(semaphores[0] - 8, lock + layout->shared.header);
	new_thread(semaphores[0],
		   CALLS({STANDARD "threading.py", "__enter__", condition, .called = lock},
			 {"app.py", "read", .self = cache}));
	new_thread(semaphores[1], CALLS({"app.py", "log", .called = rlock}));
	new_thread(semaphores[2],
		   CALLS({"<frozen importlib._bootstrap>", "acquire",
			  python_new_instance("_ModuleLock",
					      ITEMS({"name", python_new_string("prices")},
						    {"owner", python_new_number(holder)})),
			  .called = import}));
	new_thread(semaphores[3], CALLS({"app.py", "show", .called = buffer}));
	new_thread(gil + layout->shared.gil_condition, CALLS({"app.py", "show", .self = 0}));
	new_thread(0, CALLS(WAIT(condition), {"app.py", "consume", .entered = lock}));
	return holder;
}

static python_ref new_list(python_ref item)
{
	return OBJECT("list", 1, WORDS(item));
}

/* Returns a connection of psycopg2's. */
static python_ref build_pools(void)
{
	python_ref one = python_new_number(1), future = python_new_object("Future", 0);
	python_ref pool = python_new_instance(
		"QueuePool",
		ITEMS({"_pool", python_new_instance(
					"Queue", ITEMS({"maxsize", one},
						       {"queue", OBJECT("collections.deque", 0)}))},
		      {"_overflow", python_new_number(0)}, {"name", python_new_string("shop")}));
	python_ref connection =
		OBJECT("psycopg2.extensions.connection", 3 | 150000ULL << 32, block(1024));
	python_ref loan = python_new_instance(
		"_ConnectionFairy", ITEMS({"dbapi_connection", connection}, {"_pool", pool}));
	python_ref session = python_new_instance(
		"SessionTransaction",
		ITEMS({"_connections", python_new_pair_dict(one, python_new_tuple(loan))}));
	python_ref task = python_new_instance("_WorkItem", ITEMS({"future", future}));
	python_ref queue = OBJECT("_queue.SimpleQueue", 0, 0, new_list(task),
				  layout->minor >= 13 ? WORDS(task) : 0, 1, 1);
	python_ref executor = python_new_instance(
		"ThreadPoolExecutor", ITEMS({"_max_workers", one}, {"_work_queue", queue}));
	python_ref loop = python_new_instance("Loop", ITEMS({"_scheduled", new_list(task)}));

	new_thread(0,
		   CALLS(WAIT(0), {PACKAGES "sqlalchemy/pool/impl.py", "_do_get", .self = pool}));
	new_thread(0, CALLS({"app.py", "withdraw", OBJECT("cell", loan), .entered = session}));
	new_thread(0, CALLS(WAIT(0),
			    {STANDARD "concurrent/futures/_base.py", "result", .self = future},
			    {STANDARD "concurrent/futures/thread.py", "run", .self = task},
			    {STANDARD "concurrent/futures/thread.py", "_worker",
			     .self = OBJECT("weakref", executor)}));
	new_thread(0, CALLS({STANDARD "asyncio/events.py", "_run", .self = 0},
			    {STANDARD "asyncio/base_events.py", "_run_once", .self = loop}));
	return connection;
}

static python_ref new_module(const struct item *names)
{
	return OBJECT("module", python_new_dict(names));
}

static void build_modules(const char *version, remote_addr pthread, python_ref connection)
{
	python_ref id = python_new_number(pthread);
	python_ref function = python_new_object("function", layout->function_code);
	python_ref thread =
		python_new_instance("Thread", ITEMS({"_name", python_new_string("worker")}));
	python_ref wrapper = python_new_instance(
		"BaseDatabaseWrapper", ITEMS({"connection", connection}, {"_thread_ident", id}));
	python_ref storage = OBJECT("_thread._local",
				    python_new_pair_dict(id, python_new_pair_dict(id, wrapper)));
	python_ref connections = python_new_instance(
		"ConnectionHandler",
		ITEMS({"_connections",
		       python_new_instance("Local", ITEMS({"_storage", storage}))}));
	python_ref modules = python_new_dict(ITEMS(
		{"_frozen_importlib", new_module(ITEMS({"_find_and_load", function}))},
		{"threading", new_module(ITEMS({"_active", python_new_pair_dict(id, thread)}))},
		{"django.db", new_module(ITEMS({"connections", connections}))}));

	put(function + layout->function_code, new_code("<frozen importlib>", "_find_and_load"));
	put(interpreter + layout->interpreter_sys,
	    python_new_dict(ITEMS({"version", python_new_string(version)}, {"modules", modules})));
}

static void build(unsigned int variant)
{
	const char *version = VERSIONS[variant];
	bool is_free_threaded = g_str_has_suffix(version, "t");
	remote_addr runtime = block(RUNTIME_BYTES);

	layout = python_layout_for(version, is_free_threaded);
	start_python_objects(layout);
	interpreter = block(INTERPRETER_BYTES);
	gil = layout->interpreter_gil ? block(layout->shared.gil_size)
				      : runtime + layout->runtime_gil;
	globals = python_new_dict(ITEMS({"__name__", python_new_string("app")}));
	name_library("/lib/libpython3.so");
	export_symbol("_PyRuntime", runtime);
	export_symbol("Py_Initialize", runtime);
	export_symbol("PyEval_SaveThread", runtime);
	export_symbol("Py_Version", WORDS(3 << 24 | layout->minor << 16));
	if (is_free_threaded)
		export_symbol("_Py_DecRefShared", runtime);
	put(runtime + layout->runtime_main, interpreter);
	put(runtime + layout->runtime_interpreters, interpreter);
	put(interpreter + layout->interpreter_next, 0);
	if (layout->interpreter_gil)
		put(interpreter + layout->interpreter_gil, gil);
	put(gil + layout->shared.gil_holder - 8, 5000);

	remote_addr holder = build_locks();

	build_modules(version, holder, build_pools());
}

static const struct world *python_world(struct input *input)
{
	static struct world *worlds[G_N_ELEMENTS(VERSIONS)];
	unsigned int variant = take_number(input, 1) % G_N_ELEMENTS(VERSIONS);

	return worlds[variant] = worlds[variant] ?: world_new(build, variant);
}

HARNESS(python)
{
	const struct world *world = python_world(input);

	question_world(world, &python_runtime, *input);
}

HARNESS(python_reader)
{
	const struct world *world = python_world(input);

	read_world(world, *input);
}

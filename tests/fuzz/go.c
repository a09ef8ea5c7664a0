/* A Go of each layout, whose goroutines are in every kind of wait that waitwho knows. */
#include "runtime/go/go.h"

#include <inttypes.h>

#include "go_structs.h"
#include "runtime/go/vm.h"

#define MAX_GOROUTINES 48
#define FRAME_STEP (GO_FRAME_BYTES + sizeof(remote_addr))
#define ONE_WAITER 8
#define WRITER_BIAS (1 << 30)
/* By the monotonic clock, a few seconds after the machine started. */
#define LONG_AGO (1ULL << 32)

enum status {
	RUNNABLE = 1,
	RUNNING,
	IN_SYSCALL,
	WAITING,
};

/* Each of these is about the lock in the frame's variable. */
#define LOAD "488b442410"
#define LOCK "488b4c2410 31c0 ba01000000 f00fb111 0f94c2 84d2 7508 4889c8 <sync.(*Mutex).lockSlow"
#define UNLOCK "488b4c2410 baffffffff f00fc111 ffca 85d2 7408 4889c8 <sync.(*Mutex).unlockSlow"
#define READ_UNLOCK "488b4c2410 baffffffff f00fc15110 85d2 7d05 <sync.(*RWMutex).rUnlockSlow"

/* One frame. A list of them begins with the innermost. */
struct call {
	const char *function;
	remote_addr argument, variable;
	remote_addr closure; /* that it has deferred */
	bool links_closure;  /* in a record, and not by a bit */
};

#define CALLS(...) ((const struct call[]){__VA_ARGS__, {.function = "runtime.goexit"}, {0}})
#define IN(...) ((struct call){.function = __VA_ARGS__})
#define PARKED(...) new_goroutine(WAITING, CALLS(IN("runtime.gopark"), __VA_ARGS__))
#define ON_SOCKET(record) IN("runtime.netpollblock"), IN("internal/poll.runtime_pollWait", record)
#define IN_REQUEST(connection) \
	IN("net/http.serverHandler.ServeHTTP"), IN("net/http.(*conn).serve", connection)

static remote_addr all_goroutines, semaphores;

static void put_frame(struct g *g, remote_addr sp, const struct call *call)
{
	put(sp + GO_VARIABLE_SLOT, call->variable);
	if (call[1].function)
		PUT_WORDS(sp + GO_FRAME_BYTES, go_pc_in(call[1].function), call->argument);
	if (call->links_closure) {
		g->defer = NEW(defer, .sp = sp, .fn = call->closure);
	} else if (call->closure) {
		put(sp + GO_CLOSURE_SLOT, call->closure);
		put_sized(sp + GO_DEFER_BITS, 1, 1);
	}
}

static remote_addr new_goroutine(enum status status, const struct call *calls)
{
	uint64_t count = word_at(all_goroutines + 8), depth = 0;

	while (calls[depth].function)
		depth++;

	remote_addr sp = block(depth * FRAME_STEP), pc = go_pc_in(calls->function);
	struct g g = {sp,
		      sp + depth * FRAME_STEP,
		      .m = WORDS(1),
		      .sp = sp,
		      pc,
		      sp,
		      pc,
		      status,
		      .goid = count + 1,
		      .waitsince = LONG_AGO + count / 8,
		      .gopc = go_pc_in("main.main")};

	for (uint64_t i = 0; i < depth; i++)
		put_frame(&g, sp + i * FRAME_STEP, &calls[i]);

	remote_addr address = put_words(block(sizeof(g)), (const void *)&g, sizeof(g));

	g_assert_cmpuint(count, <, MAX_GOROUTINES);
	put(word_at(all_goroutines) + count * sizeof(address), address);
	put(all_goroutines + 8, count + 1);
	return address;
}

static void enqueue(remote_addr semaphore, remote_addr g)
{
	remote_addr tree = semaphores + bucket_of(semaphore) * sizeof(struct semaphore_bucket) +
			   offsetof(struct semaphore_bucket, tree);

	PUT_WORDS(tree, NEW(sudog, g, .next = word_at(tree), .elem = semaphore, .ticket = 1), 1);
}

static remote_addr new_mutex_waiter(remote_addr mutex)
{
	return PARKED(IN("runtime.semacquire1", mutex + 4),
		      IN("sync.(*Mutex).lockSlow", .variable = LONG_AGO + 1),
		      IN("main.wait", .variable = mutex));
}

static remote_addr new_awaited_mutex(void)
{
	remote_addr mutex = WORDS(1 | ONE_WAITER);

	enqueue(mutex + 4, new_mutex_waiter(mutex));
	return mutex;
}

static void build_mutexes(void)
{
	remote_addr unlock = go_new_function("main.unlock", "488b4208 <sync.(*Mutex).Unlock c3");
	remote_addr plain = new_awaited_mutex(), open = new_awaited_mutex();

	put(plain, 1 | 2 * ONE_WAITER);
	new_mutex_waiter(plain);
	go_new_function("main.hold", LOCK " <time.Sleep | " UNLOCK " c3");
	PARKED(IN("time.Sleep"), IN("main.hold", .variable = plain));

	go_new_function("main.holdOpen",
			LOCK " <runtime.chanrecv | f644242701 7407 488b542408 ff12 c3");
	PARKED(IN("runtime.chanrecv"),
	       IN("main.holdOpen", .variable = open, .closure = WORDS(unlock, open)));

	/* Only a helper unlocks it, and only on one path. */
	go_new_function("main.release", "50 58 >sync.(*Mutex).Unlock");
	go_new_function("main.mayLeak",
			LOCK " <syscall.Syscall | 85db 7401 c3 " LOAD " <main.release c3");
	new_goroutine(IN_SYSCALL, CALLS(IN("syscall.Syscall"),
					IN("main.mayLeak", .variable = new_awaited_mutex())));

	/* The preemption has saved the lock's address among the registers. */
	go_new_function("main.compute", "90 | 4889d0 <sync.(*Mutex).Unlock c3");
	new_goroutine(RUNNABLE, CALLS(IN("runtime.asyncPreempt", .variable = new_awaited_mutex()),
				      IN("main.compute")));

	/* Nothing unlocks this one. */
	go_new_function("main.leak",
			"&%" PRIx64 " <sync.(*Mutex).Lock <runtime.newobject 488900 "
			"<runtime.deferprocStack <runtime.deferproc <time.Sleep | c3",
			new_awaited_mutex());
	PARKED(IN("time.Sleep"), IN("main.leak"));
}

static remote_addr new_poll_record(void)
{
	return PUT_WORDS(block(128), 0, 3);
}

static void await_socket(remote_addr record, remote_addr g)
{
	put(record + 16, g);
}

static void build_rwmutex(void)
{
	remote_addr lock = WORDS(1, 0, 1ULL << 32 | (uint32_t)(2 - WRITER_BIAS));
	remote_addr unlock =
		go_new_function("main.readUnlock", "488b4a08 48894c2410 " READ_UNLOCK " c3");
	remote_addr record = new_poll_record();

	go_new_function("main.read", LOAD " <sync.(*RWMutex).RLock ffd1 | <runtime.deferreturn c3");
	await_socket(record, PARKED(ON_SOCKET(record),
				    IN("main.read", .variable = lock, WORDS(unlock, lock), true)));
	enqueue(lock + 8, PARKED(IN("runtime.semacquire1", lock + 8), IN("sync.(*RWMutex).Lock"),
				 IN("main.write")));
	enqueue(lock + 12, PARKED(IN("runtime.semacquire1", lock + 12), IN("sync.(*RWMutex).RLock"),
				  IN("main.write")));
}

static void await_channel(remote_addr g, remote_addr channel, bool sends)
{
	remote_addr first = channel + offsetof(struct channel, first);
	remote_addr waiting = g + offsetof(struct g, waiting);
	remote_addr waiter =
		NEW(sudog, g, word_at(first), .waitlink = word_at(waiting), .c = channel);

	put(waiting, waiter);
	if (sends)
		put(first, waiter);
}

static void build_channels(void)
{
	remote_addr queue = NEW(channel, .dataqsiz = 4, 8), timer = NEW(channel, .dataqsiz = 1, 24);
	remote_addr group = WORDS(0), table = block(24);

	for (int i = 0; i < 2; i++)
		await_channel(PARKED(IN("runtime.chansend"), IN("main.produce[int]")), queue, true);

	/* It jumps through a table, to its start or to its TryLock. */
	remote_addr loop = go_new_function(
		"main.loop",
		"<runtime.selectgo | &%" PRIx64 " ff24d8 "
		"{sync.(*Mutex).TryLock f00fb111 } 4883c108 48c1e102 7505 <runtime.gopanic ^",
		table);
	remote_addr selecting = PARKED(IN("runtime.selectgo"), IN("main.loop"));

	PUT_WORDS(table, loop, go_pc_in("main.loop") + 10);
	await_channel(selecting, queue, true);
	await_channel(selecting, timer, false);
	go_new_function("main.work", "<runtime.chanrecv <time.Sleep | ^");
	PARKED(IN("time.Sleep"), IN("main.work"));
	go_new_function("main.awaitContext", "ffd1 31db <runtime.chanrecv | c3");
	await_channel(PARKED(IN("runtime.chanrecv"), IN("main.awaitContext")), timer, false);
	enqueue(group, PARKED(IN("runtime.semacquire1", group), IN("sync.(*WaitGroup).Wait"),
			      IN("main.join")));
}

static remote_addr new_http_connection(void)
{
	return NEW(http_connection, .curReq = NEW(http_response, 0));
}

static void build_server(bool is_new)
{
	remote_addr pool = NEW(pool, 2, 2, .connRequests = {is_new ? 0 : WORDS(1), 1});
	remote_addr transaction =
		NEW(transaction, pool, .dc = NEW(connection, pool, {1}, .inUse = true));
	remote_addr rows = NEW(rows, .dc = NEW(connection, pool, {1}, .inUse = true),
			       WORDS(go_pc_in("database/sql.(*driverConn).releaseConn")));
	remote_addr client = WORDS(0), record = new_poll_record();

	PARKED(IN("runtime.selectgo"), IN("database/sql.(*DB).conn", pool), IN("main.handle"),
	       IN_REQUEST(new_http_connection()));
	PARKED(IN("runtime.chanrecv"), IN("main.handle", .variable = WORDS(rows)),
	       IN_REQUEST(new_http_connection()));
	PARKED(IN("runtime.selectgo"), IN("net/http.(*persistConn).roundTrip", client),
	       IN("net/http.(*Client).do"), IN("main.handle", .variable = transaction),
	       IN_REQUEST(new_http_connection()));
	await_socket(record,
		     PARKED(ON_SOCKET(record), IN("net/http.(*persistConn).readLoop", client)));
}

static struct user_regs regs_of(remote_addr g)
{
	struct user_regs regs = {0};

	regs.value[USER_SP] = word_at(g + offsetof(struct g, sp));
	regs.value[USER_PC] = word_at(g + offsetof(struct g, pc));
	regs.value[USER_R14] = g;
	return regs;
}

static void build_threads(void)
{
	remote_addr mutex = new_awaited_mutex();
	remote_addr calling = new_goroutine(
		RUNNING, CALLS(IN("runtime.futex"), IN("runtime.systemstack"), IN("main.main")));
	struct user_regs blocked = regs_of(calling);

	/* The first frame's saved frame pointer leads to the second's. */
	put(blocked.value[USER_SP] + GO_FRAME_BYTES - 8,
	    blocked.value[USER_SP] + FRAME_STEP + GO_FRAME_BYTES - 8);
	add_actor((struct actor){.regs = blocked});
	add_actor((struct actor){
		regs_of(new_goroutine(RUNNING, CALLS(IN("main.hold", .variable = mutex)))),
		.is_running = true});
}

/* Each is caught between two holders, so it never counts as stuck. */
static void build_busy_mutexes(void)
{
	remote_addr parked = new_awaited_mutex(), running = new_awaited_mutex();
	remote_addr releasing = new_goroutine(
		RUNNING, CALLS(IN("sync.(*Mutex).Unlock"), IN("main.wait", .variable = running)));

	put(parked, ONE_WAITER);
	put(running, ONE_WAITER);
	PARKED(IN("time.Sleep"), IN("main.hold", .variable = parked));
	add_actor((struct actor){regs_of(releasing), .is_running = true});
}

static void build(unsigned int is_new)
{
	go_start_binary(is_new);
	go_describe_structs(is_new);
	go_start_variables();
	all_goroutines = WORDS(block(MAX_GOROUTINES * sizeof(remote_addr)), 0, MAX_GOROUTINES);
	semaphores = block(SEMAPHORE_BUCKETS * sizeof(struct semaphore_bucket));
	go_new_function("runtime.allgadd", "*%" PRIx64 " c3", all_goroutines);
	go_new_function("runtime.semacquire1", "&%" PRIx64 " <runtime.gopark | c3", semaphores);
	go_new_function("main.wait", LOCK " | " UNLOCK " c3");
	PARKED(IN("runtime.block"), IN("main.main"), IN("runtime.main"));
	build_mutexes();
	build_rwmutex();
	build_channels();
	build_server(is_new);
	build_threads();
	build_busy_mutexes();
	go_end_binary();
}

static const struct world *go_world(struct input *input)
{
	static struct world *worlds[2];
	unsigned int variant = take_number(input, 1) % G_N_ELEMENTS(worlds);

	/* A census starts at a random goroutine. */
	g_random_set_seed(1);
	return worlds[variant] = worlds[variant] ?: world_new(build, variant);
}

HARNESS(go)
{
	const struct world *world = go_world(input);

	question_world(world, &go_runtime, *input);
}

HARNESS(go_reader)
{
	const struct world *world = go_world(input);

	read_world(world, *input);
}

/* A Rust program with waiters at each kind of lock, a holder, and two of Tokio's workers. */
#include <sys/syscall.h>

#include "runtimes/rust_layout.h"
#include "world.h"

#define HASH "17h0123456789abcdefE"
#define STACK_BYTES 160
#define AFTER_CALL 9
#define CONTEXT_BYTES 32
#define CORE_BYTES 72

static remote_addr system_call;

static remote_addr new_function(const char *name)
{
	static const uint8_t code[] = {
		0x55, 0x48, 0x89, 0xe5,	   /* push rbp; mov rbp, rsp */
		0xe8, 0,    0,	  0,	0, /* call */
		0x31, 0xc0, 0x87, 0x03,	   /* xor eax, eax; xchg [rbx], eax */
		0xff, 0xd1, 0x5d, 0xc3,	   /* call rcx; pop rbp; ret */
	};
	remote_addr function = block(sizeof(code));

	put_bytes(function, code, sizeof(code));
	export_function(name, function, sizeof(code));
	return function;
}

/* A thread in `syscall`, which `inner` has called, and `outer` that. */
static struct user_regs regs_in(const char *inner, const char *outer, remote_addr futex)
{
	remote_addr fp = block(STACK_BYTES);

	PUT_WORDS(fp, fp + 16, new_function(inner) + AFTER_CALL, fp + 32,
		  new_function(outer) + AFTER_CALL);
	return (struct user_regs){.value = {[USER_PC] = system_call + AFTER_CALL,
					    [USER_SP] = fp,
					    [USER_FP] = fp,
					    [FIRST_ARGUMENT] = futex},
				  .thread_pointer = block(CONTEXT_BYTES) + CONTEXT_BYTES};
}

static void add_waiter(const char *function, remote_addr futex, struct wait_cause cause)
{
	cause.site = system_call + AFTER_CALL;
	cause.syscall = SYS_futex;
	add_blocked_actor((struct actor){.regs = regs_in(function, "_ZN3app4work" HASH, futex)},
			  cause);
}

static void add_worker(bool is_running)
{
	const struct actor worker = {
		regs_in("_RINvNtNtNtCs1_5tokio7runtime4task3raw4pollNCNvCs2_3app5serve0E",
			"_ZN5tokio7runtime9scheduler12multi_thread6worker3run" HASH, 0),
		.is_running = is_running};
	remote_addr context = worker.regs.value[USER_SP] + STACK_BYTES - CONTEXT_BYTES;
	remote_addr core = block(CORE_BYTES + 16) + 8;

	/* Between two of malloc's headers. */
	PUT_WORDS(core - 8, CORE_BYTES + 9, core, 7);
	put(core + CORE_BYTES, 33);
	PUT_WORDS(context, 1, WORDS(2, 1), 0, core);
	put(worker.regs.thread_pointer - 16, context);
	if (is_running)
		add_actor(worker);
	else
		add_blocked_actor(worker, (struct wait_cause){.syscall = SYS_clock_nanosleep});
}

static void build(unsigned int variant)
{
	(void)variant;
	name_library("/app/server");
	new_function("__libc_setup_tls");
	new_function("rust_eh_personality");
	system_call = new_function("syscall");
	export_thread_variable("_ZN5tokio7runtime7context7CONTEXT3VAL" HASH, CONTEXT_BYTES);

	remote_addr mutex = WORDS(2), rwlock = WORDS(0xffffffff), parking = WORDS(3);
	struct actor holder = {
		.regs = regs_in("_ZN3app4keep" HASH,
				"_ZN3std3sys9backtrace28__rust_begin_short_backtrace" HASH, 0)};

	holder.regs.value[USER_BX] = mutex;
	add_blocked_actor(holder, (struct wait_cause){.syscall = SYS_clock_nanosleep});
	add_waiter("_ZN3std3sys4sync5mutex5futex5Mutex14lock_contended" HASH, mutex,
		   (struct wait_cause){mutex, .class = CAUSE_FUTEX, SHAPE_TWO, CAUSE_BITSET});
	add_waiter("_ZN3std3sys4sync6rwlock5futex6RwLock15write_contended" HASH,
		   rwlock + RUST_WRITERS_WORD,
		   (struct wait_cause){rwlock, .class = CAUSE_RUNTIME_LOCK, RUST_ON_WRITER});
	add_waiter("_ZN11parking_lot9raw_mutex8RawMutex9lock_slow" HASH,
		   WORDS(parking, 0, 0, 0, 1) + RUST_KEY_BEFORE_FUTEX,
		   (struct wait_cause){.class = CAUSE_FUTEX});
	add_waiter("_ZN3std3sys4sync7condvar5futex7Condvar4wait" HASH, WORDS(2),
		   (struct wait_cause){.class = CAUSE_RUNTIME_CALL, RUST_IN_CONDVAR});
	add_worker(false);
	add_worker(true);
}

HARNESS(rust)
{
	static struct world *world;

	/* Like the other worlds' inputs, each begins with a variant. */
	take_number(input, 1);
	world = world ?: world_new(build, 0);
	read_world(world, *input);
}

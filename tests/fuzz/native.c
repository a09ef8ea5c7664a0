/* A C program on each C library, with threads at every kind of lock and at a contended line. */
#include <sys/syscall.h>

#include "lines.h"
#include "world.h"

#define STACK_BYTES 96
/* Offsets into a function. */
#define AFTER_CALL 9
#define AFTER_STORES 20
#define NO_THREAD 999

static const struct variant {
	const char *path;
	const char *mark; /* the symbol by which its C library is known */
	bool is_stripped;
} VARIANTS[] = {
	{"/lib/libc.so.6", .mark = "gnu_get_libc_version"},
	{"/lib/ld-musl-x86_64.so.1", .mark = "__dls2b"},
	{"/app/static-glibc", .mark = "__libc_setup_tls"},
	{"/app/static-musl", .mark = "__init_tp"},
	{"/app/stripped", .is_stripped = true},
};

static const struct variant *variant;

static remote_addr new_function(const char *name)
{
	static const uint8_t code[] = {
		0x55, 0x48, 0x89, 0xe5,	      /* push rbp; mov rbp, rsp */
		0xe8, 0,    0,	  0,	0,    /* call */
		0x48, 0x8b, 0x45, 0x10,	      /* mov rax, [rbp + 16] */
		0xf0, 0xff, 0x00,	      /* lock inc [rax] */
		0x48, 0x89, 0x4b, 0x08,	      /* mov [rbx + 8], rcx */
		0x48, 0x39, 0x13, 0x5d, 0xc3, /* cmp [rbx], rdx; pop rbp; ret */
	};
	remote_addr function = block(sizeof(code));

	put_bytes(function, code, sizeof(code));
	if (!variant->is_stripped)
		export_function(name, function, sizeof(code));
	return function;
}

static remote_addr variable(const char *name, remote_addr address)
{
	if (!variant->is_stripped)
		export_symbol(name, address);
	return address;
}

/* `name` is called from the program's own function. */
static struct user_regs regs_in(const char *name, int offset, remote_addr argument)
{
	remote_addr fp = block(STACK_BYTES) + STACK_BYTES / 2;

	PUT_WORDS(fp, fp + 32, new_function("work") + AFTER_CALL, argument);
	return (struct user_regs){.value = {[USER_PC] = new_function(name) + offset,
					    [USER_SP] = fp,
					    [USER_FP] = fp,
					    [USER_BX] = argument,
					    [FIRST_ARGUMENT] = argument}};
}

static void add_waiter(const char *function, remote_addr futex, enum futex_shape shape,
		       uint32_t flags)
{
	const struct user_regs regs = regs_in(function, AFTER_CALL, futex);

	add_blocked_actor((struct actor){.regs = regs},
			  (struct wait_cause){shape >= SHAPE_TWO ? futex : 0, regs.value[USER_PC],
					      SYS_futex, CAUSE_FUTEX, shape, flags});
}

static void build(unsigned int number)
{
	const uint64_t holder = 1, waiters = 1U << 31;

	variant = &VARIANTS[number];
	name_library(variant->path);

	/* It is the first block, so that no code can be read before it. */
	remote_addr first_code = new_function("count");

	if (variant->mark)
		new_function(variant->mark);
	add_blocked_actor((struct actor){.regs = regs_in("poll", AFTER_CALL, WORDS(3))},
			  (struct wait_cause){.syscall = SYS_poll, .flags = CAUSE_ONE_CONNECTION});
	add_waiter("pthread_mutex_lock", variable("lock.0", WORDS(2, holder | 1ULL << 32, 0, 0)),
		   SHAPE_TWO, 0);
	add_waiter("pthread_rwlock_wrlock", WORDS(0, 3, 0, holder, 0) + 8, SHAPE_THREE,
		   CAUSE_BITSET);
	add_waiter("pthread_mutex_lock", WORDS(waiters | NO_THREAD, 0, 0, 0), SHAPE_PI,
		   CAUSE_SHARED);
	/* musl's, of the kind that checks for errors. */
	add_waiter("__timedwait", WORDS(2 | (waiters | holder) << 32, 1, 0, 0) + 4, SHAPE_FLAGGED,
		   0);
	add_waiter("pthread_cond_wait", block(LOCK_BYTES), SHAPE_ZERO, CAUSE_BITSET | CAUSE_TIMED);
	add_waiter("pthread_join", block(LOCK_BYTES), SHAPE_OTHER, CAUSE_BITSET | CAUSE_SHARED);
	add_waiter("syscall", WORDS(2, 0, 0, 0), SHAPE_TWO, 0);

	remote_addr counters = variable("counters", line_of(block(2 * LINE_BYTES) + LINE_BYTES));
	struct actor counting = {regs_in("add", AFTER_STORES, counters), .is_running = true};

	add_actor(counting);
	counting.regs.value[USER_PC] = first_code + AFTER_STORES;
	add_actor(counting);
}

HARNESS(native)
{
	static struct world *worlds[G_N_ELEMENTS(VARIANTS)];
	unsigned int number = take_number(input, 1) % G_N_ELEMENTS(VARIANTS);

	worlds[number] = worlds[number] ?: world_new(build, number);
	read_world(worlds[number], *input);
}

/* A JVM of each generation and collector, with threads at every kind of lock, pool and frame. */
#include "runtime/jvm/jvm.h"

#include "jvm_frames.h"
#include "runtimes/jvm_walk.h"

#define CONCURRENT "java/util/concurrent/"
#define HIKARI "com/zaxxer/hikari/pool/"
#define PARKED (JVM_STATUS_UNTIMED | JVM_STATUS_PARKED)

static const int JDKS[] = {8, 17, 25};
#define VARIANTS (G_N_ELEMENTS(JDKS) * COLLECTOR_KINDS)

static struct roster {
	remote_addr klass, list, last;
	uint64_t count;
} roster;

struct role {
	const char *name;
	remote_addr klass;
	remote_addr blocker, monitor;
	struct actor actor;
};

static remote_addr new_java_thread(struct role role, struct machine machine)
{
	remote_addr thread = new_struct("JavaThread"), pthread = WORDS(0, thread);
	uint64_t id = ++roster.count;
	remote_addr object = INSTANCE(
		role.klass ?: roster.klass, ref(new_java_string(role.name ?: "worker")), id, thread,
		ref(role.blocker), role.blocker ? PARKED : JVM_STATUS_RUNNABLE);

	put(thread, 1);
	put(roster.list + (id - 1) * 8, thread);
	set_field(thread, "JavaThread::_next", roster.last);
	roster.last = thread;
	set_field(thread, "Thread::_osthread", WORDS(0, id, pthread));
	set_field(thread, "Thread::_stack_base", machine.base);
	set_field(thread, "Thread::_stack_size", machine.base - machine.sp);
	set_field(thread, "JavaThread::_threadObj", ref(object));
	set_field(thread, "JavaThread::_vthread", ref(object));
	set_field(thread, "JavaThread::_monitor_owner_id", id);
	set_field(thread, "JavaThread::_lock_stack", offset_of("JavaThread::_lock_stack") + 16);
	set_field(thread, "JavaThread::_thread_state", JVM_THREAD_STATE_BLOCKED);
	set_field(thread, "JavaThread::_current_pending_monitor", role.monitor);
	set_field(thread, "JavaThread::_current_waiting_monitor", 0);
	if (!role.actor.is_running)
		PUT_WORDS(thread + offset_of("JavaThread::_anchor"), machine.sp, machine.fp,
			  machine.pc);
	role.actor.regs.value[USER_SP] = machine.sp - (role.actor.is_running ? 0 : 16);
	role.actor.regs.value[USER_FP] = machine.fp;
	role.actor.regs.value[USER_PC] = machine.pc;
	role.actor.regs.thread_pointer = pthread;
	add_actor(role.actor);
	return object;
}

static struct machine stack_in(enum code_kind kind, int offset)
{
	struct machine machine = new_stack();

	call_interpreted(&machine, "App", "run", 0);
	if (kind != COMPILED_CODE)
		call_code(&machine, COMPILED_CODE, AFTER_LOCKING);
	call_code(&machine, kind, offset);
	return machine;
}

static void build_waiters(remote_addr holder, remote_addr initialised)
{
	remote_addr ownable = new_klass(CONCURRENT "locks/AbstractOwnableSynchronizer", 0, "");
	remote_addr lock =
		INSTANCE(new_klass(CONCURRENT "locks/ReentrantLock$NonfairSync", ownable, "owner"),
			 ref(holder));
	remote_addr read_lock =
		INSTANCE(new_klass(CONCURRENT "locks/ReentrantReadWriteLock$FairSync", ownable,
				   "owner firstReader cachedHoldCounter"),
			 0, 0, ref(OBJECT("Counter", "count tid", 1, 1)));
	struct machine initialising = stack_in(LOCKING_STUB, 0);

	new_java_thread((struct role){.monitor = WORDS(ref(lock), 1, 0, 0)},
			stack_in(LOCKING_STUB, 0));
	new_java_thread((struct role){.blocker = lock}, stack_in(NATIVE_WRAPPER, 0));
	new_java_thread((struct role){.blocker = read_lock}, stack_in(UPCALL_STUB, 0));
	put(initialising.sp - 16, initialised);
	new_java_thread((struct role){.actor.regs.value[FIRST_ARGUMENT] = roster.last},
			initialising);
	set_field(initialised, "InstanceKlass::_init_state", 3);
	set_field(initialised, "InstanceKlass::_init_thread", word_at(roster.list + 24));
}

static void build_runners(remote_addr checked, remote_addr object)
{
	const struct actor checking = {.regs.value[USER_AX] =
					       offset_of("Klass::_secondary_super_cache"),
				       .is_running = true,
				       .checked_type = checked,
				       .touched = checked};
	const struct actor unlocking = {.regs.value[USER_AX] = FIRST_FIELD,
					.is_running = true,
					.is_hand_over = true,
					.touched = object};
	const struct actor dispatching = {
		.regs.value[USER_AX] = 24, .is_running = true, .touched = new_java_array(object)};
	remote_addr carrier = new_klass("jdk/internal/misc/CarrierThread", roster.klass, "");
	remote_addr mounted = INSTANCE(new_klass("java/lang/VirtualThread", roster.klass, ""),
				       ref(new_java_string("")), 99, 0, ref(object), 0);

	set_field(checked, "Klass::_secondary_super_cache", checked);
	set_field(checked, "Klass::_secondary_supers", WORDS(1, checked));
	new_java_thread((struct role){.actor = checking}, stack_in(COMPILED_CODE, 2));
	new_java_thread((struct role){.actor = unlocking},
			stack_in(COMPILED_CODE, AFTER_UNLOCKING));
	new_java_thread((struct role){.actor = dispatching}, stack_in(DISPATCH_STUB, 0));
	new_java_thread((struct role){.klass = carrier}, stack_in(NATIVE_WRAPPER, 0));
	set_field(roster.last, "JavaThread::_vthread", ref(mounted));
}

static void build_connection_pool(void)
{
	remote_addr connection = OBJECT("Connection", "", 0);
	remote_addr entry = OBJECT("PoolEntry", "state connection", 1, ref(connection));
	remote_addr list = OBJECT("List", "array", ref(new_java_array(entry)));
	remote_addr pool =
		OBJECT(HIKARI "HikariPool", "poolName connectionBag config",
		       ref(new_java_string("main")), ref(OBJECT("Bag", "sharedList", ref(list))),
		       ref(OBJECT("Config", "maxPoolSize", 1)));
	struct machine machine = new_stack();

	call_interpreted(&machine, "App", "query",
			 OBJECT(HIKARI "ProxyConnection", "poolEntry delegate", ref(entry),
				ref(connection)));
	call_interpreted(&machine, HIKARI "HikariPool", "getConnection", pool);
	new_java_thread((struct role){.blocker = list}, machine);
}

static void build_executor(void)
{
	remote_addr future = OBJECT(CONCURRENT "FutureTask", "", 0);
	remote_addr node = new_klass("Node", 0, "next item");
	remote_addr queue = OBJECT(CONCURRENT "LinkedBlockingQueue", "count head",
				   ref(OBJECT("AtomicInteger", "value", 1)),
				   ref(INSTANCE(node, ref(INSTANCE(node, 0, ref(future))), 0)));
	remote_addr executor = OBJECT("Executor", "corePoolSize workQueue", 1, ref(queue));
	struct machine machine = new_stack();

	call_interpreted(&machine, CONCURRENT "ThreadPoolExecutor$Worker", "run",
			 OBJECT(CONCURRENT "ThreadPoolExecutor$Worker", "this$0", ref(executor)));
	call_interpreted(&machine, CONCURRENT "FutureTask", "get", future);
	new_java_thread((struct role){.blocker = future}, machine);
}

static void build_virtual_owners(void)
{
	const uint64_t running = 2, parked = 4, terminated = 99;
	remote_addr ownable = new_klass(CONCURRENT "locks/AbstractOwnableSynchronizer", 0, "");
	remote_addr lock =
		new_klass(CONCURRENT "locks/ReentrantLock$NonfairSync", ownable, "owner");
	remote_addr virtual = new_klass("java/lang/VirtualThread", roster.klass, "- - - - - state");
	uint64_t name = ref(new_java_string(""));
	const remote_addr owners[] = {
		INSTANCE(virtual, name, 100, 0, 0, 0, running),
		INSTANCE(virtual, name, 101, 0, 0, 0, parked),
		INSTANCE(virtual, name, 102, 0, 0, 0, terminated),
		INSTANCE(roster.klass, ref(new_java_string("gone")), 103, 0, 0,
			 JVM_STATUS_TERMINATED),
	};

	new_java_thread((struct role){.klass = new_klass("jdk/internal/misc/CarrierThread",
							 roster.klass, "")},
			stack_in(NATIVE_WRAPPER, 0));
	set_field(roster.last, "JavaThread::_vthread", ref(owners[0]));
	set_field(roster.last, "JavaThread::_monitor_owner_id", 100);
	for (size_t i = 0; i < G_N_ELEMENTS(owners); i++)
		new_java_thread((struct role){.blocker = INSTANCE(lock, ref(owners[i]))},
				stack_in(NATIVE_WRAPPER, 0));
}

/* A monitor knows its owner by an id, or by a place in its stack. */
static void build_monitor_owners(int jdk, remote_addr object)
{
	struct machine owner = stack_in(NATIVE_WRAPPER, 0);

	new_java_thread((struct role){0}, owner);
	put(word_at(roster.last + offset_of("Thread::_osthread")), JVM_OS_STATE_RUNNABLE);

	const remote_addr monitors[] = {
		WORDS(ref(object), jdk > 20 ? roster.count : owner.sp, 0, 0),
		WORDS(ref(object), 1, 0, owner.sp)};

	for (size_t i = 0; i < G_N_ELEMENTS(monitors); i++)
		new_java_thread((struct role){.monitor = monitors[i]}, stack_in(LOCKING_STUB, 0));
}

static void build_schedule(void)
{
	remote_addr task = OBJECT(CONCURRENT "FutureTask", "period time state", 0, 1, 0);
	remote_addr queue = OBJECT(CONCURRENT "ScheduledThreadPoolExecutor$DelayedWorkQueue",
				   "queue", ref(new_java_array(task)));
	remote_addr executor = OBJECT("Executor", "corePoolSize workQueue", 1, ref(queue));
	struct machine machine = new_stack();

	call_interpreted(&machine, CONCURRENT "ThreadPoolExecutor$Worker", "run",
			 OBJECT(CONCURRENT "ThreadPoolExecutor$Worker", "this$0", ref(executor)));
	call_interpreted(&machine, CONCURRENT "ThreadPoolExecutor", "runWorker", executor);
	call_interpreted(&machine, CONCURRENT "FutureTask", "get", task);
	new_java_thread((struct role){.blocker = task}, machine);
}

/* In a stub that has saved four registers, and whose caller has pushed two classes. */
static void build_subtype_check(void)
{
	struct machine caller = stack_in(COMPILED_CODE, AFTER_LOCKING), stub = caller;

	call_code(&stub, LOCKING_STUB, 0);
	stub.sp = PUT_WORDS(caller.sp - 7 * 8UL, 0, 0, 0, 0, caller.pc, 0, 0);
	new_java_thread((struct role){.actor.is_running = true}, stub);
}

static void build_flipping_cache(remote_addr klass)
{
	const remote_addr interfaces[] = {new_klass("Left", 0, ""), new_klass("Right", 0, "")};
	struct actor actor = {.regs.value[USER_AX] = offset_of("Klass::_secondary_super_cache"),
			      .is_running = true,
			      .touched = klass};

	set_field(klass, "Klass::_secondary_super_cache", interfaces[0]);
	set_field(klass, "Klass::_secondary_supers", WORDS(2, interfaces[0], interfaces[1]));
	for (size_t i = 0; i < G_N_ELEMENTS(interfaces); i++) {
		actor.checked_type = interfaces[i];
		new_java_thread((struct role){.actor = actor}, stack_in(COMPILED_CODE, 2));
	}
}

static void build(unsigned int variant)
{
	int jdk = JDKS[variant % VARIANTS / COLLECTOR_KINDS];

	start_tables(jdk);
	start_heap(jdk, variant % COLLECTOR_KINDS);
	add_static("Abstract_VM_Version::_vm_major_version", jdk);
	add_static("Abstract_VM_Version::_s_vm_release", text_block("25.1"));
	roster = (struct roster){
		new_klass("java/lang/Thread", 0, "name tid eetop parkBlocker threadStatus"),
		.list = block(MAX_ACTORS * sizeof(remote_addr))};

	remote_addr checked = new_klass("Shape", 0, "hits");

	start_code(jdk, checked);

	remote_addr first =
		new_java_thread((struct role){.name = "Reference Handler"}, new_stack());

	if (variant < VARIANTS) {
		build_waiters(first, checked);
		build_runners(checked, INSTANCE(checked, 0));
		build_connection_pool();
		build_executor();
	} else {
		build_virtual_owners();
		build_monitor_owners(jdk, INSTANCE(checked, 0));
		build_schedule();
		build_subtype_check();
		build_flipping_cache(checked);
	}
	if (jdk == 8)
		add_static("Threads::_thread_list", roster.last);
	else
		add_static("ThreadsSMRSupport::_java_thread_list",
			   WORDS(roster.count, roster.list));
	finish_heap();
}

/* Each variant comes twice, with different threads. */
static const struct world *jvm_world(unsigned int variant)
{
	static struct world *worlds[2 * VARIANTS];

	return worlds[variant] = worlds[variant] ?: world_new(build, variant);
}

HARNESS(jvm)
{
	const struct world *world = jvm_world(take_number(input, 1) % VARIANTS);

	question_world(world, &jvm_runtime, *input);
}

HARNESS(jvm_owners)
{
	const struct world *world = jvm_world(VARIANTS + take_number(input, 1) % VARIANTS);

	question_world(world, &jvm_runtime, *input);
}

HARNESS(jvm_reader)
{
	const struct world *world = jvm_world(take_number(input, 1) % (2 * VARIANTS));

	read_world(world, *input);
}

#include "runtime/go/vm.h"

#include <string.h>

#include "runtime/go/types.h"

#define STATUS_BEING_SCANNED 0x1000
#define MAX_ALLOCATED_GOROUTINES (1 << 28)

static enum g_status status_of(uint32_t number)
{
	static const enum g_status statuses[] = {
		[1] = G_RUNNABLE, [2] = G_RUNNING,  [3] = G_IN_SYSCALL, [4] = G_WAITING,
		[8] = G_RUNNING,  [9] = G_RUNNABLE, [10] = G_WAITING,
	};

	number &= ~STATUS_BEING_SCANNED;
	return number < G_N_ELEMENTS(statuses) ? statuses[number] : G_GONE;
}

static uint64_t number_in(const uint8_t *bytes, size_t size)
{
	uint64_t number = 0;

	memcpy(&number, bytes, size);
	return number;
}

struct g_copy go_parse_g(const struct go_vm *vm, remote_addr address, const uint8_t *bytes)
{
	const struct go_layout *at = &vm->layout;
	enum g_status status = status_of(number_in(bytes + at->status, 4));
	struct g_copy g = {
		address,
		number_in(bytes + at->id, 8),
		status,
		.sp = number_in(bytes + (status == G_IN_SYSCALL ? at->syscall_sp : at->sp), 8),
		.pc = number_in(bytes + (status == G_IN_SYSCALL ? at->syscall_pc : at->pc), 8),
		.link = HAS_LINK_REGISTER && status != G_IN_SYSCALL ? number_in(bytes + at->link, 8)
								    : 0,
		.stack_low = number_in(bytes + at->stack_low, 8),
		.stack_high = number_in(bytes + at->stack_high, 8),
		.defers = number_in(bytes + at->defers, 8),
		.thread = number_in(bytes + at->thread, 8),
		.waiters = number_in(bytes + at->waiters, 8),
		.creator = number_in(bytes + at->creator, 8),
		.start = number_in(bytes + at->start, 8),
		.stamp = number_in(bytes + at->stamp, 8),
	};

	/* A collection may move the stack, so only its depth counts. */
	g.shape = hash_mix(hash_mix(hash_mix(g.id, status), g.pc), g.stack_high - g.sp);
	g.fingerprint = hash_mix(g.shape, bytes[at->switches]);
	return g;
}

struct g_copy go_read_g(const struct go_vm *vm, remote_addr address)
{
	uint8_t bytes[MAX_G_BYTES];

	return process_read(vm->process, address, bytes, vm->layout.g_bytes)
		       ? go_parse_g(vm, address, bytes)
		       : (struct g_copy){address, .status = G_RUNNING};
}

bool go_read_semaphores(const struct go_vm *vm, remote_addr address,
			struct semaphore_bucket buckets[SEMAPHORE_SLOTS])
{
	size_t slots = GO_SLOTS_PER_BUCKET;

	if (go_has_old_format(vm->functions))
		slots = 1;
	if (!process_read(vm->process, address, buckets,
			  SEMAPHORE_BUCKETS * slots * sizeof(*buckets)))
		return false;
	for (size_t i = 1; slots > 1 && i < SEMAPHORE_BUCKETS; i++)
		buckets[i] = buckets[i * slots];
	return true;
}

uint64_t go_number_at(const struct go_vm *vm, remote_addr address, size_t size)
{
	uint64_t number = 0;

	return process_read(vm->process, address, &number, size) ? number : 0;
}

static remote_addr runtime_type(struct go_functions *functions, const char *maker,
				const char *field)
{
	return go_type_made_by(functions, go_function_named(functions, maker, NULL), field);
}

/* From 1.26 some pointers are hidden from the collector, in a struct. */
static const char *pointer_path(struct go_functions *functions, remote_addr type, const char *plain,
				const char *hidden)
{
	return go_field_of(functions, type, hidden).type ? hidden : plain;
}

static bool find_layout(struct go_functions *functions, struct go_layout *at)
{
	remote_addr g = runtime_type(functions, "runtime.malg", "goid");
	remote_addr channel = runtime_type(functions, "runtime.makechan", "sendq");
	remote_addr waiter = go_type_behind(functions, g, "waiting");
	remote_addr defer = go_type_behind(functions, g, "_defer");
	const struct go_wanted_field fields[] = {
		{g, "stack.lo", 8, &at->stack_low},
		{g, "stack.hi", 8, &at->stack_high},
		{g, "_defer", 8, &at->defers},
		{g, "m", 8, &at->thread},
		{g, "sched.sp", 8, &at->sp},
		{g, "sched.pc", 8, &at->pc},
		{g, "syscallsp", 8, &at->syscall_sp},
		{g, "syscallpc", 8, &at->syscall_pc},
		{g, "atomicstatus", 4, &at->status},
		{g, "goid", 8, &at->id},
		{g, "waitsince", 8, &at->stamp},
		{g, "trackingSeq", 1, &at->switches},
		{g, "gopc", 8, &at->creator},
		{g, "startpc", 8, &at->start},
		{g, "waiting", 8, &at->waiters},
		{go_type_behind(functions, g, "m"), "procid", 8, &at->thread_tid},
		{defer, "sp", 8, &at->defer_sp},
		{defer, "fn", 8, &at->defer_function},
		{defer, "link", 8, &at->defer_next},
		{waiter, "g", 8, &at->waiter_g},
		{waiter, "prev", 8, &at->waiter_left},
		{waiter, "next", 8, &at->waiter_right},
		{waiter, pointer_path(functions, waiter, "elem", "elem.vu"), 8,
		 &at->waiter_address},
		{waiter, "ticket", 4, &at->waiter_ticket},
		{waiter, "waitlink", 8, &at->waiter_next},
		{waiter, pointer_path(functions, waiter, "c", "c.maybeTraceablePtr.vu"), 8,
		 &at->waiter_channel},
		{channel, "dataqsiz", 8, &at->channel_capacity},
		{channel, "elemsize", 2, &at->channel_element_size},
		{channel, "sendq.first", 8, &at->channel_sender},
#if HAS_LINK_REGISTER
		{g, "sched.lr", 8, &at->link},
		{go_type_behind(functions, g, "m"), "curg", 8, &at->thread_goroutine},
#endif
		{0},
	};

	if (!go_find_fields(functions, fields))
		return false;
	for (const struct go_wanted_field *field = fields; field->path; field++)
		if (field->type == g)
			at->g_bytes = MAX(at->g_bytes, *field->offset + field->size);
	at->has_defer_array =
		go_field_of(functions, go_type_behind(functions, g, "_panic"), "slotsPtr").type;
	return at->g_bytes <= MAX_G_BYTES;
}

static bool is_list_of_goroutines(const struct go_vm *vm, remote_addr address)
{
	uint64_t slice[3];

	return process_read(vm->process, address, slice, sizeof(slice)) && slice[1] &&
	       slice[1] <= slice[2] && slice[2] < MAX_ALLOCATED_GOROUTINES &&
	       go_read_g(vm, process_word(vm->process, slice[0])).id == 1;
}

/* Most trees are empty. One in three may be caught changing. */
static bool is_semaphore_table(const struct go_vm *vm, remote_addr address)
{
	struct semaphore_bucket buckets[SEMAPHORE_SLOTS];
	unsigned int trees = 0, wrong = 0;

	if (!go_read_semaphores(vm, address, buckets))
		return false;
	for (unsigned int i = 0; i < SEMAPHORE_BUCKETS; i++) {
		if (!buckets[i].tree)
			continue;
		trees++;
		wrong += bucket_of(process_word(vm->process,
						buckets[i].tree + vm->layout.waiter_address)) != i;
	}
	return 3 * wrong <= trees;
}

static remote_addr find_variable(const struct go_vm *vm, const char *user, bool is_loaded,
				 bool (*fits)(const struct go_vm *vm, remote_addr address))
{
	const struct go_segments *segments = go_segments_of(vm->functions);
	g_autoptr(GArray) addresses = go_addresses_in(
		vm->functions, go_function_named(vm->functions, user, NULL), is_loaded);

	for_each_element(const remote_addr, address, addresses)
		if (*address >= segments->data && *address < segments->bss_end &&
		    !go_is_late(vm->functions) && fits(vm, *address))
			return *address;
	return 0;
}

const char *go_vm_open(struct go_vm *vm, const struct runtime_context *context,
		       const struct module *module)
{
	uint64_t start = 0, size = 0;

	binary_data_range(module->binary, &start, &size);
	*vm = (struct go_vm){
		context, context->process,
		.functions = go_functions_find(context->process, module->bias + start, size)};
	if (!vm->functions)
		return "Its Go is older than 1.19, or its table of functions is obfuscated";
	if (!find_layout(vm->functions, &vm->layout))
		return "Its Go runtime has structures that waitwho does not know";
	vm->all_goroutines = find_variable(vm, "runtime.allgadd", true, is_list_of_goroutines);
	vm->semaphores = find_variable(vm, "runtime.semacquire1", false, is_semaphore_table);
	return vm->all_goroutines && vm->semaphores ? NULL : "Its goroutines were not found";
}

void go_vm_close(struct go_vm *vm)
{
	go_functions_free(vm->functions);
}

#include "runtime/go/listing.h"

#include <inttypes.h>

#include "model/frame_rules.h"

/* For one lock or pool. The rest are counted with these. */
#define MAX_CROWDS 64
#define NAMED_WAIT_NS 200000000

enum handle_kind {
	HANDLE_SIGHTING = 1,
	HANDLE_GOROUTINE,
	HANDLE_CROWD,
};

void sighting_set(struct sighting *sighting, const struct goroutine *goroutine, uint64_t time)
{
	place_replace(&sighting->place, goroutine->place);
	sighting->status = goroutine->readings ? goroutine->status : G_RUNNING;
	sighting->object = goroutine->object;
	sighting->time = time;
}

void sighting_clear(void *sighting)
{
	place_replace(&((struct sighting *)sighting)->place, NULL);
}

static void crowd_clear(void *crowd)
{
	place_replace(&((struct crowd *)crowd)->place, NULL);
}

GArray *crowds_new(void)
{
	return array_new(sizeof(struct crowd), crowd_clear);
}

void crowds_add(GArray *crowds, const struct goroutine *goroutine)
{
	struct crowd *its = NULL;

	for_each_element(struct crowd, crowd, crowds)
		its = crowd->place == goroutine->place ? crowd : its;
	if (!its && crowds->len == MAX_CROWDS)
		return;
	its = its ?: array_add(crowds);
	if (!its->count++ || goroutine->since < its->since) {
		its->since = goroutine->since;
		its->id = goroutine->id;
	}
	place_replace(&its->place, goroutine->place);
}

static struct stack *with_creator(const struct listing *listing, const struct place *place)
{
	const struct go_site *site = go_site_at(listing->reader->sites, place->creator - 1);
	g_autoptr(GPtrArray) frames = frame_list_new();

	if (!site || !has_program_frames(place->stack) || go_site_role(site) == FRAME_RUNTIME)
		return stack_ref(place->stack);

	struct frame creator = *(struct frame *)site->frames->pdata[0];

	creator.nesting = (char *)CREATED_BY;
	creator.role = FRAME_RUNTIME;
	creator.rule = NULL;
	for (size_t i = 0; i < place->stack->depth; i++)
		g_ptr_array_add(frames, frame_ref(place->stack->frames[i]));
	g_ptr_array_add(frames, frame_new(&creator));
	return stack_new(frames);
}

struct task *list_place(struct listing *listing, remote_addr handle, const struct place *place,
			enum g_status status, remote_addr object)
{
	static const enum task_state states[] = {
		[G_RUNNABLE] = TASK_READY,
		[G_RUNNING] = TASK_RUNNING,
		[G_IN_SYSCALL] = TASK_IN_NATIVE_CODE,
		[G_WAITING] = TASK_WAITING,
	};
	bool is_remote = is_remote_call(place->call) && !is_lock_wait(place->wait) &&
			 place->wait != GO_CONNECTION;
	struct task *task = array_add(listing->tasks);

	*task = (struct task){
		handle,
		states[status],
		.cause = {is_lock_wait(place->wait) || place->wait == GO_CONNECTION ? object : 0,
			  is_remote ? GO_READ : place->wait,
			  .class = is_lock_wait(place->wait) ? CAUSE_RUNTIME_LOCK
							     : CAUSE_RUNTIME_CALL},
		.stack = listing->shows_creators ? with_creator(listing, place)
						 : stack_ref(place->stack),
		.name = g_strdup(place->starter),
		.wait_start = listing->reader->now,
		.facts = {.phrase = is_remote || status < G_IN_SYSCALL
					    ? NULL
					    : go_wait_phrase(place->wait),
			  .is_idle = place->wait != GO_CONNECTION},
	};
	g_hash_table_add(listing->handles, NUMBER_KEY(handle));
	return task;
}

void name_by_id(struct task *task, uint64_t id)
{
	g_free(task->name);
	task->name = g_strdup_printf("goroutine %" PRIu64, id);
}

remote_addr list_sighting(struct listing *listing, const struct sighting *sighting)
{
	remote_addr handle =
		hash_mix(hash_mix(HANDLE_SIGHTING, sighting->place->key), sighting->status);

	if (!g_hash_table_contains(listing->handles, NUMBER_KEY(handle)))
		list_place(listing, handle, sighting->place, sighting->status, sighting->object);
	return handle;
}

static thread_id carrier_of(const struct go_vm *vm, const struct goroutine *goroutine)
{
	remote_addr thread = go_read_g(vm, goroutine->address).thread;
	const struct raw_thread_state *carrier = g_hash_table_lookup(
		vm->context->threads,
		NUMBER_KEY(process_word(vm->process, thread + vm->layout.thread_tid)));

	return carrier && carrier->phase == PHASE_BLOCKED ? carrier->who.serial : 0;
}

remote_addr single_out(struct listing *listing, struct goroutine *goroutine)
{
	remote_addr handle = hash_mix(HANDLE_GOROUTINE, goroutine->id);
	enum g_status status = goroutine->readings ? goroutine->status : G_RUNNING;

	if (g_hash_table_contains(listing->handles, NUMBER_KEY(handle)))
		return handle;

	struct task *task =
		list_place(listing, handle, goroutine->place, status, goroutine->object);

	name_by_id(task, goroutine->id);
	task->wait_start = goroutine->since;
	task->facts.count = status != G_RUNNABLE;
	task->facts.has_descriptor = status == G_WAITING && goroutine->descriptor >= 0;
	task->facts.descriptor = goroutine->descriptor;
	task->facts.is_output = goroutine->place->wait == GO_WRITE;
	if (status == G_IN_SYSCALL && goroutine->is_lasting)
		task->carrier = carrier_of(&listing->reader->vm, goroutine);
	g_ptr_array_add(listing->singled_out, goroutine);
	return handle;
}

static GPtrArray *singled_out_at(const struct listing *listing, remote_addr object)
{
	GPtrArray *waiters = g_ptr_array_new();

	for_each_pointer(struct goroutine, goroutine, listing->singled_out)
		if (goroutine_wait(goroutine) && goroutine->object == object)
			g_ptr_array_add(waiters, goroutine);
	return waiters;
}

static unsigned int others_in(const struct crowd *crowd, const GPtrArray *singled_out)
{
	unsigned int count = crowd->count;

	for_each_pointer(const struct goroutine, goroutine, singled_out)
		count -= count && goroutine->place == crowd->place;
	return count;
}

void list_crowds(struct listing *listing, const GArray *crowds, remote_addr object,
		 unsigned int waiters, uint64_t moved_at)
{
	g_autoptr(GPtrArray) singled_out = singled_out_at(listing, object);
	uint64_t counted = 0, shared = 0, given = 0;

	waiters -= MIN(singled_out->len, waiters);
	for_each_element(const struct crowd, crowd, crowds)
		counted += others_in(crowd, singled_out);
	for_each_element(const struct crowd, crowd, crowds) {
		shared += others_in(crowd, singled_out);

		uint64_t count = counted ? (waiters * shared + counted / 2) / counted - given : 0;

		if (!count)
			continue;

		struct task *task = list_place(
			listing, hash_mix(hash_mix(HANDLE_CROWD, object), crowd->place->key),
			crowd->place, G_WAITING, object);

		given += count;
		task->facts.count = (unsigned int)count;
		task->wait_start = MAX(crowd->since, moved_at);
		if (count == 1 && crowd->count == 1 &&
		    listing->reader->now > task->wait_start + NAMED_WAIT_NS)
			name_by_id(task, crowd->id);
	}
}

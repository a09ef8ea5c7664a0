#include "runtime/go/goroutine.h"

#include <string.h>

/* A goroutine that is in the same wait after this long is worth reading. */
#define LASTING_NS 100000000
#define MAX_SELECT_CASES 16
#define TIME_BYTES 24
#define POLL_DESCRIPTOR_WORDS 16
#define MAX_DESCRIPTOR (1 << 24)
#define READS_PER_GOROUTINE 1000000

void go_reader_init(struct go_reader *reader, const char *main_package)
{
	reader->sites = go_sites_new(reader->vm.functions, main_package);
	reader->code = go_code_new(reader->vm.functions);
	reader->places = places_new(reader->code, reader->vm.functions);
	reader->holds = hold_search_new(&reader->vm, reader->code);
	reader->pools = g_hash_table_new(NULL, NULL);
}

void go_reader_clear(struct go_reader *reader)
{
	g_hash_table_unref(reader->pools);
	hold_search_free(reader->holds);
	places_free(reader->places);
	go_code_free(reader->code);
	go_sites_free(reader->sites);
	go_vm_close(&reader->vm);
}

void goroutine_clear(struct goroutine *goroutine)
{
	place_replace(&goroutine->place, NULL);
	g_free(goroutine->holds);
	g_free(goroutine->loans);
	*goroutine = (struct goroutine){goroutine->address, .descriptor = -1};
}

enum go_wait goroutine_wait(const struct goroutine *goroutine)
{
	return goroutine->readings && goroutine->status >= G_IN_SYSCALL ? goroutine->place->wait
									: GO_NO_WAIT;
}

void goroutine_update(struct go_reader *reader, struct goroutine *goroutine, const struct g_copy *g,
		      uint64_t unseen_since)
{
	if (g->fingerprint == goroutine->fingerprint && g->status != G_RUNNING) {
		goroutine->is_lasting = reader->now >= goroutine->since + LASTING_NS;
		/* A quick system call does not count as a switch. */
		if (g->status == G_IN_SYSCALL)
			goroutine->readings = 0;
		if (goroutine->readings & READ_HOLDS)
			goroutine->holds_at = reader->now;
		return;
	}
	if (goroutine->is_lasting && goroutine->readings)
		goroutine->place->left_at = reader->now;
	if (g->id != goroutine->id || g->status == G_GONE) {
		goroutine_clear(goroutine);
		goroutine->holds_at = unseen_since;
	}
	goroutine->id = g->id;
	goroutine->fingerprint = g->fingerprint;
	goroutine->status = g->status;
	goroutine->since = reader->now;
	goroutine->readings = 0;
	goroutine->is_lasting = false;
}

/*
 * A Mutex's waiter notes when it began, in order to know when it starves. Any other time in its
 * frame is left from before, and a pointer that looks like a later one only shortens the wait.
 */
static uint64_t began_waiting_at(const struct go_stack *stack, uint64_t latest)
{
	const struct go_frame *frame =
		go_find_frame(stack, "sync.(*Mutex).lockSlow")
			?: go_find_frame(stack, "internal/sync.(*Mutex).lockSlow");
	uint64_t began = 0;

	for (remote_addr at = frame ? frame->sp : 0;
	     frame && at < go_locals_end(frame) && at - stack->copy.base < stack->copy.size;
	     at += sizeof(began))
		if (go_stack_word(stack, at) <= latest)
			began = MAX(began, go_stack_word(stack, at));
	return began > UINT32_MAX ? began : UINT64_MAX;
}

static void read_channels(const struct go_vm *vm, const struct g_copy *g,
			  struct goroutine *goroutine)
{
	const struct go_layout *at = &vm->layout;
	enum go_wait wait = goroutine->place->wait;
	remote_addr waiter = g->waiters;

	goroutine->sending = wait == GO_SEND ? SENDS : 0;
	for (int i = 0; waiter && i < MAX_SELECT_CASES; i++) {
		remote_addr channel = process_word(vm->process, waiter + at->waiter_channel);
		remote_addr sender = process_word(vm->process, channel + at->channel_sender);
		bool is_of_interest = sender || wait == GO_RECEIVE;
		uint64_t capacity =
			is_of_interest ? process_word(vm->process, channel + at->channel_capacity)
				       : 0;
		uint64_t size =
			capacity ? go_number_at(vm, channel + at->channel_element_size, 2) : 0;

		goroutine->awaits_timer = wait == GO_RECEIVE && capacity == 1 && size == TIME_BYTES;
		/* Senders and receivers never wait at one channel together. */
		if (sender && wait != GO_RECEIVE)
			goroutine->sending = SENDS |
					     (process_word(vm->process, sender + at->waiter_right)
						      ? SENDS_WITH_OTHERS
						      : 0) |
					     (capacity && !size ? SENDS_TO_LIMITER
					      : capacity > 1	? SENDS_TO_QUEUE
								: 0);
		waiter =
			wait == GO_SELECT ? process_word(vm->process, waiter + at->waiter_next) : 0;
	}
}

/* The poller's record has a link, then the descriptor, and later the goroutine that waits. */
static int awaited_descriptor(const struct go_vm *vm, const struct go_stack *stack,
			      const struct g_copy *g)
{
	uint64_t words[POLL_DESCRIPTOR_WORDS];

	if (!process_read(vm->process,
			  go_first_argument(stack,
					    go_find_frame(stack, "internal/poll.runtime_pollWait")),
			  words, sizeof(words)))
		return -1;
	for (size_t i = 2; i < G_N_ELEMENTS(words); i++)
		if (words[i] == g->address && words[1] < MAX_DESCRIPTOR)
			return (int)words[1];
	return -1;
}

static void read_wait(struct go_reader *reader, struct goroutine *goroutine, const struct g_copy *g,
		      const struct go_stack *stack)
{
	const struct place *place = goroutine->place;

	goroutine->object = goroutine->sending = goroutine->awaits_timer = 0;
	goroutine->descriptor = -1;
	goroutine->is_unanswered = place->is_in_request && !is_lock_wait(place->wait) &&
				   http_is_unanswered(&reader->vm, &reader->http, stack, place);
	if (is_lock_wait(place->wait)) {
		remote_addr semaphore =
			go_first_argument(stack, go_find_frame(stack, "runtime.semacquire1"));

		goroutine->object = semaphore ? semaphore - go_semaphore_offset(place->wait) : 0;
		goroutine->since =
			MIN(goroutine->since, began_waiting_at(stack, monotonic_ns() + 1000));
	} else if (place->wait == GO_CONNECTION) {
		const struct go_frame *asker = go_find_frame(stack, "database/sql.(*DB).conn");

		/* The place may be from before the target changed its names. */
		if (asker)
			sql_learn_layout(&reader->vm, asker->site->function, &reader->sql);
		goroutine->object = go_first_argument(stack, asker);
	} else if (place->wait >= GO_ACCEPT && place->wait <= GO_WRITE) {
		goroutine->descriptor = awaited_descriptor(&reader->vm, stack, g);
	} else if (place->wait == GO_SEND || place->wait == GO_SELECT ||
		   (place->wait == GO_RECEIVE && !place->repeats)) {
		read_channels(&reader->vm, g, goroutine);
	}
	if (place->wait == GO_READ || place->call == FRAME_ACTIVITY_HTTP)
		goroutine->object = goroutine->object ?: http_client_connection(stack);
}

/* An idle worker or connection that has had something to do is back where it was. */
static bool is_back_at_idle_place(const struct goroutine *goroutine, const struct g_copy *g)
{
	const struct place *place = goroutine->place;

	return place && goroutine->shape == g->shape && place->repeats && !place->is_in_request &&
	       !place->call && (place->wait == GO_RECEIVE || place->wait == GO_SLEEP);
}

void goroutine_read(struct go_reader *reader, struct goroutine *goroutine, const struct g_copy *g,
		    unsigned int readings)
{
	auto_stack struct go_stack stack = {0};

	readings &= ~goroutine->readings;
	if (readings == READ_PLACE && is_back_at_idle_place(goroutine, g))
		goroutine->readings |= READ_PLACE;
	if (!(readings & ~goroutine->readings) || go_is_late(reader->vm.functions))
		return;
	/* The budget bounds the time for them all. */
	process_allow_reads(reader->vm.context->process, READS_PER_GOROUTINE);

	struct place *place = go_copy_stack(&reader->vm, reader->sites, g, &stack)
				      ? place_of(reader->places, &stack, g)
				      : NULL;

	reader->failures +=
		!place && stack.frames && g->status == G_WAITING && !goroutine->readings;
	if (!place)
		return;
	place_replace(&goroutine->place, place);
	goroutine->shape = g->shape;
	if (!goroutine->readings)
		read_wait(reader, goroutine, g, &stack);
	if (go_is_late(reader->vm.functions)) {
		reader->failures += !goroutine->readings;
		return;
	}
	if (readings & READ_HOLDS) {
		g_free(goroutine->holds);
		goroutine->holds =
			find_holds(reader->holds, &stack,
				   is_lock_wait(place->wait) ? goroutine->object : 0, place->key);
		goroutine->holds_at = reader->now;
	}
	if (readings & READ_LOANS) {
		g_free(goroutine->loans);
		goroutine->loans = sql_find_loans(&reader->vm, &reader->sql, reader->pools, &stack);
	}
	goroutine->readings |= READ_PLACE | (go_is_late(reader->vm.functions) ? 0 : readings);
}

bool goroutine_refresh(struct go_reader *reader, struct goroutine *goroutine, unsigned int readings)
{
	const struct g_copy g = go_read_g(&reader->vm, goroutine->address);

	goroutine_update(reader, goroutine, &g, 0);
	goroutine_read(reader, goroutine, &g, readings);
	return (goroutine->readings & readings) == readings;
}

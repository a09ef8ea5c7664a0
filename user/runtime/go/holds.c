#include "runtime/go/holds.h"

#include "symbols/byte_reader.h"

#define MAX_OPEN_DEFERS 8
#define MAX_DEFERS 64
/* At one place, and with the same deferred calls. Then the others there are not searched. */
#define EMPTY_SEARCHES 2
#define MAX_PLACES 8192

struct hold_search {
	const struct go_vm *vm;
	struct go_paths *paths;
	GHashTable *empty_searches; /* their count, by place; or -1 once one has found something */
};

struct deferred_call {
	const struct go_frame *frame;
	remote_addr closure;
};

struct hold_search *hold_search_new(const struct go_vm *vm, struct go_code *code)
{
	struct hold_search *search = g_new(struct hold_search, 1);

	*search = (struct hold_search){vm, go_paths_new(vm, code), g_hash_table_new(NULL, NULL)};
	return search;
}

void hold_search_free(struct hold_search *search)
{
	go_paths_free(search->paths);
	g_hash_table_unref(search->empty_searches);
	g_free(search);
}

static uint64_t word_at(const struct go_vm *vm, const struct go_stack *stack, remote_addr address)
{
	uint64_t word;

	return stack_copy_word(&stack->copy, address, &word) ? word
							     : process_word(vm->process, address);
}

/* Most functions keep a bit for each `defer` that they have reached, and a slot for its closure. */
static void add_open_defers(const struct go_vm *vm, const struct go_stack *stack,
			    const struct go_frame *frame, GArray *calls)
{
	uint8_t bytes[64];
	struct byte_reader reader = {bytes, .end = bytes + sizeof(bytes)};
	remote_addr end = go_locals_end(frame);

	go_read_constant(vm->functions, frame->site->function->open_defers, bytes, sizeof(bytes));

	uint64_t bits_offset = read_uleb(&reader), second = read_uleb(&reader);
	uint64_t count =
		vm->layout.has_defer_array ? MAX_OPEN_DEFERS : MIN(second, MAX_OPEN_DEFERS);
	uint8_t bits = bits_offset < frame->site->frame_bytes
			       ? (uint8_t)go_stack_word(stack, end - bits_offset)
			       : 0;

	for (uint64_t i = count; i-- > 0;) {
		remote_addr slot = vm->layout.has_defer_array ? end - second + i * sizeof(slot)
							      : end - read_uleb(&reader);

		if (bits >> i & 1)
			*(struct deferred_call *)array_add(calls) =
				(struct deferred_call){frame, go_stack_word(stack, slot)};
	}
}

/* In the order in which they will run. */
static GArray *list_deferred(const struct go_vm *vm, const struct go_stack *stack)
{
	GArray *calls = array_new(sizeof(struct deferred_call), NULL);
	remote_addr record = stack->defers;
	int records = 0;

	for_each_element(const struct go_frame, frame, stack->frames) {
		if (frame->site->function->open_defers)
			add_open_defers(vm, stack, frame, calls);
		for (; record && records < MAX_DEFERS; records++) {
			remote_addr sp = word_at(vm, stack, record + vm->layout.defer_sp);

			if (sp > frame->sp)
				break;
			if (sp == frame->sp)
				*(struct deferred_call *)array_add(calls) = (struct deferred_call){
					frame,
					word_at(vm, stack, record + vm->layout.defer_function)};
			record = word_at(vm, stack, record + vm->layout.defer_next);
		}
	}
	return calls;
}

static void add_hold(struct go_holds *holds, struct path_lock lock, enum hold_proof proof)
{
	struct go_hold *hold = holds->all;

	while (hold < holds->all + holds->count &&
	       (hold->address != lock.address || hold->is_read != lock.is_read))
		hold++;
	if (hold == holds->all + MAX_HOLDS) {
		holds->are_incomplete = true;
		return;
	}
	holds->count += hold == holds->all + holds->count;
	*hold = (struct go_hold){lock.address, lock.is_read,
				 lock.address ? MAX(hold->proof, proof) : HOLD_POSSIBLE};
}

/* One goroutine's frames, from the innermost on. */
struct frame_search {
	struct hold_search *search;
	const struct go_stack *stack;
	struct go_holds holds;
	struct lock_list taken; /* what it will have taken when it gets to the next frame */
	struct lock_list kept;	/* by inner frames, with no release in sight so far */
};

/* Of one frame. */
struct releases {
	unsigned int sure, unsure;
	struct path_lock latest_unsure;
};

static void note_releases(struct frame_search *frames, const struct path_result *result,
			  struct releases *releases)
{
	for (unsigned int i = 0; i < result->released.count; i++) {
		const struct path_lock lock = result->released.locks[i];

		add_hold(&frames->holds, lock, lock.is_in_doubt ? HOLD_POSSIBLE : HOLD_PROVEN);
		*(lock.is_in_doubt ? &releases->unsure : &releases->sure) += 1;
		if (lock.is_in_doubt)
			releases->latest_unsure = lock;
	}
	frames->holds.are_incomplete |= result->is_lost;
	frames->taken = result->taken;
}

/* A function that leaks its lock on one path still has it before the paths part. */
static void compare_with_past(struct frame_search *frames, const struct go_frame *frame,
			      unsigned int still_to_take, const struct releases *releases)
{
	const struct lock_list before = go_locks_before(frames->search->paths, frame);
	unsigned int held = before.count - MIN(still_to_take, before.count);
	struct lock_list *kept = &frames->kept;

	if (held <= releases->sure) {
		kept->count -= MIN(releases->sure - held, kept->count);
	} else if (held == releases->sure + 1 && releases->unsure == 1) {
		add_hold(&frames->holds, releases->latest_unsure, HOLD_PROVEN);
	} else {
		for (unsigned int i = 0; i < held && kept->count < MAX_PATH_LOCKS; i++)
			if (before.locks[i].address || !releases->unsure)
				kept->locks[kept->count++] = before.locks[i];
	}
}

static void search_frame(struct frame_search *frames, const struct go_frame *frame,
			 const GArray *calls)
{
	struct go_paths *paths = frames->search->paths;
	g_autoptr(GArray) closures = array_new(sizeof(remote_addr), NULL);
	unsigned int still_to_take = frames->taken.count;
	struct releases releases = {0};

	for_each_element(const struct deferred_call, call, calls)
		if (call->frame == frame)
			g_array_append_val(closures, call->closure);

	struct path_result result =
		go_follow_frame(paths, frames->stack, frame, closures, &frames->taken);

	note_releases(frames, &result, &releases);
	for_each_element(const remote_addr, closure, closures) {
		result = go_follow_closure(paths, frames->stack, *closure, &frames->taken);
		note_releases(frames, &result, &releases);
	}
	compare_with_past(frames, frame, still_to_take, &releases);
}

/* A goroutine that is inside Lock, or inside a Wait that ends with one, has yet to get that lock.
 */
static struct lock_list lock_being_taken(const struct go_stack *stack, remote_addr awaited)
{
	struct lock_list taken = {0};

	for_each_element(const struct go_frame, physical, stack->frames) {
		for_each_pointer(const struct frame, frame, physical->site->frames) {
			const struct lock_call call = go_lock_call(frame->function);

			if (call.action == LOCK_TAKE || call.action == LOCK_TRY ||
			    g_str_equal(frame->function, "sync.(*Cond).Wait"))
				taken = (struct lock_list){{{awaited, .is_read = call.is_read}}, 1};
			else if (frame->role != FRAME_RUNTIME)
				return taken;
		}
	}
	return taken;
}

static bool has_locks_of_its_own(const struct go_function *function)
{
	return go_callee_kind(function->name) == CALLEE_PROGRAM ||
	       g_str_equal(function->name, "sync.(*Once).doSlow");
}

struct go_holds *find_holds(struct hold_search *search, const struct go_stack *stack,
			    remote_addr awaited, uint64_t place)
{
	g_autoptr(GArray) calls = list_deferred(search->vm, stack);
	struct frame_search frames = {search, stack, .holds.are_incomplete = !stack->is_whole,
				      .taken = lock_being_taken(stack, awaited)};

	for_each_element(const struct deferred_call, call, calls)
		place = hash_mix(place, word_at(search->vm, stack, call->closure));

	int empty = GPOINTER_TO_INT(g_hash_table_lookup(search->empty_searches, NUMBER_KEY(place)));

	if (empty >= EMPTY_SEARCHES)
		return NULL;
	for_each_element(const struct go_frame, frame, stack->frames)
		if (has_locks_of_its_own(frame->site->function) &&
		    !go_is_late(search->vm->functions))
			search_frame(&frames, frame, calls);
	if (go_is_late(search->vm->functions))
		frames = (struct frame_search){.holds.are_incomplete = true};
	for (unsigned int i = 0; i < frames.kept.count; i++)
		add_hold(&frames.holds, frames.kept.locks[i], HOLD_TAKEN);

	bool has_any = frames.holds.count || frames.holds.are_incomplete;

	if (g_hash_table_size(search->empty_searches) >= MAX_PLACES)
		g_hash_table_remove_all(search->empty_searches);
	g_hash_table_insert(search->empty_searches, NUMBER_KEY(place),
			    GINT_TO_POINTER(has_any || empty < 0 ? -1 : empty + 1));
	return has_any ? g_memdup2(&frames.holds, sizeof(frames.holds)) : NULL;
}

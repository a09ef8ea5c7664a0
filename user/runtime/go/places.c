#include "runtime/go/places.h"

#include "model/frame_rules.h"

#define MAX_UNUSED_PLACES 1024
#define MAX_PLACES 8192
#define MAX_FRAME_BYTES (16 << 20)

static const struct {
	const char *phrase;
	enum activity activity;
	unsigned int semaphore_offset;
} WAITS[GO_WAIT_COUNT] = {
	[GO_NO_WAIT] = {.activity = ACTIVITY_RUNNING},
	[GO_MUTEX] = {NULL, ACTIVITY_LOCKING, 4},
	[GO_WRITE_LOCK] = {NULL, ACTIVITY_LOCKING, 4},
	[GO_LAST_READERS] = {NULL, ACTIVITY_LOCKING, 8},
	[GO_READ_LOCK] = {NULL, ACTIVITY_LOCKING, 12},
	[GO_ONCE] = {NULL, ACTIVITY_LOCKING, 4},
	[GO_CONNECTION] = {.activity = ACTIVITY_WAITING_FOR_CONNECTION},
	[GO_SEND] = {"sending to a channel", .activity = ACTIVITY_WAITING_FOR_ROOM},
	/* A channel has room for many receivers, so nobody takes a lock in order to wait for work.
	 */
	[GO_RECEIVE] = {"receiving from a channel", .activity = ACTIVITY_JOINING},
	[GO_SELECT] = {"in a select", .activity = ACTIVITY_JOINING},
	[GO_WAIT_GROUP] = {"waiting for a WaitGroup", .activity = ACTIVITY_JOINING},
	[GO_CONDITION] = {"waiting on a Cond", .activity = ACTIVITY_JOINING},
	[GO_FILE_TURN] = {"waiting for its turn at a file or a socket", .activity = ACTIVITY_IO},
	[GO_ACCEPT] = {.activity = ACTIVITY_WAITING_FOR_WORK},
	[GO_READ] = {.activity = ACTIVITY_IO},
	[GO_WRITE] = {.activity = ACTIVITY_IO},
	[GO_SLEEP] = {.activity = ACTIVITY_SLEEPING},
	[GO_FOREVER] = {"in an empty select", .activity = ACTIVITY_JOINING},
	[GO_SYSCALL] = {"in a system call or in C code", .activity = ACTIVITY_IO},
	[GO_IN_RUNTIME] = {"waiting in the runtime", .activity = ACTIVITY_UNKNOWN},
};

const char *go_wait_phrase(enum go_wait wait)
{
	return WAITS[wait].phrase;
}

enum activity go_wait_activity(enum go_wait wait)
{
	return WAITS[wait].activity;
}

unsigned int go_semaphore_offset(enum go_wait wait)
{
	return WAITS[wait].semaphore_offset;
}

/* From the inside on, each function may say more than the one that it has called. */
static enum go_wait refine(enum go_wait wait, const char *function)
{
	// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): each row reads in order
	static const struct {
		enum go_wait from;
		const char *function;
		enum go_wait to;
	} steps[] = {
		{GO_NO_WAIT, "runtime.gopark", GO_IN_RUNTIME},
		{GO_IN_RUNTIME, "runtime.chansend", GO_SEND},
		{GO_IN_RUNTIME, "runtime.chanrecv", GO_RECEIVE},
		{GO_IN_RUNTIME, "runtime.selectgo", GO_SELECT},
		{GO_IN_RUNTIME, "runtime.block", GO_FOREVER},
		{GO_IN_RUNTIME, "runtime.netpollblock", GO_READ},
		{GO_IN_RUNTIME, "time.Sleep", GO_SLEEP},
		{GO_IN_RUNTIME, "sync.(*Cond).Wait", GO_CONDITION},
		{GO_IN_RUNTIME, "sync.(*WaitGroup).Wait", GO_WAIT_GROUP},
		{GO_IN_RUNTIME, "internal/poll.(*fdMutex).rwlock", GO_FILE_TURN},
		{GO_IN_RUNTIME, "sync.(*Mutex).lockSlow", GO_MUTEX},
		{GO_IN_RUNTIME, "internal/sync.(*Mutex).lockSlow", GO_MUTEX},
		{GO_IN_RUNTIME, "sync.(*RWMutex).Lock", GO_LAST_READERS},
		{GO_IN_RUNTIME, "sync.(*RWMutex).RLock", GO_READ_LOCK},
		{GO_MUTEX, "sync.(*RWMutex).Lock", GO_WRITE_LOCK},
		{GO_MUTEX, "sync.(*Once).doSlow", GO_ONCE},
		{GO_READ, "internal/poll.(*pollDesc).waitWrite", GO_WRITE},
		{GO_READ, "internal/poll.(*FD).Accept", GO_ACCEPT},
		{GO_SELECT, "database/sql.(*DB).conn", GO_CONNECTION},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(steps); i++)
		if (steps[i].from == wait && g_str_equal(steps[i].function, function))
			return steps[i].to;
	return wait;
}

static enum go_wait wait_at(const struct go_stack *stack)
{
	enum go_wait wait = GO_NO_WAIT;

	for_each_element(const struct go_frame, physical, stack->frames) {
		for_each_pointer(const struct frame, frame, physical->site->frames) {
			wait = refine(wait, frame->function);
			if (frame->role != FRAME_RUNTIME)
				return wait;
		}
	}
	return wait;
}

struct places {
	struct go_code *code;
	struct go_functions *functions;
	struct go_budget *budget;
	GHashTable *by_key;
	unsigned int size_after_trim;
	GHashTable *frames; /* of all their stacks, which may outlast the sites */
	size_t frame_bytes;
};

static void place_free(void *place)
{
	stack_unref(((struct place *)place)->stack);
	g_free(place);
}

struct places *places_new(struct go_code *code, struct go_functions *functions)
{
	struct places *places = g_new(struct places, 1);

	*places = (struct places){code, functions, go_budget_of(functions),
				  .by_key = g_hash_table_new_full(NULL, NULL, NULL, place_free),
				  .frames = g_hash_table_new(NULL, NULL)};
	return places;
}

void places_free(struct places *places)
{
	g_hash_table_unref(places->by_key);
	g_hash_table_unref(places->frames);
	g_free(places);
}

static bool begins_request(const struct go_site *site)
{
	for_each_pointer(const struct frame, frame, site->frames)
		if (frame->rule && frame->rule->role == RULE_REQUEST)
			return true;
	return false;
}

/* A library also loops to read one reply, so only the program's loops make a read a stream's. */
static void study_loops(struct places *places, const struct go_stack *stack, struct place *place)
{
	struct go_code *code = places->code;
	bool is_read = place->wait == GO_READ,
	     is_on_channel = place->wait == GO_RECEIVE || place->wait == GO_SELECT;
	bool is_innermost = true;

	for_each_element(const struct go_frame, frame, stack->frames) {
		const struct go_function *function = frame->site->function;
		enum frame_role role = go_site_role(frame->site);

		if (begins_request(frame->site) || go_budget_is_spent(places->budget))
			break;
		if (role == FRAME_RUNTIME)
			continue;

		bool loops = go_call_is_in_loop(code, function, frame->pc);

		if (is_innermost && place->wait == GO_RECEIVE)
			place->awaits_context =
				go_call_takes_method_result(code, function, frame->pc);
		if (loops && !(is_innermost && is_on_channel) && place->wait != GO_SEND) {
			place->may_be_in_job |=
				go_function_calls(code, function, "runtime.chanrecv") ||
				go_function_calls(code, function, "runtime.selectgo");
			/* That is how a `range` over a channel receives. */
			place->is_in_job |= !place->repeats && role == FRAME_OWN &&
					    go_function_calls(code, function, "runtime.chanrecv2");
		}
		place->repeats |= is_read ? (loops && role == FRAME_OWN) ||
						    go_site_frame(frame->site, "io.copyBuffer")
					  : loops;
		is_innermost = false;
	}
}

static bool is_awaited(const struct places *places, const struct place *place)
{
	const struct go_function *creator = go_function_at(places->functions, place->creator - 1);

	return creator && go_function_calls(places->code, creator, "sync.(*WaitGroup).Add");
}

/* In HTTP/2 another goroutine does the writing. */
static bool sends_to_client(const struct go_stack *stack, const struct place *place)
{
	if (place->wait == GO_SELECT)
		return go_find_frame(stack, "net/http.(*http2serverConn).writeDataFromHandler");
	return place->wait == GO_WRITE &&
	       (go_find_frame(stack, "net/http.checkConnErrorWriter.Write") ||
		(place->is_in_request && !place->call));
}

static void count_frames(struct places *places, const struct stack *stack)
{
	for (size_t i = 0; i < stack->depth; i++)
		if (g_hash_table_add(places->frames, stack->frames[i]))
			places->frame_bytes += go_frame_cost(stack->frames[i]);
}

static bool is_full(const struct places *places)
{
	return g_hash_table_size(places->by_key) >= MAX_PLACES ||
	       places->frame_bytes >= MAX_FRAME_BYTES;
}

struct place *place_of(struct places *places, const struct go_stack *stack, const struct g_copy *g)
{
	uint64_t key = hash_mix(g->creator, g->status == G_IN_SYSCALL);

	for_each_element(const struct go_frame, frame, stack->frames)
		key = hash_mix(key, frame->pc);

	struct place *place = g_hash_table_lookup(places->by_key, NUMBER_KEY(key));

	/* Then the stack may lack frames. */
	if (places->budget->is_spent)
		return NULL;
	if (place || is_full(places))
		return place;

	struct stack *named = go_stack_named(stack);
	const struct request_state request = stack_request_state(named);

	if (!named)
		return NULL;
	place = g_new(struct place, 1);
	*place = (struct place){key,
				named,
				g->creator,
				named->frames[named->depth - 1]->function,
				g->status == G_IN_SYSCALL ? GO_SYSCALL : wait_at(stack),
				request.call,
				.is_in_request = request.state == WORK_REQUEST};
	if (place->wait >= GO_SEND && place->wait < GO_FOREVER)
		study_loops(places, stack, place);
	place->is_awaited = place->wait == GO_SEND && is_awaited(places, place);
	place->sends_to_client = sends_to_client(stack, place);
	if (go_budget_is_spent(places->budget)) {
		place_free(place);
		return NULL;
	}
	count_frames(places, named);
	g_hash_table_insert(places->by_key, NUMBER_KEY(key), place);
	return place;
}

static gboolean is_unused(void *key, void *place, void *unused)
{
	(void)key, (void)unused;
	return !((struct place *)place)->users;
}

void places_trim(struct places *places)
{
	if (g_hash_table_size(places->by_key) < places->size_after_trim + MAX_UNUSED_PLACES &&
	    !is_full(places))
		return;

	bool has_removed = g_hash_table_foreach_remove(places->by_key, is_unused, NULL);

	places->size_after_trim = g_hash_table_size(places->by_key);
	if (!has_removed)
		return;
	g_hash_table_remove_all(places->frames);
	places->frame_bytes = 0;
	for_each_value(const struct place, place, places->by_key)
		count_frames(places, place->stack);
}

void place_replace(struct place **slot, struct place *place)
{
	if (place)
		place->users++;
	if (*slot)
		(*slot)->users--;
	*slot = place;
}

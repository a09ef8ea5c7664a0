/* Names the lines that another CPU was found writing, and joins those that have one cause. */
#include "cacheline/search_private.h"

#include "model/lock_site.h"

#define MAX_ALIASES 4096
#define CONTESTED_SWEEPS 30
#define GROUP_LIFE_NS 60000000000ULL
/* A name takes dozens of reads. Past this many in one sweep, a site's latest name stands in. */
#define MAX_NAMINGS 64
/* The low bytes of a pointer or a double may never change, and they are where a field starts. */
#define FIELD_ALIGNMENT 4
/* With fewer, a group is too small to be a finding. */
#define SETTLED_TICKS 12

/* Lines that belong together: one line wherever it is moved, or all the lines of one array. */
struct line_group {
	remote_addr key;
	uint64_t used_at;
	uint64_t ticks;
	struct watch_timer watch;
	/* Since the last watch was due. */
	byte_mask changed;
	byte_mask written; /* by the code at which ticks landed */
};

struct busy_lines {
	GHashTable *groups;  /* struct line_group, by key */
	GHashTable *aliases; /* a group's key, by line and by the hash of what is there */
	/* struct data_place, by address and by the hash of a site. A collector may move anything.
	 */
	GHashTable *places;
	unsigned int namings;
	unsigned int sweeps;
	/* The pairs of a line and a site at which others have lately changed the very bytes in use.
	 */
	GHashTable *contested;
};

static void place_free(void *place)
{
	place_clear(place);
	g_free(place);
}

struct busy_lines *busy_lines_new(void)
{
	struct busy_lines *busy = g_new(struct busy_lines, 1);

	*busy = (struct busy_lines){
		.groups = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.aliases = g_hash_table_new(NULL, NULL),
		.places = g_hash_table_new_full(NULL, NULL, NULL, place_free),
		.contested = g_hash_table_new(NULL, NULL),
	};
	return busy;
}

void busy_lines_free(struct busy_lines *busy)
{
	g_hash_table_unref(busy->groups);
	g_hash_table_unref(busy->aliases);
	g_hash_table_unref(busy->places);
	g_hash_table_unref(busy->contested);
	g_free(busy);
}

static gboolean is_forgotten(void *key, void *group, void *search)
{
	(void)key;
	return ((struct line_search *)search)->now - ((struct line_group *)group)->used_at >
	       GROUP_LIFE_NS;
}

void busy_lines_sweep(struct line_search *search)
{
	g_hash_table_foreach_remove(search->busy->groups, is_forgotten, search);
	g_hash_table_remove_all(search->busy->places);
	if (++search->busy->sweeps % CONTESTED_SWEEPS == 0)
		g_hash_table_remove_all(search->busy->contested);
	search->busy->namings = 0;
}

static struct data_place look_up_place(const struct line_search *search, remote_addr address,
				       const struct line_event *event)
{
	const struct runtime *managed = &search->input->managed;
	const struct site_operand *operand = &event->operand;
	struct data_place place =
		address_space_place(search->context->space, address, event->regs.value[USER_PC]);
	const remote_addr objects[] = {event->address - operand->displacement,
				       register_value(&event->regs, operand->base), 0};

	if (!place.name && managed->ops && managed->ops->name_place)
		return managed->ops->name_place(managed->state, address, objects);
	return place;
}

/* The strings are borrowed, and last until the next sweep. */
static struct data_place place_at(struct line_search *search, remote_addr address,
				  const struct line_event *event)
{
	struct busy_lines *busy = search->busy;
	void *site = NUMBER_KEY(hash_mix(0, event->regs.value[USER_PC]));
	struct data_place *place = g_hash_table_lookup(busy->places, NUMBER_KEY(address));

	if (place)
		return *place;
	if (busy->namings >= MAX_NAMINGS) {
		place = g_hash_table_lookup(busy->places, site);
		return place ? *place : (struct data_place){0};
	}
	busy->namings++;
	place = g_new(struct data_place, 1);
	*place = look_up_place(search, address, event);
	g_hash_table_insert(busy->places, NUMBER_KEY(address), place);
	if (!g_hash_table_contains(busy->places, site))
		g_hash_table_insert(busy->places, site,
				    g_memdup2(&(struct data_place){g_strdup(place->variable),
								   g_strdup(place->variable),
								   place->has_common_name},
					      sizeof(*place)));
	return *place;
}

static struct line_group *find_group(const struct busy_lines *busy, uint64_t alias)
{
	return g_hash_table_lookup(busy->groups,
				   g_hash_table_lookup(busy->aliases, NUMBER_KEY(alias)));
}

static uint64_t identity_of(const struct data_place *place, const struct stack *stack)
{
	const struct frame *user = stack_culprit(stack);
	uint64_t name = hash_mix(1, g_str_hash(place->variable ?: ""));

	if (place->variable && !place->has_common_name)
		return name;
	/* One function may use several, and one helper may serve several callers. */
	for (size_t i = 0; i < stack->depth; i++) {
		const struct frame *frame = stack->frames[i];

		name = hash_mix(hash_mix(name, frame_method(frame)), frame->line);
		if (i && stack->frames[i - 1] == user)
			return hash_mix(name, frame->address);
	}
	return name;
}

static struct line_group *group_for(struct line_search *search, remote_addr line, uint64_t identity)
{
	struct busy_lines *busy = search->busy;
	struct line_group *group = find_group(busy, line) ?: find_group(busy, identity);

	group = group ?: g_hash_table_lookup(busy->groups, NUMBER_KEY(line));
	if (!group && g_hash_table_size(busy->groups) >= MAX_LINES)
		return NULL;
	if (!group) {
		group = g_memdup2(&(struct line_group){.key = line}, sizeof(*group));
		g_hash_table_insert(busy->groups, NUMBER_KEY(line), group);
	}
	if (g_hash_table_size(busy->aliases) >= MAX_ALIASES)
		g_hash_table_remove_all(busy->aliases);
	g_hash_table_insert(busy->aliases, NUMBER_KEY(line), NUMBER_KEY(group->key));

	const struct line_group *known = find_group(busy, identity);

	/* Two fields may each have begun a group, if a collector moved them between two ticks. */
	if (!known || known->ticks < SETTLED_TICKS)
		g_hash_table_insert(busy->aliases, NUMBER_KEY(identity), NUMBER_KEY(group->key));
	group->used_at = search->now;
	group->ticks++;
	return group;
}

static struct line_traffic traffic_of(const struct line_search *search,
				      const struct line_event *event)
{
	const uint8_t *changed = (const uint8_t *)event->changed_bits;
	struct line_traffic traffic = {0};

	if (event->changes) {
		traffic = (struct line_traffic){0, event->changes, event->probed_ns, PROOF_PROBE};
		for (unsigned int i = 0; i < LINE_BYTES; i++)
			traffic.changed |= changed[i] ? bytes_at(i, 1) : 0;
	}
	pmu_lines_add_traffic(search, event, &traffic);
	return traffic;
}

/* Generated code also counts its calls and branches, in plain memory outside the heap. */
static bool is_bookkeeping(const struct line_search *search, const struct line_event *event,
			   const struct data_place *place)
{
	return !place->name && !event->operand.is_atomic &&
	       address_space_is_generated(search->context->space, event->regs.value[USER_PC]);
}

/* Go has its scheduler and its channels in the program's own file. */
static bool is_in_gos_runtime(const struct stack *stack)
{
	static const char *const prefixes[] = {"runtime.", "runtime/", "internal/runtime/", NULL};

	return has_any_prefix(stack->frames[0]->function, prefixes);
}

/* One probe seldom meets the write to one of many counters, so a site keeps what any has shown. */
static enum sharing sharing_at(struct busy_lines *busy, const struct line_event *event,
			       byte_mask changed)
{
	void *key = NUMBER_KEY(hash_mix(line_of(event->address), event->regs.value[USER_PC]));
	bool overlaps = changed & bytes_at(event->address, event->operand.size);

	if (overlaps && g_hash_table_size(busy->contested) < MAX_ALIASES)
		g_hash_table_add(busy->contested, key);
	return overlaps || g_hash_table_contains(busy->contested, key) ? SHARING_TRUE
								       : SHARING_FALSE;
}

/* A plain store need not stall, so its thread may never get a tick there. */
static void seek_other_writers(struct line_search *search, struct line_group *group,
			       struct line_facts *facts, const struct line_event *event)
{
	remote_addr line = line_of(event->address);
	byte_mask unexplained = group->changed & ~group->written;

	group->changed = group->written = 0;
	if (!unexplained) {
		group->watch.fruitless_watches = 0;
		return;
	}
	request_watch(search, line, unexplained);
	while (unexplained) {
		unsigned int offset = __builtin_ctzll(unexplained) & ~(FIELD_ALIGNMENT - 1);
		unsigned int word_end = (offset | (sizeof(uint64_t) - 1)) + 1;

		line_facts_add_field(facts,
				     &(struct line_field){place_at(search, line + offset, event),
							  offset, .is_written = true});
		unexplained &= ~bytes_at(offset, word_end - offset);
	}
}

void busy_line_tick(struct line_search *search, const struct line_event *event)
{
	const struct line_traffic traffic = traffic_of(search, event);

	if (!traffic.proofs || search_is_in_runtime(search, event))
		return;

	enum sharing sharing = sharing_at(search->busy, event, traffic.changed);
	bool writes = event->operand.writes;

	/* It is waiting for that very write, as a queue's consumer does. */
	if (sharing == SHARING_TRUE && !writes && event->operand.is_tested)
		return;

	const struct data_place place = place_at(search, event->address, event);
	struct stack *stack = is_bookkeeping(search, event, &place)
				      ? NULL
				      : search_stack(search, event, search_access(search, event));
	struct line_group *group =
		stack && !is_in_gos_runtime(stack)
			? group_for(search, line_of(event->address), identity_of(&place, stack))
			: NULL;

	if (!group)
		return;

	struct line_facts *facts = resolved_events_line(search->resolved, group->key);
	byte_mask used = bytes_at(event->address, event->operand.size);

	facts->address = line_of(event->address);
	facts->stalled_ns[sharing] += event->tick_ns;
	facts->changes += traffic.changes;
	facts->observed_ns += traffic.observed_ns;
	facts->proofs |= traffic.proofs;
	line_facts_add_field(facts, &(struct line_field){place, event->address % LINE_BYTES,
							 writes || sharing == SHARING_TRUE,
							 event->tick_ns, event->operand.size});
	if (writes)
		note_line_write(facts, event, event->operand.size);
	search_add_cost(search, group->key, event->who.serial, stack, event->tick_ns,
			writes ? event->tick_ns : 0);
	group->changed |= traffic.changed;
	group->written |= writes ? used : 0;
	if (watch_is_due(search, &group->watch, &event->who))
		seek_other_writers(search, group, facts, event);
}

void busy_line_write(struct line_search *search, const struct line_event *event)
{
	struct line_group *group = find_group(search->busy, line_of(event->address));

	/* A collector writes whatever it moves. */
	if (!group || search_is_in_runtime(search, event))
		return;

	struct line_facts *facts = resolved_events_line(search->resolved, group->key);
	const struct store store = {search_access(search, event).pc, 0};

	facts->address = line_of(event->address);
	facts->proofs |= PROOF_WATCHPOINT;
	note_line_write(facts, event, sizeof(uint64_t));
	group->watch.fruitless_watches = 0;
	search_add_cost(search, group->key, event->who.serial, search_stack(search, event, store),
			0, TICK_NS);
}

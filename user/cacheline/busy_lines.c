#include "cacheline/busy_lines.h"

#include "symbols/unread_runtimes.h"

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
	struct line_run *run;
	struct line_watches *watches;
	const struct pmu_lines *pmu;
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

struct busy_lines *busy_lines_new(struct line_run *run, struct line_watches *watches,
				  const struct pmu_lines *pmu)
{
	struct busy_lines *busy = g_new(struct busy_lines, 1);

	*busy = (struct busy_lines){
		.run = run,
		.watches = watches,
		.pmu = pmu,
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

static gboolean is_forgotten(void *key, void *group, void *busy)
{
	(void)key;
	return ((struct busy_lines *)busy)->run->now - ((struct line_group *)group)->used_at >
	       GROUP_LIFE_NS;
}

void busy_lines_sweep(struct busy_lines *busy)
{
	g_hash_table_foreach_remove(busy->groups, is_forgotten, busy);
	g_hash_table_remove_all(busy->places);
	if (++busy->sweeps % CONTESTED_SWEEPS == 0)
		g_hash_table_remove_all(busy->contested);
	busy->namings = 0;
}

static struct data_place look_up_place(const struct busy_lines *busy, remote_addr address,
				       const struct line_event *event)
{
	const struct runtime *managed = &busy->run->input->managed;
	const struct site_operand *operand = &event->operand;
	struct data_place place =
		address_space_place(busy->run->context->space, address, event->regs.value[USER_PC]);
	const remote_addr objects[] = {event->address - operand->displacement,
				       register_value(&event->regs, operand->base), 0};

	if (!place.name && managed->ops && managed->ops->cache_lines)
		return managed->ops->cache_lines->name_place(managed->state, address, objects);
	return place;
}

/* The strings are borrowed, and last until the next sweep. */
static struct data_place place_at(struct busy_lines *busy, remote_addr address,
				  const struct line_event *event)
{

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
	*place = look_up_place(busy, address, event);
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

static struct line_group *group_for(struct busy_lines *busy, remote_addr line, uint64_t identity)
{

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
	group->used_at = busy->run->now;
	group->ticks++;
	return group;
}

static struct line_traffic traffic_of(const struct busy_lines *busy, const struct line_event *event)
{
	const uint8_t *changed = (const uint8_t *)event->changed_bits;
	struct line_traffic traffic = {0};

	if (event->changes) {
		traffic = (struct line_traffic){0, event->changes, event->probed_ns, PROOF_PROBE};
		for (unsigned int i = 0; i < LINE_BYTES; i++)
			traffic.changed |= changed[i] ? bytes_at(i, 1) : 0;
	}
	pmu_lines_add_traffic(busy->pmu, event, &traffic);
	return traffic;
}

/* Generated code also counts its calls and branches, in plain memory outside the heap. */
static bool is_bookkeeping(const struct busy_lines *busy, const struct line_event *event,
			   const struct data_place *place)
{
	return !place->name && !event->operand.is_atomic &&
	       address_space_is_generated(busy->run->context->space, event->regs.value[USER_PC]);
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
static void seek_other_writers(struct busy_lines *busy, struct line_group *group,
			       struct line_facts *facts, const struct line_event *event)
{
	remote_addr line = line_of(event->address);
	byte_mask unexplained = group->changed & ~group->written;

	group->changed = group->written = 0;
	if (!unexplained) {
		group->watch.fruitless_watches = 0;
		return;
	}
	request_watch(busy->watches, line, unexplained);
	while (unexplained) {
		unsigned int offset = __builtin_ctzll(unexplained) & ~(FIELD_ALIGNMENT - 1);
		unsigned int word_end = (offset | (sizeof(uint64_t) - 1)) + 1;

		line_facts_add_field(facts,
				     &(struct line_field){place_at(busy, line + offset, event),
							  offset, .is_written = true});
		unexplained &= ~bytes_at(offset, word_end - offset);
	}
}

void busy_line_tick(struct busy_lines *busy, const struct line_event *event)
{
	const struct line_traffic traffic = traffic_of(busy, event);

	if (!traffic.proofs || run_is_in_runtime(busy->run, event))
		return;

	enum sharing sharing = sharing_at(busy, event, traffic.changed);
	bool writes = event->operand.writes;

	/* It is waiting for that very write, as a queue's consumer does. */
	if (sharing == SHARING_TRUE && !writes && event->operand.is_tested)
		return;

	const struct data_place place = place_at(busy, event->address, event);
	struct stack *stack = is_bookkeeping(busy, event, &place)
				      ? NULL
				      : run_stack(busy->run, event, run_access(busy->run, event));
	struct line_group *group =
		stack && !is_unread_runtime_function(stack->frames[0]->function)
			? group_for(busy, line_of(event->address), identity_of(&place, stack))
			: NULL;

	if (!group)
		return;

	struct line_facts *facts = resolved_events_line(busy->run->resolved, group->key);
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
	run_add_cost(busy->run, group->key, event->who.serial, stack, event->tick_ns,
		     writes ? event->tick_ns : 0);
	group->changed |= traffic.changed;
	group->written |= writes ? used : 0;
	if (watch_is_due(busy->watches, &group->watch, &event->who))
		seek_other_writers(busy, group, facts, event);
}

void busy_line_write(struct busy_lines *busy, const struct line_event *event)
{
	struct line_group *group = find_group(busy, line_of(event->address));

	/* A collector writes whatever it moves. */
	if (!group || run_is_in_runtime(busy->run, event))
		return;

	struct line_facts *facts = resolved_events_line(busy->run->resolved, group->key);
	const struct store store = {run_access(busy->run, event).pc, 0};

	facts->address = line_of(event->address);
	facts->proofs |= PROOF_WATCHPOINT;
	note_line_write(facts, event, sizeof(uint64_t));
	group->watch.fruitless_watches = 0;
	run_add_cost(busy->run, group->key, event->who.serial, run_stack(busy->run, event, store),
		     0, TICK_NS);
}

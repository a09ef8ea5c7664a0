#include "cacheline/type_caches.h"

#define MAX_TYPES 8
#define MAX_FAMILIES 1024
/* It outlasts two of the daemon's watches. */
#define CONFIRMED_NS 10000000000ULL
/* Under a watch each write costs a trap, so this says only that they come thick and fast. */
#define QUICK_WRITE_NS 250000
#define MIN_QUICK_WRITES 3
/* Confirming takes a moment, and the ticks meanwhile count once it is done. */
#define MAX_HELD_TICKS 64
#define HELD_NS 2000000000ULL

struct held_tick {
	thread_id thread;
	uint64_t time;
	uint64_t ns;
};

struct flipping_cache {
	remote_addr word;
	remote_addr key; /* of its family; 0 until it is confirmed */
	char *class_name;
	GHashTable *types; /* the names of its values, by address */
	uint64_t listed_at;
	uint64_t announced_at;
	uint64_t confirmed_at;
	unsigned int proofs;
	uint64_t written_at;
	unsigned int quick_writes; /* in a row */
	struct held_tick held[MAX_HELD_TICKS];
	unsigned int held_count; /* past the cap, the oldest are overwritten */
};

struct type_caches {
	struct line_run *run;
	struct line_watches *watches;
	const struct pmu_lines *pmu;
	GHashTable *by_line; /* struct flipping_cache */
	/* Classes that flip between the same interfaces have one cause. Their key, by each of
	 * those. */
	GHashTable *families;
	struct watch_timer watch;
};

static void cache_free(void *data)
{
	struct flipping_cache *cache = data;

	g_free(cache->class_name);
	g_hash_table_unref(cache->types);
	g_free(cache);
}

struct type_caches *type_caches_new(struct line_run *run, struct line_watches *watches,
				    const struct pmu_lines *pmu)
{
	struct type_caches *caches = g_new(struct type_caches, 1);

	*caches = (struct type_caches){run, watches, .pmu = pmu};
	caches->by_line = g_hash_table_new_full(NULL, NULL, NULL, cache_free);
	caches->families = g_hash_table_new(NULL, NULL);
	return caches;
}

void type_caches_free(struct type_caches *caches)
{
	g_hash_table_unref(caches->by_line);
	g_hash_table_unref(caches->families);
	g_free(caches);
}

bool type_cache_is_searched(struct type_caches *caches, const struct site_operand *operand,
			    const struct user_regs *regs)
{
	const struct runtime *managed = &caches->run->input->managed;

	return managed->ops && managed->ops->cache_lines && !operand->is_indirect &&
	       operand->index == NO_REGISTER &&
	       managed->ops->cache_lines->note_hot_access(managed->state,
							  register_value(regs, operand->base),
							  operand->displacement, operand->writes);
}

static struct flipping_cache *find_cache(const struct type_caches *caches, remote_addr address)
{
	return g_hash_table_lookup(caches->by_line, NUMBER_KEY(line_of(address)));
}

/* An unloaded class's memory may change too, but not to the class's own interfaces. */
static void note_value(const struct type_caches *caches, struct flipping_cache *cache,
		       remote_addr value)
{
	const struct runtime *managed = &caches->run->input->managed;

	if (!value || g_hash_table_size(cache->types) >= MAX_TYPES ||
	    g_hash_table_contains(cache->types, NUMBER_KEY(value)))
		return;

	char *name =
		managed->ops->cache_lines->name_cached_type(managed->state, cache->word, value);

	if (name)
		g_hash_table_insert(cache->types, NUMBER_KEY(value), name);
}

static remote_addr family_of_types(const struct type_caches *caches, GHashTable *types)
{
	g_autofree void **addresses = g_hash_table_get_keys_as_array(types, NULL);

	for (void **type = addresses; *type; type++)
		if (g_hash_table_contains(caches->families, *type))
			return GPOINTER_TO_SIZE(g_hash_table_lookup(caches->families, *type));
	return 0;
}

static void confirm(const struct type_caches *caches, struct flipping_cache *cache,
		    enum line_proof proof)
{
	GHashTable *families = caches->families;
	remote_addr family = cache->key ?: family_of_types(caches, cache->types);

	if (!family && g_hash_table_size(cache->types) < 2)
		return;

	g_autofree void **types = g_hash_table_get_keys_as_array(cache->types, NULL);

	cache->key = family ?: cache->word;
	cache->confirmed_at = caches->run->now;
	cache->proofs |= proof;
	for (void **type = types; *type && g_hash_table_size(families) < MAX_FAMILIES; type++)
		if (!g_hash_table_contains(families, *type))
			g_hash_table_insert(families, *type, NUMBER_KEY(cache->key));
}

static void take_poll(struct type_caches *caches, const struct polled_cache *polled)
{
	struct flipping_cache *cache = find_cache(caches, polled->word);
	remote_addr line = line_of(polled->word);

	if (!cache) {
		cache = g_new(struct flipping_cache, 1);
		*cache = (struct flipping_cache){
			.word = polled->word,
			.class_name = g_strdup(polled->class_name),
			.types = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		};
		g_hash_table_insert(caches->by_line, NUMBER_KEY(line), cache);
	}
	cache->listed_at = caches->run->now;
	for (size_t i = 0; i < G_N_ELEMENTS(polled->values); i++)
		note_value(caches, cache, polled->values[i]);
	if (polled->flips_fast)
		confirm(caches, cache, PROOF_POLL);
	if (caches->run->now - cache->announced_at > KNOWN_LINE_NS / 2) {
		cache->announced_at = caches->run->now;
		g_array_append_val(caches->run->requests.known_lines, line);
	}
}

static gboolean is_unlisted(void *line, void *cache, void *caches)
{
	(void)line;
	return ((struct flipping_cache *)cache)->listed_at !=
	       ((struct type_caches *)caches)->run->now;
}

void type_caches_poll(struct type_caches *caches, double cpu_seconds)
{
	const struct runtime *managed = &caches->run->input->managed;

	if (!managed->ops || !managed->ops->cache_lines)
		return;

	g_autoptr(GArray) polled = array_new(sizeof(struct polled_cache), NULL);

	managed->ops->cache_lines->poll_type_caches(managed->state, cpu_seconds, polled);
	for_each_element(const struct polled_cache, cache, polled)
		take_poll(caches, cache);
	g_hash_table_foreach_remove(caches->by_line, is_unlisted, caches);
	if (!polled->len)
		g_hash_table_remove_all(caches->families);
}

static void add_stall(struct line_facts *facts, const struct flipping_cache *cache, uint64_t ns)
{
	facts->stalled_ns[SHARING_TRUE] += ns;
	line_facts_add_field(
		facts, &(struct line_field){
			       {cache->class_name, cache->class_name, false}, 0, true, ns, 0});
}

static void note_cache_write(struct line_facts *facts, const struct flipping_cache *cache,
			     const struct line_event *event)
{
	line_facts_add_write(facts, (struct line_write){event->who.serial, cache->word % LINE_BYTES,
							sizeof(uint64_t)});
}

static void release_ticks(struct type_caches *caches, struct flipping_cache *cache,
			  struct line_facts *facts)
{
	for (unsigned int i = 0; i < MIN(cache->held_count, MAX_HELD_TICKS); i++) {
		const struct held_tick *tick = &cache->held[i];

		if (tick->time + HELD_NS < caches->run->now)
			continue;
		add_stall(facts, cache, tick->ns);
		run_add_cost(caches->run, cache->key, tick->thread, NULL, tick->ns, 0);
	}
	cache->held_count = 0;
}

/* NULL while the cache is only a suspect. */
static struct line_facts *facts_of(struct type_caches *caches, struct flipping_cache *cache)
{
	if (!cache->confirmed_at || caches->run->now - cache->confirmed_at > CONFIRMED_NS)
		return NULL;

	struct line_facts *facts = resolved_events_line(caches->run->resolved, cache->key);

	facts->is_type_cache = true;
	facts->proofs |= cache->proofs;
	for_each_value(const char, name, cache->types)
		line_facts_add_interface(facts, name);
	release_ticks(caches, cache, facts);
	return facts;
}

bool type_cache_tick(struct type_caches *caches, const struct line_event *event)
{
	struct flipping_cache *cache = find_cache(caches, event->address);

	if (!cache)
		return event->operand.is_wanted;

	struct store access = run_access(caches->run, event);
	struct line_traffic traffic = {0};

	/* A search for one of the class's own interfaces is sure to end in a write. */
	note_value(caches, cache, access.value);
	if (g_hash_table_contains(cache->types, NUMBER_KEY(access.value)))
		confirm(caches, cache, PROOF_TICK);
	else
		access.value = 0;
	if (watch_is_due(caches->watches, &caches->watch, &event->who))
		request_watch(caches->watches, line_of(cache->word), bytes_at(cache->word, 1));

	struct line_facts *facts = facts_of(caches, cache);

	if (!facts) {
		cache->held[cache->held_count++ % MAX_HELD_TICKS] =
			(struct held_tick){event->who.serial, event->time, event->tick_ns};
		return true;
	}
	pmu_lines_add_traffic(caches->pmu, event, &traffic);
	facts->proofs |= traffic.proofs | (event->changes ? PROOF_PROBE : 0);
	add_stall(facts, cache, event->tick_ns);
	if (access.value)
		note_cache_write(facts, cache, event);
	run_add_cost(caches->run, cache->key, event->who.serial,
		     run_stack(caches->run, event, access), event->tick_ns,
		     access.value ? event->tick_ns : 0);
	return true;
}

bool type_cache_write(struct type_caches *caches, const struct line_event *event)
{
	struct flipping_cache *cache = find_cache(caches, event->address);

	if (!cache)
		return false;

	const struct store store = run_access(caches->run, event);

	/* By the time that BPF reads the word, another thread may have written it. */
	note_value(caches, cache, store.value ?: event->value);
	/* Signed, since two CPUs' events can come out of order. */
	cache->quick_writes = (int64_t)(event->time - cache->written_at) < QUICK_WRITE_NS
				      ? cache->quick_writes + 1
				      : 0;
	cache->written_at = event->time;
	if (cache->quick_writes >= MIN_QUICK_WRITES) {
		caches->watch.fruitless_watches = 0;
		confirm(caches, cache, PROOF_WATCHPOINT);
	}

	struct line_facts *facts = facts_of(caches, cache);

	if (!facts)
		return true;
	note_cache_write(facts, cache, event);
	run_add_cost(caches->run, cache->key, event->who.serial,
		     run_stack(caches->run, event, store), 0, TICK_NS);
	return true;
}

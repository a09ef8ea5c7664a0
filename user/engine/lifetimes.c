#include "engine/lifetimes.h"

#include "analyze/keys.h"

struct lifetime {
	int64_t opened_at;
	int64_t closed_at;
};

struct lifetimes {
	uint64_t seed;
	GHashTable *current; /* struct lifetime, by a finding's identity */
};

static GHashTable *table_new(void)
{
	return g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

struct lifetimes *lifetimes_new(uint32_t seed)
{
	struct lifetimes *lifetimes = g_new(struct lifetimes, 1);

	*lifetimes = (struct lifetimes){seed, table_new()};
	return lifetimes;
}

void lifetimes_free(struct lifetimes *lifetimes)
{
	g_hash_table_unref(lifetimes->current);
	g_free(lifetimes);
}

void lifetimes_update(struct lifetimes *lifetimes, GPtrArray *findings, int64_t now)
{
	g_autoptr(GHashTable) previous = lifetimes->current;

	lifetimes->current = table_new();
	for_each_pointer(struct finding, finding, findings) {
		uint64_t key = hash_mix(lifetimes->seed, finding_identity(finding));
		const struct lifetime *known = g_hash_table_lookup(previous, NUMBER_KEY(key));
		struct lifetime lifetime = known ? *known : (struct lifetime){now, 0};

		lifetime.closed_at = finding->is_over ? lifetime.closed_at ?: now : 0;
		g_hash_table_insert(lifetimes->current, NUMBER_KEY(key),
				    g_memdup2(&lifetime, sizeof(lifetime)));
		finding->id = hash_mix(key, (uint64_t)lifetime.opened_at);
		finding->opened_at = lifetime.opened_at;
		finding->closed_at = lifetime.closed_at;
	}
}

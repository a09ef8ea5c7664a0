#include "analyze/keys.h"

static void *claim(enum finding_kind kind, struct resource_id resource)
{
	return NUMBER_KEY(hash_mix(resource_id_hash(resource), kind));
}

/* Returns false if the key was taken. */
static bool take_key(GHashTable *taken, struct finding *finding, uint64_t key)
{
	finding->key = key;
	return g_hash_table_add(taken, NUMBER_KEY(finding_identity(finding)));
}

static void number(GHashTable *taken, GHashTable *counts, struct finding *finding)
{
	uint64_t key = finding->key, identity = finding_identity(finding);

	for (uint64_t next = key; !take_key(taken, finding, next);)
		next = hash_mix(key, count_up(counts, identity, 1));
}

void findings_settle_keys(const GPtrArray *findings, const GPtrArray *earlier)
{
	g_autoptr(GHashTable) claims = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
	g_autoptr(GPtrArray) rest = g_ptr_array_new();

	for_each_pointer(struct finding, old, earlier)
		for_each_element(const struct resource_id, resource, old->resources)
			g_hash_table_insert(claims, claim(old->kind, *resource), old);
	for_each_pointer(struct finding, finding, findings) {
		const struct finding *old =
			g_hash_table_lookup(claims, claim(finding->kind, finding->resource));
		uint64_t own_key = finding->key;

		if (old && take_key(taken, finding, old->key))
			continue;
		finding->key = own_key;
		g_ptr_array_add(rest, finding);
	}
	/* The locks of one name take turns at being the most contended, but each hang is its own.
	 */
	for_each_pointer(const struct finding, old, earlier)
		if (finding_is_hang(old))
			g_hash_table_add(taken, NUMBER_KEY(finding_identity(old)));
	for_each_pointer(struct finding, finding, rest)
		number(taken, counts, finding);
}

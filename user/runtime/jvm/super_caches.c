#include "runtime/jvm/super_caches.h"

#include <string.h>

#include "runtime/jvm/classes.h"

#define MAX_SUSPECTS 256
/* Each POLL_SECONDS, so with more suspects each waits longer for its turn. */
#define POLLED_SUSPECTS 8
/* Longer than a hot site takes to name its class again. */
static const double SUSPECT_SECONDS = 15;
static const double POLL_SECONDS = 0.2;
/* A read takes a microsecond or two, so two changes in these mean tens of thousands a second. */
#define READS_PER_POLL 16
#define MIN_FAST_CHANGES 2
#define MAX_FAST_POLL_SECONDS 0.0002

/* Rounds over all classes get this share of the JVM's own CPU time, but for the first few. */
static const double ROUND_SHARE = 0.0005;
static const double MAX_SAVED_SECONDS = 0.01;
static const double MIN_CPU_SECONDS = 0.1;
#define FREE_ROUNDS 3
#define ROUNDS_PER_LISTING 60
/* One read of up to this much is cheaper than one for each class in it. */
#define MERGED_READ_BYTES 16384
#define MAX_SUPERS 256

struct suspect {
	remote_addr klass;
	char *name;
	remote_addr value;
	double stirred_at; /* when it last changed, or hot code searched its interfaces */
	double polled_at;
};

struct jvm_super_caches {
	const struct jvm_vm *vm;
	struct jvm_class_lists lists;
	int cache_offset;
	int supers_offset;
	GArray *suspects;

	GArray *classes;  /* remote_addr, ascending */
	uint32_t *values; /* of each one's cache at the last round: the low half tells them apart */
	unsigned int rounds;
	double saved_seconds;
};

static void suspect_clear(void *suspect)
{
	g_free(((struct suspect *)suspect)->name);
}

struct jvm_super_caches *jvm_super_caches_new(const struct jvm_vm *vm,
					      const struct jvm_structs *structs)
{
	struct jvm_super_caches caches = {
		.vm = vm,
		.lists = jvm_class_lists_of(vm->process, structs),
		.cache_offset = jvm_offset(structs, "Klass::_secondary_super_cache"),
		.supers_offset = jvm_offset(structs, "Klass::_secondary_supers"),
	};

	if (caches.cache_offset == JVM_ABSENT || caches.supers_offset == JVM_ABSENT)
		return NULL;
	caches.suspects = array_new(sizeof(struct suspect), suspect_clear);
	caches.classes = array_new(sizeof(remote_addr), NULL);
	return g_memdup2(&caches, sizeof(caches));
}

void jvm_super_caches_free(struct jvm_super_caches *caches)
{
	if (!caches)
		return;
	g_array_unref(caches->suspects);
	g_array_unref(caches->classes);
	g_free(caches->values);
	g_free(caches);
}

static int latest_first(const void *a, const void *b)
{
	return descending(((const struct suspect *)a)->stirred_at,
			  ((const struct suspect *)b)->stirred_at);
}

/* With too many, one that `is_hot` displaces the one that has been still for longest. */
static bool suspect_class(struct jvm_super_caches *caches, remote_addr klass, bool is_hot)
{
	for_each_element(struct suspect, suspect, caches->suspects) {
		if (suspect->klass == klass) {
			suspect->stirred_at = monotonic_seconds();
			return true;
		}
	}

	bool has_room = is_hot || caches->suspects->len < MAX_SUSPECTS / 2;
	/* A hot access gives only a register's value. */
	bool may_read = has_room && !(is_hot && process_maps_device_now(caches->vm->process));
	char *name = may_read ? jvm_class_name(&caches->vm->names, klass) : NULL;

	if (!name)
		return false;
	g_array_sort(caches->suspects, latest_first);
	g_array_set_size(caches->suspects, MIN(caches->suspects->len, MAX_SUSPECTS - 1));
	*(struct suspect *)array_add(caches->suspects) =
		(struct suspect){klass, name, .stirred_at = monotonic_seconds()};
	return true;
}

/* A check that the cache answers does neither of these. */
bool jvm_note_hot_access(struct jvm_super_caches *caches, remote_addr base, int64_t offset,
			 bool writes)
{
	return caches && offset == (writes ? caches->cache_offset : caches->supers_offset) &&
	       suspect_class(caches, base, true);
}

/* Compares the classes from `first` on that one read can reach. Returns the next. */
static guint compare_some(struct jvm_super_caches *caches, guint first)
{
	const remote_addr *classes = (const remote_addr *)(void *)caches->classes->data;
	uint8_t bytes[MERGED_READ_BYTES + sizeof(uint32_t)];
	guint end = first + 1;

	while (end < caches->classes->len && classes[end] - classes[first] <= MERGED_READ_BYTES)
		end++;

	size_t size =
		process_read_some(caches->vm->process, classes[first] + caches->cache_offset, bytes,
				  classes[end - 1] - classes[first] + sizeof(uint32_t));
	guint next = first;

	for (; next < end && classes[next] - classes[first] + sizeof(uint32_t) <= size; next++) {
		uint32_t value;

		memcpy(&value, bytes + (classes[next] - classes[first]), sizeof(value));
		if (value && caches->values[next] && value != caches->values[next])
			suspect_class(caches, classes[next], false);
		caches->values[next] = value;
	}
	return MAX(next, first + 1);
}

static void make_round(struct jvm_super_caches *caches)
{
	double started_at = thread_cpu_seconds();

	if (caches->rounds % ROUNDS_PER_LISTING == 0) {
		g_array_unref(caches->classes);
		g_free(caches->values);
		caches->classes = jvm_list_classes(&caches->lists);
		caches->values = g_new0(uint32_t, caches->classes->len);
	}
	for (guint next = 0; next < caches->classes->len;)
		next = compare_some(caches, next);
	if (++caches->rounds > FREE_ROUNDS)
		caches->saved_seconds -= thread_cpu_seconds() - started_at;
}

static void poll_suspect(const struct jvm_super_caches *caches, struct suspect *suspect,
			 struct polled_cache *out)
{
	unsigned int changes = 0;

	suspect->polled_at = monotonic_seconds();
	for (int i = 0; i < READS_PER_POLL; i++) {
		remote_addr value = process_word(caches->vm->process, out->word);

		if (value == suspect->value)
			continue;
		if (suspect->value)
			suspect->stirred_at = suspect->polled_at;
		out->values[changes++ % G_N_ELEMENTS(out->values)] = suspect->value;
		suspect->value = value;
		changes -= i == 0;
	}
	out->values[changes % G_N_ELEMENTS(out->values)] = suspect->value;
	out->flips_fast = changes >= MIN_FAST_CHANGES &&
			  monotonic_seconds() - suspect->polled_at < MAX_FAST_POLL_SECONDS;
}

void jvm_poll_super_caches(struct jvm_super_caches *caches, double cpu_seconds, GArray *polled)
{
	double now = monotonic_seconds();

	if (!caches)
		return;
	caches->saved_seconds =
		MIN(caches->saved_seconds + ROUND_SHARE * cpu_seconds, MAX_SAVED_SECONDS);
	if (cpu_seconds >= MIN_CPU_SECONDS && caches->saved_seconds > 0)
		make_round(caches);
	for (guint i = caches->suspects->len; i-- > 0;)
		if (now - g_array_index(caches->suspects, struct suspect, i).stirred_at >
		    SUSPECT_SECONDS)
			g_array_remove_index_fast(caches->suspects, i);
	for_each_element(struct suspect, suspect, caches->suspects) {
		struct polled_cache *cache = array_add(polled);

		cache->word = suspect->klass + caches->cache_offset;
		cache->class_name = suspect->name;
		if (now - suspect->polled_at >=
		    POLL_SECONDS * MAX((double)caches->suspects->len / POLLED_SUSPECTS, 1))
			poll_suspect(caches, suspect, cache);
	}
}

char *jvm_name_cached_super(const struct jvm_super_caches *caches, remote_addr word,
			    remote_addr value)
{
	const struct process *process = caches->vm->process;
	remote_addr array =
		process_word(process, word - caches->cache_offset + caches->supers_offset);
	remote_addr supers[MAX_SUPERS];
	size_t count = jvm_read_pointers(process, array, supers, MAX_SUPERS);

	for (size_t i = 0; i < count; i++)
		if (supers[i] == value)
			return jvm_class_name(&caches->vm->names, value);
	return NULL;
}

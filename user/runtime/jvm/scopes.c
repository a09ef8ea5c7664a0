#include "runtime/jvm/scopes.h"

#include "runtime/jvm/streams.h"
#include "runtime/jvm/unlocks.h"

#define MAX_PLACES_BYTES (1 << 20)
#define MAX_INLINE_DEPTH 256
/* With the table's slot, and a share of its frame. */
#define SCOPE_BYTES 128
#define TABLE_BYTES 256
#define MAX_SEARCHED_PLACES 2048U

/* A place that the compiler described: a call's return address, or a safepoint poll. */
struct place {
	uint32_t pc; /* from the start of the code */
	uint32_t scope;
};

struct scope {
	struct frame *frame; /* NULL if the method is hidden */
	const struct scope *caller;
	remote_addr method;
};

static void scope_free(void *scope)
{
	frame_unref(((struct scope *)scope)->frame);
	g_free(scope);
}

const struct java_method *scopes_method(const struct frame_decoder *decoder,
					const struct code_blob *blob, remote_addr address)
{
	return jvm_method_at(decoder->methods, address, (struct moment){blob->first_read_at, true});
}

static const GArray *places_of(const struct frame_decoder *decoder, struct code_blob *blob)
{
	const struct code_layout *layout = &decoder->layout->code;
	size_t size = blob->places_end - blob->places;

	if (blob->place_table || size > MAX_PLACES_BYTES)
		return blob->place_table;

	g_autofree uint8_t *bytes = g_malloc(size);

	if (!process_read(decoder->process, blob->places, bytes, size) ||
	    !code_cache_confirm(decoder->code, blob))
		return NULL;
	blob->place_table =
		g_array_sized_new(false, false, sizeof(struct place), size / layout->place_size);
	blob->scope_table = g_hash_table_new_full(NULL, NULL, NULL, scope_free);
	for (size_t at = 0; at + layout->place_size <= size; at += layout->place_size) {
		struct place place = {member_in(bytes + at, size - at, layout->place_pc),
				      member_in(bytes + at, size - at, layout->place_scope)};

		if (place.scope)
			g_array_append_val(blob->place_table, place);
	}
	code_cache_charge(decoder->code, blob,
			  TABLE_BYTES + blob->place_table->len * sizeof(struct place));
	return blob->place_table;
}

/* The index of the first place at or after `pc`. */
static guint place_index(const GArray *places, uint64_t pc)
{
	guint low = 0, high = places->len;

	while (low < high) {
		guint middle = low + (high - low) / 2;

		if (g_array_index(places, struct place, middle).pc < pc)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static const struct place *place_at(const GArray *places, uint64_t pc)
{
	guint index = place_index(places, pc);

	return index < places->len && g_array_index(places, struct place, index).pc == pc
		       ? &g_array_index(places, struct place, index)
		       : NULL;
}

static struct scope *read_scope(const struct frame_decoder *decoder, const struct code_blob *blob,
				uint32_t offset, uint32_t *caller)
{
	uint8_t bytes[3 * MAX_NUMBER_BYTES];
	size_t size =
		process_read_some(decoder->process, blob->scopes + offset, bytes, sizeof(bytes));
	const struct jvm_stream stream = {bytes, bytes + size,
					  .excludes_zero = decoder->layout->streams_exclude_zero};
	struct scope_record record;

	if (!jvm_decode_scope(stream, offset, &record))
		return NULL;

	remote_addr address =
		process_word(decoder->process, blob->metadata + record.method * sizeof(address));
	const struct java_method *method = scopes_method(decoder, blob, address);

	if (!method || record.bci > (int)method->code_size ||
	    (!record.caller && address != blob->method))
		return NULL;

	const struct scope scope = {jvm_method_frame(decoder->methods, method, record.bci), NULL,
				    address};

	*caller = record.caller;
	return g_memdup2(&scope, sizeof(scope));
}

/* Reads outwards until it meets a known scope. Keeps all of the new ones, or none. */
static const struct scope *scope_at(const struct frame_decoder *decoder, struct code_blob *blob,
				    uint32_t offset)
{
	const struct scope *known = g_hash_table_lookup(blob->scope_table, NUMBER_KEY(offset));

	if (known)
		return known;

	g_autoptr(GPtrArray) chain = g_ptr_array_new_with_free_func(scope_free);
	uint32_t offsets[MAX_INLINE_DEPTH];

	for (uint32_t caller; offset && !known; offset = caller) {
		struct scope *scope = chain->len < MAX_INLINE_DEPTH
					      ? read_scope(decoder, blob, offset, &caller)
					      : NULL;

		if (!scope)
			return NULL;
		offsets[chain->len] = offset;
		g_ptr_array_add(chain, scope);
		known = g_hash_table_lookup(blob->scope_table, NUMBER_KEY(caller));
	}
	if (!code_cache_confirm(decoder->code, blob))
		return NULL;
	code_cache_charge(decoder->code, blob, (size_t)chain->len * SCOPE_BYTES);
	while (chain->len) {
		struct scope *scope = g_ptr_array_steal_index(chain, chain->len - 1);

		scope->caller = known;
		g_hash_table_insert(blob->scope_table, NUMBER_KEY(offsets[chain->len]), scope);
		known = scope;
	}
	return known;
}

static void add_scopes(const struct scope *innermost, GPtrArray *frames)
{
	for (const struct scope *scope = innermost; scope; scope = scope->caller)
		if (scope->frame)
			g_ptr_array_add(frames, frame_ref(scope->frame));
}

static bool add_place(const struct frame_decoder *decoder, struct code_blob *blob,
		      const struct place *place, GPtrArray *frames)
{
	const struct scope *innermost = scope_at(decoder, blob, place->scope);

	add_scopes(innermost, frames);
	return innermost;
}

bool scopes_add_exact(const struct frame_decoder *decoder, struct code_blob *blob, remote_addr pc,
		      GPtrArray *frames)
{
	const GArray *places = places_of(decoder, blob);
	const struct place *place = places ? place_at(places, pc - blob->code) : NULL;

	return place && add_place(decoder, blob, place, frames);
}

bool scopes_add_outermost(const struct frame_decoder *decoder, struct code_blob *blob,
			  GPtrArray *frames)
{
	const struct java_method *method = scopes_method(decoder, blob, blob->method);

	if (!method ||
	    (method->named_at > blob->checked_at && !code_cache_confirm(decoder->code, blob)))
		return false;

	struct frame *frame = jvm_method_frame(decoder->methods, method, UNKNOWN_BCI);

	if (frame)
		g_ptr_array_add(frames, frame);
	return true;
}

bool scopes_start_continuation(const struct frame_decoder *decoder, struct code_blob *blob)
{
	const struct java_method *method = scopes_method(decoder, blob, blob->method);

	return method && method->starts_continuation;
}

/* Leaves in `common` only the outer frames that `other` has too. */
static void intersect(GPtrArray *common, const GPtrArray *other)
{
	guint first = common->len;

	for (guint theirs = other->len; first && theirs; theirs--) {
		struct frame *ours = common->pdata[first - 1];
		const struct frame *their = other->pdata[theirs - 1];

		if (ours->function_id != their->function_id)
			break;
		first--;
		if (ours->address == their->address)
			continue;

		struct frame vague = *ours;

		vague.line = ours->line == their->line ? ours->line : 0;
		vague.address = 0;
		common->pdata[first] = frame_new(&vague);
		frame_unref(ours);
		break;
	}
	g_ptr_array_remove_range(common, 0, first);
}

static bool add_common(const struct frame_decoder *decoder, struct code_blob *blob,
		       const struct place *places, size_t count, GPtrArray *frames)
{
	g_autoptr(GPtrArray) common = frame_list_new();

	if (!count)
		return scopes_add_outermost(decoder, blob, frames);
	for (size_t i = 0; i < count; i++) {
		g_autoptr(GPtrArray) other = frame_list_new();

		if (!add_place(decoder, blob, &places[i], i ? other : common))
			return false;
		if (i)
			intersect(common, other);
	}
	g_ptr_array_extend_and_steal(frames, g_steal_pointer(&common));
	return true;
}

bool scopes_add_nearby(const struct frame_decoder *decoder, struct code_blob *blob, remote_addr pc,
		       GPtrArray *frames)
{
	const GArray *places = places_of(decoder, blob);
	guint after = places ? place_index(places, pc - blob->code + 1) : 0;

	if (!after || after == places->len)
		return scopes_add_outermost(decoder, blob, frames);
	return add_common(decoder, blob, &g_array_index(places, struct place, after - 1), 2,
			  frames);
}

static GArray *find_lock_places(const struct frame_decoder *decoder, const struct code_blob *blob,
				remote_addr pc)
{
	g_autoptr(GArray) calls = find_matching_locks(decoder->process, decoder->code, blob, pc);
	GArray *locks = array_new(sizeof(struct place), NULL);

	for_each_element(const uint32_t, call, calls) {
		const struct place *place = place_at(blob->place_table, *call);

		if (!place)
			return g_array_set_size(locks, 0);
		g_array_append_val(locks, *place);
	}
	return locks;
}

bool scopes_add_unlocking(const struct frame_decoder *decoder, struct code_blob *blob,
			  remote_addr pc, GPtrArray *frames)
{
	if (!places_of(decoder, blob))
		return false;
	if (!blob->unlock_table)
		blob->unlock_table =
			g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);

	GArray *locks = g_hash_table_lookup(blob->unlock_table, NUMBER_KEY(pc));

	if (!locks) {
		locks = find_lock_places(decoder, blob, pc);
		g_hash_table_insert(blob->unlock_table, NUMBER_KEY(pc), locks);
		code_cache_charge(decoder->code, blob,
				  TABLE_BYTES + locks->len * sizeof(struct place));
	}
	return add_common(decoder, blob, (const struct place *)(void *)locks->data, locks->len,
			  frames);
}

/* The innermost scopes of the first places. */
static GPtrArray *list_scopes(const struct frame_decoder *decoder, struct code_blob *blob)
{
	const GArray *places = places_of(decoder, blob);
	GPtrArray *scopes = g_ptr_array_new();

	for (guint i = 0; places && i < MIN(places->len, MAX_SEARCHED_PLACES); i++) {
		const struct scope *scope =
			scope_at(decoder, blob, g_array_index(places, struct place, i).scope);

		if (scope)
			g_ptr_array_add(scopes, (void *)scope);
	}
	return scopes;
}

GArray *scopes_list_methods(const struct frame_decoder *decoder, struct code_blob *blob)
{
	g_autoptr(GPtrArray) scopes = list_scopes(decoder, blob);
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	GArray *methods = array_new(sizeof(remote_addr), NULL);

	g_hash_table_add(seen, NUMBER_KEY(blob->method));
	g_array_append_val(methods, blob->method);
	for_each_pointer(const struct scope, innermost, scopes)
		for (const struct scope *scope = innermost; scope; scope = scope->caller)
			if (g_hash_table_add(seen, NUMBER_KEY(scope->method)))
				g_array_append_val(methods, scope->method);
	return methods;
}

bool scopes_add_callers(const struct frame_decoder *decoder, struct code_blob *blob,
			remote_addr method, GPtrArray *frames)
{
	g_autoptr(GPtrArray) scopes = list_scopes(decoder, blob);
	GPtrArray *common = NULL;

	for_each_pointer(const struct scope, innermost, scopes) {
		g_autoptr(GPtrArray) callers = frame_list_new();
		const struct scope *scope = innermost;

		while (scope && scope->method != method)
			scope = scope->caller;
		if (!scope)
			continue;
		add_scopes(scope->caller, callers);
		if (common)
			intersect(common, callers);
		else
			common = g_steal_pointer(&callers);
	}
	if (!common)
		return method == blob->method || scopes_add_outermost(decoder, blob, frames);
	g_ptr_array_extend_and_steal(frames, common);
	return true;
}

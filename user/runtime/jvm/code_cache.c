#include "runtime/jvm/code_cache.h"

#include <stdatomic.h>
#include <string.h>

#define MAX_HEAPS 8
#define MAX_CACHED_BYTES (6 << 20)
#define MAX_FRAME_WORDS (1 << 16)
#define MAX_SEGMENT_SHIFT 12
#define MAX_NAME_BYTES 63
#define MAP_WINDOW 1024
#define MAX_MAP_WINDOWS 64
#define FREE_SEGMENT 0xff
#define NORMAL_ENTRY UINT32_MAX

struct code_heap {
	remote_addr start, end;
	remote_addr segment_map;
	int segment_shift;
};

struct code_cache {
	const struct process *process;
	const struct code_layout *layout;
	struct unloading *unloading;
	struct code_heap heaps[MAX_HEAPS];
	size_t heap_count;
	remote_addr interpreter, interpreter_end;
	remote_addr entry_return;
	GTree *blobs; /* each is its own key */
	size_t cached_bytes;
};

/* Blobs that overlap are equal. */
static int compare_blobs(const void *left, const void *right, void *unused)
{
	const struct code_blob *a = left, *b = right;

	(void)unused;
	return (a->start >= b->end) - (a->end <= b->start);
}

static void blob_free(void *data)
{
	struct code_blob *blob = data;

	g_clear_pointer(&blob->place_table, g_array_unref);
	g_clear_pointer(&blob->scope_table, g_hash_table_unref);
	g_clear_pointer(&blob->unlock_table, g_hash_table_unref);
	g_clear_pointer(&blob->check_table, g_hash_table_unref);
	g_free(blob);
}

static uint64_t field_word(const struct code_cache *cache, const struct jvm_structs *structs,
			   remote_addr base, const char *field)
{
	int offset = jvm_offset(structs, field);

	return base && offset >= 0 ? process_word(cache->process, base + offset) : 0;
}

static void add_heap(struct code_cache *cache, const struct jvm_structs *structs,
		     remote_addr address)
{
	remote_addr memory = address + jvm_offset(structs, "CodeHeap::_memory");
	remote_addr map = address + jvm_offset(structs, "CodeHeap::_segmap");
	const struct code_heap heap = {
		field_word(cache, structs, memory, "VirtualSpace::_low_boundary"),
		field_word(cache, structs, memory, "VirtualSpace::_high_boundary"),
		field_word(cache, structs, map, "VirtualSpace::_low_boundary"),
		(uint8_t)field_word(cache, structs, address, "CodeHeap::_log2_segment_size"),
	};

	if (heap.start && heap.start < heap.end && heap.segment_shift <= MAX_SEGMENT_SHIFT)
		cache->heaps[cache->heap_count++] = heap;
}

static void find_heaps(struct code_cache *cache, const struct jvm_structs *structs)
{
	remote_addr only = process_word(cache->process, jvm_static(structs, "CodeCache::_heap"));
	remote_addr list = process_word(cache->process, jvm_static(structs, "CodeCache::_heaps"));
	remote_addr heaps = field_word(cache, structs, list, "GrowableArray<int>::_data");
	uint32_t count = field_word(cache, structs, list,
				    "GrowableArrayBase::_len|GenericGrowableArray::_len");

	if (only)
		add_heap(cache, structs, only);
	for (size_t i = 0; !only && i < MIN(count, MAX_HEAPS); i++)
		add_heap(cache, structs, process_word(cache->process, heaps + i * sizeof(heaps)));
}

struct code_cache *code_cache_new(const struct process *process, const struct jvm_structs *structs,
				  const struct frame_layout *layout, struct unloading *unloading)
{
	struct code_cache cache = {process, &layout->code, .unloading = unloading};
	remote_addr queue =
		process_word(process, jvm_static(structs, "AbstractInterpreter::_code"));

	find_heaps(&cache, structs);
	cache.interpreter = field_word(&cache, structs, queue, "StubQueue::_stub_buffer");
	cache.interpreter_end =
		cache.interpreter +
		(uint32_t)field_word(&cache, structs, queue, "StubQueue::_buffer_limit");
	cache.entry_return = process_word(
		process, jvm_static(structs, "StubRoutines::_call_stub_return_address"));
	if (!cache.heap_count || !cache.interpreter || !cache.entry_return)
		return NULL;
	cache.blobs = g_tree_new_full(compare_blobs, NULL, NULL, blob_free);
	return g_memdup2(&cache, sizeof(cache));
}

void code_cache_free(struct code_cache *cache)
{
	g_tree_unref(cache->blobs);
	g_free(cache);
}

void code_cache_bounds(const struct code_cache *cache, remote_addr *start, remote_addr *end)
{
	*start = UINT64_MAX;
	*end = 0;
	for (size_t i = 0; i < cache->heap_count; i++) {
		*start = MIN(*start, cache->heaps[i].start);
		*end = MAX(*end, cache->heaps[i].end);
	}
}

bool code_cache_is_interpreter(const struct code_cache *cache, remote_addr pc)
{
	return pc >= cache->interpreter && pc < cache->interpreter_end;
}

bool code_cache_is_entry_return(const struct code_cache *cache, remote_addr pc)
{
	return pc == cache->entry_return;
}

/* The map has a byte for each segment: how far to hop back towards the start of its block. */
static remote_addr block_in(const struct code_cache *cache, const struct code_heap *heap,
			    remote_addr pc)
{
	uint64_t segment = (pc - heap->start) >> heap->segment_shift;
	uint8_t hops[MAP_WINDOW];

	for (int i = 0; i < MAX_MAP_WINDOWS; i++) {
		uint64_t first = segment - MIN(segment, MAP_WINDOW - 1);

		if (!process_read(cache->process, heap->segment_map + first, hops,
				  segment - first + 1))
			return 0;
		for (uint8_t hop; segment >= first; segment -= hop) {
			hop = hops[segment - first];
			if (!hop)
				return heap->start + (segment << heap->segment_shift);
			if (hop == FREE_SEGMENT || hop > segment)
				return 0;
		}
	}
	return 0;
}

static remote_addr blob_start(const struct code_cache *cache, remote_addr pc)
{
	for (const struct code_heap *heap = cache->heaps; heap < cache->heaps + cache->heap_count;
	     heap++) {
		remote_addr block =
			pc >= heap->start && pc < heap->end ? block_in(cache, heap, pc) : 0;

		if (block)
			return block + cache->layout->block_size;
	}
	return 0;
}

/* Returns false if the block has been freed. */
static bool read_header(const struct code_cache *cache, remote_addr start, struct header_copy *out)
{
	const struct code_layout *layout = cache->layout;

	if (!header_read(cache->process, start - layout->block_size,
			 layout->block_size + layout->header_size, out) ||
	    out->size <= (size_t)layout->block_size || !member_of(out, layout->block_used))
		return false;
	out->size -= layout->block_size;
	memmove(out->bytes, out->bytes + layout->block_size, out->size);
	return true;
}

static char *read_name(const struct code_cache *cache, remote_addr address)
{
	char name[MAX_NAME_BYTES + 1] = "";

	if (address)
		process_read_some(cache->process, address, name, MAX_NAME_BYTES);
	return g_ascii_strdown(name, -1);
}

char *code_cache_stub_name(const struct code_cache *cache, remote_addr pc)
{
	remote_addr start = blob_start(cache, pc);
	struct header_copy header;
	bool is_blob = start && read_header(cache, start, &header);

	return read_name(cache, is_blob ? member_of(&header, cache->layout->name) : 0);
}

static enum blob_kind kind_by_name(const struct code_cache *cache, remote_addr address)
{
	static const struct {
		const char *prefix;
		enum blob_kind kind;
	} KINDS[] = {
		{"nmethod", BLOB_COMPILED},	  {"native nmethod", BLOB_NATIVE_WRAPPER},
		{"vtable chunks", BLOB_DISPATCH}, {"nep_invoker", BLOB_DOWNCALL},
		{"upcall_stub", BLOB_UPCALL},	  {"stubroutines (continuation", BLOB_THAW},
	};
	g_autofree char *name = read_name(cache, address);

	for (size_t i = 0; i < G_N_ELEMENTS(KINDS); i++)
		if (g_str_has_prefix(name, KINDS[i].prefix))
			return KINDS[i].kind;
	return BLOB_STUB;
}

/* Since JDK 23 the places and scopes lie outside the blob, and since 25 the metadata too. */
static void locate_debug_data(const struct code_layout *layout, const struct header_copy *header,
			      struct code_blob *blob)
{
	bool is_outside = layout->immutable_data.size;
	remote_addr base = is_outside ? member_of(header, layout->immutable_data) : blob->start;

	blob->places = base + member_of(header, layout->places);
	blob->scopes =
		member_of(header, layout->scopes_begin) ?: base + member_of(header, layout->scopes);
	blob->places_end =
		is_outside ? blob->scopes : base + member_of(header, layout->dependencies);
	if (layout->mutable_data.size)
		blob->metadata = member_of(header, layout->mutable_data) +
				 member_of(header, layout->relocation_size);
	else
		blob->metadata = blob->start + member_of(header, layout->metadata) +
				 (is_outside ? member_of(header, layout->data_offset) : 0);
}

static void describe_method(const struct code_layout *layout, const struct header_copy *header,
			    struct code_blob *blob)
{
	blob->method = member_of(header, layout->method);
	blob->compile_id = member_of(header, layout->compile_id);
	blob->frame_complete = blob->code + member_of(header, layout->frame_complete);
	if (member_of(header, layout->entry_bci) != NORMAL_ENTRY)
		blob->loop_entry = member_of(header, layout->osr_entry) ?: blob->code;
	for (size_t i = 0; i < G_N_ELEMENTS(blob->deopt_handlers); i++) {
		struct member handler = layout->deopt_handlers[i];

		blob->deopt_handlers[i] = member_of(header, handler) +
					  (handler.size == sizeof(remote_addr) ? 0 : blob->start);
	}
	blob->original_pc_slot = member_of(header, layout->original_pc);
	locate_debug_data(layout, header, blob);
}

static bool is_method(const struct code_blob *blob)
{
	return blob->kind == BLOB_COMPILED || blob->kind == BLOB_NATIVE_WRAPPER;
}

static struct code_blob *read_blob(const struct code_cache *cache, remote_addr pc)
{
	const struct code_layout *layout = cache->layout;
	struct code_blob blob = {.first_read_at = moment_now()};
	struct header_copy header;

	blob.start = blob_start(cache, pc);
	if (!blob.start || !read_header(cache, blob.start, &header))
		return NULL;

	uint64_t frame_words = member_of(&header, layout->frame_words);

	blob.checked_at = blob.first_read_at;
	blob.end = blob.start + member_of(&header, layout->size);
	blob.code = member_of(&header, layout->code_begin)
			    ?: blob.start + member_of(&header, layout->code_offset);
	blob.code_end = blob.start + member_of(&header, layout->data_offset);
	if (blob.code <= blob.start || pc < blob.code || pc >= blob.end)
		return NULL;
	blob.name = member_of(&header, layout->name);
	blob.kind = kind_by_name(cache, blob.name);
	blob.frame_bytes = frame_words < MAX_FRAME_WORDS ? frame_words * sizeof(remote_addr) : 0;
	if (blob.kind == BLOB_UPCALL)
		blob.upcall_data = member_of(&header, layout->upcall_data);
	if (is_method(&blob))
		describe_method(layout, &header, &blob);
	return g_memdup2(&blob, sizeof(blob));
}

bool code_cache_confirm(struct code_cache *cache, struct code_blob *blob)
{
	const struct code_layout *layout = cache->layout;
	uint64_t now = moment_now();
	struct header_copy header;

	/* Or arm64 could read the header before what it vouches for. */
	atomic_thread_fence(memory_order_acquire);

	bool holds =
		read_header(cache, blob->start, &header) &&
		member_of(&header, layout->name) == blob->name &&
		member_of(&header, layout->size) == blob->end - blob->start &&
		(!is_method(blob) || (member_of(&header, layout->method) == blob->method &&
				      member_of(&header, layout->compile_id) == blob->compile_id));

	blob->checked_at = holds ? now : 0;
	return holds;
}

void code_cache_charge(struct code_cache *cache, struct code_blob *blob, size_t bytes)
{
	blob->cached_bytes += bytes;
	cache->cached_bytes += bytes;
}

static void keep(struct code_cache *cache, struct code_blob *blob)
{
	/* A sample from before now may be of either. */
	for (struct code_blob *old; (old = g_tree_lookup(cache->blobs, blob));) {
		blob->valid_from = blob->first_read_at;
		cache->cached_bytes -= old->cached_bytes;
		g_tree_remove(cache->blobs, old);
	}
	g_tree_insert(cache->blobs, blob, blob);
	code_cache_charge(cache, blob, sizeof(*blob));
}

struct code_blob *code_cache_find(struct code_cache *cache, remote_addr pc, struct moment moment)
{
	if (cache->cached_bytes > MAX_CACHED_BYTES) {
		g_tree_remove_all(cache->blobs);
		cache->cached_bytes = 0;
	}

	struct code_blob *blob =
		g_tree_lookup(cache->blobs, &(struct code_blob){.start = pc, .end = pc + 1});

	if (!blob || (blob->checked_at <= moment.time && !code_cache_confirm(cache, blob))) {
		blob = read_blob(cache, pc);
		if (!blob)
			return NULL;
		blob->valid_from = is_method(blob) ? unloading_horizon(cache->unloading) : 0;
		keep(cache, blob);
	}
	return pc >= blob->code && (moment.lasts || blob->valid_from <= moment.time) ? blob : NULL;
}

#include "runtime/jvm/zgc.h"

#include "runtimes/jvm_abi.h"

#define GRANULE_SHIFT 21
#define MAX_HEAP_BYTES (64 << 10)
#define MAX_PROBES 64
/* A forwarding entry: whether it is in use, the new offset, and the object's index in its page. */
#define ENTRY_OFFSET_BITS 45
#define ENTRY_INDEX_SHIFT 46
#define REMEMBERED_BITS 0x30
/* Each generation's relocation flips between two pairs of the four colours. */
#define OLD_PAIR 0x3000
#define YOUNG_PAIR 0x5000

/* How a ZGeneration begins. It is not exported, but ZHeap has both, and they point back into it. */
struct generation {
	uint64_t id;
	remote_addr page_allocator;
	remote_addr page_table;
	uint64_t granules;
	remote_addr forwardings;
};

struct lookup {
	const struct jvm_structs *structs;
	const char *prefix; /* JDK 21 has both collectors, and calls the older one X */
	bool is_complete;
};

static int offset(struct lookup *lookup, const char *field)
{
	g_autofree char *name = g_strconcat(lookup->prefix, field, NULL);
	int found = jvm_offset(lookup->structs, name);

	lookup->is_complete &= found != JVM_ABSENT;
	return found;
}

static void find_generations(const struct process *process, struct lookup *lookup, remote_addr heap,
			     struct jvm_zgc *zgc)
{
	size_t size = CLAMP(jvm_size(lookup->structs, "ZHeap"), 1, MAX_HEAP_BYTES);
	g_autofree uint8_t *bytes = g_malloc(size);
	remote_addr page_allocator = heap + offset(lookup, "Heap::_page_allocator");
	remote_addr page_table = heap + offset(lookup, "Heap::_page_table");

	size = process_read_some(process, heap, bytes, size);
	for (size_t at = 0; at + sizeof(struct generation) <= size; at += sizeof(remote_addr)) {
		const struct generation *found = (const struct generation *)(bytes + at);

		if (found->page_allocator == page_allocator && found->page_table == page_table &&
		    found->granules && found->granules <= (zgc->offset_mask + 1) >> GRANULE_SHIFT &&
		    (uint8_t)found->id < ZGC_GENERATIONS)
			zgc->forwardings[(uint8_t)found->id] = found->forwardings;
	}
	lookup->is_complete &= zgc->forwardings[ZGC_YOUNG] && zgc->forwardings[ZGC_OLD];
}

struct jvm_zgc jvm_zgc_read(const struct process *process, const struct jvm_structs *structs,
			    bool is_generational)
{
	bool is_renamed = !is_generational && jvm_size(structs, "XHeap") != JVM_ABSENT;
	struct lookup lookup = {structs, is_renamed ? "X" : "Z", true};
	remote_addr globals = process_word(
		process, jvm_static(structs, is_renamed ? "XGlobalsForVMStructs::_instance_p"
							: "ZGlobalsForVMStructs::_instance_p"));
	int offset_mask = offset(&lookup, is_renamed ? "GlobalsForVMStructs::_XAddressOffsetMask"
						     : "GlobalsForVMStructs::_ZAddressOffsetMask");
	int bad_colors =
		offset(&lookup, is_generational ? "GlobalsForVMStructs::_ZPointerLoadBadMask"
				: is_renamed	? "GlobalsForVMStructs::_XAddressWeakBadMask"
						: "GlobalsForVMStructs::_ZAddressWeakBadMask");
	remote_addr heap = process_word(process, jvm_static(structs, "Universe::_collectedHeap")) +
			   offset(&lookup, "CollectedHeap::_heap");
	struct jvm_zgc zgc = {
		.is_generational = is_generational,
		.bad_colors = process_word(process, globals + bad_colors),
		.offset_mask = process_word(process, process_word(process, globals + offset_mask)),
		.forwarding_size = jvm_size(structs, is_renamed ? "XForwarding" : "ZForwarding"),
		.forwarding_start = offset(&lookup, "Forwarding::_virtual") +
				    offset(&lookup, "VirtualMemory::_start"),
		.forwarding_shift = offset(&lookup, "Forwarding::_object_alignment_shift"),
		.forwarding_length = offset(&lookup, "Forwarding::_entries") +
				     offset(&lookup, "AttachedArrayForForwarding::_length"),
	};

	if (is_generational)
		find_generations(process, &lookup, heap, &zgc);
	else
		zgc.forwardings[0] = process_word(
			process, heap + offset(&lookup, "Heap::_forwarding_table") +
					 offset(&lookup, "GranuleMapForForwarding::_map"));
	return lookup.is_complete ? zgc : (struct jvm_zgc){0};
}

/* Thomas Wang's hash, which the tables use. */
static uint32_t hash_index(uint32_t index)
{
	uint32_t hash = index * 32767 - 1;

	hash = (hash ^ hash >> 12) * 5;
	hash = (hash ^ hash >> 4) * 2057;
	return hash ^ hash >> 16;
}

static remote_addr forwarding_of(const struct process *process, const struct jvm_zgc *zgc,
				 enum zgc_generation generation, uint64_t address)
{
	uint64_t granule = (address & zgc->offset_mask) >> GRANULE_SHIFT;

	return process_word(process, zgc->forwardings[generation] + granule * sizeof(remote_addr));
}

/* An object that has no entry has yet to be moved. */
static uint64_t forward(const struct process *process, const struct jvm_zgc *zgc,
			remote_addr forwarding, uint64_t address)
{
	if (!forwarding)
		return address;

	uint64_t start = process_word(process, forwarding + zgc->forwarding_start);
	uint64_t shift = process_word(process, forwarding + zgc->forwarding_shift) % 64;
	uint64_t length = process_word(process, forwarding + zgc->forwarding_length);
	uint64_t index = ((address & zgc->offset_mask) - start) >> shift;

	for (uint32_t probe = 0; probe < MIN(length, MAX_PROBES); probe++) {
		uint64_t slot = (hash_index(index) + probe) & (length - 1);
		uint64_t entry = process_word(process, forwarding + zgc->forwarding_size +
							       slot * sizeof(uint64_t));

		if (!(entry & 1))
			break;
		if (entry >> ENTRY_INDEX_SHIFT == index)
			return (address & ~zgc->offset_mask) |
			       (entry >> 1 & ((1ULL << ENTRY_OFFSET_BITS) - 1));
	}
	return address;
}

static bool are_paired(uint64_t color, uint64_t other, uint64_t pair)
{
	return !(color & pair) == !(other & pair);
}

/* The colour tells which generation has relocated since the reference was last loaded. */
static remote_addr generations_forwarding(const struct process *process, const struct jvm_zgc *zgc,
					  uint64_t reference, uint64_t good, uint64_t address)
{
	bool is_old = are_paired(jvm_color_of(reference), good, YOUNG_PAIR);

	if (are_paired(jvm_color_of(reference), good, OLD_PAIR))
		return forwarding_of(process, zgc, ZGC_YOUNG, address);
	/* Both have. A reference from one old object to another has both remembered bits. */
	is_old |= (reference & REMEMBERED_BITS) == REMEMBERED_BITS;
	return (is_old ? 0 : forwarding_of(process, zgc, ZGC_YOUNG, address))
		       ?: forwarding_of(process, zgc, ZGC_OLD, address);
}

uint64_t jvm_zgc_remap(const struct process *process, const struct jvm_zgc *zgc, uint64_t reference)
{
	uint64_t bad = zgc->bad_colors ? process_word(process, zgc->bad_colors) : 0;

	if (!(reference & bad))
		return reference;
	if (!zgc->is_generational)
		return forward(process, zgc, forwarding_of(process, zgc, 0, reference), reference);

	uint64_t color = jvm_color_of(reference);
	uint64_t address = color ? reference / jvm_address_unit(color) : 0;

	if (!address)
		return reference;

	remote_addr forwarding =
		generations_forwarding(process, zgc, reference, jvm_color_of(~bad), address);

	return forward(process, zgc, forwarding, address) * jvm_address_unit(color) |
	       (reference & JVM_REMAP_COLORS);
}

bool jvm_zgc_has_moved(const struct process *process, const struct jvm_zgc *zgc, remote_addr from,
		       remote_addr to)
{
	for (enum zgc_generation each = 0; each < ZGC_GENERATIONS && zgc->forwardings[each];
	     each++) {
		remote_addr moved =
			forward(process, zgc, forwarding_of(process, zgc, each, from), from);

		if (!((moved ^ to) & zgc->offset_mask))
			return true;
	}
	return false;
}

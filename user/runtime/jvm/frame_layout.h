/* Where one JVM keeps what its frames are decoded from. */
#pragma once

#include "runtime/jvm/structs.h"

/* An integer or a pointer in one of HotSpot's structures. Its size is 0 if this JVM lacks it. */
struct member {
	int offset;
	int size;
};

/* The start of such a structure, copied. */
struct header_copy {
	uint8_t bytes[512];
	size_t size;
};

/* The entries of a constant pool's cache, which linked instructions refer to. */
struct link_layout {
	int start;     /* in the cache */
	bool is_array; /* that has only a pointer to them */
	int size;      /* not above 0 if this JVM does not say */
	int constant_index;
};

struct method_layout {
	int size;
	struct member body; /* its ConstMethod */
	struct member access;
	struct member counters; /* NULL until it has run */
	struct member flags;
	uint32_t hidden_flag;

	int body_size;
	struct member body_words, pool, body_flags, code_size, name_index, signature_index;
	uint32_t hidden_body_flag;
	uint32_t line_table_flag;

	int pool_size;
	struct member pool_length, pool_cache, holder, pool_source_index;
	struct member class_source_index, class_methods;
	struct member pool_classes; /* absent in JDK 8 */
	struct link_layout field_links, method_links;
};

struct code_layout {
	int block_size; /* of the allocator's header before each blob */
	struct member block_used;

	int header_size;
	struct member name, size, frame_words, frame_complete, code_begin, code_offset, data_offset;
	struct member upcall_data;

	struct member method, compile_id, entry_bci, osr_entry, original_pc;
	struct member deopt_handlers[2]; /* addresses, or offsets if they are narrower */
	struct member immutable_data, mutable_data, relocation_size;
	struct member places, dependencies, scopes_begin, scopes, metadata;

	int place_size; /* a PcDesc's */
	struct member place_pc, place_scope;
};

struct frame_layout {
	struct method_layout method;
	struct code_layout code;
	bool streams_exclude_zero;
	bool frames_have_mirror; /* interpreted ones, since JDK 9 */
	int wrapper_slot;	 /* of an entry frame */
	int wrapper_anchor, upcall_anchor;
	int anchor_sp, anchor_fp, anchor_pc;
};

/* Returns false if `structs` lacks something that is needed. */
bool frame_layout_init(struct frame_layout *layout, const struct process *process,
		       const struct jvm_structs *structs);

/* Copies `size` bytes, or as many as fit or can be read. Returns false for none. */
bool header_read(const struct process *process, remote_addr address, int size,
		 struct header_copy *out);

/* Gives 0 for a member that is absent, or lies outside the copy. */
uint64_t member_in(const uint8_t *bytes, size_t size, struct member member);

static inline uint64_t member_of(const struct header_copy *header, struct member member)
{
	return member_in(header->bytes, header->size, member);
}

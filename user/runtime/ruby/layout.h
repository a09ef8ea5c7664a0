/* Where each CRuby version keeps what waitwho reads. Version differences are data. */
#pragma once

#include "runtime/native/libc.h"
#include "runtimes/ruby_walk.h"

struct ruby_release {
	unsigned int major, minor, patch;
};

/* Byte offsets into rb_objspace and, with `page_`, into a heap_page. */
struct ruby_heap_layout {
	uint32_t page_bytes;
	uint32_t old_flag;
	uint32_t shared_flag;

	uint16_t runs;
	uint16_t minor_runs;
	uint16_t major_runs;
	uint16_t latest_reason;
	uint16_t times[2]; /* one from 3.1; from 3.3, marking and sweeping */
	uint16_t marked_slots;
	uint16_t old_objects;
	uint16_t malloc_increase;
	uint16_t malloc_limit;
	uint16_t old_malloc_increase;
	uint16_t old_malloc_limit;

	uint16_t pools; /* from 3.1: one for each size of slot */
	uint16_t pool_count;
	uint16_t pool_size;
	/* Any of these four may be in the first pool. */
	uint16_t allocated_objects;
	uint16_t freed_objects;
	uint16_t final_slots;
	uint16_t slots;

	uint16_t pages;
	uint16_t page_count; /* up to 3.3; later, the list starts with its length */
	uint16_t page_slots;
	uint16_t page_start;
	uint16_t page_old_bits;
	bool page_has_slot_size; /* as its first field */
};

/*
 * Byte offsets, each named after its structure and its field; tools/ruby_layout.py says exactly
 * which. Where a comment names versions, the value is 0 in the others.
 */
struct ruby_layout {
	struct ruby_release since;

	uint32_t shape_id_mask;
	uint32_t array_length_mask;
	uint32_t object_inline_flag; /* a release has one of these two */
	uint32_t object_heap_flag;
	uint32_t singleton_flag;
	bool extension_is_inline;
	bool ivar_index_is_boxed;
	bool class_ivars_are_boxed; /* in an object of their own, which has the shape */
	bool data_may_be_inline;

	struct ruby_offsets shared;

	uint16_t vm_main_ractor; /* from 3.0, like the next */
	uint16_t vm_ractors;
	uint16_t vm_main_thread;
	uint16_t objspace_flags;
	uint16_t thread_self;
	uint16_t thread_vm;
	uint16_t thread_wait_flags; /* from 3.3 */
	uint16_t thread_interrupt_masks;
	uint16_t thread_root_fiber;
	uint16_t thread_scheduler; /* from 3.0 */
	uint16_t thread_name;
	uint16_t context_fiber;
	uint16_t context_thread;
	uint16_t context_mutex_owner; /* what a Mutex records: a thread, a Fiber or a serial */

	uint16_t iseq_body;
	uint16_t body_code;
	uint16_t body_code_words;
	uint16_t body_path;
	uint16_t body_label;
	uint16_t body_positions;
	uint16_t body_position_count;
	uint16_t body_position_index; /* from 2.6; before, each position has its own offset */
	uint16_t position_size;
	uint16_t position_line;
	uint16_t body_catch_table;
	uint16_t body_calls; /* up to 2.6 */
	uint16_t body_call_count;
	uint16_t method_owner;
	uint16_t definition_name;

	uint16_t class_super;
	uint16_t class_methods; /* up to 3.4 */
	uint16_t class_extension;
	uint16_t extension_ivar_indexes; /* if there are no shapes */
	uint16_t extension_ivars;
	uint16_t extension_constants;
	uint16_t extension_name; /* from 3.3; before, these two are hidden instance variables */
	uint16_t extension_attached;
	uint16_t shape_size; /* from 3.2 */
	uint16_t shape_name;
	uint16_t shape_parent;
	uint16_t shape_type;
	uint16_t shape_count;
	uint16_t shape_count_size;

	uint16_t string_bytes; /* of a string that is inside its slot */
	uint16_t nil;
	uint16_t last_operator_id;

	struct ruby_heap_layout heap;
};

/*
 * The layouts to try for a version such as "3.1.2": all those of its minor version, the likeliest
 * first. Empty for an unsupported one.
 */
GPtrArray *ruby_layouts_for(const char *version);

/* A copy, with each field moved by what `libc` adds before it. Free it with g_free. */
struct ruby_layout *ruby_layout_with(const struct ruby_layout *layout,
				     const struct libc_layout *libc);

/* Where each release of CPython keeps what waitwho reads. tools/python_layout.py makes the data. */
#pragma once

#include "base/base.h"
#include "runtimes/python_abi.h"

/* Where an instruction leads. A lower-case jump may also go on to the next. */
enum python_flow {
	FLOW_NEXT = '.',
	FLOW_END = 'e',
	FLOW_EXTENDS_ARGUMENT = 'x',
	FLOW_WITH = 'w', /* as the next, and only a `with` statement has it */
	FLOW_FORWARD = 'f',
	FLOW_BACKWARD = 'b',
	FLOW_ABSOLUTE = 'a',
};

/* As in struct python_offsets. */
struct python_layout {
	uint16_t minor;
	struct python_offsets shared;
	uint16_t runtime_interpreters;
	uint16_t runtime_main;
	uint16_t runtime_gil; /* up to 3.11 */
	uint16_t interpreter_next;
	uint16_t interpreter_gil; /* from 3.12: a pointer */
	uint16_t interpreter_threads;
	uint16_t interpreter_collecting;
	uint16_t interpreter_sys;
	uint16_t thread_interpreter;
	uint16_t thread_serial;
	uint16_t frame_block_count; /* up to 3.10, like the next */
	uint16_t frame_blocks;
	uint16_t generator_frame; /* up to 3.10 a pointer, like code_instructions */
	uint16_t function_code;
	uint16_t code_qualified_name; /* up to 3.10 only the name */
	uint16_t code_flags;
	uint16_t code_first_line;
	uint16_t code_lines;
	uint16_t code_instructions;
	uint16_t code_copies;	/* from 3.14, if free-threaded: each thread's instructions */
	uint16_t code_handlers; /* from 3.11 */
	uint16_t code_names;
	uint16_t code_local_names;
	uint16_t string_state;
	uint16_t string_kind_bit;
	uint16_t compact_text;
	uint16_t bytes_data;
	uint16_t tuple_items;
	uint16_t dict_keys;    /* its values come next */
	uint16_t values_items; /* from 3.13 */
	uint16_t managed_dict; /* from 3.11: backwards, from an object */
	uint16_t type_size;
	uint16_t type_flags;
	uint16_t type_members;
	uint16_t type_base;
	uint16_t type_dict;
	uint16_t type_dict_offset;
	uint16_t type_shared_keys;
	/* By opcode: an enum python_flow, and '0' plus the code units of cache that follow it. */
	const char *flows;
	const char *caches;
};

/* NULL for a release that is not supported. */
const struct python_layout *python_layout_for(const char *version, bool is_free_threaded);

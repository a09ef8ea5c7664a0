#include "runtime/ruby/frames.h"

#include <string.h>

#include "runtime/ruby/classes.h"
#include "runtime/ruby/servers.h"

#define MAX_LOOP_WORDS 512

char *ruby_method_name(const struct ruby_vm *vm, ruby_value method)
{
	if (!ruby_is_internal(vm, method, RUBY_METHOD_ENTRY))
		return NULL;

	remote_addr definition = ruby_word(vm, method + vm->layout->shared.method_definition);
	ruby_value owner = ruby_word(vm, method + vm->layout->method_owner);
	ruby_value singleton_of = ruby_singleton_owner(vm, owner);
	g_autofree char *name =
		ruby_id_name(vm, ruby_word(vm, definition + vm->layout->definition_name));
	g_autofree char *class = ruby_class_name(vm, singleton_of ?: owner);

	if (!name || !class)
		return g_steal_pointer(&name);
	return g_strconcat(class, singleton_of ? "." : "#", name, NULL);
}

/*
 * How many instructions at or before `offset` start a new source position. Ruby keeps this as a
 * bit vector with precomputed ranks: a short table for the first offsets, then blocks of 512.
 */
static uint32_t position_rank(const struct ruby_vm *vm, remote_addr index, uint64_t offset)
{
	enum {
		TABLE_OFFSETS = 54,
		RANKS_PER_WORD = 9,
		TABLE_BYTES = 48,
		BLOCK_OFFSETS = 512
	};
	struct {
		uint32_t rank;
		uint64_t word_ranks; /* nine bits for each word but the first */
		uint64_t words[BLOCK_OFFSETS / 64];
	} block;

	if (offset < TABLE_OFFSETS)
		return ruby_word(vm, index + offset / RANKS_PER_WORD * 8) >>
			       offset % RANKS_PER_WORD * 7 &
		       0x7f;
	offset -= TABLE_OFFSETS;
	if (!process_read(vm->process, index + TABLE_BYTES + offset / BLOCK_OFFSETS * sizeof(block),
			  &block, sizeof(block)))
		return 0;

	uint64_t word = offset % BLOCK_OFFSETS / 64;
	uint32_t before = word ? block.word_ranks >> (word - 1) * 9 & 0x1ff : 0;

	return block.rank + before + __builtin_popcountll(block.words[word] << (63 - offset % 64));
}

/* The same for 2.5, whose positions each begin with the offset at which they start. */
static uint32_t search_rank(const struct ruby_vm *vm, remote_addr positions, uint32_t count,
			    uint64_t offset)
{
	uint32_t low = 0, high = count;

	while (low < high) {
		uint64_t middle = low + (high - low) / 2;

		if ((uint32_t)ruby_word(vm, positions + middle * vm->layout->position_size) <=
		    offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Returns -1 if `pc` is not in this code, as when its address has been reused. */
static int line_at(const struct ruby_vm *vm, remote_addr body, remote_addr pc)
{
	const struct ruby_layout *layout = vm->layout;
	remote_addr positions = ruby_word(vm, body + layout->body_positions);
	uint64_t next = (pc - ruby_word(vm, body + layout->body_code)) / 8;
	uint32_t count = ruby_word(vm, body + layout->body_position_count);
	/* The counter has already moved past the instruction that is running. */
	uint64_t offset = next ? next - 1 : 0;
	uint32_t rank = count;

	if (next > (uint32_t)ruby_word(vm, body + layout->body_code_words))
		return -1;
	if (count > 1 && layout->body_position_index)
		rank = position_rank(vm, ruby_word(vm, body + layout->body_position_index), offset);
	else if (count > 1)
		rank = search_rank(vm, positions, count, offset);
	if (!rank || rank > count)
		return 0;

	int line = (int)ruby_word(vm, positions + (uint64_t)(rank - 1) * layout->position_size +
					      layout->position_line);

	return MAX(line, 0);
}

/*
 * Not parsed: a jump back is a negative operand, counted from the next instruction. A small
 * negative Integer may pass for one, which only makes a stall need more evidence.
 */
static bool is_in_loop(const struct ruby_vm *vm, remote_addr body, remote_addr pc)
{
	int64_t done = (int64_t)(pc - ruby_word(vm, body + vm->layout->body_code)) / 8;
	int64_t left = (uint32_t)ruby_word(vm, body + vm->layout->body_code_words) - done;
	int64_t words[MAX_LOOP_WORDS];
	size_t size = CLAMP(left, 0, MAX_LOOP_WORDS) * sizeof(words[0]);
	int64_t count =
		(int64_t)(process_read_some(vm->process, pc, words, size) / sizeof(words[0]));

	for (int64_t i = 0; i < count; i++)
		if (words[i] < -(i + 1) && words[i] >= -(done + i + 1))
			return true;
	return false;
}

enum frame_role ruby_path_role(const char *path)
{
	static const char *const library_parts[] = {
		"/lib/ruby/", "/lib64/ruby/",		"/share/ruby/",
		"/gems/",     "/rubygems-integration/", "/vendor/bundle/"};
	bool is_library =
		g_str_has_prefix(path, "/usr/bin/") || g_str_has_prefix(path, "/usr/local/bin/");

	for (size_t i = 0; i < G_N_ELEMENTS(library_parts); i++)
		is_library |= strstr(path, library_parts[i]) != NULL;
	if (g_str_has_prefix(path, "<internal:") ||
	    (is_library &&
	     (g_str_has_suffix(path, "/monitor.rb") || g_str_has_suffix(path, "/mutex_m.rb"))))
		return FRAME_RUNTIME;
	return is_library ? FRAME_LIBRARY : FRAME_OWN;
}

/* Ruby keeps a string, or the path as given and the real path. */
char *ruby_source_path(const struct ruby_vm *vm, ruby_value iseq)
{
	remote_addr body = ruby_word(vm, iseq + vm->layout->iseq_body);
	ruby_value paths = ruby_word(vm, body + vm->layout->body_path);

	if (!ruby_is_internal(vm, iseq, RUBY_ISEQ))
		return NULL;
	return ruby_string(vm, paths)
		       ?: ruby_string(vm, ruby_array_at(vm, paths, 1))
				  ?: ruby_string(vm, ruby_array_at(vm, paths, 0));
}

/*
 * What Ruby's label has before the method's name: "block in ", "rescue in block (2 levels) in ".
 * The label of a block given to define_method names the code around it, and is of no use.
 */
static char *nesting_in(const char *label, const char *function)
{
	const char *last = label ? g_strrstr(label, " in ") : NULL;
	const char *name = last ? last + strlen(" in ") : NULL;

	return name && g_str_has_suffix(function, name) ? g_strndup(label, name - label) : NULL;
}

struct frame *ruby_name_frame(const struct ruby_vm *vm, const struct ruby_raw_frame *raw,
			      bool is_innermost)
{
	g_autofree char *function = ruby_method_name(vm, raw->method);
	g_autofree char *path = NULL, *label = NULL, *nesting = NULL;
	struct frame frame = {
		.role = FRAME_RUNTIME, .address = raw->pc, .function_id = raw->iseq ?: raw->method};

	if (raw->iseq) {
		remote_addr body = ruby_word(vm, raw->iseq + vm->layout->iseq_body);

		frame.line = line_at(vm, body, raw->pc);
		path = ruby_source_path(vm, raw->iseq);
		/* Compiled code leaves an earlier frame's counter in place until it makes a call.
		 */
		if (!path || (frame.line < 0 && !is_innermost))
			return NULL;
		label = ruby_string(vm, ruby_word(vm, body + vm->layout->body_label));
		nesting = function ? nesting_in(label, function) : NULL;
		frame.line = MAX(frame.line, 0);
		frame.role = ruby_path_role(path);
		frame.is_in_loop =
			frame.role == FRAME_OWN && frame.line && is_in_loop(vm, body, raw->pc);
	}
	frame.function = function ?: label;
	frame.nesting = nesting;
	frame.path = path;
	if (!frame.function)
		return NULL;
	frame.rule = frame_rule_for(RUBY_FRAME_RULES, &frame);
	return frame_new(&frame);
}

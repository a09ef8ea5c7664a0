/* Turns a binary's addresses into named frames. */
#include "symbols/binary_private.h"

#include <inttypes.h>
#include <string.h>

#include "symbols/rust_names.h"

#define MAX_CACHED_ADDRESSES 65536
/* Unpacked. It opens in a tenth of a second. */
#define CHEAP_DWARF_BYTES (32 << 20)

enum frame_role binary_role(const struct binary *binary, const char *path,
			    runtime_file_test *is_runtime)
{
	static const char *const runtime_names[] = {"ld-",     "libstdc++.", "libc++.", "libgcc_s.",
						    "libm.so", "[vdso]",     NULL};
	static const char *const system_directories[] = {"/usr/lib", "/lib", NULL};

	if (binary->is_static)
		return binary->symbols->len ? FRAME_OWN : FRAME_UNSURE;
	if (binary->libc != LIBC_UNKNOWN || has_any_prefix(binary->name, runtime_names) ||
	    is_runtime(binary, path))
		return FRAME_RUNTIME;
	return strstr(binary->name, ".so") && has_any_prefix(path, system_directories)
		       ? FRAME_LIBRARY
		       : FRAME_OWN;
}

/* The standard library's templates, and a static C library, live in the program's own file. */
static enum frame_role function_role(const struct binary *binary, const struct frame *frame,
				     bool is_outside_dwarf)
{
	static const char *const standard[] = {"std::",	      "<std::",	    "core::", "<core::",
					       "__gnu_cxx::", "__gthread_", "_start", NULL};
	static const char *const c_library[] = {
		"_",	 "pthread_", "sem_",	"mtx_", "cnd_", "start_thread", "thread_start",
		"clone", "sccp",     "syscall", NULL};
	if (has_any_prefix(frame->function, standard) ||
	    (frame->path && strstr(frame->path, "/include/c++/")) ||
	    (binary->is_static && !frame->unnamed && has_any_prefix(frame->function, c_library)))
		return FRAME_RUNTIME;
	/* A Rust program's other functions are its C library's, or its entry point. */
	if (is_rust_with_symbols(binary->unread_runtime) && binary->is_static && !frame->path)
		return FRAME_RUNTIME;
	if (binary->is_static && is_outside_dwarf && binary->role == FRAME_OWN)
		return FRAME_LIBRARY;
	return binary->role;
}

/* Two closures, or two instances of a generic function, may differ in nothing but their symbols. */
static uint64_t hash_of_rust_symbol(const char *name)
{
	g_autofree char *plain = g_strndup(name, strnlen(name, DWARF_TEXT_BYTES - 1));
	char *suffix = strstr(plain, ".llvm.");

	if (suffix)
		*suffix = '\0';
	return g_str_hash(plain);
}

/* `position` is NULL if the DWARF was not read. */
static struct frame *make_frame(const struct binary *binary, uint64_t address,
				const struct source_position *position)
{
	const struct symbol *symbol = binary_symbol_at(binary, address);
	const char *name = position && *position->inlined_function ? position->inlined_function
			   : symbol				   ? symbol->name
								   : NULL;
	g_autofree char *function = name ? symbol_display_name(name)
					 : g_strdup_printf("%s+0x%" PRIx64, binary->name, address);
	bool is_rust = name && is_rust_symbol(name);
	uint64_t identity =
		is_rust ? hash_of_rust_symbol(name) : name ? g_str_hash(function) : binary_function_start(binary, address) ?: address;
	struct frame frame = {
		.function = function,
		.path = position && *position->path ? (char *)position->path : NULL,
		.line = position ? position->line : 0,
		.lacks_lines = binary->dwarf && !position,
		.unnamed = !name,
		.address = address,
		.function_id = hash_mix(g_str_hash(binary->name), identity),
	};

	if (is_rust || (name && g_str_has_suffix(frame.path ?: "", ".rs")))
		frame.role = MAX(rust_role(function, frame.path), binary->role);
	else
		frame.role = function_role(binary, &frame, position && !frame.path);
	return frame_new(&frame);
}

static bool may_read_dwarf(const struct binary *binary, enum line_effort effort)
{
	return binary->dwarf &&
	       (effort == LINES_ALWAYS ||
		(effort == LINES_IF_CHEAP && binary->debug.files.bytes <= CHEAP_DWARF_BYTES));
}

static enum dwarf_outcome ask(struct binary *binary, const struct dwarf_question *question,
			      struct dwarf_answer *answer)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&binary->dwarf_lock);
	enum dwarf_outcome outcome = dwarf_source_ask(binary->dwarf, question, answer);

	if (outcome != DWARF_ANSWERED)
		g_atomic_int_set(&binary->lacks_lines, true);
	return outcome;
}

static void remember(struct binary *binary, GHashTable *table, uint64_t key, void *value)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&binary->lock);
	if (g_hash_table_size(table) >= MAX_CACHED_ADDRESSES)
		g_hash_table_remove_all(table);
	g_hash_table_insert(table, NUMBER_KEY(key), value);
}

static GPtrArray *recall_frames(struct binary *binary, GHashTable *table, uint64_t address)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&binary->lock);
	GPtrArray *frames = g_hash_table_lookup(table, NUMBER_KEY(address));

	return frames ? g_ptr_array_ref(frames) : NULL;
}

static GPtrArray *plain_frames_at(struct binary *binary, uint64_t address)
{
	GPtrArray *frames = recall_frames(binary, binary->plain_frames, address);

	if (frames)
		return frames;
	frames = frame_list_new();
	g_ptr_array_add(frames, make_frame(binary, address, NULL));
	remember(binary, binary->plain_frames, address, g_ptr_array_ref(frames));
	return frames;
}

static GPtrArray *read_frames(struct binary *binary, uint64_t address)
{
	struct dwarf_answer answer;
	enum dwarf_outcome outcome =
		ask(binary, &(struct dwarf_question){.code = address}, &answer);
	GPtrArray *frames =
		outcome == DWARF_ANSWERED ? frame_list_new() : plain_frames_at(binary, address);

	for (size_t i = 0; outcome == DWARF_ANSWERED && i < answer.depth; i++)
		g_ptr_array_add(frames, make_frame(binary, address, &answer.positions[i]));
	if (outcome != DWARF_UNAVAILABLE)
		remember(binary, binary->frames, address, g_ptr_array_ref(frames));
	return frames;
}

/* What is cached is not used at a lower effort: stacks that are compared must be named alike. */
static GPtrArray *frames_at(struct binary *binary, enum line_effort effort, uint64_t address)
{
	if (!may_read_dwarf(binary, effort))
		return plain_frames_at(binary, address);
	return recall_frames(binary, binary->frames, address) ?: read_frames(binary, address);
}

void binary_add_frames(struct binary *binary, enum line_effort effort, uint64_t address,
		       GPtrArray *frames)
{
	g_autoptr(GPtrArray) found = frames_at(binary, effort, address);

	for_each_pointer(struct frame, frame, found)
		g_ptr_array_add(frames, frame_ref(frame));
}

void binary_add_departed_frame(struct binary *binary, enum line_effort effort, uint64_t start,
			       GPtrArray *frames)
{
	g_autoptr(GPtrArray) found = frames_at(binary, effort, start);

	g_ptr_array_add(frames, frame_ref(found->pdata[found->len - 1]));
}

bool binary_lacks_lines(const struct binary *binary)
{
	return g_atomic_int_get(&binary->lacks_lines);
}

bool binary_is_runtime(const struct binary *binary)
{
	return binary->role == FRAME_RUNTIME;
}

static bool recall_member(struct binary *binary, uint64_t key, char **out)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&binary->lock);
	*out = g_strdup(g_hash_table_lookup(binary->members, NUMBER_KEY(key)));
	return g_hash_table_contains(binary->members, NUMBER_KEY(key));
}

char *binary_member(struct binary *binary, enum line_effort effort, const struct symbol *variable,
		    uint64_t address, uint64_t user)
{
	struct dwarf_question question = {user, .variable = variable->address,
					  .offset = address - variable->address};
	uint64_t key = hash_mix(hash_mix(0, address), user);
	struct dwarf_answer answer;
	char *member = NULL;

	if (!may_read_dwarf(binary, effort) || recall_member(binary, key, &member))
		return member;
	memccpy(question.symbol, variable->name, '\0', sizeof(question.symbol) - 1);
	if (ask(binary, &question, &answer) == DWARF_UNAVAILABLE)
		return NULL;
	member = answer.has_member ? g_utf8_make_valid(answer.member, -1) : NULL;
	remember(binary, binary->members, key, g_strdup(member));
	return member;
}

/* Turns a binary's addresses into named frames. */
#include "symbols/binary_private.h"

#include <inttypes.h>
#include <string.h>

#define MAX_INLINE_DEPTH 16
#define MAX_CACHED_ADDRESSES 65536

enum frame_role binary_role(const struct binary *binary, const char *path)
{
	static const char *const runtime_names[] = {"ld-",     "libstdc++.", "libc++.", "libgcc_s.",
						    "libm.so", "libruby",    "[vdso]",	NULL};
	/* HotSpot, and the native halves of the JDK's classes. */
	static const char *const jdk_names[] = {"libjvm.so",	"libjava.so", "libjli.so",
						"libjimage.so", "libnet.so",  "libnio.so",
						"libzip.so",	NULL};
	static const char *const system_directories[] = {"/usr/lib", "/lib", NULL};

	if (binary->is_static)
		return binary->symbols->len ? FRAME_OWN : FRAME_UNSURE;
	/* Ruby's executable is the whole interpreter if libruby is static. */
	if (binary->libc != LIBC_UNKNOWN || has_any_prefix(binary->name, runtime_names) ||
	    has_any_prefix(binary->name, jdk_names) ||
	    (g_str_has_prefix(binary->name, "ruby") && binary_find_symbol(binary, "ruby_version")))
		return FRAME_RUNTIME;
	return strstr(binary->name, ".so") && has_any_prefix(path, system_directories)
		       ? FRAME_LIBRARY
		       : FRAME_OWN;
}

/* The standard library's templates, and a static C library, live in the program's own file. */
static enum frame_role function_role(const struct binary *binary, const struct frame *frame)
{
	static const char *const standard[] = {"std::",	      "<std::",	    "core::", "<core::",
					       "__gnu_cxx::", "__gthread_", "_start", NULL};
	static const char *const c_library[] = {
		"_",	 "pthread_", "sem_", "mtx_", "cnd_", "start_thread", "thread_start",
		"clone", "sccp",     NULL};

	if (has_any_prefix(frame->function, standard) ||
	    (frame->path && strstr(frame->path, "/include/c++/")) ||
	    (binary->is_static && !frame->unnamed && has_any_prefix(frame->function, c_library)))
		return FRAME_RUNTIME;
	if (binary->is_static && binary->debug && !frame->path && binary->role == FRAME_OWN)
		return FRAME_LIBRARY;
	return binary->role;
}

static struct frame *make_frame(const struct binary *binary, uint64_t address,
				const struct source_position *position)
{
	const struct symbol *symbol = binary_symbol_at(binary, address);
	const char *name = position->inlined_function ?: symbol ? symbol->name : NULL;
	g_autofree char *function = name ? symbol_display_name(name)
					 : g_strdup_printf("%s+0x%" PRIx64, binary->name, address);
	uint64_t identity =
		name ? g_str_hash(function) : binary_function_start(binary, address) ?: address;
	struct frame frame = {
		.function = function,
		.path = (char *)position->path,
		.line = position->line,
		.unnamed = !name,
		.address = address,
		.function_id = hash_mix(g_str_hash(binary->name), identity),
	};

	frame.role = function_role(binary, &frame);
	return frame_new(&frame);
}

static const GPtrArray *frames_at(struct binary *binary, struct dwarf_room *room, uint64_t address)
{
	GPtrArray *frames = g_hash_table_lookup(binary->frames, NUMBER_KEY(address));

	if (frames)
		return frames;

	struct source_position positions[MAX_INLINE_DEPTH];
	size_t count =
		debug_info_positions(binary->debug, room, address, positions, MAX_INLINE_DEPTH);

	frames = frame_list_new();
	for (size_t i = 0; i < count; i++)
		g_ptr_array_add(frames, make_frame(binary, address, &positions[i]));
	if (g_hash_table_size(binary->frames) >= MAX_CACHED_ADDRESSES)
		g_hash_table_remove_all(binary->frames);
	g_hash_table_insert(binary->frames, NUMBER_KEY(address), frames);
	return frames;
}

void binary_add_frames(struct binary *binary, struct dwarf_room *room, uint64_t address,
		       GPtrArray *frames)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&binary->lock);
	const GPtrArray *found = frames_at(binary, room, address);

	for_each_pointer(struct frame, frame, found)
		g_ptr_array_add(frames, frame_ref(frame));
}

void binary_add_departed_frame(struct binary *binary, struct dwarf_room *room, uint64_t start,
			       GPtrArray *frames)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&binary->lock);
	const GPtrArray *found = frames_at(binary, room, start);

	g_ptr_array_add(frames, frame_ref(found->pdata[found->len - 1]));
}

bool binary_lacks_lines(const struct binary *binary)
{
	return debug_info_is_over_cap(binary->debug);
}

bool binary_is_runtime(const struct binary *binary)
{
	return binary->role == FRAME_RUNTIME;
}

char *binary_member(struct binary *binary, struct dwarf_room *room, const struct symbol *variable,
		    uint64_t address, uint64_t user)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&binary->lock);

	return debug_info_member(binary->debug, room, user, variable->name, variable->address,
				 address - variable->address);
}

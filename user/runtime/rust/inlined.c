#include "runtime/rust/inlined.h"

#include "runtime/rust/program.h"
#include "runtime/rust/tokio_frames.h"
#include "symbols/demangle.h"
#include "symbols/rust_names.h"

#define MAX_MANGLED_BYTES 1024

/* NULL unless the frame's function is compiled anew for each closure or task that it runs. */
static const char *name_of_contents(const struct frame *frame)
{
	if (g_str_has_suffix(frame->function, "::__rust_begin_short_backtrace"))
		return "(a thread's closure)";
	if (polls_tokio_task(frame) ||
	    g_pattern_match_simple("<core::future::*GenFuture as *>::poll", frame->function))
		return "(a Tokio task)";
	return NULL;
}

/* The newer mangling has the closure's name in that of the function. */
static char *name_in_symbol(const struct address_space *space, const struct frame *frame)
{
	const struct module *executable = rust_executable(space);
	const struct symbol *symbol =
		executable ? binary_symbol_at(executable->binary, frame->address) : NULL;
	g_autofree char *mangled = symbol ? g_strndup(symbol->name, MAX_MANGLED_BYTES) : NULL;
	g_autofree char *demangled = mangled ? demangle(mangled) : NULL;

	return demangled ? rust_own_argument(demangled) : NULL;
}

/* `called` is the outermost of the program's frames inside it, or NULL. */
static void add_contents(const struct address_space *space, GPtrArray *frames, guint index,
			 const struct frame *called)
{
	struct frame copy = *(struct frame *)frames->pdata[index];

	if (copy.path || (called && strstr(called->function, "::{")))
		return;

	g_autofree char *name = name_in_symbol(space, &copy);

	copy.function = name ?: (char *)name_of_contents(&copy);
	copy.role = FRAME_OWN;
	if (name || !called)
		g_ptr_array_insert(frames, (gint)index, frame_new(&copy));
}

void rust_mark_inlined_code(const struct address_space *space, GPtrArray *frames)
{
	const struct frame *called = NULL;

	for (guint i = 0; i < frames->len; i++) {
		const struct frame *frame = frames->pdata[i];

		if (is_tokio_scheduler(frame) || g_str_has_prefix(frame->function, "rayon_core::"))
			return;
		if (name_of_contents(frame)) {
			add_contents(space, frames, i, called);
			return;
		}
		called = frame->role == FRAME_OWN ? frame : called;
	}
}

#include "runtime/python/stacks.h"

#include "runtime/python/endpoints.h"
#include "runtime/python/servers.h"

static const struct frame *frame_at(const GPtrArray *frames, guint index)
{
	return frames->pdata[index];
}

static void replace_frame(GPtrArray *frames, guint index, enum frame_role role,
			  const struct frame_rule *rule)
{
	struct frame copy = *frame_at(frames, index);

	copy.role = role;
	copy.rule = rule;

	struct frame *replacement = frame_new(&copy);

	frame_unref(frames->pdata[index]);
	frames->pdata[index] = replacement;
}

/* A frame with no name goes by its file's. */
static bool is_interpreters(const struct frame *frame)
{
	static const char *const named[] = {"Py", "_Py", NULL};
	static const char *const unnamed[] = {"python", "libpython", NULL};

	return has_any_prefix(frame->function, frame->unnamed ? unnamed : named);
}

/*
 * Keeps the C library's frames and the C extension's. The GIL's blame is for the Python function
 * that calls the extension, which is the one to move.
 */
static void trim_native_frames(GPtrArray *frames, bool is_native_lock)
{
	guint first = 0, kept = 0;

	for (; kept < frames->len && !is_interpreters(frame_at(frames, kept)); kept++) {
		const struct frame *frame = frame_at(frames, kept);

		if (frame->role == FRAME_RUNTIME && kept > first)
			break;
		if (frame->role == FRAME_RUNTIME)
			first++;
		else if (!is_native_lock)
			replace_frame(frames, kept, FRAME_LIBRARY, python_native_rule(frame));
	}
	g_ptr_array_set_size(frames, kept > first || is_native_lock ? (gint)kept : 0);
}

static void add_marker(GPtrArray *frames, const char *name, enum frame_role role)
{
	g_ptr_array_add(frames, frame_new(&(struct frame){.function = (char *)name, .role = role}));
}

/* The function that a multiprocessing.Process was started with, while it is in a loop. */
static bool is_main_loop(struct python_codes *codes, const struct python_raw_stack *raw,
			 uint32_t index)
{
	if (index + 1 >= python_kept_frames(raw))
		return false;

	const struct python_code *caller =
		python_code_at(codes, python_frame_at(raw, index + 1)->code);

	if (!caller || !g_str_has_suffix(caller->path, "/multiprocessing/process.py"))
		return false;

	const struct frame *frame = python_name_frame(codes, python_frame_at(raw, index));

	return frame && frame->is_in_loop;
}

static const struct frame_rule *rule_by_caller(struct python_codes *codes,
					       const struct python_raw_stack *raw, uint32_t index,
					       const struct frame *frame)
{
	const struct frame_rule *in_with = python_rule_in_with(frame->rule);
	const struct frame_rule *in_get = python_rule_in_get(frame->rule);
	const struct frame_rule *in_main_loop = python_rule_in_main_loop(frame);

	if (in_main_loop)
		return is_main_loop(codes, raw, index + 1) ? in_main_loop : NULL;
	if ((!in_with && !in_get) || index + 1 == python_kept_frames(raw))
		return NULL;

	const struct python_raw_frame *caller = python_frame_at(raw, index + 1);

	if (in_with)
		return python_is_entering_with(codes, caller) ? in_with : NULL;
	return python_code_is(python_code_at(codes, caller->code), "<string>", "get") ? in_get
										      : NULL;
}

void python_add_frames(const struct python_vm *vm, struct python_codes *codes,
		       const struct thread_view *thread, GPtrArray *frames)
{
	const struct python_raw_stack *raw = thread->runtime_copy;
	bool is_in_job = false;

	if (raw->during_gc) {
		g_ptr_array_set_size(frames, 0);
		add_marker(frames, GARBAGE_COLLECTION_FRAME, FRAME_OWN);
	} else {
		trim_native_frames(frames,
				   thread->cause->class == CAUSE_FUTEX && thread->cause->address);
	}
	for (uint32_t i = 0; i < python_kept_frames(raw); i++) {
		struct frame *frame = python_name_frame(codes, python_frame_at(raw, i));

		/* With a frame missing, the blame would fall on its caller. */
		if (!frame) {
			g_ptr_array_set_size(frames, 0);
			return;
		}
		if (i == PYTHON_INNER_FRAMES && raw->depth > PYTHON_MAX_FRAMES)
			add_marker(frames, LEFT_OUT_FRAME, FRAME_RUNTIME);
		/* From 3.13, an inlined `__init__` returns through a frame that tracebacks omit. */
		if (g_str_equal(frame->path, "__init__"))
			continue;
		g_ptr_array_add(frames, frame_ref(frame));

		enum frame_role role = frame->role;
		const struct frame_rule *rule = is_in_job ? python_rule_in_job(frame->rule) : NULL;
		const struct frame_rule *at_endpoint = python_rule_at_endpoint(rule);

		if (at_endpoint && python_is_endpoint(vm, codes, raw, i - 1))
			rule = at_endpoint;
		rule = rule ?: rule_by_caller(codes, raw, i, frame_at(frames, frames->len - 1));
		if (rule)
			replace_frame(frames, frames->len - 1, role, rule);
		is_in_job |= role != FRAME_RUNTIME;
	}
	if (raw->is_cut)
		add_marker(frames, LEFT_OUT_FRAME, FRAME_RUNTIME);
}

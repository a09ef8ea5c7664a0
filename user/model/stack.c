#include "model/stack.h"

#include <string.h>

/* Longer names are templates or garbage, and a target chooses them. */
#define MAX_NAME_BYTES 512

static char *bounded_text(const char *bytes)
{
	return bytes ? g_utf8_make_valid(bytes, (gssize)strnlen(bytes, MAX_NAME_BYTES)) : NULL;
}

struct frame *frame_new(const struct frame *model)
{
	struct frame *frame = g_atomic_rc_box_new(struct frame);

	*frame = *model;
	frame->function = bounded_text(model->function);
	frame->nesting = bounded_text(model->nesting);
	frame->path = bounded_text(model->path);
	frame->name_hash = hash_mix(g_str_hash(frame->function), g_str_hash(frame->path ?: ""));
	return frame;
}

struct frame *frame_ref(struct frame *frame)
{
	return g_atomic_rc_box_acquire(frame);
}

static void frame_clear(void *data)
{
	struct frame *frame = data;

	g_free(frame->function);
	g_free(frame->nesting);
	g_free(frame->path);
}

void frame_unref(void *frame)
{
	if (frame)
		g_atomic_rc_box_release_full(frame, frame_clear);
}

const char *frame_file(const struct frame *frame)
{
	const char *slash = frame->path ? strrchr(frame->path, '/') : NULL;

	/* Every Python package has one. */
	if (slash && g_str_equal(slash, "/__init__.py"))
		slash = memrchr(frame->path, '/', slash - frame->path);
	return slash ? slash + 1 : frame->path;
}

char *frame_label(const struct frame *frame)
{
	return g_strconcat(frame->nesting ?: "", frame->function, NULL);
}

char *frame_describe(const struct frame *frame)
{
	if (!frame)
		return NULL;
	if (!frame->path || !frame->line)
		return g_strdup(frame->function);
	return g_strdup_printf("%s (%s:%d)", frame->function, frame_file(frame), frame->line);
}

uint64_t frame_method(const struct frame *frame)
{
	return frame->unnamed ? frame->function_id : frame->name_hash;
}

GPtrArray *frame_list_new(void)
{
	return g_ptr_array_new_with_free_func(frame_unref);
}

struct stack *stack_new(const GPtrArray *frames)
{
	if (!frames->len)
		return NULL;

	struct stack *stack = g_atomic_rc_box_alloc0(sizeof(*stack) + frames->len * sizeof(void *));

	for_each_pointer(struct frame, frame, frames) {
		stack->frames[stack->depth++] = frame_ref(frame);
		stack->hash =
			hash_mix(hash_mix(stack->hash, frame->name_hash), (uint64_t)frame->line);
		if (frame->nesting)
			stack->hash = hash_mix(stack->hash, g_str_hash(frame->nesting));
	}
	return stack;
}

struct stack *stack_ref(struct stack *stack)
{
	return stack ? g_atomic_rc_box_acquire(stack) : NULL;
}

static void stack_clear(void *data)
{
	struct stack *stack = data;

	for (size_t i = 0; i < stack->depth; i++)
		frame_unref(stack->frames[i]);
}

void stack_unref(void *stack)
{
	if (stack)
		g_atomic_rc_box_release_full(stack, stack_clear);
}

void stack_replace(struct stack **slot, struct stack *stack)
{
	struct stack *old = *slot;

	*slot = stack_ref(stack);
	stack_unref(old);
}

static bool frame_equal(const struct frame *a, const struct frame *b)
{
	return a == b || (a->line == b->line && !strcmp(a->function, b->function) &&
			  !g_strcmp0(a->nesting, b->nesting) && !g_strcmp0(a->path, b->path));
}

bool stack_equal(const struct stack *a, const struct stack *b)
{
	if (a == b)
		return true;
	if (!a || !b || a->hash != b->hash || a->depth != b->depth)
		return false;
	for (size_t i = 0; i < a->depth; i++)
		if (!frame_equal(a->frames[i], b->frames[i]))
			return false;
	return true;
}

int stack_order(const struct stack *a, const struct stack *b)
{
	uint64_t left = a ? a->hash : 0, right = b ? b->hash : 0;

	return (left > right) - (left < right);
}

const struct frame *stack_own_frame(const struct stack *stack)
{
	const struct frame *best = NULL;

	for (size_t i = 0; stack && i < stack->depth; i++)
		if (!best || stack->frames[i]->role < best->role)
			best = stack->frames[i];
	return best;
}

struct stack *stack_outside(const struct stack *stack, const char *function)
{
	g_autoptr(GPtrArray) frames = NULL;

	for (size_t i = 0; stack && i < stack->depth; i++)
		if (frames)
			g_ptr_array_add(frames, stack->frames[i]);
		else if (!strcmp(stack->frames[i]->function, function))
			frames = g_ptr_array_new();
	return frames ? stack_new(frames) : NULL;
}

const struct frame *stack_signal_handler(const struct stack *stack)
{
	for (size_t i = 1; stack && i < stack->depth; i++)
		if (!strcmp(stack->frames[i]->function, SIGNAL_FRAME))
			return stack->frames[i - 1];
	return NULL;
}

bool has_own_frame(const struct stack *stack)
{
	return stack && stack_own_frame(stack)->role == FRAME_OWN;
}

bool has_program_frames(const struct stack *stack)
{
	for (size_t i = 0; stack && i < stack->depth; i++)
		if (stack->frames[i]->role != FRAME_RUNTIME)
			return true;
	return false;
}

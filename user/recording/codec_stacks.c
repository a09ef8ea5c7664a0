/* Frames and stacks: each is saved once, and then referred to by its number. */
#include "recording/codec.h"

#include <string.h>

#include "model/frame_rules.h"

#define MAX_DEPTH 4096

static guint hash_frame(const void *data)
{
	const struct frame *frame = data;

	return (guint)hash_mix(hash_mix(frame->name_hash, frame->address), (uint64_t)frame->line);
}

/* In every respect, where stack_equal goes by what a report shows. */
static gboolean is_same_frame(const void *left, const void *right)
{
	const struct frame *a = left, *b = right;

	return a == b || (a->address == b->address && a->function_id == b->function_id &&
			  a->line == b->line && a->role == b->role && a->rule == b->rule &&
			  a->is_in_loop == b->is_in_loop && a->is_managed == b->is_managed &&
			  a->lacks_lines == b->lacks_lines && a->unnamed == b->unnamed &&
			  a->guessed == b->guessed && !strcmp(a->function, b->function) &&
			  !g_strcmp0(a->nesting, b->nesting) && !g_strcmp0(a->path, b->path));
}

static guint hash_stack(const void *data)
{
	const struct stack *stack = data;
	uint64_t hash = stack->hash;

	for (size_t i = 0; i < stack->depth; i++)
		hash = hash_mix(hash, stack->frames[i]->address);
	return (guint)hash;
}

static gboolean is_same_stack(const void *left, const void *right)
{
	const struct stack *a = left, *b = right;
	bool is_same = a->depth == b->depth;

	for (size_t i = 0; is_same && a != b && i < a->depth; i++)
		is_same = is_same_frame(a->frames[i], b->frames[i]);
	return is_same;
}

void codec_restart_numbering(struct codec *codec)
{
	g_clear_pointer(&codec->frame_numbers, g_hash_table_unref);
	g_clear_pointer(&codec->stack_numbers, g_hash_table_unref);
	codec->frame_numbers = g_hash_table_new_full(hash_frame, is_same_frame, frame_unref, NULL);
	codec->stack_numbers = g_hash_table_new_full(hash_stack, is_same_stack, stack_unref, NULL);
	g_ptr_array_set_size(codec->frames, 0);
	g_ptr_array_set_size(codec->stacks, 0);
}

static const struct frame_rule *keep_frame_rule(struct codec *codec, const struct frame_rule *model)
{
	g_autofree char *key = g_strdup_printf("%u %u %d %s", model->role, model->frame_activity,
					       model->serves_clients, model->name ?: "");
	struct frame_rule *rule = g_hash_table_lookup(codec->frame_rules, key);

	if (!rule) {
		rule = g_memdup2(model, sizeof(*model));
		g_hash_table_insert(codec->frame_rules, g_steal_pointer(&key), rule);
	}
	return rule;
}

static void copy_frame_rule(struct codec *codec, const struct frame_rule **rule,
			    Saved__FrameRule *saved)
{
	struct frame_rule own = *rule ? **rule : (struct frame_rule){0};

	COPY_ENUM(own.role, role, RULE_ROLE_COUNT - 1, SAVED__RULE_ROLE__RULE_HANDLER);
	copy_static_text(codec, &own.name, &saved->name);
	COPY(own.serves_clients, serves_clients);
	COPY_FRAME_ACTIVITY(own.frame_activity, frame_activity);
	if (!codec->is_saving)
		*rule = keep_frame_rule(codec, &own);
}

/* Loading, its texts are still the message's: frame_new copies them. */
static void copy_frame(struct codec *codec, struct frame *own, Saved__Frame *saved)
{
	COPY(own->function, function);
	if (codec->is_saving ? own->nesting != NULL : *saved->nesting)
		COPY(own->nesting, nesting);
	if (codec->is_saving ? own->path != NULL : *saved->path)
		COPY(own->path, path);
	COPY(own->line, line);
	COPY_ENUM(own->role, role, FRAME_RUNTIME, SAVED__FRAME_ROLE__FRAME_RUNTIME);
	if (own->rule || saved->rule)
		copy_frame_rule(codec, &own->rule, MESSAGE(rule));
	COPY(own->is_in_loop, is_in_loop);
	COPY(own->is_managed, is_managed);
	COPY(own->lacks_lines, lacks_lines);
	COPY(own->unnamed, is_unnamed);
	COPY(own->guessed, is_guessed);
	COPY(own->function_id, function_id);
	COPY(own->address, address);
}

static uint32_t give_number(GHashTable *numbers, void *key)
{
	uint32_t number = g_hash_table_size(numbers) + 1;

	g_hash_table_insert(numbers, key, NUMBER_KEY(number));
	return number;
}

static uint32_t save_frame(struct codec *codec, struct frame *frame)
{
	uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(codec->frame_numbers, frame));

	if (number)
		return number;

	Saved__Frame *saved = codec_new_message(codec, &saved__frame__descriptor);

	copy_frame(codec, frame, saved);
	g_ptr_array_add(codec->frames, saved);
	return give_number(codec->frame_numbers, frame_ref(frame));
}

static uint32_t save_stack(struct codec *codec, struct stack *stack)
{
	uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(codec->stack_numbers, stack));

	if (number)
		return number;

	Saved__Stack *saved = codec_new_message(codec, &saved__stack__descriptor);

	saved->n_frames = stack->depth;
	saved->frames = codec_alloc(codec, stack->depth * sizeof(*saved->frames));
	for (size_t i = 0; i < stack->depth; i++)
		saved->frames[i] = save_frame(codec, stack->frames[i]);
	g_ptr_array_add(codec->stacks, saved);
	return give_number(codec->stack_numbers, stack_ref(stack));
}

static void *by_number(struct codec *codec, const GPtrArray *all, uint32_t number)
{
	bool is_known = number && number <= all->len;

	codec->is_invalid |= !is_known;
	return is_known ? all->pdata[number - 1] : NULL;
}

void copy_stack(struct codec *codec, struct stack **own, uint32_t *saved)
{
	if (codec->is_saving)
		*saved = *own ? save_stack(codec, *own) : 0;
	else
		*own = *saved ? stack_ref(by_number(codec, codec->stacks, *saved)) : NULL;
}

static struct stack *load_stack(struct codec *codec, const Saved__Stack *saved)
{
	g_autoptr(GPtrArray) frames = g_ptr_array_new();

	codec->is_invalid |= saved->n_frames > MAX_DEPTH;
	for (size_t i = 0; !codec->is_invalid && i < saved->n_frames; i++)
		g_ptr_array_add(frames, by_number(codec, codec->frames, saved->frames[i]));
	return codec->is_invalid ? NULL : stack_new(frames);
}

void load_stacks(struct codec *codec, const Saved__Block *block)
{
	if (block->restarts_numbering)
		codec_restart_numbering(codec);
	codec->is_invalid |= codec->frames->len + block->n_frames > MAX_NUMBERED ||
			     codec->stacks->len + block->n_stacks > MAX_NUMBERED;
	for (size_t i = 0; !codec->is_invalid && i < block->n_frames; i++) {
		struct frame model = {0};

		copy_frame(codec, &model, block->frames[i]);
		g_ptr_array_add(codec->frames, frame_new(&model));
	}
	for (size_t i = 0; !codec->is_invalid && i < block->n_stacks; i++)
		g_ptr_array_add(codec->stacks, load_stack(codec, block->stacks[i]));
}

/*
 * Copies between waitwho's own structs and a recording's messages. One function for each type
 * serves both directions, so that they cannot disagree. In each, `own` is the struct and `saved`
 * the message. What is loaded is untrusted: numbers are bounded, and text is made valid.
 */
#pragma once

#include "model/cpu_users.h"
#include "model/event.h"
#include "recording.pb-c.h"

/* Makes a process's events follow on from those that an earlier daemon saved of it. */
struct renumbering {
	GHashTable *by_tid; /* the ids that its threads had */
	GHashTable *ids;    /* the same, by the ids that they have now */
	uint32_t salt;	    /* for the other threads, whose ids may be taken */
	uint32_t image_offset;
};

struct codec {
	bool is_saving;
	bool is_history;   /* it saves a daemon's own stream */
	bool is_invalid;   /* what was loaded makes no sense */
	GPtrArray *memory; /* of the current block's messages */
	size_t memory_bytes;

	/* Saving, these give each frame and stack its number. Loading, they are unused. */
	GHashTable *frame_numbers;
	GHashTable *stack_numbers;
	/* Saving, the messages for the next block. Loading, the frames and stacks by number. */
	GPtrArray *frames;
	GPtrArray *stacks;

	/* What loaded structs point to where live ones have static data. */
	GStringChunk *names;
	GHashTable *frame_rules;

	GHashTable *heap_histories;	 /* each process's latest, by its id */
	GHashTable *cgroup_paths;	 /* the same */
	uint32_t process;		 /* whose events are being copied */
	struct renumbering *renumbering; /* for that process, or NULL */
	uint64_t thread_time;		 /* of its latest struct thread_seen */
	size_t timeline_room;		 /* the events that may still be saved */
};

/* What was loaded must not outlive it. */
struct codec *codec_new(bool is_saving);
void codec_free(struct codec *codec);

/* Zeroed, and freed by codec_end_block. */
void *codec_alloc(struct codec *codec, size_t size);
void *codec_new_message(struct codec *codec, const ProtobufCMessageDescriptor *type);
void codec_end_block(struct codec *codec);
void codec_forget_process(struct codec *codec, uint32_t id);

/* In codec_stacks.c. A reader keeps them all, so a writer restarts the numbering well before. */
#define MAX_NUMBERED (1 << 20)
void codec_restart_numbering(struct codec *codec);
void load_stacks(struct codec *codec, const Saved__Block *block);
void copy_stack(struct codec *codec, struct stack **own, uint32_t *saved);

/* In codec_events.c, codec_resolved.c, codec_facts.c and codec_heap.c. */
void copy_event(struct codec *codec, struct process_event *own, Saved__Event *saved);
void copy_resolved(struct codec *codec, struct resolved_events *own, Saved__ResolvedEvents *saved);
void copy_facts(struct codec *codec, struct process_facts *own, Saved__Facts *saved);
void copy_heap(struct codec *codec, struct heap_facts *own, Saved__Heap *saved);

/* In codec_chains.c. */
void copy_cpu_user(struct codec *codec, struct cpu_user *own, Saved__CpuUser *saved);

/* The rest is for those files, and for codec_chains.c. */

void copy_container(struct codec *codec, struct container **container, Saved__Container *saved);
void copy_thread_activity(struct codec *codec, struct thread_activity *own,
			  Saved__BusyThread *saved);
void copy_chains(struct codec *codec, struct process_facts *own, Saved__Facts *saved);

/* Nine years in nanoseconds, so that a sum of several still fits. */
#define MAX_AMOUNT (1ULL << 58)
#define MAX_SECONDS 1e9

/* An empty text is NULL. */
void copy_text(struct codec *codec, char **own, char **saved);
void copy_required_text(struct codec *codec, char **own, char **saved);
void copy_static_text(struct codec *codec, const char **own, char **saved);
void copy_bytes(struct codec *codec, char *own, size_t room, ProtobufCBinaryData *saved);
/* From `first` on. Loading adds no more than add_sentence does. */
void copy_text_list(struct codec *codec, GPtrArray *own, guint first, size_t *count, char ***saved);

thread_id loaded_thread(const struct codec *codec, thread_id saved);

/* NaN becomes 0. */
double bounded(double value, double least, double most);
unsigned int checked_enum(struct codec *codec, unsigned int value, unsigned int last);

/* These two make the messages that are missing, with the type that `parent` has for `field`. */
void *message_in(struct codec *codec, const void *parent, const char *field, void *slot);
size_t messages_in(struct codec *codec, const void *parent, const char *field, size_t own_count,
		   size_t *count, void *slot);

/* Loading, any other count than `own_count` or none is invalid. */
void copy_numbers(struct codec *codec, void *own, size_t own_count, size_t size, size_t *count,
		  void *slot);

// NOLINTBEGIN(bugprone-macro-parentheses): `field` is a member's name

#define COPY_AS(value, field, loaded) \
	(codec->is_saving ? (void)(saved->field = (value)) : (void)((value) = (loaded)))
#define COPY(value, field) COPY_AS(value, field, saved->field)
#define COPY_THREAD(value, field) COPY_AS(value, field, loaded_thread(codec, saved->field))
#define COPY_AMOUNT(value, field) COPY_AS(value, field, MIN(saved->field, MAX_AMOUNT))
#define COPY_REAL(value, field, least, most) \
	COPY_AS(value, field, bounded(saved->field, least, most))
#define COPY_SECONDS(value, field) COPY_REAL(value, field, 0, MAX_SECONDS)
#define COPY_WEIGHT(value, field) COPY_REAL(value, field, 0, (double)MAX_AMOUNT)

/* Both enums must have the same numbers. Should `last` move, map them instead. */
#define COPY_ENUM(value, field, last, saved_last)                                           \
	({                                                                                  \
		_Static_assert((int)(last) == (int)(saved_last), "recordings have others"); \
		if (codec->is_saving)                                                       \
			saved->field = (unsigned int)(value);                               \
		else                                                                        \
			(value) = checked_enum(codec, saved->field, last);                  \
	})
#define COPY_KIND(value, field) \
	COPY_ENUM(value, field, WAIT_KIND_COUNT - 1, SAVED__WAIT_KIND__WAIT_UNKNOWN)
#define COPY_ACTIVITY(value, field)                 \
	COPY_ENUM(value, field, ACTIVITY_COUNT - 1, \
		  SAVED__ACTIVITY__ACTIVITY_WAITING_FOR_CONNECTION)
#define COPY_FRAME_ACTIVITY(value, field)                 \
	COPY_ENUM(value, field, FRAME_ACTIVITY_COUNT - 1, \
		  SAVED__FRAME_ACTIVITY__FRAME_ACTIVITY_OWN_QUEUE)

#define COPY_NUMBERS(array, field)                                                         \
	({                                                                                 \
		_Static_assert(sizeof(*(array)) == sizeof(*saved->field), "another type"); \
		copy_numbers(codec, array, G_N_ELEMENTS(array), sizeof(*(array)),          \
			     &saved->n_##field, &saved->field);                            \
	})

#define MESSAGE(field) ((__typeof__(saved->field))message_in(codec, saved, #field, &saved->field))
#define MESSAGES(field, own_count) \
	messages_in(codec, saved, #field, own_count, &saved->n_##field, &saved->field)

/* Calls `copy` for each element of a GArray. */
#define COPY_LIST(copy, array, field)                                             \
	for (size_t i = 0, count = MESSAGES(field, (array)->len); i < count; i++) \
	copy(codec, list_element(codec, array, i), saved->field[i])

// NOLINTEND(bugprone-macro-parentheses)

static inline void *list_element(const struct codec *codec, GArray *array, size_t index)
{
	return codec->is_saving ? array->data + index * g_array_get_element_size(array)
				: array_add(array);
}

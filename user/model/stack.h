/* Named frames and stacks. Both are immutable and counted, so any thread may share them. */
#pragma once

#include "base/base.h"

#define GARBAGE_COLLECTION_FRAME "(garbage collection)"
#define PINNED_FRAME "(pinned to its carrier)"
#define SIGNAL_FRAME "(signal)"
#define LEFT_OUT_FRAME "(frames left out)"
/* The `nesting` of a last frame that is no caller, but where its thread was started. */
#define CREATED_BY "created by "

enum frame_role {
	FRAME_OWN,     /* the program's own code */
	FRAME_LIBRARY, /* a gem, or a system library */
	FRAME_UNSURE,  /* in a stripped static binary: the program or its C library */
	FRAME_RUNTIME, /* the C library, or the language's built-in functions */
};

struct frame {
	char *function; /* valid UTF-8, like `path` */
	char *nesting;	/* "block in ", or NULL in the body of the function itself */
	char *path;	/* of the source; NULL if unknown */
	int line;	/* 0 if unknown */
	enum frame_role role;
	const struct frame_rule
		*rule;	  /* its row in its runtime's table of servers' frames, or NULL */
	bool is_in_loop;  /* known only of the program's own managed code */
	bool is_managed;  /* compiled by a runtime whose collector moves objects */
	bool lacks_lines; /* its file has DWARF, which was not read for it */
	bool unnamed;	  /* `function` is library+offset */
	bool guessed;	  /* by frame pointer, or from bytecodes: no table confirms it */
	/* Equal for two frames of one function, also where it has no name. */
	uint64_t function_id;
	uint64_t address;   /* of its instruction, to tell two calls in one function apart */
	uint64_t name_hash; /* of `function` and `path`; frame_new sets it */
};

/* Copies `model`, whose strings may be any bytes. */
struct frame *frame_new(const struct frame *model);
struct frame *frame_ref(struct frame *frame);
void frame_unref(void *frame);

/* The base name of the frame's source file, or NULL. */
const char *frame_file(const struct frame *frame);

/* The name to show in a stack: "block in Report#build". Blame goes by `function` alone. */
char *frame_label(const struct frame *frame);

/* "Report#build (report.rb:12)", or NULL for no frame. */
char *frame_describe(const struct frame *frame);

/* Equal for all the frames of one method, its blocks included. */
uint64_t frame_method(const struct frame *frame);

struct stack {
	uint64_t hash;
	size_t depth;
	const struct frame *culprit; /* stack_culprit keeps its answer here */
	int lock_site_end;	     /* and stack_lock_site its frame's index, plus one */
	struct frame *frames[];	     /* innermost first */
};

/* An empty array that drops its references to the frames put in it. */
GPtrArray *frame_list_new(void);

/* Returns NULL for no frames. Every function below accepts NULL as the unknown stack. */
struct stack *stack_new(const GPtrArray *frames);
struct stack *stack_ref(struct stack *stack);
void stack_unref(void *stack);
void stack_replace(struct stack **slot, struct stack *stack);
bool stack_equal(const struct stack *a, const struct stack *b);

/* The frames that are outside the one of `function`; NULL if there is none. */
struct stack *stack_outside(const struct stack *stack, const char *function);

/* The function that handles the signal which the thread is in; NULL outside a handler. */
const struct frame *stack_signal_handler(const struct stack *stack);

/* An order that puts equal stacks side by side. */
int stack_order(const struct stack *a, const struct stack *b);

/* The frame that a reader would look for: the innermost of the most "own" role present. */
const struct frame *stack_own_frame(const struct stack *stack);

/* Of the program's own code. It accepts NULL, like the next. */
bool has_own_frame(const struct stack *stack);
/* Of that, or of a library that it uses. A runtime's own threads have none. */
bool has_program_frames(const struct stack *stack);

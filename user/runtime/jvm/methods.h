/* Java methods and their frames, cached. What is cached is checked again for any later sample. */
#pragma once

#include "model/stack.h"
#include "runtime/jvm/frame_layout.h"
#include "runtime/jvm/names.h"
#include "runtime/jvm/unloading.h"

#define UNKNOWN_BCI (-2)

struct java_method {
	const char *function;
	remote_addr code;
	uint32_t code_size;
	remote_addr holder;	/* its class */
	remote_addr pool;	/* of constants */
	remote_addr pool_cache; /* an interpreted frame of the method has this too */
	uint64_t named_at;
	bool is_native;
	bool is_hidden;		  /* from Java's own traces */
	bool starts_continuation; /* beyond it, a virtual thread's stack is its carrier's */
};

struct jvm_methods;

/* All three must outlive the result. */
struct jvm_methods *jvm_methods_new(const struct frame_layout *layout,
				    const struct jvm_names *names, struct unloading *unloading);
void jvm_methods_free(struct jvm_methods *methods);

/* The Method that was at `address` at that moment, or NULL. It lasts until the next call. */
const struct java_method *jvm_method_at(struct jvm_methods *methods, remote_addr address,
					struct moment moment);

/* The same for a Method that something keeps alive now. */
const struct java_method *jvm_living_method(struct jvm_methods *methods, remote_addr address);

/* And for that of a frame which jvm_method_frame has lately given. */
const struct java_method *jvm_method_of(struct jvm_methods *methods, const struct frame *frame);

static inline int jvm_frame_bci(const struct frame *frame)
{
	return (int)frame->address + UNKNOWN_BCI;
}

/* A new reference to the method's frame at `bci`, or NULL for a hidden method. */
struct frame *jvm_method_frame(struct jvm_methods *methods, const struct java_method *method,
			       int bci);

/* The bci of the method's first instanceof or cast to `klass`, or UNKNOWN_BCI. */
int jvm_method_type_check(const struct jvm_methods *methods, const struct java_method *method,
			  remote_addr klass);

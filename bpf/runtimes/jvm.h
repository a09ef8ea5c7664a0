/* HotSpot's hooks. core/runtime.h says what each does. */
#pragma once

#include "core/runtime.h"

int jvm_view_thread(struct runtime_config *config, struct runtime_thread *thread,
		    struct runtime_view *view);
int jvm_is_hand_over(struct runtime_config *config, struct runtime_thread *waker, __u64 lock);
int jvm_copy_frames(struct runtime_config *config, struct runtime_thread *thread,
		    struct runtime_copy *out);
int jvm_find_requeued(struct runtime_config *config, struct watched_thread *holder, __u64 now);
int jvm_note_block(struct watched_thread *thread);
int jvm_note_waking(struct watched_thread *waiter, __u64 now);
__u64 jvm_requeued_at(struct watched_thread *thread, struct wait_cause *cause);

static __always_inline bool jvm_is_followed(const struct watched_thread *thread)
{
	return thread->runtime.own.jvm.requeue_place;
}

#define jvm_collecting(...) 0
#define jvm_sign_gvl_wait(...) 0
#define jvm_find_readied(...) 0

/* CRuby's hooks. core/runtime.h says what each does. */
#pragma once

#include "core/runtime.h"

int ruby_view_thread(struct runtime_config *config, struct runtime_thread *thread,
		     struct runtime_view *view);
int ruby_sign_gvl_wait(struct runtime_config *config, struct runtime_thread *thread, __u64 futex,
		       struct wait_signature *out);
int ruby_is_hand_over(struct runtime_config *config, struct runtime_thread *waker, __u64 lock);
int ruby_copy_frames(struct runtime_config *config, struct runtime_thread *thread,
		     struct runtime_copy *out);
__u64 ruby_collecting(struct runtime_config *config, struct runtime_thread *thread);
int ruby_find_readied(struct runtime_config *config, struct watched_thread *holder,
		      struct requeue_search *search);

#define ruby_find_requeued(...) 0
#define ruby_note_block(...) 0
#define ruby_note_waking(...) 0
#define ruby_is_followed(...) 0
#define ruby_requeued_at(...) 0

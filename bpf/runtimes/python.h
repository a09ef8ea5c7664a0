/* CPython's hooks. core/runtime.h says what each does. */
#pragma once

#include "core/runtime.h"

int python_view_thread(struct runtime_config *config, struct runtime_thread *thread,
		       struct runtime_view *view);
int python_sign_gvl_wait(struct runtime_config *config, struct runtime_thread *thread, __u64 futex,
			 struct wait_signature *out);
int python_is_hand_over(struct runtime_config *config, struct runtime_thread *waker, __u64 lock);
int python_copy_frames(struct runtime_config *config, struct runtime_thread *thread,
		       struct runtime_copy *out);

#define python_collecting(...) 0
#define python_find_readied(...) 0
#define python_find_requeued(...) 0
#define python_note_block(...) 0
#define python_note_waking(...) 0
#define python_is_followed(...) 0
#define python_requeued_at(...) 0

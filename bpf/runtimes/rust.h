/* Rust's hooks. core/runtime.h says what each does. */
#pragma once

#include "core/runtime.h"

int rust_view_thread(struct runtime_config *config, struct runtime_thread *thread,
		     struct runtime_view *view);
int rust_is_hand_over(struct runtime_config *config, struct runtime_thread *waker, __u64 lock);

#define rust_copy_frames(...) 0
#define rust_collecting(...) 0
#define rust_sign_gvl_wait(...) 0
#define rust_find_readied(...) 0
#define rust_find_requeued(...) 0
#define rust_note_block(...) 0
#define rust_note_waking(...) 0
#define rust_is_followed(...) 0
#define rust_requeued_at(...) 0

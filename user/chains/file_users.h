/* Which thread of a process uses one of its descriptors. The kernel does not record that. */
#pragma once

#include "chains/reached.h"

struct file_user {
	pid_t tid;	  /* 0 if it is not known */
	bool is_presumed; /* another thread may use it too */
};

/* `partner` is the process at the descriptor's other end, or NULL. */
struct file_user find_file_user(struct reached_process *process, int descriptor,
				const struct reached_process *partner);

/* Ruby's M:N threads, which share native ones. */
#pragma once

#include "runtime/ruby/vm.h"

/* Appends a struct task for each. */
void ruby_list_tasks(const struct ruby_vm *vm, GArray *tasks);

/* No system call shows what a task polls, so this goes by its innermost method and receiver. */
bool ruby_task_polls_for_work(const struct ruby_vm *vm, const char *method, ruby_value receiver);

/* Like ruby_copy_stack, for a thread that may be running: keeps the frames that stand still. */
bool ruby_copy_moving_stack(const struct ruby_vm *vm, remote_addr thread,
			    struct ruby_raw_stack *out);

/* The files and connections that a Java thread's frames refer to. */
#pragma once

#include "runtime/jvm/objects.h"

/* Appends a struct thread_descriptor for each. `sp` is as for jvm_stack_references. */
void jvm_list_descriptors(struct jvm_objects *objects, remote_addr thread, remote_addr sp,
			  GArray *descriptors);

/* The Thread objects of threading.py, and their names. */
#pragma once

#include "runtime/python/state.h"

struct python_names *python_names_new(void);
void python_names_free(struct python_names *names);
void python_names_begin_sweep(struct python *python);

/* 0 and NULL for a thread that threading.py does not know. */
python_ref python_thread_object(struct python *python, uint64_t pthread);
char *python_thread_name(struct python *python, uint64_t pthread);

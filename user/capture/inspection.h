/* Asks the kernel about any process, watched or not. Any thread may, and each call is one pass. */
#pragma once

#include "base/base.h"
#include "events.h"
#include "open_files.h"

/* The files that one listing keeps. */
#define MAX_OPEN_FILES 262144

struct inspection;

/* From the links of the two iterators, and the query that the first one reads. */
struct inspection *inspection_new(int threads, int open_files, struct thread_query *query);
struct inspection *inspection_ref(struct inspection *inspection);
void inspection_unref(struct inspection *inspection);
/* Call before those three go. From then on every list is empty. */
void inspection_close(struct inspection *inspection);

/* A GArray of struct raw_thread_state. Each one's serial is its tid. */
GArray *inspect_threads(struct inspection *inspection, struct thread_query query);

/* A GArray of struct open_file, for all the processes that waitwho can see. */
GArray *inspect_open_files(struct inspection *inspection);

/* Who else has a pipe, a connection or a locked file open. The kernel keeps no list, so it is dear.
 */
#pragma once

#include "capture/inspection.h"

struct file_end {
	pid_t pid;
	int descriptor;
	uint64_t inode; /* as stat gives it; 0 until it has been asked */
};

/* False if that descriptor has been closed, or stands for something else now. */
bool is_still_open(struct file_end *end);

struct other_ends {
	GArray *ends;	    /* struct file_end, one for each process and open file */
	bool is_unaccepted; /* so they are the listener's */
	bool is_hidden;	    /* there is none, though the kernel knows of one */
	bool is_never_read; /* of a pipe */
	char *peer;	    /* of a TCP connection; else NULL */
	double found_at, used_at;
};

struct file_search;

struct file_search *file_search_new(struct inspection *inspection);
void file_search_free(struct file_search *search);

/* For the searches from now on, which a profile may make more often. */
void file_search_set_pace(struct file_search *search, bool is_profiled);

struct file_query {
	pid_t pid;
	int descriptor;
	bool is_output;
	bool is_stale; /* the last answer no longer fits */
};

/* It lasts until the next call. NULL if the descriptor is closed, or the search must wait. */
struct other_ends *find_other_ends(struct file_search *search, const struct file_query *query);

/* Drops what has not been used lately. Returns false once it keeps nothing. */
bool file_search_expire(struct file_search *search);

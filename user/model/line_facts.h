/* What is known of one contended cache line over a stretch of time. Such records add up. */
#pragma once

#include "model/wait.h"

enum sharing {
	SHARING_FALSE, /* the other CPUs write other bytes of the line */
	SHARING_TRUE,
	SHARING_COUNT,
};

const char *sharing_name(enum sharing sharing);

enum line_proof {
	PROOF_PROBE = 1 << 0, /* it changed while a thread that used it stood still */
	PROOF_POLL = 1 << 1,
	PROOF_WATCHPOINT = 1 << 2,
	PROOF_PMU = 1 << 3,
	PROOF_TICK = 1 << 4, /* one found a thread about to rewrite a cache of type checks */
};

/* What lies at an address. Both are NULL if it has no name. */
struct data_place {
	char *variable;	      /* "stats", "Counters.hits", "long[]" */
	char *name;	      /* "stats.hits", "stats+0x8", "Counters.hits", "long[3]" */
	bool has_common_name; /* of a library's class, which unrelated objects share */
};

void place_clear(struct data_place *place);

struct line_field {
	struct data_place place;
	unsigned int offset; /* in the line */
	bool is_written;
	uint64_t stalled_ns;
	unsigned int size; /* of the widest access that was decoded, or 0 */
};

/* A thread that was seen to write some bytes. A watchpoint knows only the word. */
struct line_write {
	thread_id thread;
	unsigned int offset;
	unsigned int size;
};

struct line_facts {
	/* It stays when a collector moves the data, and joins the lines of one array. */
	remote_addr key;
	remote_addr address; /* of the latest line */
	GArray *fields;	     /* struct line_field, by offset */
	GArray *writes;	     /* struct line_write */
	uint64_t stalled_ns[SHARING_COUNT];
	/* The line changed hands this often in the time for which it was observed. */
	uint64_t changes;
	uint64_t observed_ns;
	unsigned int proofs;

	/* Then it stands for the caches of classes, which are its fields. */
	bool is_type_cache;
	GPtrArray *interfaces; /* sorted */
};

void line_facts_init(struct line_facts *facts, remote_addr key);
void line_facts_clear(struct line_facts *facts);

/* `more` must be the later of the two. */
void line_facts_add(struct line_facts *facts, const struct line_facts *more);

/* These copy what they keep, and drop what is past a cap. */
void line_facts_add_field(struct line_facts *facts, const struct line_field *field);
void line_facts_add_write(struct line_facts *facts, struct line_write write);
void line_facts_add_interface(struct line_facts *facts, const char *name);

/* Per process, in each table of lines. */
#define MAX_LINES 256

/* What is known of one goroutine. Its stack is read only when that is needed, and once for a wait.
 */
#pragma once

#include "runtime/go/holds.h"
#include "runtime/go/http.h"
#include "runtime/go/places.h"
#include "runtime/go/sql.h"

enum reading {
	READ_PLACE = 1 << 0,
	READ_HOLDS = 1 << 1,
	READ_LOANS = 1 << 2,
};

/* Of the channel that a goroutine sends to. */
enum sending {
	SENDS = 1 << 0,
	SENDS_WITH_OTHERS = 1 << 1,
	SENDS_TO_QUEUE = 1 << 2,   /* it has a buffer for several values */
	SENDS_TO_LIMITER = 1 << 3, /* it has a buffer, and its values are empty */
};

/* The runtime never frees a goroutine's struct, but it uses one again. */
struct goroutine {
	remote_addr address;
	uint64_t id;
	uint64_t fingerprint;
	uint64_t since; /* its wait is at least so old */
	uint8_t status;
	uint8_t readings; /* those that were made in this wait */
	bool is_lasting;  /* two looks, some time apart, have found it in this wait */

	/* The rest is from its latest reading. */
	bool is_unanswered; /* its request */
	bool awaits_timer;
	uint8_t sending;
	int descriptor; /* or -1 */
	uint64_t shape;
	struct place *place; /* may be NULL, like the next two */
	struct go_holds *holds;
	struct sql_loans *loans;
	uint64_t holds_at;  /* when `holds` was last known to be true */
	remote_addr object; /* a lock, a pool or an HTTP client's connection; or 0 */
};

/* All that reading a goroutine takes. */
struct go_reader {
	struct go_vm vm;
	struct go_sites *sites;
	struct go_code *code;
	struct places *places;
	struct hold_search *holds;
	struct http_layout http;
	struct sql_layout sql;
	GHashTable *pools; /* the addresses of those whose loans are wanted */
	uint64_t now;
	unsigned int failures; /* to find the place of a goroutine that stood still */
};

/* `vm` must be open. */
void go_reader_init(struct go_reader *reader, const char *main_package);
void go_reader_clear(struct go_reader *reader);

void goroutine_clear(struct goroutine *goroutine);

/* Notes its state. If it is another than before, it began after `unseen_since`. */
void goroutine_update(struct go_reader *reader, struct goroutine *goroutine, const struct g_copy *g,
		      uint64_t unseen_since);

/* Makes those of the `readings` that it lacks, unless it runs or the budget is spent. */
void goroutine_read(struct go_reader *reader, struct goroutine *goroutine, const struct g_copy *g,
		    unsigned int readings);

/* Both, for one goroutine. True if it has the readings now. */
bool goroutine_refresh(struct go_reader *reader, struct goroutine *goroutine,
		       unsigned int readings);

/* What it waits for at this moment: GO_NO_WAIT if it could run, or if it has not been read. */
enum go_wait goroutine_wait(const struct goroutine *goroutine);

/* What is at an address in Go code: its frames, and the size of its function's stack frame. */
#pragma once

#include "model/stack.h"
#include "runtime/go/functions.h"

struct go_sites;

struct go_site {
	const struct go_function *function;
	remote_addr address;
	uint32_t frame_bytes; /* without what the call itself put on the stack */
	GPtrArray *frames;    /* innermost first */
	uint64_t wrappers;    /* a bit for each of those that tracebacks leave out */
};

/* `main_package` may be NULL. */
struct go_sites *go_sites_new(struct go_functions *functions, const char *main_package);
void go_sites_free(struct go_sites *sites);

/* Or NULL. For a call, give an address within its instruction. It lasts until go_sites_trim. */
const struct go_site *go_site_at(struct go_sites *sites, remote_addr address);
void go_sites_trim(struct go_sites *sites);

/* About how much memory it takes. */
size_t go_frame_cost(const struct frame *frame);

/* The function of that name among its frames, or NULL. */
const struct frame *go_site_frame(const struct go_site *site, const char *function);
/* The most "own" of its frames' roles. */
enum frame_role go_site_role(const struct go_site *site);

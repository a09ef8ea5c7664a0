/* What BPF and /proc would say of a world's threads. It says only what a real kernel could. */
#pragma once

#include "resolve/resolver.h"
#include "world.h"

enum call {
	CALL_OWN, /* as the world has it */
	CALL_POLL,
	CALL_READ,
	CALL_SELECT,
};

struct habit {
	uint8_t call : 2;
	uint8_t is_seen : 1;	/* BPF saw it block, so it has a sample and the runtime's cause */
	uint8_t hands_over : 1; /* the next thread's lock */
	uint8_t moves_on : 1;	/* between the last sweep and the look at /proc */
	uint8_t is_timed : 1;
	uint8_t is_at_lock : 1; /* its futex may be a C library's lock */
	uint8_t ends : 1;	/* before the last sweep */
};

struct script {
	uint8_t has_timeline : 1;
	uint8_t wants_detail : 1;
	uint8_t maps_device : 1;
	uint8_t maps_vdso : 1;
	uint8_t is_listening : 1; /* on the socket that every descriptor is */
	uint8_t ends_in_dump : 1; /* if the runtime has only carriers */
	struct habit habits[MAX_ACTORS];
};

struct kernel {
	const struct world *world;
	struct script script;
	uint64_t started_at;
	GArray *sites; /* struct site_request: all that the resolver has taught it */
};

/* For `target.files`. */
GHashTable *kernel_files(const struct kernel *kernel);

/* Sweeps are counted from 1. It also renews the threads' files. */
struct raw_events *kernel_sweep(struct kernel *kernel, struct resolver *resolver,
				unsigned int number, bool is_last);

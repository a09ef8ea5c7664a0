/* The structs of Go's runtime and libraries, with the members that waitwho reads. */
#pragma once

#include "go_binary.h"

struct g {
	uint64_t lo, hi, panic, defer, m, sp, pc, syscallsp, syscallpc;
	uint32_t atomicstatus;
	uint8_t trackingSeq, padding[3];
	uint64_t goid, waitsince, gopc, startpc, waiting;
};

struct sudog {
	uint64_t g, next, prev, elem;
	uint32_t ticket, padding;
	uint64_t waitlink, c;
};

struct defer {
	uint64_t sp, fn, link;
};

struct channel {
	uint64_t dataqsiz;
	uint16_t elemsize, padding[3];
	uint64_t first;
};

struct pool {
	uint64_t maxOpen, numOpen, freeConn[3], connRequests[3];
};

struct connection {
	uint64_t db, ci[2];
	uint8_t inUse, padding[7];
};

struct transaction {
	uint64_t db, dc, txi;
};

struct rows {
	uint64_t rowsi, dc, releaseConn, closed;
};

struct http_connection {
	uint64_t curReq;
	uint8_t hijackedv, padding[7];
};

struct http_response {
	uint64_t conn;
	uint8_t wroteHeader, padding[7];
};

/* Gives the address of a copy in the world. */
#define NEW(type, ...)                                                                   \
	put_words(block(sizeof(struct type)), (const void *)&(struct type){__VA_ARGS__}, \
		  sizeof(struct type))

/* Adds their descriptions, and the functions through which waitwho finds those. */
void go_describe_structs(bool is_new);

/* The few locks that one path through a function takes or releases. */
#pragma once

#include "runtime/go/vm.h"

#define MAX_PATH_LOCKS 6

struct path_lock {
	remote_addr address; /* 0 if it is not known */
	bool is_read;
	bool is_in_doubt;
};

struct lock_list {
	struct path_lock locks[MAX_PATH_LOCKS];
	unsigned int count;
};

/* Their count if it is not there. */
unsigned int lock_list_find(const struct lock_list *list, struct path_lock lock);
/* The latest that may be `lock`, since the address of one of them is not known; or their count. */
unsigned int lock_list_find_alike(const struct lock_list *list, struct path_lock lock);
bool lock_list_has(const struct lock_list *list, struct path_lock lock);

/* Both leave a full list as it is, and the second one that has the lock. */
void lock_list_append(struct lock_list *list, struct path_lock lock);
void lock_list_add(struct lock_list *list, struct path_lock lock);
void lock_list_remove(struct lock_list *list, unsigned int index);

uint64_t lock_list_hash(uint64_t hash, const struct lock_list *list);

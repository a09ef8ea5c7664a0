#include "runtime/go/lock_list.h"

#include <string.h>

unsigned int lock_list_find(const struct lock_list *list, struct path_lock lock)
{
	unsigned int i = 0;

	while (i < list->count &&
	       (list->locks[i].address != lock.address || list->locks[i].is_read != lock.is_read))
		i++;
	return i;
}

bool lock_list_has(const struct lock_list *list, struct path_lock lock)
{
	return lock_list_find(list, lock) < list->count;
}

void lock_list_append(struct lock_list *list, struct path_lock lock)
{
	if (list->count < MAX_PATH_LOCKS)
		list->locks[list->count++] = lock;
}

void lock_list_add(struct lock_list *list, struct path_lock lock)
{
	if (!lock_list_has(list, lock))
		lock_list_append(list, lock);
}

void lock_list_remove(struct lock_list *list, unsigned int index)
{
	list->count--;
	memmove(&list->locks[index], &list->locks[index + 1],
		(list->count - index) * sizeof(list->locks[0]));
}

unsigned int lock_list_find_alike(const struct lock_list *list, struct path_lock lock)
{
	for (unsigned int i = list->count; i-- > 0;)
		if (!list->locks[i].address ||
		    (!lock.address && list->locks[i].is_read == lock.is_read))
			return i;
	return list->count;
}

uint64_t lock_list_hash(uint64_t hash, const struct lock_list *list)
{
	for (unsigned int i = 0; i < list->count; i++)
		hash = hash_mix(hash, list->locks[i].address << 1 | list->locks[i].is_read);
	return hash_mix(hash, list->count);
}

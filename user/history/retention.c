#include "history/retention.h"

#define DISK_BLOCK_BYTES 4096

/* In the order in which they give way, once they have more than their part. */
enum group {
	GROUP_FINDINGS,
	GROUP_LOSSES,
	GROUP_PROTECTED,
	GROUP_OTHERS,
	GROUP_COUNT,
};

/* The others always have room, or no finding would have a lead-up to protect. */
static const double PARTS[GROUP_COUNT] = {
	[GROUP_FINDINGS] = 0.125, [GROUP_LOSSES] = 0.0625, [GROUP_PROTECTED] = 0.5};

size_t stored_size(const struct stored_file *file)
{
	return (file->facts.size + DISK_BLOCK_BYTES - 1) / DISK_BLOCK_BYTES * DISK_BLOCK_BYTES;
}

static enum group group_of(const struct stored_file *file)
{
	if (file->facts.kind == FILE_RECORDING)
		return file->is_protected ? GROUP_PROTECTED : GROUP_OTHERS;
	return file->facts.kind == FILE_FINDINGS ? GROUP_FINDINGS : GROUP_LOSSES;
}

struct stored_file *next_to_drop(const GPtrArray *files, size_t most, bool only_in_memory)
{
	struct stored_file *oldest[GROUP_COUNT] = {0}, *oldest_of_all = NULL;
	size_t sizes[GROUP_COUNT] = {0}, total = 0;

	for_each_pointer(struct stored_file, file, files) {
		if (only_in_memory && !file->bytes)
			continue;
		sizes[group_of(file)] += stored_size(file);
		total += stored_size(file);
		if (file->is_current)
			continue;
		oldest[group_of(file)] = oldest[group_of(file)] ?: file;
		oldest_of_all = oldest_of_all ?: file;
	}
	if (total <= most)
		return NULL;
	for (enum group group = 0; group < GROUP_COUNT; group++)
		if (oldest[group] && (double)sizes[group] > PARTS[group] * (double)most)
			return oldest[group];
	return oldest_of_all;
}

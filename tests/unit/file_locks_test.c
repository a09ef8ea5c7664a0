#include "chains/file_locks.h"

#include "testing.h"

#define FDINFO(lock) "pos:\t0\nflags:\t02\nmnt_id:\t25\nino:\t7\nlock:\t1: " lock "\n"

static bool blocks(const char *fdinfo, struct file_lock_request request)
{
	return has_conflicting_lock(fdinfo, &request, false);
}

TEST(two_readers_never_conflict)
{
	const char *reader = FDINFO("FLOCK  ADVISORY  READ 9 fe:01:7 0 EOF");

	assert_false(blocks(reader, (struct file_lock_request){.type = FILE_LOCK_FLOCK}));
	assert_true(blocks(reader, (struct file_lock_request){.type = FILE_LOCK_FLOCK, true}));
}

TEST(flock_and_fcntl_do_not_see_each_other)
{
	assert_false(blocks(FDINFO("FLOCK  ADVISORY  WRITE 9 fe:01:7 0 EOF"),
			    (struct file_lock_request){.type = FILE_LOCK_POSIX, true}));
	assert_false(blocks(FDINFO("POSIX  ADVISORY  WRITE 9 fe:01:7 0 EOF"),
			    (struct file_lock_request){.type = FILE_LOCK_FLOCK, true}));
}

TEST(ranges_conflict_only_where_they_overlap)
{
	const char *held = FDINFO("OFDLCK ADVISORY  WRITE -1 fe:01:7 10 19");
	const struct {
		int64_t start, length;
		bool conflicts;
	} cases[] = {{0, 10, false}, {0, 11, true},   {19, 1, true}, {20, 0, false},
		     {0, 0, true},   {21, -1, false}, {21, -2, true}};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_int_equal(
			blocks(held, (struct file_lock_request){cases[i].start, cases[i].length,
								.type = FILE_LOCK_POSIX}),
			cases[i].conflicts);
}

TEST(a_process_has_its_posix_locks_in_common)
{
	const char *held = FDINFO("POSIX  ADVISORY  WRITE 9 fe:01:7 0 EOF");

	assert_false(has_conflicting_lock(
		held, &(struct file_lock_request){.type = FILE_LOCK_POSIX}, true));
	assert_true(has_conflicting_lock(held, &(struct file_lock_request){.type = FILE_LOCK_OFD},
					 true));
}

TEST(a_closed_file_and_a_cut_line_hold_nothing)
{
	assert_false(blocks(NULL, (struct file_lock_request){.is_exclusive = true}));
	assert_false(blocks(FDINFO("FLOCK  ADVISORY"),
			    (struct file_lock_request){.is_exclusive = true}));
}

#include "history/store.h"
#include "testing.h"

#define MINUTE (60 * (int64_t)G_USEC_PER_SEC)
#define FILE_BYTES 4096

static struct store *store_for(unsigned int files, double minutes)
{
	return store_open((struct store_options){NULL, 60 * minutes, files * FILE_BYTES}, NULL,
			  NULL, NULL);
}

/* One for each minute, filled with a letter: a for the first. */
static void add_recordings(struct store *store, int first, int last)
{
	for (int minute = first; minute <= last; minute++) {
		g_autofree char *bytes = g_strnfill(FILE_BYTES, (char)('a' + minute));

		store_begin_file(store, FILE_RECORDING, minute * MINUTE);
		store_append(store, FILE_RECORDING, bytes, FILE_BYTES, (minute + 1) * MINUTE - 1);
	}
}

static bool add_letter(void *letters, GBytes *bytes)
{
	g_string_append_len(letters, g_bytes_get_data(bytes, NULL), 1);
	return true;
}

static void assert_kept_and_close(struct store *store, const char *expected)
{
	g_autoptr(GString) letters = g_string_new("");

	store_read(store, FILE_RECORDING, 0, INT64_MAX, add_letter, letters);
	assert_string_equal(letters->str, expected);
	store_close(store);
}

TEST(the_stretch_around_a_finding_is_the_last_to_make_room)
{
	struct store *store = store_for(6, 100);

	add_recordings(store, 0, 2);
	store_protect(store, 2 * MINUTE, 3 * MINUTE);
	add_recordings(store, 3, 11);
	assert_kept_and_close(store, "cdijkl");
}

TEST(findings_leave_room_for_the_latest_minutes)
{
	struct store *store = store_for(6, 100);

	add_recordings(store, 0, 0);
	store_protect(store, 0, 5 * MINUTE);
	add_recordings(store, 1, 11);
	assert_kept_and_close(store, "defjkl");
}

TEST(nothing_outlives_its_time)
{
	struct store *store = store_for(100, 3);

	add_recordings(store, 0, 0);
	store_protect(store, 0, 0);
	add_recordings(store, 1, 11);
	assert_kept_and_close(store, "ijkl");
}

/* Recordings, from their bytes to every format. */
#include "engine/profile.h"
#include "fuzz.h"
#include "history/journal.h"
#include "history/losses.h"
#include "history/past.h"
#include "recording/blocks.h"
#include "report/logged_text.h"
#include "report/report.h"

static void write_every_format(const struct profile *profile, struct timeline *timeline,
			       const GString *recording)
{
	auto_verdicts struct verdicts *verdicts = profile_judge(profile);
	const struct report report = {profile_snapshot(profile), profile_findings(profile),
				      verdicts, .timeline = timeline, recording};

	timeline_finish(timeline);
	for (const struct report_format *format = report_formats(); format->name; format++) {
		g_autoptr(GString) out = g_string_new("");

		format->write(&report, out);
		g_assert_true(format->is_binary ||
			      g_utf8_validate(out->str, (gssize)out->len, NULL));
		g_assert_true(format->is_binary || !strchr(out->str, '\033'));
	}
}

static void report_on(const void *bytes, size_t size)
{
	FILE *file = fmemopen((void *)bytes, size, "r");
	struct replay *replay = replay_open(file, "input", true, NULL);

	if (replay) {
		g_autoptr(GString) copy = g_string_new("");
		const struct profile_scope scope = {.detect = &replay_start(replay)->detect,
						    timeline_new(),
						    recorder_new(copy, SIZE_MAX)};
		struct profile *profile = profile_from_replay(scope, replay);

		if (profile)
			write_every_format(profile, scope.timeline, copy);
		profile_free(profile);
		recorder_free(scope.recorder);
		timeline_free(scope.timeline);
	}
	replay_free(replay);
	fclose(file);
}

HARNESS(recording_file)
{
	report_on(input->bytes, input->size);
}

/* Each block's message, after two bytes of length. No change would get past the checksums. */
static GString *take_blocks(struct input *input, bool ends_at_empty_block)
{
	GString *file = g_string_new("");

	append_file_header(file);
	while (input->size) {
		g_autoptr(GByteArray) message = g_byte_array_sized_new(1);
		size_t size = take_number(input, 2);

		if (!size && ends_at_empty_block)
			break;
		g_byte_array_set_size(message, MIN(size, input->size));
		take(input, message->data, message->len);
		append_block(file, message);
	}
	return file;
}

HARNESS(recording_messages)
{
	g_autoptr(GString) file = take_blocks(input, false);

	report_on(file->str, file->len);
}

static void add_file(struct store *store, enum file_kind kind, const char *bytes, size_t size)
{
	store_begin_file(store, kind, 1);
	store_append(store, kind, bytes, size, 1);
}

static void check_lines(struct store *store)
{
	unsigned int left_out;
	g_autoptr(GPtrArray) entries = journal_read(store, 1, INT64_MAX, &left_out);
	g_autoptr(GString) out = g_string_new("");

	for_each_pointer(struct journal_entry, entry, entries) {
		json_auto_t *finding = json_loads(entry->line, 0, NULL);

		write_logged_finding(&(struct printer){.out = out}, finding, 4);
		journal_entry_close(entry, 1);
	}
	write_losses(store, 1, g_get_real_time(), out);
	g_assert_true(g_utf8_validate(out->str, (gssize)out->len, NULL) &&
		      !strchr(out->str, '\033'));
}

/* Lines, which serve as findings and as losses; then recordings, each ended by an empty block. */
HARNESS(history)
{
	struct store *store =
		store_open((struct store_options){NULL, 1, 1 << 30}, NULL, NULL, NULL);
	g_autofree char *lines = take_text(input);
	g_autoptr(GArray) no_pids = array_new(sizeof(pid_t), NULL);
	g_autoptr(GString) copy = g_string_new("");
	struct detect_options detect;

	detect_options_init(&detect);
	add_file(store, FILE_FINDINGS, lines, strlen(lines));
	add_file(store, FILE_LOSSES, lines, strlen(lines));
	for (int files = 0; input->size && files < 4; files++) {
		g_autoptr(GString) file = take_blocks(input, true);

		add_file(store, FILE_RECORDING, file->str, file->len);
	}

	const struct past_query query = {1, g_get_real_time(),
					 .scope = {no_pids, .detect = &detect, timeline_new(),
						   recorder_new(copy, SIZE_MAX)}};
	struct past *past = past_read(store, &query, NULL);

	if (past)
		write_every_format(past_profile(past), query.scope.timeline, copy);
	check_lines(store);
	recorder_free(query.scope.recorder);
	timeline_free(query.scope.timeline);
	past_free(past);
	detect_options_clear(&detect);
	store_close(store);
}

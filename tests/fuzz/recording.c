/* Recordings, from their bytes to every format. */
#include "engine/profile.h"
#include "fuzz.h"
#include "recording/blocks.h"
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
HARNESS(recording_messages)
{
	g_autoptr(GString) file = g_string_new("");

	append_file_header(file);
	while (input->size) {
		g_autoptr(GByteArray) message = g_byte_array_sized_new(1);
		size_t size = take_number(input, 2);

		g_byte_array_set_size(message, MIN(size, input->size));
		take(input, message->data, message->len);
		append_block(file, message);
	}
	report_on(file->str, file->len);
}

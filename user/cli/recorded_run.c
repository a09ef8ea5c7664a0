#include "cli/recorded_run.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

static bool check_not_an_output(FILE *file, const struct output_options *outputs, GError **error)
{
	struct stat own, other;

	for (guint i = 0; i < outputs->paths->len; i++) {
		const char *path = output_path(outputs, i);

		if (path && !fstat(fileno(file), &own) && !stat(path, &other) &&
		    S_ISREG(own.st_mode) && own.st_dev == other.st_dev &&
		    own.st_ino == other.st_ino)
			return fail(error, "-o: %s is the recording itself\nGive another name.",
				    path);
	}
	return true;
}

bool recorded_run_open(struct recorded_run *run, const char *path,
		       const struct output_options *outputs, GError **error)
{
	run->name = path ?: "standard input";
	if (!path && isatty(STDIN_FILENO))
		return fail(error, "standard input is a terminal\nGive a recording's name.");
	run->file = path ? fopen(path, "re") : stdin;
	if (!run->file)
		return fail(error, "cannot read %s: %s", run->name, g_strerror(errno));
	return check_not_an_output(run->file, outputs, error);
}

void recorded_run_clear(struct recorded_run *run)
{
	profile_free(run->profile);
	replay_free(run->replay);
	if (run->file)
		fclose(run->file);
}

bool recorded_run_start(struct recorded_run *run, bool keeps_events, GError **error)
{
	run->replay = replay_open(run->file, run->name, keeps_events, error);
	return run->replay;
}

struct detect_options recorded_run_options(const struct recorded_run *run,
					   const struct detect_options *given)
{
	struct detect_options options = replay_start(run->replay)->detect;

	if (given->long_wait_seconds > 0)
		options.long_wait_seconds = given->long_wait_seconds;
	options.ignored = given->ignored ?: options.ignored;
	return options;
}

bool recorded_run_replay(struct recorded_run *run, struct profile_scope scope, GError **error)
{
	run->profile = profile_from_replay(scope, run->replay);
	return run->profile ||
	       fail(error,
		    "%s %s before the end of its first second, so it has nothing to "
		    "report\nCopy it again, or make another.",
		    run->name, replay_shortfall(run->replay) ?: "ends");
}

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"

static const char USAGE[] =
	"waitwho says who made a thread wait, with no agent or restart in the target.\n"
	"\n"
	"Usage:\n"
	"  waitwho profile [OPTION...]   Watch processes for a while, and report who held them up\n"
	"  waitwho dump PID              Show every thread now, and what it waits for\n"
	"  waitwho top [TARGET]          Show who loses time now, on the whole screen\n"
	"  waitwho report FILE.waitwho   Report on a run that `profile -o FILE.waitwho` has saved\n"
	"  waitwho diff BEFORE AFTER     Compare two saved runs: what is new, worse, better or "
	"gone\n"
	"  waitwho daemon [OPTION...]    Watch all the time; log findings and serve metrics\n"
	"  waitwho findings [--since 1h] List a daemon's open and past findings\n"
	"  waitwho doctor [--pid PID]    Say what works on this machine, and how to fix the rest\n"
	"  waitwho help COMMAND          Show a command's options\n"
	"  waitwho --version\n"
	"\n"
	"Examples:\n"
	"  sudo waitwho profile --pid 4242               A process and its descendants, for 10 s\n"
	"  sudo waitwho profile -- ruby app.rb           A command, for as long as it runs\n"
	"  sudo waitwho daemon                           Every process, with metrics on port "
	"19788\n"
	"  waitwho help profile                          All the options\n";

static bool is_any(const char *word, const char *a, const char *b, const char *c)
{
	return !strcmp(word, a) || !strcmp(word, b) || !strcmp(word, c);
}

/* If it was closed, the next descriptor opened would get its number, and the messages with it. */
static void reserve_standard_error(void)
{
	if (fcntl(STDERR_FILENO, F_GETFD) >= 0)
		return;

	int null = open("/dev/null", O_WRONLY);

	if (null >= 0 && null != STDERR_FILENO) {
		dup2(null, STDERR_FILENO);
		close(null);
	}
}

static int run_command(char **arguments)
{
	static const struct {
		const char *name;
		int (*run)(char **arguments);
	} commands[] = {{"profile", run_profile},   {"dump", run_dump},	   {"top", run_top},
			{"report", run_report},	    {"diff", run_diff},	   {"daemon", run_daemon},
			{"findings", run_findings}, {"doctor", run_doctor}};
	g_autoptr(GError) error = NULL;

	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		if (!strcmp(*arguments, commands[i].name))
			return commands[i].run(arguments);
	fail(&error,
	     "unknown command: %s\nThe commands are `profile`, `dump`, `top`, `report`, `diff`, "
	     "`daemon`, `findings` and `doctor`. See `waitwho --help`.",
	     *arguments);
	return complain(EXIT_WRONG_CALL, error);
}

static bool asks_for_help(const char *word)
{
	return is_any(word, "--help", "-h", "help");
}

static bool asks_for_version(const char *word)
{
	return is_any(word, "--version", "-V", "version");
}

static int show_help(char *command)
{
	if (!command || asks_for_help(command) || asks_for_version(command))
		return fputs(USAGE, stdout) == EOF;
	return run_command((char *[]){command, "--help", NULL});
}

int main(int count, char **arguments)
{
	char *first = count > 1 ? arguments[1] : NULL;
	char *second = count > 2 ? arguments[2] : NULL;
	g_autoptr(GError) error = NULL;

	reserve_standard_error();
	if (!first)
		fail(&error, "no command given\nTry `sudo waitwho profile --pid PID`, or `waitwho "
			     "--help`.");
	else if (asks_for_help(first))
		return show_help(second);
	else if (second && asks_for_help(second))
		return show_help(first);
	else if (!asks_for_version(first))
		return run_command(arguments + 1);
	else if (second)
		fail(&error, "unexpected argument: %s\n%s takes none.", second, first);
	else
		return puts("waitwho " WAITWHO_VERSION) == EOF;
	return complain(EXIT_WRONG_CALL, error);
}

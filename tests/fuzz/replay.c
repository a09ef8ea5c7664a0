/* Runs each harness on the files in its folder of the corpus, without libFuzzer. */
#include <sanitizer/common_interface_defs.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>

#include "fuzz.h"

/* Only against a hang, so that a busy machine fails nothing. target.c counts the reads. */
#define MAX_CPU_SECONDS 10

static char *current;

const char *sanitizer_options(void) __asm__("__asan_default_options");
const char *sanitizer_options(void)
{
	return "max_allocation_size_mb=256:handle_abort=1:handle_sigtrap=1";
}

static void name_input(void)
{
	fprintf(stderr, "The input was %s\n", current ?: "none");
}

static void give_up(int number)
{
	(void)number;
	abort();
}

static unsigned int replay(const struct harness *harness, const char *corpus)
{
	g_autofree char *folder = g_build_filename(corpus, harness->name, NULL);
	g_autoptr(GDir) files = g_dir_open(folder, 0, NULL);
	unsigned int count = 0;

	for (const char *name; files && (name = g_dir_read_name(files)); count++) {
		g_autofree char *text = NULL;
		size_t size;

		current = g_build_filename(folder, name, NULL);
		if (!g_file_get_contents(current, &text, &size, NULL))
			g_error("cannot read %s", current);

		/* Without the zero that follows, which would hide a read past the end. */
		g_autofree uint8_t *bytes = g_memdup2(text, MAX(size, 1));

		setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = MAX_CPU_SECONDS},
			  NULL);
		harness_run(harness, bytes, size);
		g_clear_pointer(&current, g_free);
	}
	return count;
}

int main(int count, char **arguments)
{
	if (count != 2) {
		fprintf(stderr, "Usage: %s CORPUS\n", arguments[0]);
		return 2;
	}
	__sanitizer_set_death_callback(name_input);
	signal(SIGPROF, give_up);
	for (const struct harness *harness = harnesses; harness; harness = harness->next) {
		unsigned int inputs = replay(harness, arguments[1]);

		printf("%s: %u inputs\n", harness->name, inputs);
		if (!inputs)
			return 1;
	}
	return 0;
}

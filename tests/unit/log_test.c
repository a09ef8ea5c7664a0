#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "cli/log.h"
#include "testing.h"

#define WAITING_LINES 1024
#define SURPLUS 100

static void write_line(struct log *log, const char *text)
{
	g_autoptr(GRefString) line = g_ref_string_new(text);

	log_write(log, line);
}

static void *read_all(void *descriptor)
{
	GString *text = g_string_new("");
	char bytes[4096];

	for (ssize_t count; (count = read(*(int *)descriptor, bytes, sizeof(bytes))) > 0;)
		g_string_append_len(text, bytes, count);
	return g_string_free(text, false);
}

TEST(an_unread_log_keeps_the_latest_lines_and_counts_the_rest)
{
	int ends[2];

	assert_int_equal(pipe2(ends, O_CLOEXEC), 0);

	auto_close int reader = ends[0];
	struct log *log = log_open(ends[1]);
	/* With its newline it is more than the pipe takes, so the writer is stuck in it. */
	const char *plug = repeated("x", fcntl(ends[1], F_SETPIPE_SZ, 1));
	g_autoptr(GString) expected = g_string_append_c(g_string_new(plug), '\n');

	write_line(log, plug);
	poll(&(struct pollfd){reader, POLLIN, 0}, 1, -1);
	for (int i = 0; i < SURPLUS + WAITING_LINES; i++) {
		write_line(log, text_of("%d", i));
		if (i >= SURPLUS)
			g_string_append_printf(expected, "%d\n", i);
	}
	assert_int_equal(log_lost_lines(log), SURPLUS);

	GThread *reading = g_thread_new("reader", read_all, &reader);

	log_close(log);
	close(ends[1]);
	assert_new_text(g_thread_join(reading), expected->str);
}

/*
 * Waits that no thread will end.
 *
 *   fork       a child asks for a lock that another thread of its parent had at the fork
 *     atfork   healthy: pthread_atfork takes the lock around the fork
 *     forker   the forking thread has the lock, and keeps it in the child while another waits
 *   signal     a handler asks for the mutex that the interrupted code holds
 *     timezone the lock is the C library's own, inside localtime
 *     outside  healthy: the signal comes when the mutex is free
 *   alone      the only thread takes a mutex twice
 *   join       a thread keeps a mutex while it joins one that wants it
 *     timed    that join has a timeout
 *   once       the function that pthread_once calls asks for it again
 *   errorcheck the mutex's type
 *
 * The hang is in a child, whose pid is in a ready line that comes before the usual one.
 */
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "workload.h"

static pthread_mutex_t log_lock;
static pthread_once_t log_opened = PTHREAD_ONCE_INIT;
static sem_t lock_taken;
static int zone_pipe[2];
static pthread_t zone_reader;

// NOLINTBEGIN(bugprone-signal-handler): that is the fault
static void nothing(void)
{
}

static NAMED void write_log(void (*meanwhile)(void))
{
	pthread_mutex_lock(&log_lock);
	meanwhile();
	pthread_mutex_unlock(&log_lock);
	KEEP_FRAME();
}

static NAMED void report_progress(void)
{
	for (;;) {
		write_log(nothing);
		sleep_for(0.1);
	}
}

static void linger(void)
{
	sem_post(&lock_taken);
	sleep_for(has_word("atfork") ? 0.05 : 3600);
}

static void log_slowly(void)
{
	write_log(linger);
	sleep_for_ever();
}

static void lock_log(void)
{
	pthread_mutex_lock(&log_lock);
}

static void unlock_log(void)
{
	pthread_mutex_unlock(&log_lock);
}

static NAMED void on_timer(int number)
{
	(void)number;
	if (has_word("timezone"))
		localtime_r(&(time_t){0}, &(struct tm){0});
	else
		write_log(nothing);
	KEEP_FRAME();
}

// NOLINTEND(bugprone-signal-handler)

static void interrupt(void)
{
	raise(SIGUSR2);
}

static void interrupt_reader(void)
{
	int unread;

	while (!ioctl(zone_pipe[0], FIONREAD, &unread) && unread)
		sleep_for(0.005);
	pthread_kill(zone_reader, SIGUSR2);
}

/* The C library reads the time zone with its lock held, and this pipe brings only one byte of it.
 */
static NAMED void stamp_line(void)
{
	char path[32];

	require(!pipe(zone_pipe) && write(zone_pipe[1], "T", 1) == 1, "pipe");
	snprintf(path, sizeof(path), "/proc/self/fd/%d", zone_pipe[0]);
	setenv("TZ", path, 1);
	zone_reader = pthread_self();
	spawn("timer", interrupt_reader);
	localtime_r(&(time_t){0}, &(struct tm){0});
	KEEP_FRAME();
}

static void join_reporter(void)
{
	pthread_t reporter = spawn("reporter", report_progress);

	if (has_word("timed"))
		pthread_timedjoin_np(reporter, NULL,
				     &(struct timespec){.tv_sec = time(NULL) + 3600});
	else
		pthread_join(reporter, NULL);
}

static NAMED void open_log(void)
{
	pthread_once(&log_opened, open_log);
	KEEP_FRAME();
}

static void be_interrupted(void)
{
	signal(SIGUSR2, on_timer);
	if (has_word("timezone"))
		stamp_line();
	else if (has_word("outside"))
		interrupt();
	else
		write_log(interrupt);
}

static void run_child(void)
{
	prctl(PR_SET_NAME, "child");
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (has_word("forker")) {
		spawn("reporter", report_progress);
		sleep_for_ever();
	}
	if (has_word("fork"))
		report_progress();
	if (has_word("alone"))
		write_log(report_progress);
	/* It could still be the holder, for all that the others' waits show. */
	spawn("sleeper", sleep_for_ever);
	if (has_word("signal"))
		be_interrupted();
	else if (has_word("join"))
		write_log(join_reporter);
	else
		open_log();
	sleep_for_ever();
}

int main(int argc, char **argv)
{
	workload_init(
		argc, argv,
		"fork atfork forker signal timezone outside alone join timed once errorcheck");
	mutex_init(&log_lock);
	sem_init(&lock_taken, 0, 0);
	if (has_word("atfork"))
		pthread_atfork(lock_log, unlock_log, unlock_log);
	if (has_word("forker")) {
		lock_log();
	} else if (has_word("fork")) {
		spawn("logger", log_slowly);
		sem_wait(&lock_taken);
	}

	pid_t child = fork();

	require(child >= 0, "fork");
	if (!child)
		run_child();
	printf("ready %d\n", child);
	workload_hang(&log_lock);
}

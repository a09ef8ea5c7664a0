#include "workload.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* musl-gcc does not see the kernel's headers. */
enum {
	FUTEX_WAIT_PRIVATE = 128,
	FUTEX_WAKE_PRIVATE = 129
};

enum {
	MAX_THREADS = 64,
	GATE_SECONDS = 60,
	GRACE_SECONDS = 60
};

struct thread {
	pthread_t id;
	char name[16];
	void (*body)(void);
};

static char **arguments;
static double duration = 10;
static double deadline;
static struct thread threads[MAX_THREADS];
static int thread_count;

static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t queue_filled = PTHREAD_COND_INITIALIZER;
static int queue_length;

void require(bool ok, const char *what)
{
	if (ok)
		return;
	perror(what);
	exit(1);
}

static bool is_listed(const char *word, const char *list)
{
	while (*list) {
		size_t length = strcspn(list, " ");

		if (length == strlen(word) && !strncmp(list, word, length))
			return true;
		list += length + (list[length] == ' ');
	}
	return false;
}

void workload_init(int argc, char **argv, const char *words)
{
	arguments = argv + 1;
	for (int i = 1; i < argc; i++) {
		char *end;
		double number = strtod(argv[i], &end);

		if (!*end && number > 0) {
			duration = number;
		} else if (!is_listed(argv[i], words)) {
			fprintf(stderr, "usage: %s [WORD...] [SECONDS]\nwords: %s\n", argv[0],
				words);
			exit(2);
		}
	}
	setvbuf(stdout, NULL, _IOLBF, 0);
	/* The last resort, should a workload hang by mistake. */
	alarm(GATE_SECONDS + (unsigned int)duration + GRACE_SECONDS);
}

bool has_word(const char *word)
{
	for (char **argument = arguments; *argument; argument++) {
		if (!strcmp(*argument, word))
			return true;
	}
	return false;
}

void workload_start(void)
{
	struct timespec limit = {.tv_sec = GATE_SECONDS};
	sigset_t go;

	sigemptyset(&go);
	sigaddset(&go, SIGUSR1);
	pthread_sigmask(SIG_BLOCK, &go, NULL);
	printf("ready %d\n", getpid());
	if (getenv("WORKLOAD_GATED"))
		require(sigtimedwait(&go, NULL, &limit) == SIGUSR1, "waiting for SIGUSR1");
	deadline = now() + duration;
}

bool workload_running(void)
{
	return now() < deadline;
}

void workload_hang(const void *lock)
{
	sleep_for(0.2);
	printf("ready %d\n", getpid());
	printf("{\"blocked_at\": %.6f, \"lock_address\": \"0x%lx\"}\n", now(), (unsigned long)lock);
	sleep_for(duration);
	exit(0);
}

static double read_clock(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

double now(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

double thread_cpu_seconds(void)
{
	return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

void sleep_for(double seconds)
{
	struct timespec left = {.tv_sec = (time_t)seconds};

	left.tv_nsec = (long)((seconds - (double)left.tv_sec) * 1e9);
	while (nanosleep(&left, &left) && errno == EINTR)
		;
}

void sleep_for_ever(void)
{
	for (;;)
		sleep_for(3600);
}

void compute_for(double seconds)
{
	double end = thread_cpu_seconds() + seconds;

	while (thread_cpu_seconds() < end) {
		for (volatile int i = 0; i < 20000; i++)
			;
	}
}

void pin_to_one_cpu(void)
{
	cpu_set_t cpus;
	int last = CPU_SETSIZE - 1;

	require(!sched_getaffinity(0, sizeof(cpus), &cpus), "sched_getaffinity");
	while (!CPU_ISSET(last, &cpus))
		last--;
	CPU_ZERO(&cpus);
	CPU_SET(last, &cpus);
	require(!sched_setaffinity(0, sizeof(cpus), &cpus), "sched_setaffinity");
}

static void *thread_main(void *argument)
{
	struct thread *thread = argument;

	prctl(PR_SET_NAME, thread->name);
	thread->body();
	return NULL;
}

pthread_t spawn(const char *name, void (*body)(void))
{
	struct thread *thread = &threads[thread_count++];

	require(thread_count <= MAX_THREADS, "too many threads");
	snprintf(thread->name, sizeof(thread->name), "%s", name);
	thread->body = body;
	errno = pthread_create(&thread->id, NULL, thread_main, thread);
	require(!errno, "pthread_create");
	return thread->id;
}

void spawn_many(const char *prefix, int count, void (*body)(void))
{
	for (int i = 1; i <= count; i++) {
		char name[32];

		snprintf(name, sizeof(name), "%s-%d", prefix, i);
		spawn(name, body);
	}
}

void join_all(void)
{
	for (int i = 0; i < thread_count; i++)
		pthread_join(threads[i].id, NULL);
}

void mutex_init(pthread_mutex_t *mutex)
{
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	if (has_word("recursive"))
		pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
	if (has_word("errorcheck"))
		pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
	if (has_word("pi"))
		require(!pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT), "pi");
	if (has_word("robust"))
		require(!pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST), "robust");
	errno = pthread_mutex_init(mutex, &attributes);
	require(!errno, "pthread_mutex_init");
}

void queue_share(void)
{
	pthread_condattr_t attributes;

	pthread_condattr_init(&attributes);
	pthread_condattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_cond_init(&queue_filled, &attributes);
}

void queue_push(void)
{
	pthread_mutex_lock(&queue_lock);
	queue_length++;
	pthread_mutex_unlock(&queue_lock);
	pthread_cond_signal(&queue_filled);
}

void queue_pop(void)
{
	pthread_mutex_lock(&queue_lock);
	while (!queue_length)
		pthread_cond_wait(&queue_filled, &queue_lock);
	queue_length--;
	pthread_mutex_unlock(&queue_lock);
}

void futex_wait(int *word, int value)
{
	syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, NULL);
}

void futex_wake(int *word)
{
	syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1);
}

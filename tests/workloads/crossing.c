/*
 * A child process, the target, waits for its parent. The truth has the target's pid.
 *
 *   flock, posix, ofd   for a file lock that the parent keeps
 *   retry               for that POSIX lock, by trying and sleeping as SQLite does
 *   mutex               for a process-shared mutex that the parent's second thread keeps
 *   semaphore, sysv     for a semaphore that the parent has taken
 *   pipe, unix, tcp     to write to the parent, which does not read
 *   child               for a child of its own, while it keeps a mutex that its threads want
 *   crossed             for one file lock, while it has another that the parent wants
 *   dead                for a shared mutex whose owner has exited
 *
 * The healthy twins:
 *
 *   turns               for a file lock that the two take in turn, for 0.3 s
 *   range               for other bytes of the file than the parent's
 *   pipeline            to write to the parent, which reads slowly
 */
#include <fcntl.h>
#include <netinet/in.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

#define THREADS 3

static struct {
	pthread_mutex_t mutex;
	sem_t semaphore;
	volatile int is_taken;
} * shared;
static pthread_mutex_t own_mutex = PTHREAD_MUTEX_INITIALIZER;
static char paths[2][64];
static int ends[2], semaphores;
static char bytes[1 << 16];

static int lock_file(int which, off_t start)
{
	struct flock range = {F_WRLCK, SEEK_SET, .l_start = start, .l_len = 10};
	int file = open(paths[which], O_RDWR);

	if (has_word("retry"))
		while (fcntl(file, F_SETLK, &range))
			sleep_for(0.05);
	else if (has_word("posix") || has_word("ofd") || has_word("range"))
		require(!fcntl(file, has_word("ofd") ? F_OFD_SETLKW : F_SETLKW, &range), "fcntl");
	else
		require(!flock(file, LOCK_EX), "flock");
	return file;
}

static void take(void)
{
	if (has_word("mutex") || has_word("dead"))
		pthread_mutex_lock(&shared->mutex);
	else if (has_word("semaphore"))
		sem_wait(&shared->semaphore);
	else if (has_word("sysv"))
		semop(semaphores, &(struct sembuf){.sem_op = -1}, 1);
	else
		lock_file(0, 0);
}

static bool is_writing(void)
{
	return has_word("pipe") || has_word("unix") || has_word("tcp") || has_word("pipeline");
}

static void take_turns(off_t start)
{
	for (;;) {
		int file = lock_file(0, start);

		sleep_for(0.3);
		close(file);
		sleep_for(0.05);
	}
}

static NAMED void run_command(void)
{
	pthread_mutex_lock(&own_mutex);

	pid_t child = fork();

	if (!child)
		execlp("sleep", "sleep", "120", NULL);
	waitpid(child, NULL, 0);
	KEEP_FRAME();
}

static NAMED void wait_for_parent(void)
{
	while (is_writing())
		require(write(ends[1], bytes, sizeof(bytes) / 16) > 0, "write");
	if (has_word("turns") || has_word("range"))
		take_turns(has_word("range") ? 100 : 0);
	if (has_word("child"))
		run_command();
	take();
	KEEP_FRAME();
}

static NAMED void keep_busy(void)
{
	if (!is_writing() && !has_word("turns"))
		take();
	shared->is_taken = true;
	if (has_word("dead"))
		return;
	if (has_word("turns"))
		take_turns(0);
	for (; has_word("pipeline"); sleep_for(0.2))
		require(read(ends[0], bytes, sizeof(bytes)) > 0, "read");
	if (has_word("crossed")) {
		sleep_for(0.3);
		lock_file(1, 0);
	}
	sleep_for(120);
	KEEP_FRAME();
}

static void connect_ends(void)
{
	struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	int listener = socket(AF_INET, SOCK_STREAM, 0);

	ends[1] = socket(AF_INET, SOCK_STREAM, 0);
	require(!bind(listener, (void *)&address, sizeof(address)) && !listen(listener, 1) &&
			!getsockname(listener, (void *)&address, &(socklen_t){sizeof(address)}) &&
			!connect(ends[1], (void *)&address, sizeof(address)),
		"connect");
	ends[0] = accept(listener, NULL, NULL);
	close(listener);
}

static void share(void)
{
	pthread_mutexattr_t attributes;

	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutex_init(&shared->mutex, &attributes);
	sem_init(&shared->semaphore, true, 1);
	for (int i = 0; i < 2; i++)
		snprintf(paths[i], sizeof(paths[i]), "/proc/self/fd/%d", fileno(tmpfile()));
	if (has_word("tcp"))
		connect_ends();
	else
		require(!(has_word("unix") ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends)
					   : pipe(ends)),
			"pipe");
	if (has_word("sysv")) {
		semaphores = semget(IPC_PRIVATE, 1, 0600);
		require(!semctl(semaphores, 0, SETVAL, 1), "semctl");
	}
}

static void be_target(void)
{
	close(ends[0]);
	while (!shared->is_taken)
		sleep_for(0.01);
	if (has_word("crossed"))
		lock_file(1, 0);
	if (!has_word("crossed") && !has_word("turns"))
		spawn_many("worker", THREADS - 1, wait_for_parent);
	printf("ready %d\n{\"target\": %d}\n", getppid(), getpid());
	wait_for_parent();
}

int main(int argc, char **argv)
{
	workload_init(argc, argv,
		      "flock posix ofd retry mutex semaphore sysv pipe unix tcp child crossed dead "
		      "turns range pipeline");
	share();
	if (!fork())
		be_target();
	close(ends[1]);
	if (has_word("mutex") || has_word("dead"))
		spawn("keeper", keep_busy);
	else
		keep_busy();
	sleep_for(120);
}

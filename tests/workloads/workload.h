/*
 * What every workload shares.
 *
 *     PROGRAM [WORD...] [SECONDS]
 *
 * Words choose a variant. A workload prints "ready PID", runs for SECONDS and ends by itself.
 * Its truth is one line of JSON: at the end, or straight after the ready line if it hangs.
 * With WORKLOAD_GATED set, one that times itself starts only on SIGUSR1, so that a profiler
 * can attach first and see exactly what the workload saw.
 */
#ifndef WORKLOAD_H
#define WORKLOAD_H

#include <pthread.h>
#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Tests look for these functions by name, so they must not be inlined, cloned or merged. */
#if __has_attribute(noipa)
#define NAMED __attribute__((noipa))
#else
#define NAMED __attribute__((noinline))
#endif

/* Keeps the call before it from becoming a jump, which would drop the caller's frame. */
#define KEEP_FRAME() __asm__ volatile("")

/* Exits with status 2 on a word that is not in the space-separated list `words`. */
void workload_init(int argc, char **argv, const char *words);
bool has_word(const char *word);

/* Prints the ready line, waits at the gate if there is one, and starts the clock. */
void workload_start(void);
bool workload_running(void);

/* Lets the threads block, prints the ready line and the truth, and exits when time is up. */
__attribute__((noreturn)) void workload_hang(const void *lock);

/* Exits with a message unless `ok`. */
void require(bool ok, const char *what);

double now(void);
double thread_cpu_seconds(void);
void sleep_for(double seconds);
__attribute__((noreturn)) void sleep_for_ever(void);

/* Uses that much CPU time, however long it takes to get it. */
void compute_for(double seconds);

/* Moves the calling thread, and those it starts later, to the last CPU that it may use. */
void pin_to_one_cpu(void);

/* Starts a thread with that kernel name. */
pthread_t spawn(const char *name, void (*body)(void));

/* Starts threads named "PREFIX-1" to "PREFIX-COUNT". */
void spawn_many(const char *prefix, int count, void (*body)(void));
void join_all(void);

/* Initialises a mutex of the type that the words name: recursive, errorcheck, pi or robust. */
void mutex_init(pthread_mutex_t *mutex);

/* A work queue on a condition variable. Jobs have no content. */
void queue_push(void);
void queue_pop(void);
/* Before any use, makes the condition variable process-shared. */
void queue_share(void);

/* Raw private futex calls. */
void futex_wait(int *word, int value);
void futex_wake(int *word);

#ifdef __cplusplus
}
#endif

#endif

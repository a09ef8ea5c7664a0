/*
 * Two threads fight over a cache line. By default each counts in its own member of `stats`.
 *
 *   atomic       with atomic additions
 *   heap         in a copy on the heap
 *   true         both add to one counter
 *   reader       one only stores, and the other only reads the variable beside it
 *   interleaved  each adds to every other element of an array, in step with the other
 *   tenth        one counter takes about a tenth of each request's time
 *   mutex        both count under one mutex, whose own line they fight over
 *   debugged     all the debug registers are taken
 *   device       it maps /dev/card, which the test provides
 *   late_device  after a second they move to pages that are mapped as a driver maps its own
 *
 * The healthy twins:
 *
 *   padded       each has a line of its own; with `atomic`, an uncontended atomic
 *   read_only    both only read
 *   one_cpu      they share a CPU
 *   queue        one waits for each of the million numbers a second that the other publishes
 *   poll          one spins on a flag that the other sets 20,000 times a second
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#if __has_include(<linux/perf_event.h>)
#include <linux/bpf.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#endif

#include "workload.h"

#define BATCH 100000
#define BUCKETS 32

struct stats { // NOLINT(clang-analyzer-optin.performance.Padding): that is the point
	volatile long hits;
	volatile long misses;
	_Alignas(128) volatile long far_misses;
};

static struct stats stats;
static struct stats *volatile counted = &stats;
static _Alignas(128) volatile long requests_served;
static _Alignas(128) volatile long buckets[BUCKETS];
static _Alignas(128) struct {
	volatile long last_seen;
	volatile long limit;
} session;
static _Alignas(128) long batches;

static NAMED void count_hits(volatile long *counter)
{
	for (int i = 0; i < BATCH; i++)
		++*counter;
}

static NAMED void count_misses(volatile long *counter)
{
	for (int i = 0; i < BATCH; i++)
		++*counter;
}

static NAMED void count_atomically(volatile long *counter)
{
	for (int i = 0; i < BATCH; i++)
		__atomic_add_fetch(counter, 1, __ATOMIC_RELAXED);
}

static NAMED void count_under_lock(void)
{
	static pthread_mutex_t count_lock = PTHREAD_MUTEX_INITIALIZER;

	for (int i = 0; i < BATCH / 10; i++) {
		pthread_mutex_lock(&count_lock);
		requests_served++;
		pthread_mutex_unlock(&count_lock);
	}
}

static NAMED void touch_session(void)
{
	for (long i = 0; i < BATCH; i++)
		session.last_seen = i;
}

static NAMED long check_limit(void)
{
	long total = 0;

	for (int i = 0; i < BATCH; i++)
		total += session.limit;
	return total;
}

static NAMED void fill_buckets(int first)
{
	for (int i = 0; i < BATCH; i++)
		__atomic_add_fetch(&buckets[(first + 2 * i) % BUCKETS], 1, __ATOMIC_RELAXED);
}

static NAMED unsigned long render(unsigned long seed, long steps)
{
	while (steps--)
		seed = (seed ^ seed >> 7) * 0x9e3779b97f4a7c15UL + 1;
	return seed;
}

/* A line's cost changes as a host moves its CPUs, so each batch nudges the work toward 9 in 10. */
static NAMED void serve(volatile long *counter)
{
	static _Thread_local double steps = 500;
	const int requests = 1000, uncounted = 100;
	double started_at = now();

	for (int i = 0; i < uncounted; i++)
		render(i, (long)steps);

	double work = (now() - started_at) * requests / uncounted;

	started_at = now();
	for (int i = 0; i < requests; i++) {
		render(i, (long)steps);
		__atomic_add_fetch(counter, 1, __ATOMIC_RELAXED);
	}
	steps *= work < 0.9 * (now() - started_at) ? 1.005 : 0.995;
}

static NAMED void publish(double interval)
{
	for (int i = 0; i < 100; i++) {
		for (double next = now() + interval; now() < next;)
			;
		session.limit++;
	}
}

static NAMED void consume(void)
{
	long seen = session.limit;

	for (int i = 0; i < BATCH; i++)
		if (session.limit != seen)
			seen = (long)render(seen, 0) + 1;
}

static void take_debug_registers(void)
{
#if __has_include(<linux/perf_event.h>)
	static long unused[4];

	for (int i = 0; i < 4; i++) {
		struct perf_event_attr watch = {.size = sizeof(watch),
						.type = PERF_TYPE_BREAKPOINT,
						.bp_type = HW_BREAKPOINT_W,
						.bp_addr = (unsigned long)&unused[i],
						.bp_len = HW_BREAKPOINT_LEN_8,
						.exclude_kernel = 1};

		require(syscall(SYS_perf_event_open, &watch, 0, -1, -1, 0) >= 0, "a watchpoint");
	}
#endif
}

/* A BPF array is the one such mapping that every machine has, and no path gives it away. */
static void move_to_device(void)
{
#if __has_include(<linux/perf_event.h>)
	union bpf_attr array = {.map_type = BPF_MAP_TYPE_ARRAY,
				.key_size = sizeof(int),
				.value_size = sizeof(struct stats),
				.max_entries = 1,
				.map_flags = BPF_F_MMAPABLE};
	void *pages = mmap(NULL, sizeof(struct stats), PROT_READ | PROT_WRITE, MAP_SHARED,
			   (int)syscall(SYS_bpf, BPF_MAP_CREATE, &array, sizeof(array)), 0);

	require(pages != MAP_FAILED, "a BPF array");
	sleep_for(1);
	counted = pages;
	printf("{\"device\": \"%p\"}\n", pages);
	fflush(stdout);
#endif
}

static void run_batch(bool is_first)
{
	volatile long *own = is_first		  ? &counted->hits
			     : has_word("padded") ? &counted->far_misses
						  : &counted->misses;

	if (has_word("tenth"))
		serve(has_word("padded") ? own : &requests_served);
	else if (has_word("true"))
		count_atomically(&requests_served);
	else if (has_word("mutex"))
		count_under_lock();
	else if (has_word("atomic"))
		count_atomically(own);
	else if (has_word("interleaved"))
		fill_buckets(is_first);
	else if (has_word("reader") && is_first)
		touch_session();
	else if (has_word("poll") && is_first)
		publish(50e-6);
	else if (has_word("queue") && is_first)
		publish(1e-6);
	else if (has_word("queue"))
		consume();
	else if (has_word("reader") || has_word("poll") || has_word("read_only"))
		check_limit();
	else
		(is_first ? count_hits : count_misses)(own);
	KEEP_FRAME();
}

static void work(bool is_first)
{
	long done = 0;

	if (has_word("debugged"))
		take_debug_registers();
	for (; workload_running(); done++)
		run_batch(is_first);
	__atomic_add_fetch(&batches, done, __ATOMIC_RELAXED);
}

static void work_first(void)
{
	work(true);
}

static void work_second(void)
{
	work(false);
}

int main(int argc, char **argv)
{
	workload_init(argc, argv,
		      "atomic heap true reader interleaved tenth mutex debugged device late_device "
		      "padded read_only "
		      "one_cpu queue poll");
	if (has_word("heap"))
		counted = aligned_alloc(_Alignof(struct stats), sizeof(*counted));
	if (has_word("one_cpu"))
		pin_to_one_cpu();
	if (has_word("device"))
		require(mmap(NULL, 1, PROT_READ, MAP_SHARED, open("/dev/card", O_RDONLY), 0) !=
				MAP_FAILED,
			"/dev/card");
	workload_start();
	spawn("first", work_first);
	spawn("second", work_second);
	if (has_word("late_device"))
		move_to_device();
	join_all();
	printf("{\"batches\": %ld}\n", batches);
	return 0;
}

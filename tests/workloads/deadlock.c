/*
 * Two threads take two mutexes in opposite orders.
 *
 *   self                   one thread takes one mutex twice
 *   bystanders             three more threads queue behind the cycle
 *   joins                  three threads each join the next, and no lock is involved
 *   later                  the two start when the gate opens
 *   healthy                both keep to one order
 *   recursive, errorcheck  the mutexes' type
 */
#include "workload.h"

static pthread_mutex_t account_lock;
static pthread_mutex_t journal_lock;
static pthread_barrier_t both_hold_one;

static NAMED void transfer(void)
{
	pthread_mutex_lock(&account_lock);
	pthread_barrier_wait(&both_hold_one);
	pthread_mutex_lock(&journal_lock);
	KEEP_FRAME();
}

static NAMED void audit(void)
{
	pthread_mutex_lock(&journal_lock);
	pthread_barrier_wait(&both_hold_one);
	pthread_mutex_lock(&account_lock);
	KEEP_FRAME();
}

static NAMED void lock_twice(void)
{
	pthread_mutex_lock(&account_lock);
	pthread_mutex_lock(&account_lock);
	KEEP_FRAME();
}

static NAMED void read_balance(void)
{
	pthread_mutex_lock(&account_lock);
	KEEP_FRAME();
}

static pthread_t joiners[3];
static pthread_barrier_t all_started;

static NAMED void join_next(void)
{
	pthread_barrier_wait(&all_started);
	for (int i = 0; i < 3; i++)
		if (pthread_equal(joiners[i], pthread_self()))
			pthread_join(joiners[(i + 1) % 3], NULL);
	KEEP_FRAME();
}

static NAMED void keep_order(void)
{
	for (;;) {
		pthread_mutex_lock(&account_lock);
		pthread_mutex_lock(&journal_lock);
		pthread_mutex_unlock(&journal_lock);
		pthread_mutex_unlock(&account_lock);
		sleep_for(0.050);
	}
}

int main(int argc, char **argv)
{
	workload_init(argc, argv, "self later joins bystanders healthy recursive errorcheck");
	mutex_init(&account_lock);
	mutex_init(&journal_lock);
	pthread_barrier_init(&both_hold_one, NULL, 2);

	if (has_word("later"))
		workload_start();
	if (has_word("healthy")) {
		spawn_many("worker", 2, keep_order);
	} else if (has_word("joins")) {
		pthread_barrier_init(&all_started, NULL, 4);
		for (int i = 0; i < 3; i++)
			joiners[i] = spawn("joiner", join_next);
		pthread_barrier_wait(&all_started);
	} else if (has_word("self")) {
		spawn("twice", lock_twice);
	} else {
		spawn("transfer", transfer);
		spawn("audit", audit);
	}
	if (has_word("bystanders")) {
		sleep_for(0.2);
		spawn_many("bystander", 3, read_balance);
	}
	workload_hang(&account_lock);
}

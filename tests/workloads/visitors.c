/*
 * A thread for each request, thousands a second. Each takes `table_lock` once, in `update_table`,
 * and no other code does.
 */
#include <stdatomic.h>
#include <stdio.h>

#include "workload.h"

enum {
	MAX_VISITORS = 20
};

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int visitors;

static NAMED void update_table(void)
{
	pthread_mutex_lock(&table_lock);
	sleep_for(0.0001);
	pthread_mutex_unlock(&table_lock);
	KEEP_FRAME();
}

static void *visit(void *unused)
{
	update_table();
	visitors--;
	return unused;
}

int main(int argc, char **argv)
{
	pthread_attr_t brief;
	long made = 0;

	workload_init(argc, argv, "");
	pthread_attr_init(&brief);
	pthread_attr_setstacksize(&brief, 64 << 10);
	pthread_attr_setdetachstate(&brief, PTHREAD_CREATE_DETACHED);
	workload_start();
	for (pthread_t thread; workload_running(); sleep_for(0.00005)) {
		if (visitors >= MAX_VISITORS)
			continue;
		visitors++;
		made++;
		require(!pthread_create(&thread, &brief, visit, NULL), "pthread_create");
	}
	printf("{\"made\": %ld}\n", made);
	return 0;
}

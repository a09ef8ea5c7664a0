#include "process/cpu_load.h"
#include "testing.h"

static double busy_of(struct cpu_load *load, int first, int last)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	for (int cpu = first; cpu <= last; cpu++)
		CPU_SET(cpu, &cpus);
	return cpu_load_of(load, &cpus);
}

TEST(a_cpu_is_busy_for_as_long_as_it_is_neither_idle_nor_waiting_for_a_disk)
{
	struct cpu_load *load = scoped(cpu_load_new(), cpu_load_free);
	/* In the future, so that no reading of this machine's is due. */
	double start = monotonic_seconds() + 3600;

	cpu_load_update(load, "cpu  9 9 9 9 9\ncpu0 1 0 1 500 10 0\ncpu10 1 0 1 700 0 0\n", start);
	assert_near(busy_of(load, 0, 10), 0);
	cpu_load_update(load,
			"cpu  9 9 9 9 9\ncpu0 1 0 1 600 60 0\ncpu10 1 0 1 700 0 0\n"
			"cpu99999 1 1 1 1 1\ncpu3\nintr 5 5 5 5 5 5\n",
			start + 2);
	assert_near(busy_of(load, 0, 0), 0.25);
	assert_near(busy_of(load, 0, 10), 1.25);
}

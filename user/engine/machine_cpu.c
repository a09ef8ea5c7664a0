#include "engine/machine_cpu.h"

#include <unistd.h>

/* The kernel counts in hundredths of a second. */
static const double MIN_SECONDS = 0.1;

double machine_cpus_in_use(struct machine_cpu *last)
{
	/* Unlike /proc/stat, this is short on a machine of any size. */
	g_autofree char *uptime = read_text_file("/proc", "uptime");
	double idle_seconds = number_after(uptime, " ");
	const struct machine_cpu before = *last;

	*last = (struct machine_cpu){monotonic_seconds(), idle_seconds + process_cpu_seconds()};

	double seconds = last->read_at - before.read_at;

	if (before.read_at <= 0 || idle_seconds <= 0 || seconds < MIN_SECONDS)
		return 0;

	double cpus = (double)sysconf(_SC_NPROCESSORS_ONLN);

	return CLAMP(cpus - (last->spare_seconds - before.spare_seconds) / seconds, 0, cpus);
}

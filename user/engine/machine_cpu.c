#include "engine/machine_cpu.h"

#include <unistd.h>

/* The kernel counts in hundredths of a second. */
static const double MIN_SECONDS = 0.1;

void machine_cpu_start(struct machine_cpu *last)
{
	/* Unlike /proc/stat, this is short on a machine of any size. */
	g_autofree char *uptime = read_text_file("/proc", "uptime");
	double idle_seconds = number_after(uptime, " ");

	*last = (struct machine_cpu){monotonic_seconds(),
				     idle_seconds > 0 ? idle_seconds + process_cpu_seconds() : 0};
}

void note_machine_cpu(struct machine_cpu *last, bool is_whole_node, struct snapshot *interval)
{
	const struct machine_cpu before = *last;

	machine_cpu_start(last);

	double seconds = last->read_at - before.read_at, watched_seconds = 0;

	if (before.spare_seconds <= 0 || last->spare_seconds <= 0 || seconds < MIN_SECONDS)
		return;

	double cpus = (double)sysconf(_SC_NPROCESSORS_ONLN);
	double spare_cpus = (last->spare_seconds - before.spare_seconds) / seconds;

	interval->machine_cpu_seconds =
		CLAMP(cpus - spare_cpus, 0, cpus) * interval->duration_seconds;
	for_each_pointer(const struct process_snapshot, process, interval->processes)
		watched_seconds += process->running_seconds;
	if (is_whole_node)
		interval->unwatched_cpu_seconds =
			MAX(interval->machine_cpu_seconds - watched_seconds, 0);
}

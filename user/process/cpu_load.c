#include "process/cpu_load.h"

#include <string.h>
#include <unistd.h>

/* The kernel counts in hundredths of a second, and the file is long on a large machine. */
static const double MIN_GAP_SECONDS = 0.2;
/* Of a line of /proc/stat, from 0. Waiting for a disk is idle time too. */
#define IDLE_COLUMN 4
#define IOWAIT_COLUMN 5

struct cpu_load {
	GMutex lock;
	double read_at;
	double idle_seconds[CPU_SETSIZE];
	double busy_shares[CPU_SETSIZE];
};

struct cpu_load *cpu_load_new(void)
{
	return g_new0(struct cpu_load, 1);
}

void cpu_load_free(struct cpu_load *load)
{
	g_mutex_clear(&load->lock);
	g_free(load);
}

static void update_cpu(struct cpu_load *load, const char *line, double now)
{
	g_auto(GStrv) columns = g_strsplit(line, " ", IOWAIT_COLUMN + 2);
	size_t cpu = (size_t)number_after(line, "cpu");

	if (cpu >= CPU_SETSIZE || g_strv_length(columns) <= IOWAIT_COLUMN)
		return;

	double idle_seconds = (number_after(columns[IDLE_COLUMN], "") +
			       number_after(columns[IOWAIT_COLUMN], "")) /
			      (double)sysconf(_SC_CLK_TCK);

	if (load->read_at > 0)
		load->busy_shares[cpu] = CLAMP(
			1 - (idle_seconds - load->idle_seconds[cpu]) / (now - load->read_at), 0, 1);
	load->idle_seconds[cpu] = idle_seconds;
}

void cpu_load_update(struct cpu_load *load, const char *stat, double now)
{
	g_auto(GStrv) lines = g_strsplit(stat, "\n", 0);

	for (char **line = lines; *line; line++)
		if (g_str_has_prefix(*line, "cpu") && g_ascii_isdigit((*line)[strlen("cpu")]))
			update_cpu(load, *line, now);
	load->read_at = now;
}

double cpu_load_of(struct cpu_load *load, const cpu_set_t *cpus)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&load->lock);
	double busy = 0;

	if (monotonic_seconds() >= load->read_at + MIN_GAP_SECONDS) {
		g_autofree char *stat = read_text_file("/proc", "stat");

		if (stat)
			cpu_load_update(load, stat, monotonic_seconds());
	}
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		busy += CPU_ISSET(cpu, cpus) ? load->busy_shares[cpu] : 0;
	return busy;
}

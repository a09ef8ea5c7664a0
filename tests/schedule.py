"""Runs commands side by side, as many at once as the machine has CPUs for."""
import dataclasses
import math
import os
import subprocess
import tempfile
import time

# Each job begins by starting its programs, so those bursts are kept apart.
SECONDS_BETWEEN_STARTS = 0.5


@dataclasses.dataclass(eq=False)
class Job:
    name: str
    command: list
    # With infinity, it runs alone.
    cpus: float
    env: dict = dataclasses.field(default_factory=dict)
    # What it printed, once it has ended.
    output: str = ""


class Running:
    def __init__(self, job):
        self.job = job
        self.output = tempfile.TemporaryFile()
        self.usage = None
        self.began = time.monotonic()
        self.process = subprocess.Popen(job.command, env={**os.environ, **job.env},
                                        stdin=subprocess.DEVNULL, stdout=self.output,
                                        stderr=subprocess.STDOUT)

    def has_ended(self):
        pid, status, self.usage = os.wait4(self.process.pid, os.WNOHANG)
        if pid:
            self.process.returncode = os.waitstatus_to_exitcode(status)
        return pid != 0

    def print_result(self):
        """All at once, so that two jobs' lines do not mix. The caller prints a failure's."""
        with self.output:
            self.output.seek(0)
            self.job.output = self.output.read().decode(errors="replace")
        print(f"{self.job.name}: {time.monotonic() - self.began:.0f} s, "
              f"{self.usage.ru_utime + self.usage.ru_stime:.0f} s of CPU",
              "did not pass\n" if self.process.returncode else self.job.output, sep="\n", end="",
              flush=True)


def fits(job, running):
    needed = job.cpus + sum(other.job.cpus for other in running)
    return not running or round(needed, 2) <= len(os.sched_getaffinity(0))


def run_all(jobs):
    """Returns those that failed.

    Those that run alone come first, then those that only wait, then the others, largest first.
    """
    waiting = sorted(jobs, key=lambda job: (job.cpus != math.inf, job.cpus != 0, -job.cpus))
    running, failed = [], []
    while waiting or running:
        for ended in [each for each in running if each.has_ended()]:
            running.remove(ended)
            ended.print_result()
            if ended.process.returncode != 0:
                failed.append(ended.job)
        job = next((job for job in waiting if fits(job, running)), None)
        if job:
            waiting.remove(job)
            running.append(Running(job))
        time.sleep(SECONDS_BETWEEN_STARTS if job else 0.05)
    return failed

#!/usr/bin/python3
"""Measures what waitwho does to the run-queue delay of 10,000 threads that mostly sleep.

Exits 1 if a figure misses its goal, and 2 if it could not measure.
"""
import contextlib
import os
import statistics
import sys
import time
from pathlib import Path

import server_cost
from common import judge
from handoff import attached

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))

from harness import Lab, command_for  # noqa: E402

THREADS = 10000
MAX_RATIO = 1.5
SETTLING_SECONDS = 3


def delay_seconds(pid):
    """Read at the lowest priority, or the reading itself would delay the threads."""
    os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    nanoseconds = sum(int((task / "schedstat").read_text().split()[1])
                      for task in Path(f"/proc/{pid}/task").iterdir())
    os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
    return nanoseconds / 1e9


def measure(pid, command, seconds):
    with attached([*command, "--pid", str(pid)]) if command else contextlib.nullcontext():
        time.sleep(SETTLING_SECONDS if command else 0)
        before = delay_seconds(pid)
        time.sleep(seconds)
        return delay_seconds(pid) - before


def main():
    arguments = server_cost.start(__doc__)
    commands = {"Nothing": None,
                "The daemon": [arguments.waitwho, "daemon", "--listen", "127.0.0.1:0"],
                "A profile": [arguments.waitwho, "profile", "--duration", "10m"]}
    with Lab() as lab:
        pid = lab.launch(["env", f"SLEEPERS={THREADS}",
                          *command_for("glibc/sleepers timers", 3600)]).wait_ready().pid
        rounds = [{name: measure(pid, command, arguments.seconds)
                   for name, command in commands.items()} for _ in range(arguments.rounds)]
    delays = {name: [each[name] for each in rounds] for name in commands}
    alone = delays.pop("Nothing")
    print(f"\nThe run-queue delay of {THREADS} sleeping threads, over the "
          f"{1000 * statistics.median(alone) / arguments.seconds:.0f} ms a second that it is alone")
    verdicts = [judge(f"{name} (best {min(watched) / min(alone):.1f})",
                      statistics.median(watched) / statistics.median(alone), MAX_RATIO, "times")
                for name, watched in delays.items()]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())

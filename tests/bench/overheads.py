#!/usr/bin/python3
"""Measures what a process that is not watched pays, and how long `profile` takes to start and end.

Exits 1 if a figure misses its goal, and 2 if it could not measure.
"""
import json
import os
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path

import server_cost
from common import TIMEOUT, judge, running, watching
from handoff import has_attached

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))

from harness import Lab  # noqa: E402

MAX_SWITCH_NS = 50
MAX_DELAY_MS = 500
ROUNDS = 7


def nanoseconds_per_switch(lab, daemon):
    """Of both programs that run at a wake-up and a switch: waitwho's, and the empty ones."""
    storm = lab.start("glibc/handoff")

    def counters():
        return (server_cost.bpf_seconds(daemon.pid), server_cost.bpf_seconds(os.getpid()),
                server_cost.sum_of("ctxt_switches",
                                   Path(f"/proc/{storm.pid}/task").glob("*/status")))

    before = counters()
    time.sleep(1)
    own, empty, switches = (now - then for now, then in zip(counters(), before))
    lab.kill(storm.process)
    return 1e9 * own / switches, 1e9 * empty / switches


def delays(waitwho, pid):
    """The milliseconds before the watching began, and from Ctrl-C to the whole report."""
    began = time.monotonic()
    with running([waitwho, "profile", "--format", "json", "--pid", str(pid)],
                 stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as profiler:
        while profiler.poll() is None and not has_attached(profiler.pid):
            time.sleep(0.02)
        time.sleep(2)
        interrupted = time.monotonic()
        profiler.send_signal(signal.SIGINT)
        report = json.loads(profiler.communicate(timeout=TIMEOUT)[0])
    return (1000 * (interrupted - began - report["duration_seconds"]),
            1000 * (time.monotonic() - interrupted))


def show(title, values, limit, unit):
    return judge(f"{title} (best {min(values):.0f})", statistics.median(values), limit, unit)


def main():
    waitwho = server_cost.start(__doc__).waitwho
    with Lab() as lab:
        with watching(waitwho, [lab.start("glibc/idle").pid]) as (daemon, _), \
                server_cost.empty_programs():
            switches = [nanoseconds_per_switch(lab, daemon) for _ in range(ROUNDS)]
        convoy = lab.start("ruby/convoy")
        starts, ends = zip(*(delays(waitwho, convoy.pid) for _ in range(ROUNDS)))
    print("\nA context switch that is not watched, and a profile's start and end: medians")
    print("  The kernel times waitwho at {:.0f} ns a switch, and empty programs at {:.0f}".format(
        *map(statistics.median, zip(*switches))))
    verdicts = [show("Switch", [own - empty for own, empty in switches], MAX_SWITCH_NS, "ns"),
                show("Start", starts, MAX_DELAY_MS, "ms"), show("End", ends, MAX_DELAY_MS, "ms")]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())

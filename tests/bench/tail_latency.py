#!/usr/bin/python3
"""Measures what each probe does to the slowest of a program's requests.

Exits 1 if a figure misses its goal, and 2 if it could not measure.
"""
import json
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path

from common import TIMEOUT, fail, judge, running

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))

from harness import Lab  # noqa: E402

MAX_RATIO = 1.2
ROUNDS = 7
SECONDS = 4
# The workload, the probe that it arms, and the options that it needs.
CASES = {
    "the scheduler, the tick and the futex probe": ("glibc/tail locks", "futex", []),
    "the same, for nothing but system calls": ("glibc/tail calls", "sched", []),
    "the lock probe": ("ruby/tail", "rb_mutex_lock", []),
    "the line probe and watchpoints": ("glibc/tail lines", "line_probe", []),
    "the heap walk": ("ruby/tail", "heap_walk", ["--heap-walk", "on"]),
}


def latency(workload):
    workload.open_gate()
    return workload.read_truth()["p999"]


def alone(name):
    with Lab() as lab:
        return latency(lab.start(name, SECONDS, gated=True))


def watched(waitwho, name, options):
    """Returns the probes that gave data too."""
    with Lab() as lab:
        workload = lab.start(name, SECONDS, gated=True)
        with running([waitwho, "profile", "--format", "json", "-d", "1m", "--pid",
                      str(workload.pid), *options], stdout=subprocess.PIPE) as profiler:
            time.sleep(1)
            seconds = latency(workload)
            profiler.send_signal(signal.SIGINT)
            return seconds, json.loads(profiler.communicate(timeout=TIMEOUT)[0])[
                "processes"][0]["probes"]


def main():
    waitwho = sys.argv[1]
    verdicts = []
    for title, (name, probe, options) in CASES.items():
        rounds = [(alone(name), *watched(waitwho, name, options)) for _ in range(ROUNDS)]
        without, under, probes = zip(*rounds)
        if not any(probe in armed for armed in probes):
            fail(f"{name} did not arm {probe}")
        before, after = statistics.median(without), statistics.median(under)
        print(f"\nThe p99.9 of a request under {title}: {1e6 * before:.0f} µs without, "
              f"{1e6 * after:.0f} µs with")
        verdicts.append(judge("Ratio", after / before, MAX_RATIO, "times"))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())

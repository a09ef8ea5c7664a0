#!/usr/bin/python3
"""Measures the daemon on 10,000 threads behind a deadlock, and on a tenth of them.

Exits 1 if a figure misses its goal, and 2 if it could not measure.
"""
import json
import sys
import time
from pathlib import Path

import server_cost
from common import fail, get, judge, watching

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))

from harness import Lab, command_for  # noqa: E402

THREADS = 10000
SHAPES = {"one lock": "glibc/pile_up", "a chain of locks": "glibc/pile_up chain",
          "locks with no owner": "musl/pile_up chain"}
SETTLING_SECONDS = 8
SECONDS = 15
DEFAULT_BUDGET_PERCENT = 10


def measure(waitwho, workload, threads):
    """Returns the percentage of a core."""
    with Lab() as lab:
        command = ["env", f"THREADS={threads}", *command_for(workload)]
        with watching(waitwho, [lab.launch(command).wait_ready().pid]) as (daemon, address):
            time.sleep(SETTLING_SECONDS)
            before = server_cost.cpu_seconds(daemon.pid)
            time.sleep(SECONDS)
            used = server_cost.cpu_seconds(daemon.pid) - before
            if not json.loads(get(f"{address}/overview")[0])["findings"]:
                fail("the daemon did not find the hang")
            return 100 * used / SECONDS


def main():
    arguments = server_cost.start(__doc__)
    verdicts = []
    for shape, workload in SHAPES.items():
        few, many = (measure(arguments.waitwho, workload, threads)
                     for threads in (THREADS // 10, THREADS))
        print(f"\nThe daemon on {THREADS} threads behind a deadlock, on {shape}")
        verdicts += [judge("CPU", many, DEFAULT_BUDGET_PERCENT, "% of a core"),
                     judge("Growth of the CPU", many / few, 10, "times")]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())

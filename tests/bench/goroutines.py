#!/usr/bin/python3
"""Measures what a healthy Go process with 10,000 goroutines costs the daemon, and one with 100,000.

Each figure is the daemon's CPU time, less what it takes to watch a sleeping C program in the same
round. Exits 1 if a figure misses its goal, and 2 if it could not measure.
"""
import statistics
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import server_cost
from common import fail, get, judge, memory_mib, watching

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))

from harness import Lab  # noqa: E402

WORKLOADS = ["glibc/sleepers", "go/scenes idle 10000", "go/scenes idle 100000"]
# By then each goroutine's stack has been read, which happens once.
WARM_UP_SECONDS = 90
LONGEST_CENSUS_GAP_SECONDS = 30
MAX_CORE_PERCENT = 0.05
MAX_GROWTH = 10


def shares(daemons, seconds):
    before = [server_cost.cpu_seconds(daemon.pid) for daemon in daemons]
    time.sleep(seconds)
    return [100 * (server_cost.cpu_seconds(daemon.pid) - start) / seconds
            for daemon, start in zip(daemons, before)]


def main():
    arguments = server_cost.start(__doc__)
    with Lab() as lab, ExitStack() as stack:
        daemons, addresses = zip(*(
            stack.enter_context(watching(arguments.waitwho, [lab.start(name, 3600).pid]))
            for name in WORKLOADS))
        time.sleep(WARM_UP_SECONDS)
        rounds = [shares(daemons, max(arguments.seconds, LONGEST_CENSUS_GAP_SECONDS))
                  for _ in range(arguments.rounds)]
        if not all(b'analysis="full"} 1' in get(f"{address}/metrics")[0] for address in addresses):
            fail("a daemon does not read its workload")
        memory = [memory_mib(daemon.pid, "VmHWM") for daemon in daemons]
    few, many = (statistics.median(each[i] - each[0] for each in rounds) for i in (1, 2))
    print(f"\nThe daemon on goroutines. Alone it takes "
          f"{statistics.median(each[0] for each in rounds):.3f}% of a core.")
    print("  Its peak memory, alone and with each:", *(f"{mib:.0f} MiB" for mib in memory))
    verdicts = [judge("10,000", 100 * few, 100 * MAX_CORE_PERCENT, "hundredths of a percent"),
                judge("100,000", 100 * many, 100 * MAX_GROWTH * MAX_CORE_PERCENT,
                      "hundredths of a percent")]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())

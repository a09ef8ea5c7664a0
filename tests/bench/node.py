#!/usr/bin/python3
"""Measures the daemon on 200 processes with 5,000 threads, and on a tenth of the threads.

Exits 1 if a figure misses its goal, and 2 if it could not measure.
"""
import re
import statistics
import sys
import time
from pathlib import Path

import server_cost
from common import fail, get, judge, memory_mib, watching

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))

from harness import Lab, command_for  # noqa: E402

PROCESSES = 200
THREADS = 5000
MANAGED = {"ruby/idle loaded": 20, "java/Idle -Xmx32m trickle": 2}
LONGEST_BACKOFF_SECONDS = 30
MAX_CORE_PERCENT = 0.5
MAX_RESIDENT_MIB = 64
MAX_MAPS_MIB = 32


def count_threads(pids):
    return sum(len(list(Path(f"/proc/{pid}/task").iterdir())) for pid in pids)


def start(lab, threads):
    pids = [lab.start(name, 3600).pid for name, count in MANAGED.items() for _ in range(count)]
    left = threads - count_threads(pids)
    for others in range(PROCESSES - len(pids), 0, -1):
        share = max(left // others, 1)
        command = ["env", f"SLEEPERS={share}", *command_for("glibc/sleepers", 3600)]
        pids.append(lab.launch(command).wait_ready().pid)
        left -= share
    return pids


def measure(arguments, threads):
    """Returns the threads, the percentage of a core, and the MiB resident and in maps."""
    with Lab() as lab:
        pids = start(lab, threads)
        with watching(arguments.waitwho, pids) as (daemon, address):
            time.sleep(server_cost.WARM_UP_SECONDS)
            shares = []
            for _ in range(arguments.rounds):
                before = [server_cost.cpu_seconds(daemon.pid), time.monotonic()]
                time.sleep(max(arguments.seconds, LONGEST_BACKOFF_SECONDS))
                scrape = get(f"{address}/metrics")[0].decode()
                shares.append(100 * (server_cost.cpu_seconds(daemon.pid) - before[0])
                              / (time.monotonic() - before[1]))
            read = re.findall(r'^waitwho_processes\{.*analysis="full"\} (\d+)$', scrape, re.M)
            if sum(map(int, read)) != PROCESSES:
                fail("the daemon does not read every workload")
            maps = server_cost.sum_of(r"map_flags:[^\0]*?memlock",
                                      Path(f"/proc/{daemon.pid}/fdinfo").iterdir())
            print(f"{threads} threads, in each round:", *(f"{share:.2f}%" for share in shares))
            return (count_threads(pids), statistics.median(shares),
                    memory_mib(daemon.pid, "VmHWM"), maps / 2**20)


def main():
    arguments = server_cost.start(__doc__)
    few, many = (measure(arguments, threads) for threads in (THREADS // 10, THREADS))
    growth = many[0] / few[0]
    print(f"\nThe daemon on {PROCESSES} processes with {many[0]} threads, and with {few[0]}")
    verdicts = [judge("CPU", many[1], MAX_CORE_PERCENT, "% of a core"),
                judge("Peak resident memory", many[2], MAX_RESIDENT_MIB, "MiB"),
                judge("BPF maps", many[3], MAX_MAPS_MIB, "MiB"),
                judge("Growth of the CPU", many[1] / few[1], round(growth, 1), "times"),
                judge("Growth of the memory", many[2] / few[2], round(growth, 1), "times")]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())

#!/usr/bin/python3
"""Measures the daemon on 200 processes with 5,000 threads, and how its cost grows with either.

Exits 1 if a figure misses its goal, and 2 if it could not measure.
"""
import re
import resource
import statistics
import sys
import time
from pathlib import Path

import server_cost
from common import fail, get, judge, memory_mib, watching

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))

import rusts  # noqa: E402
from harness import Lab, command_for  # noqa: E402

PROCESSES = 200
THREADS = 5000
MANAGED = {"ruby/idle loaded": 16, "python/idle threads loaded": 6, "java/Idle -Xmx32m trickle": 2,
           "go/scenes idle 100": 6, rusts.workload("release/locks idle"): 2}
LONGEST_BACKOFF_SECONDS = 30
# By then each Go process has had its one search for a lock's holder.
WARM_UP_SECONDS = 40
MAX_CORE_PERCENT = 0.5
MAX_RESIDENT_MIB = 64
MAX_MAPS_MIB = 32
# For the sizes that are worked out: a node of this many CPUs has the processes and threads above,
# and every other CPU has a busy server, whose reading takes this much of a core.
CPUS = 16
SERVER_CORE_PERCENT = 0.4


def count_threads(pids):
    return sum(len(list(Path(f"/proc/{pid}/task").iterdir())) for pid in pids)


def start(lab, threads, processes=PROCESSES):
    pids = [lab.start(name, 3600).pid for name, count in MANAGED.items() for _ in range(count)]
    left = threads - count_threads(pids)
    for others in range(processes - len(pids), 0, -1):
        share = max(left // others, 1)
        command = ["env", f"SLEEPERS={share}", *command_for("glibc/sleepers", 3600)]
        pids.append(lab.launch(command).wait_ready().pid)
        left -= share
    return pids


def measure(arguments, processes, threads):
    """Returns the threads, the percentage of a core, and the MiB resident and in maps."""
    with Lab() as lab:
        pids = start(lab, threads, processes)
        with watching(arguments.waitwho, pids) as (daemon, address):
            time.sleep(WARM_UP_SECONDS)
            shares = []
            for _ in range(arguments.rounds):
                before = [server_cost.cpu_seconds(daemon.pid), time.monotonic()]
                time.sleep(max(arguments.seconds, LONGEST_BACKOFF_SECONDS))
                scrape = get(f"{address}/metrics")[0].decode()
                shares.append(100 * (server_cost.cpu_seconds(daemon.pid) - before[0])
                              / (time.monotonic() - before[1]))
            read = re.findall(r'^waitwho_processes\{.*analysis="full"\} (\d+)$', scrape, re.M)
            if sum(map(int, read)) != processes:
                fail("the daemon does not read every workload")
            maps = server_cost.sum_of(r"map_flags:[^\0]*?memlock",
                                      Path(f"/proc/{daemon.pid}/fdinfo").iterdir())
            peak = memory_mib(daemon.pid, "VmHWM")
            print(f"{processes} processes with {threads} threads: {peak:.0f} MiB; in each round",
                  *(f"{share:.2f}%" for share in shares))
            return count_threads(pids), statistics.median(shares), peak, maps / 2**20


def print_sizes(few, many):
    print("\nWorked out for a node of")
    for cpus in (8, 64, 256):
        scale = cpus / CPUS
        percent = many[1] * max(scale, 1) + cpus / 2 * SERVER_CORE_PERCENT
        mib = many[2] + (many[2] - few[2]) * max(scale - 1, 0) + many[3]
        print(f"  {cpus:>3} CPUs: {10 * percent:4.0f}m of CPU and {mib:.0f} MiB, with its maps")


def main():
    arguments = server_cost.start(__doc__)
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    many, few, spread = (measure(arguments, *size) for size in [
        (PROCESSES, THREADS), (PROCESSES, THREADS // 10), (10 * PROCESSES, THREADS)])
    print(f"\nThe daemon on {PROCESSES} processes with {many[0]} threads")
    verdicts = [judge("CPU", many[1], MAX_CORE_PERCENT, "% of a core"),
                judge("Peak resident memory", many[2], MAX_RESIDENT_MIB, "MiB"),
                judge("BPF maps", many[3], MAX_MAPS_MIB, "MiB")]
    for title, larger in {"threads": many, "processes and threads": spread}.items():
        growth = round(larger[0] / few[0], 1)
        print(f"With {growth} times the {title}")
        verdicts += [judge("Growth of the CPU", larger[1] / few[1], growth, "times"),
                     judge("Growth of the memory", larger[2] / few[2], growth, "times")]
    print_sizes(few, many)
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())

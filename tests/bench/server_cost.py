"""Measures what the daemon costs a server under wrk, or under another `load`.

Throughput is too noisy to show 1%, so the cost is the BPF programs' run time, the ticks and the
daemon's own CPU, over the server's CPU.
"""
import argparse
import ctypes
import os
import re
import statistics
import subprocess
import sys
from pathlib import Path

from common import fail, watching

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))
from harness import cpu_seconds  # noqa: E402

MAX_COST = 0.01
# The timer's interrupt, which no counter of BPF's includes, as measured in a virtual machine.
TICK_SECONDS = 13e-6
TICK_HZ = 49
# The daemon names each frame once, and logs a finding once.
WARM_UP_SECONDS = 20
SYS_BPF, BPF_ENABLE_STATS = 321, 32


def bpf(purpose, command, attributes):
    descriptor = ctypes.CDLL(None).syscall(SYS_BPF, command, attributes, len(attributes))
    if descriptor < 0:
        fail(f"cannot {purpose}")
    return descriptor


def start(description):
    """Returns the arguments. The kernel times BPF programs from now until this process ends."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("waitwho", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=10)
    arguments = parser.parse_args()
    if os.geteuid() != 0:
        fail("loading BPF programs needs root")
    bpf("have the kernel time BPF programs", BPF_ENABLE_STATS, bytes(8))
    return arguments


def sum_of(field, files):
    total = 0
    for file in files:
        try:
            total += sum(map(int, re.findall(rf"{field}:\s*(\d+)", file.read_text())))
        except OSError:
            continue
    return total


def bpf_seconds(pid):
    return sum_of("run_time_ns", Path(f"/proc/{pid}/fdinfo").iterdir()) / 1e9


def requests_per_second(url, connections, seconds):
    output = subprocess.run(["wrk", "--threads", "1", "--connections", str(connections),
                             "--duration", f"{seconds}s", url],
                            capture_output=True, text=True, check=True).stdout
    if "Non-2xx" in output:
        fail(f"{url} answered with errors")
    return float(re.search(r"Requests/sec:\s*(\S+)", output)[1])


def measure(arguments, pid, url, connections, load):
    """Returns the throughput, the server's switches in a second of its CPU, and the costs."""
    with watching(arguments.waitwho, [pid]) as (daemon, _):
        load(url, connections, WARM_UP_SECONDS)

        def counters():
            return (cpu_seconds(pid), cpu_seconds(daemon.pid),
                    bpf_seconds(daemon.pid),
                    sum_of("ctxt_switches", Path(f"/proc/{pid}/task").glob("*/status")))

        before = counters()
        throughput = load(url, connections, arguments.seconds)
        server, own, bpf, switches = (now - then for now, then in zip(counters(), before))
    return throughput, switches / server, {
        "BPF programs": bpf / server, "Ticks": TICK_HZ * TICK_SECONDS, "The daemon": own / server}


def report(arguments, title, pid, url, connections, load=requests_per_second):
    """Prints the medians of some rounds, and returns the cost."""
    alone, rounds = [], []
    load(url, connections, 2)
    for _ in range(arguments.rounds):
        alone.append(load(url, connections, arguments.seconds))
        rounds.append(measure(arguments, pid, url, connections, load))
    watched, switches, costs = zip(*rounds)
    print(f"\n{title}\n  {statistics.median(alone):.0f} requests a second alone, and "
          f"{statistics.median(watched):.0f} with the daemon; {statistics.median(switches):.0f} "
          "context switches in a second of CPU")
    for part in costs[0]:
        print(f"  {part:<16}{statistics.median(cost[part] for cost in costs):8.2%} of its CPU")
    totals = [sum(cost.values()) for cost in costs]
    total = statistics.median(totals)
    print(f"  {'In all':<16}{total:8.2%}, and at best {min(totals):.2%}; "
          f"the goal is {MAX_COST:.0%}")
    return total

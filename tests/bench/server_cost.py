"""Measures what the daemon costs a server under wrk, or under another `load`.

Throughput is too noisy to show 1%, so the cost is the BPF programs' run time, the ticks and the
daemon's own CPU, over the server's CPU.
"""
import argparse
import contextlib
import ctypes
import os
import re
import statistics
import struct
import subprocess
import sys
from pathlib import Path

from common import fail, watching

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))
from harness import children_of, cpu_seconds  # noqa: E402

MAX_COST = 0.01
# The timer's interrupt, which no counter of BPF's includes, as measured in a virtual machine.
TICK_SECONDS = 13e-6
TICK_HZ = 49
# The daemon names each frame once, and logs a finding once.
WARM_UP_SECONDS = 20
SYS_BPF, BPF_ENABLE_STATS = 321, 32
PROG_LOAD, RAW_TRACEPOINT_OPEN, RAW_TRACEPOINT = 5, 17, 17
RETURN_ZERO = struct.pack("B7xB7x", 0xb7, 0x95)


def bpf(purpose, command, attributes):
    descriptor = ctypes.CDLL(None).syscall(SYS_BPF, command, attributes, len(attributes))
    if descriptor < 0:
        fail(f"cannot {purpose}")
    return descriptor


@contextlib.contextmanager
def empty_programs():
    """In this process. Their run time is that of the clock with which the kernel times them."""
    code, licence = ctypes.create_string_buffer(RETURN_ZERO), ctypes.create_string_buffer(b"GPL")
    with contextlib.ExitStack() as stack:
        for name in map(ctypes.create_string_buffer, (b"sched_switch", b"sched_waking")):
            program = bpf("load an empty program", PROG_LOAD, struct.pack(
                "IIQQ", RAW_TRACEPOINT, len(RETURN_ZERO) // 8, ctypes.addressof(code),
                ctypes.addressof(licence)))
            stack.callback(os.close, program)
            link = bpf("attach an empty program", RAW_TRACEPOINT_OPEN,
                       struct.pack("QI", ctypes.addressof(name), program))
            stack.callback(os.close, link)
        yield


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
    """A program may have several descriptors."""
    times = {}
    for file in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(OSError):
            times.update(re.findall(r"prog_id:\s*(\d+)\nrun_time_ns:\s*(\d+)", file.read_text()))
    return sum(map(int, times.values())) / 1e9


def requests_per_second(url, connections, seconds):
    output = subprocess.run(["wrk", "--threads", "1", "--connections", str(connections),
                             "--duration", f"{seconds}s", url],
                            capture_output=True, text=True, check=True).stdout
    if "Non-2xx" in output:
        fail(f"{url} answered with errors")
    return float(re.search(r"Requests/sec:\s*(\S+)", output)[1])


def server_seconds(pid):
    seconds = cpu_seconds(pid)
    for child in children_of(pid):
        # A database's backend may end meanwhile.
        with contextlib.suppress(OSError):
            seconds += cpu_seconds(child)
    return seconds


def switches_of(pid):
    return sum(sum_of("ctxt_switches", Path(f"/proc/{each}/task").glob("*/status"))
               for each in [pid, *children_of(pid)])


def measure_floor(arguments, pid, url, connections, load):
    """Returns the throughput, and what two empty programs cost, timed as waitwho's are."""
    with empty_programs():
        before = server_seconds(pid)
        throughput = load(url, connections, arguments.seconds)
        return throughput, bpf_seconds(os.getpid()) / (server_seconds(pid) - before)


def measure(arguments, pid, url, connections, load):
    """Returns the throughput, the server's switches in a second of its CPU, and the costs."""
    with watching(arguments.waitwho, [pid]) as (daemon, _):
        load(url, connections, WARM_UP_SECONDS)

        def counters():
            return (server_seconds(pid), cpu_seconds(daemon.pid), bpf_seconds(daemon.pid),
                    switches_of(pid))

        before = counters()
        throughput = load(url, connections, arguments.seconds)
        server, own, bpf, switches = (now - then for now, then in zip(counters(), before))
    return throughput, switches / server, {
        "BPF programs": bpf / server, "Ticks": TICK_HZ * TICK_SECONDS, "The daemon": own / server}


def report(arguments, title, pid, url, connections, load=requests_per_second):
    """Prints the medians of some rounds, and returns the cost."""
    floors, rounds = [], []
    load(url, connections, 2)
    for _ in range(arguments.rounds):
        floors.append(measure_floor(arguments, pid, url, connections, load))
        rounds.append(measure(arguments, pid, url, connections, load))
    alone, floors = zip(*floors)
    watched, switches, costs = zip(*rounds)
    print(f"\n{title}\n  {statistics.median(alone):.0f} requests a second without, and "
          f"{statistics.median(watched):.0f} with the daemon; {statistics.median(switches):.0f} "
          "context switches in a second of CPU")
    for part in costs[0]:
        print(f"  {part:<16}{statistics.median(cost[part] for cost in costs):8.2%} of its CPU")
    totals = [sum(cost.values()) for cost in costs]
    total = statistics.median(totals)
    print(f"  {'In all':<16}{total:8.2%}, and at best {min(totals):.2%}; "
          f"the goal is {MAX_COST:.0%}")
    print(f"  {'Empty programs':<16}{statistics.median(floors):8.2%}")
    return total

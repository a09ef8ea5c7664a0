#!/usr/bin/python3
"""Compares what waitwho, perf and BCC's offcputime add to the CPU time of a futex handoff.

Exits 1 if the daemon adds over a tenth of what offcputime adds, or a profile over a quarter, and 2
if it could not measure.
"""
import argparse
import contextlib
import json
import os
import re
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path

from common import TIMEOUT, fail, running
from server_cost import empty_programs

OFFCPUTIME = "/usr/sbin/offcputime"
PERF = "/usr/bin/perf"
MODES = {"futex": "bare futex", "mutex": "pthread mutex"}
# A profile takes the slow path at every switch, to keep its accuracy.
MAX_RATIOS = {"profile": 0.25, "daemon": 0.1}
EMPTY = "empty programs"
RUN_SECONDS = 1

# A profiler attaches several programs, and then reads its target.
SETTLE_SECONDS = 0.5


def has_attached(pid):
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(OSError):
            if re.search("bpf.link|perf_event", os.readlink(descriptor)):
                return True
    return False


@contextlib.contextmanager
def attached(command):
    with running(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as profiler:
        deadline = time.monotonic() + TIMEOUT
        while profiler.poll() is None and not has_attached(profiler.pid):
            if time.monotonic() > deadline:
                fail(f"{command[0]} did not attach")
            time.sleep(0.02)
        time.sleep(SETTLE_SECONDS)
        if profiler.poll() is not None:
            fail(f"{command[0]} ended early, with status {profiler.returncode}")
        yield
        # A profiler that crashed would look very cheap.
        profiler.send_signal(signal.SIGINT)
        if profiler.wait(TIMEOUT) not in (0, -signal.SIGINT):
            fail(f"{command[0]} ended with status {profiler.returncode}")


def measure(handoff, mode, profiler):
    """Microseconds of CPU time per handoff, under a profiler command that lacks only its pid."""
    with running([handoff, mode, str(RUN_SECONDS)], stdout=subprocess.PIPE,
                 env={**os.environ, "WORKLOAD_GATED": "1"}) as workload:
        workload.stdout.readline()
        with (empty_programs() if profiler == EMPTY else
              attached([*profiler, str(workload.pid)]) if profiler else contextlib.nullcontext()):
            workload.send_signal(signal.SIGUSR1)
            return json.loads(workload.stdout.readline())


def compare(title, runs):
    """Prints one mode's table, and says whether waitwho met its goal."""
    # Noise only ever adds time, so the best runs are the ones to compare.
    best = {name: min(run["best"] for run in rounds) for name, rounds in runs.items()}
    added = {name: best[name] - best["nothing"] for name in runs}
    print(f"\n{title:<16}{'best':>8}{'median':>8}{'added':>8}   (µs of CPU time per handoff)")
    for name, rounds in runs.items():
        median = statistics.median(run["mean"] for run in rounds)
        print(f"  {name:<14}{best[name]:8.2f}{median:8.2f}{added[name]:8.2f}")
    if added["offcputime"] <= added[EMPTY]:
        fail("offcputime cost no more than empty programs: it cannot have found the workload")
    ratios = {name: added[name] / added["offcputime"] for name in runs}
    print(f"  Two empty programs add {ratios[EMPTY]:.0%} of what offcputime adds.")
    for name, limit in MAX_RATIOS.items():
        print(f"  The {name} adds {ratios[name]:.0%}; the limit is {limit:.0%}.")
    return all(ratios[name] <= limit for name, limit in MAX_RATIOS.items())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("waitwho", type=Path, help="the binary, with workloads/ beside it")
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--mode", choices=MODES, help="measure only this one")
    arguments = parser.parse_args()

    waitwho = arguments.waitwho.absolute()
    handoff = waitwho.parent / "workloads/glibc/handoff"
    if os.geteuid() != 0:
        fail("loading BPF programs needs root")
    for program in (waitwho, handoff, OFFCPUTIME, PERF):
        if not os.access(program, os.X_OK):
            fail(f"cannot run {program}; see `make deps`, `make` and `make workloads`")

    profilers = {
        "nothing": None,
        EMPTY: EMPTY,
        "offcputime": [OFFCPUTIME, "-p"],
        "perf record": [PERF, "record", "--quiet", "--event", "sched:sched_switch", "-g",
                        "--output", os.devnull, "--pid"],
        "profile": [waitwho, "profile", "--duration", "2m", "--pid"],
        "daemon": [waitwho, "daemon", "--listen", "127.0.0.1:0", "--pid"],
    }
    modes = [arguments.mode] if arguments.mode else MODES
    results = {mode: {name: [] for name in profilers} for mode in modes}
    for number in range(1, arguments.rounds + 1):
        print(f"round {number} of {arguments.rounds}", file=sys.stderr)
        for mode, runs in results.items():
            for name, profiler in profilers.items():
                runs[name].append(measure(handoff, mode, profiler))
    verdicts = [compare(MODES[mode], runs) for mode, runs in results.items()]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())

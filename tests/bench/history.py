#!/usr/bin/python3
"""Measures the history of 200 processes with 5,000 threads: its size, its cost, and its reports.

Exits 1 if a figure misses its goal, and 2 if it could not measure.
"""
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import node
import server_cost
from common import get, judge, watching

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))

from harness import Lab  # noqa: E402

# One whole file, since each repeats its stacks and names.
SECONDS = 300
SETTLING_SECONDS = 30
DAY_SECONDS = 86400
MAX_MEGABYTES_AN_HOUR = 10
MAX_CORE_PERCENT = 0.1
MAX_MILLISECONDS = 1000
# All that the engine's thread does for the history is under these.
ENTRIES = "history_add_interval|history_keep_open_findings|history_add_finding"


def size_of(directory):
    return sum(file.stat().st_size for file in directory.iterdir())


def history_share(samples):
    """Of the daemon's CPU time, by perf's samples: those in its thread, or under its entries."""
    stacks = subprocess.run(["perf", "script", "--input", samples, "--fields", "comm,ip,sym",
                             "--no-inline"], capture_output=True, text=True,
                            check=True).stdout.strip().split("\n\n")
    return sum(bool(re.search(rf"\Ahistory|{ENTRIES}", stack)) for stack in stacks) / len(stacks)


def fill_a_day(directory):
    """With copies that are dated earlier, so that a request has a day's files to choose from."""
    for original in list(directory.iterdir()):
        original.rename(original.with_name(f"1{original.name[1:]}"))
    model = min(directory.glob("*.waitwho"))
    for number, ago in enumerate(range(DAY_SECONDS, 3 * SECONDS, -SECONDS), 1):
        start = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(time.time() - ago))
        copy = shutil.copy(model, directory / f"{number:08}-{start}.waitwho")
        subprocess.run(["touch", "-d", f"-{ago - SECONDS} seconds", copy], check=True)


def main():
    arguments = server_cost.start(__doc__)
    with Lab() as lab:
        scratch = Path(lab.enter_context(tempfile.TemporaryDirectory()))
        state, pids = scratch / "state", node.start(lab, node.THREADS)
        with watching(arguments.waitwho, pids, "--state-dir", state) as (daemon, _):
            time.sleep(SETTLING_SECONDS)
            began, size, cpu = time.time(), size_of(state), server_cost.cpu_seconds(daemon.pid)
            subprocess.run(["perf", "record", "--quiet", "--event=cpu-clock", "--freq=499",
                            "--call-graph=dwarf,16384", f"--pid={daemon.pid}", "--output",
                            scratch / "samples", "--", "sleep", str(SECONDS)], check=True)
            percent = 100 * (server_cost.cpu_seconds(daemon.pid) - cpu) / (time.time() - began)
            megabytes = (size_of(state) - size) / 1e6 * 3600 / (time.time() - began)
        fill_a_day(state)
        with watching(arguments.waitwho, pids[:1], "--state-dir", state) as (_, address):
            slowest = max(
                get(f"{address}/profile?since={began + offset:.0f}&seconds=60&format={kind}")[1]
                for offset in range(0, SECONDS - 59, 60) for kind in ("text", "json", "html"))
        share = history_share(scratch / "samples")
    print(f"\nThe history of {node.PROCESSES} processes with {node.THREADS} threads, "
          f"of a daemon that takes {percent:.2f}% of a core")
    return 0 if all([judge("An hour", megabytes, MAX_MEGABYTES_AN_HOUR, "MB"),
                     judge("CPU", 10 * percent * share, 10 * MAX_CORE_PERCENT, "ms a second"),
                     judge("The slowest minute", slowest, MAX_MILLISECONDS, "ms")]) else 1


if __name__ == "__main__":
    sys.exit(main())

#!/usr/bin/python3
"""Measures what the daemon and py-spy each cost a Django application that keeps gunicorn busy.

Exits 1 if the daemon's cost with a page of ordinary size is over the goal, and 2 if it could not
measure. py-spy comes from conda-forge.
"""
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import server_cost
from common import fail, running

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))

from harness import ROOT, Lab, children_of, cpu_seconds  # noqa: E402
from python_servers import gunicorn  # noqa: E402

THREADS = 4
PY_SPY_HZ = 100


def get_py_spy():
    found = subprocess.run([ROOT / "tests/runtimes/get.sh", "py_spy", "0.4"], text=True,
                           stdout=subprocess.PIPE)
    return found.stdout.strip() if found.returncode == 0 else fail("cannot get py-spy")


def report_py_spy(arguments, py_spy, pid, url):
    """By default it stops the process for each sample, which only the throughput shows."""
    costs, ratios = [], []
    for _ in range(arguments.rounds):
        alone = server_cost.requests_per_second(url, THREADS, arguments.seconds)
        with running([py_spy, "record", "--pid", str(pid), "--rate", str(PY_SPY_HZ), "--idle",
                      "--output", "/dev/null"], stdout=subprocess.DEVNULL) as spy:
            before = cpu_seconds(pid), cpu_seconds(spy.pid)
            ratios.append(server_cost.requests_per_second(url, THREADS, arguments.seconds) / alone)
            costs.append((cpu_seconds(spy.pid) - before[1]) / (cpu_seconds(pid) - before[0]))
    print(f"  {'py-spy':<16}{statistics.median(costs):8.2%} of its CPU at {PY_SPY_HZ} samples a "
          f"second, and {statistics.median(ratios):.0%} of the throughput is left")


def cost(arguments, py_spy, rows):
    with Lab() as lab, tempfile.TemporaryDirectory() as directory:
        server = gunicorn(lab, Path(directory), THREADS)
        worker, = children_of(server.pid)
        url = f"http://{server.address}/quick?rows={rows}"
        total = server_cost.report(
            arguments, f"Django on gunicorn with {THREADS} threads, {rows} rows to a page", worker,
            url, connections=THREADS)
        report_py_spy(arguments, py_spy, worker, url)
    return total


def main():
    arguments, py_spy = server_cost.start(__doc__), get_py_spy()
    ordinary = cost(arguments, py_spy, rows=500)
    cost(arguments, py_spy, rows=20)
    return 0 if ordinary <= server_cost.MAX_COST else 1


if __name__ == "__main__":
    sys.exit(main())

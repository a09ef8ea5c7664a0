#!/usr/bin/python3
"""Measures the daemon's look at sockets, on a server with many idle connections and with few.

It is part of the sweep, so its cost is what the connections add to that program's run time.
Exits 1 if a figure misses its goal, and 2 if it could not measure.
"""
import resource
import statistics
import sys
import time
from pathlib import Path

import server_cost
from common import judge, watching

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))

from clients import native  # noqa: E402
from harness import Lab, bpf_objects  # noqa: E402
from kernel_tables import bpftool  # noqa: E402

CONNECTIONS = 10000
# The first pass over the descriptors is a fast one.
SETTLING_SECONDS = 5
MAX_PERCENT = 0.1


def sweep_seconds(pid):
    programs = [bpftool("prog", "show", "id", number)
                for kind, number in bpf_objects(pid) if kind == "prog"]
    return sum(one.get("run_time_ns", 0) for one in programs if one["name"] == "sweep") / 1e9


def measure(arguments, connections):
    """Returns the percentage of a core that the daemon's sweep takes."""
    with Lab() as lab:
        server = native(lab, "loop")
        for _ in range(connections):
            server.ask(b".")
        with watching(arguments.waitwho, [server.pid]) as (daemon, _):
            time.sleep(SETTLING_SECONDS)
            rounds = []
            for _ in range(arguments.rounds):
                before = sweep_seconds(daemon.pid)
                time.sleep(arguments.seconds)
                rounds.append(sweep_seconds(daemon.pid) - before)
            return 100 * statistics.median(rounds) / arguments.seconds


def main():
    arguments = server_cost.start(__doc__)
    resource.setrlimit(resource.RLIMIT_NOFILE, (CONNECTIONS + 100,) * 2)
    none, few, many = (measure(arguments, count) for count in (0, CONNECTIONS // 10, CONNECTIONS))
    print(f"\nThe sweep of one server, which takes {none:.3f}% of a core with no connection")
    print(f"  {CONNECTIONS // 10} connections add {few - none:.3f}%, and {CONNECTIONS} add "
          f"{many - none:.3f}%")
    verdicts = [judge("The look at sockets", 10 * (many - none), 10 * MAX_PERCENT, "ms a second"),
                judge("Growth of the sweep", many / few, 10, "times")]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())

#!/usr/bin/python3
"""Measures what the daemon costs a PostgreSQL that pgbench keeps busy.

Exits 1 if the cost is over the goal, and 2 if it could not measure.
"""
import subprocess
import sys
import time
from pathlib import Path

import server_cost

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))

from databases import Postgres  # noqa: E402
from harness import Lab, output_of, run  # noqa: E402

CLIENTS = 8
SCALE = 10


def transactions_per_second(server, _, seconds):
    def latest():
        return int(server.query("select txid_current()")[0])

    before = latest()
    time.sleep(seconds)
    return (latest() - before) / seconds


def main():
    arguments = server_cost.start(__doc__)
    with Lab() as lab:
        server = Postgres(lab)
        output_of(run(["pgbench", "--initialize", f"--scale={SCALE}"], env=server.env))
        # One run throughout, since a backend's CPU time goes with it.
        lab.spawn(["pgbench", f"--client={CLIENTS}", "--time=3600"], env=server.env,
                  stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        cost = server_cost.report(arguments, f"PostgreSQL under pgbench, with {CLIENTS} clients",
                                  server.pid, server, CLIENTS, transactions_per_second)
    return 0 if cost <= server_cost.MAX_COST else 1


if __name__ == "__main__":
    sys.exit(main())

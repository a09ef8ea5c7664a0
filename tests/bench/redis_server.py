#!/usr/bin/python3
"""Measures what the daemon costs a Redis that redis-benchmark keeps busy.

Exits 1 if the cost is over the goal, and 2 if it could not measure.
"""
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import server_cost
from common import running

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))

from harness import Lab  # noqa: E402
from sidekiq import Redis  # noqa: E402

CONNECTIONS = 50


def commands_served(port):
    info = subprocess.run(["redis-cli", "-p", str(port), "info", "stats"], capture_output=True,
                          text=True, check=True).stdout
    return int(info.partition("total_commands_processed:")[2].split()[0])


def requests_per_second(port, connections, seconds):
    before = commands_served(port)
    with running(["redis-benchmark", "-h", "127.0.0.1", "-p", str(port), "-c", str(connections),
                  "-l", "-q", "-t", "get,set"], stdout=subprocess.DEVNULL):
        time.sleep(seconds)
    return (commands_served(port) - before) / seconds


def main():
    arguments = server_cost.start(__doc__)
    with tempfile.TemporaryDirectory() as directory, Lab() as lab:
        redis = Redis(lab, Path(directory))
        cost = server_cost.report(arguments, f"Redis with {CONNECTIONS} connections", redis.pid,
                                  redis.port, CONNECTIONS, requests_per_second)
    return 0 if cost <= server_cost.MAX_COST else 1


if __name__ == "__main__":
    sys.exit(main())

#!/usr/bin/python3
"""Measures what the daemon costs a Rails application that keeps Puma busy.

Exits 1 if a cost is over the goal, and 2 if it could not measure. The cost grows with the context
switches, so it is measured with Puma's default threads and an ordinary page, and with a storm.
"""
import sys
import tempfile
from pathlib import Path

import server_cost

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))

from harness import Lab  # noqa: E402
from rails import Site  # noqa: E402


def cost(arguments, threads, records):
    with Lab() as lab, tempfile.TemporaryDirectory() as directory:
        site = Site(lab, Path(directory), threads)
        return server_cost.report(
            arguments, f"Rails on Puma with {threads} threads, {records} records to a page",
            site.pid, f"{site.url}/products?limit={records}", connections=threads)


def main():
    arguments = server_cost.start(__doc__)
    costs = cost(arguments, threads=5, records=500), cost(arguments, threads=16, records=20)
    return 0 if max(costs) <= server_cost.MAX_COST else 1


if __name__ == "__main__":
    sys.exit(main())

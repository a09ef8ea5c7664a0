#!/usr/bin/python3
"""Measures what the daemon costs a Jetty that wrk keeps busy.

Exits 1 if the cost is over the goal, and 2 if it could not measure.
"""
import sys
from pathlib import Path

import server_cost

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))

from harness import Lab  # noqa: E402
from jetty_shop import Jetty  # noqa: E402

CONNECTIONS = 16


def main():
    arguments = server_cost.start(__doc__)
    with Lab() as lab:
        jetty = Jetty(lab)
        url = f"{jetty.url}/products"
        # The compilers' CPU would count as the server's, and make the cost look smaller.
        server_cost.requests_per_second(url, CONNECTIONS, arguments.seconds)
        cost = server_cost.report(arguments, f"Jetty with {CONNECTIONS} connections", jetty.pid,
                                  url, CONNECTIONS)
    return 0 if cost <= server_cost.MAX_COST else 1


if __name__ == "__main__":
    sys.exit(main())

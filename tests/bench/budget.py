#!/usr/bin/python3
"""Measures the daemon's CPU and its BPF programs' against --cpu-budget, on programs that strain it.

Exits 1 if a figure misses its goal, and 2 if it could not measure.
"""
import json
import re
import sys
import time
from pathlib import Path

import server_cost
from common import get, judge, watching

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))

from harness import Lab  # noqa: E402

BUDGET_PERCENT = 10
WORKLOADS = {"a JVM with 2,000 contending threads": "java/Throng -Xss256k",
             "a JVM whose two threads only wake each other": "java/Throng relay"}
# The daemon averages its cost over this long.
SECONDS = 30


def measure(waitwho, workload):
    """Returns the percentages of a core: the daemon's, its programs', and its own estimate.

    Its open findings come last.
    """
    with Lab() as lab, watching(waitwho, [lab.start(workload, 3600).pid],
                                "--cpu-budget", f"{BUDGET_PERCENT}%") as (daemon, address):
        def spent():
            return server_cost.cpu_seconds(daemon.pid), server_cost.bpf_seconds(daemon.pid)

        time.sleep(SECONDS)
        before = spent()
        time.sleep(SECONDS)
        estimate = re.search(rb"^waitwho_cpu_cost_ratio (\S+)", get(f"{address}/metrics")[0], re.M)
        return (*(100 * (now - then) / SECONDS for now, then in zip(spent(), before)),
                100 * float(estimate[1]), json.loads(get(f"{address}/overview")[0])["findings"])


def main():
    arguments = server_cost.start(__doc__)
    verdicts = []
    for title, workload in WORKLOADS.items():
        own, bpf, estimate, findings = measure(arguments.waitwho, workload)
        print(f"\nThe daemon on {title}\n  It takes {own:.1f}% of a core and its programs "
              f"{bpf:.1f}%. It estimates {estimate:.1f}% for both, and has "
              f"{len(findings)} open findings.")
        verdicts.append(judge("In all", own + bpf, BUDGET_PERCENT, "% of a core"))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())

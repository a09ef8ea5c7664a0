#!/usr/bin/python3
"""Measures what following a wait costs the daemon, among many descriptors, and keeping it up.

The first figure is the CPU time of the thread that follows waits, until the finding opens. The
second is what that thread takes afterwards, while nothing moves.
Exits 1 if a figure misses its goal, and 2 if it could not measure.
"""
import resource
import socket
import sys
import time
from pathlib import Path

import server_cost
from common import fail, get, judge, watching

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))

from harness import Lab, thread_ids, wait_until  # noqa: E402

DESCRIPTORS = 10000
MAX_FIRST_MS = 20
MAX_LATER_MS = 1


def walker_ms(pid):
    tid = thread_ids(pid).get("chains") or fail("no wait was followed")
    return int(Path(f"/proc/{pid}/task/{tid}/schedstat").read_text().split()[0]) / 1e6


def measure(arguments, word):
    with Lab() as lab:
        target = lab.start(f"glibc/crossing {word}").read_truth()["target"]
        with watching(arguments.waitwho, [target]) as (daemon, address):
            wait_until(lambda: b"keep_busy" in get(f"{address}/findings")[0], "the chain")
            first = walker_ms(daemon.pid)
            time.sleep(arguments.seconds)
            return first, (walker_ms(daemon.pid) - first) / arguments.seconds


def main():
    arguments = server_cost.start(__doc__)
    resource.setrlimit(resource.RLIMIT_NOFILE, (DESCRIPTORS + 100,) * 2)
    sockets = [socket.socketpair() for _ in range(DESCRIPTORS // 2)]
    print(f"\nFollowing a wait, among {2 * len(sockets)} descriptors")
    verdicts = []
    for word in ("flock", "pipe", "unix"):
        first, later = measure(arguments, word)
        verdicts += [judge(f"{word}, at first", first, MAX_FIRST_MS, "ms"),
                     judge(f"{word}, afterwards", later, MAX_LATER_MS, "ms a second")]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())

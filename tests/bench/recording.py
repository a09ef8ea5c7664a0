#!/usr/bin/python3
"""Measures a recording of a minute of a busy Puma: its size, and the time to render it.

Exits 1 if a figure misses its goal, and 2 if it could not measure.
"""
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import server_cost
from common import judge

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))

from harness import Lab  # noqa: E402
from rails import Site  # noqa: E402

MAX_KILOBYTES = 2000
MAX_MILLISECONDS = 1000


def record(waitwho, path, threads, records):
    with Lab() as lab:
        site = Site(lab, path.parent, threads)
        lab.spawn(["wrk", "--threads", 1, "--duration", "70s", "--connections", threads,
                   f"{site.url}/products?limit={records}"], stdout=subprocess.DEVNULL)
        time.sleep(5)
        subprocess.run([waitwho, "profile", "--pid", str(site.pid), "-d", "1m", "-o", path],
                       check=True)


def render_milliseconds(waitwho, path, format):
    began = time.monotonic()
    subprocess.run([waitwho, "report", path, "--format", format], stdout=subprocess.DEVNULL,
                   check=True)
    return 1000 * (time.monotonic() - began)


def main():
    waitwho = server_cost.start(__doc__).waitwho
    verdicts = []
    for threads, records in ((5, 500), (16, 20)):
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory) / "puma.waitwho"
            record(waitwho, path, threads, records)
            print(f"\nA minute of Rails on Puma: {threads} threads, {records} records to a page")
            verdicts.append(judge("The recording", path.stat().st_size / 1000, MAX_KILOBYTES, "kB"))
            for format in ("text", "html"):
                best = min(render_milliseconds(waitwho, path, format) for _ in range(3))
                verdicts.append(judge(f"Rendered as {format}", best, MAX_MILLISECONDS, "ms"))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())

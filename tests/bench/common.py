"""What the benchmarks share."""
import contextlib
import re
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

TIMEOUT = 30


def fail(message):
    print(f"bench: {message}", file=sys.stderr)
    sys.exit(2)


@contextlib.contextmanager
def running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def watching(waitwho, pids, *options):
    """Gives a daemon that watches `pids`, and its address."""
    with running([waitwho, "daemon", "--listen", "127.0.0.1:0", "--pid", ",".join(map(str, pids)),
                  *options], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as daemon:
        address = daemon.stderr.readline().decode().split()[-1]
        if not address.startswith("http://"):
            fail("the daemon did not start")
        yield daemon, address


def get(url):
    """Returns the body, and the milliseconds that it took."""
    began = time.monotonic()
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
        return response.read(), 1000 * (time.monotonic() - began)


def memory_mib(pid, field):
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def judge(title, value, limit, unit):
    print(f"  {title:<24}{value:8.1f} {unit}; the limit is {limit}")
    return value < limit

"""What every Python workload shares. The protocol is that of the C ones: see workload.h."""
import json
import os
import signal
import sys
import threading
import time
from pathlib import Path

GATE_SECONDS = 60

words = sys.argv[1:-1]
duration = float(sys.argv[-1])
deadline = float("inf")
now = time.monotonic


def running():
    return now() < deadline


def say(line):
    os.write(1, f"{line}\n".encode())


def extension():
    """extension.c, as built for this Python's C library. Its calls keep the GIL."""
    import ctypes  # A Python that is built without libffi has none.

    libc = "musl" if "musl" in Path("/proc/self/maps").read_text() else "glibc"
    build = Path(__file__).resolve().parents[3] / os.environ.get("BUILD", "build")
    library = ctypes.PyDLL(str(build / "workloads" / libc / "python_extension.so"))
    library.nap.restype = library.crunch.restype = ctypes.c_double
    return library


def outrank_other_processes():
    """Behind a hog that is itself short of a CPU, the one cause is starvation."""
    if os.geteuid() == 0:
        os.setpriority(os.PRIO_PROCESS, 0, -20)


def spawn(name, function, *arguments):
    thread = threading.Thread(target=function, name=name, args=arguments, daemon=True)
    thread.start()
    return thread


def spawn_many(prefix, count, function, *arguments):
    return [spawn(f"{prefix}-{number}", function, *arguments) for number in range(1, count + 1)]


def start():
    """Prints the ready line, waits at the gate if there is one, and starts the clock."""
    global deadline
    opened = []
    signal.signal(signal.SIGUSR1, lambda *_: opened.append(True))
    say(f"ready {os.getpid()}")
    give_up_at = now() + GATE_SECONDS
    while "WORKLOAD_GATED" in os.environ and not opened and now() < give_up_at:
        time.sleep(0.05)
    deadline = now() + duration


def finish(threads, truth=dict):
    for thread in threads:
        thread.join()
    say(json.dumps(truth()))
    os._exit(0)


def hang(truth=dict):
    """Lets the threads block, prints the ready line and the truth, and exits when time is up."""
    time.sleep(0.3)
    say(f"ready {os.getpid()}")
    say(json.dumps({"blocked_at": now(), **truth()}))
    time.sleep(duration)
    os._exit(0)


def overlap(waits, holds):
    """The seconds that two lists of intervals share, counted once for each pair."""
    return sum(max(min(wait[1], hold[1]) - max(wait[0], hold[0]), 0)
               for wait in waits for hold in holds)


def length(intervals):
    return sum(end - start for start, end in intervals)

"""One hang, named by the first word. A second word picks the kind of lock."""
import contextlib
import importlib
import json
import logging
import multiprocessing
import os
import select
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import workload
from workload import spawn, spawn_many, words

KINDS = {"lock": threading.Lock, "rlock": threading.RLock, "condition": threading.Condition,
         "semaphore": threading.Semaphore}
new_lock = KINDS[words[-1] if words[-1] in KINDS else "lock"]
BOOKS = new_lock()
held = threading.Event()


class Cache:
    def __init__(self):
        self._lock = new_lock()

    def refresh(self):
        with self._lock:
            fetch_prices()

    def read(self):
        held.wait()
        with self._lock:
            pass

    def read_in_stack(self):
        held.wait()
        contextlib.ExitStack().enter_context(self._lock)

    @contextlib.contextmanager
    def locked(self):
        with self._lock:
            yield

    def refresh_in_manager(self):
        with self.locked():
            fetch_prices()

    def refresh_in_stack(self):
        with contextlib.ExitStack() as stack:
            stack.enter_context(self._lock)
            fetch_prices()

    def refresh_by_hand(self):
        self._lock.acquire()
        fetch_prices()
        self._lock.release()

    def forget(self):
        self._lock.acquire()
        held.set()


def fetch_prices():
    held.set()
    time.sleep(1000)


def behind(hold, wait=Cache.read):
    """The readers start first, since a later thread could have an exited one's id."""
    cache = Cache()
    spawn_many("reader", 3, wait, cache)
    spawn("refresher", hold, cache)


def deadlock():
    cache, both = Cache(), threading.Barrier(2)

    def audit():
        with BOOKS:
            both.wait()
            with cache._lock:
                pass

    def adjust():
        with cache._lock:
            both.wait()
            with BOOKS:
                pass

    spawn("audit", audit)
    spawn("adjust", adjust)


def twice():
    def post():
        with BOOKS:
            with BOOKS:
                pass

    spawn("poster", post)


def past_a_wait():
    """The thread in `wait` is inside a `with` for the lock, and yet does not have it."""
    cache = Cache()
    ready = threading.Condition(cache._lock)

    def consume():
        with cache._lock:
            ready.wait()

    spawn("consumer", consume)
    while not ready._waiters:
        time.sleep(0.01)
    spawn("refresher", cache.refresh)
    spawn_many("reader", 3, cache.read)


def importing():
    folder = tempfile.TemporaryDirectory()
    Path(folder.name, "tariffs.py").write_text("import __main__\n__main__.fetch_prices()\n")
    sys.path.append(folder.name)
    spawn("loader", importlib.import_module, "tariffs")
    held.wait()
    folder.cleanup()
    spawn_many("reader", 3, importlib.import_module, "tariffs")


def fill_pipe(write):
    """Nobody reads it."""
    unread, end = os.pipe()
    sys.stdout = open(end, "w", buffering=1)
    logging.basicConfig(stream=sys.stdout)
    spawn("writer", write, "x" * (1 << 20))
    select.select([unread], [], [])
    spawn_many("reader", 3, write, "late")


def fork():
    cache = Cache()
    spawn("refresher", cache.refresh)
    held.wait()
    child = os.fork()
    if not child:
        cache.read()
    workload.hang(lambda: {"child": child})


def alone():
    """Only its one thread could release the lock."""
    BOOKS.acquire()
    workload.say(f"ready {os.getpid()}\n{json.dumps({'blocked_at': workload.now()})}")
    BOOKS.acquire()


def executor():
    pool, both = ThreadPoolExecutor(2), threading.Barrier(2)

    def fan_out():
        both.wait()
        return pool.submit(int).result()

    for _ in range(2):
        pool.submit(fan_out)


def joins():
    """Each of two waits for the end of the other, and one has a lock that others want."""
    cache, threads, both = Cache(), {}, threading.Barrier(3)

    def finish(other):
        both.wait()
        threads[other].join(1000 if "timed" in words else None)

    def close():
        with cache._lock:
            held.set()
            finish("loader")

    threads["saver"] = spawn("saver", close)
    threads["loader"] = spawn("loader", finish, "saver")
    both.wait()
    if "timed" not in words:
        spawn_many("reader", 3, cache.read)


def pipe_both_ways():
    """The worker waits for a job, and its parent for a result."""
    def work(jobs):
        while True:
            jobs.send(jobs.recv())

    ours, theirs = multiprocessing.Pipe()
    multiprocessing.get_context("fork").Process(target=work, args=[theirs]).start()
    spawn("collector", ours.recv)


HANGS = {
    "joins": joins, "pipe": pipe_both_ways,
    "deadlock": deadlock, "twice": twice, "past_a_wait": past_a_wait, "import": importing,
    "logging": lambda: fill_pipe(logging.error), "fork": fork, "alone": alone,
    "print": lambda: fill_pipe(lambda text: print(text)), "executor": executor,
    "long": lambda: behind(Cache.refresh), "manager": lambda: behind(Cache.refresh_in_manager),
    "by_hand": lambda: behind(Cache.refresh_by_hand), "exited": lambda: behind(Cache.forget),
    "exit_stack": lambda: behind(Cache.refresh_in_stack, Cache.read_in_stack),
}
HANGS[words[0]]()
workload.hang()

"""Threads that are blocked in many kinds of frame. The truth is what `traceback` says of each."""
import asyncio
import contextlib
import functools
import os
import queue
import sys
import threading
import time
import traceback

import workload


def rest(*_):
    time.sleep(1000)


class Shop:
    class Till:
        def __init__(self):
            rest()

    @property
    def stock(self):
        return [rest() for _ in "a"]

    @classmethod
    def open(cls):
        return cls().stock

    def größe_測定(self):
        rest(
            1,
            2,
        )


def closure():
    lock = threading.Lock()

    def inner():
        with lock:
            (lambda: rest())()

    inner()


def generator():
    yield from map(rest, "a")


@contextlib.contextmanager
def manager():
    try:
        yield
    finally:
        rest()


def unwinding():
    with manager():
        raise ValueError


async def coroutine(depth):
    await coroutine(depth - 1) if depth else rest()


def recursive(depth):
    return recursive(depth - 1) if depth else rest()


def warm():
    """The interpreter rewrites a call that it has made often."""
    class Step:
        def __init__(self, is_last):
            if is_last:
                rest()

    for number in range(5000):
        Step(number == 4999)


def far_line():
    exec(compile("\n" * 3000 + "x = 1\n" + "\n" * 300 + "rest()", "/srv/far.py", "exec"))


BODIES = {
    "nested class": Shop.Till, "property": Shop.open, "名前 with ünicode": Shop().größe_測定,
    "closure": closure, "generator": lambda: list(generator()), "unwinding": unwinding,
    "coroutine": lambda: asyncio.run(coroutine(3)), "recursive": lambda: recursive(100),
    "from C": lambda: sorted("ab", key=functools.partial(rest)), "warm": warm, "far": far_line,
    "queue": queue.Queue().get, "event": threading.Event().wait,
    "pipe": lambda: os.read(os.pipe()[0], 1), "deep": lambda: recursive(600),
}


def stack_of(thread):
    frame = sys._current_frames()[thread.ident]
    return [[getattr(each.f_code, "co_qualname", each.f_code.co_name), each.f_code.co_filename,
             line] for each, line in traceback.walk_stack(frame)]


threads = [workload.spawn(name, body) for name, body in BODIES.items()]
workload.hang(lambda: {"stacks": {thread.name: stack_of(thread) for thread in threads}})

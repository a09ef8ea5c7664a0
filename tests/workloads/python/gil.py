"""Handlers that each time their wait for the GIL, beside threads that keep it.

Words: two_hogs, blocking (in C, with the GIL), collector, healthy. With none, one hog in Python.
"""
import collections
import gc
import time

import workload
from workload import now, running, words

library = workload.extension()
waits = collections.defaultdict(list)
holds = collections.defaultdict(list)


def nap(name, microseconds):
    waits[name].append((library.nap(microseconds), now()))


def handle(name):
    while running():
        nap(name, 2000)


class Report:
    def build(self):
        total = 0
        while running():
            for row in range(10000):
                total += row


def note_hold(name, end, seconds):
    """The thread has had to give the GIL up since `end`."""
    holds[name].append((end - seconds, end))
    waits[name].append((end, now()))
    nap(name, 1000)


def render(name):
    while running():
        note_hold(name, library.crunch(40000), 0.04)


def resize(name):
    while running():
        note_hold(name, library.crunch(15000), 0.015)


def resolve():
    while running():
        library.look_up_host(100000)
        time.sleep(0.01)


def tidy(_garbage):
    while running():
        gc.collect()
        time.sleep(0.01)


def truth():
    every = [wait for own in waits.values() for wait in own]
    return {"wait_seconds": {name: workload.length(own) for name, own in waits.items()},
            "blame_share": {name: workload.overlap(every, own) / workload.length(every)
                            for name, own in holds.items()}}


objects = [[number] for number in range(1500000 if "collector" in words else 0)]
workload.outrank_other_processes()
workload.start()
threads = [workload.spawn(name, handle, name)
           for name in (f"request handler thread-{number}" for number in (1, 2, 3))]
if "two_hogs" in words:
    threads += [workload.spawn(job.__name__, job, job.__name__) for job in (render, resize)]
elif "blocking" in words:
    threads.append(workload.spawn("resolver", resolve))
elif "collector" in words:
    threads.append(workload.spawn("janitor", tidy, objects))
elif "healthy" not in words:
    threads.append(workload.spawn("monthly report builder", Report().build))
workload.finish(threads, truth)

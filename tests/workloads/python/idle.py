"""Healthy workers of the kind that the first word names. With `loaded`, they have a little work."""
import multiprocessing
import queue
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import workload
from workload import running, spawn_many, words


def job():
    time.sleep(0.005)


def consume_from(jobs):
    while True:
        jobs.get()()


def consumers(jobs):
    spawn_many("worker", 4, consume_from, jobs)
    return lambda: jobs.put(job)


def iterators():
    jobs = queue.SimpleQueue()

    def consume():
        for each in iter(jobs.get, None):
            each()

    spawn_many("worker", 4, consume)
    return lambda: jobs.put(job)


def signalled(signal, notify):
    def consume():
        while True:
            signal()
            job()

    spawn_many("worker", 4, consume)
    return notify


def condition():
    ready = threading.Condition()

    def wait():
        with ready:
            ready.wait()

    def notify():
        with ready:
            ready.notify()

    return signalled(wait, notify)


def semaphore():
    permits = threading.Semaphore(0)
    return signalled(permits.acquire, permits.release)


def executor(kind):
    pool = kind(2)
    return lambda: pool.submit(job).result()


def processes():
    pool = multiprocessing.Pool(2)
    return lambda: pool.apply(job)


def manager_queue():
    jobs = multiprocessing.Manager().Queue()
    multiprocessing.Process(target=consume_from, args=[jobs]).start()
    return lambda: jobs.put(job)


def work_from(pipe):
    while True:
        pipe.send(pipe.recv()())


def pipes():
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=work_from, args=[theirs]).start()
    return lambda: (ours.send(job), ours.recv())


KINDS = {"queue": lambda: consumers(queue.Queue()), "condition": condition,
         "simple_queue": lambda: consumers(queue.SimpleQueue()), "semaphore": semaphore,
         "threads": lambda: executor(ThreadPoolExecutor), "processes": processes,
         "process_executor": lambda: executor(ProcessPoolExecutor), "iterator": iterators,
         "manager_queue": manager_queue, "pipes": pipes}

if __name__ == "__main__":
    submit = KINDS[words[0]]()
    for _ in range(4):
        submit()
    workload.start()
    while running():
        time.sleep(0.02 if "loaded" in words else workload.duration)
        submit()
    workload.finish([])

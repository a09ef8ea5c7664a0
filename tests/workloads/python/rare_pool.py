"""Workers wait for their queues thousands of times a second, and now and then for a connection.

An export keeps the only one for a third of the time.
"""
import queue
import sqlite3
import time

from sqlalchemy.pool import QueuePool

import workload

pool = QueuePool(lambda: sqlite3.connect(":memory:", check_same_thread=False), pool_size=1,
                 max_overflow=0)
waits = []


def serve(jobs):
    while True:
        jobs.get(timeout=workload.duration)
        asked_at = workload.now()
        pool.connect().close()
        waits.append(workload.now() - asked_at)
        jobs.task_done()


def submit(jobs):
    while workload.running():
        jobs.put(None)
        jobs.join()
        time.sleep(0.001)


def export():
    while workload.running():
        connection = pool.connect()
        time.sleep(0.2)
        connection.close()
        time.sleep(0.4)


workload.start()
for number in range(3):
    workload.spawn(f"worker-{number}", serve, jobs := queue.Queue())
    workload.spawn(f"client-{number}", submit, jobs)
workload.finish([workload.spawn("exporter", export)],
                lambda: {"pool_seconds": sum(wait for wait in waits if wait > 0.05)})

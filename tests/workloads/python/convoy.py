"""Threads that take turns at a lock, one of them slowly. Words: rlock, healthy."""
import threading
import time

import workload
from workload import now, running, words

waits, slow_holds = [], []


class Ledger:
    def __init__(self):
        self.lock = threading.RLock() if "rlock" in words else threading.Lock()

    def post(self):
        asked_at = now()
        with self.lock:
            waits.append((asked_at, now()))

    def reconcile(self):
        with self.lock:
            began = now()
            time.sleep(0 if "healthy" in words else 0.03)
            slow_holds.append((began, now()))


def repeat(call):
    while running():
        call()
        time.sleep(0.01)


ledger = Ledger()
workload.start()
workload.finish(
    [workload.spawn("slow", repeat, ledger.reconcile),
     *workload.spawn_many("fast", 4, repeat, ledger.post)],
    lambda: {"wait_seconds": workload.length(waits),
             "slow_share": workload.overlap(waits, slow_holds) / workload.length(waits)})

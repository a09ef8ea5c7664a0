"""Two threads hand a job back and forth under a lock, thousands of times a second.

After two seconds, the one that answers wants that lock. With `ends` it only stops, and so does the
other. With `lasts` they go on.
"""
import queue
import threading

import workload

STORM_SECONDS = workload.duration if "lasts" in workload.words else 2

questions, answers, ledger = queue.SimpleQueue(), queue.SimpleQueue(), threading.Lock()


def ask():
    while True:
        with threading.Lock() if "ends" in workload.words else ledger:
            questions.put(None)
            answers.get()


def answer(until):
    while workload.now() < until:
        answers.put(questions.get())
    questions.get()
    with ledger:
        questions.get()


workload.start()
workload.spawn("asker", ask)
workload.spawn("answerer", answer, workload.now() + STORM_SECONDS).join(workload.duration)

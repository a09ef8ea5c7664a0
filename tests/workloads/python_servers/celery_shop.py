"""Celery, on the Redis at BROKER. Run alone, it queues the jobs that its arguments name."""
import os
import sys
import time

from celery import Celery

import faults

app = Celery(broker=os.environ["BROKER"])


@app.task(name="job")
def job(name):
    faults.run(name)


if __name__ == "__main__":
    for word in sys.argv[1:]:
        job.delay(word)
        time.sleep(0.05)

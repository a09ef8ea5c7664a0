"""Three threads give up the GIL for a call thousands of times a second, and now and then sleep.

One of them works for longer between its calls.
"""
import time

import workload


def serve(rows):
    while workload.running():
        for _ in range(200):
            sum(range(rows))
            time.sleep(0.00002)
        time.sleep(0.02)


workload.start()
workload.spawn_many("fast", 2, serve, 10000)
workload.finish([workload.spawn("slow", serve, 30000)])

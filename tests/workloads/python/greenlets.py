"""Two greenlets of gevent's in a deadlock, beside one that keeps time."""
import gevent
import gevent.lock

import workload

locks = [gevent.lock.Semaphore(), gevent.lock.Semaphore()]


def cross(first, second):
    with first:
        gevent.sleep(0.01)
        second.acquire()


gevent.spawn(cross, *locks)
gevent.spawn(cross, *reversed(locks))
workload.start()
while workload.running():
    gevent.sleep(0.5)

"""How each recording in runs/ is made. Unlike those in v1/, they may be made again at any time.

Each function gets record.py's Recorder. A test reads a program's part with recordings.Run.
"""
import time

import gateways
from harness import RUBY
from jetty_shop import Jetty
from rails import Site
from sidekiq import Sidekiq

RELAY = """
puts "ready #{$$}"
$stdout.flush
lock = Mutex.new
turns = -> { loop { lock.synchronize { sleep 0.4 }; sleep 0.01 } }
3.times.map { Thread.new { Thread.current.name = "same"; turns.() } }.each(&:join)
"""


def sleepers(lab):
    started = lab.start_all([
        "glibc/convoy", "glibc/convoy hostile", "glibc/deadlock bystanders", "glibc/orphan",
        "glibc/orphan exited", "glibc/crowd deadlock", "glibc/idle", "glibc/idle loaded",
        "glibc/followers", "ruby/hostile", "ruby/hostile markup", "java/Convoy"])
    started["relay"] = lab.launch([RUBY, "-e", RELAY]).wait_ready()
    time.sleep(1)
    lab.watch(started, 2.5)


def stalls(lab):
    lab.watch({"Puma": gateways.puma(lab, lab.folder).stall(),
               "ruby/pool sleep": lab.start("ruby/pool sleep")}, 3)


def watched(*workloads, seconds):
    return lambda lab: lab.watch(lab.start_all(workloads), seconds)


def timed(*workloads, seconds):
    return lambda lab: lab.time(workloads, seconds)


def rails(path=None, connections=0):
    def record(lab):
        site = Site(lab, lab.folder)
        if path:
            site.load(lab, path, connections)
        lab.watch({"Rails": site}, 3)

    return record


def sidekiq(seconds, **jobs):
    def record(lab):
        server = Sidekiq(lab, lab.folder)
        for job, count in jobs.items():
            server.load(job, count)
        lab.watch({"Sidekiq": server, "Redis": server.redis}, seconds)

    return record


def jetty(lab):
    server = Jetty(lab)
    server.load(lab, "/products", connections=16)
    lab.watch({"Jetty": server}, 3)


RUNS = {
    "sleepers": sleepers,
    "stalls": stalls,
    "storm": watched("glibc/convoy storm", seconds=2),
    "timed": timed("glibc/convoy", "ruby/convoy", "ruby/gvl", seconds=4),
    "gvl_healthy": timed("ruby/gvl healthy", seconds=2),
    "fan_out": timed("ruby/fan_out", seconds=3),
    "fan_out_hog": timed("ruby/fan_out hog", seconds=2),
    "rails_idle": rails(),
    "rails_loaded": rails("/products/1", 4),
    "rails_saturated": rails("/products?limit=20", 16),
    # Long enough for each fetch to time out, and for a heartbeat.
    "sidekiq_idle": sidekiq(6),
    "sidekiq_loaded": sidekiq(4, StockJob=4),
    "sidekiq_heavy": sidekiq(4, StockJob=4, InvoiceJob=1),
    "jetty_loaded": jetty,
}

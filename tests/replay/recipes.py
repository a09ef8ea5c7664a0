"""How each recording in runs/ is made. Unlike those in v1/, they may be made again at any time.

Each function gets record.py's Recorder. A test reads a program's part with recordings.Run.
"""
import os
import signal
import subprocess
import threading
import time
import urllib.request

import banks
import cgroups
import gateways
from clients import native
from databases import Postgres
from harness import RUBY, WAITWHO, WORKLOADS, bpf_objects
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
APACHE = """
ServerName localhost
LoadModule mpm_prefork_module /usr/lib/apache2/modules/mod_mpm_prefork.so
LoadModule authz_core_module /usr/lib/apache2/modules/mod_authz_core.so
Listen 127.0.0.1:18081
Listen 127.0.0.1:18082
User nobody
Group nogroup
PidFile httpd.pid
ErrorLog /dev/null
DocumentRoot /usr/share/common-licenses
"""
MAKEFILE = f"""
all: $(shell seq 1000)
%:
\t@cc -O2 -D_GNU_SOURCE -c -o /dev/null {WORKLOADS}/workload.c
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


def stuck(lab):
    started = lab.start_all(["glibc/stuck flock", "glibc/loop sleeps"])
    time.sleep(3)
    lab.watch(started, 3)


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


def apache(lab):
    """Needs apache2-bin. The request must come between the attach and the first sweep's look."""
    (lab.folder / "httpd.conf").write_text(APACHE)
    server = lab.spawn(["/usr/sbin/apache2", "-d", lab.folder, "-f", "httpd.conf", "-DFOREGROUND"])
    time.sleep(3)
    profiler = lab.spawn([WAITWHO, "profile", "--pid", server.pid, "-d", "2s", "-o", lab.path])
    while not any(kind == "link" for kind, _ in bpf_objects(profiler.pid)):
        time.sleep(0.002)
    urllib.request.urlopen("http://127.0.0.1:18081/BSD").close()
    assert profiler.wait() == 0
    lab.programs = {"Apache": {"pid": server.pid, "truth": None}}


def seldom_seen(lab):
    """waitwho gets a CPU for a moment each second."""
    convoy = lab.start("go/scenes convoy")
    profiler = lab.spawn([WAITWHO, "profile", "--pid", convoy.pid, "-d", "4s", "-o", lab.path])
    while not any(kind == "link" for kind, _ in bpf_objects(profiler.pid)):
        time.sleep(0.002)
    while profiler.poll() is None:
        profiler.send_signal(signal.SIGSTOP)
        time.sleep(0.9)
        profiler.send_signal(signal.SIGCONT)
        time.sleep(0.01)
    lab.programs = {"convoy": {"pid": convoy.pid, "truth": None}}


def crowd_the_cpus(lab, processes):
    for _ in range(processes):
        lab.spawn(["sh", "-c", "while :; do :; done"])


def build(cores=None, others=0):
    def record(lab):
        cgroup = lab.enter_context(cgroups.cpu_limit(cores)) if cores else None
        (lab.folder / "Makefile").write_text(MAKEFILE)
        crowd_the_cpus(lab, others)
        lab.watch({"make": lab.spawn(["make", "-rsj8", "-C", lab.folder], cgroup=cgroup,
                                     env={"PATH": "/usr/bin", "MAKEFLAGS": ""})}, 3)

    return record


def compression(lab):
    noise = lab.enter_context(open("/dev/urandom", "rb"))
    xz = lab.spawn(["xz", "-T8", "-1"], stdin=noise, stdout=subprocess.DEVNULL)
    time.sleep(1)
    lab.watch({"xz": xz}, 2)


def compressors(lab):
    shell = lab.spawn(["sh", "-c", "for each in 1 2 3 4; do xz -1 </dev/urandom & done; wait"],
                      stdout=subprocess.DEVNULL)
    time.sleep(0.5)
    lab.watch({"sh": shell}, 2)


def pinned_beside_busy_cpus(lab):
    started = lab.start_all(["glibc/starve rounds"])
    time.sleep(0.5)
    for cpu in os.sched_getaffinity(0) - os.sched_getaffinity(started["glibc/starve rounds"].pid):
        lab.spawn(["taskset", "-c", cpu, "sh", "-c", "while :; do :; done"])
    lab.watch(started, 2)


def sorting(lab):
    """Its threads merge with a lock held."""
    lines = lab.folder / "lines"
    subprocess.run(["shuf", "-i", "1-3000000", "-o", lines], check=True)
    sort = lab.spawn(["sort", "--parallel=8", "-S", "1G", lines], stdout=subprocess.DEVNULL)
    lab.watch({"sort": sort}, 20)


def gvl_on_a_busy_machine(lab):
    started = lab.start_all(["ruby/gvl"])
    crowd_the_cpus(lab, 6)
    lab.watch(started, 3)


def rails_in_bursts(lab):
    """Eighty-five requests a second, five at a time."""
    site, done = Site(lab, lab.folder), threading.Event()

    def ask():
        while not done.wait(5 / 85 - time.time() % (5 / 85)):
            urllib.request.urlopen(site.url + "/products?limit=30").close()

    clients = [threading.Thread(target=ask) for _ in range(5)]
    for client in clients:
        client.start()
    time.sleep(2)
    lab.watch({"Rails": site}, 4)
    done.set()
    for client in clients:
        client.join()


def waiting_clients(lab):
    stalled, slow = native(lab, "prefork"), native(lab, "pool")
    stalled.send(b"h", 8)
    slow.load(b"s", 16)
    time.sleep(2)
    lab.watch({"stalled": stalled, "slow": slow}, 5)


def row_lock(lab):
    folder = lab.folder / "bank"
    folder.mkdir()
    bank = banks.start(lab, folder, "Rails", Postgres(lab), LOCK_TIMEOUT="1")
    banks.deposit(banks.keep_row(bank), 4)
    crossed = lab.start("glibc/crossing crossed")
    crossed.pid = crossed.read_truth()["target"]
    time.sleep(2)
    lab.watch({"Rails": bank, "crossed": crossed}, 4)


RUNS = {
    "row_lock": row_lock,
    "waiting_clients": waiting_clients,
    "sleepers": sleepers,
    "stalls": stalls,
    "stuck": stuck,
    "storm": watched("glibc/convoy storm", seconds=2),
    "timed": timed("glibc/convoy", "ruby/convoy", "ruby/gvl", seconds=4),
    "gvl_healthy": timed("ruby/gvl healthy", seconds=2),
    "gvl_healthy_again": timed("ruby/gvl healthy", seconds=3),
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
    "apache": apache,
    "seldom_seen": seldom_seen,
    "build": build(),
    "build_limited": build(cores=0.5),
    "build_crowded": build(others=16),
    "compression": compression,
    "compressors": compressors,
    "sorting": sorting,
    "pinned": pinned_beside_busy_cpus,
    "gvl_crowded": gvl_on_a_busy_machine,
    "rails_bursts": rails_in_bursts,
}

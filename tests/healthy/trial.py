"""Runs all the programs under one daemon, idle and loaded in turn, and keeps what was seen."""
import collections
import json
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

from builds import ParallelBuild
from daemon import Daemon
from harness import Lab, pid_list, profile
from past import report_on
from program import OUTPUT
from run_queue import SLACK_SECONDS, RunQueue
from stores import Celery, LongJobs, MariaDB, Memcached, PostgreSQL, Redis, Sidekiq
from web_servers import (Apache, Etcd, GoServer, Gunicorn, Jetty, LongPolls, Netty, Nginx, Node,
                         Prometheus, Puma, PythonPool, RustWorkers, Tomcat, Unicorn, Uvicorn)

PROGRAMS = [Puma, Sidekiq, Jetty, Tomcat, PostgreSQL, Redis, Nginx, Memcached, Prometheus, Node,
            PythonPool, RustWorkers, Apache, MariaDB, Unicorn, Netty, LongPolls, LongJobs,
            ParallelBuild, Gunicorn, Uvicorn, Celery, Etcd, GoServer]
# Three phases, each long enough for the daemon to open a finding.
MIN_SECONDS = 30
PHASE_SECONDS = 120
PROFILE_SECONDS = 10
# A profile takes time to attach and to report, and must end within its phase.
PROFILE_MARGIN_SECONDS = 4
WINDOW_SECONDS = 20

# `loads` and `pids` are by program. The pids are those that lived through the profile.
Phase = collections.namedtuple("Phase", "name loads pids report daemon_pids")
# A finding, who raised it, and the span on the clock that its figures cover.
Alarm = collections.namedtuple("Alarm", "source finding start end")


def schedule(seconds):
    """Pairs of whether a phase is loaded, and its length. The first and the last are idle."""
    count = max(3, seconds // PHASE_SECONDS) | 1
    return [(number % 2 == 1, seconds // count) for number in range(count)]


def start_program(kind, lab, root):
    directory = root / kind.__name__
    directory.mkdir()
    return kind(lab, directory)


class Trial:
    def __init__(self, lab, threads, root):
        self.threads = threads
        self.phases, self.alarms, self.owners = [], [], {}
        self.run_queue = RunQueue()
        self.programs = list(threads.map(lambda kind: start_program(kind, lab, root), PROGRAMS))
        self.targets = [program.pid for program in self.programs]
        # Puts the stalls of starting up before anything that waitwho sees.
        self.sample()
        self.daemon = Daemon(lab, "--pid", pid_list(self.targets))

    def pids(self):
        return {type(program): program.pids() for program in self.programs}

    def sample(self):
        owners = {pid: kind for kind, pids in self.pids().items() for pid in pids}
        self.owners.update(owners)
        self.run_queue.sample(owners)

    def wait(self, seconds, tasks=()):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline or not all(task.done() for task in tasks):
            time.sleep(0.5)
            self.sample()

    def run_phase(self, name, loaded, seconds):
        began, ends_at = time.time(), time.monotonic() + seconds
        loads = {type(program): self.threads.submit(program.load, seconds)
                 for program in self.programs if loaded}
        # The clients connect meanwhile.
        self.wait(1)
        before = self.pids()
        report = self.profile(name, min(PROFILE_SECONDS, seconds - PROFILE_MARGIN_SECONDS))
        overview = json.loads(self.daemon.body("/overview"))
        pids = {kind: pids & before[kind] for kind, pids in self.pids().items()}
        self.wait(ends_at - time.monotonic(), loads.values())
        self.alarms += [Alarm(f"the history of {name}", finding, began, time.time())
                        for finding in report_on(self.daemon, began).findings]
        self.phases.append(Phase(name, loads, pids, report,
                                 {process["pid"] for process in overview["processes"]}))
        (OUTPUT / "daemon.log").write_bytes(self.daemon.log)
        print(f"{name}: {len(report.findings)} findings in the profile, "
              f"{len(self.daemon.lines(state='open'))} so far in the daemon's log", flush=True)

    def profile(self, name, seconds):
        start = time.time()
        task = self.threads.submit(profile, *self.targets, seconds=seconds)
        self.wait(0, [task])
        report = task.result()
        (OUTPUT / f"{name}.json").write_text(json.dumps(report.data))
        self.alarms += [Alarm(f"the profile of {name}", finding, start, time.time())
                        for finding in report.findings]
        return report

    def finish(self):
        self.wait(SLACK_SECONDS)
        self.metrics = self.daemon.metrics()
        self.daemon.stop()
        (OUTPUT / "daemon.log").write_bytes(self.daemon.log)
        for finding in self.daemon.lines(state="open"):
            opened_at = datetime.fromisoformat(finding["opened_at"]).timestamp()
            self.alarms.append(Alarm("the daemon", finding, opened_at - WINDOW_SECONDS, opened_at))


def run_trial(seconds):
    """Returns the trial, once all its processes have ended."""
    for old_report in OUTPUT.glob("*.json"):
        old_report.unlink()
    # The lab closes twice: to end what the threads wait for, then what they have started since.
    with (tempfile.TemporaryDirectory(prefix="waitwho-healthy-") as root, Lab() as lab,
          ThreadPoolExecutor(len(PROGRAMS) + 1) as threads, lab):
        # Some programs run as nobody, who cannot enter pytest's own folders.
        Path(root).chmod(0o711)
        trial = Trial(lab, threads, Path(root))
        print(f"\n{len(PROGRAMS)} programs are up. The reports go to {OUTPUT}.", flush=True)
        for number, (loaded, length) in enumerate(schedule(seconds), 1):
            trial.run_phase(f"{number:02}-{'loaded' if loaded else 'idle'}", loaded, length)
        trial.finish()
    return trial

"""Starts the Rails application in tests/workloads/rails, on Debian's Ruby and gems."""
import re
import subprocess
import time

from harness import WORKLOADS, wait_until

APP = WORKLOADS / "rails"


class Server:
    """A program that runs in `directory`, and has started once it has logged `ready`."""

    def __init__(self, lab, directory, command, ready, **env):
        self.log = directory / f"{command[0]}.log"
        env = {"RAILS_ENV": "production", "DATABASE_URL": f"sqlite3:{directory}/shop.db?pool=16",
               **env}
        with self.log.open("w") as output:
            self.process = lab.spawn(command, env=env, cwd=directory, stdout=output,
                                     stderr=subprocess.STDOUT)
        self.pid = self.process.pid
        wait_until(lambda: self.has_logged(ready), f"{command[0]} to start")

    def has_logged(self, text):
        assert self.process.poll() is None, self.log.read_text()
        return text in self.log.read_text()


class Site(Server):
    def __init__(self, lab, directory, threads=16):
        super().__init__(lab, directory, ["puma", "--bind", "tcp://127.0.0.1:0", "--threads",
                                          f"{threads}:{threads}", APP / "config.ru"],
                         "Use Ctrl-C to stop")
        self.url = re.search(r"http://127\.0\.0\.1:\d+", self.log.read_text()).group()
        self.rails_log = directory / "rails.log"

    def served(self):
        return self.rails_log.read_text().count("Completed 200 OK")

    def load(self, lab, path, connections):
        """Returns once the first requests, which load code and connect, are over."""
        before = self.served()
        lab.spawn(["wrk", "--threads", 1, "--duration", "60s", "--connections", connections,
                   self.url + path], stdout=subprocess.DEVNULL)
        wait_until(lambda: self.served() > before + 5 * connections, "Rails to answer")
        time.sleep(0.5)


def kinds(report):
    return {finding["kind"] for finding in report.own_findings}


def check_quiet(report):
    assert {process["analysis"] for process in report.processes} == {"full"}, report.processes
    # Only a busy machine can cause starvation here.
    assert kinds(report) <= {"cpu_starvation"}, report.summaries


def check_hog(report, method, file):
    """Returns the finding."""
    assert kinds(report) <= {"gvl_contention", "cpu_starvation"}, report.summaries
    finding = report.costliest("gvl_contention")
    top = finding["blame"][0]
    assert (top["function"], top["file"]) == (method, file), finding["blame"]
    assert method in finding["summary"] and method in finding["advice"], finding["advice"]
    return finding

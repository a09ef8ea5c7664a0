"""What the trial needs of a program, and the ways to put a paced load on one."""
import collections
import math
import re
import subprocess
import time
from pathlib import Path

from daemon import contents
from harness import BUILD, TIMEOUT, children_of

APPS = Path(__file__).resolve().parent / "apps"
OUTPUT = BUILD / "healthy"
AS_NOBODY = ["setpriv", "--reuid", "nobody", "--regid", "nogroup", "--clear-groups"]

Load = collections.namedtuple("Load", "offered served")


class Program:
    """Made from a lab and a folder of its own. It is then ready, and has set `pid`."""

    runtime = "native"
    # "native" for one whose own waits are not read, and which can therefore never be healthy.
    analysis = "full"
    # It is read in full, but stays in waits that a hung program would have too.
    may_be_unsure = False
    forks = False

    def __init__(self, lab, directory):
        self.lab = lab
        self.start(directory)

    def start(self, directory):
        raise NotImplementedError

    def load(self, seconds):
        """Blocks for about that long, and returns a Load."""
        raise NotImplementedError

    def pids(self):
        return {self.pid, *(children_of(self.pid) if self.forks else [])}

    def call(self, command, seconds=0, **options):
        """Returns the output of a command that takes about `seconds`."""
        output = self.lab.temporary_file()
        process = self.lab.spawn(command, stdout=output, stderr=subprocess.STDOUT, **options)
        status = process.wait(seconds + TIMEOUT)
        text = contents(output).decode()
        output.close()
        assert status == 0, f"{command} ended with {status}: {text}"
        return text


class WebServer(Program):
    """Sets `url` too. Each connection asks for `path` at its part of `rate`, in step."""

    path = "/"
    options = []
    connections = 4
    rate = 30

    def load(self, seconds):
        summary = self.call(["hey", "-z", f"{seconds}s", "-c", self.connections,
                             "-q", self.rate / self.connections, *self.options,
                             self.url + self.path], seconds)
        statuses = dict(re.findall(r"\[(\d+)\]\s+(\d+) responses", summary))
        assert statuses.keys() == {"200"} and "Error distribution" not in summary, summary
        return Load(self.rate * seconds, int(statuses["200"]))


class Cache(Program):
    """Its client cannot keep to a rate, so `burst()` makes this many reads once a second."""

    reads_per_burst = 400

    def load(self, seconds):
        before, started = self.reads(), time.monotonic()
        while (elapsed := time.monotonic() - started) < seconds - 1:
            time.sleep(math.ceil(elapsed) - elapsed)
            self.burst()
        return Load(self.reads_per_burst * seconds, self.reads() - before)

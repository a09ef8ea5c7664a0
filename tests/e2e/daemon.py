"""A running `waitwho daemon`: its routes, its metrics and its log."""
import collections
import contextlib
import http.client
import json
import os
import re
import shutil
import signal
import subprocess

import pytest

from harness import TIMEOUT, WAITWHO, wait_until
from report import check_finding

MAX_LINE_BYTES = 16 * 1024

NAME = r"[a-zA-Z_][a-zA-Z0-9_]*"
LABEL = rf'({NAME})="((?:[^"\\\n]|\\["\\n])*)"'
SERIES = re.compile(rf"(?P<name>{NAME})(?:\{{(?P<labels>{LABEL}(?:,{LABEL})*)\}})? (?P<value>\S+)")

Response = collections.namedtuple("Response", "status headers body")


def unescape(value):
    return re.sub(r"\\(.)", lambda match: "\n" if match[1] == "n" else match[1], value)


class Metrics:
    """One scrape. Parsing checks the text format, and the promises that hold for every scrape."""

    def __init__(self, body):
        self.text = body.decode()
        self.types = {}
        self.series = {}
        assert self.text.endswith("\n")
        for line in self.text[:-1].split("\n"):
            if line.startswith("# TYPE "):
                name, kind = line.split(" ")[2:]
                assert name not in self.types, f"{name} is declared twice"
                self.types[name] = kind
            elif not line.startswith("# HELP "):
                self.add(line)

    def add(self, line):
        match = SERIES.fullmatch(line)
        assert match, f"not a series: {line!r}"
        labels = re.findall(LABEL, match["labels"] or "")
        key = (match["name"], frozenset((name, unescape(value)) for name, value in labels))
        assert self.type_of(match["name"]), f"no type for {line!r}"
        assert key not in self.series, f"a second {line!r}"
        self.series[key] = float(match["value"])
        assert 0 <= self.series[key] < float("inf"), line

    def type_of(self, name):
        return self.types.get(name) or self.types.get(re.sub("_(bucket|sum|count)$", "", name))

    def select(self, name, **labels):
        """The series that have at least those labels, as pairs of their labels and their value."""
        return [(dict(has), value) for (family, has), value in self.series.items()
                if family == name and labels.items() <= has]

    def total(self, name, **labels):
        return sum(value for _, value in self.select(name, **labels))

    def value(self, name, **labels):
        found = self.select(name, **labels)
        assert len(found) == 1, f"{name} with {labels}: {found}"
        return found[0][1]

    def label_values(self, name, label, **labels):
        return {has[label] for has, _ in self.select(name, **labels)}

    @property
    def counters(self):
        return {key: value for key, value in self.series.items()
                if self.type_of(key[0]) in ("counter", "histogram")}

    def check_with_promtool(self):
        if not shutil.which("promtool"):
            pytest.skip("promtool is not installed: run `make deps`")
        result = subprocess.run(["promtool", "check", "metrics"], input=self.text.encode(),
                                capture_output=True, timeout=TIMEOUT)
        assert (result.returncode, result.stdout + result.stderr) == (0, b"")


def parse_line(line):
    assert len(line) + 1 <= MAX_LINE_BYTES
    finding = json.loads(line.decode())
    check_finding(finding)
    assert (finding["state"], finding["closed_at"] is None) in [("open", True), ("closed", False)]
    return finding


def contents(file):
    """Leaves the offset alone, since the daemon shares it."""
    return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0)


class Daemon:
    """Starts on a free loopback port, and returns once it is ready. The lab ends it.

    With `listen=None` it gets no --listen. With `stdout`, the caller has the log.
    """

    def __init__(self, lab, *arguments, env=None, listen="127.0.0.1:0", under=(), stdout=None,
                 ready=True, program=(WAITWHO,)):
        self.output = lab.temporary_file()
        self.error_output = lab.temporary_file()
        self.process = lab.spawn(
            [*under, *program, "daemon", *(["--listen", listen] if listen else []), *arguments],
            env=env, stdout=self.output if stdout is None else stdout, stderr=self.error_output)
        self.pid = self.process.pid
        self.address = wait_until(self.announced_address, "the daemon to listen")
        self.port = int(self.address.rpartition(":")[2])
        self.url = f"http://{self.address}"
        if ready:
            wait_until(lambda: self.get("/readyz").status == 200, "the daemon to be ready")

    @property
    def log(self):
        return contents(self.output)

    @property
    def errors(self):
        return contents(self.error_output).decode(errors="replace")

    def check_alive(self):
        assert self.process.poll() is None, f"ended with {self.process.returncode}: {self.errors}"

    def announced_address(self):
        self.check_alive()
        match = re.search(r"listening on http://(\S+)\n", self.errors)
        return match and match[1]

    def get(self, path, headers=None, method="GET"):
        self.check_alive()
        connection = http.client.HTTPConnection(self.address, timeout=TIMEOUT)
        with contextlib.closing(connection):
            connection.request(method, path, headers=headers or {})
            response = connection.getresponse()
            return Response(response.status, response.headers, response.read())

    def body(self, path, headers=None):
        response = self.get(path, headers)
        assert response.status == 200, response.body
        return response.body

    def metrics(self):
        return Metrics(self.body("/metrics"))

    def wait_for_metrics(self, condition, what):
        """Returns the first scrape that satisfies `condition`."""
        return wait_until(lambda: condition(metrics := self.metrics()) and metrics, what)

    def wait_for_sweeps(self, count=2):
        """Returns a scrape. Only the second sweep is sure to have begun after the call."""
        sweep = "waitwho_last_sweep_timestamp_seconds"
        metrics = self.metrics()
        for _ in range(count):
            last = metrics.value(sweep)
            metrics = self.wait_for_metrics(lambda now: now.value(sweep) != last, "a sweep")
        return metrics

    def findings(self):
        """What /findings lists."""
        findings = json.loads(self.body("/findings").decode())["findings"]
        for finding in findings:
            check_finding(finding)
        return findings

    def lines(self, **fields):
        """The findings logged so far, or those with such fields as pid=, kind= and state=."""
        logged = [parse_line(line) for line in self.log.split(b"\n")[:-1]]
        return [finding for finding in logged
                if all(finding[name] == value for name, value in fields.items())]

    def wait_for_line(self, **fields):
        return wait_until(lambda: self.check_alive() or self.lines(**fields),
                          f"a line with {fields}")[0]

    def stop(self, how=signal.SIGTERM):
        self.check_alive()
        self.process.send_signal(how)
        assert self.process.wait(TIMEOUT) == 0, self.errors
        # A sanitizer's report may be cut short by the exit, which then hides its status.
        assert not re.search("Sanitizer|runtime error|CRITICAL", self.errors), self.errors

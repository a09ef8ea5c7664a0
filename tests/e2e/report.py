"""Reads a JSON report. Parsing checks the promises that hold for every report."""
import json

import pytest

import loads
from remeasure import ACCURACY

CRITICAL = {"deadlock", "orphaned_lock", "stalled_workers"}
VERDICTS = ["healthy", "unsure", "trouble"]
WAIT_KINDS = {"lock", "gvl", "pool", "await", "gc", "cpu", "io", "idle", "unknown"}
FINDING_KEYS = {"id", "kind", "severity", "pid", "state", "opened_at", "closed_at", "summary",
                "advice", "subject", "waiters", "holders", "chain", "blame", "evidence"}
PROCESS_KEYS = {"pid", "name", "runtime", "analysis", "probes", "running_seconds",
                "wait_seconds", "threads", "limits"}


def check_finding(finding):
    assert FINDING_KEYS <= finding.keys()
    assert finding["summary"] and finding["advice"]
    assert finding["severity"] == ("critical" if finding["kind"] in CRITICAL else "warning")
    for key in ("waiters", "holders", "blame"):
        costs = [entry["seconds"] for entry in finding[key]]
        assert costs == sorted(costs, reverse=True), f"{key} must come costliest first"


def pids_hit(finding):
    """A shortage of CPUs is one finding, however many processes it hits."""
    return {finding["pid"], *(waiter["pid"] for waiter in finding["waiters"])}


def check_verdict(owner, has_finding):
    assert owner["verdict"] == ("trouble" if has_finding else
                                "unsure" if owner["unsure_because"] else "healthy")
    assert not (has_finding and owner["unsure_because"])


def check_process(process):
    assert PROCESS_KEYS <= process.keys()
    for owner in (process, *process["threads"]):
        assert owner["wait_seconds"].keys() <= WAIT_KINDS
        assert all(seconds >= 0 for seconds in owner["wait_seconds"].values())


def is_behind_neighbours(finding):
    """Such a finding is true, and no fault. The tests that run alone judge starvation."""
    return (loads.has_neighbours and finding["kind"] == "cpu_starvation"
            and finding["evidence"]["cause"] == "run_queue")


class Report:
    def __init__(self, data):
        self.data = data
        self.findings = data["findings"]
        self.processes = data["processes"]

    @classmethod
    def parse(cls, text):
        report = cls(json.loads(text))
        assert report.data["schema"] == 1
        for finding in report.findings:
            check_finding(finding)
        for process in report.processes:
            check_process(process)
            check_verdict(process, process["verdict"] == "trouble")
        check_verdict(report.data, report.findings)
        assert {pid for finding in report.findings for pid in pids_hit(finding)} == {
            process["pid"] for process in report.processes if process["verdict"] == "trouble"}
        assert report.data["verdict"] == max(
            (process["verdict"] for process in report.processes), key=VERDICTS.index,
            default="unsure")
        severities = [finding["severity"] for finding in report.findings]
        assert severities == sorted(severities), "findings must come worst first"
        return report

    def about(self, pid):
        """The part of the report that concerns one pid."""
        return Report({**self.data,
                       "findings": [one for one in self.findings if pid in pids_hit(one)],
                       "processes": [one for one in self.processes if one["pid"] == pid]})

    @property
    def pids(self):
        return {process["pid"] for process in self.processes}

    @property
    def process(self):
        assert len(self.processes) == 1, [(p["pid"], p["name"]) for p in self.processes]
        return self.processes[0]

    @property
    def own_findings(self):
        return [finding for finding in self.findings if not is_behind_neighbours(finding)]

    @property
    def summaries(self):
        return [f"{finding['kind']}: {finding['summary']}" for finding in self.own_findings]

    def thread(self, name):
        threads = [thread for thread in self.process["threads"] if thread["name"] == name]
        assert len(threads) == 1, f"{name!r} in {names(self.process['threads'])}"
        return threads[0]

    def waited(self, kind, thread=None):
        return (self.thread(thread) if thread else self.process)["wait_seconds"].get(kind, 0)

    def only(self, kind):
        """The one finding that one cause must give."""
        assert [finding["kind"] for finding in self.own_findings] == [kind], self.summaries
        return self.own_findings[0]

    def of_kind(self, kind):
        return [finding for finding in self.findings if finding["kind"] == kind]

    def costliest(self, kind):
        """For CPU-bound workloads, which a busy machine may also starve."""
        assert self.of_kind(kind), self.summaries
        return self.of_kind(kind)[0]


def names(threads):
    return {thread["name"] for thread in threads}


def functions(entry):
    return [frame["function"] for frame in entry["stack"]]


def frame_of(entry, function):
    assert function in functions(entry)
    return entry["stack"][functions(entry).index(function)]


def caused_by(finding, thread):
    return sum(holder["seconds"] for holder in finding["holders"] if holder["name"] == thread)


def source_line(path, frame):
    return path.read_text().splitlines()[frame["line"] - 1]


def check_convoy(report, truth):
    """Holds a convoy's report to the promised accuracy, and returns its finding."""
    finding = report.only("lock_contention")
    # A waiter's own clock also counts its time without a CPU or the GVL, which a busy machine adds.
    delayed = report.waited("cpu") + report.waited("gvl")
    expected = truth["wait_seconds"]
    assert 0.97 - min(delayed / expected, 0.1) <= report.waited("lock") / expected <= 1.03, ACCURACY
    assert finding["holders"][0]["name"] == "slow"
    share = caused_by(finding, "slow") / report.waited("lock")
    assert share == pytest.approx(truth["slow_share"], abs=0.05), ACCURACY
    return finding


def check_open_waits(finding, truth):
    """The waits began before the run, so only their age may be longer than it."""
    assert finding["state"] == "open"
    assert finding["waiters"]
    for waiter in finding["waiters"]:
        assert waiter["ongoing"]
        assert waiter["seconds"] == pytest.approx(3, abs=0.7), ACCURACY
        # The kernel's task clock leaves out stolen time, and the last sweep may be a little old.
        assert 0.9 * truth["min_age"] - 1 <= waiter["age_seconds"] <= truth["max_age"]

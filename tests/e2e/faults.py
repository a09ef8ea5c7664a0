"""What the tests of faults share: a deadlock is the sick target that must still be found."""
import re
import signal
from pathlib import Path

from harness import wait_until
from report import Report, functions, names


def check_deadlock(report):
    """Holds the report about tests/workloads/deadlock.c to all that an easy run would say."""
    finding = report.only("deadlock")
    assert names(finding["holders"]) == {"transfer", "audit"}
    assert all(waiter["name"] in functions(waiter) for waiter in finding["waiters"])


def open_findings(daemon):
    return {(finding["pid"], finding["kind"]) for finding in daemon.findings()
            if finding["state"] == "open"}


def wait_for_deadlocks(daemon, pids):
    wanted = {(pid, "deadlock") for pid in pids}
    wait_until(lambda: wanted <= open_findings(daemon), f"the deadlocks of {sorted(pids)}")


def report_of(daemon):
    return Report.parse(daemon.body("/profile?format=json&seconds=1"))


def limits_of(report):
    return " ".join(report.process["limits"])


def status_field(pid, name):
    return re.search(rf"^{name}:\s+(\S+)", Path(f"/proc/{pid}/status").read_text(), re.M)[1]


def suspend(process):
    process.send_signal(signal.SIGSTOP)
    wait_until(lambda: status_field(process.pid, "State") == "T", "the process to stop")

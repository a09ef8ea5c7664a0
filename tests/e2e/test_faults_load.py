"""More processes, threads and waits than usual, and than the kernel's side has room for."""
import collections
import signal
import time

import pytest

import loads
from daemon import Daemon
from family import Shell
from faults import check_deadlock, report_of, suspend, wait_for_deadlocks
from harness import command_for, pid_list, profile
from remeasure import ACCURACY

CPUS = loads.HEAVY
Scene = collections.namedtuple("Scene", "pids made report daemon_report metrics lines")


def false_alarms(findings, sick):
    """A busy machine may starve anything."""
    return [finding["summary"] for finding in findings
            if finding["pid"] not in sick and finding["kind"] != "cpu_starvation"]


def run_to_the_end(workloads):
    for workload in workloads.values():
        workload.open_gate()
    made = {name: workload.read_truth()["made"] for name, workload in workloads.items()}
    assert [workload.process.wait() for workload in workloads.values()] == [0] * len(workloads)
    return made


@pytest.fixture(scope="module")
def storm(module_lab):
    """A profile and a daemon, both at once, keep up with a storm."""
    churn = module_lab.start_all(["glibc/churn forks", "glibc/churn threads"], gated=True)
    pids = {name: workload.pid for name, workload in churn.items()}
    pids["sick"] = module_lab.start("glibc/deadlock").pid
    daemon = Daemon(module_lab, "--pid", pid_list(pids.values()), ready=False)
    profiler = module_lab.attach(*pids.values())
    wait_for_deadlocks(daemon, [pids["sick"]])
    made = run_to_the_end(churn)
    metrics = daemon.wait_for_metrics(lambda now: now.total("waitwho_processes") == 1, "the exits")
    report = profiler.interrupt()
    # The first one's end must not take the second's probes with it.
    daemon_report = report_of(daemon)
    daemon.stop()
    return Scene(pids, made, report, daemon_report, metrics, daemon.lines())


def test_a_profile_lists_every_process_of_a_fork_storm(storm):
    assert len(storm.report.processes) == len(storm.pids) + storm.made["glibc/churn forks"]


def test_a_profile_lists_every_thread_that_came_and_went(storm):
    threads = storm.report.about(storm.pids["glibc/churn threads"]).process["threads"]
    assert len(threads) == 1 + storm.made["glibc/churn threads"]


def test_two_instances_in_a_storm_find_the_one_sick_process(storm):
    for report in (storm.report, storm.daemon_report):
        check_deadlock(report.about(storm.pids["sick"]))
    assert false_alarms(storm.report.findings + storm.lines, [storm.pids["sick"]]) == []
    assert storm.metrics.total("waitwho_threads") == 3


def test_a_storm_that_goes_on_is_not_followed_but_a_lasting_process_in_it_is(lab):
    storm, shell = lab.start("glibc/churn forks flood", gated=True), Shell(lab)
    profiler = lab.attach(storm.pid, shell.pid)
    storm.open_gate()
    time.sleep(4)
    sick = shell.start(command_for("glibc/deadlock"))
    time.sleep(4)
    report = profiler.interrupt()
    assert len(report.processes) <= 4096
    assert any("started faster" in limit for limit in report.data["limits"])
    check_deadlock(report.about(sick))


@loads.alone
def test_threads_too_brief_to_sample_still_blame_their_function(lab):
    report = profile(lab.start("glibc/visitors").pid)
    blame = report.costliest("lock_contention")["blame"][0]
    assert blame["function"] == "update_table"
    assert blame["seconds"] > 0.85 * report.waited("lock"), ACCURACY


@pytest.fixture(scope="module")
def overflow(module_lab):
    """Both are stopped while the ring and the counters fill, and then miss all that happens."""
    lab = module_lab
    churn = lab.start_all(["glibc/churn threads flood", "glibc/churn futexes"], gated=True)
    parent, changeling = Shell(lab), Shell(lab)
    victim, old = lab.start_all(["glibc/deadlock", "musl/idle"]).values()
    pids = {"parent": parent.pid, "exec": changeling.pid, "killed": victim.pid, "idle": old.pid,
            "before": parent.start(command_for("glibc/deadlock")),
            **{name: workload.pid for name, workload in churn.items()}}
    daemon = Daemon(lab, "--pid", pid_list(pids.values()), ready=False)
    profiler = lab.attach(*pids.values())
    wait_for_deadlocks(daemon, [pids["before"], victim.pid])

    for process in (daemon.process, profiler.process):
        suspend(process)
    made = run_to_the_end(churn)
    victim.process.kill()
    changeling.start(command_for("glibc/deadlock"), "exec {}")
    pids["fork"] = parent.start(command_for("glibc/deadlock"))
    for process in (daemon.process, profiler.process):
        process.send_signal(signal.SIGCONT)

    wait_for_deadlocks(daemon, [pids["before"], pids["exec"], pids["fork"]])
    daemon.wait_for_line(pid=victim.pid, state="closed")
    metrics = daemon.wait_for_metrics(lambda now: now.total("waitwho_processes") == 5, "the exits")
    daemon_report = report_of(daemon)
    report = profiler.interrupt()
    lines = daemon.lines()
    daemon.stop()
    return Scene(pids, made, report, daemon_report, metrics, lines)


def test_the_loss_is_shown(overflow):
    flood = overflow.report.about(overflow.pids["glibc/churn threads flood"]).process
    unlisted = overflow.made["glibc/churn threads flood"] - len(flood["threads"])
    assert overflow.report.data["lost_events"] >= unlisted > 0
    assert any("too many different waits" in limit for limit in overflow.report.data["limits"])
    assert overflow.metrics.value("waitwho_lost_events_total") > 0


def test_the_loss_invents_nothing(overflow):
    sick = [overflow.pids[name] for name in ("before", "exec", "fork", "killed")]
    assert false_alarms(overflow.report.findings + overflow.lines, sick) == []


@pytest.mark.parametrize("name", ["before", "exec", "fork"])
def test_a_process_is_followed_though_its_events_were_lost(overflow, name):
    for report in (overflow.report, overflow.daemon_report):
        check_deadlock(report.about(overflow.pids[name]))


def test_a_finding_outlasts_the_daemons_stop(overflow):
    assert [line["state"] for line in overflow.lines
            if line["pid"] == overflow.pids["before"]] == ["open"]

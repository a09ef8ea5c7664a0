"""Each of the kernel's tables at its cap: nothing wrong is reported, and the loss is shown.

The ring and the counters are in test_faults_load.py. Only the test with "ruby" in its name or id
runs on every Ruby.
"""
import time

import pytest

import cgroups
import loads
import rubies
from daemon import Daemon
from family import Shell
from faults import check_deadlock, report_of, wait_for_deadlocks
from harness import command_for, wait_until
from kernel_tables import Tables
from lines import findings_of
from remeasure import ACCURACY
from report import names

SECONDS = 2
HANG_SECONDS = 3
MAX_WAITERS = 60000
HANGS = ["glibc/deadlock", "ruby/hang deadlock"]
CONVOYS = ["glibc/convoy", "ruby/convoy", "java/Convoy"]
LOST_EVENTS = "waitwho_lost_events_total"


class Run:
    """A profile of shells, which become workloads once the test has filled a table."""

    def __init__(self, lab, *workloads):
        self.shells = {workload: Shell(lab) for workload in workloads}
        self.profiler = lab.attach(*(shell.pid for shell in self.shells.values()))
        self.tables = Tables(self.profiler.process.pid)
        self.report = None

    def start(self, seconds=SECONDS):
        for workload, shell in self.shells.items():
            shell.start(command_for(workload, 120 if workload in HANGS else seconds), "exec {}")

    def finish(self):
        for shell in self.shells.values():
            shell.read_truth()
        self.report = self.profiler.interrupt()

    def about(self, workload):
        return self.report.about(self.shells[workload].pid)

    def truth(self, workload):
        return self.shells[workload].truth

    def shows(self, words):
        return any(words in limit for limit in self.report.data["limits"])


def kinds(report):
    return [finding["kind"] for finding in findings_of(report)]


def holders(report):
    return {name for finding in findings_of(report) for name in names(finding["holders"])}


def check_lock_total(run, workload):
    """A waiter's own clock also counts its time without a CPU or the GVL."""
    report, expected = run.about(workload), run.truth(workload)["wait_seconds"]
    delayed = report.waited("cpu") + report.waited("gvl")
    assert 0.95 * expected - delayed <= report.waited("lock") <= 1.05 * expected, ACCURACY


def check_all_time_is_counted(report, thread):
    """The time may be of the wrong kind, but none is missing."""
    entry = report.thread(thread)
    assert entry["running_seconds"] + sum(entry["wait_seconds"].values()) >= 0.9 * SECONDS, ACCURACY


@pytest.fixture(scope="module")
@loads.heavy
def full(module_lab):
    """One profile for each table, all at once."""
    runs = {
        "locks": Run(module_lab, *HANGS, *CONVOYS, "glibc/convoy healthy"),
        "runtimes": Run(module_lab, "ruby/hang deadlock", "ruby/convoy", "java/Convoy",
                        "ruby/idle", "java/Idle"),
        "notices": Run(module_lab, "java/Bell"),
    }
    runs["locks"].tables.fill_array("lock_states", claim=1, queue=1)
    runs["runtimes"].tables.fill_map("runtimes")
    runs["notices"].tables.fill_array("monitor_requeues", ticket=1)
    for run in runs.values():
        run.start()
    time.sleep(HANG_SECONDS)
    for run in runs.values():
        run.finish()
    return runs


def test_a_full_table_of_locks_is_shown(full):
    assert full["locks"].shows("too many locks")
    assert full["locks"].report.data["lost_events"] > 0


@pytest.mark.parametrize("workload", CONVOYS, ids=["native", "interpreter", "jvm"])
def test_a_convoy_with_no_queue_keeps_its_total_and_blames_no_bystander(full, workload):
    check_lock_total(full["locks"], workload)
    assert kinds(full["locks"].about(workload)) == ["lock_contention"]
    assert holders(full["locks"].about(workload)) <= {"slow"}


def test_a_full_queue_is_shown_and_keeps_the_total(lab):
    run = Run(lab, "glibc/convoy")
    run.start()
    wait_until(lambda: run.tables.fill_array("lock_states", having="claim", queue=MAX_WAITERS),
               "the lock's first waiter")
    run.finish()
    assert run.shows("waiters for one")
    check_lock_total(run, "glibc/convoy")


def test_a_hang_needs_no_queue(full):
    check_deadlock(full["locks"].about("glibc/deadlock"))
    assert kinds(full["locks"].about("ruby/hang deadlock")) == ["deadlock"]


def test_a_full_table_of_runtimes_is_shown(full):
    assert full["runtimes"].shows("too many Ruby and Java processes")
    assert full["runtimes"].report.data["lost_events"] > 0


def test_a_hang_is_found_in_a_runtime_that_the_kernel_does_not_know(full):
    assert kinds(full["runtimes"].about("ruby/hang deadlock")) == ["deadlock"]


@pytest.mark.parametrize("table, workload, waiter, holder", [
    ("runtimes", "ruby/convoy", "slow", "slow"),
    ("runtimes", "java/Convoy", "slow", "slow"),
    ("notices", "java/Bell", "listener-1", "ringer"),
], ids=["interpreter", "jvm", "notified"])
def test_waits_that_the_kernel_cannot_explain_invent_nothing(full, table, workload, waiter, holder):
    report = full[table].about(workload)
    assert set(kinds(report)) <= {"lock_contention"}
    assert holders(report) <= {holder}
    assert report.waited("lock") <= 1.05 * full[table].truth(workload)["wait_seconds"]
    check_all_time_is_counted(report, waiter)


def test_the_healthy_stay_quiet(full):
    assert kinds(full["locks"].about("glibc/convoy healthy")) == []
    assert kinds(full["runtimes"].about("ruby/idle")) == []
    assert kinds(full["runtimes"].about("java/Idle")) == []


def test_a_lack_of_notices_is_shown_and_raises_no_alert(full):
    assert full["notices"].shows("too many threads in Object.wait")
    assert full["notices"].report.data["lost_events"] == 0


@pytest.mark.applies(rubies.SERIES >= (3, 3))
def test_ruby_with_a_full_table_of_sleepers(lab):
    run = Run(lab, "ruby/convoy", "ruby/convoy healthy")
    run.tables.fill_map("gvl_requeues")
    run.start()
    run.finish()
    assert run.shows("too many sleeping Ruby threads")
    assert run.report.data["lost_events"] > 0
    assert kinds(run.about("ruby/convoy healthy")) == []
    # No hand-over is seen, so a holder is named only if one of a few sweeps happens to catch it.
    assert kinds(run.about("ruby/convoy")) == ["lock_contention"]
    check_lock_total(run, "ruby/convoy")


@pytest.mark.parametrize("table, workload, subject", [
    ("line_sites", "glibc/sharing", "stats"),
    ("known_lines", "java/Pollution", "Pollution$Order"),
], ids=["decoded sites", "known lines"])
@loads.heavy
def test_a_full_table_of_the_line_search_makes_room(lab, table, workload, subject):
    run = Run(lab, workload)
    run.tables.fill_map(table)
    run.start(seconds=120)
    wait_until(lambda: run.tables.has_own_entry(table), f"an entry in {table}")
    report = run.profiler.interrupt()
    assert {finding["subject"]["name"] for finding in findings_of(report)} <= {subject}
    assert report.data["lost_events"] == 0


def test_a_process_with_no_room_is_counted_and_the_others_are_watched(lab):
    cgroup = lab.enter_context(cgroups.temporary("v2"))
    parent = Shell(lab, cgroup=cgroup)
    daemon = Daemon(lab, "--cgroup", cgroup)
    tables = Tables(daemon.pid)

    def wait_for_one_count(earlier):
        """Returns the losses, which have grown and then stand still while the table stays full."""
        daemon.wait_for_metrics(lambda now: now.value(LOST_EVENTS) > earlier, "the loss")
        losses = daemon.wait_for_sweeps(3).value(LOST_EVENTS)
        assert daemon.wait_for_sweeps(2).value(LOST_EVENTS) == losses
        return losses

    tables.fill_map("roots")
    entrant = lab.start("glibc/deadlock", cgroup=cgroup).pid
    losses = wait_for_one_count(0)
    report = report_of(daemon)
    assert report.pids == {parent.pid}
    assert ["no room" in limit for limit in report.data["limits"]] == [True]
    tables.make_room("roots")
    wait_for_deadlocks(daemon, [entrant])

    tables.fill_map("processes")
    child = parent.start(command_for("glibc/deadlock"))
    parent.start(command_for("glibc/deadlock"), "exec {}")
    losses = wait_for_one_count(losses)
    wait_for_deadlocks(daemon, [parent.pid])
    report = report_of(daemon)
    assert report.pids == {parent.pid, entrant}
    check_deadlock(report.about(parent.pid))

    tables.make_room("processes")
    wait_for_deadlocks(daemon, [child])
    report = report_of(daemon)
    check_deadlock(report.about(child))
    assert report.data["limits"] == []
    assert daemon.metrics().value(LOST_EVENTS) == losses

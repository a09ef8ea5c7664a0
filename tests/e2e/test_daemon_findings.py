"""The daemon logs a finding once when it opens and once when it closes.

All workloads live through one story, which is told once: they fall ill, some recover, the window
passes, and all are killed.
"""
import signal
import time
from types import SimpleNamespace

import pytest

from daemon import Daemon
from family import renamed
from harness import Lab, pid_list
from report import functions, names

# Each has its finding, a holder's name and a function on that holder's stack.
HANGS = {
    "glibc/deadlock": ("deadlock", "audit", "audit"),
    "musl/deadlock errorcheck": ("deadlock", "audit", "audit"),
    "ruby/hang deadlock": ("deadlock", "audit", "Bank#audit"),
    "glibc/orphan": ("orphaned_lock", "holder", "queue_pop"),
    "ruby/hang orphan": ("orphaned_lock", "holder", "Thread::Queue#pop"),
    "glibc/long_wait": ("long_wait", "holder", "fetch_value"),
    "ruby/hang sleep": ("long_wait", "holder", "Bank#fetch_rates"),
}
CROWDS = {
    "glibc/crowd": ("long_wait", "holder", "rewrite_registry"),
    "glibc/crowd deadlock": ("deadlock", "holder", "rewrite_registry"),
    "ruby/hostile crowd": ("long_wait", "holder", "Kernel#sleep"),
}
CONTENDED = {
    "glibc/convoy": ("lock_contention", "slow", "rebuild_index"),
    "ruby/convoy": ("lock_contention", "slow", "Index#rebuild"),
    "ruby/native block": ("gvl_contention", "photographer", "Camera#shoot"),
    "glibc/pulse": ("lock_contention", "flusher", "flush_batch"),
    "glibc/pulse rare": ("lock_contention", "flusher", "flush_batch"),
}
RECOVERING = {
    "glibc/pulse once": ("lock_contention", "flusher", "flush_batch"),
    "glibc/long_wait ends": ("long_wait", "holder", "refresh_cache"),
}
LASTING = {**HANGS, **CROWDS, **CONTENDED}
SICK = {**LASTING, **RECOVERING}
RUNNING = [*CONTENDED, "glibc/pulse once"]
HEALTHY = [
    "glibc/deadlock healthy", "glibc/orphan healthy", "glibc/convoy healthy", "glibc/idle loaded",
    "glibc/followers loaded", "glibc/prefork", "ruby/convoy healthy", "ruby/gvl healthy",
    "ruby/idle followers_queue loaded",
]

# The window, and the time for which a finding must stay unseen to close.
WINDOW_AND_CLOSING_SECONDS = 20 + 10


def label(workload):
    return workload.replace("/", "-").replace(" ", "-")


def look(daemon):
    return SimpleNamespace(metrics=daemon.wait_for_sweeps(), lines=daemon.lines(),
                           findings=daemon.findings())


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    directory = tmp_path_factory.mktemp("programs")
    with Lab() as lab:
        started = {name: lab.launch(renamed(name, directory / label(name), 300), gated=True)
                   for name in [*SICK, *HEALTHY]}
        pids = {name: workload.wait_ready().pid for name, workload in started.items()}
        daemon = Daemon(lab, "--pid", pid_list(pids.values()))
        hanging = pid_list(pids[name] for name in HANGS)
        patient = Daemon(lab, "--pid", hanging, "--long-wait", "10m")
        deaf = Daemon(lab, "--pid", hanging, "--ignore", "deadlock", "--ignore", "long_wait",
                      "--ignore", "orphaned_lock:log_lock")
        for name in [*RUNNING, *HEALTHY]:
            if name in RUNNING or "convoy" in name or "gvl" in name:
                started[name].open_gate()
        began_at = time.monotonic()
        daemon.wait_for_line(pid=pids["glibc/long_wait ends"])
        started["glibc/long_wait ends"].open_gate()
        time.sleep(max(0, began_at + WINDOW_AND_CLOSING_SECONDS + 2 - time.monotonic()))
        daemon.wait_for_line(pid=pids["glibc/pulse once"], state="closed")
        alive = look(daemon)
        assert all(workload.process.poll() is None for workload in started.values())

        for workload in started.values():
            workload.process.send_signal(signal.SIGKILL)
        daemon.wait_for_metrics(lambda now: not now.total("waitwho_processes"), "all to be gone")
        killed = look(daemon)
        for one in (daemon, patient, deaf):
            one.stop()
        return SimpleNamespace(pids=pids, alive=alive, killed=killed, patient=patient.lines(),
                               deaf=deaf.lines())


def about(story, workload, findings):
    """A busy machine may also starve those that run."""
    return [finding for finding in findings if finding["pid"] == story.pids[workload]
            and (finding["kind"] != "cpu_starvation" or workload not in RUNNING)]


def states(findings):
    return [(finding["kind"], finding["state"]) for finding in findings]


@pytest.mark.parametrize("workload", SICK)
def test_one_line_opens_and_one_closes(story, workload):
    lines = about(story, workload, story.killed.lines)
    kind = SICK[workload][0]
    assert states(lines) == [(kind, "open"), (kind, "closed")]
    opened, closed = lines
    assert opened["id"] == closed["id"]
    assert opened["opened_at"] == closed["opened_at"] <= closed["closed_at"]


@pytest.mark.parametrize("workload", SICK)
@pytest.mark.parametrize("state", ["open", "closed"])
def test_both_lines_have_the_holders_stack(story, workload, state):
    kind, thread, function = SICK[workload]
    line = next(line for line in about(story, workload, story.killed.lines)
                if (line["kind"], line["state"]) == (kind, state))
    assert any(holder["name"].startswith(thread) and function in functions(holder)
               for holder in line["holders"]), line["holders"]
    assert line["waiters"][0]["stack"]


def test_findings_have_different_ids(story):
    ids = [line["id"] for line in story.killed.lines if line["state"] == "open"]
    assert len(set(ids)) == len(ids) >= len(SICK)


@pytest.mark.parametrize("workload", LASTING)
def test_trouble_that_outlasts_the_window_stays_open(story, workload):
    kind = LASTING[workload][0]
    assert states(about(story, workload, story.alive.lines)) == [(kind, "open")]
    series = {"process": label(workload), "finding": kind}
    assert story.alive.metrics.value("waitwho_open_findings", **series) == 1
    assert story.killed.metrics.value("waitwho_open_findings", **series) == 0
    assert story.killed.metrics.value("waitwho_findings_total", **series) == 1


@pytest.mark.parametrize("workload", RECOVERING)
def test_trouble_that_stops_closes_while_its_process_lives(story, workload):
    kind = RECOVERING[workload][0]
    assert states(about(story, workload, story.alive.lines)) == [(kind, "open"), (kind, "closed")]
    assert story.alive.metrics.total("waitwho_open_findings", process=label(workload)) == 0
    assert story.alive.metrics.total("waitwho_processes", process=label(workload)) == 1


@pytest.mark.parametrize("workload", HANGS)
def test_an_open_wait_keeps_its_age_beyond_the_window(story, workload):
    series = {"process": label(workload), "kind": "lock"}
    finding, = about(story, workload, story.alive.findings)
    # The kernel's task clock leaves out stolen time.
    least = 0.8 * WINDOW_AND_CLOSING_SECONDS
    assert all(waiter["age_seconds"] > least for waiter in finding["waiters"])
    assert story.alive.metrics.value("waitwho_longest_open_wait_seconds", **series) > least
    assert story.alive.metrics.value("waitwho_waiting_threads", **series) == len(
        {waiter["tid"] for waiter in finding["waiters"]})


@pytest.mark.parametrize("workload", HEALTHY)
def test_a_healthy_twin_raises_nothing(story, workload):
    assert story.alive.metrics.total("waitwho_processes", process=label(workload),
                                     analysis="full") >= 1
    assert [line["summary"] for line in about(story, workload, story.killed.lines)] == []
    assert story.killed.metrics.total("waitwho_findings_total", process=label(workload)) == 0


@pytest.mark.parametrize("workload", CROWDS)
def test_a_crowds_lines_are_folded_and_the_route_has_all(story, workload):
    # Reading a line has checked its length.
    whole, = about(story, workload, story.alive.findings)
    assert len({waiter["tid"] for waiter in whole["waiters"]}) >= 200
    closed = about(story, workload, story.killed.lines)[-1]
    assert 0 < len(closed["waiters"]) < 200 <= closed["folded"]["waiters"]


@pytest.mark.parametrize("workload", SICK)
@pytest.mark.parametrize("moment", ["alive", "killed"])
def test_the_route_lists_open_and_closed_findings(story, workload, moment):
    seen = getattr(story, moment)
    listed, = about(story, workload, seen.findings)
    logged = about(story, workload, seen.lines)[-1]
    for field in ("id", "kind", "state", "opened_at", "closed_at"):
        assert listed[field] == logged[field]
    assert listed["holders"][0]["stack"]


def test_the_route_puts_the_worst_open_finding_first(story):
    order = [(finding["state"] != "open", finding["severity"]) for finding in story.alive.findings]
    assert order[0] == (False, "critical")
    assert order == sorted(order)


def test_a_higher_threshold_leaves_only_the_certain_hangs(story):
    assert {(line["pid"], line["kind"]) for line in story.patient} == {
        (story.pids[name], "deadlock") for name in HANGS if "deadlock" in name}


def test_ignore_silences_only_what_it_names(story):
    assert [(line["pid"], line["kind"], line["state"]) for line in story.deaf] == [
        (story.pids["ruby/hang orphan"], "orphaned_lock", state) for state in ("open", "closed")]


def test_a_lower_threshold_logs_a_shorter_wait(lab):
    workload = lab.start("glibc/hiccup", gated=True)
    by_default = Daemon(lab, "--pid", workload.pid)
    lowered = Daemon(lab, "--pid", workload.pid, "--long-wait", "100ms")
    workload.open_gate()
    closed = lowered.wait_for_line(state="closed")
    assert states(lowered.lines()) == [("long_wait", "open"), ("long_wait", "closed")]
    assert names(closed["holders"]) == {"holder"}
    by_default.wait_for_sweeps()
    assert by_default.lines() == []

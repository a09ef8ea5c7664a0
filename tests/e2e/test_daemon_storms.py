"""The daemon's fast path for brief waits, against what workloads timed and a profile saw."""
import json
import os
from pathlib import Path

import pytest

import loads
from daemon import Daemon
from harness import children_of, command_for, pid_list, profile
from kernel_tables import Tables
from lines import outrank_others
from remeasure import ACCURACY
from report import Report, caused_by, names

CPUS = loads.ALONE
WAITED = "waitwho_wait_seconds_total"
SWEPT_AT = "waitwho_last_sweep_timestamp_seconds"
POINTS = 0.05


def storms_of(daemon):
    """How many threads have had a place on the fast path, and still live."""
    return Tables(daemon.pid).count_in_use("storms")


def times_between(before, after, process):
    """In threads, by kind."""
    seconds = after.value(SWEPT_AT) - before.value(SWEPT_AT)
    counters = {kind: (WAITED, {"kind": kind}) for kind in after.label_values(WAITED, "kind")}
    return {kind: (after.total(name, runtime=process, **labels)
                   - before.total(name, runtime=process, **labels)) / seconds
            for kind, (name, labels)
            in {**counters, "running": ("waitwho_running_seconds_total", {})}.items()}


def test_a_storm_on_a_lock_is_what_the_workload_timed(lab):
    outrank_others(lab)
    workload = lab.start("glibc/brief", seconds=7, gated=True)
    daemon = Daemon(lab, "--pid", workload.pid)
    workload.open_gate()
    daemon.wait_for_line(kind="lock_contention")
    assert storms_of(daemon) == 2, ACCURACY
    finding, = daemon.findings()
    truth = workload.read_truth()
    slow, fast = caused_by(finding, "slow"), caused_by(finding, "fast")
    assert slow / (slow + fast) == pytest.approx(truth["slow_share"], abs=POINTS), ACCURACY
    metrics = daemon.wait_for_sweeps(2)
    lock, cpu = (metrics.total(WAITED, kind=kind) for kind in ("lock", "cpu"))
    assert lock < (1 + POINTS) * truth["call_seconds"], ACCURACY
    assert lock + cpu > (1 - POINTS) * truth["off_cpu_seconds"], ACCURACY


def test_a_hang_in_the_middle_of_a_storm_has_its_holder(lab):
    daemon = Daemon(lab, "--pid", lab.start("glibc/brief stuck").pid)
    finding = daemon.wait_for_line(kind="long_wait")
    assert finding["holders"][0]["name"] == "slow"
    assert names(waiter for waiter in finding["waiters"] if waiter["ongoing"]) == {"fast"}


def test_a_storm_of_a_runtime_that_ends_in_a_hang_has_its_holder_and_its_twin_is_idle(lab):
    started = lab.start_all(["python/relay", "java/Throng relay stuck", "python/relay ends"])
    python, java, twin = (workload.pid for workload in started.values())
    daemon = Daemon(lab, "--pid", pid_list([python, java, twin]))
    for pid, name, function in (python, "asker", "ask"), (java, "main", "relay"):
        holder, = daemon.wait_for_line(kind="long_wait", pid=pid)["holders"]
        assert holder["name"] == name and function in json.dumps(holder["stack"])
    assert storms_of(daemon) >= 4, ACCURACY
    before, after = daemon.wait_for_sweeps(1), daemon.wait_for_sweeps(1)
    assert times_between(before, after, "python")["lock"] == pytest.approx(1, abs=POINTS), ACCURACY
    assert not daemon.lines(kind="long_wait", pid=twin)


def test_a_loop_in_a_storm_is_blocked_only_by_its_long_calls(lab):
    started = lab.start_all(f"glibc/loop storm {word}" for word in ("sleeps", "computes", "brief"))
    *blocked, twin = pids = [workload.pid for workload in started.values()]
    daemon = Daemon(lab, "--pid", pid_list(pids))
    for pid in blocked:
        finding = daemon.wait_for_line(kind="blocked_event_loop", pid=pid)
        assert "render_page" in json.dumps(finding["holders"])
    assert storms_of(daemon) >= 3, ACCURACY
    assert not daemon.lines(kind="blocked_event_loop", pid=twin)


def test_the_time_that_a_cpu_takes_to_wake_up_is_a_wait_for_it_as_in_a_profile(lab):
    pid = lab.start("python/relay lasts").pid
    daemon = Daemon(lab, "--pid", pid)
    before = daemon.wait_for_sweeps(1)
    report = profile(pid, seconds=2)
    assert times_between(before, daemon.wait_for_sweeps(1), "python")["cpu"] == pytest.approx(
        report.waited("cpu") / report.data["duration_seconds"], abs=POINTS * 3), ACCURACY


def test_rare_waits_for_a_pool_are_not_lost_among_brief_ones_for_a_queue(lab):
    workload = lab.start("python/rare_pool", seconds=7, gated=True)
    daemon = Daemon(lab, "--pid", workload.pid)
    workload.open_gate()
    assert "export" in daemon.wait_for_line(kind="pool_exhaustion")["summary"]
    seconds = workload.read_truth()["pool_seconds"]
    # The first wait of each worker has no stack.
    assert daemon.wait_for_sweeps(2).total(WAITED, kind="pool") == pytest.approx(
        seconds, rel=0.25), ACCURACY


def test_a_storm_behind_a_hog_waits_for_a_cpu_as_long_as_the_kernel_says(lab):
    def seconds_queued():
        return sum(int(Path(f"/proc/{pid}/schedstat").read_text().split()[1])
                   for pid in (server.pid, *children_of(server.pid))) / 1e9

    cpu = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
    server = lab.launch([*cpu, *command_for("glibc/loop storm brief", 60)]).wait_ready()
    lab.spawn([*cpu, "sha256sum", "/dev/zero"])
    daemon = Daemon(lab, "--pid", server.pid)
    before, queued_before = daemon.wait_for_sweeps(2), seconds_queued()
    after, queued = daemon.wait_for_sweeps(3), seconds_queued() - queued_before
    assert storms_of(daemon) == 2, ACCURACY
    threads = queued / (after.value(SWEPT_AT) - before.value(SWEPT_AT))
    assert threads > 2 * POINTS, ACCURACY
    assert times_between(before, after, "native")["cpu"] == pytest.approx(
        threads, abs=POINTS), ACCURACY


def test_storms_on_global_locks_are_split_as_in_a_profile(lab):
    outrank_others(lab)
    pids = {runtime: lab.start(f"{runtime}/brief").pid for runtime in ("ruby", "python")}
    daemon = Daemon(lab, *(f"--pid={pid}" for pid in pids.values()))
    before = daemon.wait_for_sweeps(1)
    report = profile(*pids.values(), seconds=3)
    after = daemon.wait_for_sweeps(1)
    assert storms_of(daemon) >= 4, ACCURACY
    for runtime, pid in pids.items():
        times, exact = times_between(before, after, runtime), report.about(pid)
        threads = len(exact.process["threads"])
        assert sum(times.values()) == pytest.approx(threads, rel=0.02), ACCURACY
        for kind in ("gvl", "idle"):
            assert times[kind] == pytest.approx(
                exact.waited(kind) / report.data["duration_seconds"],
                abs=POINTS * threads), ACCURACY


def test_over_its_budget_it_skips_switches_loses_no_time_and_gives_no_all_clear(lab):
    relay, idle = lab.start("java/Throng relay"), lab.start("glibc/idle pool")
    daemon = Daemon(lab, "--pid", f"{relay.pid},{idle.pid}", "--cpu-budget", "0.1%")
    before = daemon.wait_for_metrics(
        lambda now: now.total(WAITED, runtime="jvm", kind="unknown") > 1, "a skipped interval")
    after = daemon.wait_for_sweeps(3)
    assert sum(times_between(before, after, "jvm").values()) == pytest.approx(
        after.total("waitwho_threads", runtime="jvm"), rel=0.05), ACCURACY
    assert after.total(WAITED, runtime="native", kind="unknown") == 0
    verdicts = {process["pid"]: process["verdict"]
                for process in json.loads(daemon.body("/overview"))["processes"]}
    assert verdicts[relay.pid] != "healthy" and verdicts[idle.pid] == "healthy"
    report = Report.parse(daemon.body(f"/profile?pid={relay.pid}&seconds=1&format=json"))
    assert "budget" not in json.dumps(report.data)

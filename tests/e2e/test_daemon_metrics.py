"""The daemon's figures, against what the workloads measured themselves."""
import os
import shutil
import signal
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

import cgroups
import loads
from daemon import Daemon
from family import Shell, renamed
from harness import Lab, children_of, pid_list, wait_until
from profiles import parse_pprof
from remeasure import ACCURACY

HISTOGRAM = "waitwho_wait_duration_seconds"
MAX_FLEETING_NAMES = 32

# By the name of its executable.
TIMED = {
    "convoy": "glibc/convoy", "musl-convoy": "musl/convoy", "turns": "glibc/turns",
    "gives-up": "glibc/turns gives_up", "musl-gives-up": "musl/turns gives_up",
    "ruby-convoy": "ruby/convoy", "ruby-turns": "ruby/turns", "ruby-main-turns": "ruby/turns main",
    "gvl": "ruby/gvl",
}
LOCKS = [name for name in TIMED if name != "gvl"]
COUNTED = [name for name in TIMED if "turns" in TIMED[name]]


def check_no_counter_fell(scrapes):
    for before, after in zip(scrapes, scrapes[1:]):
        later = after.counters
        assert [key for key, value in before.counters.items() if later.get(key, -1) < value] == []


def longer_than(metrics, bound, **series):
    return (metrics.value(f"{HISTOGRAM}_count", **series)
            - metrics.value(f"{HISTOGRAM}_bucket", le=bound, **series))


def bound_below(metrics, seconds):
    return max((bound for bound in metrics.label_values(f"{HISTOGRAM}_bucket", "le")
                if float(bound) <= seconds), key=float)


@pytest.fixture(scope="module")
@loads.busy
def timed(tmp_path_factory):
    directory = tmp_path_factory.mktemp("programs")
    with Lab() as lab:
        started = {name: lab.launch(renamed(workload, directory / name, seconds=5), gated=True)
                   for name, workload in TIMED.items()}
        daemon = Daemon(lab, "--pid", pid_list(one.wait_ready().pid for one in started.values()))
        before = daemon.wait_for_sweeps()
        for workload in started.values():
            workload.open_gate()
        during = daemon.wait_for_sweeps(3)
        truths = {name: workload.read_truth() for name, workload in started.items()}
        after = daemon.wait_for_metrics(lambda now: not now.total("waitwho_processes"), "the end")
        stacks = {route: daemon.body(f"/debug/pprof/{route}") for route in ("block", "mutex")}
        daemon.stop()
        return SimpleNamespace(before=before, during=during, after=after, truths=truths,
                               stacks=stacks)


@pytest.mark.parametrize("name", LOCKS)
@pytest.mark.parametrize("metric", ["waitwho_wait_seconds_total", f"{HISTOGRAM}_sum"])
def test_lock_seconds_agree_with_the_truth(timed, name, metric):
    assert timed.before.value(metric, process=name, kind="lock") == 0
    # A waiter that has been woken still needs a CPU, and its own clock counts that too.
    truth = timed.truths[name]["wait_seconds"]
    starved = timed.after.value("waitwho_wait_seconds_total", process=name, kind="cpu")
    assert 0.97 * truth - starved <= timed.after.value(metric, process=name,
                                                       kind="lock") <= 1.03 * truth, ACCURACY


@pytest.mark.parametrize("name", COUNTED)
def test_each_wait_is_counted_once(timed, name):
    series = {"process": name, "kind": "lock"}
    waits = pytest.approx(timed.truths[name]["waits"], abs=3)
    assert timed.after.value(f"{HISTOGRAM}_count", **series) == waits
    # Each lasts 50 ms.
    assert longer_than(timed.after, bound_below(timed.after, 0.020), **series) == waits


@pytest.mark.parametrize("metric", ["waitwho_wait_seconds_total", f"{HISTOGRAM}_sum"])
def test_gvl_seconds_agree_with_the_truth(timed, metric):
    truth = sum(timed.truths["gvl"]["waits"])
    assert timed.after.value(metric, process="gvl", kind="gvl") == pytest.approx(truth, rel=0.1), \
        ACCURACY


def test_gvl_waits_are_counted(timed):
    bound = bound_below(timed.after, 0.040)
    truth = sum(seconds > float(bound) for seconds in timed.truths["gvl"]["waits"])
    assert longer_than(timed.after, bound, process="gvl", kind="gvl") == pytest.approx(
        truth, rel=0.15), ACCURACY


@pytest.mark.parametrize("route", ["block", "mutex"])
def test_the_cumulative_profiles_agree_with_the_counters(timed, route):
    samples = parse_pprof(timed.stacks[route])
    for name in TIMED:
        series = {"process": name, "kind": "gvl" if name == "gvl" else "lock"}
        assert samples.seconds(**series) == pytest.approx(
            timed.after.value("waitwho_wait_seconds_total", **series), rel=0.05), (ACCURACY, name)
        # Waiters that give up see no release, which alone names some locks' holders.
        if "gives-up" not in name:
            assert samples.seconds("(unknown)", **series) < 0.2 * samples.seconds(**series), \
                (ACCURACY, name)
    for name in COUNTED:
        assert sum(sample.count for sample in samples.select(process=name, kind="lock")) == (
            pytest.approx(timed.truths[name]["waits"], rel=0.15)), (ACCURACY, name)


@loads.busy
def test_each_new_thread_has_a_stack_though_most_samples_are_left_out(lab):
    # A Ruby thread's first wait for the GVL comes before its first frame.
    workload = lab.start("ruby/gvl crowd", seconds=3, gated=True)
    daemon = Daemon(lab, "--pid", workload.pid)
    daemon.wait_for_sweeps()
    workload.open_gate()
    workload.read_truth()
    samples = parse_pprof(daemon.body("/debug/pprof/block"))
    assert samples.seconds("(unknown)", kind="gvl") < 0.05 * samples.seconds(kind="gvl"), ACCURACY


def test_histograms_are_consistent(timed):
    counts = timed.during.select(f"{HISTOGRAM}_count")
    assert {series["kind"] for series, _ in counts} == {"lock", "gvl", "pool"}
    for series, count in counts:
        bounds, totals = zip(*sorted((float(labels["le"]), total) for labels, total
                                     in timed.during.select(f"{HISTOGRAM}_bucket", **series)))
        assert list(totals) == sorted(totals)
        assert (bounds[-1], totals[-1]) == (float("inf"), count)


def test_gauges_follow_the_processes(timed):
    assert timed.before.value("waitwho_threads", process="convoy") == 1
    assert timed.during.value("waitwho_threads", process="convoy") == 6
    assert timed.during.total("waitwho_processes", analysis="full") == len(TIMED)
    for gauge in ("threads", "waiting_threads", "longest_open_wait_seconds", "open_findings"):
        assert {value for _, value in timed.after.select(f"waitwho_{gauge}")} == {0}, gauge


def test_labels_name_the_workload_and_nothing_that_churns(timed):
    for name, workload in TIMED.items():
        assert timed.after.label_values("waitwho_threads", "runtime", process=name) == {
            "ruby" if workload.startswith("ruby/") else "native"}
    assert {label for _, labels in timed.during.series for label, _ in labels} <= {
        "process", "runtime", "kind", "le", "analysis", "finding", "sharing", "feature", "version",
        "generation"}


def test_the_daemon_describes_itself(timed):
    assert timed.after.value("waitwho_build_info") == 1
    assert timed.after.value("waitwho_feature_available", feature="sched") == 1
    assert timed.after.value("waitwho_lost_events_total") == 0
    assert timed.after.value("process_resident_memory_bytes") > 0
    assert timed.after.value("waitwho_running_seconds_total", process="gvl") > 0


def test_promtool_has_no_complaint(timed):
    timed.during.check_with_promtool()


@pytest.fixture(scope="module")
def watched():
    """A daemon that watches a shell."""
    with Lab() as lab:
        shell = Shell(lab)
        daemon = Daemon(lab, "--pid", shell.pid)
        yield daemon, shell
        daemon.stop()


def wait_for_processes(daemon, count, **series):
    return daemon.wait_for_metrics(lambda now: now.total("waitwho_processes", **series) == count,
                                   f"{count} processes with {series}")


def test_newcomers_are_picked_up_and_the_dead_forgotten(watched, tmp_path):
    daemon, shell = watched

    def descriptors():
        return [path for path in Path(f"/proc/{daemon.pid}/fd").iterdir()
                if not path.is_socket() and path.is_symlink()]

    at_first = len(descriptors())
    pids = {
        "child": shell.start(renamed("glibc/deadlock", tmp_path / "child")),
        "orphan": shell.start(renamed("glibc/deadlock", tmp_path / "orphan"), how="({} &)"),
        "prefork": shell.start(renamed("glibc/prefork", tmp_path / "prefork")),
        # It is a shell for long enough to be watched as one.
        "late": shell.start(renamed("ruby/hang deadlock", tmp_path / "late"),
                            how="(sleep 2.5; exec {}) &"),
    }
    assert pids["orphan"] not in children_of(shell.pid)
    for name, runtime in {"child": "native", "orphan": "native", "late": "ruby"}.items():
        wait_for_processes(daemon, 1, process=name, runtime=runtime, analysis="full")
        assert daemon.wait_for_line(pid=pids[name], kind="deadlock")["runtime"] == runtime
    wait_for_processes(daemon, 4, process="prefork")
    wait_for_processes(daemon, 8)

    for pid in pids.values():
        os.kill(pid, signal.SIGKILL)
    metrics = wait_for_processes(daemon, 1)
    assert metrics.total("waitwho_threads") == 1
    assert metrics.total("waitwho_open_findings") == 0
    wait_until(lambda: len(descriptors()) <= at_first, "the daemon to close its descriptors")


def test_a_process_that_is_moved_into_the_cgroup_is_picked_up(lab):
    cgroup = lab.enter_context(cgroups.temporary("v2" if "v2" in cgroups.HIERARCHIES else "v1"))
    started = lab.start_all(["ruby/hang deadlock", "glibc/deadlock"])
    daemon = Daemon(lab, "--cgroup", cgroup)
    assert daemon.metrics().total("waitwho_processes") == 0

    pid = started["ruby/hang deadlock"].pid
    (cgroup / "cgroup.procs").write_text(str(pid))
    daemon.wait_for_line(pid=pid, kind="deadlock")
    metrics = wait_for_processes(daemon, 1, runtime="ruby", analysis="full")
    assert metrics.total("waitwho_processes") == 1
    assert {line["pid"] for line in daemon.lines()} == {pid}
    daemon.stop()


def test_nothing_falls_as_workers_come_and_go(watched, tmp_path):
    daemon, shell = watched
    worker = renamed("glibc/convoy", tmp_path / "worker", seconds=3)
    scrapes, profiles = [], []

    def look():
        scrapes.append(daemon.wait_for_sweeps(1))
        profiles.append([daemon.body(f"/debug/pprof/{route}")
                         for route in ("block", "mutex", f"block?pid={shell.pid}")])

    # A grandchild whose parent dies with it must leave its stacks to the master as well.
    for how in ("{} &", "({}; true) &", "{} &", "({}; true) &"):
        shell.start(worker, how)
        look()
    while scrapes[-1].total("waitwho_processes", process="worker"):
        look()
    look()
    look()

    check_no_counter_fell(scrapes)
    assert max(scrape.total("waitwho_processes", process="worker") for scrape in scrapes) > 1
    waited = scrapes[-1].value("waitwho_wait_seconds_total", process="worker", kind="lock")
    for history in zip(*profiles):
        totals = [round(parse_pprof(profile).seconds(process="worker", kind="lock"), 6)
                  for profile in history]
        assert totals == sorted(totals)
        assert totals[-1] == pytest.approx(waited, rel=0.03), ACCURACY


def link_many(program, directory, count):
    directory.mkdir()
    shutil.copy(shutil.which(program), directory.with_name(program))
    for number in range(count):
        os.link(directory.with_name(program), directory / f"{directory.name}-{number}")


@loads.heavy
def test_series_stay_bounded_under_endless_names(lab, tmp_path):
    link_many("true", tmp_path / "brief", 10_000)
    link_many("sleep", tmp_path / "adopted", 300)
    shell = Shell(lab)
    daemon = Daemon(lab, "--pid", shell.pid)
    scrapes = [daemon.metrics()]

    for digit in range(10):
        shell.run(f'for program in {tmp_path}/brief/*{digit}; do "$program"; done')
        scrapes.append(daemon.metrics())
    assert len(scrapes[-1].label_values("waitwho_threads", "process")) <= 1 + MAX_FLEETING_NAMES

    began_at = time.monotonic()
    shell.run(f'for program in {tmp_path}/adopted/*; do "$program" 100 & done')
    scrapes.append(wait_for_processes(daemon, 301))
    for pid in children_of(shell.pid):
        os.kill(pid, signal.SIGKILL)
    if time.monotonic() - began_at > 9:
        pytest.skip("this machine is so slow that the processes were not short-lived")
    scrapes.append(wait_for_processes(daemon, 1))

    processes = scrapes[-1].label_values("waitwho_threads", "process")
    # The shell has a series too.
    assert "(other)" in processes and len(processes) <= 2 + MAX_FLEETING_NAMES
    check_no_counter_fell(scrapes)
    scrapes[-1].check_with_promtool()
    assert [line for line in daemon.lines() if line["kind"] != "cpu_starvation"] == []

    # However many names came before it, a process that hangs must be named in its alert.
    shell.start(renamed("glibc/deadlock", tmp_path / "latecomer"))
    daemon.wait_for_metrics(lambda now: now.total("waitwho_open_findings", process="latecomer"),
                            "a series for the latecomer")
    daemon.stop()

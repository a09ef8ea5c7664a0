"""How a run ends, what it leaves behind, and how it copes with falling behind."""
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import TIMEOUT, WAITWHO, bpf_objects, command_for, profile, run, wait_until
from remeasure import ACCURACY
from report import Report, check_convoy, names


def context_switches(pid):
    """Of every thread but the main one, which has just printed."""
    return {task.name: re.findall(r"ctxt_switches:\s+(\d+)", (task / "status").read_text())
            for task in Path(f"/proc/{pid}/task").iterdir() if task.name != str(pid)}


def is_loaded(kind, object_id):
    bpftool = shutil.which("bpftool") or "/usr/sbin/bpftool"
    return run([bpftool, kind, "show", "id", object_id]).returncode == 0


def test_the_targets_exit_gives_the_report(lab):
    workload = lab.start("glibc/convoy", seconds=2, gated=True)
    profiler = lab.attach(workload.pid)
    workload.open_gate()
    report = profiler.report()
    assert report.data["duration_seconds"] < 30
    assert report.data["lost_events"] == 0
    check_convoy(report, workload.read_truth())
    assert workload.process.wait() == 0


def test_ctrl_c_gives_the_report(lab):
    workload = lab.start("glibc/convoy")
    profiler = lab.attach(workload.pid)
    time.sleep(1)
    report = profiler.interrupt()
    assert 1 < report.data["duration_seconds"] < 30
    report.only("lock_contention")
    assert workload.process.poll() is None


def test_threads_that_came_and_went_are_listed(lab):
    # They live for less than the time between two sweeps.
    workload = lab.start("glibc/convoy linger", seconds=0.4, gated=True)
    profiler = lab.attach(workload.pid)
    workload.open_gate()
    workload.read_truth()
    time.sleep(1)
    report = profiler.interrupt()
    assert names(report.process["threads"]) == {
        "convoy", "slow", "fast-1", "fast-2", "fast-3", "fast-4"}
    assert report.waited("lock") == pytest.approx(workload.truth["wait_seconds"], rel=0.03), \
        ACCURACY


def test_the_target_is_never_woken(lab):
    # A stop, a signal or ptrace would make a blocked thread run.
    workloads = lab.start_all(["glibc/deadlock", "ruby/hang deadlock"]).values()
    pids = [workload.pid for workload in workloads]
    time.sleep(0.5)
    before = [context_switches(pid) for pid in pids]
    assert len(profile(*pids).of_kind("deadlock")) == 2
    assert [context_switches(pid) for pid in pids] == before


def test_kill_9_leaves_nothing_loaded_and_the_target_running(lab):
    workload = lab.start("glibc/convoy", seconds=3, gated=True)
    profiler = lab.attach(workload.pid)
    workload.open_gate()
    time.sleep(1)
    objects = bpf_objects(profiler.process.pid)
    assert any(is_loaded(*loaded) for loaded in objects)

    profiler.process.kill()
    wait_until(lambda: not any(is_loaded(*loaded) for loaded in objects), "BPF objects to go")
    assert workload.read_truth()["turns"] > 0
    assert workload.process.wait() == 0


def test_lost_events_are_counted_and_totals_stay_right(lab):
    workload = lab.start("glibc/convoy storm", seconds=8, gated=True)
    profiler = lab.attach(workload.pid)
    workload.open_gate()
    time.sleep(1)
    profiler.process.send_signal(signal.SIGSTOP)
    time.sleep(6)
    profiler.process.send_signal(signal.SIGCONT)

    truth = workload.read_truth()
    report = profiler.report()
    assert report.waited("lock") == pytest.approx(truth["wait_seconds"], rel=0.03), ACCURACY
    assert report.data["lost_events"] > 0


@pytest.mark.parametrize("hang, kind", [("deadlock", "deadlock"), ("orphan", "orphaned_lock")])
def test_a_hang_that_ctrl_c_ends_is_still_reported(lab, hang, kind):
    output = lab.temporary_file()
    process = lab.spawn([WAITWHO, "profile", "--format", "json", "--fail-on", "critical", "--",
                         *command_for(f"ruby/hang {hang}")], stdout=output, stderr=subprocess.PIPE)
    assert process.stderr.readline().startswith(b"ready")
    time.sleep(3.5)
    # As a terminal does. Ruby then kills its threads, which releases their locks.
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait(TIMEOUT) == 3
    output.seek(0)
    Report.parse(output.read()).only(kind)

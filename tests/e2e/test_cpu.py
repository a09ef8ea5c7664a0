"""Threads that are runnable and get no CPU."""
import os

import pytest

import cgroups
import loads
from harness import command_for, output_of, profile, waitwho
from lines import outrank_others
from remeasure import ACCURACY
from report import Report, names

CPUS = loads.ALONE
# The workload's figure includes time stolen by a hypervisor, which is no wait to the kernel.
TOLERANCE = 0.15


def test_work_that_fills_its_cpu_by_itself_is_cpu_bound(lab):
    outrank_others(lab)
    report, truth = lab.measure("glibc/starve", seconds=2)
    assert report.summaries == []
    assert "is CPU-bound" in report.data["cpu_bound"][0]
    assert report.waited("cpu") == pytest.approx(truth["starved_seconds"], rel=TOLERANCE), ACCURACY


def test_one_busy_cpu_is_one_finding_about_all_that_it_starves(lab):
    pids = {lab.start("glibc/starve", seconds=20).pid for _ in range(2)}
    finding = profile(*pids, seconds=2).only("cpu_starvation")
    assert finding["evidence"]["cause"] == "run_queue"
    assert {waiter["pid"] for waiter in finding["waiters"]} == pids
    assert {"busy-1", "busy-2", "busy-3", "busy-4"} <= names(finding["waiters"])


def test_brief_stalls_behind_another_process_are_starvation(lab):
    rival = lab.start("glibc/starve single", seconds=20)
    report, _ = lab.measure("glibc/starve single", seconds=2)
    finding = report.only("cpu_starvation")
    assert "behind other processes" in finding["summary"]
    assert f"The CPUs went to starve (pid {rival.pid})" in finding["summary"]
    assert finding["evidence"]["cpu_users"][0]["pid"] == finding["chain"][-1]["pid"] == rival.pid


def test_waitwhos_own_use_of_a_cpu_is_not_starvation(lab):
    """Reading so many threads keeps it busy."""
    one_cpu = ["taskset", "--cpu-list", max(os.sched_getaffinity(0))]
    outrank_others(lab)
    crowd = lab.launch(["env", "THREADS=10000", *command_for("glibc/pile_up")]).wait_ready()
    busy = lab.start("glibc/starve single", seconds=20)
    report = Report.parse(output_of(waitwho(
        "profile", "--format=json", "--duration=1.5s", f"--pid={busy.pid},{crowd.pid}",
        under=one_cpu)))
    assert report.about(busy.pid).waited("cpu") > 0.3, ACCURACY
    assert (report.about(busy.pid).summaries, report.data["cpu_bound"]) == ([], [])


def test_threads_that_wake_together_on_a_free_cpu_are_not_starved(lab):
    report, _ = lab.measure("glibc/starve bursts", seconds=2)
    assert report.waited("cpu") > 1
    assert report.summaries == []


def test_cpu_limit(lab):
    cgroup = lab.enter_context(cgroups.cpu_limit(cores=0.1))
    report, truth = lab.measure("glibc/starve alone", cgroup=cgroup)
    evidence = report.only("cpu_starvation")["evidence"]
    assert (evidence["cause"], evidence["quota_cpus"]) == ("cpu_limit", 0.1)
    assert str(cgroup).endswith(evidence["cgroup"]) and cgroup.name in evidence["cgroup"]
    assert report.waited("cpu") == pytest.approx(truth["starved_seconds"], rel=TOLERANCE), ACCURACY


def test_waiters_behind_a_starved_holder_are_starved_too(lab):
    lab.start("glibc/starve", seconds=20)
    report, truth = lab.measure("glibc/starve holder")
    evidence = report.only("cpu_starvation")["evidence"]
    assert evidence["cause"] == "run_queue"
    assert 0.6 < evidence["behind_holder_seconds"] / truth["wait_seconds"] < 1.03, ACCURACY


def test_sharing_a_cpu_under_a_limit_is_not_starvation(lab):
    cgroup = lab.enter_context(cgroups.cpu_limit(cores=0.5))
    report, _ = lab.measure("glibc/starve healthy", seconds=2, cgroup=cgroup)
    assert report.thread("busy-1")
    assert report.summaries == []

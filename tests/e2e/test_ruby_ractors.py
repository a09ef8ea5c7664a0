"""Ractors, each with its own GVL, and M:N threads, which from 3.3 a Ractor's always are."""
import os
import signal
import time

import pytest

import loads
from daemon import Daemon
from harness import Lab, profile
from remeasure import ACCURACY
from report import caused_by, functions, names
from rubies import SERIES, check_gvl_wait

HANGS = {"deadlock": "deadlock", "orphan": "orphaned_lock", "left_block": "orphaned_lock",
         "sleep": "long_wait", "read monitor": "long_wait", "ensured": "long_wait",
         "timed": "long_wait", "orphan retrying": "orphaned_lock"}

if SERIES >= (3, 0):
    @loads.busy
    def test_a_hog_costs_only_its_own_ractor(lab):
        report, truth = lab.measure("ruby/ractors hog", seconds=4)
        finding = report.costliest("gvl_contention")
        assert "the GVL of a Ractor" in finding["summary"]
        assert finding["holders"][0]["name"] == "hog"
        assert finding["blame"][0]["function"] == "Report#build"
        # Oversleep is the truth here, and has the lateness of Ruby's timer in it.
        for thread, overslept in truth["wait_seconds"].items():
            assert 0.7 * overslept < report.waited("gvl", thread) < 1.1 * overslept, ACCURACY
        assert report.waited("gvl") < 1.2 * sum(truth["wait_seconds"].values()), ACCURACY

    def test_a_deadlock_in_a_ractor(lab):
        finding = profile(lab.start("ruby/ractors deadlock").pid, seconds=2).only("deadlock")
        assert names(finding["waiters"]) == {"left", "right"}
        assert functions(finding["waiters"][0])[0] == "Thread::Mutex#lock"

    @loads.busy
    @pytest.mark.each_design
    def test_ractors_that_compute_or_wait_for_a_message_raise_nothing(lab):
        report = profile(lab.start("ruby/ractors").pid, seconds=2)
        assert report.process["analysis"] == "full"
        assert report.summaries == []
        assert report.waited("gvl") + report.waited("unknown") + report.waited("lock") < 0.2

if SERIES >= (3, 3):
    @pytest.fixture(scope="module")
    @loads.busy
    def shared():
        with Lab() as lab:
            # The workload outranks other processes, and task polls that come late are coarse.
            lab.callback(os.setpriority, os.PRIO_PROCESS, 0, os.getpriority(os.PRIO_PROCESS, 0))
            os.setpriority(os.PRIO_PROCESS, 0, -15)
            return lab.measure("ruby/gvl_events mn", seconds=12)

    @pytest.mark.parametrize("thread", ["napper", "consumer", "subscriber", "producer", "hog"])
    @pytest.mark.each_design
    def test_gvl_wait_of_an_mn_thread(shared, thread):
        check_gvl_wait(*shared, thread, error=0.1)

    @pytest.mark.each_design
    def test_mn_threads_have_names_and_no_tids_and_their_hog_is_named(shared):
        report, _ = shared
        finding = report.costliest("gvl_contention")
        assert finding["blame"][0]["function"] == "Report#build"
        assert finding["holders"][0]["tid"] is None
        assert [thread["name"] for thread in report.process["threads"]].count("hog") == 1
        assert any("are sampled" in limit for limit in report.process["limits"])

    def test_a_convoy_of_mn_threads(lab):
        report, truth = lab.measure("ruby/convoy mn", seconds=4)
        finding = report.only("lock_contention")
        assert finding["subject"]["name"] == "INDEX_LOCK"
        assert report.waited("lock") == pytest.approx(truth["wait_seconds"], rel=0.15), ACCURACY
        assert caused_by(finding, "slow") > 0.8 * report.waited("lock"), ACCURACY

    def test_hangs_of_mn_threads(lab):
        workloads = lab.start_all([f"ruby/hang mn {words}" for words in HANGS])
        report = profile(*(workload.pid for workload in workloads.values()), seconds=3,
                         options=["--long-wait", "1s"])
        for workload, kind in zip(workloads.values(), HANGS.values()):
            finding = report.about(workload.pid).only(kind)
            assert names(finding["holders"]) <= {"holder", "transfer", "audit"}
            assert finding["holders"][0]["stack"]
            assert "tid" not in finding["summary"]

    def test_the_daemon_logs_a_deadlock_of_mn_threads(lab):
        daemon = Daemon(lab, "--pid", lab.start("ruby/hang mn deadlock").pid)
        line = daemon.wait_for_line(kind="deadlock")
        assert names(line["holders"]) == {"transfer", "audit"}

    def test_a_stop_is_no_long_wait(lab):
        workload = lab.start("ruby/convoy mn")
        profiler = lab.attach(workload.pid, options=["--long-wait", "2s"])
        workload.process.send_signal(signal.SIGSTOP)
        time.sleep(3)
        workload.process.send_signal(signal.SIGCONT)
        time.sleep(0.5)
        report = profiler.interrupt()
        assert report.waited("lock") > 0
        assert report.of_kind("long_wait") == []

    def test_healthy_mn_threads_raise_nothing(lab):
        workloads = lab.start_all(["ruby/idle mn loaded", "ruby/convoy mn healthy",
                                   "ruby/gvl mn healthy"])
        report = profile(*(workload.pid for workload in workloads.values()), seconds=3)
        for workload in workloads.values():
            assert report.about(workload.pid).process["analysis"] == "full"
        assert report.summaries == []

"""Code as people write it: helpers, function pointers, nested and striped locks."""
import time

import pytest

from harness import LIBCS, Lab, profile, profile_hangs, profile_json
from remeasure import ACCURACY
from report import functions, names

CONVOYS = [f"{libc}/idioms {way}" for libc in LIBCS
           for way in ("helpers", "jobs", "nested", "striped", "mapped")]


@pytest.fixture(scope="module")
def convoys():
    with Lab() as lab:
        started = lab.start_all(CONVOYS)
        report = profile(*(workload.pid for workload in started.values()))
    return {name: report.about(workload.pid) for name, workload in started.items()}


@pytest.fixture(scope="module")
def hangs():
    with Lab() as lab:
        results = profile_hangs(lab, ["glibc/reply", "musl/deadlock", "ruby/hang ensured",
                                      "ruby/hang helper"])
    return {name: report for name, (report, _) in results.items()}


@pytest.mark.parametrize("workload", CONVOYS)
def test_the_slow_holder_gets_one_finding_and_the_blame(convoys, workload):
    finding = convoys[workload].only("lock_contention")
    assert finding["blame"][0]["function"] == "rebuild"
    assert finding["blame"][0]["seconds"] > 0.8 * sum(w["seconds"] for w in finding["waiters"]), \
        ACCURACY
    assert "sleeps with the lock held" in finding["advice"]


def test_an_outer_lock_is_the_inner_ones_symptom(convoys):
    finding = convoys["glibc/idioms nested"].only("lock_contention")
    assert finding["subject"]["name"] == "index_lock"
    assert "outer_lock" in finding["summary"]


def test_locks_of_one_call_site_are_one_finding(convoys):
    finding = convoys["glibc/idioms striped"].only("lock_contention")
    assert finding["evidence"]["locks"] > 10
    assert finding["subject"]["name"].startswith("quick ")


def test_a_pool_that_is_woken_all_at_once_is_not_contended(lab):
    report = profile(lab.start("glibc/idioms herd").pid)
    assert report.of_kind("lock_contention") == []


def test_a_prefork_accept_mutex_is_idle(lab):
    pid = lab.start("glibc/prefork").pid
    time.sleep(1)
    report = profile(pid, seconds=2)
    assert len(report.processes) == 4
    assert report.summaries == []


@pytest.mark.parametrize("workload, function", [
    ("glibc/reply", "fetch_remote"),
    ("ruby/hang ensured", "Bank#await_reply"),
    ("ruby/hang helper", "Bank#await_reply_in_helper"),
])
def test_a_holder_that_awaits_a_reply_is_neither_orphan_nor_leader(hangs, workload, function):
    finding = hangs[workload].only("long_wait")
    assert names(finding["holders"]) == {"holder"}
    assert function in functions(finding["holders"][0])


def test_stuck_locks_with_no_owners_may_be_a_deadlock(hangs):
    finding = hangs["musl/deadlock"].only("long_wait")
    assert "may be a deadlock" in finding["summary"]
    assert names(finding["waiters"]) == {"transfer", "audit"}


def test_a_short_command_has_its_own_name():
    assert profile_json("--", "true").process["name"] == "true"

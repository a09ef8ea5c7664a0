"""Native waits that began before the attach."""
import time

import pytest

from harness import Lab, profile, profile_hangs, thread_ids
from remeasure import ACCURACY
from report import check_open_waits, functions, names

# musl's default mutex does not record its owner; these two types do.
DEADLOCKS = ["glibc/deadlock", "musl/deadlock errorcheck", "musl/deadlock recursive"]
CROWDED_DEADLOCKS = ["glibc/deadlock bystanders", "musl/deadlock bystanders errorcheck"]
EXITED_HOLDERS = ["glibc/orphan exited", "musl/orphan exited errorcheck"]
IDLE_HOLDERS = ["glibc/orphan", "musl/orphan errorcheck"]
SLOW_HOLDERS = [
    "glibc/long_wait sleep", "glibc/long_wait read", "glibc/long_wait poll",
    "glibc/long_wait wrlock", "musl/long_wait errorcheck", "musl/long_wait recursive read",
    "glibc/long_wait rdlock", "musl/long_wait rdlock",
]
UNKNOWN_HOLDERS = [
    "musl/long_wait sleep", "musl/long_wait wrlock", "musl/deadlock self", "musl/orphan exited",
]
HEALTHY = [
    "glibc/deadlock healthy", "musl/deadlock healthy errorcheck",
    "glibc/orphan healthy", "musl/orphan healthy errorcheck",
]


@pytest.fixture(scope="module")
def hangs():
    with Lab() as lab:
        return profile_hangs(lab, [
            *DEADLOCKS, *CROWDED_DEADLOCKS, "glibc/deadlock self", "glibc/moved", *EXITED_HOLDERS,
            *IDLE_HOLDERS, *SLOW_HOLDERS, *UNKNOWN_HOLDERS, *HEALTHY, "glibc/deadlock joins"])


def only_hang(hangs, workload, kind):
    report, truth = hangs[workload]
    finding = report.only(kind)
    check_open_waits(finding, truth)
    return finding


@pytest.mark.parametrize("workload", DEADLOCKS)
def test_deadlock_of_two(hangs, workload):
    finding = only_hang(hangs, workload, "deadlock")
    assert names(finding["waiters"]) == names(finding["holders"]) == {"transfer", "audit"}
    assert len(finding["evidence"]["cycle"]) == 2
    for waiter in finding["waiters"]:
        assert waiter["name"] in functions(waiter)


def test_deadlock_of_joins(hangs):
    finding = only_hang(hangs, "glibc/deadlock joins", "deadlock")
    assert len(finding["evidence"]["cycle"]) == 3
    assert finding["blame"][0]["function"] == "join_next"


def test_deadlock_of_one(hangs):
    finding = only_hang(hangs, "glibc/deadlock self", "deadlock")
    assert names(finding["waiters"]) == names(finding["holders"]) == {"twice"}
    assert finding["subject"]["name"] == "account_lock"
    assert len(finding["evidence"]["cycle"]) == 1


@pytest.mark.parametrize("workload", CROWDED_DEADLOCKS)
def test_bystanders_add_no_finding(hangs, workload):
    finding = only_hang(hangs, workload, "deadlock")
    assert names(finding["holders"]) == {"transfer", "audit"}
    assert len(finding["evidence"]["cycle"]) == 2


@pytest.mark.parametrize("workload", EXITED_HOLDERS)
def test_orphan_whose_holder_exited(hangs, workload):
    finding = only_hang(hangs, workload, "orphaned_lock")
    assert finding["evidence"]["reason"] == "holder_exited"
    assert finding["subject"]["name"] == "log_lock"
    assert names(finding["waiters"]) == {"waiter-1", "waiter-2", "waiter-3"}


@pytest.mark.parametrize("workload", IDLE_HOLDERS)
def test_orphan_whose_holder_waits_for_work(hangs, workload):
    finding = only_hang(hangs, workload, "orphaned_lock")
    assert finding["evidence"]["reason"] == "holder_waiting_for_work"
    assert names(finding["holders"]) == {"holder"}
    assert "queue_pop" in functions(finding["holders"][0])


@pytest.mark.parametrize("workload", SLOW_HOLDERS)
def test_long_wait_names_the_holder(hangs, workload):
    finding = only_hang(hangs, workload, "long_wait")
    assert finding["subject"]["name"] == ("cache_rwlock" if "lock" in workload else "cache_lock")
    assert names(finding["waiters"]) == {"waiter-1", "waiter-2"}
    assert names(finding["holders"]) == {"holder"}
    assert "fetch_value" in functions(finding["holders"][0])


@pytest.mark.parametrize("workload", UNKNOWN_HOLDERS)
def test_long_wait_says_why_the_holder_is_unknown(hangs, workload):
    finding = only_hang(hangs, workload, "long_wait")
    assert finding["holders"] == []
    reason = finding["evidence"]["holder_unknown"]
    assert isinstance(reason, str) and reason
    suspect = finding["evidence"].get("suspect", {}).get("name")
    assert suspect == ("holder" if "long_wait" in workload else None)


@pytest.mark.parametrize("workload", HEALTHY)
def test_healthy_twin(hangs, workload):
    report, _ = hangs[workload]
    assert report.process["threads"]
    assert report.summaries == []


def test_a_waiter_that_was_moved_in_its_sleep_keeps_its_age(hangs):
    assert len(only_hang(hangs, "glibc/moved", "long_wait")["waiters"]) == 8


def test_open_waits_count_from_the_start_of_the_run(hangs):
    report, _ = hangs["glibc/long_wait sleep"]
    assert report.waited("lock") == pytest.approx(2 * report.data["duration_seconds"], rel=0.03), \
        ACCURACY


def test_a_spinning_holder_has_a_stack(lab):
    workload = lab.start("glibc/long_wait spin")
    holder = profile(workload.pid).costliest("long_wait")["holders"][0]
    assert holder["tid"] == thread_ids(workload.pid)["holder"]
    assert {"fetch_value", "refresh_cache"} <= set(functions(holder))


def test_a_wait_that_ends_during_the_run(lab):
    # Once the holder unlocks it is known, even on musl.
    workloads = lab.start_all(["glibc/long_wait ends", "musl/long_wait ends"]).values()
    profiler = lab.attach(*(workload.pid for workload in workloads))
    time.sleep(1)
    for workload in workloads:
        workload.open_gate()
    time.sleep(1.5)
    report = profiler.interrupt()

    for workload in workloads:
        finding = report.about(workload.pid).only("long_wait")
        assert names(finding["waiters"]) == {"waiter-1", "waiter-2"}
        assert not any(waiter["ongoing"] for waiter in finding["waiters"])
        assert finding["holders"][0]["name"] == "holder"


def test_a_higher_threshold_silences_a_long_wait(lab):
    report = profile(lab.start("glibc/long_wait").pid, options=["--long-wait", "2m"])
    assert report.waited("lock") > 5
    assert report.summaries == []


def test_a_lower_threshold_finds_a_shorter_wait(lab):
    workload = lab.start("glibc/hiccup", gated=True)
    by_default = lab.attach(workload.pid)
    lowered = lab.attach(workload.pid, options=["--long-wait", "100ms"])
    workload.open_gate()
    truth = workload.read_truth()

    assert by_default.report().summaries == []
    finding = lowered.report().only("long_wait")
    assert finding["waiters"][0]["seconds"] == pytest.approx(truth["wait_seconds"], rel=0.03), \
        ACCURACY
    assert names(finding["holders"]) == {"holder"}

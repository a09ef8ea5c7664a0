"""Ruby's Mutex and Monitor: contention, and hangs that began before the attach."""
import re

import pytest

from harness import Lab, profile_hangs
from report import check_convoy, check_open_waits, functions, names
from rubies import HAS_OLD_MONITOR, SERIES, SYNCHRONIZE, calls

LOCK_NAMES = {
    "mutex": "INDEX_LOCK",
    "monitor": "INDEX_LOCK",
    "mixin": "Catalog",
    "ivar": "Store.@lock",
    "ivar monitor": "Store.@lock",
    "class_ivar": "Registry.@lock",
}
CONVOYS = [*LOCK_NAMES, "anonymous", "main", "healthy", "healthy monitor"]
HANGS = [
    *(f"{hang} {lock}" for hang in ("deadlock", "orphan", "sleep", "read") for lock in SYNCHRONIZE),
    "left_block", "leaked_entry monitor", "orphan retrying", "timed", "joins",
]
# Before, the lock was the thread's; later, Ruby raises an error.
ENUMERATORS_DEADLOCK = SERIES in {(3, 0), (3, 1)}
if ENUMERATORS_DEADLOCK:
    HANGS.append("enumerator monitor")


@pytest.fixture(scope="module")
def convoys():
    with Lab() as lab:
        results = lab.measure_all([f"ruby/convoy {words}" for words in CONVOYS], seconds=4)
    return dict(zip(CONVOYS, results.values()))


@pytest.fixture(scope="module")
def hangs():
    with Lab() as lab:
        results = profile_hangs(lab, [f"ruby/hang {words}" for words in HANGS])
    return dict(zip(HANGS, results.values()))


def only_hang(hangs, words, kind):
    report, truth = hangs[words]
    finding = report.only(kind)
    check_open_waits(finding, truth)
    return finding


@pytest.mark.parametrize("lock", SYNCHRONIZE)
def test_convoy(convoys, lock):
    finding = check_convoy(*convoys[lock])
    assert finding["subject"]["kind"] == lock
    assert finding["blame"][0]["function"] == "Index#rebuild"
    assert "Index#rebuild" in functions(finding["holders"][0])
    assert calls(finding["waiters"][0])[:2] == [SYNCHRONIZE[lock], "Index#look_up"]


@pytest.mark.parametrize("words", LOCK_NAMES)
def test_a_lock_has_the_programs_name_for_it(convoys, words):
    assert convoys[words][0].only("lock_contention")["subject"]["name"] == LOCK_NAMES[words]


def test_an_anonymous_lock_is_named_by_its_call_site(convoys):
    name = convoys["anonymous"][0].only("lock_contention")["subject"]["name"]
    assert re.search(r"Index#(look_up|rebuild)|convoy\.rb:\d+", name)


def test_the_main_thread_as_a_waiter(convoys):
    report, truth = convoys["main"]
    finding = check_convoy(report, truth)
    assert report.process["pid"] in {waiter["tid"] for waiter in finding["waiters"]}


@pytest.mark.parametrize("words", ["healthy", "healthy monitor"])
def test_healthy_twin(convoys, words):
    report, _ = convoys[words]
    assert report.process["analysis"] == "full"
    assert report.summaries == []


@pytest.mark.parametrize("lock", SYNCHRONIZE)
def test_deadlock(hangs, lock):
    finding = only_hang(hangs, f"deadlock {lock}", "deadlock")
    assert names(finding["waiters"]) == names(finding["holders"]) == {"transfer", "audit"}
    assert len(finding["evidence"]["cycle"]) == 2
    for waiter in finding["waiters"]:
        assert calls(waiter)[:2] == [SYNCHRONIZE[lock], f"block in Bank#{waiter['name']}"]


if ENUMERATORS_DEADLOCK:
    def test_a_thread_that_deadlocks_with_its_own_enumerator(hangs):
        finding = only_hang(hangs, "enumerator monitor", "deadlock")
        assert names(finding["waiters"]) == names(finding["holders"]) == {"reader"}
        assert "Enumerator" in finding["advice"]


@pytest.mark.parametrize("lock", SYNCHRONIZE)
def test_orphan_whose_holder_waits_for_work(hangs, lock):
    finding = only_hang(hangs, f"orphan {lock}", "orphaned_lock")
    assert finding["evidence"]["reason"] == "holder_waiting_for_work"
    assert finding["subject"]["name"] == "ACCOUNT_LOCK"
    assert ("17669" in finding["advice"]) == (HAS_OLD_MONITOR and lock == "monitor")
    assert names(finding["holders"]) == {"holder"}
    assert functions(finding["holders"][0])[0] == "Thread::Queue#pop"


def test_waiters_that_time_out_and_come_back_hide_no_orphan(hangs):
    assert names(hangs["orphan retrying"][0].only("orphaned_lock")["holders"]) == {"holder"}


def test_a_holder_whose_wait_has_a_timeout_is_no_orphan(hangs):
    assert names(only_hang(hangs, "timed", "long_wait")["holders"]) == {"holder"}


def test_orphan_whose_holder_left_the_block(hangs):
    if SERIES < (3, 0):
        # The Mutex records only the thread, so this looks like a lock that was taken by hand.
        finding = only_hang(hangs, "left_block", "long_wait")
        assert "leaked" in finding["advice"]
    else:
        finding = only_hang(hangs, "left_block", "orphaned_lock")
        assert finding["evidence"]["reason"] == "holder_left_block"
    assert names(finding["holders"]) == {"holder"}


def test_a_busy_holder_that_locked_by_hand_may_yet_unlock(hangs):
    finding = only_hang(hangs, "leaked_entry monitor", "long_wait")
    assert names(finding["holders"]) == {"holder"}
    assert "leaked" in finding["advice"]


@pytest.mark.parametrize("lock", SYNCHRONIZE)
@pytest.mark.parametrize("wait, function", [("sleep", "Kernel#sleep"), ("read", "IO#read")])
def test_long_wait(hangs, lock, wait, function):
    finding = only_hang(hangs, f"{wait} {lock}", "long_wait")
    assert names(finding["waiters"]) == {"waiter-1", "waiter-2"}
    assert names(finding["holders"]) == {"holder"}
    assert functions(finding["holders"][0])[:2] == [function, "block in Bank#fetch_rates"]


def test_threads_that_join_each_other(hangs):
    assert len(hangs["joins"][0].only("deadlock")["evidence"]["cycle"]) == 2

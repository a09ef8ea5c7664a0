"""Python's frames and names, its locks and their holders, and its workers at rest."""
import json
import time

import pytest

from harness import PYTHON, Lab, children_of, output_of, profile, waitwho
from pythons import VERSION, named
from report import check_convoy, functions, names

READERS = {"reader-1", "reader-2", "reader-3"}
KINDS = ["lock", "rlock", "condition"]
HELD = [*(f"long {kind}" for kind in KINDS), "manager", "by_hand rlock", "past_a_wait",
        "exit_stack"]
HANGS = [*(f"deadlock {kind}" for kind in KINDS), *HELD, "twice", "by_hand", "import", "logging",
         "print", "fork", "alone", "executor", "exited rlock", "long semaphore", "joins",
         "joins timed", "pipe"]
IDLE = ["queue", "simple_queue", "iterator", "condition", "semaphore", "threads", "processes",
        "process_executor", "manager_queue", "pipes"]
# On the other versions, the loaded ones wait for work too.
HEALTHY = [*IDLE * (PYTHON == "/usr/bin/python3"), *(f"{kind} loaded" for kind in IDLE)]


@pytest.fixture(scope="module")
def runs():
    with Lab() as lab:
        started = lab.start_all([*(f"python/hang {words}" for words in HANGS),
                                 *(f"python/idle {words}" for words in HEALTHY)])
        pids = {name.split(" ", 1)[1]: workload.pid for name, workload in started.items()}
        time.sleep(1)
        report = profile(*pids.values(), options=["--long-wait", "1s"])
        families = {words: [pid, *children_of(pid)] for words, pid in pids.items()}
    return {words: [report.about(pid) for pid in family] for words, family in families.items()}


def test_frames_equal_the_tracebacks(lab):
    workload = lab.start("python/frames")
    expected = workload.read_truth()["stacks"]
    process, = json.loads(output_of(waitwho("dump", "--format=json", workload.pid)))["processes"]
    stacks = {thread["name"]: [[frame["function"], frame.get("path"), frame.get("line")]
                               for frame in thread["stack"]] for thread in process["threads"]}
    deep, whole = stacks.pop("deep"), expected.pop("deep")
    assert deep[:100] == whole[:100] and deep[-50:] == whole[-50:] and len(deep) < len(whole)
    assert stacks.pop("MainThread")
    assert stacks == expected


def test_python_is_recognised(runs):
    process = runs["twice"][0].process
    assert (process["runtime"], process["runtime_version"], process["analysis"]) == (
        "python", VERSION, "full")


@pytest.mark.parametrize("kind", KINDS)
def test_a_deadlock_has_its_threads_and_its_locks(runs, kind):
    finding = runs[f"deadlock {kind}"][0].only("deadlock")
    assert names(finding["waiters"]) == {"audit", "adjust"}
    assert 'BOOKS, held by "audit"' in finding["summary"]
    assert 'Cache._lock, held by "adjust"' in finding["summary"]


@pytest.mark.parametrize("words, says", [("twice", "holds itself"), ("alone", "no other thread")])
def test_a_thread_that_waits_for_itself(runs, words, says):
    assert says in runs[words][0].only("deadlock")["summary"]


def test_threads_that_join_each_other(runs):
    finding = runs["joins"][0].only("deadlock")
    assert names(finding["waiters"]) == {"saver", "loader", *READERS}
    assert '"saver" waits for the end of "loader", which waits for the end of "saver"' in \
        finding["summary"]
    assert len(finding["evidence"]["cycle"]) == 2
    assert runs["joins timed"][0].summaries == []


def test_a_parent_that_waits_for_its_idle_worker_is_no_all_clear(runs):
    assert runs["pipe"][0].process["verdict"] != "healthy"


@pytest.mark.parametrize("words", HELD)
def test_a_long_wait_has_its_holder(runs, words):
    finding = runs[words][0].only("long_wait")
    assert finding["subject"]["name"] == "Cache._lock"
    assert names(finding["holders"]) == {"refresher"} and names(finding["waiters"]) == READERS
    assert finding["blame"][0]["function"] == "fetch_prices"
    assert any(name.startswith(named("Cache.read")) for name in functions(finding["waiters"][0]))


def test_a_semaphore_in_a_with_statement_is_a_pool(runs):
    finding = runs["long semaphore"][0].only("pool_exhaustion")
    assert (finding["subject"]["kind"], finding["subject"]["name"]) == (
        "semaphore", "Semaphore (Cache._lock)")
    assert names(finding["holders"]) == {"refresher"} and names(finding["waiters"]) == READERS
    assert finding["evidence"]["size"] == 1


def test_a_holder_that_cannot_be_proved_is_not_named(runs):
    finding = runs["by_hand"][0].only("long_wait")
    assert finding["holders"] == [] and "unknown" in finding["summary"]


@pytest.mark.parametrize("words, lock, holder", [
    ("import", "the import of tariffs", "loader"), ("logging", "StreamHandler.lock", "writer"),
    ("print", "a file's buffer", "writer")])
def test_the_standard_librarys_locks_have_holders(runs, words, lock, holder):
    finding = runs[words][0].only("long_wait")
    assert lock in finding["summary"]
    assert names(finding["holders"]) == {holder} and names(finding["waiters"]) == READERS


def test_a_packages_file_has_the_packages_name(runs):
    assert runs["logging"][0].only("long_wait")["holders"][0]["stack"][0]["file"] == \
        "logging/__init__.py"


def test_a_lock_inherited_across_a_fork(runs):
    parent, child = runs["fork"]
    finding = child.only("orphaned_lock")
    assert "fork" in finding["summary"] and "spawn" in finding["advice"]
    assert parent.summaries == []


def test_a_lock_whose_owner_has_exited(runs):
    assert "`with` statement" in runs["exited rlock"][0].only("orphaned_lock")["advice"]


def test_an_executor_that_waits_for_its_own_queue(runs):
    finding = runs["executor"][0].only("stalled_workers")
    assert "their own executor" in finding["summary"] and "fan_out" in finding["summary"]


@pytest.mark.parametrize("words", HEALTHY)
def test_workers_that_wait_for_work_are_healthy(runs, words):
    for report in runs[words]:
        assert (report.summaries, report.process["unsure_because"]) == ([], [])


@pytest.mark.one_version
def test_what_gevent_hides_is_no_all_clear(lab):
    process = profile(lab.start("python/greenlets").pid).process
    assert "It runs gevent" in process["unsure_because"][0]


@pytest.mark.each_design
def test_a_convoy_is_what_the_workload_timed(lab):
    measured = lab.measure_all(["python/convoy", "python/convoy rlock", "python/convoy healthy"],
                               seconds=2)
    assert measured.pop("python/convoy healthy")[0].summaries == []
    for report, truth in measured.values():
        finding = check_convoy(report, truth)
        assert finding["subject"]["name"] == "Ledger.lock"
        assert finding["blame"][0]["function"] == named("Ledger.reconcile")

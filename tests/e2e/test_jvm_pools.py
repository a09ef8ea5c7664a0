"""HikariCP, and the JDK's executors."""
import pytest

import loads
from harness import command_for
from pools import (check_exhausted, check_holder, check_pool_wait, check_stalled_executor,
                   check_suspected, watch, with_pools)
from rails import check_quiet
from remeasure import ACCURACY
from report import functions

CPUS = loads.HEAVY
STUCK = {"socket": "Workers.fetch", "latch": "Workers.awaitSignal",
         "future": "Workers.awaitResult", "own_queue": "Workers.split"}
TWINS = ["loops", "cached", "spare", "busy"]


@pytest.fixture(scope="module")
def runs(module_lab):
    executors = {word: command_for(f"java/Workers -Xmx32m {word}")
                 for word in (*STUCK, *TWINS, "own_queue scheduled")}
    return watch(module_lab, {"starved": with_pools("Ledger", 3),
                              "roomy": with_pools("Ledger", "roomy", 3)},
                 {"field": with_pools("Ledger", "field", 120), **executors})


def test_pool_wait_is_what_the_workload_timed(runs):
    check_pool_wait(*runs["starved"])


def test_the_holders_method_is_named(runs):
    finding = check_exhausted(*runs["starved"], "HikariCP")
    check_holder(finding, "Ledger.post", "sleep")
    assert "sleep" in finding["summary"]


def test_a_roomy_pool_is_quiet(runs):
    report, _ = runs["roomy"]
    check_quiet(report)
    assert report.waited("pool") < 0.1


def test_holders_that_no_frame_shows_are_not_guessed(runs):
    """The waiters are all of an executor's workers, and the pool explains their stall."""
    finding = check_exhausted(*runs["field"], "HikariCP")
    assert not finding["holders"]
    assert finding["evidence"]["holder_unknown"]
    others = {thread["name"]: thread for thread in finding["evidence"]["other_threads"]}
    assert "Ledger.importRows" in functions(others["importer"])


@pytest.mark.parametrize("what", ["socket", "latch", "future"])
def test_an_executor_that_may_only_be_slow_is_a_reason_to_be_unsure(runs, what):
    check_suspected(*runs[what], "reports", STUCK[what])


def test_an_executor_that_waits_for_itself_is_stalled_at_once(runs):
    check_stalled_executor(*runs["own_queue"], "own_queue", STUCK["own_queue"])


def test_a_scheduled_executors_due_tasks_are_its_queue(runs):
    check_stalled_executor(*runs["own_queue scheduled"], "own_queue", "Workers.split")


@pytest.mark.parametrize("word", ["latch", "future", "own_queue", "busy"])
def test_a_wait_inside_a_task_is_await(runs, word):
    report, truth = runs[word]
    assert report.waited("await") > 2 * truth["workers"], ACCURACY


@pytest.mark.parametrize("word", TWINS)
def test_the_healthy_twin_is_quiet(runs, word):
    report, _ = runs[word]
    check_quiet(report)


def test_loops_that_live_in_a_pool_await_nothing(runs):
    report, _ = runs["loops"]
    assert report.waited("await") < 0.1

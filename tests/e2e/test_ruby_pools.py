"""The connection_pool gem, and concurrent-ruby's thread pools."""
import pytest

from harness import command_for
from pools import (check_exhausted, check_holder, check_idle_holders, check_pool_wait,
                   check_stalled_executor, check_suspected, watch)
from rails import check_quiet
from report import names

TIMED = ["pool", "pool roomy", "pool sleep"]
HUNG = ["pool idle", "pool ended", "pool many", "executor own_queue", "executor socket",
        "executor loops"]


@pytest.fixture(scope="module")
def runs(module_lab):
    return watch(module_lab, {name: command_for(f"ruby/{name}", 3) for name in TIMED},
                 {name: command_for(f"ruby/{name}") for name in HUNG})


@pytest.mark.parametrize("name", ["pool", "pool sleep"])
def test_pool_wait_is_what_the_workload_timed(runs, name):
    check_pool_wait(*runs[name])


def test_the_holders_method_is_named(runs):
    finding = check_exhausted(*runs["pool"], "ConnectionPool")
    check_holder(finding, "Orders#look_up", "socket")
    assert all(name.startswith("borrower-") for name in names(finding["waiters"]))


def test_a_roomy_pool_is_quiet(runs):
    report, _ = runs["pool roomy"]
    check_quiet(report)
    assert report.waited("pool") < 0.1


def test_a_connection_kept_across_a_sleep(runs):
    finding = check_exhausted(*runs["pool sleep"], "ConnectionPool")
    check_holder(finding, "Orders#back_off", "sleep")
    assert "sleep" in finding["summary"]


def test_pools_past_the_cap_are_a_limit(runs):
    report, _ = runs["pool many"]
    assert any("over 64 connection pools" in limit for limit in report.processes[0]["limits"])
    assert {finding["kind"] for finding in report.findings} - {"cpu_starvation"} == {
        "pool_exhaustion"}


def test_a_connection_kept_by_an_idle_thread(runs):
    finding = check_exhausted(*runs["pool idle"], "ConnectionPool")
    check_idle_holders(finding)
    assert names(finding["waiters"]) == {"borrower-1", "borrower-2"}


def test_a_connection_that_ended_with_its_thread_is_unaccounted_for(runs):
    finding = check_exhausted(*runs["pool ended"], "ConnectionPool")
    assert finding["evidence"]["unaccounted"] >= 1
    assert not finding["holders"]


def test_tasks_that_wait_for_their_own_queue(runs):
    check_stalled_executor(*runs["executor own_queue"], "own_queue", "Tasks#split")


def test_tasks_that_wait_for_a_silent_peer(runs):
    report, truth = runs["executor socket"]
    assert truth["peer"] in check_suspected(report, truth, "reports", "Tasks#fetch")


def test_loops_that_live_in_a_pool_are_no_stall(runs):
    report, _ = runs["executor loops"]
    check_quiet(report)
    assert report.waited("await") < 0.1

"""Tokio's workers: a task that keeps one is a blocked_event_loop, and a proper one is healthy."""
import pytest

import loads
import rusts
from pools import finding_of
from remeasure import ACCURACY
from report import functions

CPUS = loads.BUSY
ASLEEP = ["release/tasks sleeps", "release/tasks receives", "release/tasks sleeps single",
          "debug/tasks sleeps"]
COMPUTING = ["release/tasks computes", "debug/tasks computes single"]
BLOCKED = ASLEEP + COMPUTING
HUNG = ["debug/tasks hangs", "release/tasks condvar"]
TWINS = ["release/tasks offloads", "release/tasks in_place", "release/tasks yields",
         "debug/tasks offloads single", "debug/tasks awaits", "debug/tasks yields single"]


@pytest.fixture(scope="module")
def runs():
    """Time without a CPU does not count, so those that compute share theirs with no twin."""
    return (rusts.profile_all([*HUNG, *ASLEEP, *TWINS], seconds=6)
            | rusts.profile_all(COMPUTING, seconds=4))


def only_finding(runs, name):
    """If no other worker takes over the hung one's poll, the whole server stalls."""
    is_stalled = name in HUNG and runs[name].of_kind("stalled_workers")
    return finding_of(runs[name], "stalled_workers" if is_stalled else "blocked_event_loop")


@pytest.mark.parametrize("name", BLOCKED)
def test_a_task_that_keeps_its_worker_is_named(runs, name):
    finding = finding_of(runs[name], "blocked_event_loop")
    assert any("tasks::render_page" in functions(holder) for holder in finding["holders"])
    assert finding["blame"][0]["function"].startswith("tasks::")
    assert "spawn_blocking" in finding["advice"]
    assert finding["evidence"]["longest_away_seconds"] == pytest.approx(0.3, abs=0.1), ACCURACY


@pytest.mark.parametrize("name", HUNG)
def test_a_worker_that_was_blocked_before_the_attach(runs, name):
    finding = only_finding(runs, name)
    assert "for at least" in finding["summary"] and "spawn_blocking" in finding["advice"]
    assert any("tasks::render_page" in functions(waiter) for waiter in finding["waiters"])


@pytest.mark.parametrize("name", [*BLOCKED, *HUNG])
def test_the_async_fn_is_named_or_the_advice_says_how_to_see_it(runs, name):
    finding = only_finding(runs, name)
    if name.startswith("debug/"):
        assert finding["evidence"]["async_fn"] == "tasks::handle_slowly"
        assert "the async fn tasks::handle_slowly" in finding["summary"]
    elif "async_fn" in finding["evidence"]:
        assert finding["evidence"]["async_fn"] in ("tasks::serve", "tasks::handle_slowly")
    else:
        assert "`debug = 1`" in finding["advice"]


@pytest.mark.parametrize("name", TWINS)
def test_a_server_that_keeps_its_workers_free_is_healthy(runs, name):
    report = runs[name]
    assert [each for each in report.findings if each["kind"] != "cpu_starvation"] == []
    assert report.process["unsure_because"] == []
    assert report.process["runtime"] == "rust"

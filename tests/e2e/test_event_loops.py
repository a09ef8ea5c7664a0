"""blocked_event_loop: a thread that serves many connections stays away from its poll."""
import pytest

import loads
from harness import Lab, profile
from pools import finding_of
from remeasure import ACCURACY
from report import functions

CPUS = loads.BUSY
BLOCKED = ["sleeps", "sleeps poll", "sleeps select", "nests", "computes"]
TWINS = ["brief", "brief poll", "pieces", "worker", "worker poll"]


@pytest.fixture(scope="module")
def runs():
    with Lab() as lab:
        started = lab.start_all(f"glibc/loop {words}" for words in BLOCKED + TWINS)
        report = profile(*(workload.pid for workload in started.values()), seconds=6)
    return {name.split(" ", 1)[1]: report.about(workload.pid) for name, workload in started.items()}


@pytest.mark.parametrize("words", BLOCKED)
def test_a_slow_handler_is_named(runs, words):
    finding = finding_of(runs[words], "blocked_event_loop")
    assert finding["subject"]["kind"] == "event_loop"
    assert "render_page" in functions(finding["holders"][0])
    assert finding["evidence"]["longest_away_seconds"] == pytest.approx(0.3, abs=0.1), ACCURACY


@pytest.mark.parametrize("words", TWINS)
def test_a_loop_that_keeps_polling_or_a_worker_raises_nothing(runs, words):
    assert not runs[words].of_kind("blocked_event_loop"), runs[words].summaries

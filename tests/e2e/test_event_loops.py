"""blocked_event_loop: a thread that serves many connections stays away from its poll."""
import pytest

import loads
from harness import WORKLOADS, Lab, profile
from pools import finding_of
from remeasure import ACCURACY
from report import functions

CPUS = loads.BUSY
BLOCKED = ["sleeps", "sleeps poll", "sleeps select", "sleeps behind", "nests", "computes"]
TWINS = ["brief", "brief poll", "pieces", "outer", "worker", "worker poll"]


@pytest.fixture(scope="module")
def runs():
    with Lab() as lab:
        started = lab.start_all(f"glibc/loop {words}" for words in BLOCKED + TWINS)
        for word in ("hangs", "brief"):
            started[f"node Node {word}"] = lab.launch(["node", WORKLOADS / "loop.js",
                                                       word]).wait_ready()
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


def test_a_loop_that_was_in_a_nested_one_before_the_attach(runs):
    finding = finding_of(runs["Node hangs"], "blocked_event_loop")
    assert "waiting for a child process" in finding["summary"]
    assert "Only native frames" in finding["summary"]
    assert not runs["Node brief"].of_kind("blocked_event_loop")


def test_a_loop_that_is_merely_saturated_raises_nothing(lab):
    started = lab.start_all(["glibc/loop busy behind", "glibc/loop pieces poll"])
    report = profile(*(workload.pid for workload in started.values()))
    assert not report.of_kind("blocked_event_loop"), report.summaries

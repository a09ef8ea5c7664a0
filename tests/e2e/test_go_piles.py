"""Goroutines that pile up at one place, and those that only wait for work."""
import pytest

from daemon import Daemon
from gos import count, start_scenes
from harness import Lab, profile

PILES = {"senders": "main.sendResult", "receivers": "main.awaitResult",
         "producers": "main.produce", "requests": "main.awaitResult",
         "upstream": "main.fetchQuote", "http2": "main.awaitResult"}
DOUBTS = {"long_polls": "main.pollLong", "jobs": "main.awaitResult",
          "generator": "main.produce", "awaited": "main.sendOnlyResult",
          "proxied": "an HTTP call"}
HEALTHY = ["idle 1000", "idle 10 growing", "backlog"]


@pytest.fixture(scope="module")
def runs():
    with Lab() as lab:
        started = start_scenes(lab, [*(f"pile {word}" for word in [*PILES, *DOUBTS]), *HEALTHY])
        report = profile(*(workload.pid for workload in started.values()), seconds=7,
                         options=["--ignore", "cpu_starvation"])
    return {name: report.about(workload.pid) for name, workload in started.items()}


@pytest.mark.parametrize("word", PILES)
def test_a_pile_is_one_finding_with_its_place(runs, word):
    finding = runs[f"pile {word}"].only("stuck_threads")
    assert finding["blame"][0]["function"] == PILES[word]
    assert finding["evidence"]["threads"] == count(finding["waiters"]) >= 6
    assert "goroutines have piled up" in finding["summary"]


def test_a_call_is_followed_to_the_process_that_does_not_answer(runs):
    finding = runs["pile upstream"].only("stuck_threads")
    assert finding["subject"]["name"].startswith("127.0.0.1:")
    assert finding["chain"][-1]["process"].startswith("python")


@pytest.mark.parametrize("word", DOUBTS)
def test_what_may_be_by_design_is_no_alarm_and_no_all_clear(runs, word):
    report = runs[f"pile {word}"]
    assert not report.own_findings
    assert DOUBTS[word] in " ".join(report.process["unsure_because"])


@pytest.mark.parametrize("name", HEALTHY)
def test_workers_timers_streams_and_connections_raise_nothing(runs, name):
    assert not runs[name].own_findings and not runs[name].process["unsure_because"]


@pytest.mark.one_version
def test_the_daemon_judges_a_lone_waiter_only_once_it_has_looked_for_the_holder(lab):
    idle = lab.start("go/scenes idle 100000")
    daemon = Daemon(lab, "--pid", idle.pid, "--ignore", "cpu_starvation")
    daemon.wait_for_sweeps(8)
    assert daemon.lines() == []

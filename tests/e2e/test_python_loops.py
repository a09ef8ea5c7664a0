"""What blocks an asyncio loop."""
import pytest

import loads
from harness import PYTHON, Lab, output_of, pid_list, profile, waitwho
from pools import finding_of
from report import Report

pytestmark = pytest.mark.each_design
# Only Debian's Python has the package.
LOOPS = ["", "uvloop "] if PYTHON == "/usr/bin/python3" else [""]
BLOCKED = [*(f"{loop}sleeps" for loop in LOOPS), "timers sleeps", "timers hangs",
           "timers seldom"]
HUNG = [f"{loop}hangs" for loop in LOOPS]
TWINS = [f"{loop}offloads" for loop in LOOPS]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Through a recording, which must keep the rules of a loop's frames."""
    recording = tmp_path_factory.mktemp("loops") / "run.waitwho"
    with Lab() as lab:
        started = lab.start_all(f"python/loop {words}" for words in [*BLOCKED, *HUNG, *TWINS])
        output_of(waitwho("profile", "--duration", "5s", "-o", recording, "--pid",
                          pid_list(workload.pid for workload in started.values())))
    report = Report.parse(output_of(waitwho("report", "--format", "json", recording)))
    return {name.split(" ", 1)[1]: report.about(workload.pid) for name, workload in started.items()}


def check_blocked(report, function):
    finding = finding_of(report, "blocked_event_loop")
    assert finding["blame"][0]["function"] == function
    assert "the coroutine show_basket" in finding["summary"]
    assert "run_in_executor" in finding["advice"]


@pytest.mark.parametrize("words", BLOCKED)
def test_the_call_and_its_coroutine_are_named(runs, words):
    check_blocked(runs[words], "fetch_prices")


@loads.busy
@pytest.mark.one_version
def test_a_handler_that_computes_is_named(lab):
    pid = lab.start("python/loop uvloop computes").pid
    check_blocked(profile(pid, seconds=5).about(pid), "render_page")


@pytest.mark.parametrize("words", HUNG)
def test_a_client_that_is_left_waiting_makes_it_critical(runs, words):
    assert "fetch_prices" in finding_of(runs[words], "stalled_workers")["summary"]


@pytest.mark.parametrize("words", TWINS)
def test_a_loop_that_hands_the_call_to_a_thread_is_healthy(runs, words):
    assert (runs[words].summaries, runs[words].process["unsure_because"]) == ([], [])
    assert any("asyncio.Lock" in limit for limit in runs[words].process["limits"])


@loads.busy
@pytest.mark.one_version
def test_a_handler_that_never_ends_is_no_all_clear(lab):
    process = profile(lab.start("python/loop timers computes hangs").pid).process
    assert "ran in render_page" in " ".join(process["unsure_because"])

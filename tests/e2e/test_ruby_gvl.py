"""Who holds Ruby's GVL, and what that costs the other threads."""
import pytest

import loads
from harness import WORKLOADS, Lab
from remeasure import ACCURACY
from report import caused_by, frame_of, functions, names, source_line
from rubies import SERIES, VERSION, check_gvl_wait

SOURCE = WORKLOADS / "ruby/gvl.rb"
HANDLERS = [f"request handler thread-{number}" for number in (1, 2, 3)]
TIME_SLICE = 0.1
BLOCK = "block in Report#build"
HOGS = {"monthly report builder": "Report#build", "thumbnail resizer thread": "Thumbnail#resize"}
# Later ones have test_ruby_gvl_events.py, which also times a hog's own wait.
has_no_events = pytest.mark.applies(SERIES < (3, 2))


@pytest.fixture(scope="module")
@loads.busy
def one_hog():
    with Lab() as lab:
        return lab.measure("ruby/gvl", seconds=4)


@pytest.fixture(scope="module")
@loads.busy
def two_hogs():
    with Lab() as lab:
        return lab.measure("ruby/gvl two_hogs", seconds=6)


def test_ruby_is_recognised(one_hog):
    process = one_hog[0].process
    assert (process["runtime"], process["analysis"]) == ("ruby", "full")
    assert process["runtime_version"] == VERSION
    assert "tick" in process["probes"]


def test_threads_have_their_whole_ruby_names(one_hog):
    assert {*HANDLERS, "monthly report builder"} <= names(one_hog[0].process["threads"])


@pytest.mark.parametrize("thread", HANDLERS)
def test_gvl_wait_behind_one_hog(one_hog, thread):
    check_gvl_wait(*one_hog, thread)


@pytest.mark.parametrize("thread", [*HANDLERS, *HOGS])
@has_no_events
@pytest.mark.each_design
def test_gvl_wait_behind_two_hogs(two_hogs, thread):
    # A thread's own clock misses a wait within a nap's length, or after its last reading.
    check_gvl_wait(*two_hogs, thread, unseen=TIME_SLICE)


def test_the_hog_is_named(one_hog):
    report, _ = one_hog
    finding = report.costliest("gvl_contention")
    assert finding["holders"][0]["name"] == "monthly report builder"
    assert finding["blame"][0]["function"] == "Report#build"
    assert finding["blame"][0]["file"] == "gvl.rb"
    assert finding["blame"][0]["seconds"] > 0.9 * report.waited("gvl"), ACCURACY
    assert "Report#build" in finding["summary"]
    assert set(HANDLERS) <= names(finding["waiters"])


def test_a_thread_that_gave_the_gvl_up_to_sleep_is_not_blamed(one_hog):
    report, _ = one_hog
    holders = report.costliest("gvl_contention")["holders"]
    asleep = [holder for holder in holders if functions(holder)[:1] == ["Kernel#sleep"]]
    assert sum(holder["seconds"] for holder in asleep) < 0.03 * report.waited("gvl"), ACCURACY


def test_a_block_has_its_methods_name_and_a_line(one_hog):
    holders = one_hog[0].costliest("gvl_contention")["holders"]
    # About as many ticks land in Integer#times itself as in its block.
    holder = next(holder for holder in holders if functions(holder)[:1] == [BLOCK])
    assert functions(holder)[:3] == [BLOCK, "Integer#times", "Report#build"]
    frame = frame_of(holder, BLOCK)
    assert (frame["file"], frame["path"]) == ("gvl.rb", str(SOURCE))
    assert "total += row" in source_line(SOURCE, frame)


def test_a_waiter_shows_the_c_function_it_is_returning_from(one_hog):
    waiter = one_hog[0].costliest("gvl_contention")["waiters"][0]
    assert functions(waiter)[:2] == ["Kernel#sleep", "Timeline#nap"]


@pytest.mark.parametrize("thread", HOGS)
@has_no_events
@pytest.mark.each_design
def test_two_hogs_share_the_blame(two_hogs, thread):
    report, truth = two_hogs
    finding = report.costliest("gvl_contention")
    expected = pytest.approx(truth["blame_share"][thread], abs=0.05)
    by_method = {entry["function"]: entry["seconds"] for entry in finding["blame"]}
    assert caused_by(finding, thread) / report.waited("gvl") == expected
    assert by_method[HOGS[thread]] / report.waited("gvl") == expected


def test_healthy_twin(lab):
    report, _ = lab.measure("ruby/gvl healthy", seconds=2)
    assert report.process["analysis"] == "full"
    assert report.summaries == []

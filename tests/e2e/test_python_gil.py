"""Who holds Python's GIL, and what that costs the other threads."""
import pytest

import loads
from harness import Lab
from pythons import HAS_GIL, named
from remeasure import ACCURACY
from report import caused_by, functions, names
from rubies import check_gvl_wait

CPUS = loads.BUSY
HANDLERS = [f"request handler thread-{number}" for number in (1, 2, 3)]
pytestmark = pytest.mark.applies(HAS_GIL)


@pytest.fixture(scope="module")
def runs():
    """Only the first keeps a CPU busy."""
    with Lab() as lab:
        return lab.measure_all(["python/gil", "python/gil blocking", "python/gil healthy"],
                               seconds=2)


@pytest.fixture(scope="module")
def one_hog(runs):
    return runs["python/gil"]


@pytest.fixture(scope="module")
def two_hogs():
    with Lab() as lab:
        return lab.measure("python/gil two_hogs", seconds=4)


@pytest.mark.parametrize("thread", HANDLERS)
def test_each_wait_is_what_the_thread_timed(one_hog, thread):
    check_gvl_wait(*one_hog, thread)


def test_the_hog_is_named(one_hog):
    report, _ = one_hog
    finding = report.costliest("gvl_contention")
    assert finding["holders"][0]["name"] == "monthly report builder"
    assert (finding["blame"][0]["function"], finding["blame"][0]["file"]) == (
        named("Report.build"), "gil.py")
    assert finding["blame"][0]["seconds"] > 0.9 * report.waited("gvl"), ACCURACY
    assert set(HANDLERS) <= names(finding["waiters"])
    words = finding["summary"] + finding["advice"]
    assert "the GIL" in words and "processes" in words
    assert "GVL" not in words and "Ruby" not in words


@pytest.mark.one_version
@pytest.mark.parametrize("thread", ["render", "resize"])
def test_two_hogs_share_the_blame(two_hogs, thread):
    report, truth = two_hogs
    finding = report.costliest("gvl_contention")
    expected = pytest.approx(truth["blame_share"][thread], abs=0.05)
    by_function = {entry["function"]: entry["seconds"] for entry in finding["blame"]}
    assert caused_by(finding, thread) / report.waited("gvl") == expected, ACCURACY
    assert by_function[thread] / report.waited("gvl") == expected, ACCURACY
    for handler in HANDLERS:
        check_gvl_wait(report, truth, handler)


def check_extension(report, function, caller):
    """Returns the advice."""
    finding = report.costliest("gvl_contention")
    assert finding["blame"][0]["function"] == caller
    assert f"the C function {function} " in finding["summary"]
    assert "Py_BEGIN_ALLOW_THREADS" in finding["advice"]
    stack = functions(finding["holders"][0])
    assert stack.index(function) < stack.index(caller)
    return finding["advice"]


@pytest.mark.one_version
def test_an_extension_that_computes_with_the_gil_is_named(two_hogs):
    assert "blocks" not in check_extension(two_hogs[0], "crunch", "render")


def test_an_extension_that_blocks_with_the_gil_is_named(runs):
    assert "blocks without releasing" in check_extension(runs["python/gil blocking"][0],
                                                         "look_up_host", "resolve")


def test_healthy_twin(runs):
    assert runs["python/gil healthy"][0].summaries == []


def test_the_collector_is_named(lab):
    finding = lab.measure("python/gil collector", seconds=1.5)[0].costliest("gvl_contention")
    assert finding["blame"][0]["function"] == "(garbage collection)"
    assert functions(finding["holders"][0])[1] == "tidy"

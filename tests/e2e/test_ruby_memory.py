"""memory_growth: every kind of growth and every healthy twin, side by side in one run of 20 s."""
import contextlib

import pytest

import cgroups
import loads
from daemon import Daemon, contents
from harness import TIMEOUT, WAITWHO, Lab, profile
from remeasure import ACCURACY
from report import Report
from rubies import SERIES

CPUS = loads.HEAVY
ORDERS_PER_SECOND, BYTES_PER_SECOND = 20_000, 4_000_000
LIMIT = 176 << 20
# Each of these has a collection or a kind of page that every Ruby lays out in its own way.
BY_LAYOUT = ["array", "hash", "queue", "set", "strings", "log tidy", "fragments"]
HEALTHY = ["churn", "cache", "buffers", "pages tidy", "warm_up"]
# The other variants differ only in the numbers that the detector gets, so one Ruby will do.
OTHER_HEALTHY = ["cache tidy", "timings tidy", "rows tidy", "loading"]
one_version = pytest.mark.one_version


def watch(lab, started):
    for workload in started.values():
        workload.open_gate()
    report = profile(*(workload.pid for workload in started.values()), seconds=20)
    return {words: report.about(workload.pid) for words, workload in started.items()}


def start(lab, variants, **options):
    return {words: lab.start(f"ruby/memory {words}", gated=True, **options) for words in variants}


@pytest.fixture(scope="module")
def runs(request):
    """Maps a workload's words to its report. Further copies of waitwho watch two of them."""
    with contextlib.ExitStack() as stack:
        limited = stack.enter_context(cgroups.memory_limit(LIMIT))
        lab = stack.enter_context(Lab())
        started = start(lab, BY_LAYOUT + HEALTHY)
        if not any(item.get_closest_marker("one_version") for item in request.session.items):
            return watch(lab, started)
        started |= start(lab, ["array tidy", "chain", "hung", *OTHER_HEALTHY])
        started |= start(lab, ["native"], cgroup=limited)
        daemon = Daemon(lab, "--pid", started["native"].pid)
        others = {"short": ["--duration=10s"],
                  "unwalked": ["--duration=20s", "--heap-walk=off", "--format=json"]}
        outputs = {name: lab.temporary_file() for name in others}
        profilers = [lab.spawn([WAITWHO, "profile", "--pid", started["array"].pid, *options],
                               stdout=outputs[name]) for name, options in others.items()]
        reports = watch(lab, started)
        assert [profiler.wait(TIMEOUT) for profiler in profilers] == [0] * len(others)
        return {**reports, "daemon": daemon.wait_for_line(kind="memory_growth"),
                **{name: contents(output).decode() for name, output in outputs.items()}}


def growth(report, cause):
    finding = report.costliest("memory_growth")
    assert kinds(report) == {"memory_growth"}, report.summaries
    assert finding["evidence"]["cause"] == cause, finding["summary"]
    return finding, finding["evidence"]


def kinds(report):
    return {finding["kind"] for finding in report.findings} - {"cpu_starvation"}


@pytest.mark.parametrize("words, collection, name", [
    ("array", "Array", "Shop::ORDERS"),
    pytest.param("array tidy", "Array", "Shop::ORDERS", marks=one_version),
    ("hash", "Hash", None), ("queue", "internal Array", None),
    ("set", "Set" if SERIES >= (4, 0) else "Hash", None)])
def test_retained_objects_come_with_their_class_and_their_collection(runs, words, collection, name):
    finding, evidence = growth(runs[words], "retained_objects")
    assert "Order" in [row["name"] for row in evidence["classes"][:2]]
    assert evidence["collection"]["type"] == collection
    if name:
        assert evidence["collection"]["name"] == name and name in finding["advice"]
    assert evidence["collection"]["growth_per_second"] == pytest.approx(
        ORDERS_PER_SECOND, rel=0.1), ACCURACY
    assert evidence["objects_per_second"] == pytest.approx(ORDERS_PER_SECOND, rel=0.2), ACCURACY


@one_version
def test_a_leak_needs_no_collection(runs):
    _, evidence = growth(runs["chain"], "retained_objects")
    assert evidence["classes"][0]["name"] == "Order" and "collection" not in evidence


def test_a_few_large_strings_are_retained_objects(runs):
    _, evidence = growth(runs["strings"], "retained_objects")
    assert evidence["classes"][0]["name"] == "String"
    assert evidence["collection"]["name"] == "Shop::PAGES"
    assert evidence["bytes_per_second"] == pytest.approx(BYTES_PER_SECOND, rel=0.2), ACCURACY


def test_one_growing_string_is_named(runs):
    finding, _ = growth(runs["log tidy"], "retained_objects")
    assert "the String Shop::LOG" in finding["summary"]


@one_version
def test_the_daemon_speaks_before_the_limit_is_reached(runs):
    evidence = runs["daemon"]["evidence"]
    assert evidence["limit_bytes"] == LIMIT and 0 < evidence["seconds_left"] < 30


def test_a_fragmented_heap_is_no_leak(runs):
    finding, _ = growth(runs["fragments"], "fragmented_heap")
    assert "GC.compact" in finding["advice"]


@one_version
def test_an_extensions_leak_is_outside_the_heap_and_has_its_time_left(runs):
    finding, evidence = growth(runs["native"], "outside_heap")
    assert "MALLOC_ARENA_MAX" in finding["advice"] and "limit of 176 MiB" in finding["summary"]
    assert evidence["limit_bytes"] == LIMIT
    assert evidence["bytes_per_second"] == pytest.approx(BYTES_PER_SECOND, rel=0.1), ACCURACY
    room = LIMIT - runs["native"].process["resident_bytes"]
    assert evidence["seconds_left"] == pytest.approx(room / BYTES_PER_SECOND, rel=0.15), ACCURACY


@one_version
def test_a_hang_explains_the_growth_behind_it(runs):
    assert kinds(runs["hung"]) == {"deadlock"}


@pytest.mark.parametrize("words", [
    *HEALTHY, *(pytest.param(words, marks=one_version) for words in OTHER_HEALTHY)])
def test_a_healthy_twin_raises_no_alarm(runs, words):
    assert kinds(runs[words]) == set(), runs[words].summaries


@one_version
def test_a_short_run_asks_for_a_longer_one(runs):
    assert "Use --duration 20s" in " ".join(runs["short"].split())


@one_version
def test_the_walk_can_be_switched_off(runs):
    process = Report.parse(runs["unwalked"]).process
    assert "heap_walk" not in process["probes"] and "census" not in process["heap"]

"""The collector's counters against Ruby's own, and gc_pressure."""
import pytest

import loads
from daemon import Daemon
from harness import Lab, profile
from remeasure import ACCURACY
from report import functions
from rubies import SERIES

HAS_CLOCK = SERIES >= (3, 1)


def measure(words, seconds):
    """Returns the report of the busy time, and the truth."""
    with Lab() as lab:
        workload = lab.start(f"ruby/garbage {words}", seconds, gated=True)
        profiler = lab.attach(workload.pid)
        workload.open_gate()
        truth = workload.read_truth()
        return profiler.interrupt(), truth


def gained(truth, key):
    return truth["after"][key] - truth["before"][key]


def check_runs(report, truth):
    gc = report.process["gc"]
    assert (gc["minor_runs"], gc["major_runs"]) == (gained(truth, "minor_gc_count"),
                                                    gained(truth, "major_gc_count"))


@pytest.mark.parametrize("cause, generation, advice", [
    pytest.param("allocation", "minor", "RUBY_GC_HEAP_FREE_SLOTS", marks=pytest.mark.each_design),
    ("malloc", "minor", "RUBY_GC_MALLOC_LIMIT"),
    ("explicit", "major", "GC.start")])
@loads.busy
def test_gc_pressure_gives_the_trigger_and_the_method(cause, generation, advice):
    # Where collections are short, it takes a thousand ticks to time them within 5%.
    report, truth = measure(cause, 10 if cause == "allocation" and not HAS_CLOCK else 2)
    finding = report.costliest("gc_pressure")
    assert (finding["evidence"]["cause"], finding["evidence"]["generation"]) == (cause, generation)
    assert "Export#run" in functions(finding["holders"][0])
    assert advice in finding["advice"] and "Export#run" in finding["advice"]
    assert not report.of_kind("memory_growth")
    check_runs(report, truth)
    gc = report.process["gc"]
    assert gc["is_sampled"] != HAS_CLOCK
    seconds = gained(truth, "time") / 1000 if HAS_CLOCK else truth["hook_seconds"]
    assert gc["seconds"] == pytest.approx(seconds, rel=0.05), ACCURACY


@pytest.mark.applies(HAS_CLOCK)
@loads.busy
@pytest.mark.one_version
def test_the_tick_stands_in_for_a_clock_that_is_off():
    report, truth = measure("explicit untimed", 5)
    assert report.process["gc"]["is_sampled"] and report.of_kind("gc_pressure")
    assert report.process["gc"]["seconds"] == pytest.approx(truth["hook_seconds"], rel=0.05), \
        ACCURACY


@loads.busy
@pytest.mark.one_version
def test_a_busy_servers_share_is_no_pressure():
    report, truth = measure("light", 2)
    assert gained(truth, "minor_gc_count") > 10
    check_runs(report, truth)
    assert [finding for finding in report.findings if finding["kind"] != "cpu_starvation"] == []


@pytest.fixture(scope="module")
def quiet(module_lab):
    workload = module_lab.start("ruby/garbage light", 0.2)
    workload.read_truth()
    return workload


def check_counter(key, value, truth):
    # Printing the truth allocates a little.
    slack = {"heap_live_slots": 1000, "malloc_increase_bytes": 100_000,
             "oldmalloc_increase_bytes": 100_000}.get(key, 0)
    assert abs(value - truth["after"][key]) <= slack, key


def test_a_quiet_heap_is_counted_as_ruby_counts_it(quiet):
    process = profile(quiet.pid, seconds=2, options=["--heap-walk", "on"]).process
    census = process["heap"].pop("census")
    assert len(process["heap"]) == 7
    for key, value in process["heap"].items():
        check_counter(key, value, quiet.truth)
    counts = {row["name"]: row["count"] for row in census["classes"]}
    for name, count in quiet.truth["classes"].items():
        assert counts[name] == pytest.approx(count, rel=0.02), (ACCURACY, name)
    assert census["objects"] == pytest.approx(process["heap"]["heap_live_slots"], rel=0.02), \
        ACCURACY
    assert "heap_walk" in process["probes"]


@pytest.mark.one_version
def test_the_metrics_have_the_counters(lab):
    workload = lab.start("ruby/garbage explicit", 0.5, gated=True)
    daemon = Daemon(lab, "--pid", workload.pid)
    daemon.wait_for_sweeps()
    workload.open_gate()
    truth = workload.read_truth()
    metrics = daemon.wait_for_sweeps()
    for generation in ("minor", "major"):
        assert metrics.value("waitwho_ruby_gc_runs_total", generation=generation) == gained(
            truth, f"{generation}_gc_count")
    for name, key in [("heap_live_slots", "heap_live_slots"), ("old_objects", "old_objects"),
                      ("heap_pages", "heap_allocated_pages"),
                      ("malloc_increase_bytes", "malloc_increase_bytes"),
                      ("old_malloc_increase_bytes", "oldmalloc_increase_bytes")]:
        check_counter(key, metrics.value(f"waitwho_ruby_{name}"), truth)
    assert metrics.value("waitwho_ruby_gc_seconds_total") > 0
    assert metrics.value("waitwho_resident_bytes") > 8_000_000
    metrics.check_with_promtool()

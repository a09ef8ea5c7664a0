"""Safepoints as `gc` waits, and gc_pressure."""
import pytest

import jdks
import loads
from daemon import Daemon
from harness import output_of, waitwho
from rails import kinds
from remeasure import ACCURACY
from report import functions, names

CPUS = loads.HEAVY
SICK = "java/Garbage -Xmx64m"
IDLERS = ["sleeper", "taker", "waiter", "Reference Handler", "Finalizer", "Signal Dispatcher"]
COLLECTOR_NAMES = {"-XX:+UseG1GC": "G1", "-XX:+UseParallelGC": "Parallel GC",
                   "-XX:+UseSerialGC": "Serial GC"}
CONCURRENT_COLLECTORS = jdks.CONCURRENT_COLLECTORS


def pressure(report):
    assert kinds(report) <= {"gc_pressure", "cpu_starvation"}, report.summaries
    return report.costliest("gc_pressure")


@pytest.fixture(scope="module", params=jdks.COLLECTORS)
def sick(request, module_lab):
    return *module_lab.measure(f"{SICK} {request.param}", seconds=2.5), request.param


def test_a_bystander_loses_what_the_collections_took(sick):
    report, truth, _ = sick
    # A pause also lasts while it waits for threads that have no CPU on which to stop.
    slack = report.waited("cpu", "bystander") + report.waited("cpu", "maker")
    assert report.waited("gc", "bystander") == pytest.approx(
        truth["collecting_seconds"], abs=0.1 * truth["collecting_seconds"] + slack), ACCURACY


def test_idle_threads_lose_nothing(sick):
    report = sick[0]
    for name in IDLERS:
        assert report.waited("gc", name) < 0.1 * report.waited("gc", "bystander"), name


def test_the_finding_names_the_collector_and_who_allocates(sick):
    report, _, flag = sick
    finding = pressure(report)
    assert finding["subject"]["name"] == COLLECTOR_NAMES[flag]
    assert finding["evidence"]["cause"] in ("allocation", "full_heap")
    assert finding["evidence"]["heap_limit_bytes"] == 64 << 20
    assert finding["blame"][0]["function"] == "Garbage.churn"
    assert finding["holders"][0]["name"] == "maker"
    assert {"maker", "bystander"} <= names(finding["waiters"])
    assert any("Garbage.compute" in functions(waiter) for waiter in finding["waiters"])


@pytest.mark.each_design
def test_the_healthy_twin_is_quiet_on_every_collector(lab):
    twins = [f"{SICK} calm small {flag}" for flag in jdks.COLLECTORS + CONCURRENT_COLLECTORS]
    for twin, (report, _) in lab.measure_all(twins, seconds=2).items():
        assert kinds(report) <= {"cpu_starvation"}, report.summaries
        assert report.process["analysis"] == "full", twin
        assert report.waited("gc") + report.waited("unknown") < 0.5, twin


@pytest.mark.parametrize("word, cause, culprit", [
    ("explicit", "explicit", "Garbage.tidyUp"), ("dumps", "other_pauses", "Garbage.watchThreads")])
def test_pauses_that_the_program_orders_are_told_apart(lab, word, cause, culprit):
    finding = pressure(lab.measure(f"{SICK} {word}", seconds=2)[0])
    assert finding["evidence"]["cause"] == cause
    assert finding["blame"][0]["function"] == culprit


@pytest.mark.one_version
def test_it_needs_no_performance_counters(lab):
    report, _ = lab.measure(f"{SICK} -XX:-UsePerfData -XX:+UseSerialGC", seconds=2)
    assert pressure(report)["blame"][0]["function"] == "Garbage.churn"
    assert any("UsePerfData" in limit for limit in report.process["limits"])


@jdks.only_if(CONCURRENT_COLLECTORS)
@pytest.mark.parametrize("flag", CONCURRENT_COLLECTORS)
def test_a_concurrent_collector_stalls_the_allocator(lab, flag):
    report, _ = lab.measure(f"{SICK} {flag}", seconds=2)
    assert pressure(report)["waiters"][0]["name"] == "maker"


@pytest.mark.one_version
def test_pauses_reach_the_metrics_and_the_profiles(lab):
    workload = lab.start(f"{SICK} -XX:+UseSerialGC")
    daemon = Daemon(lab, "--pid", workload.pid)
    metrics = daemon.wait_for_metrics(
        lambda now: now.total("waitwho_wait_seconds_total", runtime="jvm", kind="gc") > 1,
        "a second of pauses")
    assert "gc_pressure" in metrics.label_values("waitwho_open_findings", "finding", runtime="jvm")
    folded = daemon.body("/profile?seconds=2&format=folded").decode()
    assert any("Garbage.churn" in line and ";[gc];" in line for line in folded.splitlines()), folded
    daemon.stop()


@pytest.mark.one_version
def test_doctor_knows_a_jvm(lab):
    output = output_of(waitwho("doctor", "--pid", lab.start(f"{SICK} calm").pid))
    assert " jvm " in output and "full analysis" in output, output

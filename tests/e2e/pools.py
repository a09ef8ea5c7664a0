"""What the tests of connection pools and of stalled workers share."""
import collections

from harness import BUILD, JAVA
from remeasure import ACCURACY
from report import functions


def with_pools(*arguments):
    classpath = (BUILD / "workloads/pools/classpath").read_text().strip()
    return [JAVA, "-Xmx32m", "-cp", classpath, *arguments]


def watch(lab, timed, others):
    """Profiles every workload in one run. Maps each name to its report and its truth.

    Both arguments map names to commands. The run covers exactly what those in `timed` time. The
    others hang before it.
    """
    gated = {name: lab.launch(command, gated=True) for name, command in timed.items()}
    hung = {name: lab.launch(command) for name, command in others.items()}
    for workload in hung.values():
        workload.wait_ready().read_truth()
    return watch_started(lab, gated, hung)


def watch_started(lab, gated, others):
    """`gated` are just launched. `others` need only a pid and a truth."""
    for workload in gated.values():
        workload.wait_ready()
    everyone = {**gated, **others}
    profiler = lab.attach(*(workload.pid for workload in everyone.values()))
    for workload in gated.values():
        workload.open_gate()
    for workload in gated.values():
        workload.read_truth()
    report = profiler.interrupt()
    return {name: (report.about(workload.pid), workload.truth)
            for name, workload in everyone.items()}


def finding_of(report, kind):
    """The one finding that one cause must give. A busy machine may also starve the workload."""
    findings = [finding for finding in report.findings if finding["kind"] != "cpu_starvation"]
    assert [finding["kind"] for finding in findings] == [kind], report.summaries
    return findings[0]


def check_pool_wait(report, truth):
    # A waiter's own clock also counts its time without a CPU or the GVL, which a busy machine adds.
    delayed = report.waited("cpu") + report.waited("gvl")
    expected = truth["wait_seconds"]
    assert 0.95 - min(delayed / expected, 0.1) <= report.waited("pool") / expected <= 1.05, ACCURACY


def check_exhausted(report, truth, library):
    """Returns the finding."""
    finding = finding_of(report, "pool_exhaustion")
    assert finding["subject"]["kind"] == "pool"
    assert finding["subject"]["name"].startswith(library)
    assert finding["evidence"]["size"] == truth["size"]
    assert str(truth["size"]) in finding["summary"]
    assert finding["waiters"]
    return finding


def check_holder(finding, method, doing):
    assert finding["blame"][0]["function"] == method, finding["blame"]
    assert method in finding["summary"]
    holder = finding["holders"][0]
    assert holder["name"].startswith("borrower-")
    assert any(function.endswith(method) for function in functions(holder)), functions(holder)
    # A look may catch a holder on its way into the wait, or out of it.
    seconds = collections.Counter()
    for holder in finding["holders"]:
        seconds[holder.get("doing")] += holder["seconds"]
    assert seconds.most_common(1)[0][0] == doing, seconds


def check_idle_holders(finding):
    assert {(holder["name"], holder["doing"]) for holder in finding["holders"]} == {
        ("leaker-1", "idle"), ("leaker-2", "idle")}
    assert finding["evidence"]["in_use"] == 2
    assert "idle" in finding["summary"]


def check_stalled(report, truth, name, what, method):
    """Returns the finding."""
    finding = finding_of(report, "stalled_workers")
    assert finding["subject"]["kind"] == "workers"
    assert finding["subject"]["name"].startswith(name)
    assert len({waiter["tid"] for waiter in finding["waiters"]}) == truth["workers"]
    for waiter in finding["waiters"]:
        assert waiter["ongoing"] and waiter["age_seconds"] >= 2
        assert method in functions(waiter)
    (stuck_on,) = finding["evidence"]["stuck_on"]
    assert (stuck_on["what"], stuck_on["threads"]) == (what, truth["workers"])
    if what in ("socket", "http"):
        assert stuck_on["peer"] == truth["peer"]
        assert truth["peer"] in finding["summary"]
    else:
        assert "peer" not in stuck_on
    return finding


def check_suspected(report, truth, name, method):
    """With no client and no cycle, a few seconds prove nothing. The user still gets the peer."""
    assert report.summaries == []
    (reason,) = report.process["unsure_because"]
    assert f"All {truth['workers']} workers of {name}" in reason and method in reason
    return reason


def check_stalled_executor(report, truth, what, method):
    evidence = check_stalled(report, truth, "reports", what, method)["evidence"]
    assert (evidence["workers"], evidence["queued"]) == (truth["workers"], truth["queued"])

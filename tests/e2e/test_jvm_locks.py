"""Contention on Java's locks, and the waits that are none."""
import collections
import json
import re

import pytest

import jdks
import loads
from harness import command_for, output_of, profile, run, waitwho
from rails import check_quiet, kinds
from remeasure import ACCURACY
from report import Report, caused_by, functions

CPUS = loads.HEAVY
LOCKS = "java.util.concurrent.locks."
SUBJECTS = {"": ("monitor", "Convoy$Ledger"), "reentrant": ("lock", LOCKS + "ReentrantLock"),
            "rwlock": ("rwlock", LOCKS + "ReentrantReadWriteLock")}
MOVING = "reentrant garbage -Xmn8m -XX:+UseSerialGC"
CASES = [*SUBJECTS, *(f"{word} calm" for word in SUBJECTS), MOVING, "alone"]
IDLERS = ["java/Idle", "java/Idle trickle", "java/Idle trickle moving -Xmn4m -XX:+UseSerialGC"]
SCRAMBLES = ["java/Scramble", "java/Scramble reentrant", "java/Scramble reentrant fair"]


@pytest.fixture(scope="module")
def convoys(module_lab):
    measured = module_lab.measure_all([*(f"java/Convoy {case}" for case in CASES), *SCRAMBLES,
                                       "java/Bell", "java/Bell calm", "java/Backlog",
                                       "java/Backlog calm"])
    return {name.removeprefix("java/Convoy "): result for name, result in measured.items()}


def contention(report):
    assert kinds(report) <= {"lock_contention", "cpu_starvation"}, report.summaries
    assert len(report.of_kind("lock_contention")) == 1, report.summaries
    return report.costliest("lock_contention")


@pytest.mark.parametrize("case", [*SUBJECTS, MOVING, "alone"])
def test_the_slow_holder_is_blamed(convoys, case):
    report, truth = convoys[case]
    finding = contention(report)
    subject = SUBJECTS.get(case.partition(" ")[0], SUBJECTS[""])
    assert (finding["subject"]["kind"], finding["subject"]["name"]) == subject
    # The workload also counts the time for which it spins, or has no CPU, inside a wait.
    assert report.waited("lock") == pytest.approx(truth["wait_seconds"], rel=0.05, abs=0.2), \
        ACCURACY
    assert caused_by(finding, "slow") > 0.8 * report.waited("lock"), ACCURACY
    assert "Convoy.audit" in functions(finding["holders"][0])
    assert finding["waiters"][0]["name"].startswith("a-quick-and-long-named-clerk-")
    assert "Convoy.post" in functions(finding["waiters"][0])


def test_a_waiter_that_parks_again_waits_once(convoys):
    report, truth = convoys[""]
    assert contention(report)["evidence"]["waits"] == pytest.approx(truth["long_waits"], rel=0.2), \
        ACCURACY


@pytest.mark.parametrize("workload", SCRAMBLES)
def test_waits_in_a_row_are_not_joined(convoys, workload):
    report, truth = convoys[workload]
    findings = report.of_kind("lock_contention") + report.of_kind("long_wait")
    # On a busy machine, the holders' lack of a CPU explains the waiting.
    assert len(findings) == 1 or kinds(report) == {"cpu_starvation"}, report.summaries
    for finding in findings:
        assert finding["evidence"]["longest_wait_seconds"] == pytest.approx(
            truth["longest_seconds"], rel=0.5, abs=0.05), ACCURACY


@pytest.mark.parametrize("word", SUBJECTS)
def test_the_healthy_twin_is_quiet(convoys, word):
    check_quiet(convoys[f"{word} calm"][0])


def test_notified_threads_wait_for_their_notifier(convoys):
    report, truth = convoys["java/Bell"]
    finding = contention(report)
    assert finding["subject"]["name"] == "Bell$Clapper"
    assert report.waited("lock") == pytest.approx(truth["wait_seconds"], rel=0.15), ACCURACY
    assert finding["blame"][0]["function"] == "Bell.ring"
    assert caused_by(finding, "ringer") > 0.8 * report.waited("lock"), ACCURACY
    assert finding["evidence"]["longest_wait_seconds"] < truth["longest_seconds"] + 0.05, ACCURACY


def test_a_notifier_that_lets_go_at_once_is_quiet(convoys):
    check_quiet(convoys["java/Bell calm"][0])


def test_turns_at_a_full_queue_are_contention(convoys):
    finding = contention(convoys["java/Backlog"][0])
    assert finding["subject"]["name"] == "Backlog$Turn"
    assert "consumer is slow" in finding["advice"]


def test_turns_at_an_empty_queue_are_quiet(convoys):
    check_quiet(convoys["java/Backlog calm"][0])


def seconds_of(duration):
    return float(re.fullmatch(r"PT([0-9.]+)S", duration)[1])


@pytest.mark.one_version
def test_blocked_time_agrees_with_jfr(lab, tmp_path):
    settings, recording = tmp_path / "monitors.jfc", tmp_path / "monitors.jfr"
    settings.write_text(
        '<configuration version="2.0"><event name="jdk.JavaMonitorEnter">'
        '<setting name="enabled">true</setting><setting name="threshold">0 ms</setting>'
        '</event></configuration>')
    quiet = "-Xlog:jfr+startup=off" if jdks.SERIES >= 17 else ""
    workload = lab.launch(command_for(
        f"java/Monitors {quiet} -XX:StartFlightRecording=settings={settings},"
        f"filename={recording},dumponexit=true", 3), gated=True)
    while not workload.read_line().startswith("ready "):
        assert workload.process.poll() is None
    profiler = lab.attach(workload.pid, options=["--long-wait", "1m"])
    workload.open_gate()
    findings = profiler.report().of_kind("lock_contention")

    theirs = collections.Counter()
    printed = output_of(run([jdks.JFR, "print", "--json", recording]))
    for event in json.loads(printed)["recording"]["events"]:
        if event["type"] == "jdk.JavaMonitorEnter" and event["values"]["monitorClass"]:
            values = event["values"]
            theirs[values["monitorClass"]["name"]] += seconds_of(values["duration"])
    ours = {finding["subject"]["name"]: sum(waiter["seconds"] for waiter in finding["waiters"])
            for finding in findings}
    assert ours == pytest.approx({name: theirs[name] for name in (
        "Monitors$Catalogue", "Monitors$Basket", "Monitors$Till")}, rel=0.05), ACCURACY


@pytest.fixture(scope="module")
def idlers(module_lab):
    started = module_lab.start_all(IDLERS)
    report = profile(*(workload.pid for workload in started.values()), seconds=4)
    return {name: report.about(workload.pid) for name, workload in started.items()}


@pytest.mark.parametrize("workload", IDLERS)
def test_idle_threads_and_acceptors_are_quiet(idlers, workload):
    report = idlers[workload]
    check_quiet(report)
    # It can take until the sweep at 0.5 s, or the next, to find a follower's leader.
    for thread in report.process["threads"]:
        assert sum(thread["wait_seconds"].get(kind, 0)
                   for kind in ("lock", "gc", "unknown")) < 1.2, thread


def test_a_jvm_is_known_by_its_version_and_its_threads_by_their_names(idlers):
    report = idlers["java/Idle"]
    assert report.process["runtime"] == "jvm"
    assert report.process["runtime_version"] == jdks.VERSION.partition("-")[0]
    assert report.waited("idle", "na\u00efve \u2603 sleeper") > 3
    assert not report.process["limits"]


def test_a_jvm_is_followed_from_its_start(tmp_path):
    output = tmp_path / "report.json"
    output_of(waitwho("profile", "-o", output, "--", *command_for("java/Convoy", 3)))
    report = Report.parse(output.read_text())
    assert report.process["analysis"] == "full" and not report.process["limits"]
    assert contention(report)["subject"]["name"] == "Convoy$Ledger"

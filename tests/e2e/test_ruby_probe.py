"""The rb_mutex_lock probe: where a lock was taken, and how often."""
import subprocess

import pytest

import loads
from harness import RUBY, Lab, command_for, output_of, profile_json, waitwho
from remeasure import ACCURACY
from report import Report, functions

VERSION = subprocess.run([RUBY, "-e", "print RUBY_VERSION"], capture_output=True,
                         text=True).stdout
# Ruby 4.0's Mutex calls a function that is not exported, so only its contended takes are seen.
SEEN = ["monitor"] if VERSION >= "4" else ["mutex", "monitor"]
OPENED = ["Mailer#open_session", "Mailer#deliver"]


def watch(workloads, *options):
    """Maps each to its report and its truth. The probe can be armed before they start."""
    with Lab() as lab:
        started = lab.start_all([f"ruby/takes {words}" for words in workloads], 4, gated=True)
        profiler = lab.attach(*(one.pid for one in started.values()), options=options)
        for one in started.values():
            one.open_gate()
        truths = [one.read_truth() for one in started.values()]
        report = profiler.report()
    return {words: (report.about(one.pid), truth)
            for words, one, truth in zip(workloads, started.values(), truths)}


@pytest.fixture(scope="module")
def by_default():
    return watch(["mutex", "monitor"])


def taken_at(finding):
    return [name for name in functions({"stack": finding["evidence"]["taken_at"]})
            if name.startswith("Mailer")]


@pytest.mark.parametrize("lock", ["mutex", "monitor"])
def test_contention_arms_it_and_it_finds_what_no_holders_stack_shows(by_default, lock):
    report, truth = by_default[lock]
    finding = report.costliest("lock_contention")
    assert "rb_mutex_lock" in report.process["probes"]
    assert "Mailer#open_session" not in functions(finding["holders"][0])
    assert taken_at(finding) == OPENED
    assert finding["evidence"]["acquisitions_per_second"] == pytest.approx(
        truth["acquisitions_per_second"], rel=0.25), ACCURACY


def test_kept_on_it_finds_the_call_that_leaked_a_lock():
    (report, _), = watch([f"leak {SEEN[0]}"], "--mutex-probe", "on").values()
    finding = report.only("orphaned_lock")
    assert taken_at(finding) == OPENED
    source = open(command_for("ruby/takes")[1]).read().splitlines()
    assert any("deliver(nil)" in source[frame["line"] - 1]
               for frame in finding["evidence"]["taken_at"] if frame["file"] == "takes.rb")


@loads.heavy
@pytest.mark.one_version
def test_a_hot_lock_spends_the_budget_and_the_program_runs_on():
    (report, truth), = watch([f"hot {SEEN[0]}"], "--mutex-probe", "on").values()
    assert truth["acquisitions_per_second"] > 0
    assert report.process["analysis"] == "full"


@pytest.mark.one_version
def test_off_leaves_it_out_and_the_finding_as_it_was():
    report = profile_json("--mutex-probe", "off", "--", *command_for("ruby/takes monitor", 3))
    finding = report.costliest("lock_contention")
    assert "rb_mutex_lock" not in report.process["probes"]
    assert not {"taken_at", "acquisitions_per_second"} & finding["evidence"].keys()
    assert finding["blame"][0]["function"] == "Mailer#deliver"


@loads.heavy
@pytest.mark.one_version
def test_a_free_lock_that_is_taken_all_the_time_does_not_hide_the_contended_one():
    (report, _), = watch(["hot monitor"]).values()
    finding = report.costliest("lock_contention")
    assert taken_at(finding) in (OPENED, [])
    assert finding["evidence"]["acquisitions_per_second"] < 1000


def test_a_fiber_scheduler_that_contends_runs_unharmed():
    result = waitwho("profile", "--mutex-probe", "on", "--format", "json", "--",
                     *command_for("ruby/scheduler", 2))
    assert "rounds" in result.stderr
    report = Report.parse(output_of(result))
    assert "rb_mutex_lock" in report.process["probes"]
    assert not report.of_kind("orphaned_lock")

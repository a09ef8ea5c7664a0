"""Each root gets one finding, with a chain that leads there. What has no root gets none."""
import pytest

from harness import output_of, waitwho
from recordings import Run, replay
from report import functions, pids_hit


@pytest.mark.parametrize("run, program", [
    ("build", "make"), ("compression", "xz"), ("sorting", "sort"), ("pinned", "starve")])
def test_work_that_fills_its_cpus_by_itself_is_said_to_be_cpu_bound(run, program):
    report = Run(run).report()
    assert report.summaries == []
    [sentence] = report.data["cpu_bound"]
    assert f"{program} (pid {Run(run).pid})" in sentence
    assert "is CPU-bound" in " ".join(Run(run).render().split())


def test_a_saved_part_of_a_job_is_still_cpu_bound(tmp_path):
    run, part = Run("compressors"), tmp_path / "part.waitwho"
    output_of(waitwho("report", run.path, "--pid", run.report().processes[-1]["pid"], "-o", part))
    assert replay(part).summaries == []
    assert replay(part).data["cpu_bound"]


@pytest.mark.parametrize("run, cause", [("build_limited", "cpu_limit"),
                                        ("build_crowded", "run_queue")])
def test_one_cause_of_starvation_is_one_finding_for_all_that_it_hits(run, cause):
    report = Run(run).report()
    finding = report.only("cpu_starvation")
    assert finding["evidence"]["cause"] == cause
    assert finding["evidence"]["processes"] == len(pids_hit(finding)) >= 8
    assert report.data["cpu_bound"] == []


def test_an_accept_mutex_that_changes_hands_just_after_the_attach_is_no_long_wait():
    report = Run("apache").report()
    assert any(process["wait_seconds"].get("lock") for process in report.processes)
    assert report.data["verdict"] == "healthy"


def test_a_chain_ends_at_the_holder_that_gets_the_blame():
    run = Run("sleepers", "glibc/convoy")
    finding = run.report().only("lock_contention")
    waiter, holder = finding["chain"]
    assert (waiter["tid"], waiter["waits_for"]) == (finding["waiters"][0]["tid"],
                                                    finding["subject"])
    assert (holder["pid"], holder["name"], holder["waits_for"]) == (run.pid, "slow", None)
    assert finding["blame"][0]["function"] in functions(holder)


def test_a_deadlocks_chain_goes_round_its_cycle():
    finding = Run("sleepers", "glibc/deadlock bystanders").report().only("deadlock")
    assert {hop["tid"] for hop in finding["chain"][-2:]} == {
        link["tid"] for link in finding["evidence"]["cycle"]}
    assert all(hop["waits_for"] for hop in finding["chain"])


def test_a_go_lock_that_was_seen_too_seldom_is_no_all_clear():
    process = Run("seldom_seen").report().process
    assert process["verdict"] == "unsure"
    assert "too few of those waits" in process["unsure_because"][0]

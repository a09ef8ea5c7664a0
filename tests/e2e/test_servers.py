"""ActiveRecord's pool, and real servers whose workers wait for an upstream."""
import pytest

import gateways
import loads
from daemon import Daemon
from gateways import WORKERS
from harness import Lab, command_for, pid_list
from pools import (check_exhausted, check_holder, check_idle_holders, check_pool_wait,
                   check_stalled, finding_of, watch_started)
from rails import check_quiet, kinds
from remeasure import ACCURACY

CPUS = loads.HEAVY
FINDINGS = ["pool_exhaustion", "stalled_workers"]


@pytest.fixture(scope="module")
def stalled_puma(module_lab, tmp_path_factory):
    return gateways.puma(module_lab, tmp_path_factory.mktemp("puma")).stall()


@pytest.fixture(scope="module")
def runs(stalled_puma, tmp_path_factory):
    def folder():
        return tmp_path_factory.mktemp("server")

    with Lab() as lab:
        servers = {
            "Puma": stalled_puma,
            "Sidekiq": gateways.stalled_sidekiq(lab, folder()),
            "Jetty": gateways.java(lab, folder(), "JettyGateway").stall(in_reserve=1),
            "Tomcat": gateways.java(lab, folder(), "TomcatGateway").stall(),
            "growing Puma": gateways.puma(lab, folder(), most=2 * WORKERS).block(WORKERS)}
        gated = {name: lab.launch(command_for(f"ruby/record_pool {word}", 3), gated=True)
                 for name, word in (("starved", ""), ("roomy", "roomy"), ("http", "http"))}
        leaks = {word: lab.start(f"ruby/record_pool {word}") for word in ("idle", "ended")}
        for leak in leaks.values():
            leak.read_truth()
        twins = {f"healthy {name}": gateways.java(lab, folder(), f"{name}Gateway").block(1).load()
                 for name in ("Jetty", "Tomcat")}
        twins["healthy Puma"] = gateways.puma(lab, folder()).load()
        return watch_started(lab, gated, {**leaks, **servers, **twins})


@pytest.fixture(scope="module")
def sick(module_lab, stalled_puma):
    """A pid for each of FINDINGS."""
    return [module_lab.start("ruby/pool sleep").pid, stalled_puma.pid]


@pytest.mark.parametrize("name", ["starved", "http"])
def test_pool_wait_is_what_the_workload_timed(runs, name):
    check_pool_wait(*runs[name])


def test_the_holders_method_is_named(runs):
    finding = check_exhausted(*runs["starved"], "ActiveRecord")
    check_holder(finding, "Invoices#settle", "sleep")
    assert "sleep" in finding["summary"]


def test_a_roomy_pool_is_quiet(runs):
    report, _ = runs["roomy"]
    check_quiet(report)
    assert report.waited("pool") < 0.1


def test_a_connection_kept_across_an_http_call(runs):
    finding = check_exhausted(*runs["http"], "ActiveRecord")
    check_holder(finding, "Invoices#charge", "http")
    assert "HTTP call" in finding["summary"]


def test_a_connection_kept_by_a_thread_that_has_ended(runs):
    finding = check_exhausted(*runs["ended"], "ActiveRecord")
    assert (finding["evidence"]["dead_holders"], finding["holders"]) == (2, [])
    assert "ended" in finding["summary"]


def test_a_connection_kept_by_an_idle_thread(runs):
    check_idle_holders(check_exhausted(*runs["idle"], "ActiveRecord"))


@pytest.mark.parametrize("name, method", [
    ("Puma", "Gateway#call"), ("Jetty", "JettyGateway.handle"),
    ("Tomcat", "TomcatGateway.doGet")])
def test_every_worker_waits_for_a_silent_upstream(runs, name, method):
    report, truth = runs[name]
    finding = check_stalled(report, truth, name, "http", method)
    assert finding["subject"]["name"] == name
    assert finding["evidence"]["workers"] in (truth["workers"], WORKERS)


def test_jobs_that_wait_for_it_are_shown_with_the_peer_before_there_is_proof(runs):
    report, truth = runs["Sidekiq"]
    # It is a warning once they have waited for 10 s, which a slow start may take.
    said = (finding_of(report, "stuck_threads")["summary"] if report.of_kind("stuck_threads")
            else " ".join(report.process["unsure_because"]))
    assert truth["peer"] in said and "Upstream.fetch" in said


def test_a_server_that_can_start_more_workers_is_not_stalled(runs):
    assert not runs["growing Puma"][0].of_kind("stalled_workers")


def test_the_healthy_twin_is_quiet(runs):
    check_quiet(runs["healthy Puma"][0])


@pytest.mark.parametrize("name", ["healthy Jetty", "healthy Tomcat"])
def test_one_stuck_request_is_no_stall(runs, name):
    report, _ = runs[name]
    assert report.process["analysis"] == "full"
    # It is a warning once it has waited for 10 s, which a slow start may take.
    assert kinds(report) <= {"cpu_starvation", "stuck_threads"}, report.summaries
    assert all(finding["evidence"]["threads"] == 1 for finding in report.of_kind("stuck_threads"))


def test_waits_inside_a_request_are_not_idle(runs):
    report, _ = runs["healthy Puma"]
    assert report.waited("await") > 0.5, ACCURACY
    assert report.waited("io") > 0.5, ACCURACY


def test_the_daemon_logs_and_counts_both(lab, sick):
    awaiting = lab.start("ruby/executor own_queue")
    daemon = Daemon(lab, "--pid", pid_list([*sick, awaiting.pid]))
    for pid, kind in zip(sick, FINDINGS):
        daemon.wait_for_line(pid=pid, kind=kind, state="open")
    metrics = daemon.wait_for_sweeps(1)
    for kind in FINDINGS:
        assert metrics.total("waitwho_open_findings", finding=kind) >= 1
    for kind in ("pool", "await"):
        assert metrics.total("waitwho_wait_seconds_total", kind=kind) > 0
    assert metrics.total("waitwho_wait_duration_seconds_count", kind="pool") > 0
    metrics.check_with_promtool()

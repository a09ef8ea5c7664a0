"""A report with no finding is `healthy` only if it could have seen trouble."""
import json
import re
import time

import pytest

import cgroups
import loads
from browser import Browser
from daemon import Daemon
from harness import RUBY, Lab, command_for, output_of, pid_list, profile, waitwho, wait_until
from profiles import go_pprof
from report import Report

BLOCKED = ["reply", "child", "pipe", "circle", "retry"]
HEALTHY = [*(f"glibc/blocked {word}"
             for word in ("wake_up", "client", "udp", "event", "vacant", "chatty")),
           "glibc/idle pool", "musl/idle pool loaded", "glibc/followers accept",
           "glibc/followers-static poll", "ruby/idle pool", "ruby/idle condition loaded",
           "java/Workers -Xmx32m busy"]
NODE_TIMER = "console.log('ready', process.pid); setInterval(() => 0, 1000)"
RUBY_EVENT_LOOP = """
require "socket"
listener = TCPServer.new("127.0.0.1", 0)
wake_up, _ = IO.pipe
puts "ready #{$$}"
$stdout.flush
IO.select([wake_up, listener])
"""
RUBY_DEAF_SERVER = """
require "socket"
listener = TCPServer.new("127.0.0.1", 0)
TCPSocket.new("127.0.0.1", listener.addr[1]).close
own_pipe, _ = IO.pipe
puts "ready #{$$}"
$stdout.flush
own_pipe.gets
"""


def reasons(report):
    return " ".join(report.process["unsure_because"])


@pytest.fixture(scope="module")
def node(module_lab):
    return module_lab.launch(["node", "-e", NODE_TIMER]).wait_ready()


@pytest.fixture(scope="module")
@loads.heavy
def runs(node):
    with Lab() as lab:
        started = lab.start_all([*(f"glibc/blocked {word}" for word in BLOCKED), *HEALTHY,
                                 "glibc/blocked deaf", "glibc/idle futex", "glibc/deadlock",
                                 "java/Futures -Xmx32m", "java/Futures -Xmx32m server"])
        started["node"] = node
        started["event loop"] = lab.launch([RUBY, "-e", RUBY_EVENT_LOOP]).wait_ready()
        started["deaf server"] = lab.launch([RUBY, "-e", RUBY_DEAF_SERVER]).wait_ready()
        for word in ("reply", "retry", "deaf"):
            started[f"glibc/blocked {word}"].read_truth()
        time.sleep(1)
        report = profile(*(workload.pid for workload in started.values()))
    assert report.data["verdict"] == "trouble"
    return {name: (report.about(workload.pid), workload.truth)
            for name, workload in started.items()}


@pytest.mark.parametrize("name", [*HEALTHY, "event loop"])
def test_a_healthy_program_is_healthy(runs, name):
    report, _ = runs[name]
    assert report.process["verdict"] == "healthy", (reasons(report), report.summaries)


@pytest.mark.parametrize("word", BLOCKED)
def test_a_thread_that_is_blocked_throughout_is_named_with_its_place(runs, word):
    report, _ = runs[f"glibc/blocked {word}"]
    assert report.process["verdict"] == "unsure"
    assert re.search(r"been blocked for at least .* in (await_it|queue_pop)\b", reasons(report))


@pytest.mark.parametrize("word", ["reply", "retry"])
def test_a_silent_peer_is_named(runs, word):
    report, truth = runs[f"glibc/blocked {word}"]
    assert truth["peer"] in reasons(report)


def test_clients_that_nobody_accepts_are_no_all_clear(runs):
    report, truth = runs["glibc/blocked deaf"]
    assert f"1 client has waited on {truth['peer']}" in reasons(report)


def test_a_read_that_ruby_makes_by_polling_is_no_event_loop(runs):
    because = reasons(runs["deaf server"][0])
    assert "has been blocked" in because and "1 client has waited" in because


def test_a_main_thread_that_awaits_a_future_is_idle_only_in_a_server(runs):
    assert "Futures.main" in reasons(runs["java/Futures -Xmx32m"][0])
    assert runs["java/Futures -Xmx32m server"][0].process["verdict"] == "healthy"


@loads.heavy
def test_a_thread_that_spins_is_no_all_clear(lab):
    report = profile(lab.start("glibc/blocked spin").pid, seconds=2,
                     options=["--ignore", "cpu_starvation"])
    assert "spinning, as in await_it" in reasons(report)


def test_waits_of_an_unknown_kind_are_no_all_clear(runs):
    assert "4 threads" in reasons(runs["glibc/idle futex"][0])


def test_a_runtime_whose_waits_are_not_read_is_named(runs):
    report, _ = runs["node"]
    assert (report.process["verdict"], report.process["analysis"]) == ("unsure", "native")
    assert "It runs JavaScript." in reasons(report)


def test_doctor_promises_no_full_analysis_of_it(node):
    text = output_of(waitwho("doctor", "--pid", node.pid))
    assert "It runs JavaScript" in text and "full analysis" not in text


def test_a_run_that_is_too_short_to_confirm_a_deadlock(lab):
    report = profile(lab.start("glibc/deadlock").pid, seconds=0.1)
    assert report.data["verdict"] == "unsure"
    assert "too short" in reasons(report)


def test_a_run_that_is_too_short_to_confirm_a_leak(lab):
    report = profile(lab.start("ruby/memory strings").pid, seconds=4)
    assert "--duration 20s" in reasons(report), report.summaries


@loads.heavy
def test_every_format_has_the_verdict(lab, node, tmp_path):
    paths = {kind: tmp_path / f"a.{kind}" for kind in ("txt", "json", "html", "trace", "pprof")}
    result = waitwho("profile", "--pid", node.pid, "-d", "1", "--fail-on", "unsure",
                     *(word for path in paths.values() for word in ("-o", path)))
    assert result.returncode == 3, result.stderr
    because = Report.parse(paths["json"].read_text()).data["unsure_because"]
    assert "It runs JavaScript" in because[0]
    text = paths["txt"].read_text()
    assert "Cannot tell" in text and "No contention" not in text
    assert all(reason in " ".join(text.split()) for reason in because)
    assert json.loads(paths["trace"].read_text())["otherData"]["unsure_because"] == because
    assert output_of(go_pprof(paths["pprof"], "-comments")).splitlines() == [
        "verdict: unsure", *(f"unsure_because: {reason}" for reason in because)]
    browser = Browser(lab)
    browser.open_report(paths["html"])
    assert browser.texts(".card.warning p") == because
    assert browser.texts(".card.healthy") == []


def test_folded_stacks_leave_it_to_standard_error(node):
    result = waitwho("profile", "--pid", node.pid, "-d", "1", "--format", "folded",
                     "--fail-on", "warning")
    assert result.returncode == 0
    assert "cannot tell" in result.stderr


def test_fail_on_unsure_passes_what_is_healthy_or_ignored(lab):
    pids = [workload.pid for workload in lab.start_all(["glibc/idle", "glibc/deadlock"]).values()]
    assert "No contention found." in output_of(waitwho(
        "profile", "--pid", pid_list(pids), "-d", "2", "--fail-on", "unsure", "--ignore",
        "deadlock"))


def test_a_run_that_watched_no_process_fails(lab):
    result = waitwho("profile", "--cgroup", lab.enter_context(cgroups.temporary("v2")), "-d", "1")
    assert result.returncode == 1
    assert "Cannot tell" in result.stdout and "no process" in result.stderr


def test_a_daemon_that_has_lost_its_targets_says_so(lab):
    workload = lab.launch(command_for("glibc/blocked flock")).wait_ready()
    daemon = Daemon(lab, "--pid", workload.pid)
    assert daemon.metrics().value("waitwho_watched_processes") == 1
    asked = ["profile", "--daemon", daemon.address, "-d", "1", "--fail-on", "unsure"]
    assert waitwho(*asked).returncode == 3
    lab.kill(workload.process)
    wait_until(lambda: "has exited" in daemon.errors, "the line in the log")
    assert daemon.wait_for_sweeps(4).value("waitwho_watched_processes") == 0
    assert daemon.errors.count("has exited") == 1
    assert json.loads(daemon.body("/overview"))["verdict"] == "unsure"
    assert waitwho(*asked).returncode == 1

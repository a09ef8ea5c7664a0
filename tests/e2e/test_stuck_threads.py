"""stuck_threads: waits that are not for work, a lock or a pool, and that do not end."""
import os
import time

import pytest

import gateways
from daemon import Daemon
from harness import Lab, command_for, output_of, profile, run
from pools import finding_of
from report import functions, names

# The subject's kind, the words for the wait, the method and the number of threads.
STUCK = {
    "glibc/stuck pipe": ("pipe", "writing to a full pipe", "write_log", 4),
    "musl/stuck pipe": ("pipe", "writing to a full pipe", "write_log", 4),
    "ruby/producers dead": ("queue", "room in a full queue", "Mailer#enqueue", 3),
    "java/Producers -Xmx32m dead": ("queue", "room in a full queue", "Producers.enqueue", 3),
}
TIMING_OUT = {"ruby/callers silent": "waiting on a socket to 127.0.0.1:",
              "glibc/stuck connect": "connecting or sending to 127.0.0.1:",
              "java/Producers -Xmx32m timeout": "room in a full queue"}
TWINS = ["glibc/stuck turns", "glibc/stuck drained", "glibc/stuck follower", "ruby/producers slow",
         "java/Producers -Xmx32m slow", "ruby/callers slow", "ruby/callers news",
         "ruby/producers long", "ruby/producers child", "ruby/producers steps"]


@pytest.fixture(scope="module")
def frozen(module_lab, tmp_path_factory):
    """A writer on a small file system of its own, which is then frozen. Gives its folder too."""
    folder = tmp_path_factory.mktemp("frozen")
    image, point = folder / "image", folder / "data"
    point.mkdir()
    output_of(run(["mke2fs", "-q", "-t", "ext4", image, "4M"]))
    output_of(run(["mount", "-o", "loop", image, point]))
    module_lab.callback(run, ["umount", "--lazy", point])
    writer = module_lab.launch(["env", f"STUCK_FILE={point}/log",
                                *command_for("glibc/stuck append")]).wait_ready()
    output_of(run(["fsfreeze", "--freeze", point]))
    module_lab.callback(run, ["fsfreeze", "--unfreeze", point])
    return writer, point


@pytest.fixture(scope="module")
def runs(frozen, tmp_path_factory):
    with Lab() as lab:
        started = {
            "Sidekiq": gateways.stalled_sidekiq(lab, tmp_path_factory.mktemp("jobs"), spare=1),
            "Puma": gateways.puma(lab, tmp_path_factory.mktemp("web")).block(1),
            "retrying": gateways.puma(lab, tmp_path_factory.mktemp("web")).retry(),
            "retrying, full": gateways.puma(lab, tmp_path_factory.mktemp("web")).retry(queued=3),
            "frozen": frozen[0],
            **lab.start_all([*STUCK, *TIMING_OUT, *TWINS, "ruby/producers blocked"])}
        time.sleep(2)
        report = profile(*(workload.pid for workload in started.values()), seconds=10)
        return {name: (report.about(workload.pid), workload.truth)
                for name, workload in started.items()}


@pytest.mark.parametrize("name", STUCK)
def test_a_wait_that_is_never_idle(runs, name):
    kind, words, method, threads = STUCK[name]
    finding = finding_of(runs[name][0], "stuck_threads")
    assert finding["subject"]["kind"] == kind
    assert f"{threads} threads have been stuck" in finding["summary"]
    assert words in finding["summary"] and finding["blame"][0]["function"] == method
    assert all(waiter["ongoing"] and method in functions(waiter) for waiter in finding["waiters"])


@pytest.mark.parametrize("name", TIMING_OUT)
def test_victims_that_time_out_and_come_back(runs, name):
    finding = finding_of(runs[name][0], "stuck_threads")
    assert "kept timing out" in finding["summary"] and TIMING_OUT[name] in finding["summary"]
    assert finding["evidence"]["timeouts"] >= 3


@pytest.mark.parametrize("name", TWINS)
def test_waits_that_end_or_are_for_work_raise_nothing(runs, name):
    assert not runs[name][0].of_kind("stuck_threads"), runs[name][0].summaries


def test_producers_behind_a_consumer_that_may_be_a_timer_earn_no_all_clear(runs):
    assert "full queue" in " ".join(runs["ruby/producers steps"][0].process["unsure_because"])


def test_a_producer_that_waits_for_room_is_not_idle(runs):
    report, _ = runs["ruby/producers dead"]
    assert report.waited("await", "producer-1") > 5 * report.waited("idle", "producer-1")


def test_a_stuck_consumer_is_the_root(runs):
    finding = finding_of(runs["ruby/producers blocked"][0], "stuck_threads")
    assert (finding["subject"]["kind"], names(finding["holders"])) == ("pipe", {"consumer"})
    assert names(finding["waiters"]) == {"consumer", "producer-1", "producer-2", "producer-3"}
    assert [blame["function"] for blame in finding["blame"]] == ["Mailer#deliver"]


def test_an_uninterruptible_wait_has_its_kernel_function_and_its_device(runs, frozen):
    finding = finding_of(runs["frozen"][0], "stuck_threads")
    assert finding["subject"]["kind"] == "disk"
    assert finding["subject"]["name"].startswith("/dev/loop")
    assert f"in write on {frozen[1]}/log, uninterruptibly in the kernel's " in finding["summary"]
    assert f"(ext4 at {frozen[1]})" in finding["summary"]


@pytest.mark.parametrize("name, method", [("Sidekiq", "WebhookJob#perform"),
                                          ("Puma", "Gateway#call")])
def test_not_every_worker_has_to_be_stuck(runs, name, method):
    report, truth = runs[name]
    finding = finding_of(report, "stuck_threads")
    assert finding["subject"] == {"kind": "socket", "name": truth["peer"], "address": None}
    assert len(finding["waiters"]) == truth["workers"]
    assert method in functions(finding["waiters"][0])


def test_workers_in_a_retry_loop_earn_no_all_clear(runs):
    reasons = " ".join(runs["retrying"][0].process["unsure_because"])
    assert "spent the whole run in requests" in reasons and "Gateway#retry_for_ever" in reasons


def test_clients_behind_a_retry_loop_lead_to_its_workers(runs):
    finding = finding_of(runs["retrying, full"][0], "stalled_workers")
    assert "Gateway#retry_for_ever" in finding["summary"]


@pytest.mark.parametrize("name", ["Sidekiq", "Puma"])
def test_a_report_has_the_host_and_the_name_that_people_know(runs, name):
    report, _ = runs[name]
    assert (report.process["title"], report.data["host"]) == (name, os.uname().nodename.lower())


def test_the_daemon_logs_it(lab):
    daemon = Daemon(lab, "--pid", lab.start("glibc/stuck pipe").pid)
    assert daemon.wait_for_line(kind="stuck_threads")["subject"]["kind"] == "pipe"
    daemon.wait_for_sweeps(1)
    assert daemon.metrics().total("waitwho_open_findings", finding="stuck_threads") == 1

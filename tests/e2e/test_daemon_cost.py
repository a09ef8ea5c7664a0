"""What the daemon leaves out to stay cheap, and that its totals do not suffer."""
import time

import pytest

import clients
from daemon import Daemon
from family import Shell
from harness import command_for, pid_list
from remeasure import ACCURACY
from report import Report

THREADS = 2000
WAITED = "waitwho_wait_seconds_total"
SWEPT_AT = "waitwho_last_sweep_timestamp_seconds"


def sleepers_time(metrics):
    return (metrics.total(WAITED, process="sleepers")
            + metrics.total("waitwho_running_seconds_total", process="sleepers"))


def wait_for_backoff(daemon):
    """Returns a scrape of a sweep that added nothing to the sleepers' time."""
    after = daemon.wait_for_sweeps(1)
    for _ in range(40):
        before, after = after, daemon.wait_for_sweeps(1)
        if sleepers_time(after) == sleepers_time(before):
            return after
    pytest.fail("the quiet process was read at every sweep")


def wait_for_reading(daemon):
    before = sleepers_time(daemon.metrics())
    return daemon.wait_for_metrics(lambda now: sleepers_time(now) > before, "a reading")


@pytest.fixture(scope="module")
def node(module_lab):
    sleepers = module_lab.launch(["env", f"SLEEPERS={THREADS}", *command_for("glibc/sleepers")])
    convoy = module_lab.start("glibc/convoy", gated=True)
    # Under a sanitizer, this many threads would pass the usual budget.
    daemon = Daemon(module_lab, "--pid", f"{sleepers.wait_ready().pid},{convoy.pid}",
                    "--cpu-budget", "100%")
    return daemon, sleepers, convoy, wait_for_reading(daemon)


def test_a_quiet_process_is_backed_off_and_keeps_its_gauges(node):
    metrics = wait_for_backoff(node[0])
    assert metrics.value("waitwho_threads", process="sleepers") == THREADS
    assert metrics.value("waitwho_shedding") == 0


def test_it_loses_no_time(node):
    daemon, _, _, first = node
    wait_for_backoff(daemon)
    last = wait_for_reading(daemon)
    seconds = (sleepers_time(last) - sleepers_time(first)) / THREADS
    assert seconds == pytest.approx(last.value(SWEPT_AT) - first.value(SWEPT_AT), abs=0.7), ACCURACY


def test_a_profile_of_it_has_only_its_own_time(node):
    daemon, sleepers, _, _ = node
    wait_for_backoff(daemon)
    report = Report.parse(daemon.body(f"/profile?pid={sleepers.pid}&seconds=1&format=json"))
    assert report.waited("idle") / THREADS == pytest.approx(report.data["duration_seconds"],
                                                            abs=0.3), ACCURACY


def test_trouble_wakes_a_backed_off_process(node):
    daemon, _, convoy, _ = node
    wait_for_backoff(daemon)
    convoy.open_gate()
    assert daemon.wait_for_line(pid=convoy.pid, kind="lock_contention")["holders"]


def test_on_a_large_node_a_hang_is_found_before_the_backoff_runs_out(lab):
    """Nothing is due to be read for 10 s, and all threads are listed only every 15."""
    sleepers = lab.launch(["env", "SLEEPERS=6000", *command_for("glibc/sleepers")]).wait_ready()
    hangs = lab.start_all(["glibc/deadlock later", "go/scenes later", "glibc/followers later"],
                          gated=True)
    server, shell = clients.native(lab, "pool"), Shell(lab)
    pids = [sleepers.pid, server.pid, shell.pid, *(hang.pid for hang in hangs.values())]
    daemon = Daemon(lab, "--pid", pid_list(pids), "--cpu-budget=100%", "--long-wait=300ms")
    wait_for_backoff(daemon)
    daemon.wait_for_sweeps(2)
    began = time.monotonic()
    for hang in hangs.values():
        hang.open_gate()
    server.send(b"h", clients=4)
    newborn = shell.start(command_for("glibc/deadlock"))
    for pid in (newborn, *(hang.pid for hang in hangs.values()), server.pid):
        daemon.wait_for_line(pid=pid)
    assert time.monotonic() - began < 7, ACCURACY


def test_over_its_budget_it_sheds_probes_but_not_findings(lab):
    convoy = lab.start("glibc/convoy")
    frugal, usual = (Daemon(lab, "--pid", convoy.pid, "--cpu-budget", budget)
                     for budget in ("0.0001", " 100 % "))
    frugal.wait_for_line(kind="lock_contention")
    usual.wait_for_metrics(lambda now: now.value("waitwho_close_up_seconds_total"), "a probe")
    metrics = frugal.metrics()
    assert metrics.value("waitwho_shedding") == 1
    assert metrics.value("waitwho_cpu_cost_ratio") > metrics.value("waitwho_cpu_budget_ratio")
    assert metrics.value("waitwho_close_up_seconds_total") == 0
    assert usual.metrics().value("waitwho_cpu_budget_ratio") == 1

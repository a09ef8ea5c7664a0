"""A real Prometheus scrapes a real daemon: the alerts, the dashboard and the runbook's commands.

The tests share one daemon and follow one story, since an alert lasts at least 45 s.
"""
import json
import math
import re
import shlex
import subprocess
import time
from pathlib import Path

import pytest

import loads
from daemon import Daemon
from deployment import RUNBOOK, Prometheus, alert_rules, require
from harness import ROOT, RUBY, TIMEOUT, WAITWHO, command_for, output_of, pid_list, run, wait_until
from remeasure import ACCURACY
from report import CRITICAL, functions, names

CPUS = loads.WAITING
DASHBOARD = json.loads((ROOT / "deploy/grafana/waitwho.json").read_text())
PANELS = {panel["title"]: panel for panel in DASHBOARD["panels"] if panel["type"] != "row"}
FILTERS = {variable["name"]: variable for variable in DASHBOARD["templating"]["list"]
           if variable["type"] == "query"}
# They list faults that a test as root does not have.
FAULT_PANELS = {"Processes not fully read", "Missing probes"}
# Each is a thread of the deadlock, and the function that it is stuck in.
HOLDERS = {"transfer", "audit"}


@pytest.fixture(scope="module")
def workloads(module_lab):
    # The orphan starts on a cue, so that its whole life can fall between two scrapes.
    orphan = ["bash", "-c", 'read && exec "$@"', "bash", *command_for("glibc/orphan exited")]
    return {**module_lab.start_all(["glibc/deadlock", "glibc/convoy", "glibc/idle", "ruby/idle"],
                                   600),
            "glibc/orphan": module_lab.launch(orphan, stdin=subprocess.PIPE)}


@pytest.fixture(scope="module")
def daemon(module_lab, workloads):
    return Daemon(module_lab, "--pid", pid_list(each.pid for each in workloads.values()))


@pytest.fixture(scope="module")
def prometheus(module_lab, daemon, tmp_path_factory):
    prometheus = Prometheus(module_lab, tmp_path_factory.mktemp("prometheus"), daemon.address)
    for finding in ("deadlock", "lock_contention"):
        wait_until(lambda: prometheus.query(f'waitwho_open_findings{{finding="{finding}"}} > 0'),
                   f"a scrape of the {finding}")
    wait_until(lambda: prometheus.query("count_over_time(waitwho_threads[1m]) > 3"), "a history")
    return prometheus


def expand(expression, **chosen):
    """Fills in the variables, as Grafana does."""
    values = {"__rate_interval": "1m", "__range": "1h",
              **{name: variable["allValue"] for name, variable in FILTERS.items()}, **chosen}
    return re.sub(r"\$(\w+)", lambda match: values[match[1]], expression)


def draw(prometheus, target, **chosen):
    """A query's series, each as its labels and its last value. NaN draws nothing."""
    query, now = expand(target["expr"], **chosen), time.time()
    if target.get("instant"):
        series = [(each["metric"], each["value"]) for each in prometheus.query(query)]
    else:
        answer = prometheus.api("query_range", query=query, start=now - 2, end=now, step=1)
        series = [(each["metric"], each["values"][-1]) for each in answer["result"]]
    return [(labels, float(value)) for labels, (_, value) in series if not math.isnan(float(value))]


def panel_data(prometheus, title, **chosen):
    return [series for target in PANELS[title]["targets"]
            for series in draw(prometheus, target, **chosen)]


def runbook_command(containing, daemon):
    """As written, but for the daemon's address and where the binary is."""
    command, = [block for block in re.findall(r"```sh\n(.*?)```", RUNBOOK.read_text(), re.S)
                if containing in block]
    command = re.sub(r"^waitwho", shlex.quote(str(WAITWHO)), command.removeprefix("sudo "))
    return ["bash", "-o", "pipefail", "-c", command.replace("127.0.0.1:19788", daemon.address)]


def test_promtool_finds_the_metrics_clean(daemon):
    require("promtool")
    result = subprocess.run(["promtool", "check", "metrics"], input=daemon.body("/metrics"),
                            capture_output=True, timeout=TIMEOUT)
    assert (result.returncode, result.stdout + result.stderr) == (0, b"")


def test_every_finding_has_an_alert_of_its_severity(daemon):
    kinds = daemon.metrics().label_values("waitwho_open_findings", "finding")
    severities = {kind: rule["labels"]["severity"] for rule in alert_rules().values()
                  for kind in re.findall(r'finding="(\w+)"', rule["expr"])}
    assert severities == {kind: "critical" if kind in CRITICAL else "warning" for kind in kinds}


def test_rules_ask_only_for_series_that_exist(prometheus):
    """promtool's cases make up their series, so they would not notice a renamed one."""
    for rule in alert_rules().values():
        selectors = re.findall(r"\b(?:waitwho_|process_|up\b)\w*(?:\{.*?\})?", rule["expr"])
        assert selectors, rule["expr"]
        for selector in selectors:
            assert prometheus.query(selector), selector


@pytest.mark.parametrize("title", PANELS)
def test_panel_has_data(prometheus, title):
    for target in PANELS[title]["targets"]:
        if title in FAULT_PANELS:
            assert not draw(prometheus, target)
            target = {**target, "expr": re.sub(r"(>|==) 0", ">= 0", target["expr"])}
        assert draw(prometheus, target), target["expr"]


def test_filters_offer_what_is_watched(prometheus, daemon):
    offered = {}
    for name, variable in FILTERS.items():
        selector, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
        series = prometheus.api("series", **{"match[]": expand(selector)})
        assert series, selector
        offered[name] = {labels[label] for labels in series if label in labels}
    assert offered == {"instance": {daemon.address}, "namespace": set(), "pod": set(),
                       "process": {"deadlock", "convoy", "idle", "bash", Path(RUBY).resolve().name}}


def test_dashboard_points_at_the_sick(prometheus):
    assert panel_data(prometheus, "Hangs") == [({}, 1)]
    assert panel_data(prometheus, "Hangs", process="idle") == [({}, 0)]
    assert {("deadlock", "deadlock"), ("convoy", "lock_contention")} <= {
        (labels["process"], labels["finding"])
        for labels, _ in panel_data(prometheus, "Open findings")}
    worst, _ = max(panel_data(prometheus, "Who loses most time"), key=lambda series: series[1])
    assert worst["kind"] == "lock" and worst["process"] in ("deadlock", "convoy")


def test_shares_leave_out_idle_time(prometheus):
    shares = {labels.get("kind", "running"): value
              for labels, value in panel_data(prometheus, "Share of working time")}
    assert "idle" not in shares
    assert sum(shares.values()) == pytest.approx(1, abs=0.05), ACCURACY
    assert max(shares, key=shares.get) == "lock"


@pytest.mark.parametrize("command, expected", [
    ("waitwho findings --daemon", "account_lock"), ("--duration 3s", "account_lock"),
    ("/healthz", "ok"), ("doctor --pid", "deadlock"),
])
def test_runbook_command(prometheus, daemon, workloads, command, expected):
    require("curl")
    env = {"PID": str(workloads["glibc/deadlock"].pid), "no_proxy": "127.0.0.1"}
    assert expected in output_of(run(runbook_command(command, daemon), env=env))


def test_hang_alerts_resolve_and_the_log_keeps_the_holder(prometheus, daemon, workloads):
    deadlock, orphan = workloads["glibc/deadlock"], workloads["glibc/orphan"]
    workloads["glibc/convoy"].process.kill()
    alert, = wait_until(lambda: prometheus.firing("WaitwhoDeadlock"), "the alert")
    assert alert["labels"]["severity"] == "critical"
    assert alert["annotations"]["summary"] == f"deadlock on {daemon.address} has deadlocked"
    assert not prometheus.firing("WaitwhoOrphanedLock")

    # With Prometheus stopped, a second hang opens and closes between two scrapes.
    with prometheus.paused():
        orphan.process.stdin.write(b"\n")
        daemon.wait_for_line(pid=orphan.pid, kind="orphaned_lock")
        orphan.process.kill()
        daemon.wait_for_line(pid=orphan.pid, state="closed")
        daemon.wait_for_sweeps()
    alert, = wait_until(lambda: prometheus.firing("WaitwhoOrphanedLock"), "the second alert")
    assert alert["labels"]["process"] == "orphan"
    assert not prometheus.query(
        'max_over_time(waitwho_open_findings{finding="orphaned_lock"}[10m]) > 0')

    assert prometheus.firing("WaitwhoDeadlock")
    deadlock.process.kill()
    wait_until(lambda: not prometheus.firing("WaitwhoDeadlock"), "the alert to resolve")

    opened, closed = daemon.lines(pid=deadlock.pid, kind="deadlock")
    assert (opened["state"], closed["state"]) == ("open", "closed")
    for line in (opened, closed):
        assert names(line["holders"]) == HOLDERS
        for holder in line["holders"]:
            assert holder["name"] in functions(holder)

    for command in "waitwho findings --daemon", "--since 10m":
        shown = output_of(run(runbook_command(command, daemon), env={"PID": str(deadlock.pid)}))
        assert all(re.search(rf"{name} +deadlock.c:", shown) for name in HOLDERS), shown

    rules = [rule for group in prometheus.api("rules")["groups"] for rule in group["rules"]]
    assert {rule["health"] for rule in rules} == {"ok"}

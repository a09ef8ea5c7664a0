"""The alert rules, the scrape configurations and the systemd unit."""
import json
import os
import re
import shutil
import signal

import pytest

from daemon import Daemon
from deployment import CONFIG, RUNBOOK, alert_rules, read_yaml, require
from harness import BUILD, ROOT, TIMEOUT, WAITWHO, children_of, output_of, run, waitwho
from report import functions

CASES = ROOT / "tests/alerts/cases.yml"
UNIT = ROOT / "deploy/systemd/waitwho.service"
# Any two users but root will do.
DAEMON_USER, WORKLOAD_USER = 65533, 65534


def settings(name):
    return re.findall(rf"^{name}=(.*)", UNIT.read_text(), re.M)


def words(name):
    return set(" ".join(settings(name)).split())


def as_user(user):
    return ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]


def as_the_unit():
    def only(setting):
        return ",".join(["-all", *(f"+{name[4:].lower()}" for name in words(setting))])

    return [*as_user(DAEMON_USER), "--no-new-privs",
            f"--bounding-set={only('CapabilityBoundingSet')}",
            f"--inh-caps={only('AmbientCapabilities')}",
            f"--ambient-caps={only('AmbientCapabilities')}"]


def system_calls(names):
    """Expands systemd's groups."""
    calls = set()
    for name in names:
        if name.startswith("@"):
            listing = output_of(run(["systemd-analyze", "syscall-filter", name]))
            calls |= system_calls(re.findall(r"^ +([@\w-]+)$", listing, re.M))
        else:
            calls.add(name)
    return calls


def allowed_system_calls():
    allowed = system_calls(["@default"])
    for line in settings("SystemCallFilter"):
        calls = system_calls(line.lstrip("~").split())
        allowed = allowed - calls if line.startswith("~") else allowed | calls
    return allowed


@pytest.mark.parametrize("arguments", [["check", "config", CONFIG], ["test", "rules", CASES]],
                         ids=["config", "rules"])
def test_promtool_passes(arguments):
    require("promtool")
    assert "SUCCESS" in output_of(run(["promtool", *arguments]))


def test_every_alert_has_a_runbook_entry():
    assert sorted(re.findall(r"^### (.*)", RUNBOOK.read_text(), re.M)) == sorted(alert_rules())
    for name, rule in alert_rules().items():
        assert rule["annotations"]["runbook_url"] == f"{RUNBOOK.relative_to(ROOT)}#{name.lower()}"


def test_every_alert_has_a_firing_and_a_quiet_case():
    covered = {(check["alertname"], bool(check.get("exp_alerts")))
               for case in read_yaml(CASES)["tests"] for check in case["alert_rule_test"]}
    assert covered == {(name, fires) for name in alert_rules() for fires in (True, False)}


def test_no_figure_on_the_dashboard_is_green_for_lack_of_data():
    """Unless a mapping says otherwise, Grafana gives "No data" the lowest threshold's colour."""
    panels = json.loads((ROOT / "deploy/grafana/waitwho.json").read_text())["panels"]
    colours = set()
    for field in (panel["fieldConfig"]["defaults"] for panel in panels if panel["type"] == "stat"):
        mapped = [each["options"]["result"] for each in field.get("mappings", [])
                  if each["options"].get("match") == "null"]
        colours.add((mapped or field["thresholds"]["steps"])[0]["color"])
    assert colours and "green" not in colours


@pytest.mark.parametrize("name", ["prometheus/prometheus.yml", "pprof/parca.yaml",
                                  "pprof/config.alloy"])
def test_scrapers_use_the_default_address(name):
    address = re.search(r"--listen .*Default: (\S+)\. ", output_of(waitwho("daemon", "--help")))[1]
    assert f'"{address}"' in (ROOT / "deploy" / name).read_text()


def test_pprof_scrapers_ask_for_routes_that_give_profiles(lab):
    job, = read_yaml(ROOT / "deploy/pprof/parca.yaml")["scrape_configs"]
    paths = {profile["path"] for profile in job["profiling_config"]["pprof_config"].values()
             if profile["enabled"]}
    alloy = (ROOT / "deploy/pprof/config.alloy").read_text()
    assert len(paths) == 2 and paths == set(re.findall(r'path += "(.*)"', alloy))
    daemon = Daemon(lab, "--pid", lab.start("glibc/deadlock").pid)
    for path in paths:
        assert daemon.body(path).startswith(b"\x1f\x8b")


def test_daemon_works_within_the_limits_of_the_unit(lab, tmp_path):
    """On another user's process, whose binary a deploy has deleted."""
    require("systemd-analyze", "strace")
    program = shutil.copy(BUILD / "workloads/glibc/deadlock", tmp_path)
    # By descriptor, since that user may not enter the directory.
    with open(program, "rb") as binary:
        workload = lab.launch([*as_user(WORKLOAD_USER), f"/proc/self/fd/{binary.fileno()}", 120],
                              pass_fds=[binary.fileno()]).wait_ready()
    (tmp_path / "deadlock").unlink()
    trace = tmp_path / "trace"
    daemon = Daemon(lab, "--pid", workload.pid,
                    under=["strace", "-f", "-o", trace, *as_the_unit()])

    finding = daemon.wait_for_line(kind="deadlock")
    assert {"transfer", "audit"} <= {name for holder in finding["holders"]
                                     for name in functions(holder)}
    features = daemon.metrics().select("waitwho_feature_available")
    assert features and all(value == 1 for _, value in features), features
    for route in ("/findings", "/debug/pprof/mutex", "/profile?seconds=1"):
        assert daemon.body(route)
    traced, = children_of(daemon.pid)
    os.kill(traced, signal.SIGTERM)
    assert daemon.process.wait(TIMEOUT) == 0

    _, _, own_calls = trace.read_text().partition(f'execve("{WAITWHO}"')
    used = set(re.findall(r"^\d+ +(\w+)\(", own_calls, re.M))
    assert {"bpf", "perf_event_open"} <= used <= allowed_system_calls()
    assert set(re.findall(r"socket\((\w+)", own_calls)) <= words("RestrictAddressFamilies")

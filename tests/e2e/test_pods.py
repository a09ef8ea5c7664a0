"""Processes in pods. tests/cluster has the same on a real kubelet."""
import os
import time

import pytest

import cgroups
from daemon import Daemon
from harness import ROOT, Profiler, output_of, profile_json, run, waitwho
from pods import LAYOUTS, Kubelet
from profiles import parse_pprof
from report import Report

IN_APP = {"namespace": "shop", "pod": "web-0", "container": "app"}
FIELDS = {**IN_APP, "node": "node-1", "container_pid": 1}


@pytest.fixture
def kubelet(lab, tmp_path):
    return Kubelet(lab, tmp_path)


@pytest.mark.parametrize("version", cgroups.HIERARCHIES)
def test_a_pod_is_all_its_containers_and_no_other(lab, tmp_path, version):
    kubelet = Kubelet(lab, tmp_path, version)
    containers = {kubelet.start("glibc/deadlock", f"shop/web-0/{layout}", layout).pid: layout
                  for layout in LAYOUTS}
    for neighbour in ("shop/web-01/app", "bank/web-0/app"):
        kubelet.start("glibc/deadlock", neighbour)
    report = profile_json("--pod", " Shop/web-0 ", "-d", "2s", *kubelet.options)
    assert report.pids == containers.keys()
    for pid, layout in containers.items():
        for entry in (report.about(pid).only("deadlock"), report.about(pid).process):
            assert {**FIELDS, "container": layout}.items() <= entry.items()


def test_a_container_that_starts_during_the_run_joins_it(lab, kubelet):
    first = kubelet.start("glibc/idle pool", "shop/web-0/sidecar")
    profiler = Profiler(lab, ["--pod", "shop/web-0", "-d", "4s", *kubelet.options])
    late = kubelet.start("glibc/idle pool", "shop/web-0/app")
    assert profiler.report().pids == {first.pid, late.pid}


def test_the_plugin_writes_each_output_and_passes_on_notes(lab, kubelet, tmp_path):
    hung = kubelet.start("glibc/deadlock", "shop/web-0/app")
    daemon = Daemon(lab, "--pid", hung.shim, *kubelet.options)
    daemon.wait_for_line(kind="deadlock")
    (tmp_path / "kubectl").write_text(f"""#!/bin/sh
case "$1 $2" in
"get pod") echo shop Running node-1 ;;
"get pods") echo waitwho waitwho-0 19788 True ;;
*) echo "Forwarding from {daemon.address} -> 19788"; exec sleep 60 ;;
esac
""")
    (tmp_path / "kubectl").chmod(0o755)

    def plugin(*arguments):
        return run([ROOT / "deploy/kubectl-waitwho", "shop/web-0", "-d", "300ms", *arguments],
                   env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})

    result = plugin("-o", tmp_path / "a.pprof", "-o", "json", "-o", tmp_path / "a.txt", "-d", "1s")
    Report.parse(output_of(result)).only("deadlock")
    assert parse_pprof(tmp_path / "a.pprof").seconds(kind="lock") > 0
    assert "CRITICAL" in (tmp_path / "a.txt").read_text()
    assert '"1s" replaces "300ms"' in result.stderr

    result = plugin("--fail-on", "warning", "--fail-on", "critical")
    assert result.returncode == 3 and "CRITICAL" in result.stdout
    assert '"critical" replaces "warning"' in result.stderr
    assert plugin("-o", tmp_path / "r.pdf").returncode == 2


def test_the_plugin_asks_each_daemon_about_a_pod_that_is_gone(lab, kubelet, tmp_path):
    hung = kubelet.start("glibc/deadlock", "shop/web-0/app")
    elsewhere, there = (Daemon(lab, "--pid", pid, *kubelet.options)
                        for pid in (lab.start("glibc/idle").pid, hung.shim))
    there.wait_for_line(kind="deadlock")
    lab.kill(hung.process)
    there.wait_for_line(kind="deadlock", state="closed")
    (tmp_path / "kubectl").write_text(f"""#!/bin/sh
case "$*" in
"get pod "*) exit 1 ;;
"config view"*) echo shop ;;
"get pods"*) printf 'waitwho %s 19788 True\\n' first second ;;
*pod/first*) echo "Forwarding from {elsewhere.address} -> 19788"; exec sleep 60 ;;
*) echo "Forwarding from {there.address} -> 19788"; exec sleep 60 ;;
esac
""")
    (tmp_path / "kubectl").chmod(0o755)

    def plugin(pod, since):
        return run([ROOT / "deploy/kubectl-waitwho", pod, "--since", since, "-o", "json"],
                   env={"PATH": f"{tmp_path}:{os.environ['PATH']}", "TZ": "EAST-5:30"})

    for since in "5m", time.strftime("%H:%M", time.gmtime(time.time() + 5.5 * 3600 - 120)):
        Report.parse(output_of(plugin("web-0", since))).only("deadlock")
    result = plugin("web-9", "5m")
    assert result.returncode == 1 and "no process of pod shop/web-9" in result.stderr


def test_the_daemon_names_the_pod_everywhere(lab, kubelet):
    hung = kubelet.start("ruby/hang deadlock mutex", "shop/web-0/app")
    calm = kubelet.start("glibc/idle pool", "shop/web-1/app")
    daemon = Daemon(lab, "--pid", f"{hung.shim},{calm.shim}", "--finding-names=on",
                    *kubelet.options)
    line = daemon.wait_for_line(kind="deadlock")
    assert FIELDS.items() <= line.items()

    metrics = daemon.wait_for_sweeps()
    metrics.check_with_promtool()
    assert metrics.value("waitwho_open_findings", finding="deadlock", **IN_APP) == 1
    assert metrics.total("waitwho_open_findings", pod="web-1") == 0
    assert metrics.value("waitwho_threads", process="unshare", namespace="", pod="") == 2
    (info, _), = metrics.select("waitwho_finding_info", finding="deadlock", **IN_APP)
    assert (info["subject"], info["holder"], info["function"]) == (
        line["subject"]["name"], line["holders"][0]["name"], line["blame"][0]["function"])

    sample = parse_pprof(daemon.body("/debug/pprof/mutex")).select("Bank#audit")[0]
    assert all(sample.labels[f"workload_{name}"] == value for name, value in IN_APP.items())
    folded = daemon.body("/profile?pod=shop/web-0&seconds=1&file=stacks.folded").decode()
    assert folded and all(line.startswith("shop/web-0/app;ruby") for line in folded.splitlines())

    ask = ["profile", "--daemon", daemon.address, "-d", "1s", "--pod"]
    text = " ".join(output_of(waitwho(*ask, "shop/web-0")).split())
    assert f"pid {hung.pid} (1 in container app of pod shop/web-0), " in text
    refusal = waitwho(*ask, "default/web-1")
    assert refusal.returncode == 1 and "It has shop/web-1." in refusal.stderr
    assert daemon.get(f"/profile?pod=shop/web-0&pid={hung.pid}").status == 400
    daemon.stop()


def test_a_name_that_comes_late_is_taken_and_outlasts_its_log(lab, kubelet):
    hung = kubelet.start("glibc/deadlock", "shop/web-0/app", is_named=False)
    daemon = Daemon(lab, "--pid", hung.pid, *kubelet.options)
    assert "pod" not in daemon.wait_for_line(kind="deadlock")
    process = Report.parse(daemon.body("/profile?seconds=0.2&format=json")).process
    assert process["limits"] == [
        f"It is in a pod, but no log in {kubelet.logs} gives the pod's name."]
    hung.name()
    metrics = daemon.wait_for_metrics(
        lambda now: now.total("waitwho_open_findings", **IN_APP), "the pod's name")
    assert "waitwho_finding_info" not in metrics.text
    next(kubelet.logs.iterdir()).unlink()
    lab.kill(hung.process)
    assert FIELDS.items() <= daemon.wait_for_line(state="closed").items()


def test_a_limit_is_seen_from_another_cgroup_namespace(lab):
    limited = lab.enter_context(cgroups.cpu_limit(cores=0.1))
    own = lab.enter_context(cgroups.temporary("v1" if "v1" in cgroups.HIERARCHIES else "v2"))
    workload = lab.start("glibc/starve alone", cgroup=limited)
    result = waitwho("profile", "--pid", workload.pid, "-d", "3s", "--format=json", under=[
        "sh", "-c", 'echo 0 >"$0/cgroup.procs" && exec unshare --cgroup "$@"', own])
    starved = Report.parse(output_of(result)).only("cpu_starvation")
    assert starved["evidence"]["cause"] == "cpu_limit"


@pytest.mark.parametrize("arguments, status, cause", [
    (["--pod", "web-0"], 2, "is not NAMESPACE/NAME"),
    (["--pod", "shop/web-0/app"], 2, "is not NAMESPACE/NAME"),
    (["--pod", "shop/a", "--pod", "shop/b"], 2, "more than one"),
    (["--pod", "shop/a", "--", "true"], 2, "more than one"),
    (["--pod", "shop/a", "--node", "my node"], 2, "not a node's name"),
    (["--pod", "shop/a", "--pod-logs", "/nowhere"], 2, "cannot list /nowhere"),
    (["--pod", "shop/a"], 1, "no such pod on node")])
def test_refusals(tmp_path, arguments, status, cause):
    result = waitwho("profile", *arguments, env={"WAITWHO_POD_LOGS": str(tmp_path)})
    assert (result.returncode, result.stdout) == (status, "") and cause in result.stderr

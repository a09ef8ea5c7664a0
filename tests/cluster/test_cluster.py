"""One `helm install`, a Ruby pod that hangs, and every way to learn of it. Nothing is timed.

The tests share the cluster, and the last ones change it.
"""
import json
import subprocess

import pytest

from bank import Bank
from browser import Browser
from chart import CHART, EVERYTHING, settings, start_prometheus
from cluster import NODE
from harness import ROOT, output_of, pid_list
from report import Report, functions, names
from shop import CALM, CALM_POD, HUNG, LIMITED, DaemonPod, operator_resource

TOKEN = "open-sesame"
IN_APP = {"namespace": "shop", "pod": "web-0", "container": "app"}


@pytest.fixture(scope="module")
def daemon(cluster):
    cluster.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}},
                  operator_resource("PodMonitor"), operator_resource("PrometheusRule"))
    cluster.wait_until(lambda: cluster.answers("get", "serviceaccount/default", "-n", "shop"),
                       "the controllers")
    output_of(cluster.call("helm", "install", "waitwho", CHART, *settings(
        *EVERYTHING, "namespace.name=waitwho", "namespace.create=true", "image.tag=test",
        f"token.value={TOKEN}")))
    cluster.apply(CALM)
    daemon = DaemonPod(cluster)
    cluster.apply(HUNG)
    daemon.wait_for_line(kind="deadlock")
    return daemon


def check_deadlock(finding):
    expected = {**IN_APP, "kind": "deadlock", "node": NODE, "container_pid": 1}
    assert expected.items() <= finding.items()
    assert names(finding["holders"]) == {"transfer", "audit"}
    for holder in finding["holders"]:
        assert f"Bank#{holder['name']}" in functions(holder)


def plugin(cluster, *arguments):
    return cluster.call("kubectl", "waitwho", "--duration=3s", *arguments)


def test_the_log_names_the_pod_and_the_holders(daemon):
    check_deadlock(daemon.wait_for_line(kind="deadlock"))


def test_the_metric_has_the_pods_labels(daemon):
    metrics = daemon.metrics()
    assert [series for series in metrics.select("waitwho_open_findings", finding="deadlock")
            if series[1]] == [({**IN_APP, "process": "ruby", "runtime": "ruby",
                                "finding": "deadlock"}, 1)]
    assert all(works for _, works in metrics.select("waitwho_feature_available"))


def test_the_whole_node_is_read_in_spite_of_apparmor(cluster, daemon):
    def reads_everything():
        """A process that has just started, such as runc, has not been read yet."""
        metrics = daemon.metrics()
        on_node = metrics.label_values("waitwho_processes", "process", pod="")
        return ({"systemd", "kubelet", "containerd", "pause"} <= on_node
                and metrics.total("waitwho_processes", pod=CALM_POD, process="ruby",
                                  analysis="full") == 1
                and metrics.total("waitwho_processes", analysis="unreadable") == 0)

    assert cluster.wait_until(reads_everything, "every process to be read")


def test_an_alert_names_the_pod_the_lock_and_its_holder(cluster, daemon, lab, tmp_path):
    monitor, rule = (cluster.get(f"{kind}/waitwho", "--namespace=waitwho")
                     for kind in ("podmonitor", "prometheusrule"))
    prometheus = start_prometheus(lab, tmp_path, monitor, rule, daemon.pod)
    alert, = cluster.wait_until(lambda: prometheus.firing("WaitwhoDeadlock"), "the alert")
    assert {**IN_APP, "node": NODE, "job": "waitwho"}.items() <= alert["labels"].items()
    assert alert["annotations"]["summary"] == f"ruby on {NODE} (shop/web-0/app) has deadlocked"
    lock = daemon.wait_for_line(kind="deadlock")["subject"]["name"]
    assert alert["annotations"]["culprit"] in [
        f'{lock}, because of thread "{name}" in Bank#{name}' for name in ("transfer", "audit")]
    # The target's labels clash with the workloads', and belong only on waitwho's own series.
    kubelet, = prometheus.query('waitwho_threads{process="kubelet"}')
    assert not IN_APP.keys() & kubelet["metric"].keys()
    assert prometheus.query("waitwho_build_info")[0]["metric"]["pod"] == daemon.name


def test_another_pod_needs_the_token_for_stacks(daemon):
    assert daemon.get("/findings")[0] == 401
    status, body = daemon.get("/findings", {"Authorization": f"Bearer {TOKEN}"})
    assert status == 200
    check_deadlock(json.loads(body)["findings"][0])


def test_the_live_page_works_through_a_port_forward(cluster, daemon, lab):
    forward = lab.spawn(["kubectl", f"--kubeconfig={cluster.kubeconfig}", "port-forward",
                         "--namespace=waitwho", "--address=127.0.0.1", daemon.name, ":19788"],
                        env={"HOME": str(cluster.directory)}, stdout=subprocess.PIPE)
    address = forward.stdout.readline().decode().split()[2]
    browser = Browser(lab)

    def wait_for(selector, text):
        cluster.wait_until(lambda: text in " ".join(browser.texts(selector)), text)

    browser.visit(f"http://{address}/#finding={daemon.wait_for_line(kind='deadlock')['id']}")
    wait_for("#stacks", "Bank#transfer")
    browser.with_text("a", "Report of how it began").click()
    wait_for("h1", "pod shop/web-0")
    browser.visit(f"http://{address}/")
    wait_for("#open", "shop/web-0")
    wait_for("#losses", "At worst")


def test_the_plugin_prints_the_report(cluster, daemon):
    result = plugin(cluster, "web-0", "-n", "shop", "--fail-on", "critical")
    assert result.returncode == 3, result.stderr
    text = " ".join(result.stdout.split())
    assert "(1 in container app of pod shop/web-0): " in text
    assert "CRITICAL Deadlock" in text and "Bank#transfer" in text


def test_the_plugin_saves_the_report_of_that_pod_alone(cluster, daemon, tmp_path):
    assert output_of(plugin(cluster, "shop/web-0", "-o", tmp_path / "report.json")) == ""
    report = Report.parse((tmp_path / "report.json").read_text())
    check_deadlock(report.costliest("deadlock"))
    assert sorted((process["pod"], process["container"]) for process in report.processes) == [
        ("web-0", "app"), ("web-0", "sidecar")]


def test_the_plugin_needs_only_the_rights_in_the_docs(cluster, daemon):
    for namespace, resource, verb in [("shop", "pods", "get"), ("waitwho", "pods", "get,list"),
                                      ("waitwho", "pods/portforward", "create")]:
        name = resource.replace("/", "-")
        cluster.kubectl("create", "role", name, "-n", namespace, f"--resource={resource}",
                        f"--verb={verb}")
        cluster.kubectl("create", "rolebinding", name, "-n", namespace, f"--role={name}",
                        "--user=on-call")
    text = output_of(plugin(cluster, f"pod/{CALM_POD}", "-nshop", "--as=on-call", "-o", "json"))
    report = Report.parse(text)
    assert report.process["pod"] == CALM_POD
    assert [finding for finding in report.findings if finding["kind"] != "cpu_starvation"] == []


@pytest.mark.parametrize("arguments, status, cause", [
    (["web-9", "-n", "shop"], 1, "cannot find pod web-9"),
    (["shop/web-0", "--daemon-namespace=default"], 1, f"no waitwho daemon runs on node {NODE}"),
    (["deploy/web"], 1, "deploy/web is not a pod"),
    (["rs/web", "-n", "shop"], 2, "rs/web is not a pod"),
    (["shop/web-0", "-oyaml"], 2, '"yaml" is not a format'),
    (["shop/web-0", "--format=gif"], 2, '"gif" is not a format')])
def test_the_plugin_says_what_is_wrong(cluster, daemon, arguments, status, cause):
    result = plugin(cluster, *arguments)
    assert (result.returncode, result.stdout) == (status, "") and cause in result.stderr


def test_profile_finds_a_pod_from_inside_another(daemon):
    result = daemon.run("profile", "--pod=shop/web-0", "--duration=5s", "--format=json")
    check_deadlock(Report.parse(output_of(result)).costliest("deadlock"))


def test_a_pods_cpu_limit_is_named_as_the_cause(cluster, daemon):
    cluster.apply(LIMITED)
    cluster.wait_until(lambda: daemon.metrics().total("waitwho_threads", pod="batch",
                                                      process="starve"), "the job")
    report = Report.parse(output_of(plugin(cluster, "shop/batch", "--format=json", "-d", "6s")))
    cluster.kubectl("delete", "pod/batch", "--namespace=shop", "--wait=false")
    assert report.only("cpu_starvation")["evidence"]["cause"] == "cpu_limit"


def test_kubelet_and_containerd_are_healthy(daemon):
    overview = json.loads(daemon.get("/overview", {"Authorization": f"Bearer {TOKEN}"})[1])
    pids = [process["pid"] for process in overview["processes"]
            if process["process"] in ("kubelet", "containerd")]
    report = Report.parse(output_of(daemon.run(
        "profile", "--pid", pid_list(pids), "--ignore=cpu_starvation", "--format=json")))
    assert len(pids) == 2
    for pid in pids:
        process = report.about(pid).process
        assert (process["runtime"], process["verdict"]) == ("go", "healthy"), (
            process["unsure_because"], report.summaries)


def test_nothing_else_on_the_node_raised_an_alarm(daemon):
    """Starvation is real here: two emulated CPUs take turns on one.

    So is a long wait in containerd's shim, which keeps its mutex while runc makes a container.
    """
    alarms = [line for line in daemon.lines() if line["kind"] != "cpu_starvation"
              and not (line["kind"] == "long_wait" and "/runc/task." in line["summary"])]
    assert [(line["kind"], line.get("pod")) for line in alarms] == [("deadlock", "web-0")], [
        (line["process"], line["summary"]) for line in alarms]


@pytest.fixture(scope="module")
def bank(cluster, daemon):
    return Bank(cluster)


@pytest.mark.parametrize("culprit, method, victim", [("rails", "Gateway.charge", "tomcat"),
                                                     ("tomcat", "Upstream.fetch", "rails")])
def test_a_row_lock_is_followed_through_a_service_to_another_pod(
        cluster, daemon, bank, lab, culprit, method, victim):
    """Tomcat has a lock timeout, and Rails has none."""
    backend = bank.keep_row(lab, culprit)
    lab.spawn(["wrk", "-t", 1, "-c", 3, "-d", "10m", "--timeout", "10m", bank.url(victim)])
    line = cluster.wait_until(lambda: [
        line for line in daemon.lines(kind="long_wait", pod=victim)
        if line["subject"]["kind"] == "database_lock"], "the victim's finding")[0]
    assert f"in pod bank/{culprit}" in line["summary"]
    assert (line["holders"][0]["pod"], line["holders"][0]["container_pid"]) == ("db", backend)
    assert daemon.metrics().select("waitwho_finding_info", pod=victim, holder_pod=f"bank/{culprit}")

    report = Report.parse(output_of(plugin(cluster, f"bank/{victim}", "-o", "json", "-d", "8s")))
    blame = report.costliest("long_wait")["blame"]
    assert blame[0]["function"] == method
    assert blame[0]["seconds"] > 0.9 * sum(entry["seconds"] for entry in blame)


def test_after_an_upgrade_without_sys_admin_a_hang_is_still_the_same(cluster, daemon):
    first = daemon.wait_for_line(kind="deadlock")
    output_of(cluster.call("helm", "upgrade", "waitwho", CHART, "--reset-then-reuse-values",
                           "--set=sysAdmin=false"))
    weaker = DaemonPod(cluster, successor_of=daemon.name)
    again = weaker.wait_for_line(kind="deadlock")
    check_deadlock(again)
    assert again["id"] == first["id"]
    # Debian's kernel.perf_event_paranoid is 3.
    assert weaker.metrics().value("waitwho_feature_available", feature="tick") == 0


def test_the_plugin_reports_on_a_pod_that_went_before_the_upgrade(cluster, daemon):
    assert not cluster.answers("get", "pod/batch", "--namespace=shop")
    report = Report.parse(output_of(cluster.call("kubectl", "waitwho", "shop/batch", "--since=1h",
                                                 "-o", "json")))
    assert {process["name"] for process in report.processes} >= {"starve"}


def test_the_api_server_accepts_the_manifest(cluster, daemon):
    result = cluster.call("kubectl", "apply", "--dry-run=server", "--validate=strict", "--filename",
                          ROOT / "deploy/kubernetes/waitwho.yaml")
    assert "daemonset.apps/waitwho" in output_of(result)

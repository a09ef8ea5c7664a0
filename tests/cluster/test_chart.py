"""The chart, the manifest and the image, with no cluster."""
import json
import re
import tarfile

import pytest

from chart import CHART, EVERYTHING, render, settings, template
from cluster import WORK, call
from deployment import RULES, read_yaml
from harness import ROOT, output_of, waitwho

CAPABILITIES = {"BPF", "PERFMON", "SYS_PTRACE", "DAC_READ_SEARCH", "CHECKPOINT_RESTORE"}


def pod_of(*values, options=()):
    return render(*values, options=options)["DaemonSet"]["spec"]["template"]


def container_of(*values, options=()):
    container, = pod_of(*values, options=options)["spec"]["containers"]
    return container


@pytest.mark.parametrize("values", [[], [*EVERYTHING, "token.value=s3cret"]])
def test_helm_finds_no_fault(values):
    assert "0 chart(s) failed" in output_of(call("helm", "lint", "--strict", CHART,
                                                 *settings(*values)))


def test_the_manifest_is_up_to_date(tmp_path):
    output_of(call("env", "MAKEFLAGS=", "make", "-C", ROOT, "manifest",
                   f"MANIFEST={tmp_path / 'fresh'}"))
    assert (tmp_path / "fresh").read_text() == (ROOT / "deploy/kubernetes/waitwho.yaml").read_text()


def test_the_chart_is_for_this_version():
    version = output_of(waitwho("--version")).split()[1]
    assert container_of()["image"].endswith(f":{version}")


def test_by_default_it_needs_no_operator_and_has_few_rights():
    assert render().keys() == {"DaemonSet", "PriorityClass"}
    pod = pod_of()["spec"]
    assert pod["hostPID"] and not pod["automountServiceAccountToken"] and "hostNetwork" not in pod
    security = container_of()["securityContext"]
    assert security["readOnlyRootFilesystem"] and not security["privileged"]
    assert security["capabilities"]["drop"] == ["ALL"]
    assert set(security["capabilities"]["add"]) == {*CAPABILITIES, "SYS_ADMIN"}
    assert [mount["name"] for mount in container_of()["volumeMounts"]
            if not mount.get("readOnly")] == ["history"]


@pytest.mark.parametrize("values, volume", [
    ([], "hostPath"), (["history.hostPath="], "emptyDir"), (["history=null"], "emptyDir")])
def test_the_history_is_on_the_node_unless_it_has_no_path(values, volume):
    history, = (each for each in pod_of(*values)["spec"]["volumes"] if each["name"] == "history")
    assert volume in history
    assert any(word.startswith("--state-dir=/var/lib/waitwho/")
               for word in container_of(*values)["args"])


def test_one_value_drops_sys_admin():
    weaker = container_of("sysAdmin=false")["securityContext"]
    assert set(weaker["capabilities"]["add"]) == CAPABILITIES


def test_apparmor_is_an_annotation_before_it_was_a_field():
    key = "container.apparmor.security.beta.kubernetes.io/waitwho"
    old, new = (pod_of(options=[f"--kube-version={version}"])
                for version in ("1.29.9-eks-1", "1.30.0-gke.1"))
    assert old["metadata"]["annotations"][key] == "unconfined"
    assert "appArmorProfile" not in old["spec"]["containers"][0]["securityContext"]
    assert key not in new["metadata"]["annotations"]
    assert new["spec"]["containers"][0]["securityContext"]["appArmorProfile"] == {
        "type": "Unconfined"}


def test_values_work_as_people_type_them(tmp_path):
    (tmp_path / "values.yaml").write_text(
        "mutexProbe: off\ncacheLines: no\nlongWait: 2.5\nimage: {tag: 20261226}\n"
        "ignore: ['long_wait:Cache$$Lambda$1: @lock']\npodLabels: {tier: 20250101}\n"
        "podAnnotations: {prometheus.io/scrape: true, linkerd.io/inject: enabled}\n"
        "updateStrategy: {type: OnDelete}\npriority: 1000000\n")
    objects = render(options=["--values", tmp_path / "values.yaml"])
    pod = objects["DaemonSet"]["spec"]["template"]
    container, = pod["spec"]["containers"]
    assert container["image"].endswith(":20261226")
    assert {"--mutex-probe=false", "--cache-lines=false", "--long-wait=2.5",
            "--ignore=long_wait:Cache$$$$Lambda$1: @lock"} <= set(container["args"])
    assert pod["metadata"]["labels"]["tier"] == "20250101"
    assert {"prometheus.io/scrape": "true", "linkerd.io/inject": "enabled"}.items() <= (
        pod["metadata"]["annotations"].items())
    assert objects["DaemonSet"]["spec"]["updateStrategy"] == {"type": "OnDelete"}
    assert objects["PriorityClass"]["value"] == 1000000


@pytest.mark.parametrize("values, cause", [
    (["sysadmin=false"], "sysadmin"), (["mutexProbe=maybe"], "mutexProbe"), (["port=80"], "port"),
    (["longWait=soon"], "longWait"), (["podMonitor.enable=true"], "enable"),
    (["image.repository=host:5000/waitwho:0.2.0"], "repository"),
    (["appArmorProfile.type=Localhost"], "localhostProfile"),
    (["token.value=a", "token.existingSecret=b"], "give one")])
def test_a_wrong_value_is_refused_by_name(values, cause):
    result = template(*values)
    assert result.returncode != 0 and cause in result.stderr


def test_a_registry_may_have_a_port():
    assert container_of("image.repository=host:5000/a/b")["image"].startswith("host:5000/a/b:")


def test_helm_never_deletes_the_namespace():
    namespace = render("namespace.create=true")["Namespace"]
    assert namespace["metadata"]["annotations"] == {"helm.sh/resource-policy": "keep"}


def test_every_value_is_in_the_schema_and_the_docs():
    names = read_yaml(CHART / "values.yaml").keys()
    assert names <= json.loads((CHART / "values.schema.json").read_text())["properties"].keys()
    assert names <= set(re.findall(r"`(\w+)[.`]", (ROOT / "docs/reference/chart.md").read_text()))


def test_own_secret_and_priority_class_replace_the_charts():
    objects = render("token.existingSecret=mine", "token.key=bearer", "priorityClassName=agents")
    assert objects.keys() == {"DaemonSet"}
    pod = objects["DaemonSet"]["spec"]["template"]["spec"]
    assert pod["priorityClassName"] == "agents"
    assert pod["volumes"][-1]["secret"]["secretName"] == "mine"
    assert pod["volumes"][-1]["secret"]["items"] == [{"key": "bearer", "path": "token"}]


def test_the_rules_and_the_dashboard_are_the_shipped_ones():
    objects = render(*EVERYTHING)
    assert objects["PrometheusRule"]["spec"] == read_yaml(RULES)
    assert json.loads(objects["ConfigMap"]["data"]["waitwho.json"]) == json.loads(
        (ROOT / "deploy/grafana/waitwho.json").read_text())


def test_runbook_links_can_be_made_whole():
    rule = render(*EVERYTHING, "prometheusRule.runbookBaseUrl=https://wiki.example/waitwho/")
    links = [alert["annotations"]["runbook_url"]
             for group in rule["PrometheusRule"]["spec"]["groups"]
             for alert in group["rules"] if "alert" in alert]
    assert links and all(link.startswith("https://wiki.example/waitwho/docs/runbook.md#")
                         for link in links)


def test_a_packaged_chart_stands_alone(tmp_path):
    output_of(call("helm", "package", CHART, "--destination", tmp_path))
    package, = tmp_path.glob("*.tgz")
    assert "WaitwhoDeadlock" in output_of(call("helm", "template", package, *settings(*EVERYTHING)))


@pytest.mark.parametrize("name, architecture", [("images/waitwho", "amd64"),
                                                ("waitwho-arm64", "arm64")])
def test_the_image_has_only_the_static_file_and_its_records(name, architecture):
    with tarfile.open(WORK / f"{name}.tar") as image:
        manifest, = json.load(image.extractfile("manifest.json"))
        assert json.load(image.extractfile(manifest["Config"]))["architecture"] == architecture
        layer, = manifest["Layers"]
        with tarfile.open(fileobj=image.extractfile(layer)) as root:
            files = {member.name: root.extractfile(member).read()
                     for member in root if member.isfile()}
    assert set(files) == {"usr/bin/waitwho", "usr/share/doc/waitwho/copyright", "etc/os-release",
                          "var/lib/dpkg/status"}
    built = WORK.parent / "portable" / architecture
    assert files["usr/bin/waitwho"] == (built / "waitwho").read_bytes()
    assert b"Source: glibc\n" in files["var/lib/dpkg/status"]

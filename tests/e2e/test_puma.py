"""A real Puma cluster under wrk: the demo's."""
import re
import socket
import subprocess
import time

import pytest

import loads
from harness import DEMO, WAITWHO, WORKLOADS, children_of, output_of, profile, run, wait_until
from report import names

CONFIG = WORKLOADS / "puma/puma.rb"
WORKERS = 2


class Cluster:
    def __init__(self, lab, log):
        self.lab = lab
        with log.open("w") as output:
            self.master = lab.spawn(["puma", "--config", CONFIG], stdout=output).pid
        wait_until(lambda: log.read_text().count(" booted ") == WORKERS, "Puma's workers")
        self.url = re.search(r"http://127\.0\.0\.1:\d+", log.read_text()).group()
        self.workers = set(children_of(self.master))

    def load(self, path, *options):
        self.lab.spawn(["wrk", "--threads", 1, "--duration", "60s", *options, self.url + path],
                       stdout=subprocess.DEVNULL)
        time.sleep(0.5)


@pytest.fixture
def cluster(lab, tmp_path):
    return Cluster(lab, tmp_path / "puma.log")


@loads.alone
def test_the_hog_is_named_through_the_masters_pid(cluster):
    cluster.load("/order", "--connections", 12)
    report = profile(cluster.master, seconds=5)

    assert report.pids == {cluster.master, *cluster.workers}
    assert {process["analysis"] for process in report.processes} == {"full"}
    assert {finding["kind"] for finding in report.findings} <= {"gvl_contention", "cpu_starvation"}
    finding = report.costliest("gvl_contention")
    assert finding["pid"] in cluster.workers
    assert finding["blame"][0]["function"] == "Report#build"
    assert finding["blame"][0]["file"] == "report.rb"
    assert finding["holders"][0]["name"].startswith("puma srv tp")
    assert any(name.startswith("puma srv tp") for name in names(finding["waiters"]))


@loads.heavy
def test_healthy_twin(cluster):
    cluster.load("/product", "--connections", 2)
    report = profile(cluster.master)
    assert report.pids == {cluster.master, *cluster.workers}
    assert {process["analysis"] for process in report.processes} == {"full"}
    # Only a busy machine can cause starvation here.
    assert [line for line in report.summaries if not line.startswith("cpu_starvation")] == []


@loads.alone
def test_the_demo_names_the_hog_and_the_rows_keeper_and_cleans_up():
    result = run([DEMO, WAITWHO])
    lines = output_of(result).splitlines()
    assert "GVL" in result.stdout
    assert any("Report#build" in line for line in lines[:15]), result.stdout
    assert max(map(len, lines)) <= 100
    assert len(lines) <= 100
    text = " ".join(result.stdout.split())
    assert "on a row lock in postgres" in text and "in Gateway.charge (gateway.rb:12)" in text

    for port in map(int, re.findall(r"http://127\.0\.0\.1:(\d+)", result.stderr)):
        with socket.socket() as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            # This fails while any worker still listens.
            probe.bind(("127.0.0.1", port))

"""The files in deploy/, and Debian's Prometheus running on them."""
import http.client
import json
import secrets
import shutil
import signal
import socket
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlencode

import pytest
import yaml

from harness import ROOT, TIMEOUT, wait_until

CONFIG = ROOT / "deploy/prometheus/prometheus.yml"
RULES = ROOT / "deploy/prometheus/alerts.yml"
RUNBOOK = ROOT / "docs/runbook.md"


def require(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is missing: run `sudo make deps`")


def read_yaml(path):
    return yaml.safe_load(path.read_text())


def alert_rules():
    return {rule["alert"]: rule for group in read_yaml(RULES)["groups"]
            for rule in group["rules"] if "alert" in rule}


def free_port():
    """One that the kernel will not give to a neighbour before the caller binds it."""
    first_ephemeral = int(Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split()[0])
    while True:
        with suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", 1024 + secrets.randbelow(first_ephemeral - 1024)))
            return probe.getsockname()[1]


class Prometheus:
    """Runs the shipped configuration and rules, changed only in the target and the intervals.

    `job` replaces settings of the scrape, and `rules` the whole rule file.
    """

    def __init__(self, lab, directory, target=None, job=(), rules=None):
        require("prometheus")
        config, rules = read_yaml(CONFIG), rules or read_yaml(RULES)
        scrape, = config["scrape_configs"]
        scrape.update({"static_configs": [{"targets": [target]}], "scrape_interval": "1s",
                       **dict(job)})
        for group in rules["groups"]:
            group["interval"] = "1s"
        (directory / CONFIG.name).write_text(yaml.safe_dump(config))
        (directory / RULES.name).write_text(yaml.safe_dump(rules))
        self.address = f"127.0.0.1:{free_port()}"
        self.log = directory / "prometheus.log"
        self.process = lab.spawn(
            ["prometheus", f"--config.file={directory / CONFIG.name}",
             f"--storage.tsdb.path={directory / 'data'}", f"--web.listen-address={self.address}"],
            stderr=lab.enter_context(self.log.open("wb")))
        wait_until(self.is_ready, "Prometheus to start")
        wait_until(lambda: self.query("up == 1"), "the first scrape")

    def get(self, path):
        assert self.process.poll() is None, self.log.read_text()
        with closing(http.client.HTTPConnection(self.address, timeout=TIMEOUT)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read()

    def is_ready(self):
        with suppress(ConnectionError):
            return self.get("/-/ready")[0] == 200

    def api(self, path, **parameters):
        status, body = self.get(f"/api/v1/{path}?{urlencode(parameters)}")
        assert status == 200, (parameters, body)
        return json.loads(body)["data"]

    def query(self, expression):
        return self.api("query", query=expression)["result"]

    def firing(self, name):
        return [alert for alert in self.api("alerts")["alerts"]
                if alert["state"] == "firing" and alert["labels"]["alertname"] == name]

    @contextmanager
    def paused(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

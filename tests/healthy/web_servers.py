"""The programs whose client speaks HTTP."""
import re
import shutil
from urllib.parse import urlencode

import yaml

import jetty_shop
from deployment import free_port
from harness import JAVA
from program import APPS, AS_NOBODY, OUTPUT, WebServer
from rails import Server, Site


class Puma(WebServer):
    runtime = "ruby"
    path = "/products/1"
    rate = 12

    def start(self, directory):
        site = Site(self.lab, directory)
        self.pid, self.url = site.pid, site.url


class Jetty(WebServer):
    runtime = "jvm"
    path = "/remote"
    rate = 20

    def start(self, directory):
        shop = jetty_shop.Jetty(self.lab)
        self.pid, self.url = shop.pid, shop.url


class App(WebServer):
    """One of apps/, which prints its URL."""

    def start(self, directory):
        log = directory / "errors.log"
        with log.open("w") as errors:
            app = self.lab.launch(self.command(), cwd=directory, stderr=errors)
        ready = re.fullmatch(r"ready (\S+)\n", app.read_line())
        assert ready, log.read_text()
        self.pid, self.url = app.pid, ready[1]


class Tomcat(App):
    runtime = "jvm"
    connections = 8

    def command(self):
        classpath = (OUTPUT / "tomcat/classpath").read_text().strip()
        return [JAVA, "-Xmx256m", "-cp", classpath, "Catalogue"]


class Node(App):
    analysis = "native"

    def command(self):
        return ["/usr/bin/node", APPS / "files.js"]


class PythonPool(App):
    analysis = "native"

    def command(self):
        return ["/usr/bin/python3", APPS / "pool.py"]


class RustWorkers(App):
    analysis = "native"

    def command(self):
        return [OUTPUT / "workers"]


class Nginx(WebServer):
    forks = True
    connections = 8
    rate = 100

    def start(self, directory):
        address = f"127.0.0.1:{free_port()}"
        shutil.chown(directory, "nobody")
        shutil.copy(APPS / "nginx.conf", directory)
        (directory / "listen.conf").write_text(f"listen {address};\n")
        command = [*AS_NOBODY, "/usr/sbin/nginx", "-e", "stderr", "-p", directory,
                   "-c", "nginx.conf"]
        self.pid = Server(self.lab, directory, command, "start worker process ").pid
        self.url = f"http://{address}"


class Prometheus(WebServer):
    analysis = "native"
    """It scrapes itself, so it has work of its own while it is idle."""

    path = "/api/v1/query?" + urlencode(
        {"query": "sum by (le) (rate(prometheus_http_request_duration_seconds_bucket[1m]))"})
    connections = 2
    rate = 10

    def start(self, directory):
        address = f"127.0.0.1:{free_port()}"
        (directory / "prometheus.yml").write_text(yaml.safe_dump({"scrape_configs": [
            {"job_name": "self", "scrape_interval": "1s",
             "static_configs": [{"targets": [address]}]}]}))
        command = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data",
                   f"--web.listen-address={address}"]
        self.pid = Server(self.lab, directory, command, "ready to receive web requests").pid
        self.url = f"http://{address}"

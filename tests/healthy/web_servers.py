"""The programs whose client speaks HTTP."""
import re
import shutil
import subprocess
from urllib.parse import urlencode

import yaml

import jetty_shop
import python_servers
from deployment import free_port
from harness import JAVA, children_of, command_for, wait_until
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
    runtime = "python"

    def command(self):
        return ["/usr/bin/python3", APPS / "pool.py"]


class Gunicorn(WebServer):
    runtime = "python"
    forks = True
    path = "/quick"
    rate = 20

    def start(self, directory):
        server = python_servers.gunicorn(self.lab, directory)
        self.pid, self.url = server.pid, f"http://{server.address}"


class Uvicorn(WebServer):
    runtime = "python"
    path = "/thread/quick"
    rate = 20

    def start(self, directory):
        server = python_servers.uvicorn(self.lab, directory)
        self.pid, self.url = server.pid, f"http://{server.address}"


class RustWorkers(App):
    runtime = "rust"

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
    """It scrapes itself, so it has work of its own while it is idle."""

    runtime = "go"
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


class Etcd(WebServer):
    """Each request is a write, through its gateway to its own gRPC server."""

    runtime = "go"
    path = "/v3/kv/put"
    options = ["-m", "POST", "-d", '{"key": "cHJpY2U=", "value": "NDI="}']

    def start(self, directory):
        self.url, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        command = ["etcd", "--listen-client-urls", self.url, "--advertise-client-urls", self.url,
                   "--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer,
                   "--initial-cluster", f"default={peer}"]
        self.pid = Server(self.lab, directory, command, "serving insecure client requests").pid


class GoServer(App):
    runtime = "go"
    connections = 8
    rate = 80

    def command(self):
        return command_for("go/scenes server", 86400)


class Netty(App):
    runtime = "jvm"

    def start(self, directory):
        super().start(directory)
        # Its first requests load classes on the event loops, which really does block them.
        self.call(["hey", "-n", 2 * self.connections, "-c", self.connections, self.url])

    def command(self):
        classpath = (OUTPUT / "netty/classpath").read_text().strip()
        return [JAVA, "-Xmx128m", "-cp", classpath, "Prices"]


class Apache(WebServer):
    forks = True
    path = "/BSD"
    processes = 2

    def start(self, directory):
        address = f"127.0.0.1:{free_port()}"
        shutil.chown(directory, "nobody")
        shutil.copy(APPS / "httpd.conf", directory)
        command = [*AS_NOBODY, "/usr/sbin/apache2", "-d", directory, "-f", "httpd.conf",
                   "-C", f"Listen {address}", "-DFOREGROUND"]
        server = Server(self.lab, directory, command, "")
        self.pid, self.url = server.pid, f"http://{address}"
        wait_until(lambda: server.has_logged("") and len(children_of(self.pid)) == self.processes,
                   "Apache to fork")


class Unicorn(WebServer):
    runtime = "ruby"
    forks = True
    rate = 20

    def start(self, directory):
        address = f"127.0.0.1:{free_port()}"
        (directory / "unicorn.rb").write_text("worker_processes 2\n")
        server = Server(self.lab, directory, ["unicorn", "--listen", address, "--env", "none",
                                              "--config-file", "unicorn.rb", APPS / "catalogue.ru"],
                        "worker=0 ready")
        wait_until(lambda: server.has_logged("worker=1 ready"), "Unicorn's other worker")
        self.pid, self.url = server.pid, f"http://{address}"


class LongPolls(WebServer):
    """Half of its threads stay in long polls, idle or loaded, and it has idle keep-alives."""

    runtime = "ruby"
    # A long poll looks like any slow call inside a request.
    may_be_unsure = True
    rate = 12
    polls = 8

    def start(self, directory):
        address = f"127.0.0.1:{free_port()}"
        threads = 2 * self.polls
        command = ["puma", "--bind", f"tcp://{address}", "--threads", f"{threads}:{threads}",
                   APPS / "news.ru"]
        self.pid = Server(self.lab, directory, command, "Use Ctrl-C to stop").pid
        self.url = f"http://{address}"
        self.lab.spawn(["hey", "-z", "24h", "-t", 0, "-c", self.polls, f"{self.url}/poll"],
                       stdout=subprocess.DEVNULL)
        self.lab.spawn(["hey", "-z", "24h", "-c", 4, "-q", 0.1, self.url],
                       stdout=subprocess.DEVNULL)

    def load(self, seconds):
        self.call(["curl", "--silent", "--fail", "--noproxy", "*", f"{self.url}/publish"])
        return super().load(seconds)

"""Starts the servers in tests/workloads/gateway, each with an upstream of its own."""
import http.server
import re
import socket
import subprocess
import threading
import time

from harness import BUILD, JAVA, WORKLOADS, wait_until
from rails import Server
from sidekiq import Redis

APPS = WORKLOADS / "gateway"
WORKERS = 4


class Reply(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        if self.path == "/silent":
            self.server.closing.wait()
            return
        time.sleep(0.02)
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nok")


class Upstream(http.server.ThreadingHTTPServer):
    """Never answers /silent, and answers the rest after 20 ms."""

    def __init__(self, lab):
        super().__init__(("127.0.0.1", 0), Reply)
        self.paths = []
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        lab.enter_context(self)
        lab.callback(self.closing.set)
        lab.callback(self.shutdown)

    def handle_error(self, request, client_address):
        """A server that is killed leaves its calls half made."""


class Gateway(Server):
    def __init__(self, lab, directory, command, ready="Listening on", **env):
        self.lab = lab
        self.upstream = Upstream(lab)
        super().__init__(lab, directory, command, ready,
                         UPSTREAM_PORT=str(self.upstream.server_port), **env)

    @property
    def truth(self):
        return {"workers": self.stuck, "peer": f"127.0.0.1:{self.upstream.server_port}"}

    @property
    def port(self):
        return int(wait_until(lambda: re.search(r"http://127\.0\.0\.1:(\d+)\n",
                                                self.log.read_text()), "the address")[1])

    @property
    def stuck(self):
        return self.upstream.paths.count("/silent")

    def send(self, path):
        client = self.lab.enter_context(socket.create_connection(("127.0.0.1", self.port)))
        client.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())

    def retry(self, queued=0):
        """Puts each of Puma's workers in a loop of short sleeps."""
        for count in range(1, WORKERS + 1):
            self.send("/retry")
            wait_until(lambda: self.upstream.paths.count("/retrying") >= count, "a retry loop")
        for _ in range(queued):
            self.send("/retry")
        return self

    def block(self, workers):
        for count in range(1, workers + 1):
            self.send("/silent")
            wait_until(lambda: self.stuck >= count, "a request to reach the upstream")
        return self

    def stall(self, in_reserve=0):
        """Jetty may keep a thread in reserve for its selector, however many requests queue."""
        self.block(WORKERS - in_reserve)
        for _ in range(3):
            self.send("/silent")
        return self

    def load(self):
        """Returns once the first requests, which load code and start threads, are over."""
        self.lab.spawn(["wrk", "--threads", 1, "--duration", "60s", "--connections", 2,
                        f"http://127.0.0.1:{self.port}/quick"], stdout=subprocess.DEVNULL)
        wait_until(lambda: self.upstream.paths.count("/quick") > 10, "the server to answer")
        return self


def puma(lab, directory, most=WORKERS):
    return Gateway(lab, directory, ["puma", "--bind", "tcp://127.0.0.1:0", "--threads", f"0:{most}",
                                    "--environment", "production", APPS / "config.ru"])


def java(lab, directory, main, under=(), **env):
    classpath = (BUILD / "workloads/gateway/classpath").read_text().strip()
    # The log is named after the command, which therefore cannot be a path.
    (directory / "java").symlink_to(JAVA)
    return Gateway(lab, directory, [*under, "./java", "-Xmx64m", "-XX:TieredStopAtLevel=1",
                                    "-cp", classpath, main], **env)


def stalled_sidekiq(lab, directory, spare=0):
    redis = Redis(lab, directory)
    redis.push("WebhookJob", WORKERS if spare else WORKERS + 2)
    sidekiq = Gateway(lab, directory, ["sidekiq", "--concurrency", WORKERS + spare, "--require",
                                       APPS / "jobs.rb"],
                      "ready for jobs", REDIS_URL=f"redis://127.0.0.1:{redis.port}")
    wait_until(lambda: sidekiq.stuck == WORKERS, "every worker to block")
    return sidekiq

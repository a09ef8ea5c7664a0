"""Starts the applications in tests/workloads/python_servers, on Debian's Python and packages."""
import subprocess
import urllib.request

from clients import Served
from deployment import free_port
from gateways import Upstream
from harness import TIMEOUT, WORKLOADS, children_of, wait_until
from rails import Server
from sidekiq import Redis

APPS = WORKLOADS / "python_servers"
ENV = {"PYTHONPATH": str(APPS), "PYTHONDONTWRITEBYTECODE": "1"}


def environment(lab):
    return {**ENV, "UPSTREAM_PORT": str(Upstream(lab).server_port)}


def serve(lab, directory, command, ready, port):
    """Returns once it has answered, and so has loaded its code."""
    server = Server(lab, directory, command, ready, **environment(lab))
    urllib.request.urlopen(f"http://127.0.0.1:{port}/quick", timeout=TIMEOUT).close()
    return Served(lab, server.pid, f"127.0.0.1:{port}")


def gunicorn(lab, directory, threads=4):
    port = free_port()
    return serve(lab, directory, ["gunicorn", "--bind", f"127.0.0.1:{port}", "--timeout", 300,
                                  "--threads", threads, "django_shop"], "Booting worker", port)


def uwsgi(lab, directory):
    port = free_port()
    return serve(lab, directory, ["uwsgi-core", "--plugin", "python3", "--master", "--threads", 2,
                                  "--http-socket", f"127.0.0.1:{port}", "--disable-logging",
                                  "--module", "django_shop"], "spawned uWSGI worker", port)


def uvicorn(lab, directory):
    port = free_port()
    return serve(lab, directory, ["uvicorn", "--port", port, "--no-access-log",
                                  "fastapi_shop:application"], "Uvicorn running", port)


class Celery(Server):
    def __init__(self, lab, directory, *options):
        self.lab, self.redis = lab, Redis(lab, directory)
        self.env = {**environment(lab), "BROKER": f"redis://127.0.0.1:{self.redis.port}",
                    "C_FORCE_ROOT": "1"}
        # The log is named after the command, which therefore cannot be a path.
        super().__init__(lab, directory, [
            "env", "/usr/bin/python3", "-m", "celery", "--app", "celery_shop", "worker",
            "--concurrency", 2, "--loglevel", "info", "--without-mingle", *options], " ready.",
            **self.env)

    def queue(self, *jobs):
        """Twenty a second. Returns the process that does so."""
        return self.lab.spawn(["/usr/bin/python3", APPS / "celery_shop.py", *jobs], env=self.env,
                              stderr=subprocess.DEVNULL)

    def start(self, *jobs):
        self.queue(*jobs)
        wait_until(lambda: self.log.read_text().count("] received") >= min(len(jobs), 4),
                   "Celery to take the jobs")
        return self

    def done(self):
        return self.log.read_text().count("] succeeded")


def family(server):
    return [server.pid, *children_of(server.pid)]

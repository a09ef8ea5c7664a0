"""The databases and the job queue, each with a client of its own."""
import contextlib
import re
import secrets
import shutil
import signal
import socket
from pathlib import Path

import sidekiq
from deployment import free_port
from harness import RUBY, TIMEOUT, wait_until
from program import APPS, AS_NOBODY, Cache, Load, Program
from rails import Server


def number_after(label, text):
    match = re.search(rf"{label}\s*(\d+)", text)
    assert match, f"no {label!r} in {text}"
    return int(match[1])


class PostgreSQL(Program):
    analysis = "native"
    forks = True
    rate = 50

    def start(self, directory):
        servers = sorted(Path("/usr/lib/postgresql").glob("*/bin/postgres"))
        assert servers, "PostgreSQL is missing: run `sudo deploy/install-deps.sh healthy`"
        self.bin = servers[-1].parent
        self.env = {"PGHOST": "127.0.0.1", "PGPORT": str(free_port()), "PGUSER": "nobody",
                    "PGDATABASE": "postgres", "PGPASSWORD": secrets.token_hex(), "LC_ALL": "C"}
        self.create_cluster(directory)
        command = [*AS_NOBODY, self.bin / "postgres", "-D", "data", "-h", "127.0.0.1", "-k", ""]
        server = Server(self.lab, directory, command, "ready to accept connections", **self.env)
        self.lab.callback(self.shut_down, server.process)
        self.pid = server.pid
        self.call([self.bin / "pgbench", "--initialize"], env=self.env)

    def create_cluster(self, directory):
        password = directory / "password"
        password.touch(0o600)
        password.write_text(self.env["PGPASSWORD"])
        for path in (directory, password):
            shutil.chown(path, "nobody")
        self.call([*AS_NOBODY, self.bin / "initdb", "--no-sync", "--auth", "scram-sha-256",
                   "--pwfile", password, "data"], env=self.env, cwd=directory)

    @staticmethod
    def shut_down(process):
        """SIGKILL would leave its shared memory behind."""
        process.send_signal(signal.SIGQUIT)
        process.wait(TIMEOUT)

    def load(self, seconds):
        summary = self.call([self.bin / "pgbench", "--client", 4, "--rate", self.rate,
                             "--time", seconds], seconds, env=self.env)
        return Load(self.rate * seconds, number_after("actually processed:", summary))


class Redis(Cache):
    def start(self, directory):
        server = sidekiq.Redis(self.lab, directory)
        self.pid, self.port = server.pid, server.port

    def burst(self):
        self.call(["redis-benchmark", "-p", self.port, "-q", "-c", 8, "-t", "set,get",
                   "-r", 10000, "-n", self.reads_per_burst])

    def reads(self):
        stats = self.call(["redis-cli", "-p", self.port, "info", "stats"])
        return number_after("keyspace_hits:", stats) + number_after("keyspace_misses:", stats)


class Memcached(Cache):
    threads = 4

    def start(self, directory):
        port = free_port()
        self.servers = f"--servers=127.0.0.1:{port}"
        server = Server(self.lab, directory,
                        [*AS_NOBODY, "memcached", "--listen", "127.0.0.1", "--port", port], "")
        self.pid = server.pid
        # It logs nothing as it starts.
        wait_until(lambda: server.has_logged("") and self.accepts(port), "memcached to listen")

    @staticmethod
    def accepts(port):
        with contextlib.suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
            return True

    def burst(self):
        self.call(["memcslap", self.servers, "--test=get", f"--concurrency={self.threads}",
                   f"--execute-number={self.reads_per_burst // self.threads}"])

    def reads(self):
        return number_after("cmd_get:", self.call(["memcstat", self.servers]))


class Sidekiq(Program):
    runtime = "ruby"
    job = "CheckStockJob"
    rate = 15

    def start(self, directory):
        redis = sidekiq.Redis(self.lab, directory)
        self.env = {"REDIS_URL": f"redis://127.0.0.1:{redis.port}"}
        self.server = Server(self.lab, directory, ["sidekiq", "--require", APPS / "jobs.rb"],
                             "ready for jobs", **self.env)
        self.pid = self.server.pid

    def done(self):
        return len(re.findall(rf"class={self.job} .* done$", self.server.log.read_text(), re.M))

    def load(self, seconds):
        before = self.done()
        self.call([RUBY, APPS / "enqueue.rb", self.job, self.rate, seconds], seconds, env=self.env)
        return Load(self.rate * seconds, self.done() - before)

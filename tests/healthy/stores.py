"""The databases and the job queue, each with a client of its own."""
import contextlib
import re
import secrets
import shutil
import signal
import socket
import time
from pathlib import Path

import python_servers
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


class Celery(Program):
    runtime = "python"
    forks = True
    rate = 15

    def start(self, directory):
        self.server = python_servers.Celery(self.lab, directory)
        self.pid = self.server.pid

    def load(self, seconds):
        before = self.server.done()
        self.server.queue(*["quick"] * self.rate * seconds).wait()
        return Load(self.rate * seconds, self.server.done() - before)


class LongJobs(Program):
    """Every worker of a Sidekiq is in one job for the whole of a load."""

    runtime = "ruby"
    # Slow jobs and a stall look alike.
    may_be_unsure = True
    steps = [1, 4, 20]

    def start(self, directory):
        self.redis = sidekiq.Redis(self.lab, directory)
        command = ["sidekiq", "--concurrency", len(self.steps), "--require", APPS / "exports.rb"]
        self.server = Server(self.lab, directory, command, "ready for jobs",
                             REDIS_URL=f"redis://127.0.0.1:{self.redis.port}")
        self.pid = self.server.pid

    def done(self):
        return len(re.findall("class=ExportJob .* done$", self.server.log.read_text(), re.M))

    def load(self, seconds):
        before = self.done()
        for step in self.steps:
            self.redis.push("ExportJob", 1, [seconds - 1, min(step, seconds - 1)])
        time.sleep(seconds - 1)
        wait_until(lambda: self.done() == before + len(self.steps), "the long jobs to end")
        return Load(len(self.steps), self.done() - before)


class MariaDB(Cache):
    """It has no users, and so listens only on a Unix socket, in a folder that is closed."""

    analysis = "native"
    clients = 4

    def start(self, directory):
        directory.chmod(0o700)
        shutil.chown(directory, "nobody")
        self.options = ["--no-defaults", f"--socket={directory}/socket"]
        command = [*AS_NOBODY, "/usr/sbin/mariadbd", *self.options, f"--datadir={directory}",
                   "--skip-networking", "--skip-grant-tables", "--innodb-log-file-size=8M"]
        self.pid = Server(self.lab, directory, command, "ready for connections").pid
        self.query("create database shop; use shop; create table stock (id int primary key, "
                   "count int); insert into stock select seq, 5 from seq_1_to_1000")

    def query(self, text):
        return self.call(["mariadb", *self.options, "--batch", "--execute", text])

    def burst(self):
        self.call(["mariadb-slap", *self.options, "--create-schema=shop", "--no-drop",
                   f"--concurrency={self.clients}", f"--number-of-queries={self.reads_per_burst}",
                   "--query=select sum(count) from stock where id < 100"])
        self.query("update shop.stock set count = count + 1 where id < 10")

    def reads(self):
        return number_after("Com_select", self.query("show global status like 'Com_select'"))

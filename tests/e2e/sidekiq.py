"""Starts Sidekiq on Redis, with the Rails application loaded."""
import json
import secrets
import shutil

from deployment import free_port
from harness import output_of, run, wait_until
from rails import APP, Server


class Redis(Server):
    def __init__(self, lab, directory):
        # One binary is both, and goes by its name. The server's own package would start a service.
        (directory / "redis-server").symlink_to(shutil.which("redis-check-rdb"))
        self.port = free_port()
        super().__init__(lab, directory, ["./redis-server", "--bind", "127.0.0.1", "--port",
                                          self.port, "--save", ""], "Ready to accept connections")

    def push(self, job, count, arguments=(1,)):
        payloads = [json.dumps({"class": job, "args": arguments, "queue": "default", "retry": False,
                                "jid": secrets.token_hex(12)}) for _ in range(count)]
        output_of(run(["redis-cli", "-p", self.port, "lpush", "queue:default", *payloads]))


class Sidekiq(Server):
    def __init__(self, lab, directory):
        self.redis = Redis(lab, directory)
        super().__init__(lab, directory, ["sidekiq", "--require", APP / "jobs.rb"],
                         "ready for jobs", REDIS_URL=f"redis://127.0.0.1:{self.redis.port}")

    def done(self, job):
        return sum(f"class={job} " in line and line.endswith("done")
                   for line in self.log.read_text().splitlines())

    def load(self, job, count):
        """Returns once the first jobs, which load code and connect, are over."""
        self.redis.push(job, count)
        wait_until(lambda: self.done(job) >= 5 * count, f"Sidekiq to run {job}")

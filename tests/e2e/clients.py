"""Servers that are judged by their sockets, and their clients."""
import contextlib
import os
import socket
import threading

from deployment import free_port
from harness import TIMEOUT, WORKLOADS, children_of, command_for, wait_until
from rails import Server
from sidekiq import Redis

APPS = WORKLOADS / "servers"


class Served:
    """A server's processes, and its address as waitwho writes it."""

    def __init__(self, lab, pid, address):
        self.lab, self.pid, self.address = lab, pid, address

    def open(self):
        if self.address[0] in "@/":
            client = socket.socket(socket.AF_UNIX)
            client.connect(self.address.replace("@", "\0"))
            return client
        host, _, port = self.address.rpartition(":")
        return socket.create_connection((host.strip("[]"), int(port)), TIMEOUT)

    def send(self, request, clients=1):
        """Returns their connections, which stay open."""
        connections = [self.lab.enter_context(self.open()) for _ in range(clients)]
        for connection in connections:
            connection.sendall(request)
        return connections

    def ask(self, request, clients=1):
        """The same, once each has had an answer."""
        connections = self.send(request, clients)
        assert all(connection.recv(4096) for connection in connections)
        return connections

    def keep_sending(self, send, clients=1):
        """Each client calls `send` again and again, until the server or the lab has gone."""
        def repeat():
            with contextlib.suppress(OSError):
                while True:
                    send()

        for _ in range(clients):
            threading.Thread(target=repeat, daemon=True).start()

    def load(self, request, clients):
        def ask_once():
            with self.open() as connection:
                connection.sendall(request)
                connection.recv(1)

        self.keep_sending(ask_once, clients)

    def findings(self, report):
        """Only a busy machine can cause starvation here."""
        pids = {self.pid, *children_of(self.pid)}
        return [finding for finding in report.findings
                if finding["pid"] in pids and finding["kind"] != "cpu_starvation"]


def native(lab, words, under=()):
    """Starts tests/workloads/server.c."""
    server = lab.launch([*under, *command_for(f"glibc/server {words}")]).wait_ready()
    return Served(lab, server.pid, server.read_truth()["address"])


def java(lab):
    server = lab.start("java/OneAtATime -Xmx32m")
    return Served(lab, server.pid, server.read_truth()["address"])


def in_own_network(lab, words, request, clients):
    """The server and its clients are in a network namespace of theirs, as in a pod."""
    server = native(lab, words, under=["unshare", "--net", "sh", "-c",
                                       'ip link set lo up && exec "$@"', "-"])
    host, port = server.address.split(":")
    script = (f"for _ in $(seq {clients}); do exec {{client}}<>/dev/tcp/{host}/{port}; "
              f"printf {request} >&$client; done; echo ready $$; exec sleep 300")
    lab.launch(["nsenter", f"--net=/proc/{server.pid}/ns/net", "bash", "-c", script]).wait_ready()
    return server


def unicorn(lab, directory, workers):
    (directory / "unicorn.rb").write_text(f"worker_processes {workers}\ntimeout 300\n")
    path = f"{directory}/socket"
    server = Server(lab, directory, ["unicorn", "--listen", path, "--env", "none", "--config-file",
                                     "unicorn.rb", APPS / "orders.ru"], "master process ready")
    wait_until(lambda: all(server.has_logged(f"worker={number} ready")
                           for number in range(workers)), "Unicorn's workers")
    return Served(lab, server.pid, path)


def gunicorn(lab, directory, *options):
    address = f"127.0.0.1:{free_port()}"
    server = Server(lab, directory, ["gunicorn", "--bind", address, "--timeout", 300, *options,
                                     "--pythonpath", APPS, "orders"], "Booting worker",
                    PYTHONDONTWRITEBYTECODE="1")
    return Served(lab, server.pid, address)


def node(lab, directory):
    port = free_port()
    server = Server(lab, directory, ["node", APPS / "orders.js", port], "listening")
    return Served(lab, server.pid, f"127.0.0.1:{port}")


def redis(lab, directory):
    """By default it would answer BUSY after 5 s of a script, and so keep nobody waiting."""
    server = Redis(lab, directory)
    served = Served(lab, server.pid, f"127.0.0.1:{server.port}")
    served.ask(b"CONFIG SET busy-reply-threshold 0\r\n")
    os.setpriority(os.PRIO_PROCESS, server.pid, 10)
    return served


def get(path):
    return f"GET {path} HTTP/1.1\r\nHost: shop\r\n\r\n".encode()

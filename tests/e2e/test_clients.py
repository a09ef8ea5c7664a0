"""Servers of any kind, whose sockets show that clients wait; and their healthy twins."""
import contextlib
import os
import signal
import time

import pytest

import clients
import loads
from clients import get, native
from daemon import Daemon
from harness import Lab, children_of, command_for, cpu_seconds, pid_list, profile, wait_until
from report import functions

CPUS = loads.HEAVY
WAITING = 5
PROCESSES, THREADS = 3, 2
# The rules are in multiples of it. This halves the time that they need.
OPTIONS = ["--long-wait", "500ms"]
SECONDS = 7


def stalled(server, hang, workers, request=b"."):
    server.send(hang, workers)
    server.send(request, WAITING)
    return server


def stalled_loop(server, hang, request, has_begun=lambda: True):
    """Its clients have had answers before, so nobody is in the listener's queue."""
    connections = server.ask(request, WAITING)
    server.send(hang)
    wait_until(has_begun, "the request that hangs")
    for connection in connections:
        connection.sendall(request)
    return server


def is_reading_pipe(pid):
    with open(f"/proc/{pid}/wchan") as wchan:
        return "pipe" in wchan.read()


def stalled_native_loop(lab, words):
    server = native(lab, words)
    return stalled_loop(server, b"h", b".", lambda: is_reading_pipe(server.pid))


def saturated(server, count):
    server.load(b"s", count)
    return server


def parked(server):
    """Idle keep-alives, long polls, and more requests behind those."""
    server.ask(b".", WAITING)
    server.send(b"p", WAITING)
    server.send(b"p..", WAITING)
    for connection in server.ask(b".", WAITING):
        connection.sendall(b"p.")
    return server


def pushed_back(server):
    for connection in server.send(b"p", WAITING):
        connection.setblocking(False)
        with contextlib.suppress(BlockingIOError):
            while True:
                connection.send(bytes(1 << 16))
    return server


def streamed_to(server):
    connection, = server.send(b".")
    server.keep_sending(lambda: (time.sleep(0.3), connection.sendall(b".")))
    return server


def stopped(server):
    server.ask(b".")
    os.kill(server.pid, signal.SIGSTOP)
    return stalled(server, b"", 0)


def hung_at_second_request(server):
    """Its client gives up, too."""
    connection, = server.ask(b".")
    time.sleep(0.05)
    connection.sendall(b"h")
    connection.close()
    return server


def loaded(server):
    def ask():
        server.open().close()
        time.sleep(0.02)

    server.keep_sending(ask, 2 * PROCESSES)
    return server


SICK = {
    "prefork": lambda lab: stalled(native(lab, "prefork"), b"h", PROCESSES),
    "ipv6": lambda lab: stalled(native(lab, "prefork ipv6"), b"h", PROCESSES),
    "unix": lambda lab: stalled(native(lab, "prefork unix"), b"h", PROCESSES),
    "pod": lambda lab: clients.in_own_network(lab, "prefork", "h", PROCESSES + WAITING),
    "pool": lambda lab: stalled(native(lab, "pool"), b"h", THREADS),
    "loop": lambda lab: stalled_native_loop(lab, "loop"),
    "unix loop": lambda lab: stalled_native_loop(lab, "loop unix"),
}
SLOW = {
    "slow prefork": lambda lab: saturated(native(lab, "prefork"), 24),
    "slow unix": lambda lab: saturated(native(lab, "prefork unix"), 24),
    "slow pool": lambda lab: saturated(native(lab, "pool"), 16),
}
HEALTHY = {
    "parked loop": lambda lab: parked(native(lab, "loop")),
    "parked unix loop": lambda lab: parked(native(lab, "loop unix")),
    "parked threads": lambda lab: parked(native(lab, "threads")),
    "back-pressure": lambda lab: pushed_back(native(lab, "loop")),
    "unix back-pressure": lambda lab: pushed_back(native(lab, "loop unix")),
    "batches": lambda lab: streamed_to(native(lab, "batches")),
    "loaded": lambda lab: loaded(native(lab, "prefork")),
    "enough workers": lambda lab: saturated(native(lab, "prefork"), PROCESSES),
}
UNSURE = {
    "starting": lambda lab: stalled(native(lab, "starting"), b"", 0),
    "held": lambda lab: stalled(native(lab, "held"), b"", 0),
    "stopped": lambda lab: stopped(native(lab, "loop")),
    "unanswered": lambda lab: stalled(native(lab, "threads"), b"f", 2, b""),
    "unanswered later": lambda lab: hung_at_second_request(native(lab, "threads")),
}


def real_servers(lab, folder):
    node, redis = clients.node(lab, folder()), clients.redis(lab, folder())
    servers = {
        "Unicorn": stalled(clients.unicorn(lab, folder(), 2), get("/hang"), 2, get("/")),
        "gunicorn": stalled(clients.gunicorn(lab, folder()), get("/hang"), 1, get("/")),
        "Java": stalled(clients.java(lab), b"h", 1),
        "Node": stalled_loop(node, get("/hang"), get("/"), lambda: children_of(node.pid)),
    }
    script = b'EVAL "while true do end" 0\r\n'
    servers["Redis"] = stalled_loop(redis, script, b"PING\r\n", lambda: is_running(redis.pid))
    return servers


def is_running(pid):
    before = cpu_seconds(pid)
    time.sleep(0.1)
    return cpu_seconds(pid) > before + 0.02


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """The servers by name, and what concerns each in one report. All began before the attach."""
    with Lab() as lab:
        servers = real_servers(lab, lambda: tmp_path_factory.mktemp("server"))
        servers.update({name: start(lab)
                        for name, start in {**SICK, **SLOW, **HEALTHY, **UNSURE}.items()})
        servers["deadlock"] = stalled(native(lab, "pool"), b"d", THREADS)
        servers["silent clients"] = stalled(native(lab, "prefork"), b"", PROCESSES)
        report = profile(*(server.pid for server in servers.values()), seconds=SECONDS,
                         options=OPTIONS)
        return {name: (server, server.findings(report), report.about(server.pid).process)
                for name, server in servers.items()}


def only(run, name, kind):
    server, findings, process = run[name]
    assert [finding["kind"] for finding in findings] == [kind], (findings, process)
    assert findings[0]["evidence"]["listener"] == server.address
    return findings[0]


@pytest.mark.parametrize("name", SICK)
def test_a_stall_is_one_finding_with_its_clients_and_its_workers(run, name):
    finding = only(run, name, "stalled_workers")
    workers = 1 if "loop" in name else THREADS if name == "pool" else PROCESSES
    assert finding["evidence"]["waiting_clients"] == WAITING
    assert f"{WAITING} clients wait on" in finding["summary"]
    assert len(finding["waiters"]) == finding["evidence"]["workers"] == workers
    assert all("ask_upstream" in functions(worker) for worker in finding["waiters"])


@pytest.mark.parametrize("name", ["prefork", "pod", "pool", "loop"])
def test_tcp_dates_a_wait_from_before_the_run(run, name):
    assert only(run, name, "stalled_workers")["evidence"]["client_wait_seconds"] > SECONDS


@pytest.mark.parametrize("name, workers, place", [
    ("Unicorn", 2, "ask_warehouse"), ("Node", 1, "SyncProcessRunner"), ("Redis", 1, "lua"),
    ("Java", 1, "OneAtATime.serve")])
def test_real_servers_that_hang(run, name, workers, place):
    finding = only(run, name, "stalled_workers")
    assert finding["evidence"]["waiting_clients"] == WAITING
    assert len(finding["waiters"]) == workers
    assert all(place in " ".join(functions(worker)) for worker in finding["waiters"])


@pytest.mark.parametrize("name", ["deadlock", "gunicorn"])
def test_a_lock_that_stalls_the_workers_gets_the_finding_and_the_count(run, name):
    assert only(run, name, "deadlock")["evidence"]["waiting_clients"] == WAITING


def test_clients_that_keep_the_workers_are_not_blamed_on_a_peer(run):
    finding = only(run, "silent clients", "stalled_workers")
    assert "waiting for their clients" in finding["summary"] and "idle timeout" in finding["advice"]


@pytest.mark.parametrize("name", SLOW)
def test_a_server_that_answers_late_is_saturated(run, name):
    finding = only(run, name, "saturated_workers")
    # Seven rounds of its workers are queued.
    assert finding["evidence"]["client_wait_seconds"] > 1
    assert any("render_page" in functions(worker) for worker in finding["waiters"])


@pytest.mark.parametrize("name", [*HEALTHY, *UNSURE])
def test_the_healthy_twin_raises_nothing(run, name):
    assert [finding["summary"] for finding in run[name][1]] == []


@pytest.mark.parametrize("name", ["parked loop", "parked threads", "back-pressure", "batches",
                                  "loaded", "enough workers"])
def test_clients_that_await_no_answer_are_no_doubt_either(run, name):
    assert not any("client" in reason for reason in run[name][2]["unsure_because"])


@pytest.mark.parametrize("name, reason", [
    ("starting", "has not been seen to accept"), ("held", "has not been seen to accept"),
    ("stopped", "It is stopped"), ("unanswered", "has had no answer"),
    ("unanswered later", "has had no answer")])
def test_a_server_that_may_not_be_meant_to_answer_is_no_all_clear(run, name, reason):
    assert reason in " ".join(run[name][2]["unsure_because"])


def test_the_daemon_wakes_a_quiet_process_whose_clients_begin_to_wait(lab):
    """Only with many threads to watch does it back off, and only from a process of some age."""
    crowd = lab.launch(["env", "SLEEPERS=1500", *command_for("glibc/sleepers")]).wait_ready()
    hung, slow = native(lab, "prefork"), native(lab, "pool")
    hung.send(b"h", PROCESSES)
    daemon = Daemon(lab, "--pid", pid_list([crowd.pid, hung.pid, slow.pid]), *OPTIONS)
    saturated(slow, 16)
    daemon.wait_for_line(kind="saturated_workers", pid=slow.pid, state="open")
    daemon.wait_for_sweeps(7)
    assert daemon.lines(kind="stalled_workers") == []
    hung.send(b".", WAITING)
    finding = daemon.wait_for_line(kind="stalled_workers", state="open")
    assert finding["evidence"]["waiting_clients"] == WAITING
    metrics = daemon.wait_for_sweeps(1)
    for kind in ("stalled_workers", "saturated_workers"):
        assert metrics.total("waitwho_open_findings", finding=kind) >= 1
        assert len(daemon.lines(kind=kind)) == 1

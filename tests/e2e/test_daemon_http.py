"""The daemon's routes, who may use them, and clients that behave badly."""
import contextlib
import ctypes
import fcntl
import http.client
import os
import select
import re
import socket
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from daemon import Daemon
from family import Shell, renamed
from harness import TIMEOUT, Lab, command_for, output_of, pid_list, run, waitwho, wait_until
from profiles import go_pprof, parse_folded, parse_pprof
from remeasure import ACCURACY
from report import Report

TOKEN = "c2VjcmV0+/="
BEARER = {"Authorization": f"Bearer {TOKEN}"}
OPEN_ROUTES = ["/metrics", "/healthz", "/readyz"]
GUARDED_ROUTES = ["/", "/overview", "/findings", "/profile?seconds=10ms", "/debug/pprof/block",
                  "/debug/pprof/mutex"]
MAX_PROFILES = 4
FINISH_NOW = b"\r\n"
NO_SUCH_PID = Path("/proc/sys/kernel/pid_max").read_text().strip()

CLONE_NEWNET = 0x40000000
# Reserved for documentation. It exists only in the test's own network namespace.
OTHER_ADDRESS = "192.0.2.1"


@pytest.fixture(scope="module")
def token_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("secret") / "token"
    path.write_text(TOKEN)
    return path


@pytest.fixture(scope="module")
def site(token_file, tmp_path_factory):
    """A master with two workers, a neighbour that is watched too, and a stranger that is not."""
    directory = tmp_path_factory.mktemp("programs")
    with Lab() as lab:
        master = Shell(lab)
        workers = [master.start(command_for(name, 300))
                   for name in ("glibc/convoy", "glibc/deadlock")]
        neighbour = lab.launch(renamed("glibc/long_wait", directory / "neighbour", 300))
        daemon = Daemon(lab, "--pid", pid_list([master.pid, neighbour.wait_ready().pid]),
                        "--token-file", token_file)
        daemon.wait_for_line(pid=neighbour.pid)
        yield SimpleNamespace(daemon=daemon, master=master, workers=workers,
                              neighbour=neighbour.pid, stranger=lab.start("glibc/idle", 300).pid)
        daemon.stop()


@pytest.fixture
def daemon(site):
    return site.daemon


@pytest.mark.parametrize("route, media_type", [
    ("/metrics", "text/plain; version=0.0.4"), ("/healthz", "text/plain"),
    ("/readyz", "text/plain"), ("/", "text/html"), ("/findings", "application/json"),
    ("/profile?seconds=10ms", "text/plain"),
    ("/profile?seconds=10ms&format=json", "application/json"),
    ("/profile?seconds=10ms&format=pprof", "application/octet-stream"),
    ("/debug/pprof/block", "application/octet-stream"),
    ("/debug/pprof/mutex?debug=0&gc=1", "application/octet-stream"),
])
def test_route(daemon, route, media_type):
    for method in ("GET", "HEAD"):
        response = daemon.get(route, method=method)
        assert response.status == 200
        assert response.headers["Content-Type"].startswith(media_type)
        assert int(response.headers["Content-Length"]) > 0


def test_one_connection_serves_many_requests(daemon):
    with contextlib.closing(http.client.HTTPConnection(daemon.address, timeout=TIMEOUT)) as client:
        for route in [*OPEN_ROUTES, *GUARDED_ROUTES, *OPEN_ROUTES]:
            client.request("GET", route)
            response = client.getresponse()
            assert (response.status, response.will_close) == (200, False)
            assert response.read()


def profile(daemon, query):
    return Report.parse(daemon.body(f"/profile?format=json&{query}"))


def test_a_masters_profile_has_its_workers_and_nobody_else(site, daemon):
    report = profile(daemon, f"pid={site.master.pid}&seconds=3")
    assert report.pids == {site.master.pid, *site.workers}
    assert 3 <= report.data["duration_seconds"] < 30
    convoy, deadlock = (report.about(pid) for pid in site.workers)
    assert convoy.only("lock_contention")["holders"][0]["name"] == "slow"
    deadlock.only("deadlock")
    # They were stuck before it began, which must not count.
    assert deadlock.waited("lock") == pytest.approx(
        2 * report.data["duration_seconds"], rel=0.05), ACCURACY


def test_a_profile_with_no_target_has_all_that_is_watched(site, daemon):
    assert profile(daemon, "seconds=0.2").pids == {site.master.pid, *site.workers, site.neighbour}


def test_a_threads_id_means_its_process(site, daemon):
    thread = max(int(name) for name in os.listdir(f"/proc/{site.neighbour}/task")
                 if name != str(site.neighbour))
    assert profile(daemon, f"pid={thread}&seconds=0.2").pids == {site.neighbour}


def test_a_profile_ends_when_its_target_exits(site, daemon):
    # So young that the daemon would not yet have adopted it unasked.
    pid = site.master.start(command_for("glibc/convoy", 2))
    report = profile(daemon, f"pid={pid}&seconds=600")
    assert report.pids == {pid}
    assert report.waited("lock") > 0
    assert "turns" in site.master.read_line()


def test_a_worker_that_comes_and_goes_is_in_its_masters_profile(site, daemon, lab):
    client = begin_profile(lab, daemon, f"pid={site.master.pid}&format=json")
    daemon.wait_for_sweeps()
    pid = site.master.start(command_for("glibc/convoy", 2.5))
    site.master.read_truth()
    client.sendall(FINISH_NOW)
    report = Report.parse(response_on(client).read())
    assert report.about(pid).waited("lock") > 0


@pytest.mark.parametrize("route, wanted, other", [
    ("block", "look_up", "rebuild_index"), ("mutex", "rebuild_index", "look_up")])
def test_pprof_reads_the_daemons_url(site, daemon, route, wanted, other):
    samples = parse_pprof(f"{daemon.url}/debug/pprof/{route}?pid={site.master.pid}")
    assert {"convoy", "deadlock"} <= samples.processes and "neighbour" not in samples.processes
    assert samples.seconds(wanted) > 2 * samples.seconds(other), ACCURACY


@pytest.mark.parametrize("route, function", [("block", "waiter"), ("mutex", "fetch_value")])
def test_seconds_gives_a_difference(site, daemon, route, function):
    url = f"{daemon.url}/debug/pprof/{route}?pid={site.neighbour}"
    wait_until(lambda: daemon.metrics().value(
        "waitwho_wait_seconds_total", process="neighbour", kind="lock") > 10, "waits to add up")
    # Two threads wait all the time.
    assert 0.95 * 2 <= parse_pprof(url, "-seconds", "1").seconds(function) < 8, ACCURACY
    assert parse_pprof(url).seconds(function) > 8


def test_folded_stacks_over_http(site, daemon):
    samples = parse_folded(daemon.body(
        f"/profile?pid={site.neighbour}&seconds=0.5&format=folded&view=holders").decode())
    assert samples.processes == {"neighbour"}
    assert samples.seconds("fetch_value") == pytest.approx(samples.seconds(kind="lock"), rel=0.001)


@pytest.mark.parametrize("route, reason", [
    ("/profile?pid=abc", "abc"), ("/profile?pid=", "pid"), ("/profile?pid=-1", "-1"),
    ("/profile?pid=99999999999999999999", "9999"), ("/profile?seconds=soon", "soon"),
    ("/profile?seconds=0", '"0"'), ("/profile?seconds=nan", "nan"), ("/profile?seconds=1h", "1h"),
    ("/profile?seconds", "seconds"), ("/profile?format=yaml", "yaml"),
    ("/profile?view=both", "both"), ("/profile?ignore=nothing", "nothing"),
    ("/profile?secnods=1", "secnods"), ("/profile?cgroup=", "cgroup"),
    ("/profile?seconds=%1b%5b2J%ff", "2J"), ("/profile?seconds=1%00h", "1%00h"),
    ("/debug/pprof/block?seconds=-1", "-1"), ("/debug/pprof/mutex?debug=1", "debug"),
    ("/findings?pid=1", "pid"), ("/profile?pod=a/b&pod=a/c", "more than one pod"),
    ("/profile?file=r.pdf", "r.pdf"), ("/profile?" + "file=r.json&" * 9, "too many"),
])
def test_a_bad_query_gets_the_reason(daemon, route, reason):
    response = daemon.get(route)
    assert response.status == 400
    assert reason in response.body.decode()
    assert response.body.decode().replace("\n", "").isprintable()


def test_pprof_shows_the_reason(daemon):
    result = go_pprof(f"{daemon.url}/debug/pprof/block?pid=abc", "-top")
    assert result.returncode != 0
    assert "is not a pid" in result.stderr


@pytest.mark.parametrize("route", ["/profile?seconds=1&", "/debug/pprof/block?",
                                   "/debug/pprof/mutex?seconds=1&"])
def test_a_pid_that_is_unknown_or_unwatched_is_not_found(site, daemon, route):
    for pid in (NO_SUCH_PID, site.stranger):
        response = daemon.get(f"{route}pid={pid}")
        assert response.status == 404
        assert str(pid) in response.body.decode()


@pytest.mark.parametrize("route", ["/profile?seconds=0.1&", "/debug/pprof/block?"])
def test_such_a_pid_among_others_is_left_out_with_a_note(site, daemon, route):
    response = daemon.get(f"{route}pid={NO_SUCH_PID},{site.neighbour},{site.stranger}")
    assert response.status == 200
    notes = re.findall(r"left out: (\d+)", " ".join(response.headers.get_all("Waitwho-Note")))
    assert notes == [str(NO_SUCH_PID), str(site.stranger)]


@pytest.mark.parametrize("route", ["/nothing", "/metrics/", "/debug/pprof/heap",
                                   "/profile?cgroup=no/such/cgroup"])
def test_not_found(daemon, route):
    assert daemon.get(route).status == 404


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE"])
def test_only_get_is_allowed(daemon, method):
    response = daemon.get("/metrics", method=method)
    assert response.status == 405
    assert "GET" in response.headers["Allow"]


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:8080", "127.0.0.1", "[::1]:1"])
def test_a_loopback_host_needs_no_token(daemon, host):
    assert daemon.get("/findings", {"Host": host}).status == 200


@pytest.mark.parametrize("host", ["example.test", "localhost.example.test", "127.0.0.1.test",
                                  "example.test@localhost", "localhost@example.test", "0.0.0.0",
                                  ""])
def test_any_other_host_is_turned_away(daemon, host):
    response = daemon.get("/findings", {"Host": host})
    assert response.status == 401
    assert response.headers["WWW-Authenticate"].startswith("Bearer")


@pytest.mark.parametrize("offer", [f"Bearer {TOKEN}x", f"Bearer {TOKEN[:-1]}", "Bearer ", TOKEN,
                                   f"Basic {TOKEN}"])
def test_a_wrong_token_is_turned_away(daemon, offer):
    assert daemon.get("/findings", {"Host": "example.test", "Authorization": offer}).status == 401


def check_access(daemon, headers, status):
    assert [daemon.get(route, headers).status for route in OPEN_ROUTES] == [200] * len(OPEN_ROUTES)
    for route in GUARDED_ROUTES:
        response = daemon.get(route, headers)
        assert response.status == status, route
        assert status == 200 or b"token" in response.body


def test_a_foreign_host_needs_the_token(daemon):
    check_access(daemon, {"Host": "example.test"}, 401)
    check_access(daemon, {"Host": "example.test", **BEARER}, 200)


@pytest.fixture
def own_network():
    """Puts the test, and all that it starts, where there is no interface but its own loopback."""
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net") as original:
        if libc.unshare(CLONE_NEWNET):
            pytest.skip(f"cannot make a network namespace: {os.strerror(ctypes.get_errno())}")
        try:
            output_of(run(["ip", "link", "set", "lo", "up"]))
            output_of(run(["ip", "address", "add", f"{OTHER_ADDRESS}/32", "dev", "lo"]))
            yield
        finally:
            assert libc.setns(original.fileno(), CLONE_NEWNET) == 0


def test_a_peer_elsewhere_needs_the_token(own_network, lab, token_file):
    pid = lab.start("glibc/deadlock").pid
    guarded = Daemon(lab, "--pid", pid, "--token-file", token_file, listen=":0")
    tokenless = Daemon(lab, "--pid", pid, listen="0.0.0.0:0")
    for daemon, without, with_token in ((guarded, 401, 200), (tokenless, 403, 403)):
        daemon.address = f"127.0.0.1:{daemon.port}"
        check_access(daemon, {}, 200)
        daemon.address = f"{OTHER_ADDRESS}:{daemon.port}"
        check_access(daemon, {"Host": "localhost", "X-Forwarded-For": "127.0.0.1"}, without)
        check_access(daemon, BEARER, with_token)

    ask = ["profile", "--daemon", guarded.address, "--duration", "0.5"]
    assert "Deadlock" in output_of(waitwho(*ask, "--token-file", token_file))
    refused = waitwho(*ask)
    assert refused.returncode == 1 and "--token-file" in refused.stderr


def test_the_default_address_is_loopback_only(own_network, lab):
    daemon = Daemon(lab, "--pid", lab.start("glibc/deadlock").pid, listen=None)
    assert daemon.address == "127.0.0.1:19788"
    assert "Deadlock" in output_of(waitwho("profile", "--daemon", "localhost", "-d", "0.5"))
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((OTHER_ADDRESS, daemon.port))


def connect(lab, daemon, request):
    client = lab.enter_context(socket.socket())
    # Small, so that a client that does not read soon holds up the sender.
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
    client.settimeout(TIMEOUT)
    client.connect(("127.0.0.1", daemon.port))
    client.sendall(request)
    return client


def request_for(route):
    return f"GET {route} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()


def begin_profile(lab, daemon, query=""):
    return connect(lab, daemon, request_for(f"/profile?seconds=600&{query}"))


def response_on(client):
    response = http.client.HTTPResponse(client)
    response.begin()
    return response


def answered(clients):
    poller = select.poll()
    for client in clients:
        poller.register(client, select.POLLIN)
    ready = dict(poller.poll(0))
    return [client for client in clients if client.fileno() in ready]


@pytest.mark.parametrize("surplus", [1, 100])
def test_too_many_profiles_at_once(daemon, lab, surplus):
    clients = [begin_profile(lab, daemon) for _ in range(MAX_PROFILES + surplus)]
    wait_until(lambda: len(answered(clients)) >= surplus, "refusals")
    daemon.wait_for_sweeps(1)
    assert len(answered(clients)) == surplus
    for client in answered(clients):
        response = response_on(client)
        assert response.status == 429
        assert b"too many" in response.read()
        assert int(response.headers["Retry-After"]) > 0
    assert daemon.get("/debug/pprof/block?seconds=1").status == 429
    assert daemon.findings() and daemon.body("/debug/pprof/block")

    # Hanging up must free every place.
    lab.close()
    daemon.wait_for_sweeps(3)
    clients = [connect(lab, daemon, request_for("/profile?seconds=1")) for _ in range(MAX_PROFILES)]
    assert [response_on(client).status for client in clients] == [200] * MAX_PROFILES


def test_stalled_clients_stop_neither_sweeps_nor_scrapes(site, daemon, lab):
    def sockets():
        return sum(path.is_socket() for path in Path(f"/proc/{daemon.pid}/fd").iterdir())

    at_first = sockets()
    patient = begin_profile(lab, daemon, "format=json")
    daemon.wait_for_sweeps(1)
    for request in [b"", b"GET /metrics HTTP/1.1\r\nHost: loc", request_for("/metrics") * 20,
                    request_for("/findings") * 5, b"\x16\x03\x01\xff\0\r\n\r\n",
                    b"GET /metrics HTTP/1.1\r\nHost: a\r\nContent-Length: 99\r\n\r\n"] * 130:
        connect(lab, daemon, request)

    daemon.wait_for_sweeps()
    assert daemon.body("/healthz") and daemon.findings()
    # A profile that is under way is not among the connections that make room.
    patient.sendall(FINISH_NOW)
    assert site.neighbour in Report.parse(response_on(patient).read()).pids
    lab.close()
    wait_until(lambda: sockets() <= at_first, "the daemon to close its connections")


@pytest.mark.parametrize("reader", ["asleep", "gone"])
def test_the_logs_reader_stops_nothing(lab, reader):
    shell = Shell(lab)
    daemon = Daemon(lab, "--pid", shell.pid, stdout=subprocess.PIPE)
    fcntl.fcntl(daemon.process.stdout, fcntl.F_SETPIPE_SZ, 4096)
    if reader == "gone":
        daemon.process.stdout.close()
    for _ in range(4):
        shell.start(command_for("glibc/deadlock"))

    daemon.wait_for_metrics(lambda now: now.total("waitwho_open_findings") == 4, "the findings")
    lost = daemon.wait_for_sweeps().value("waitwho_lost_log_lines_total")
    assert lost == (4 if reader == "gone" else 0)
    assert len(daemon.findings()) == 4
    daemon.stop()

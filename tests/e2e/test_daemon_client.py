"""`waitwho profile --daemon`, and options that come from the environment."""
import contextlib
import http.server
import os
import re
import select
import shutil
import signal
import socket
import ssl
import subprocess
import tempfile
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

import cgroups
from daemon import Daemon
from harness import TIMEOUT, WAITWHO, Lab, bpf_objects, output_of, run, waitwho
from profiles import parse_folded, parse_pprof
from report import Report

CANNOT_PROFILE = 1
WRONG_CALL = 2
FINDING = 3

AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--inh-caps=-all",
             "--bounding-set=-all"]


@pytest.fixture(scope="module")
def site():
    """A daemon that watches a cgroup, in which the deadlock has a cgroup of its own."""
    with Lab() as lab:
        outer = lab.enter_context(cgroups.temporary("v2" if "v2" in cgroups.HIERARCHIES else "v1"))
        inner = outer / "a&b c"
        inner.mkdir()
        pids = {name: lab.start(f"glibc/{name}", 300, cgroup=cgroup).pid for name, cgroup in
                {"deadlock": inner, "long_wait": outer, "idle": outer, "orphan": None}.items()}
        daemon = Daemon(lab, "--cgroup", outer)
        daemon.wait_for_line(pid=pids["long_wait"])
        yield SimpleNamespace(daemon=daemon, outer=outer, inner=inner, **pids)
        daemon.stop()


def ask(site, *arguments, **options):
    return waitwho("profile", "--daemon", site.daemon.address, "-d", "300ms", *arguments, **options)


def ask_json(site, *arguments, **options):
    return Report.parse(output_of(ask(site, "--format", "json", *arguments, **options)))


def check_refusal(result, status, *causes):
    assert (result.returncode, result.stdout) == (status, ""), result.stderr
    assert result.stderr.startswith("waitwho: ")
    assert all(str(cause) in result.stderr for cause in causes), result.stderr
    assert len(result.stderr.splitlines()) >= 2, "the cause must be followed by the fix"


def test_text_is_the_default(site):
    result = ask(site, "--pid", site.deadlock)
    assert "CRITICAL" in output_of(result) and "transfer" in result.stdout
    assert "\033" not in result.stdout
    assert result.stderr == ""


def test_targets(site):
    assert ask_json(site).pids == {site.deadlock, site.long_wait, site.idle}
    assert ask_json(site, "--pid", f"{site.idle},{site.deadlock}").pids == {site.idle,
                                                                            site.deadlock}
    assert ask_json(site, "--cgroup", site.inner).pids == {site.deadlock}


def test_a_relative_cgroup_is_the_callers(site):
    assert ask_json(site, "--cgroup", site.inner.name,
                    under=["env", "--chdir", site.outer]).pids == {site.deadlock}


@pytest.mark.parametrize("name, parse", [
    ("stacks.folded", lambda path: parse_folded(path.read_text())), ("stacks.pprof", parse_pprof),
], ids=["folded", "pprof"])
@pytest.mark.parametrize("view, function", [("waiters", "waiter"), ("holders", "fetch_value")])
def test_the_files_name_chooses_the_format(site, tmp_path, name, parse, view, function):
    result = ask(site, "--pid", site.long_wait, "--view", view, "-o", tmp_path / name)
    assert output_of(result) == ""
    samples = parse(tmp_path / name)
    assert samples.seconds(function) == pytest.approx(samples.seconds(kind="lock"), rel=0.001)
    assert samples.seconds(function) > 0


def test_each_output_is_written_from_one_profile(site, tmp_path):
    result = ask(site, "--pid", site.long_wait, "-o", tmp_path / "a.pprof", "-o", "-",
                 "-o", tmp_path / "a.html", "-o", tmp_path / "a.txt", "--format", "json")
    waited = Report.parse(output_of(result)).waited("lock")
    assert parse_pprof(tmp_path / "a.pprof").seconds(kind="lock") == pytest.approx(waited, abs=1e-3)
    assert (tmp_path / "a.html").read_text().rstrip().endswith("</html>")
    assert "cache_lock" in (tmp_path / "a.txt").read_text()
    assert result.stderr == ""


def test_a_pid_that_the_daemon_leaves_out_is_named(site):
    result = ask(site, "--format", "json", "--pid", site.orphan, site.idle)
    report = Report.parse(output_of(result))
    assert report.pids == {site.idle}
    assert f"left out: {site.orphan}" in result.stderr
    assert f"left out: {site.orphan}" in " ".join(report.data["limits"])


@pytest.mark.parametrize("target, options, status", [
    ("deadlock", ["--fail-on", "critical"], FINDING),
    ("deadlock", ["--fail-on", "critical", "--format", "folded"], FINDING),
    ("deadlock", ["--fail-on", "warning", "--ignore", "deadlock"], 0),
    ("long_wait", ["--fail-on", "critical"], 0),
    ("long_wait", ["--fail-on", "warning"], FINDING),
    ("long_wait", ["--fail-on", "warning", "--ignore", "deadlock:a,long_wait:cache_lock"], 0),
    ("long_wait", ["--fail-on", "warning", "--ignore", "long_wait:a&b=c #"], FINDING),
    ("long_wait", ["--fail-on", "warning", "--long-wait", "1h"], 0),
    ("idle", ["--fail-on", "warning"], 0),
])
def test_fail_on(site, target, options, status):
    result = ask(site, "--pid", getattr(site, target), *options)
    assert result.returncode == status, result.stderr
    assert result.stdout


@pytest.mark.parametrize("address", ["{port}", ":{port}", "localhost:{port}",
                                     "http://127.0.0.1:{port}/"])
def test_ways_to_write_the_address(site, address):
    assert "CRITICAL" in output_of(waitwho(
        "profile", "--daemon", address.format(port=site.daemon.port), "-d", "300ms"))


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_gives_the_report_so_far(site, lab, how):
    # As a scraper keeps one open. With it, the server takes another path to the answer.
    lab.enter_context(socket.create_connection(("127.0.0.1", site.daemon.port)))
    client = lab.spawn([WAITWHO, "profile", "--daemon", site.daemon.address, "--format", "json",
                        "--pid", site.deadlock, "-d", "10m"], stdout=subprocess.PIPE)
    site.daemon.wait_for_sweeps(3)
    assert bpf_objects(client.pid) == set()
    client.send_signal(how)
    report = Report.parse(client.communicate(timeout=TIMEOUT)[0])
    assert client.returncode == 0
    report.only("deadlock")


def ask_as_nobody(daemon, *options):
    with tempfile.TemporaryDirectory() as directory:
        # The build may lie where nobody else may look.
        os.chmod(directory, 0o755)
        return run([*AS_NOBODY, shutil.copy(WAITWHO, directory), "profile", "-d", "1",
                    "--daemon", daemon.address, *options])


def test_another_user_is_refused_and_told_how_to_get_access(site):
    result = ask_as_nobody(site.daemon)
    assert (result.returncode, result.stdout) == (CANNOT_PROFILE, "")
    assert "usermod -aG waitwho" in result.stderr
    assert "waitwho_" in output_of(run([*AS_NOBODY, "curl", "-sf", f"{site.daemon.url}/metrics"]))


def test_a_member_of_the_group_needs_no_root(lab, site, tmp_path):
    (tmp_path / "group").write_text("waitwho:x:64999:nobody\n")
    daemon = Daemon(lab, "--pid", site.deadlock, under=[
        "unshare", "--mount", "sh", "-c", f'mount --bind {tmp_path}/group /etc/group && exec "$@"',
        "-"])
    assert "CRITICAL" in output_of(ask_as_nobody(daemon))


@pytest.fixture
def closed_port():
    """Bound and not listening, so that nobody else can be there."""
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{taken.getsockname()[1]}"


def test_no_daemon_there(closed_port, tmp_path):
    path = tmp_path / "report.json"
    path.write_text("precious")
    check_refusal(waitwho("profile", "--daemon", closed_port, "-o", path), CANNOT_PROFILE,
                  closed_port)
    assert path.read_text() == "precious"


def test_a_proxy_in_the_environment_is_not_used(site, closed_port):
    assert ask_json(site, env={"http_proxy": f"http://{closed_port}", "no_proxy": "",
                               "NO_PROXY": ""}).pids


@contextlib.contextmanager
def other_server(status):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            if status == 301:
                self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(b"<html>")

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"


@pytest.mark.parametrize("status", [200, 404])
def test_another_server_is_not_taken_for_a_daemon(status):
    with other_server(status) as address:
        check_refusal(waitwho("profile", "--daemon", address), CANNOT_PROFILE, "no waitwho daemon")


@pytest.mark.parametrize("status, cause", [(301, "does not follow"), (502, "runs behind it"),
                                           (504, "the proxy's timeout")])
def test_a_proxys_own_answer_is_explained(status, cause):
    with other_server(status) as address:
        check_refusal(waitwho("findings", "--daemon", address), CANNOT_PROFILE, status, cause)


def relay(listener, context, port):
    """Passes one client's bytes on, and the answer back."""
    with contextlib.suppress(OSError), \
            context.wrap_socket(listener.accept()[0], server_side=True) as client, \
            socket.create_connection(("127.0.0.1", port)) as daemon:
        while ready := select.select([client, daemon], [], [], TIMEOUT)[0]:
            if not (data := ready[0].recv(65536)):
                return
            (daemon if ready[0] is client else client).sendall(data)


@pytest.mark.parametrize("host, is_trusted, refusal", [
    ("localhost", True, None), ("127.0.0.1", True, "IP address mismatch"),
    ("localhost", False, "not trusted")])
def test_https_by_way_of_a_proxy(site, tmp_path, host, is_trusted, refusal):
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    output_of(run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj",
                   "/CN=localhost", "-keyout", key, "-out", certificate]))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay, args=(listener, context, site.daemon.port),
                         daemon=True).start()
        result = waitwho("profile", "--daemon", f"https://{host}:{listener.getsockname()[1]}",
                         "-d300ms", env={"SSL_CERT_FILE": str(certificate)} if is_trusted else {})
    if refusal:
        check_refusal(result, CANNOT_PROFILE, refusal)
    else:
        assert "CRITICAL" in output_of(result)


def relay_without_length(listener, port, lost_bytes):
    with listener.accept()[0] as client, socket.create_connection(("127.0.0.1", port)) as daemon:
        daemon.sendall(client.recv(65536).replace(b"HTTP/1.1", b"HTTP/1.0"))
        answer = re.sub(rb"Content-Length: \d+\r\n", b"", daemon.makefile("rb").read(), count=1)
        client.sendall(answer[:len(answer) - lost_bytes])


@pytest.mark.parametrize("lost_bytes", [0, 100])
def test_a_proxy_that_gives_no_length_cannot_cut_a_report_unnoticed(site, lost_bytes):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay_without_length, args=(listener, site.daemon.port, lost_bytes),
                         daemon=True).start()
        result = waitwho("profile", "--daemon", listener.getsockname()[1], "-d300ms")
    if lost_bytes:
        check_refusal(result, CANNOT_PROFILE, "cut off")
    else:
        assert "CRITICAL" in output_of(result)


def test_a_second_signal_gives_up_on_a_silent_server(lab):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(TIMEOUT)
        client = lab.spawn([WAITWHO, "profile", "--daemon", listener.getsockname()[1], "-d10m"],
                           stderr=subprocess.PIPE)
        with listener.accept()[0] as connection, connection.makefile("rb") as request:
            assert next(request).startswith(b"GET /profile?") and b"\r\n" in request
            client.send_signal(signal.SIGINT)
            assert next(request) == b"\r\n"
            client.send_signal(signal.SIGINT)
            assert b"interrupted" in client.communicate(timeout=TIMEOUT)[1]
    assert client.returncode == CANNOT_PROFILE


def test_the_daemons_refusals_are_passed_on(site):
    check_refusal(ask(site, "--pid", site.orphan), CANNOT_PROFILE, site.orphan, "does not watch")
    check_refusal(ask(site, "--cgroup", site.outer / "missing"), CANNOT_PROFILE, "missing")
    check_refusal(ask(site, "-d", "2h"), CANNOT_PROFILE, "too long")


def test_wrong_calls(site, tmp_path):
    check_refusal(ask(site, "--", "touch", tmp_path / "started"), WRONG_CALL, "command")
    assert not (tmp_path / "started").exists()
    check_refusal(ask(site, "--mutex-probe", "off"), WRONG_CALL, "--mutex-probe", "waitwho daemon")
    check_refusal(ask(site, "--view", "both"), WRONG_CALL, "both")
    check_refusal(ask(site, "-o", tmp_path / "missing/report"), CANNOT_PROFILE, "missing/report")
    check_refusal(ask(site, "--token-file", tmp_path / "token"), CANNOT_PROFILE, "token")
    check_refusal(waitwho("profile", "--daemon", "127.0.0.1:65536"), WRONG_CALL, "65536")


def test_profile_takes_its_options_from_the_environment(site, tmp_path):
    result = waitwho("profile", env={
        "WAITWHO_DAEMON": site.daemon.address, "WAITWHO_PID": f"{site.deadlock},{site.long_wait}",
        "WAITWHO_DURATION": "300ms", "WAITWHO_FORMAT": "json", "WAITWHO_FAIL_ON": "warning",
        "WAITWHO_IGNORE": "orphaned_lock, deadlock", "WAITWHO_OUTPUT": str(tmp_path / "report"),
        "WAITWHO_LONG_WAIT": ""})
    assert (result.returncode, result.stdout) == (FINDING, "")
    report = Report.parse((tmp_path / "report").read_text())
    assert report.pids == {site.deadlock, site.long_wait}
    assert report.data["duration_seconds"] < 10
    report.only("long_wait")


def test_profiles_command_line_wins(site, closed_port):
    report = ask_json(site, "--pid", site.deadlock, "--ignore", "long_wait", "-o", "-", env={
        "WAITWHO_DAEMON": closed_port, "WAITWHO_CGROUP": str(site.outer),
        "WAITWHO_PID": str(site.idle), "WAITWHO_DURATION": "never", "WAITWHO_FORMAT": "text",
        "WAITWHO_IGNORE": "deadlock", "WAITWHO_OUTPUT": "/missing/report"})
    assert report.pids == {site.deadlock}
    report.only("deadlock")


def test_a_bad_variable_is_named(site):
    check_refusal(ask(site, env={"WAITWHO_LONG_WAIT": "soon"}), WRONG_CALL, "soon",
                  "WAITWHO_LONG_WAIT")


def test_the_daemon_takes_its_options_from_the_environment(site, lab, tmp_path):
    Path(tmp_path / "token").write_text("secret\n")
    # The target is on the command line, lest a failure here watch the whole machine.
    daemon = Daemon(lab, "--pid", f"{site.deadlock},{site.orphan}", listen=None, env={
        "WAITWHO_LISTEN": "127.0.0.2:0", "WAITWHO_TOKEN_FILE": str(tmp_path / "token"),
        "WAITWHO_IGNORE": "deadlock", "WAITWHO_CGROUP": str(site.outer)})
    assert daemon.address.startswith("127.0.0.2:")
    daemon.wait_for_line(pid=site.orphan)
    assert daemon.wait_for_sweeps().total("waitwho_processes") == 2
    assert [line["kind"] for line in daemon.lines()] == ["orphaned_lock"]
    assert daemon.body("/findings", {"Host": "example.test", "Authorization": "Bearer secret"})
    daemon.stop()

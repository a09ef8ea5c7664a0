"""How the daemon starts, refuses to, and ends."""
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from daemon import Daemon
from harness import TIMEOUT, WAITWHO, bpf_objects, run, waitwho, wait_until

CANNOT_PROFILE = 1
WRONG_CALL = 2

NO_SUCH_PID = Path("/proc/sys/kernel/pid_max").read_text().strip()
NO_CAPABILITIES = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
BOUND_BY_FILE_MODES = ["setpriv", "--bounding-set=-dac_override,-dac_read_search",
                       "--inh-caps=-all"]


@pytest.fixture(scope="module")
def pid(module_lab):
    return module_lab.start("glibc/deadlock", 300).pid


def check_refusal(pid, arguments, status, cause, **options):
    result = waitwho("daemon", "--pid", pid, "--listen", "127.0.0.1:0", *arguments, **options)
    assert (result.returncode, result.stdout) == (status, ""), result.stderr
    assert result.stderr.startswith("waitwho: ")
    assert re.search(cause, result.stderr), result.stderr
    assert len(result.stderr.splitlines()) >= 2, "the cause must be followed by the fix"


def test_a_port_in_use(pid):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        check_refusal(pid, ["--listen", address], CANNOT_PROFILE, f"{address}.*in use")


@pytest.mark.parametrize("address", ["", "127.0.0.1:", "127.0.0.1:65536", "127.0.0.1:-1",
                                     "127.0.0.1:http", "127.0.0.256:0", "[::1", "example.test:0",
                                     "https://127.0.0.1:0", "127.0.0.1:0/metrics", "70000",
                                     "127.0.0.1:0?x", "unix:/run/waitwho.sock"])
def test_a_bad_address(pid, address):
    check_refusal(pid, ["--listen", address], WRONG_CALL, "--listen")


def test_an_address_that_the_machine_lacks(pid):
    # With its loopback up, a namespace no longer lets any address be bound.
    isolated = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    check_refusal(pid, ["--listen", "192.0.2.1:0"], CANNOT_PROFILE, r"192\.0\.2\.1", under=isolated)


@pytest.mark.parametrize("content, cause", [
    (b"", "empty"), (b" \r\n", "empty"), (b"\xef\xbb\xbf\n", "empty"), (b"a\nb\n", "one line"),
    ("secret".encode("utf-16"), "ASCII"), (b"x" * 100_000, "bytes"),
], ids=["empty", "blank", "only a BOM", "two lines", "UTF-16", "huge"])
def test_a_bad_token_file(pid, tmp_path, content, cause):
    (tmp_path / "token").write_bytes(content)
    check_refusal(pid, ["--token-file", tmp_path / "token"], CANNOT_PROFILE,
                  f"{tmp_path}/token .*{cause}")


@pytest.mark.parametrize("name, cause", [
    ("missing", "No such file"), (".", "Is a directory"), ("locked", "Permission denied")])
def test_an_unreadable_token_file(pid, tmp_path, name, cause):
    (tmp_path / "locked").write_text("secret")
    (tmp_path / "locked").chmod(0)
    check_refusal(pid, ["--token-file", tmp_path / name], CANNOT_PROFILE, f"{tmp_path}.*{cause}",
                  under=BOUND_BY_FILE_MODES)


@pytest.mark.parametrize("content", [b"secret\n", b"secret\r\n", b"\xef\xbb\xbfsecret\r\n"],
                         ids=["LF", "CRLF", "BOM"])
def test_a_token_file_from_any_editor_works(lab, pid, tmp_path, content):
    (tmp_path / "token").write_bytes(content)
    daemon = Daemon(lab, "--pid", pid, "--token-file", tmp_path / "token")
    foreign = {"Host": "example.test"}
    assert daemon.get("/findings", foreign).status == 401
    assert daemon.get("/findings", {**foreign, "Authorization": "Bearer secret"}).status == 200
    assert "secret" not in daemon.errors


@pytest.mark.parametrize("arguments, status, cause", [
    (["--cgroup", "no/such/cgroup"], WRONG_CALL, "more than one"),
    (["--", "true"], WRONG_CALL, "command"),
    (["--duration", "5s"], WRONG_CALL, "--duration"),
    (["--ignore", "nothing"], WRONG_CALL, "nothing"),
])
def test_a_bad_call(pid, arguments, status, cause):
    check_refusal(pid, arguments, status, cause)


def test_a_pid_that_is_gone_is_left_out(lab, pid):
    daemon = Daemon(lab, "--pid", f"{NO_SUCH_PID},{pid}")
    assert f"left out: {NO_SUCH_PID}" in daemon.errors
    assert daemon.wait_for_sweeps().total("waitwho_processes") == 1


def test_it_refuses_when_every_pid_is_gone():
    # A failure here would watch every process, so there are no others.
    result = waitwho("daemon", "--pid", NO_SUCH_PID, "--listen", "127.0.0.1:0",
                     under=["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"])
    assert result.returncode == CANNOT_PROFILE and NO_SUCH_PID in result.stderr


def test_no_privileges(pid):
    result = waitwho("daemon", "--pid", pid, "--listen", "127.0.0.1:0", under=NO_CAPABILITIES)
    assert (result.returncode, result.stdout) == (CANNOT_PROFILE, "")
    assert re.fullmatch(r"waitwho: .*CAP_[A-Z]+.* with sudo.*\n", result.stderr)


def test_the_command_line_wins(lab, pid):
    daemon = Daemon(lab, "--pid", pid, "--ignore", "long_wait", env={
        "WAITWHO_LISTEN": "nowhere", "WAITWHO_PID": NO_SUCH_PID, "WAITWHO_IGNORE": "deadlock"})
    assert daemon.wait_for_line(pid=pid)["kind"] == "deadlock"


def test_a_bad_variable_is_named(pid):
    check_refusal(pid, [], WRONG_CALL, "soon(.|\n)*WAITWHO_LONG_WAIT",
                  env={"WAITWHO_LONG_WAIT": "soon"})


def test_it_outlives_its_target(lab):
    workload = lab.start("glibc/deadlock")
    daemon = Daemon(lab, "--pid", workload.pid)
    daemon.wait_for_line(state="open")
    workload.process.kill()
    daemon.wait_for_line(state="closed")
    assert daemon.wait_for_sweeps().total("waitwho_processes") == 0
    assert daemon.body("/readyz") and daemon.body("/profile?seconds=0.1")
    assert [finding["state"] for finding in daemon.findings()] == ["closed"]
    daemon.stop()


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_it_and_frees_its_port(lab, pid, how):
    daemon = Daemon(lab, "--pid", pid)
    with socket.create_connection(("127.0.0.1", daemon.port)):
        daemon.body("/healthz")
        daemon.stop(how)
        assert Daemon(lab, "--pid", pid, listen=daemon.address).address == daemon.address


def test_sigterm_tells_a_waiting_client(lab, pid):
    daemon = Daemon(lab, "--pid", pid)
    client = lab.spawn([WAITWHO, "profile", "--daemon", daemon.address, "-d", "10m"],
                       stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    daemon.wait_for_sweeps(3)
    daemon.stop()
    output, errors = client.communicate(timeout=TIMEOUT)
    assert (client.returncode, output) == (CANNOT_PROFILE, b"")
    assert b"stopping" in errors


def test_nohup_protects_it_from_a_hang_up(lab, pid):
    daemon = Daemon(lab, "--pid", pid, under=["nohup"])
    daemon.process.send_signal(signal.SIGHUP)
    assert daemon.wait_for_sweeps().total("waitwho_processes") == 1
    daemon.stop()


@pytest.mark.parametrize("closed", ["2>&-", "<&- 2>&-"])
def test_it_runs_without_standard_error(lab, pid, closed):
    daemon = lab.spawn(["sh", "-c", f'exec "$@" {closed}', "sh", WAITWHO, "daemon", "--pid", pid,
                        "--listen", "127.0.0.1:0"], stdout=subprocess.PIPE)
    assert b"deadlock" in daemon.stdout.readline()
    # Or what it meant for standard error would go into one of its own descriptors.
    assert os.readlink(f"/proc/{daemon.pid}/fd/2") == "/dev/null"


def test_kill_9_leaves_nothing_loaded_and_the_target_running(lab):
    def loaded():
        return [(kind, number) for kind, number in objects
                if run(["bpftool", kind, "show", "id", number]).returncode == 0]

    workload = lab.start("glibc/convoy", seconds=3, gated=True)
    daemon = Daemon(lab, "--pid", workload.pid)
    workload.open_gate()
    daemon.wait_for_sweeps(3)
    objects = bpf_objects(daemon.pid)
    assert {kind for kind, _ in loaded()} == {"link", "prog", "map"}

    daemon.process.kill()
    wait_until(lambda: not loaded(), "BPF objects to go")
    assert workload.read_truth()["turns"] > 0
    assert workload.process.wait() == 0

"""waitwho's own surroundings fail: its disk, its standard output, its descriptors, its CPU."""
import contextlib
import fcntl
import http.client
import os
import re
import resource
import select
import shlex
import socket
import subprocess
import time
from pathlib import Path

import pytest

from daemon import Daemon, parse_line
from family import Shell, renamed
from faults import check_deadlock, limits_of, report_of, wait_for_deadlocks
from harness import (BUILD, TIMEOUT, WAITWHO, bpf_objects, command_for, cpu_seconds, output_of,
                     run, wait_until, waitwho)
from report import Report

CANNOT_PROFILE = 1
LOST_LINES = "waitwho_lost_log_lines_total"


@pytest.fixture(scope="module")
def pid(module_lab):
    return module_lab.start("glibc/deadlock").pid


@pytest.fixture
def full_disk(lab, tmp_path):
    """It is mounted only in one process's namespace, and reached through that one's root."""
    script = 'mount -t tmpfs -o size=64k tmpfs "$0" && echo ready $$ && exec sleep 120'
    owner = lab.launch(["unshare", "--mount", "sh", "-c", script, tmp_path]).wait_ready()
    disk = Path(f"/proc/{owner.pid}/root{tmp_path}")
    (disk / "old").write_text("precious")
    (disk / "filler").write_bytes(bytes(os.statvfs(disk).f_bavail * os.statvfs(disk).f_bsize))
    return disk


def test_a_report_that_finds_the_disk_full_goes_to_standard_output(pid, full_disk):
    result = waitwho("profile", "--pid", pid, "--duration", "0.1s", "--format", "json",
                     "-o", full_disk / "old")
    assert result.returncode == CANNOT_PROFILE
    assert "No space left on device" in result.stderr
    assert Report.parse(result.stdout).pids == {pid}
    assert (full_disk / "old").read_text() == "precious"
    assert sorted(path.name for path in full_disk.iterdir()) == ["filler", "old"]


def test_a_log_on_a_full_disk_counts_its_loss_and_recovers(lab, full_disk):
    shell = Shell(lab)
    first = shell.start(command_for("glibc/deadlock"))
    with (full_disk / "log").open("ab") as log:
        daemon = Daemon(lab, "--pid", shell.pid, stdout=log)
    daemon.wait_for_metrics(lambda now: now.value(LOST_LINES) == 1, "the lost line")
    wait_for_deadlocks(daemon, [first])

    (full_disk / "filler").unlink()
    second = shell.start(command_for("glibc/deadlock"))
    wait_until(lambda: (full_disk / "log").read_bytes().endswith(b"\n"), "the next line")
    assert parse_line((full_disk / "log").read_bytes())["pid"] == second
    daemon.stop()


@pytest.mark.parametrize("command", ["profile", "daemon --listen 127.0.0.1:0"])
def test_a_closed_standard_output_is_refused(pid, command):
    result = run(["sh", "-c", f"exec {shlex.quote(str(WAITWHO))} {command} --pid {pid} >&-"])
    assert result.returncode == CANNOT_PROFILE
    assert "cannot write to standard output" in result.stderr


def test_a_report_whose_reader_has_gone_is_no_error(lab, pid):
    process = lab.spawn([WAITWHO, "profile", "--pid", pid, "--duration", "0.1s"],
                        stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    process.stdout.close()
    assert (process.wait(TIMEOUT), process.stderr.read()) == (0, b"")


def test_a_report_that_nobody_reads_waits_with_nothing_attached(lab, pid):
    reader, writer = os.pipe()
    with open(reader, "rb") as pipe:
        filler = os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
        process = lab.spawn([WAITWHO, "profile", "--pid", pid, "--duration", "3s", "--format",
                             "json"], stdout=writer)
        os.close(writer)
        wait_until(lambda: any(kind == "link" for kind, _ in bpf_objects(process.pid)),
                   "waitwho to attach")
        wait_until(lambda: not bpf_objects(process.pid), "waitwho to detach")
        assert process.poll() is None
        check_deadlock(Report.parse(pipe.read()[filler:]))
    assert process.wait(TIMEOUT) == 0


@pytest.mark.parametrize("limit", [8, 16, 24])
def test_too_few_descriptors_to_start(pid, limit):
    result = waitwho("profile", "--pid", pid, under=["prlimit", f"--nofile={limit}"])
    assert result.returncode == CANNOT_PROFILE
    assert "Too many open files" in result.stderr
    assert "ulimit -n" in result.stderr


def test_a_hidden_list_of_cpus_is_refused(pid):
    cpus = "/sys/devices/system/cpu"
    result = waitwho("profile", "--pid", pid, "--duration", "0.1s", under=[
        "unshare", "--mount", "sh", "-c", 'mount -t tmpfs tmpfs "$0" && exec "$@"', cpus])
    assert (result.returncode, result.stdout) == (CANNOT_PROFILE, "")
    assert "cannot count the CPUs: No such file or directory" in result.stderr
    assert f"{cpus}/possible" in result.stderr


@pytest.mark.parametrize("route", ["/metrics", "/overview"])
def test_a_lasting_connection_keeps_nobody_out_after_a_shortage(lab, pid, route):
    daemon = Daemon(lab, "--pid", pid)
    address = ("127.0.0.1", daemon.port)
    regular = lab.enter_context(contextlib.closing(http.client.HTTPConnection(*address)))

    def ask():
        regular.request("GET", route)
        assert regular.getresponse().read()

    ask()
    _, plenty = resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (3, plenty))
    newcomer = lab.enter_context(socket.create_connection(address))
    newcomer.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
    assert not select.select([newcomer], [], [], 0.2)[0]

    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (plenty, plenty))
    wait_until(lambda: ask() or select.select([newcomer], [], [], 0)[0], "the newcomer's answer")
    assert b" 200 " in newcomer.recv(4096)
    daemon.stop()


def test_a_client_waits_out_a_shortage_without_the_daemon_spinning(lab, pid):
    daemon = Daemon(lab, "--pid", pid)
    wait_for_deadlocks(daemon, [pid])
    _, plenty = resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (3, plenty))
    errors, cpu_before = daemon.errors, cpu_seconds(daemon.pid)

    client = lab.enter_context(socket.create_connection(("127.0.0.1", daemon.port), TIMEOUT))
    client.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
    assert not select.select([client], [], [], 3)[0]
    # A spin takes all the CPU that it can get, and waiting next to none.
    assert cpu_seconds(daemon.pid) - cpu_before < 0.5
    assert daemon.errors == errors

    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (plenty, plenty))
    assert b" 200 " in client.recv(4096)
    daemon.stop()


def test_the_daemon_outlasts_a_shortage_of_descriptors(lab, tmp_path):
    shell = Shell(lab)
    early = shell.start(command_for("glibc/deadlock"))
    daemon = Daemon(lab, "--pid", shell.pid)
    wait_for_deadlocks(daemon, [early])
    in_use = int(daemon.metrics().value("process_open_fds"))
    _, plenty = resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE)

    def allow(count):
        resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (count, plenty))

    # None at all, for two sweeps. Then too few for these, each of which needs four.
    allow(3)
    for number in range(30):
        shell.send(shlex.join(renamed("glibc/deadlock", tmp_path / f"late-{number}")) + " &")
    late = []
    while len(late) < 30:
        late += map(int, re.findall(r"ready (\d+)", shell.read_line()))
    time.sleep(2)

    allow(in_use + 100)
    daemon.wait_for_metrics(lambda now: now.total("waitwho_processes") == 32, "the newcomers")
    report = report_of(daemon)
    check_deadlock(report.about(early))
    assert any("Too many open files" in limits_of(report.about(pid)) for pid in late)
    assert {finding["kind"] for finding in report.own_findings} == {"deadlock"}

    allow(plenty)
    wait_for_deadlocks(daemon, late)
    report = report_of(daemon)
    for pid in late:
        check_deadlock(report.about(pid))
    daemon.stop()


def test_a_profile_ends_wherever_it_is_preempted(pid):
    # ASan would insist on being the first library.
    stalled = ["env", f"LD_PRELOAD={BUILD}/workloads/glibc/preempted.so",
               "ASAN_OPTIONS=verify_asan_link_order=0"]
    result = waitwho("profile", "--pid", pid, "--duration", "3s", "--format", "json", under=stalled)
    check_deadlock(Report.parse(output_of(result)))

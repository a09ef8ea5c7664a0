"""A run that cannot work is refused at once, with the cause and the fix."""
import re
import time
from pathlib import Path

import pytest

from harness import waitwho

CANNOT_PROFILE = 1
WRONG_CALL = 2

# The promise is one second; the rest is for a busy machine.
PATIENCE = 3

# Pids stop one short of this.
NO_SUCH_PID = Path("/proc/sys/kernel/pid_max").read_text().strip()

NO_CAPABILITIES = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
NO_PTRACE = ["setpriv", "--bounding-set=-sys_ptrace", "--inh-caps=-all"]
NO_BTF = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs tmpfs /sys/kernel/btf && exec "$@"',
          "sh"]
OLD_KERNEL = ["setarch", "--uname-2.6"]


@pytest.fixture(scope="module")
def pid(module_lab):
    return module_lab.start("glibc/idle").pid


def check_refusal(arguments, status, cause, under=()):
    started_at = time.monotonic()
    result = waitwho(*arguments, under=under)
    assert time.monotonic() - started_at < PATIENCE
    assert result.returncode == status, result.stderr
    assert result.stdout == ""
    assert result.stderr.startswith("waitwho: ")
    assert re.search(cause, result.stderr), result.stderr
    assert len(result.stderr.splitlines()) >= 2, "the cause must be followed by the fix"


def test_unknown_pid():
    check_refusal(["profile", "--pid", NO_SUCH_PID], CANNOT_PROFILE, NO_SUCH_PID)


def test_only_unknown_pids():
    check_refusal(["profile", "--pid", NO_SUCH_PID, int(NO_SUCH_PID) + 1], CANNOT_PROFILE,
                  NO_SUCH_PID)


def test_not_a_cgroup(tmp_path):
    check_refusal(["profile", "--cgroup", tmp_path], CANNOT_PROFILE, re.escape(str(tmp_path)))


@pytest.mark.parametrize("name", ["missing/report.json", "directory.json"])
def test_unwritable_output(pid, tmp_path, name):
    (tmp_path / "directory.json").mkdir()
    check_refusal(["profile", "--pid", pid, "-o", tmp_path / name], CANNOT_PROFILE, name)


def test_output_to_a_closed_descriptor(pid):
    check_refusal(["profile", "--pid", pid, "-o", "/dev/fd/9"], CANNOT_PROFILE, "/dev/fd/9")


def test_a_refused_command_never_starts(tmp_path):
    check_refusal(["profile", "-o", tmp_path / "missing/report.json", "--", "touch",
                   tmp_path / "started"], CANNOT_PROFILE, "report.json")
    assert not (tmp_path / "started").exists()


@pytest.mark.parametrize("under, cause", [
    pytest.param(NO_CAPABILITIES, "CAP_[A-Z]+", id="no capabilities"),
    pytest.param(NO_PTRACE, "CAP_SYS_PTRACE", id="no ptrace"),
    pytest.param(NO_BTF, "BTF", id="no BTF"),
    pytest.param(OLD_KERNEL, r"2\.6", id="old kernel"),
])
def test_unfit_machine(pid, under, cause):
    check_refusal(["profile", "--pid", pid], CANNOT_PROFILE, cause, under=under)
    diagnosis = waitwho("doctor", "--pid", pid, under=under)
    assert re.search(cause, diagnosis.stdout + diagnosis.stderr)


@pytest.mark.parametrize("option, value", [
    ("--duration", "soon"), ("--duration", "0"), ("--duration", "-5s"), ("--duration", "10x"),
    ("--duration", "nan"), ("--long-wait", "soon"), ("--format", "yaml"), ("--fail-on", "never"),
    ("--ignore", "no_such_finding"), ("-o", "r.pdf"),
])
def test_bad_value(pid, option, value):
    check_refusal(["profile", "--pid", pid, option, value], WRONG_CALL, re.escape(value))


@pytest.mark.parametrize("arguments, cause", [
    (["profile"], "--pid"),
    (["profile", "--pid", "abc"], "abc"),
    (["profile", "--frobnicate"], "--frobnicate"),
    (["frobnicate"], "frobnicate"),
    (["help", "frobnicate"], "frobnicate"),
    (["--version", "now"], "now"),
])
def test_wrong_call(arguments, cause):
    check_refusal(arguments, WRONG_CALL, cause)


def test_two_kinds_of_target(pid):
    check_refusal(["profile", "--pid", pid, "--", "true"], WRONG_CALL, "--pid")


@pytest.mark.parametrize("failure", ["unknown pid", "no BTF", "missing command"])
def test_a_failed_run_leaves_an_existing_file_alone(pid, tmp_path, failure):
    target, under = {
        "unknown pid": (["--pid", NO_SUCH_PID], []),
        "no BTF": (["--pid", pid], NO_BTF),
        "missing command": (["--", tmp_path / "missing"], []),
    }[failure]
    path = tmp_path / "report.json"
    path.write_text("precious")

    result = waitwho("profile", "-o", path, *target, under=under)
    assert result.returncode != 0
    assert result.stderr.startswith("waitwho: ")
    assert path.read_text() == "precious"
    assert list(tmp_path.iterdir()) == [path]

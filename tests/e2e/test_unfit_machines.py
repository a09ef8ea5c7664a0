"""Where waitwho cannot run, doctor and the daemon's last line give the cause and the fix."""
import re

import pytest

from daemon import Daemon
from harness import WAITWHO, output_of, run, wait_until, waitwho

CANNOT_PROFILE = 1
SECCOMP_FIX = "seccompProfile.type=Unconfined"
FILTER = """import errno, os, seccomp, sys
rules = seccomp.SyscallFilter(seccomp.ALLOW)
action = seccomp.KILL_PROCESS if sys.argv[2] == "kill" else seccomp.ERRNO(vars(errno)[sys.argv[2]])
rules.add_rule(action, sys.argv[1])
rules.load()
os.execvp(sys.argv[3], sys.argv[3:])"""
NO_BTF = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs tmpfs /sys/kernel/btf && exec "$@"',
          "sh"]


def filtered(call, action):
    return ["/usr/bin/python3", "-c", FILTER, call, action]


def prose(text):
    return " ".join(text.split())


@pytest.fixture(scope="module")
def pid(module_lab):
    return module_lab.start("glibc/deadlock").pid


def check_refusals(under, target, cause, fix):
    doctor = waitwho("doctor", under=under)
    assert doctor.returncode == CANNOT_PROFILE, doctor.stderr
    assert re.search(f"FAILED .*{cause}.*{fix}.*cannot run", prose(doctor.stdout)), doctor.stdout
    assert doctor.stdout.count("FAILED") == 1, doctor.stdout

    daemon = waitwho("daemon", *target, "--listen", "127.0.0.1:0", under=under)
    assert daemon.returncode == CANNOT_PROFILE
    assert re.match(f"waitwho: .*{cause}.*{fix}", daemon.stderr.splitlines()[-1]), daemon.stderr


@pytest.mark.parametrize("call, action", [("bpf", "EPERM"), ("bpf", "ENOSYS"), ("bpf", "kill"),
                                          ("perf_event_open", "kill")])
def test_a_seccomp_filter(pid, call, action):
    check_refusals(filtered(call, action), ["--pid", pid], f"a seccomp profile .* {call}",
                   SECCOMP_FIX)


def test_no_btf(pid):
    check_refusals(NO_BTF, ["--pid", pid], "has no BTF", "CONFIG_DEBUG_INFO_BTF")


def test_gvisor(tmp_path):
    sandbox = ["unshare", "--net", "--mount", "runsc", "--root", tmp_path, "--network=none",
               "--ignore-cgroups", "do"]
    # It has pids of its own.
    check_refusals(sandbox, ["--name", "absent"], "a gVisor sandbox", "runtimeClassName")


def test_without_perf_events_it_runs_and_says_what_it_lacks(lab, pid):
    under = filtered("perf_event_open", "EPERM")
    advice = f"seccomp profile forbids .*perf_event_open.*{SECCOMP_FIX}"
    assert re.search(f"partly The cpu-clock tick .*{advice}.* The futex probe",
                     prose(output_of(waitwho("doctor", under=under))))

    daemon = Daemon(lab, "--pid", pid, under=under)
    wait_until(lambda: daemon.lines(kind="deadlock"), "the deadlock")
    assert re.search(f"tick could not start.*{advice}", daemon.errors.splitlines()[-1])


def test_a_filter_on_other_calls_is_not_blamed():
    assert "ok No seccomp rule" in prose(output_of(waitwho(
        "doctor", under=filtered("reboot", "kill"))))
    powerless = run([*filtered("reboot", "kill"), "setpriv", "--bounding-set=-all", WAITWHO,
                     "doctor"])
    assert "lacks CAP_BPF" in powerless.stdout and "ok No seccomp rule" in prose(powerless.stdout)

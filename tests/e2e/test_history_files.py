"""The history on disk: restarts, bounds, and disks and files that fail."""
import shutil
import signal
import time
from pathlib import Path

import pytest

from daemon import Daemon
from family import Shell
from harness import ROOT, output_of, pid_list, wait_until, waitwho
from past import findings_since, listing, report_on, watch
from remeasure import ACCURACY
from report import names


def size_of(directory):
    sizes = 0
    for file in list(directory.iterdir()):
        try:
            sizes += file.stat().st_size
        except FileNotFoundError:
            continue
    return sizes


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM], ids=["kill", "stop"])
def test_it_survives_a_restart_and_an_open_finding_keeps_its_id(lab, tmp_path, how):
    state = tmp_path / "new/state"
    hung, doomed = lab.start("glibc/deadlock"), lab.start("glibc/deadlock")
    first = Daemon(lab, "--pid", pid_list([hung.pid, doomed.pid]), "--state-dir", state)
    began = time.time()
    lines = {each.pid: first.wait_for_line(pid=each.pid) for each in (hung, doomed)}
    ended = watch(first, 3)
    first.process.send_signal(how)
    first.process.wait()
    doomed.process.kill()
    doomed.process.wait()
    assert {path.stat().st_mode & 0o777 for path in state.iterdir()} == {0o600}
    assert state.stat().st_mode & 0o777 == 0o700

    second = Daemon(lab, "--pid", hung.pid, "--state-dir", state)
    again, closed = second.wait_for_line(pid=hung.pid), second.wait_for_line(pid=doomed.pid)
    for line, status in (again, "open"), (closed, "closed"):
        earlier = lines[line["pid"]]
        assert (line["id"], line["opened_at"], line["state"]) == (
            earlier["id"], earlier["opened_at"], status)
    watch(second, 2)
    for listed in second.findings(), findings_since(second, "1h"):
        assert [finding["id"] for finding in listed] == [again["id"], closed["id"]]

    gone = report_on(second, began, pid=doomed.pid)
    assert gone.only("deadlock") and gone.process["watched_seconds"] > ended - began - 2, ACCURACY
    through = report_on(second, began, pid=hung.pid)
    assert len(through.process["threads"]) == len(gone.process["threads"])
    assert names(through.only("deadlock")["holders"]) == {"transfer", "audit"}
    assert through.waited("lock") > gone.waited("lock") + 2
    second.stop()
    assert "Deadlock" in output_of(waitwho("report", min(state.glob("*.waitwho"))))


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["dead", "frozen"])
def test_a_gap_earns_no_all_clear_where_other_processes_may_have_run(lab, tmp_path, how):
    shell = Shell(lab)
    options = ["--pid", shell.pid, "--state-dir", tmp_path, "--ignore=cpu_starvation"]
    daemon = Daemon(lab, *options)
    began = time.time()
    shell.send("sleep 2")
    stopped = watch(daemon, 5)
    daemon.process.send_signal(how)
    time.sleep(11 if how == signal.SIGSTOP else 7)
    shell.send("sleep 100")
    daemon.process.send_signal(signal.SIGCONT)
    if how == signal.SIGKILL:
        daemon = Daemon(lab, *options)
    watch(daemon, 3)
    for since, until in (began, stopped + 6.5), (stopped + 0.6, None), (began, None):
        reason, = report_on(daemon, since, until, name="^sleep$").data["unsure_because"]
        assert "The history has nothing from" in reason


def test_old_files_go_and_others_are_left_alone(lab, tmp_path):
    (tmp_path / "notes.waitwho").write_text("mine")
    daemon = Daemon(lab, "--pid", lab.start("glibc/convoy healthy").pid, "--state-dir", tmp_path,
                    "--keep", "4s")
    first, = wait_until(lambda: list(tmp_path.glob("00000001-*")), "the first file")
    wait_until(lambda: not first.exists(), "the first file to go")
    assert (tmp_path / "notes.waitwho").read_text() == "mine"
    report = report_on(daemon, time.time() - 3, ignore="cpu_starvation")
    assert report.data["verdict"] == "healthy" and report.data["duration_seconds"] > 1.5


def test_it_stays_within_its_size(lab, tmp_path):
    pids = [lab.start("glibc/convoy").pid for _ in range(6)]
    daemon = Daemon(lab, "--pid", pid_list(pids), "--state-dir", tmp_path, "--keep-size", "64K")
    wait_until(lambda: list(tmp_path.glob("00000012-*")), "many files")
    for _ in range(3):
        watch(daemon, 1)
        assert daemon.metrics().value("waitwho_history_bytes") <= 80 << 10
    assert size_of(tmp_path) <= 80 << 10
    assert report_on(daemon, time.time() - 3).pids == set(pids)


def test_damaged_files_cost_only_their_own_part(lab, tmp_path):
    hung = lab.start("glibc/deadlock")
    options = ["--pid", hung.pid, "--state-dir", tmp_path]
    first = Daemon(lab, *options, "--keep", "8s")
    began = time.time()
    finding = first.wait_for_line(kind="deadlock")
    wait_until(lambda: len(list(tmp_path.glob("*.waitwho"))) >= 3, "three recordings")
    first.stop()
    recordings = sorted(tmp_path.glob("*.waitwho"))
    recordings[1].write_bytes(recordings[1].read_bytes()[:150] + b"\xff" * 500)
    recordings[2].write_bytes(b"no recording")
    for lines in tmp_path.glob("*.jsonl"):
        lines.write_bytes(b'\0{"version":1,"finding":7}\n' + lines.read_bytes() + b'{"version":1,')
    (tmp_path / "00000099-20270101T000000Z.waitwho").mkdir()

    second = Daemon(lab, *options)
    assert second.wait_for_line(kind="deadlock")["id"] == finding["id"]
    watch(second, 2)
    report_on(second, began).only("deadlock")
    second.body("/losses")
    second.stop()


def test_a_full_disk_stops_nothing_and_is_caught_up_with(lab, tmp_path):
    hung = lab.start("glibc/deadlock")
    fill = 'mount -t tmpfs -o size=256k full "$0"; cat /dev/zero >"$0/filler" 2>&-; exec "$@"'
    daemon = Daemon(lab, "--pid", hung.pid, "--state-dir", tmp_path,
                    under=["unshare", "--mount", "sh", "-c", fill, tmp_path])
    began = time.time()
    daemon.wait_for_line(kind="deadlock")
    daemon.wait_for_metrics(lambda metrics: metrics.value("waitwho_history_write_failures_total"),
                            "a failed write")
    watch(daemon, 2)
    report_on(daemon, began).only("deadlock")
    assert daemon.errors.count("No space left on device") == 1
    state = Path(f"/proc/{daemon.pid}/root{tmp_path}")
    (state / "filler").unlink()
    wait_until(lambda: "is written to" in daemon.errors, "the recovery")
    assert "Deadlock" in output_of(waitwho("report", *state.glob("*.waitwho")))


def test_a_disk_that_hangs_stops_nothing(lab, tmp_path):
    hung = lab.start("glibc/deadlock")
    daemon = Daemon(lab, "--pid", hung.pid, "--state-dir", tmp_path, under=[
        "strace", "-f", "--seccomp-bpf", "-o/dev/null", "-etrace=pwrite64",
        "-einject=pwrite64:delay_enter=100s"])
    began = time.time()
    daemon.wait_for_line(kind="deadlock")
    watch(daemon, 3)
    assert size_of(tmp_path) == 0
    report_on(daemon, began).only("deadlock")


def test_a_second_daemon_waits_for_the_directory_and_a_wrong_path_is_refused(lab, tmp_path):
    options = ["--pid", lab.start("glibc/idle").pid, "--state-dir", tmp_path]
    first, second = Daemon(lab, *options), Daemon(lab, *options)
    wait_until(lambda: "another daemon has it" in second.errors, "the second to say so")
    first.stop()
    wait_until(lambda: "is written to" in second.errors, "the second to take over")
    (tmp_path / "file").touch()
    result = waitwho("daemon", "--listen=0", *options[:2], "--state-dir", tmp_path / "file")
    assert result.returncode == 1 and "Not a directory" in result.stderr


@pytest.mark.parametrize("kept", sorted(ROOT.glob("tests/replay/v*/history")),
                         ids=lambda path: path.parent.name)
def test_the_history_of_each_format_version_opens(lab, tmp_path, kept):
    """Never change or remove such a folder."""
    state = shutil.copytree(kept, tmp_path / "state", copy_function=shutil.copyfile)
    daemon = Daemon(lab, "--pid", lab.start("glibc/idle").pid, "--state-dir", state)
    deadlock, = (one for one in findings_since(daemon, "2026-01-01") if one["kind"] == "deadlock")
    report = report_on(daemon, 1767225600, pid=deadlock["pid"])
    assert names(report.only("deadlock")["holders"]) == {"transfer", "audit"}
    assert "Bank#transfer" in listing(daemon, "--since=2026-01-01")

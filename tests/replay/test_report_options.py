"""`waitwho report`: its options and its statuses."""
import shutil
import subprocess

import pytest

from harness import WAITWHO, output_of, waitwho
from recordings import LATEST, pids_in, replay

HANGS = LATEST / "hangs.waitwho"
PIDS = pids_in(LATEST, "hangs")
LONG_WAIT, IDLE, DEADLOCK = (PIDS[f"glibc/{name}"] for name in ("long_wait", "idle", "deadlock"))
CONVOY = LATEST / "convoy.waitwho"


def kinds(report):
    return {finding["kind"] for finding in report.findings}


def test_two_replays_are_the_same_to_the_byte():
    assert output_of(waitwho("report", HANGS, "--format=html")) == \
        output_of(waitwho("report", "--format=html", "--", HANGS))


def test_another_long_wait_gives_other_findings():
    assert kinds(replay(HANGS, "--pid", LONG_WAIT)) == {"long_wait"}
    assert "long_wait" not in kinds(replay(HANGS, "--pid", LONG_WAIT, "--long-wait", "1m"))


def test_the_runs_own_options_hold_until_others_are_given(tmp_path):
    saved = tmp_path / "saved.waitwho"
    output_of(waitwho("report", HANGS, "--ignore", "deadlock", "--long-wait", "1m", "-o", saved))
    everything = kinds(replay(HANGS))
    assert not {"deadlock", "long_wait"} & kinds(replay(saved))
    assert kinds(replay(saved, "--long-wait=1s")) == everything - {"deadlock"}
    assert kinds(replay(saved, "--long-wait=1s", "--ignore=long_wait")) == \
        everything - {"long_wait"}
    assert kinds(replay(saved, "--long-wait=1s", "--ignore=none")) == everything


def test_pids_narrow_the_report_and_its_verdict():
    assert replay(HANGS, "--pid", LONG_WAIT, IDLE).pids == {LONG_WAIT, IDLE}
    assert replay(HANGS, "--pid", IDLE).data["verdict"] == "healthy"


def test_a_pid_that_it_lacks_is_named():
    alone = waitwho("report", HANGS, "--pid", 1)
    assert (alone.returncode, alone.stdout) == (1, "")
    assert "has no process 1\n" in alone.stderr
    among_others = waitwho("report", HANGS, "--pid", f"1,{IDLE}")
    assert among_others.returncode == 0 and "process 1" in among_others.stderr


def test_one_process_can_be_saved_apart(tmp_path):
    output_of(waitwho("report", HANGS, "--pid", LONG_WAIT, "-o", tmp_path / "one.waitwho"))
    assert replay(tmp_path / "one.waitwho").data == replay(HANGS, "--pid", LONG_WAIT).data


@pytest.mark.parametrize("pid, level, status", [
    (LONG_WAIT, "warning", 3), (LONG_WAIT, "critical", 0), (IDLE, "unsure", 0),
    (DEADLOCK, "critical", 3)])
def test_fail_on(pid, level, status):
    assert waitwho("report", HANGS, "--pid", pid, "--fail-on", level).returncode == status


@pytest.mark.parametrize("ignored", ["lock_contention", "lock_contention:index_lock"])
def test_an_ignored_finding_is_gone_and_fails_nothing(ignored):
    report = replay(CONVOY, "--ignore", "deadlock", "--ignore", ignored, "--fail-on", "warning")
    assert report.summaries == []
    assert report.waited("lock") > 2


def test_ignore_spares_other_subjects_and_kinds():
    options = ["--ignore", "lock_contention:other_lock", "--ignore", "long_wait:index_lock"]
    replay(CONVOY, *options).only("lock_contention")


@pytest.mark.parametrize("lock", ["account_lock", "journal_lock"])
def test_a_deadlock_is_ignored_by_any_of_its_locks(lock):
    assert replay(HANGS, "--pid", DEADLOCK, f"--ignore=deadlock:{lock},long_wait").summaries == []


def test_it_reads_a_pipe():
    result = subprocess.run([WAITWHO, "report", "-"], input=HANGS.read_bytes(), check=True,
                            capture_output=True)
    assert result.stdout.decode() == output_of(waitwho("report", HANGS))


def test_it_does_not_write_over_its_input(tmp_path):
    copy = shutil.copy(HANGS, tmp_path / "a.waitwho")
    (tmp_path / "link.json").symlink_to(copy)
    for output in (copy, tmp_path / "link.json"):
        result = waitwho("report", copy, "-o", output)
        assert result.returncode == 1 and "the recording itself" in result.stderr
    assert copy.read_bytes() == HANGS.read_bytes()


@pytest.mark.parametrize("arguments, words", [
    ([], "no recording given"), ([HANGS, "out.html"], "An output goes after -o"),
    ([HANGS, "--duration=1s"], "unknown option"), ([HANGS, "--ignore=all"], "names no finding"),
    ([HANGS, "--long-wait=soon"], "--long-wait"), ([HANGS, "--pid=web"], "--pid")])
def test_a_wrong_call(arguments, words):
    result = waitwho("report", *arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert words in result.stderr

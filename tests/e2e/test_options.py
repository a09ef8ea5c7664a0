"""`profile`'s options and statuses, and `doctor`. tests/replay has what `report` shares."""
import os
import re

import pytest

from harness import output_of, profile, profile_json, waitwho
from report import Report


@pytest.fixture(scope="module")
def convoy(module_lab):
    return module_lab.start("glibc/convoy").pid


@pytest.fixture(scope="module")
def idle(module_lab):
    return module_lab.start("glibc/idle").pid


@pytest.mark.parametrize("duration, seconds", [("1", 1), ("500ms", 0.5)])
def test_duration(idle, duration, seconds):
    watched = profile_json("-p", idle, "-d", duration).data["duration_seconds"]
    assert 0.95 * seconds <= watched < seconds + 2


@pytest.mark.parametrize("level, status", [("warning", 3), ("critical", 0)])
def test_fail_on_with_a_warning(convoy, level, status):
    result = waitwho("profile", "-p", convoy, "-d", "1500ms", "--fail-on", level)
    assert result.returncode == status
    assert "index_lock" in result.stdout


def test_fail_on_with_no_finding(idle):
    assert waitwho("profile", "-p", idle, "-d", "500ms", "--fail-on", "warning").returncode == 0


def test_an_ignored_finding_is_gone_and_fails_nothing(convoy):
    report = profile(convoy, seconds=2, options=[
        "--ignore", "deadlock", "--ignore", "lock_contention", "--fail-on", "warning"])
    assert report.summaries == []
    assert report.waited("lock") > 2


def write_report(pid, *options):
    return output_of(waitwho("profile", "-p", pid, "-d", "500ms", *options))


def test_the_extension_chooses_the_format(idle, tmp_path):
    assert write_report(idle, "-o", tmp_path / "report.json") == ""
    assert Report.parse((tmp_path / "report.json").read_text()).pids == {idle}
    assert write_report(idle, "-o", tmp_path / "report.txt") == ""
    assert "watched for" in (tmp_path / "report.txt").read_text()
    assert len(list(tmp_path.iterdir())) == 2


def test_format_overrides_the_extension_and_an_old_file_is_replaced(idle, tmp_path):
    path = tmp_path / "report.txt"
    path.write_text("old " * 100_000)
    write_report(idle, "-o", path, "--format", "json")
    Report.parse(path.read_text())


def test_each_output_is_written(convoy, tmp_path):
    text = write_report(convoy, "-o", tmp_path / "a.json", "-o", "-", "-o", tmp_path / "a.html")
    assert f"pid {convoy}" in text
    assert Report.parse((tmp_path / "a.json").read_text()).pids == {convoy}
    assert (tmp_path / "a.html").read_text().lower().startswith("<!doctype html>")


def test_an_output_that_fails_costs_no_other(idle, tmp_path):
    result = waitwho("profile", "-p", idle, "-d", "100ms", "-o", "/dev/full", "-o",
                     tmp_path / "a.json")
    assert result.returncode == 1 and "/dev/full" in result.stderr
    assert f"pid {idle}" in result.stdout
    assert Report.parse((tmp_path / "a.json").read_text()).pids == {idle}


def test_pids_that_have_exited_are_noted_and_the_others_watched(lab, idle):
    gone, zombie = lab.spawn(["true"]), lab.spawn(["true"])
    gone.wait()
    os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT)
    pids = ["--pid", gone.pid, idle, zombie.pid]
    result = waitwho("profile", "--format", "json", "-d", "100ms", *pids)
    report = Report.parse(output_of(result))
    assert report.pids == {idle}
    for said in (result.stderr, " ".join(report.data["limits"])):
        assert re.search(f"left out: {gone.pid} .* and {zombie.pid} ", said)
    assert re.search(f"partly +Reading process {gone.pid}", output_of(waitwho("doctor", *pids)))


def test_a_dash_is_standard_output(idle):
    assert "watched for" in write_report(idle, "-o", "-")


def test_doctor():
    text = output_of(waitwho("doctor"))
    assert "BTF" in text
    assert re.search(r"ok +The rb_mutex_lock probe", text)


def test_doctor_knows_a_ruby_process(lab):
    text = output_of(waitwho("doctor", "--pid", lab.start("ruby/idle").pid))
    assert re.search(r"(?i)ruby \d\.\d", text), text


def test_doctor_knows_a_native_process(idle):
    assert str(idle) in output_of(waitwho("doctor", "--pid", idle))

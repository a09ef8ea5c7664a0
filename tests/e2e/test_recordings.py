"""Saving a run: a replay gives the live report, whatever happens to the file or the run."""
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import loads
from daemon import Daemon
from harness import (ROOT, TIMEOUT, WAITWHO, command_for, output_of, pid_list, run, wait_until,
                     waitwho)
from report import Report

sys.path.append(str(ROOT / "tests/replay"))
from recordings import block_ends, messages_of, replay  # noqa: E402
from scenes import SCENES  # noqa: E402

FORMATS = ["json", "txt", "html", "trace", "folded", "pprof"]
SECRET = "hunter2-of-the-target"


def outputs(stem, formats):
    return [f"--output={stem}.{format}" for format in formats]


def check_replay_is_live(folder, *options, formats=FORMATS):
    output_of(waitwho("profile", *outputs(folder / "live", [*formats, "waitwho"]), *options))
    output_of(waitwho("report", folder / "live.waitwho", *outputs(folder / "replayed", formats)))
    for format in formats:
        assert (folder / f"replayed.{format}").read_bytes() == \
            (folder / f"live.{format}").read_bytes(), format


@pytest.fixture(scope="module")
def deadlock(module_lab):
    return module_lab.start("glibc/deadlock", 600).pid


def test_a_replay_of_hangs_is_the_live_report_in_every_format(lab, tmp_path):
    started = lab.start_all(SCENES["hangs"].findings)
    check_replay_is_live(tmp_path, "-d", "3s", "--long-wait", "700ms", "--ignore", "long_wait",
                         "--pid", pid_list(workload.pid for workload in started.values()))
    assert replay(tmp_path / "live.waitwho").of_kind("deadlock")


@loads.alone
@pytest.mark.slow
def test_and_of_busy_programs_but_for_their_shortest_waits(lab, tmp_path):
    started = lab.start_all([workload for name, scene in SCENES.items() if name != "hangs"
                             for workload in scene.findings])
    check_replay_is_live(tmp_path, "-d", "5s", "--heap-walk", "on",
                         "--pid", pid_list(workload.pid for workload in started.values()),
                         formats=["json", "txt", "folded", "pprof"])
    assert replay(tmp_path / "live.waitwho").of_kind("lock_contention")


def test_and_of_a_command_that_forks_execs_and_exits(tmp_path):
    deadlock = " ".join(command_for("glibc/deadlock"))
    check_replay_is_live(tmp_path, "--", "sh", "-c",
                         f"(sleep 0.3; exec timeout 2 {deadlock}) & ls; env true; wait")
    (finding,) = replay(tmp_path / "live.waitwho").findings
    assert finding["state"] == "closed"
    assert replay(tmp_path / "live.waitwho", "--pid", finding["pid"]).only("deadlock")


def test_nobody_can_replay_it_when_the_program_is_gone(lab):
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        program = shutil.copy(command_for("glibc/deadlock")[0], name)
        target = lab.launch([program, "60"]).wait_ready()
        output_of(waitwho("profile", "--pid", target.pid, "-d", "2s", "-o", f"{name}/a.waitwho"))
        lab.kill(target.process)
        os.unlink(program)
        text = output_of(run(["unshare", "--pid", "--fork", "--net", "setpriv", "--reuid=65534",
                              "--regid=65534", "--clear-groups", "--inh-caps=-all",
                              shutil.copy(WAITWHO, name), "report", f"{name}/a.waitwho"]))
    assert "Deadlock" in text and "deadlock.c:" in text


def test_it_has_no_argument_variable_or_data_of_the_target(tmp_path):
    program = f'm = Mutex.new; t = "{SECRET}" * 9; 2.times {{ Thread.new {{ m.lock; sleep }} }}'
    output_of(waitwho("profile", "--heap-walk=on", "-o", tmp_path / "a.waitwho", "--", "ruby", "-e",
                      f"{program}; sleep 2", SECRET, env={"TOKEN": SECRET}))
    contents = b"".join(messages_of((tmp_path / "a.waitwho").read_bytes()))
    assert b"Mutex#lock" in contents and SECRET.encode() not in contents


def test_standard_output_takes_one(lab, deadlock):
    recorder = lab.spawn([WAITWHO, "profile", "--pid", deadlock, "-d", "2s", "--format=recording"],
                         stdout=subprocess.PIPE)
    reporter = lab.spawn([WAITWHO, "report", "-", "--format=json"], stdin=recorder.stdout,
                         stdout=subprocess.PIPE)
    assert Report.parse(reporter.communicate(timeout=TIMEOUT)[0]).only("deadlock")


def kill_while_recording(lab, pid, path, pattern):
    profiler = lab.spawn([WAITWHO, "profile", "--pid", pid, "-d", "1m", "-o", path])
    (file,) = wait_until(lambda: list(path.parent.glob(pattern)), "the file")
    wait_until(lambda: len(block_ends(file.read_bytes())) > 5, "three seconds")
    profiler.send_signal(signal.SIGKILL)
    profiler.wait(TIMEOUT)
    return replay(file)


def test_a_run_that_is_killed_leaves_what_it_saw(lab, deadlock, tmp_path):
    report = kill_while_recording(lab, deadlock, tmp_path / "a.waitwho", "a.waitwho")
    assert report.only("deadlock") and "cut off" in report.data["limits"][0]


def test_an_older_file_is_replaced_only_by_a_whole_run(lab, deadlock, tmp_path):
    path = tmp_path / "a.waitwho"
    path.write_text("older")
    assert kill_while_recording(lab, deadlock, path, "unfinished-*.waitwho").only("deadlock")
    assert path.read_text() == "older"
    output_of(waitwho("profile", "--pid", deadlock, "-d", "1s", "-o", path))
    assert replay(path).data["limits"] == []


def test_a_full_disk_loses_neither_the_start_nor_the_report(deadlock, tmp_path):
    script = ('mount -t tmpfs -o size=4k none "$1" && "$0" profile -p "$2" -d 8s -o "$1/a.waitwho";'
              'echo "status $?"; "$0" report "$1/a.waitwho" --format json >"$3"')
    (tmp_path / "disk").mkdir()
    result = run(["unshare", "--mount", "sh", "-c", script, WAITWHO, tmp_path / "disk", deadlock,
                  tmp_path / "rest.json"])
    assert "No space left" in result.stderr
    assert "Deadlock" in result.stdout and "status 1" in result.stdout
    assert Report.parse(Path(tmp_path / "rest.json").read_text()).only("deadlock")


def test_a_daemon_records_only_what_was_asked_for_and_from_then_on(lab, deadlock, tmp_path):
    busy, other = lab.start("glibc/convoy").pid, lab.start("glibc/orphan").pid
    daemon = Daemon(lab, "--pid", pid_list([other, busy, deadlock]))
    daemon.wait_for_line(pid=deadlock)
    output_of(waitwho("profile", "--daemon", daemon.address, "--pid", f"{deadlock},{busy}",
                      "-d", "2s", *outputs(tmp_path / "a", ["json", "waitwho"])))
    live, replayed = Report.parse((tmp_path / "a.json").read_text()), replay(tmp_path / "a.waitwho")
    assert [process["pid"] for process in replayed.processes] == [deadlock, busy]
    assert replayed.summaries == live.summaries
    for own, saved in zip(live.processes, replayed.processes):
        assert saved["threads"] == own["threads"]
    assert b"orphan" not in b"".join(messages_of((tmp_path / "a.waitwho").read_bytes()))
    (tmp_path / "b.waitwho").write_bytes(daemon.body("/profile?seconds=1&format=recording"))
    assert replay(tmp_path / "b.waitwho").pids == {deadlock, busy, other}
    daemon.stop()

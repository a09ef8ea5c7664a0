"""Things that befall a target while a worker is in the middle of reading it."""
import collections
import os
import shutil
import signal
from pathlib import Path

import pytest

import cgroups
from daemon import Daemon
from family import renamed
from faults import check_deadlock, limits_of, report_of, suspend, wait_for_deadlocks
from file_events import Snare
from harness import JAVA_CLASSES, command_for, pid_list, wait_until

SURVIVORS = ["released", "emptied", "replaced"]
FATES = [*SURVIVORS, "killed", "stopped", "frozen", "stuck"]
BLOCKED_READS = 40

Scene = collections.namedtuple("Scene", "pids during after lines")


def own_libc():
    return next(line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines()
                if line.endswith("/libc.so.6"))


def freeze(cgroup):
    (cgroup / "cgroup.freeze").write_text("1")
    wait_until(lambda: "frozen 1" in (cgroup / "cgroup.events").read_text(), "the freezer")


@pytest.fixture(scope="module")
def scene(module_lab, tmp_path_factory):
    lab, folder = module_lab, tmp_path_factory.mktemp("reads")
    freezer = lab.enter_context(cgroups.temporary("v2"))
    # These two would look hung if they were taken to be running.
    commands = {fate: renamed("glibc/convoy" if fate in ("stopped", "frozen") else "glibc/deadlock",
                              folder / fate) for fate in FATES}
    # A running program cannot be written to, but a library can.
    shutil.copy(JAVA_CLASSES / "libframes.so", folder / "emptied")
    commands["emptied"] = ["env", f"LD_PRELOAD={folder}/emptied", *command_for("glibc/deadlock")]
    shutil.copy(own_libc(), folder / "replaced")
    commands["replaced"] = ["env", f"LD_PRELOAD={folder}/replaced", *command_for("glibc/deadlock")]
    commands["bystander"] = command_for("glibc/deadlock")
    targets = {name: lab.launch(command, cgroup=freezer if name == "frozen" else None)
               for name, command in commands.items()}
    pids = {name: target.wait_ready().pid for name, target in targets.items()}

    snares = {fate: Snare(lab, folder / fate) for fate in FATES}
    daemon = Daemon(lab, "--pid", pid_list(pids.values()), "--long-wait", "1s")
    wait_until(lambda: all(snare.has_caught() for snare in snares.values()), "the reads to block")
    wait_for_deadlocks(daemon, [pids["bystander"]])
    during = report_of(daemon)

    targets["killed"].process.send_signal(signal.SIGKILL)
    targets["killed"].process.wait()
    suspend(targets["stopped"].process)
    freeze(freezer)
    os.truncate(folder / "emptied", 0)
    os.replace(shutil.copy(JAVA_CLASSES / "libframes.so", folder), folder / "replaced")
    for fate in set(FATES) - {"stuck"}:
        snares[fate].release()
    wait_for_deadlocks(daemon, [pids[fate] for fate in SURVIVORS])
    after = report_of(daemon)
    # LeakSanitizer cannot stop a thread that is blocked there.
    snares["stuck"].release()
    daemon.stop()
    return Scene(pids, during, after, daemon.lines())


def test_blocked_reads_hold_up_no_other_target(scene):
    check_deadlock(scene.during.about(scene.pids["bystander"]))
    check_deadlock(scene.after.about(scene.pids["bystander"]))


def test_a_blocked_read_is_a_limit_and_its_waits_are_unknown(scene):
    for report in (scene.after.about(scene.pids["stuck"]),
                   *(scene.during.about(scene.pids[fate]) for fate in FATES)):
        assert "Reading this process is blocked" in limits_of(report)
        assert report.waited("unknown") > 0
        assert report.summaries == []


@pytest.mark.parametrize("fate", SURVIVORS)
def test_a_read_that_goes_on_gives_the_finding(scene, fate):
    check_deadlock(scene.after.about(scene.pids[fate]))


def test_a_target_that_was_killed_is_gone(scene):
    assert scene.pids["killed"] not in scene.after.pids
    assert scene.pids["killed"] not in {line["pid"] for line in scene.lines}


@pytest.mark.parametrize("fate", ["stopped", "frozen"])
def test_a_target_that_stands_still_is_not_hung(scene, fate):
    assert "It is stopped" in limits_of(scene.after.about(scene.pids[fate]))
    assert {line["kind"] for line in scene.lines
            if line["pid"] == scene.pids[fate]} <= {"lock_contention", "cpu_starvation"}


def test_many_blocked_reads_hold_up_no_other_target_and_invent_nothing(lab, tmp_path):
    paths = [tmp_path / str(number) for number in range(BLOCKED_READS)]
    pids = [lab.launch(renamed("glibc/deadlock", path)).wait_ready().pid for path in paths]
    healthy, sick = lab.start("glibc/idle").pid, lab.start("glibc/deadlock").pid
    snares = [Snare(lab, path) for path in paths]
    daemon = Daemon(lab, "--pid", pid_list([*pids, healthy, sick]), "--long-wait", "1s")
    wait_until(lambda: all(snare.has_caught() for snare in snares), "every read to block")
    wait_for_deadlocks(daemon, [sick])
    during = report_of(daemon)
    assert [finding["pid"] for finding in during.own_findings] == [sick]
    assert during.about(healthy).process["verdict"] == "healthy"
    assert {during.about(pid).process["verdict"] for pid in pids} == {"unsure"}
    for snare in snares:
        snare.release()
    wait_for_deadlocks(daemon, pids)
    assert report_of(daemon).data["limits"] == []

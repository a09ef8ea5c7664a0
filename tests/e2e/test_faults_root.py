"""Targets in a root of their own, whose files point at decoys outside it, or at FIFOs."""
import collections
import os
import shutil
import struct
from pathlib import Path

import pytest

from daemon import Daemon
from elf import Elf
from faults import check_deadlock, limits_of, report_of, wait_for_deadlocks
from file_events import Tripwire
from harness import command_for, pid_list
from report import functions

PROGRAM = Path(command_for("glibc/deadlock-static")[0])
# It must then open a mapped file by its path.
WITHOUT_MAP_FILES = ["setpriv", "--bounding-set", "-sys_admin,-checkpoint_restore"]

Scene = collections.namedtuple("Scene", "jails opened reports")


class Jail:
    """A root, and beside it a decoy that would pass for the program or for its debug file."""

    def __init__(self, folder):
        self.root = folder / "root"
        # waitwho sees the program at this path, and looks for that path inside the root.
        self.program = self.root / "program"
        self.inner = self.root / self.root.relative_to("/")
        self.inner.mkdir(parents=True)
        self.decoy = Path(shutil.copy(PROGRAM, folder / "decoy"))
        self.forbidden = {self.decoy}
        self.elf = Elf(PROGRAM)
        self.pid = None

    def fifo(self, name):
        os.mkfifo(self.inner / name)
        self.forbidden.add(self.inner / name)

    def link_debug_file(self, name):
        self.elf.hide(".debug")
        self.elf.put(".gnu_debuglink", f"{name}\0".encode().ljust(len(name) // 4 * 4 + 8, b"\0"))

    def link_supplement(self, section):
        """Leaves one unit, for all addresses, whose directory is a string in the decoy."""
        elf = self.elf
        # DW_TAG_compile_unit: low_pc, high_pc, stmt_list, and comp_dir as DW_FORM_GNU_strp_alt.
        elf.put(".debug_abbrev", bytes.fromhex("011100 1101 1207 1017 1ba13e 0000 00"))
        elf.put(".debug_info", struct.pack("<IHIBBQQII", 32, 4, 0, 8, 1, 0, 1 << 32, 0, 0))
        elf.hide(".debug_aranges")
        elf.put(section, bytes(self.decoy) + b"\0" + elf.contents(".note.gnu.build-id")[16:])


def honest_debug_file(jail):
    jail.link_debug_file("debug")
    shutil.copy(PROGRAM, jail.inner / "debug")


def debug_file_is_a_fifo(jail):
    jail.link_debug_file("debug")
    jail.fifo("debug")


def debug_file_is_a_symlink(jail):
    jail.link_debug_file("debug")
    (jail.inner / "debug").symlink_to(jail.decoy)


def debug_link_climbs_out(jail):
    jail.link_debug_file("../" * 32 + str(jail.decoy))


def supplement_is_outside(jail):
    jail.link_supplement(".gnu_debugaltlink")


def supplement_has_another_spelling(jail):
    jail.link_supplement(".zgnu_debugaltlink")


def program_is_a_fifo(jail):
    jail.fifo("program")


def program_is_a_symlink(jail):
    (jail.inner / "program").symlink_to(jail.decoy)


TRICKS = [debug_file_is_a_fifo, debug_file_is_a_symlink, debug_link_climbs_out,
          supplement_is_outside, supplement_has_another_spelling, program_is_a_fifo,
          program_is_a_symlink]


@pytest.fixture(scope="module")
def scene(module_lab, tmp_path_factory):
    jails, started = {}, {}
    for trick in [honest_debug_file, *TRICKS]:
        jail = jails[trick] = Jail(tmp_path_factory.mktemp("jail"))
        trick(jail)
        jail.elf.save(jail.program)
        started[jail] = module_lab.launch(["chroot", jail.root, "/program", 120])
    for jail, workload in started.items():
        jail.pid = workload.wait_ready().pid
    pids = [jail.pid for jail in jails.values()]

    tripwire = Tripwire(module_lab, [jails[honest_debug_file].inner / "debug",
                                     *(path for jail in started for path in jail.forbidden)])
    usual = Daemon(module_lab, "--pid", pid_list(pids), ready=False)
    by_path = Daemon(module_lab, "--pid", pid_list(pids), under=WITHOUT_MAP_FILES)
    wait_for_deadlocks(usual, pids)
    reports = {"usual": report_of(usual), "by path": report_of(by_path)}
    usual.stop()
    by_path.stop()
    return Scene(jails, tripwire.opened(), reports)


def test_a_debug_file_inside_the_root_is_used(scene):
    jail = scene.jails[honest_debug_file]
    assert jail.inner / "debug" in scene.opened
    waiter = scene.reports["usual"].about(jail.pid).only("deadlock")["waiters"][0]
    assert waiter["stack"][functions(waiter).index(waiter["name"])]["file"] == "deadlock.c"


@pytest.mark.parametrize("trick", TRICKS)
def test_no_decoy_and_no_fifo_is_opened(scene, trick):
    jail = scene.jails[trick]
    assert not jail.forbidden & scene.opened
    check_deadlock(scene.reports["usual"].about(jail.pid))


@pytest.mark.parametrize("trick", [program_is_a_fifo, program_is_a_symlink])
def test_a_file_that_is_out_of_reach_is_a_limit(scene, trick):
    report = scene.reports["by path"].about(scene.jails[trick].pid)
    assert "program could not be read" in limits_of(report)

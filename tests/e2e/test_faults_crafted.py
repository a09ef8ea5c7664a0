"""Targets that are made to mislead, all watched by one daemon, beside two honest ones."""
import collections
import copy
import struct
import zlib
from pathlib import Path

import pytest

import cgroups
from daemon import Daemon
from elf import COMPRESSED, NOTE, STRTAB, Elf
from faults import check_deadlock, limits_of, open_findings, report_of, status_field
from gos import start_scenes
from harness import BUILD, command_for, pid_list, profile, wait_until
from report import functions

DEADLOCK = Path(command_for("glibc/deadlock")[0])
MIB = 1 << 20
# Each file claims more than this alone. It leaves room for a sanitizer's quarantine.
MAX_PEAK_BYTES = 1000 * MIB
# It too leaves room for a sanitizer.
MAX_GO_PEAK_BYTES = 400 * MIB
HUGE = 1024 * MIB
SYMBOL = struct.Struct("<IBBHQQ")

Scene = collections.namedtuple("Scene", "pids report peak_bytes")


def huge(name):
    return lambda elf: setattr(elf[name], "size", HUGE - HUGE % SYMBOL.size)


def huge_once_unpacked(name):
    def craft(elf):
        # After a full flush a piece stands alone, so it can be repeated.
        packer, zeroes = zlib.compressobj(), bytes(MIB)
        first, later = (packer.compress(zeroes) + packer.flush(zlib.Z_FULL_FLUSH) for _ in "12")
        end = b"\3\0" + struct.pack(">HH", HUGE % 65521, 1)
        stream = first + later * (HUGE // MIB - 1) + end
        if name.startswith(".z"):
            elf.put(name, b"ZLIB" + struct.pack(">Q", HUGE) + stream)
        else:
            elf.put(name, struct.pack("<IIQQ", 1, 0, HUGE, 1) + stream, flags=COMPRESSED,
                    alignment=8)
    return craft


def huge_note(elf):
    elf.hide(".debug")
    elf.hide(".note.gnu.build-id")
    next(section for section in elf.sections if section.type == NOTE).size = HUGE


def endless_sections(elf):
    elf.claimed_count = 8 << 20


def overlapping_tables(elf):
    elf.sections += [copy.copy(elf[".symtab"]) for _ in range(100)]
    for section in elf.sections[-100:]:
        section.size = SYMBOL.size * MIB // 2


def endless_names(elf):
    """Many symbols at one address, which only their names can put in order."""
    elf.put(".names", b"_" * 4 * MIB + b"\0", type=STRTAB)
    elf.put(".symtab", b"".join(SYMBOL.pack(n, 2, 0, 1, 1, 1) for n in range(200_000)),
            link=len(elf.sections) - 1)


def one_unit(elf, children=b""):
    """For all addresses, with the first table of lines. Its children may be blocks with a range."""
    elf.put(".debug_abbrev", bytes.fromhex("011101 1101 1207 1017 0000  020b01 1101 1207 0000  00"))
    unit = struct.pack("<HIBBQQI", 4, 0, 8, 1, 0, 1 << 32, 0) + children + b"\0"
    elf.put(".debug_info", struct.pack("<I", len(unit)) + unit)
    elf.hide(".debug_aranges")


def endless_scopes(elf):
    depth = 200_000
    one_unit(elf, struct.pack("<BQQ", 2, 0, 1 << 32) * depth + bytes(depth))


def endless_lines(elf):
    """A table of DWARF 4 with one file, and a row for each byte."""
    header = bytes.fromhex("010101 fb0e 0d 000101010000000100000100") + b"a.c\0" + bytes(4)
    table = struct.pack("<HI", 4, len(header)) + header + b"\x20" * 12 * MIB + b"\0\1\1"
    one_unit(elf)
    elf.put(".debug_line", struct.pack("<I", len(table)) + table)


BOMBS = {
    "huge symbols": huge(".symtab"),
    "huge names": huge(".strtab"),
    "huge lines": huge(".debug_line"),
    "huge note": huge_note,
    "packed names": huge_once_unpacked(".strtab"),
    "packed strings": huge_once_unpacked(".debug_str"),
    "packed the old way": huge_once_unpacked(".zdebug_macro"),
    "endless sections": endless_sections,
    "overlapping tables": overlapping_tables,
    "endless names": endless_names,
    "endless scopes": endless_scopes,
    "endless lines": endless_lines,
}
IMPOSTORS = {f"{runtime} {shape}": (runtime, shape)
             for runtime in ("ruby", "jvm", "python") for shape in ("cyclic", "huge")}
CORRUPT = ["ruby/corrupt cyclic", "ruby/corrupt huge", "java/Corrupt -Xmn64m -XX:+UseSerialGC",
           "python/corrupt cyclic", "python/corrupt huge"]


def crafted(craft, path, original=DEADLOCK):
    elf = Elf(original)
    craft(elf)
    return elf.save(path)


def preloading(*libraries, variables=()):
    return ["env", f"LD_PRELOAD={':'.join(map(str, libraries))}", *variables, DEADLOCK, 120]


def commands(folder):
    for name, craft in BOMBS.items():
        yield name, [crafted(craft, folder / name), 120]
    for name, (runtime, shape) in IMPOSTORS.items():
        yield name, preloading(BUILD / f"workloads/impostor/lib{runtime}.so",
                               variables=[f"IMPOSTOR_{shape.upper()}=1"])
    for name in [*CORRUPT, "glibc/deadlock", "glibc/idle"]:
        yield name, command_for(name)

    yield "many large libraries", preloading(*(
        crafted(lambda elf: setattr(elf[".strtab"], "size", 64 * MIB), folder / f"lib{number}.so",
                BUILD / "workloads/java/libframes.so") for number in range(16)))
    # The loader needs none of what is cut off.
    cut = folder / "truncated"
    cut.write_bytes(DEADLOCK.read_bytes()[:Elf(DEADLOCK)[".debug_info"].offset + 100])
    cut.chmod(0o755)
    yield "truncated", [cut, 120]


@pytest.fixture(scope="module")
def scene(module_lab, tmp_path_factory):
    started = {name: module_lab.launch(command)
               for name, command in commands(tmp_path_factory.mktemp("crafted"))}
    pids = {name: workload.wait_ready().pid for name, workload in started.items()}
    daemon = Daemon(module_lab, "--pid", pid_list(pids.values()), "--long-wait", "1s")
    stuck = set(pids.values()) - {pids["glibc/idle"]}
    wait_until(lambda: stuck <= {pid for pid, _ in open_findings(daemon)}, "every target's hang")
    report = report_of(daemon)
    peak_bytes = int(status_field(daemon.pid, "VmHWM")) << 10
    daemon.stop()
    return Scene(pids, report, peak_bytes)


def about(scene, name):
    return scene.report.about(scene.pids[name])


def test_honest_targets_are_reported_as_usual(scene):
    check_deadlock(about(scene, "glibc/deadlock"))
    assert about(scene, "glibc/idle").summaries == []
    assert limits_of(about(scene, "glibc/idle")) == ""


def test_memory_stays_bounded(scene):
    assert scene.peak_bytes < MAX_PEAK_BYTES


@pytest.mark.parametrize("name", [*BOMBS, "many large libraries", "truncated"])
def test_a_crafted_file_costs_only_its_own_names(scene, name):
    about(scene, name).only("deadlock")
    assert "is blocked" not in limits_of(about(scene, name))


def test_debug_information_that_is_too_costly_costs_only_its_lines(scene):
    assert "too much time or memory" in limits_of(about(scene, "endless lines"))
    check_deadlock(about(scene, "endless lines"))


@pytest.mark.parametrize("name", IMPOSTORS)
def test_a_fake_runtime_gets_native_analysis(scene, name):
    report = about(scene, name)
    assert (report.process["runtime"], report.process["analysis"]) == (IMPOSTORS[name][0], "native")
    assert "only native frames" in limits_of(report)
    check_deadlock(report)


@pytest.mark.parametrize("name", CORRUPT)
def test_a_real_runtime_with_corrupt_structures_is_still_read(scene, name):
    report = about(scene, name)
    assert report.process["analysis"] == "full"
    assert [waiter["name"] for waiter in report.only("long_wait")["waiters"]] == ["waiter"]
    assert all(len(thread["name"]) < 2048 for thread in report.process["threads"])


def test_a_corrupt_go_is_read_or_doubted(lab):
    started = start_scenes(lab, ["corrupt cyclic", "corrupt huge", "corrupt lost"])
    cyclic, huge_list, lost = (workload.pid for workload in started.values())
    assert started["corrupt cyclic"].truth == {"endless_defers": 1}
    daemon = Daemon(lab, "--pid", pid_list([cyclic, huge_list]), "--long-wait", "1s")
    unread = profile(lost)
    assert unread.process["verdict"] == "unsure" and "damaged" in limits_of(unread)
    wait_until(lambda: (cyclic, "long_wait") in open_findings(daemon), "the hang")
    report = report_of(daemon)
    [holder] = report.about(cyclic).only("long_wait")["holders"]
    assert "main.holdWithDefers" in functions(holder)
    assert "are not read" not in limits_of(report.about(cyclic))
    assert "over 262144 goroutines" in limits_of(report.about(huge_list))
    assert report.about(huge_list).process["verdict"] == "unsure"
    assert int(status_field(daemon.pid, "VmHWM")) << 10 < MAX_GO_PEAK_BYTES


def test_processes_that_together_cost_too_much_memory_are_left_unread(lab, tmp_path):
    limited = lab.enter_context(cgroups.memory_limit(384 * MIB))
    costly = [lab.launch(preloading(crafted(
        lambda elf: setattr(elf[".strtab"], "size", 32 * MIB), tmp_path / f"lib{number}.so",
        BUILD / "workloads/java/libframes.so"))).wait_ready().pid for number in range(8)]
    honest = lab.start("glibc/deadlock").pid
    daemon = Daemon(lab, "--pid", pid_list([*costly, honest]), under=[
        "sh", "-c", f'echo $$ >{limited}/cgroup.procs && exec "$@"', "-"])
    daemon.wait_for_metrics(lambda now: now.total("waitwho_processes", analysis="unreadable") and
                            now.value("process_resident_memory_bytes") < 0.6 * 384 * MIB,
                            "the memory to be given back")
    report = report_of(daemon)
    check_deadlock(report.about(honest))
    assert any("too much of waitwho's memory" in " ".join(process["unsure_because"])
               for process in report.processes)

"""HotSpot on arm64: its frames, locks and pauses, and the secondary-super cache."""
import shutil

import pytest

import initramfs
from checks import kinds, only
from guest import STEADY_ARM64
from harness import BUILD
from report import functions, names

HOME = "usr/lib/jvm/java-17-openjdk-arm64"
WAITERS = ["inlined", "lambda", "handle", "jni", "deoptimised", "reflection", "initialiser"]


def add_java(root):
    initramfs.copy_from_sysroot([HOME, "etc/java-17-openjdk"], root)
    (root / "java").symlink_to(HOME)
    for path in (BUILD / "workloads/java").glob("*.class"):
        shutil.copy(path, root / "workloads/java")


@pytest.fixture(scope="module")
def jvms(boot_arm64):
    return boot_arm64("arm64_jvm", add_java, STEADY_ARM64)


def places(frames):
    return [(frame["function"], frame.get("line") or 0) for frame in frames]


@pytest.mark.parametrize("name", WAITERS)
def test_a_waiter_has_the_frames_and_lines_of_its_own_trace(jvms, name):
    finding = only(jvms.report("locks", "frames"), "long_wait")
    waiter = next(waiter for waiter in finding["waiters"] if waiter["name"] == name)
    assert places(waiter["stack"]) == places(jvms.truth("frames")["traces"][name])


def test_native_frames_lie_under_their_jni_method(jvms):
    holder = only(jvms.report("locks", "frames"), "long_wait")["holders"][0]
    assert [name for name in functions(holder) if "pause" not in name][:4] == [
        "wait_for_device", "Java_Frames_useDevice", "Frames.useDevice", "Frames.hold"]


def test_a_deadlock_through_a_monitor_and_two_locks(jvms):
    finding = only(jvms.report("locks", "deadlock"), "deadlock")
    assert names(finding["waiters"]) == names(finding["holders"]) == {"first", "second", "third"}
    for waiter in finding["waiters"]:
        assert f"Stuck.{waiter['name']}" in functions(waiter)


def test_the_inlined_method_that_held_a_monitor_is_blamed(jvms):
    finding = jvms.report("locks", "inlined").costliest("lock_contention")
    assert finding["blame"][0]["function"] == "Inlined.slowMethod"
    assert functions(finding["holders"][0])[:2] == ["Inlined.slowMethod", "Inlined.serve"]


def test_pauses_are_seen_with_their_stacks(jvms):
    finding = only(jvms.report("busy", "pauses"), "gc_pressure")
    assert finding["holders"][0]["name"] == "maker"
    assert finding["blame"][0]["function"] == "Garbage.tidyUp"


def test_a_type_check_that_flips_is_found_without_a_watchpoint(jvms):
    report = jvms.report("busy", "checks")
    finding = only(report, "secondary_super_cache")
    assert finding["subject"]["name"] == "Pollution$Order"
    assert finding["evidence"]["interfaces"] == ["Pollution$Priced", "Pollution$Taxed"]
    assert names(finding["holders"]) == {"cashier-1"}
    assert "Pollution.checkOut" in functions(finding["holders"][0])
    assert "watchpoint" not in report.process["probes"]
    assert any("no watchpoint is set" in limit for limit in report.process["limits"])


@pytest.mark.parametrize("run, workload", [("locks", "healthy"), ("busy", "fixed-checks")])
def test_a_healthy_twin_is_read_and_raises_nothing(jvms, run, workload):
    report = jvms.report(run, workload)
    assert (report.process["runtime"], report.process["analysis"]) == ("jvm", "full")
    assert kinds(report) == []

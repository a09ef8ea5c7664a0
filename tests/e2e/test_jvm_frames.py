"""Java's frames, against the JVM's own traces and against jstack."""
import re

import pytest

import jdks
import loads
from harness import WORKLOADS, output_of, profile, run, waitwho
from profiles import parse_folded
from remeasure import ACCURACY
from report import frame_of, functions, source_line

CPUS = loads.HEAVY
LEFT_OUT = "(frames left out)"
PINNED = "(pinned to its carrier)"
INNER_FRAMES, OUTER_FRAMES = 256, 64
# With -Xbatch, code is sure to be compiled once it has been called often enough.
TIERS = {"interpreted": "-Xint", "c1": "-Xbatch -XX:TieredStopAtLevel=1",
         "c2": "-Xbatch -XX:-TieredCompilation -XX:CompileThreshold=1000"}
WAITERS = ["inlined", "lambda", "handle", "jni", "deoptimised", "reflection", "initialiser"]
# What Java leaves out of a Throwable's trace, and an older jstack does not.
HIDDEN = re.compile(r"\$\$Lambda|\.LambdaForm\$|\$Holder\.|Thread\.runWith|Accessor\.invokeImpl")


def places(frames):
    return [(frame["function"], frame.get("line") or 0) for frame in frames]


class Blocked:
    """One run of the Frames workload."""

    def __init__(self, workload, report):
        self.pid = workload.pid
        self.traces = workload.truth["traces"]
        self.finding = report.about(self.pid).costliest("long_wait")
        self.waiters = {waiter["name"]: waiter for finding in report.about(self.pid).findings
                        for waiter in finding["waiters"]}

    def seen(self, name):
        return [place for place in places(self.waiters[name]["stack"]) if place[0] != PINNED]

    def true(self, name):
        return places(self.traces[name])


@pytest.fixture(scope="module")
def runs(module_lab):
    virtual = "virtual -Djdk.virtualThreadScheduler.parallelism=4" if jdks.SERIES >= 21 else ""
    started = module_lab.start_all(f"java/Frames {flags} {virtual}" for flags in TIERS.values())
    for workload in started.values():
        workload.read_truth()
    report = profile(*(workload.pid for workload in started.values()), seconds=2)
    return {tier: Blocked(workload, report) for tier, workload in zip(TIERS, started.values())}


@pytest.fixture(params=TIERS)
def blocked(request, runs):
    return runs[request.param]


@pytest.mark.parametrize("name", WAITERS)
def test_a_waiter_has_the_frames_and_lines_of_its_own_trace(blocked, name):
    assert blocked.seen(name) == blocked.true(name)
    assert frame_of(blocked.waiters[name], "Frames.block")["file"] == "Frames.java"


def test_jstack_agrees(blocked):
    dump = output_of(run([jdks.JSTACK, blocked.pid], env={"LC_ALL": "C.UTF-8"}))
    # jstack prints a name outside the basic plane in the JVM's own encoding.
    for name in set(WAITERS) - {"lambda"}:
        text = re.search(rf'^"{name}" .*?\n\n', dump, re.M | re.S)[0]
        theirs = [(function, int(line or 0)) for function, line in
                  re.findall(r"^\tat (\S+?)\(.*?(?::(\d+))?\)$", text, re.M)
                  if not HIDDEN.search(function)]
        assert blocked.seen(name) == theirs, name


def test_a_deep_stack_keeps_both_ends(blocked):
    seen, true = blocked.seen("deep"), blocked.true("deep")
    assert seen[:INNER_FRAMES + 1] == [*true[:INNER_FRAMES], (LEFT_OUT, 0)]
    assert len(seen) == INNER_FRAMES + 1 + OUTER_FRAMES
    assert seen[-1][0] == "java.lang.Thread.run"


def test_a_name_stays_text(blocked):
    frame = frame_of(blocked.waiters["hostile"], 'Frames$Renamed.a "b" \ufffd(31m\ufffd%s%n\\ {xy}')
    assert frame["file"] == 'a "b";\\.src'


def test_native_frames_lie_under_their_jni_method(blocked):
    holder = blocked.finding["holders"][0]
    own = [name for name in functions(holder) if "pause" not in name]
    assert own[:4] == ["wait_for_device", "Java_Frames_useDevice", "Frames.useDevice",
                       "Frames.hold"]
    assert "useDevice();" in source_line(WORKLOADS / "java/Frames.java",
                                         frame_of(holder, "Frames.hold"))


def test_a_large_native_frame_hides_no_java_frames(runs):
    samples = parse_folded(output_of(waitwho("profile", "--pid", runs["c2"].pid, "--duration", "2s",
                                             "--format", "folded")))
    # The first samples are taken before the JVM has been recognised.
    assert samples.seconds("Frames.pollDevice") > \
        samples.seconds("Java_Frames_pollDevice") / 2 > 0, ACCURACY


@jdks.since(21)
def test_a_mounted_virtual_thread_has_its_own_frames(blocked):
    assert blocked.seen("pinned") == blocked.true("pinned")


@jdks.since(21)
def test_frames_that_are_still_in_the_heap_are_said_to_be_left_out(blocked):
    *inner, last = blocked.seen("resumed")
    assert "Frames.resume" in dict(inner)
    assert inner == blocked.true("resumed")[:len(inner)]
    assert last == (LEFT_OUT, 0)

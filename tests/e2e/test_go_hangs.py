"""Go's frames, and the holders of its stuck locks, each among decoys that do not have the lock."""
import collections
import json
import re
import subprocess

import pytest

import loads
from gos import count, start_scenes
from harness import Lab, Workload, command_for, output_of, profile, waitwho
from lines import outrank_others
from report import functions

ACCOUNT = "main.(*account)."
HOLDERS = {"held deferred": ACCOUNT + "holdDeferred", "held plain": ACCOUNT + "holdPlain",
           "held closure": ACCOUNT + "holdInClosure", "held loop": ACCOUNT + "holdInLoop",
           "held for_good": ACCOUNT + "holdForGood", "held helpers": ACCOUNT + "holdByHelpers",
           "held syscall": ACCOUNT + "holdInSyscall", "held socket": ACCOUNT + "holdOnSocket",
           "held if_deferred": ACCOUNT + "defersOnlyIf", "held may_leak": ACCOUNT + "leakAfter",
           "held locker": "main.holdLocker", "held values": "main.holdByValues",
           "global": "main.holdGlobal",
           "rwlock reader": ACCOUNT + "convert", "rwlock writer": ACCOUNT + "setRate",
           "once": "main.loadSettings", "go/scenes-cgo-pie held plain": ACCOUNT + "holdPlain",
           "go/scenes-cgo-pie held in_c": "main.holdInC"}
DEADLOCKS = {"deadlock deferred": ["main.transfer"] * 2,
             "deadlock plain": ["main.transferByHand"] * 2,
             "deadlock twice": [ACCOUNT + "readTwice"], "deadlock reader": [ACCOUNT + "convert"]}
LEAKS = ["held leaked", "held leaked_idle"]
GOROUTINE = re.compile(r"goroutine \d+ \[(?!running).*\n((?:.+\n)+)")
FRAME = re.compile(r"(created by )?(.+?)(?:\([^()]*\)| in goroutine \d+)?\n\t(.+):(\d+)")


@pytest.fixture(scope="module")
def runs():
    with Lab() as lab:
        started = start_scenes(lab, [*HOLDERS, *DEADLOCKS, *LEAKS, "held if_plain",
                                     "global kept", "go/scenes-cgo-pie global"])
        report = profile(*(workload.pid for workload in started.values()))
    return {name: (report.about(workload.pid), workload.truth)
            for name, workload in started.items()}


def check_held(finding, truth, function):
    assert finding["holders"]
    assert all(function in functions(holder) for holder in finding["holders"])
    assert count(finding["waiters"]) == truth["waiters"]
    assert all(waiter["ongoing"] for waiter in finding["waiters"])


def test_go_is_recognised(runs):
    for name in ("global", "go/scenes-cgo-pie global"):
        process = runs[name][0].process
        assert (process["runtime"], process["analysis"]) == ("go", "full")
        assert re.fullmatch(r"1\.\d+\.\d+", process["runtime_version"])
        assert "sampled" in " ".join(process["limits"])


@pytest.mark.parametrize("name", HOLDERS)
def test_the_holder_is_named_and_no_decoy(runs, name):
    report, truth = runs[name]
    check_held(report.only("long_wait"), truth, HOLDERS[name])


def test_a_holder_that_waits_is_told_with_what_it_waits_for(runs):
    assert "receiving from a channel in" in runs["held plain"][0].summaries[0]
    assert "The other end is python" in runs["held socket"][0].summaries[0]
    assert "sleeping in nap_in_c" in runs["go/scenes-cgo-pie held in_c"][0].summaries[0]


def test_a_lock_in_a_variable_has_its_name_if_the_symbols_are_there(runs):
    assert runs["go/scenes-cgo-pie global"][0].only("long_wait")["subject"]["name"] == "main.global"


def test_a_goroutine_that_may_not_have_the_lock_is_only_a_suspect(runs):
    finding = runs["held if_plain"][0].only("long_wait")
    suspect, = finding["evidence"]["suspects"]
    assert not finding["holders"] and ACCOUNT + "holdOnlyIf" in functions(suspect)


def test_having_taken_a_lock_is_no_proof_of_having_it(runs):
    finding = runs["global kept"][0].only("long_wait")
    suspects = {functions(suspect)[0] for suspect in finding["evidence"]["suspects"]}
    assert not finding["holders"] and suspects == {"main.keepGlobal", "main.handOverGlobal"}


@pytest.mark.parametrize("name", DEADLOCKS)
def test_a_deadlock_has_its_cycle_and_all_behind_it(runs, name):
    report, truth = runs[name]
    finding = report.only("deadlock")
    assert len(finding["holders"]) == len(DEADLOCKS[name])
    for holder, function in zip(finding["holders"], DEADLOCKS[name]):
        assert function in functions(holder)
    assert count(finding["waiters"]) == truth["waiters"]
    assert ("RLock" in finding["advice"]) == (name == "deadlock reader")


@pytest.mark.parametrize("name", LEAKS)
def test_a_leaked_lock_is_an_orphan_and_blames_nobody(runs, name):
    finding = runs[name][0].only("orphaned_lock")
    assert finding["evidence"]["reason"] == "no_holder"
    assert not finding["holders"] and "suspects" not in finding["evidence"]


def test_a_binary_that_a_packager_has_patched_is_read(lab, tmp_path):
    program, *words = command_for("go/scenes-cgo-pie held plain")
    patched = tmp_path / "patched"
    subprocess.run(["patchelf", "--set-rpath", "/opt/lib", "--output", patched, program],
                   check=True)
    workload = Workload(lab.spawn([patched, *words], stdout=subprocess.PIPE))
    workload.wait_ready().read_truth()
    check_held(profile(workload.pid).only("long_wait"), workload.truth, ACCOUNT + "holdPlain")


@loads.busy
def test_a_holder_that_never_stops_running_is_named(lab):
    outrank_others(lab)
    workload = start_scenes(lab, ["held computing"])["held computing"]
    check_held(profile(workload.pid).only("long_wait"), workload.truth, ACCOUNT + "holdComputing")


@loads.heavy
@pytest.mark.one_version
def test_a_crowd_is_summed_by_stack(lab):
    workload = start_scenes(lab, ["held plain crowded"])["held plain crowded"]
    report = profile(workload.pid)
    check_held(report.only("long_wait"), workload.truth, ACCOUNT + "holdPlain")
    assert len(report.process["threads"]) < 50


@pytest.mark.parametrize("program", ["go/scenes", "go/scenes-cgo-pie"])
def test_a_dump_folds_the_runtimes_own_stacks(lab, program):
    workload, = start_scenes(lab, [f"{program} frames"]).values()
    expected = collections.Counter(
        tuple((bool(creator), function, path, int(line))
              for creator, function, path, line in FRAME.findall(frames))
        for frames in GOROUTINE.findall(workload.truth["traceback"]))
    process, = json.loads(output_of(waitwho("dump", "--format=json", workload.pid)))["processes"]
    found = collections.Counter()
    for entry in process["threads"]:
        if "created_by" in entry:
            frames = [*entry["stack"], entry["created_by"]]
            found[tuple((frame is frames[-1], frame["function"], frame["path"], frame["line"])
                        for frame in frames)] += entry["count"]
    assert found == expected and sum(found.values()) == 15
    text = output_of(waitwho("dump", workload.pid))
    assert re.search(r"7 goroutines, .*receiving from a channel", text)
    assert "created by main.times" in text

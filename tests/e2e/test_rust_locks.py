"""Rust's locks: contention, hangs and their suspects, and the waits that only look like them."""
import re
import subprocess

import pytest

import loads
import rusts
from harness import Lab, output_of, profile, profile_hangs, waitwho
from remeasure import ACCURACY
from report import caused_by, check_open_waits, frame_of, functions, names

LOCKS = ["", "reader", "writer", "parking", "parking reader", "parking writer"]
HANGS = [*(f"stuck {lock}" for lock in [*LOCKS, "static"]), "leaked", "crossed",
         "crossed parking awake", "once"]
QUIET = ["receiver", "receiver empty", "idle"]


@pytest.fixture(scope="module", params=rusts.BUILDS)
def build(request):
    return request.param


def by_words(run, build, all_words):
    with Lab() as lab:
        results = run(lab, [rusts.workload(f"{build}/locks {words}") for words in all_words])
    return dict(zip(all_words, results.values()))


@pytest.fixture(scope="module")
@loads.busy
def convoys(build):
    """On a full machine, parking_lot's waiters would only yield, and never park."""
    return by_words(Lab.measure_all, build,
                    [*(f"convoy {lock}" for lock in LOCKS), "brief", "brief parking"])


@pytest.fixture(scope="module")
def hangs(build):
    return by_words(profile_hangs, build, [*HANGS, *QUIET, "receiver held"])


def suspects(finding):
    return [suspect["name"] for suspect in finding["evidence"]["suspects"]]


@pytest.mark.parametrize("lock", LOCKS)
def test_a_convoy_is_timed_and_blamed_on_the_slow_holder(convoys, lock):
    report, truth = convoys[f"convoy {lock}"]
    finding = report.only("lock_contention")
    assert (report.process["runtime"], report.process["analysis"]) == ("rust", "full")
    assert finding["subject"]["kind"] == ("rwlock" if lock.endswith("er") else "mutex")
    assert finding["blame"][0]["function"] == "locks::rebuild_index"
    assert "locks::look_up" in finding["subject"]["name"]
    assert "drop it" in finding["advice"]
    # parking_lot yields its CPU before it parks, and on a busy machine then waits to get it back.
    yielded = report.waited("cpu") if "parking" in lock else 0
    expected = truth["wait_seconds"]
    assert 0.9 * expected - yielded <= report.waited("lock") <= 1.1 * expected, ACCURACY
    share = caused_by(finding, "slow") / report.waited("lock")
    assert share == pytest.approx(truth["slow_share"], abs=0.1), ACCURACY


@pytest.mark.parametrize("words", ["brief", "brief parking"])
def test_brief_holds_raise_nothing(convoys, words):
    assert convoys[words][0].summaries == []


def test_names_have_no_mangling_and_no_hash(convoys, build):
    waiter = convoys["convoy parking"][0].only("lock_contention")["waiters"][0]
    assert "parking_lot::raw_mutex::RawMutex::lock_slow" in functions(waiter)
    assert not [name for name in functions(waiter) if re.search(r"^_[ZR]|[0-9a-f]{16}|\$", name)]
    assert frame_of(waiter, "locks::look_up")["file"] == ("locks.rs" if build == "debug" else None)


@pytest.mark.parametrize("lock", [*LOCKS, "static"])
def test_a_stuck_holder_is_the_only_suspect_and_is_not_called_the_holder(hangs, lock):
    report, truth = hangs[f"stuck {lock}"]
    finding = report.only("long_wait")
    check_open_waits(finding, truth)
    assert names(finding["waiters"]) == {"waiter-1", "waiter-2"}
    assert finding["holders"] == []
    assert suspects(finding) == ["keeper"]
    assert "locks::rebuild_index" in functions(finding["evidence"]["suspects"][0])


def test_a_static_lock_is_named(hangs):
    assert hangs["stuck static"][0].only("long_wait")["subject"]["name"] == "locks::INDEX"


def test_decoys_beside_a_leaked_guard_are_only_weak_suspects(hangs):
    finding = hangs["leaked"][0].only("long_wait")
    assert finding["holders"] == [] and finding["blame"] == []
    assert "knows" in suspects(finding)
    assert all("may have too" in each["reason"] for each in finding["evidence"]["suspects"])


def test_opposite_orders_are_a_deadlock_only_if_no_thread_can_run(hangs):
    proved = hangs["crossed"][0].only("deadlock")
    possible = hangs["crossed parking awake"][0].only("long_wait")
    assert "may be a deadlock" in possible["summary"]
    for finding in (proved, possible):
        assert finding["holders"] == []
        assert sorted(suspects(finding)) == ["back", "forth"]


def test_a_stuck_initialiser_is_no_all_clear(hangs):
    """In an older Rust, nothing leads from a waiter to its Once."""
    report, _ = hangs["once"]
    assert report.process["verdict"] != "healthy"
    assert report.waited("idle", "waiter-1") == 0


@pytest.mark.parametrize("words", QUIET)
def test_threads_that_wait_for_work_are_idle(hangs, words):
    report, _ = hangs[words]
    assert report.summaries == [] and report.process["unsure_because"] == []
    assert report.waited("lock") + report.waited("unknown") < 0.2


def test_a_worker_that_keeps_the_receivers_guard_through_its_job(hangs):
    finding = hangs["receiver held"][0].only("lock_contention")
    assert finding["holders"][0]["name"].startswith("worker-")
    assert "locks::run_job" in functions(finding["holders"][0])
    assert "The holder sleeps" in finding["advice"]


def test_a_recording_keeps_the_suspects_and_the_text_calls_them_so(lab, tmp_path):
    pid = lab.start(rusts.workload("release/locks stuck")).pid
    output_of(waitwho("profile", "--pid", pid, "--duration", "1s", "-o", tmp_path / "a.waitwho"))
    text = output_of(waitwho("report", "--long-wait", "1s", tmp_path / "a.waitwho"))
    text = " ".join(text.split())
    assert re.search(r'"keeper" \(tid \d+\) is a suspect, since the code', text), text
    assert "Held by" not in text


def test_a_stripped_program_is_unsure_and_says_what_to_do(lab, tmp_path):
    subprocess.run(["strip", "-o", tmp_path / "locks", rusts.FOLDER / "release/locks"], check=True)
    process = profile(lab.start(f"{tmp_path}/locks idle").pid, seconds=1).process
    assert (process["verdict"], process["analysis"]) == ("unsure", "native")
    assert re.search(r"Rust.* stripped.*`strip = ", process["unsure_because"][0])

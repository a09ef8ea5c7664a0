"""Go's locks and database/sql's pool, against the workloads' own clocks."""
import subprocess

import pytest

import loads
from databases import Postgres
from gos import SCENES, count, start_scenes
from harness import Lab, Workload, command_for
from lines import outrank_others
from pools import watch_started
from remeasure import ACCURACY

CONVOYS = ["convoy", "convoy rwlock", "convoy fresh"]
SECONDS = 10


def launch(lab, name, env=None):
    return Workload(lab.spawn(command_for(f"{SCENES} {name}", SECONDS), stdout=subprocess.PIPE,
                              env={"WORKLOAD_GATED": "1", **(env or {})}))


@pytest.fixture(scope="module")
@loads.heavy
def runs():
    with Lab() as lab:
        urls = Postgres(lab).urls("bank")
        others = start_scenes(lab, [f"database {word}" for word in
                                    ("roomy", "leaked", "nested", "row_lock")], urls)
        outrank_others(lab)
        timed = {name: launch(lab, name, urls)
                 for name in [*CONVOYS, "convoy healthy", "database busy"]}
        return watch_started(lab, timed, others)


def check_convoy(report, truth, function):
    finding = report.only("lock_contention")
    assert report.waited("lock") == pytest.approx(truth["wait_seconds"], rel=0.1), ACCURACY
    assert finding["blame"][0]["function"] == function
    assert len(report.process["threads"]) < 100


@pytest.mark.parametrize("name", CONVOYS)
def test_lock_wait_is_what_the_workload_timed(runs, name):
    check_convoy(*runs[name], "main.(*cache).refresh")


@loads.busy
@pytest.mark.one_version
def test_a_holder_that_computes_is_blamed(lab):
    outrank_others(lab)
    workload = launch(lab, "convoy computing")
    check_convoy(*watch_started(lab, {"it": workload}, {})["it"], "main.compute")


@pytest.mark.parametrize("name", ["convoy healthy", "database roomy"])
def test_brief_holds_and_a_large_pool_raise_nothing(runs, name):
    report, _ = runs[name]
    assert not report.own_findings and not report.process["unsure_because"]


def test_pool_wait_is_what_the_pool_counted(runs):
    report, truth = runs["database busy"]
    finding = report.only("pool_exhaustion")
    assert report.waited("pool") == pytest.approx(truth["wait_seconds"], rel=0.1), ACCURACY
    # The main goroutine has only a variable that points to the pool.
    assert [entry["function"] for entry in finding["blame"]] == ["main.sleepInTransaction"]
    assert (finding["evidence"]["size"], finding["evidence"]["unaccounted"]) == (2, 0)
    assert "kept across a sleep" in finding["summary"]


def test_rows_that_were_never_closed_have_no_holder(runs):
    finding = runs["database leaked"][0].only("pool_exhaustion")
    assert finding["evidence"]["unaccounted"] == 2 and not finding["holders"]
    assert count(finding["waiters"]) == 5


def test_a_query_within_open_rows_is_named(runs):
    finding = runs["database nested"][0].only("pool_exhaustion")
    assert "waits for another one" in finding["summary"]
    assert any(frame["function"] == "main.queryWithinRows"
               for frame in finding["holders"][0]["stack"])


def test_a_query_is_followed_to_the_row_lock(runs):
    finding = runs["database row_lock"][0].only("long_wait")
    assert finding["subject"]["name"] == "row lock in postgres"
    assert count(finding["waiters"]) == 3 and "idle in a transaction" in finding["summary"]

"""Python's transactions and pools, and the chains that lead out of it and into it."""
import subprocess
import time

import pytest

import loads
from databases import MariaDB, Postgres
from gateways import Upstream
from harness import Lab, Workload, command_for, profile
from pools import finding_of
from report import names

CPUS = loads.HEAVY
pytestmark = pytest.mark.one_version
LIBRARIES = ["django", "sqlalchemy", "psycopg"]
POOLS = {"sqlalchemy": "SQLAlchemy", "psycopg": "psycopg"}
DEPOSITS = {"deposit-1", "deposit-2", "deposit-3"}


def watch(folders, start_database, scenes, long_wait):
    with Lab() as lab:
        database, upstream = start_database(lab), Upstream(lab)
        started = {words: Workload(lab.spawn(
            command_for(f"python_servers/bank {words}"), stdout=subprocess.PIPE,
            env={**database.urls(folders.mktemp("bank").name),
                 "UPSTREAM_PORT": str(upstream.server_port)})) for words in scenes}
        pids = {words: workload.wait_ready().pid for words, workload in started.items()}
        time.sleep(1)
        report = profile(*pids.values(), seconds=4, options=["--long-wait", long_wait])
    return {words: report.about(pid) for words, pid in pids.items()}


@pytest.fixture(scope="module")
def on_postgres(tmp_path_factory):
    return watch(tmp_path_factory, Postgres, [
        *LIBRARIES, *(f"{name} healthy" for name in LIBRARIES),
        *(f"{name} pool" for name in POOLS), "psycopg crowded"], "1s")


@pytest.fixture(scope="module")
def on_mariadb(tmp_path_factory):
    return watch(tmp_path_factory, MariaDB, ["django", "sqlalchemy"], "100ms")


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_row_lock_leads_back_to_the_function_that_keeps_it(on_postgres, library):
    finding = finding_of(on_postgres[library], "long_wait")
    assert finding["subject"]["name"] == "row lock in postgres"
    assert names(finding["waiters"]) == DEPOSITS
    assert all(waiter["ongoing"] and waiter["seconds"] > 2 for waiter in finding["waiters"])
    assert finding["blame"][0]["function"] == "charge"
    assert "idle in a transaction" in finding["summary"] and '"withdrawal"' in finding["summary"]


def test_a_waiter_that_is_between_two_slices_is_still_waiting(on_postgres):
    finding, = on_postgres["psycopg crowded"].of_kind("long_wait")
    assert names(finding["waiters"]) == DEPOSITS and finding["evidence"]["timeouts"] == 0
    assert all(waiter["ongoing"] for waiter in finding["waiters"])


@pytest.mark.parametrize("library", POOLS)
def test_an_exhausted_pool_has_its_holder(on_postgres, library):
    finding = finding_of(on_postgres[f"{library} pool"], "pool_exhaustion")
    assert finding["subject"]["name"].startswith(POOLS[library])
    assert (finding["evidence"]["size"], finding["evidence"]["in_use"]) == (1, 1)
    assert names(finding["holders"]) == {"withdrawal"} and names(finding["waiters"]) == DEPOSITS
    assert finding["blame"][0]["function"] == "charge"


@pytest.mark.parametrize("library", LIBRARIES)
def test_brief_transactions_are_healthy(on_postgres, library):
    report = on_postgres[f"{library} healthy"]
    assert (report.summaries, report.process["unsure_because"]) == ([], [])


@pytest.mark.slow
@pytest.mark.parametrize("library", ["django", "sqlalchemy"])
def test_with_the_locks_unread_the_old_transaction_is_the_suspect(on_mariadb, library):
    finding = finding_of(on_mariadb[library], "stuck_threads")
    assert finding["evidence"]["suspects"][0]["name"] == "withdrawal"
    assert finding["blame"][0]["function"] == "charge"

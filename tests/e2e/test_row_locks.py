"""One request is stuck inside a transaction, and the others wait for its row."""
import json
import time
from pathlib import Path

import pytest

import banks
import loads
from databases import MariaDB, Postgres
from harness import Lab, children_of, output_of, pid_list, profile, wait_until, waitwho
from pools import finding_of
from report import Report, functions

CPUS = loads.HEAVY
CASES = [(kind, timeout) for kind in banks.METHODS for timeout in (None, "1")]
# Tomcat has more of them than connections.
CLIENTS = {"Rails": 4, "Tomcat": 6}
OPTIONS = ["--long-wait", "500ms"]


def start(lab, folders, database, kind, timeout, under=()):
    folder = folders.mktemp("bank")
    bank = banks.start(lab, folder, kind, database, under,
                       **({"LOCK_TIMEOUT": timeout} if timeout else {}))
    banks.keep_row(bank)
    bank.holder = database.idle_transaction(folder.name)
    return banks.deposit(bank, CLIENTS[kind])


@pytest.fixture(scope="module")
def nearby(tmp_path_factory):
    """Only the applications are profiled."""
    with Lab() as lab:
        database = Postgres(lab)
        crossed = banks.start(lab, tmp_path_factory.mktemp("bank"), "Rails", database)
        crossed.send("/audit")
        wait_until(lambda: database.query("select 1 from pg_stat_activity where backend_xid is "
                                          "not null"), "the row to be taken")
        crossed.send("/adjust")
        started = {case: start(lab, tmp_path_factory, database, *case) for case in CASES}
        time.sleep(1)
        report = profile(crossed.pid, *(bank.pid for bank in started.values()), seconds=5,
                         options=OPTIONS)
    return {"crossed": report.about(crossed.pid),
            **{case: (report.about(bank.pid), bank) for case, bank in started.items()}}


@pytest.mark.parametrize("kind, timeout", CASES)
def test_the_method_that_keeps_the_row_has_the_blame(nearby, kind, timeout):
    report, bank = nearby[kind, timeout]
    finding = finding_of(report, "long_wait")
    banks.check_blame(finding, kind)
    assert finding["subject"] == {"kind": "database_lock", "name": "row lock in postgres",
                                  "address": None}
    assert [holder["pid"] for holder in finding["holders"]] == [bank.holder["backend_pid"]]
    assert ("keep timing out" in finding["summary"]) == bool(timeout)
    assert "idle in a transaction" in finding["summary"]
    assert bank.truth["peer"] in finding["summary"]
    assert "UPDATE" not in json.dumps(finding)


def test_a_mutex_against_a_row_lock_is_a_deadlock(nearby):
    finding = finding_of(nearby["crossed"], "deadlock")
    assert {blame["function"] for blame in finding["blame"]} == {"Account.audit", "Account.adjust"}


@pytest.fixture(scope="module")
def unread(tmp_path_factory):
    """The applications and waitwho share a pid namespace, and the databases are outside it."""
    with Lab() as lab:
        postgres, mariadb = Postgres(lab), MariaDB(lab)
        first = lab.spawn(["unshare", "--pid", "--fork", "--mount-proc", "sleep", "120"])
        init, = wait_until(lambda: children_of(first.pid), "the namespace")
        wait_until(lambda: Path(f"/proc/{init}/comm").read_text() == "sleep\n", "its /proc")
        inside = ["nsenter", "--target", init, "--pid", "--mount", "--wd=."]
        started = {(kind, database.driver): start(lab, tmp_path_factory, database, kind, timeout,
                                                  inside)
                   for kind, database, timeout in [
                       ("Rails", postgres, "1"), ("Tomcat", postgres, None),
                       ("Rails", mariadb, None), ("Tomcat", mariadb, "1")]}
        pids = {case: int(Path(f"/proc/{children_of(bank.pid)[0]}/status").read_text()
                          .split("NSpid:")[1].splitlines()[0].split()[-1])
                for case, bank in started.items()}
        time.sleep(2)
        report = Report.parse(output_of(waitwho(
            "profile", "--format", "json", "-d", "5s", *OPTIONS, "--pid", pid_list(pids.values()),
            under=inside)))
    return {case: (report.about(pids[case]), bank) for case, bank in started.items()}


@pytest.mark.slow
@pytest.mark.parametrize("driver", ["postgresql", "mariadb"])
@pytest.mark.parametrize("kind", banks.METHODS)
def test_with_the_locks_unread_the_old_transaction_is_the_suspect(unread, kind, driver):
    report, bank = unread[kind, driver]
    finding = finding_of(report, "stuck_threads")
    banks.check_blame(finding, kind)
    # The other application has a transaction on the same server.
    own, other = finding["evidence"]["suspects"]
    assert banks.METHODS[kind][0] in functions(own) and other["pid"] != own["pid"]
    assert bank.holder.items() <= finding["evidence"].items()
    assert finding["holders"] == []

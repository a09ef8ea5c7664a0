"""PostgreSQL's locks, read from outside, against its own account of them."""
import json
import subprocess

import pytest

from databases import BANK, Postgres
from harness import Lab, Workload, output_of, profile, waitwho
from pools import finding_of

# What the first session does, what the next ones then wait for, and the name of that.
LOCKS = {
    "row": (["begin", "update rows set n = 1"], ["update rows set n = 2"] * 3, "row lock"),
    "table": (["begin", "select from tables"],
              ["alter table tables add m int", "select from tables"], "table lock"),
    "advisory": (["select pg_advisory_lock_shared(7)"], ["select pg_advisory_lock(7)"],
                 "advisory lock"),
}


@pytest.fixture(scope="module")
def blocked():
    with Lab() as lab:
        server = Postgres(lab)
        server.query("create table rows as select 0 n; create table tables (n int)")
        holders = {name: server.session(*first) for name, (first, _, _) in LOCKS.items()}
        server.session(*LOCKS["advisory"][0])
        waiters = {name: [server.session(statement) for statement in later]
                   for name, (_, later, _) in LOCKS.items()}
        server.session("select 1")
        yield server, holders, waiters


def dumped_blockers(server):
    dump = json.loads(output_of(waitwho("dump", "--format", "json", "--pid", server.pid)))
    return {process["pid"]: {holder["pid"] for holder in thread["holders"]}
            for process in dump["processes"] for thread in process["threads"] if thread["holders"]}


def test_blockers_are_those_of_pg_blocking_pids(blocked):
    truth = blocked[0].blockers()
    assert dumped_blockers(blocked[0]) == truth and len(truth) == 6


@pytest.mark.one_version
def test_a_backend_that_wakes_in_its_wait_is_still_blocked(blocked, lab):
    server = blocked[0]
    truth = server.blockers()
    lab.spawn(["sh", "-c", 'while kill -USR1 "$@"; do :; done', "sh", *truth])
    assert [dumped_blockers(server) for _ in range(3)] == [truth] * 3


def test_a_profile_of_the_server_or_of_a_client_leads_to_the_holders_client(blocked):
    server, holders, waiters = blocked
    report = profile(server.pid, waiters["row"][0][0], seconds=3)
    assert len(report.own_findings) == len(LOCKS), report.summaries
    for name, (client, backend) in holders.items():
        finding = finding_of(report.about(waiters[name][-1][1]), "long_wait")
        assert finding["subject"]["kind"] == "database_lock"
        assert finding["subject"]["name"] == f"{LOCKS[name][2]} in postgres"
        assert backend in {holder["pid"] for holder in finding["holders"]}
        assert client in {hop["pid"] for hop in finding["chain"]}
    client, other_backend = waiters["row"][0][0], waiters["row"][1][1]
    assert report.about(client).findings == report.about(other_backend).findings
    assert not any("timing out" in summary for summary in report.summaries)
    assert "update rows" not in json.dumps(report.data)


@pytest.mark.one_version
def test_a_hot_row_is_contention_from_either_side(lab):
    server = Postgres(lab, "-F")
    server.query("create table seats as select 0 n")
    client = Workload(lab.spawn(["/usr/bin/ruby", BANK / "hot_row.rb"], env=server.env,
                                stdout=subprocess.PIPE)).wait_ready()
    for pid in (client.pid, server.pid):
        finding = profile(pid, seconds=5).costliest("lock_contention")
        # Five of the six wait at any time. Only those that a sweep finds are counted.
        assert 10 < sum(waiter["seconds"] for waiter in finding["waiters"]) < 30
        assert finding["blame"][0]["function"] == "Object#reserve_seat"

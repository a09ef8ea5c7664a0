"""Libraries' pools, semaphores and transactions, and holders that wait as if for work."""
import pytest

import jdks
import loads
from harness import command_for, profile
from lines import findings_of, only
from pools import with_pools
from rails import check_quiet
from report import functions, names

pytestmark = pytest.mark.each_design
CPUS = loads.HEAVY
SUBJECTS = {
    "plain": "commons-pool (Library$Sessions)",
    "keyed": "commons-pool (Library$Shards)",
    "dbcp": "commons-pool (org.apache.commons.dbcp2.PoolableConnectionFactory)",
    "http4": "Apache HttpClient (127.0.0.1:{http4})",
    **({"http5": "Apache HttpClient (127.0.0.1:{http5})"} if jdks.SERIES > 8 else {}),
}
FRUGAL = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]


@pytest.fixture(scope="module")
def runs(module_lab, request):
    """Another JDK gets only the workloads whose objects or bytecodes are read."""
    commands = {
        "kept": with_pools(*FRUGAL, "Borrowers", 120),
        "transfers": with_pools(*FRUGAL, "Transfers", 120),
        **{word: with_pools(*FRUGAL, "Borrowers", word, 120) for word in ("roomy", "leaked")},
        **{word: command_for(f"java/Permits -Xmx32m {word}")
           for word in ("stuck", "busy", "signals", "turns")},
        **{word: command_for(f"java/Replies -Xmx32m {word}") for word in ("hung", "brief", "late")},
    }
    if "not one_version" in request.config.option.markexpr:
        commands = {name: commands[name] for name in ("kept", "transfers", "stuck", "signals")}
    started = {name: module_lab.launch(command) for name, command in commands.items()}
    for workload in started.values():
        workload.wait_ready().read_truth()
    report = profile(*(workload.pid for workload in started.values()), seconds=4)
    return {name: (report.about(workload.pid), workload.truth)
            for name, workload in started.items()}


def finding_about(report, waiter, kind):
    (finding,) = [one for one in findings_of(report) if waiter in names(one["waiters"])]
    assert finding["kind"] == kind, report.summaries
    return finding


def full_pool(run, library):
    report, truth = run
    finding = finding_about(report, library, "pool_exhaustion")
    assert len(findings_of(report)) == len(SUBJECTS), report.summaries
    assert finding["subject"]["name"] == SUBJECTS[library].format(**truth)
    assert finding["evidence"]["size"] == finding["evidence"]["in_use"] == truth["size"]
    assert "Borrowers.ask" in functions(finding["waiters"][0])
    return finding


@pytest.mark.parametrize("library", SUBJECTS)
def test_the_holders_of_a_pool_are_named(runs, library):
    finding = full_pool(runs["kept"], library)
    assert {(holder["name"], holder["doing"]) for holder in finding["holders"]} == {
        (f"{library}-holder-{number}", "sleep") for number in (1, 2)}
    assert finding["evidence"]["unaccounted"] == 0


@pytest.mark.one_version
@pytest.mark.parametrize("library", SUBJECTS)
def test_leaked_connections_are_counted(runs, library):
    finding = full_pool(runs["leaked"], library)
    assert not finding["holders"]
    assert finding["evidence"]["unaccounted"] == 2
    assert "never returns it" in finding["advice"]


@pytest.mark.one_version
@pytest.mark.parametrize("word", ["roomy", "turns"])
def test_the_healthy_twin_is_quiet(runs, word):
    check_quiet(runs[word][0])


@pytest.mark.parametrize("word", ["signals", pytest.param("brief", marks=pytest.mark.one_version)])
def test_a_signal_or_a_brief_select_is_not_even_a_reason_to_be_unsure(runs, word):
    report, _ = runs[word]
    check_quiet(report)
    assert report.process["unsure_because"] == []
    assert report.waited("pool") == 0


def test_a_semaphores_leaked_permits_are_counted(runs):
    finding = finding_about(runs["stuck"][0], "exporter", "pool_exhaustion")
    assert (finding["subject"]["kind"], finding["subject"]["name"]) == (
        "semaphore", "Semaphore (Permits.exports)")
    assert (finding["evidence"]["size"], finding["evidence"]["unaccounted"]) == (2, 2)
    assert "takes a permit and never returns it" in finding["advice"]


def test_a_wrapped_semaphores_holders_are_between_the_wrappers_calls(runs):
    finding = finding_about(runs["stuck"][0], "latecomer", "pool_exhaustion")
    assert names(finding["holders"]) == {"guest-1", "guest-2"}
    assert (finding["evidence"]["size"], finding["evidence"]["unaccounted"]) == (2, 0)


@pytest.mark.one_version
def test_a_semaphore_that_keeps_changing_hands_has_not_leaked(runs):
    finding = only(runs["busy"][0], "pool_exhaustion")
    assert "Permits.export" in functions(finding["holders"][0])
    assert "leaked" not in finding["summary"]


def test_waiters_in_a_transaction_are_pointed_out(runs):
    report, _ = runs["transfers"]
    finding = only(report, "long_wait")
    assert len(names(finding["waiters"])) == 5
    assert sorted(finding["evidence"]["in_transaction"]) == sorted(
        report.thread(name)["tid"] for name in ("hikari-open", "dbcp-open"))
    assert "2 stuck threads are inside a database transaction" in finding["summary"]


@pytest.mark.one_version
@pytest.mark.parametrize("holder, waiters", [
    ("caller-1", {"caller-2", "caller-3"}), ("pricer-1", {"pricer-2", "pricer-3"}),
    ("reader", {"pinger"})])
def test_a_holder_that_waits_as_if_for_work_hides_no_hang(runs, holder, waiters):
    finding = finding_about(runs["hung"][0], min(waiters), "long_wait")
    assert (names(finding["holders"]), names(finding["waiters"])) == ({holder}, waiters)


@pytest.mark.one_version
def test_workers_that_all_came_well_after_the_holder_are_a_reason_to_be_unsure(runs):
    report, _ = runs["late"]
    check_quiet(report)
    (reason,) = report.process["unsure_because"]
    assert "awaited by 2 threads" in reason and "Replies.awaitReply" in reason

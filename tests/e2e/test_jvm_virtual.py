"""Virtual threads: those on a carrier, and what is said of the rest."""
import pytest

import jdks
from harness import profile
from lines import only
from rails import check_quiet
from report import functions, names

pytestmark = jdks.since(21)
WORDS = ["pinned", "sleeper", "unmounted", "exited", "healthy", "slow", "no_carrier",
         "no_carrier held", "no_carrier held spare"]
PINNED = "(pinned to its carrier)"


@pytest.fixture(scope="module")
def reports(module_lab):
    command = "java/Virtual -Djdk.virtualThreadScheduler.parallelism=2 "
    started = module_lab.start_all([command + word for word in WORDS])
    report = profile(*(workload.pid for workload in started.values()))
    return {word: report.about(started[command + word].pid) for word in WORDS}


def pinning(report):
    return [limit for limit in report.process["limits"] if "pinned" in limit]


def test_mounted_threads_go_by_their_own_names(reports):
    finding = reports["pinned"].only("long_wait")
    assert finding["subject"]["name"] == "Virtual$Vault"
    assert names(finding["waiters"]) == {"visitor", "platform"}
    assert names(finding["holders"]) == {"keeper"}
    assert "Virtual.keep" in functions(finding["holders"][0])


def test_a_finding_points_out_pinned_carriers(reports):
    report = reports["pinned"]
    finding = report.only("long_wait")
    assert set(finding["evidence"]["pinned_carriers"]) == {
        report.thread(name)["tid"] for name in ("keeper", "visitor")}
    assert "pinned 2 carriers" in finding["summary"]
    assert {waiter["name"] for waiter in finding["waiters"]
            if PINNED in functions(waiter)} == {"visitor"}


def test_pinning_with_no_waiters_is_pointed_out_too(reports):
    check_quiet(reports["sleeper"])
    assert len(pinning(reports["sleeper"])) == 1
    assert "Workload.sleepFor" in pinning(reports["sleeper"])[0]


def test_an_unmounted_holder_is_unknown(reports):
    assert not reports["unmounted"].only("long_wait")["holders"]


def test_a_virtual_thread_that_ended_orphans_its_lock(reports):
    assert '"taker"' in reports["exited"].only("orphaned_lock")["summary"]


def test_healthy_ones_are_quiet_and_their_limit_is_stated(reports):
    check_quiet(reports["healthy"])
    assert not pinning(reports["healthy"])
    assert any("only while it is on a carrier" in limit
               for limit in reports["healthy"].process["limits"])


def test_the_thread_that_unblocks_them_is_idle(reports):
    assert reports["healthy"].waited("gc") + reports["healthy"].waited("unknown") < 1


def test_a_carrier_that_idles_while_its_thread_holds_a_lock_is_no_leader(reports):
    assert reports["slow"].waited("lock", "platform") > 2


@pytest.mark.parametrize("word", ["no_carrier", "no_carrier held"])
def test_carriers_that_are_all_pinned_behind_an_unmounted_thread_are_a_deadlock(reports, word):
    report = reports[word]
    finding = only(report, "deadlock")
    assert names(finding["holders"]) == names(finding["waiters"]) == {"first", "second"}
    assert set(finding["evidence"]["pinned_carriers"]) == {
        report.thread(name)["tid"] for name in ("first", "second")}
    for part in ('"first"', '"second"', "Virtual.report", "every carrier is pinned"):
        assert part in finding["summary"]
    assert "while pinned" in finding["advice"]


def test_with_a_carrier_to_spare_the_holder_may_yet_run(reports):
    assert names(only(reports["no_carrier held spare"], "long_wait")["waiters"]) == {"first"}

"""A waiter that is stuck inside a transaction of the real ActiveRecord, or of Sequel."""
import pytest

from harness import Lab, profile
from pools import check_exhausted
from rails import APP
from report import names

PLACES = ["inside", "saving", "outside", "committed", "holding", "filing"]
SEQUEL = ["full", "alone", "outside"]


@pytest.fixture(scope="module")
def hangs():
    with Lab() as lab:
        # Only Debian's Ruby has the gems.
        started = {place: lab.launch(["/usr/bin/ruby", APP / "transaction.rb", place, 120])
                   for place in PLACES}
        for word in SEQUEL:
            started[f"Sequel {word}"] = lab.launch(
                ["/usr/bin/ruby", APP / "sequel_pool.rb", word, 120])
        truths = {place: hang.wait_ready().read_truth() for place, hang in started.items()}
        report = profile(*(hang.pid for hang in started.values()), seconds=4,
                         options=["--long-wait", "100ms"])
    return {place: (report.about(started[place].pid), truths[place]) for place in started}


@pytest.mark.parametrize("place", ["inside", "saving"])
def test_the_waiter_in_a_transaction_is_pointed_out(hangs, place):
    report, truth = hangs[place]
    finding = report.only("long_wait")
    assert truth["in_transaction"]
    assert names(finding["waiters"]) == {"buyer", "browser"}
    assert finding["evidence"]["in_transaction"] == [report.thread("buyer")["tid"]]
    assert "1 stuck thread is inside an ActiveRecord transaction" in finding["summary"]
    assert "database locks" in finding["advice"]


@pytest.mark.parametrize("place", ["outside", "committed"])
def test_twin_whose_transaction_is_over(hangs, place):
    report, truth = hangs[place]
    finding = report.only("long_wait")
    assert not truth["in_transaction"]
    assert names(finding["waiters"]) == {"buyer", "browser"}
    assert "in_transaction" not in finding["evidence"]
    assert "ActiveRecord" not in finding["summary"]
    assert "database" not in finding["advice"]


def test_a_holder_that_sleeps_in_a_transaction_is_pointed_out(hangs):
    report, _ = hangs["holding"]
    assert report.only("long_wait")["evidence"]["in_transaction"] == [
        report.thread("refresher")["tid"]]


def test_so_is_a_thread_that_is_stuck_on_a_file_lock(hangs):
    report, _ = hangs["filing"]
    [finding] = [each for each in report.findings if each["subject"]["kind"] == "file_lock"]
    assert finding["evidence"]["in_transaction"] == [report.thread("buyer")["tid"]]


def test_a_sleep_inside_a_transaction_is_stuck_though_no_thread_waits_for_it(hangs):
    report, _ = hangs["Sequel alone"]
    [finding] = report.of_kind("stuck_threads")
    assert finding["evidence"]["in_transaction"] == [report.thread("holder-1")["tid"]]
    assert hangs["Sequel outside"][0].process["verdict"] == "healthy"


def test_sequels_pool_leads_to_the_transactions_that_keep_it(hangs):
    finding = check_exhausted(*hangs["Sequel full"], "Sequel")
    assert names(finding["holders"]) == {"holder-1", "holder-2"}
    assert len(finding["evidence"]["in_transaction"]) == 2

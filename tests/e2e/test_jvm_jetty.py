"""A real Jetty, under wrk: on Debian's JDK, the oldest and the newest."""
import pytest

import loads
from harness import profile
from jdks import SERIES, only_if
from jetty_shop import Jetty
from rails import check_quiet, kinds
from report import functions

CPUS = loads.ALONE
pytestmark = [pytest.mark.slow, only_if(SERIES not in (11, 21))]


@pytest.fixture(scope="module")
def jetty(module_lab):
    return Jetty(module_lab)


def test_quiet_when_idle(jetty):
    report = profile(jetty.pid, seconds=2)
    check_quiet(report)
    for thread in report.process["threads"]:
        assert sum(thread["wait_seconds"].get(kind, 0)
                   for kind in ("lock", "gc", "unknown")) < 0.5, thread


def test_quiet_under_load(jetty, lab):
    jetty.load(lab, "/remote", connections=64)
    before = jetty.served()
    check_quiet(profile(jetty.pid))
    assert jetty.served() > before


def test_a_slow_synchronized_method_is_named(jetty, lab):
    jetty.load(lab, "/orders", connections=8)
    report = profile(jetty.pid)
    assert kinds(report) <= {"lock_contention", "cpu_starvation"}, report.summaries
    finding = report.costliest("lock_contention")
    assert finding["subject"]["name"] == "Shop$Inventory"
    assert finding["blame"][0]["function"] == "Shop$Inventory.reserve"
    assert "Shop$Inventory.reserve" in finding["summary"]
    assert finding["holders"][0]["name"].startswith("qtp")
    assert "Shop.handle" in functions(finding["waiters"][0])

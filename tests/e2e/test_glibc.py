"""What depends on how a release of glibc waits. WAITWHO_GLIBC has programs built for another."""
import os
import time

import pytest

from faults import check_deadlock
from harness import BUILD, Lab, profile
from report import names

PROGRAMS = os.environ.get("WAITWHO_GLIBC", BUILD / "workloads/glibc")
HEALTHY = ["idle pool", "idle pool loaded", "idle semaphore", "idle join", "idle barrier",
           "followers queue", "followers queue loaded", "followers queue loaded pshared",
           "followers accept"]
DEAD_ENDS = ["dead_ends once", "dead_ends join"]


@pytest.fixture(scope="module")
def reports():
    with Lab() as lab:
        started = {name: lab.launch([*f"{PROGRAMS}/{name}".split(), 60]).wait_ready()
                   for name in [*HEALTHY, "deadlock", "orphan", *DEAD_ENDS]}
        time.sleep(1)
        report = profile(*(workload.pid for workload in started.values()))
    return {name: report.about(int(workload.ready_line.split()[1]))
            for name, workload in started.items()}


@pytest.mark.parametrize("name", HEALTHY)
def test_waiting_for_work_is_healthy(reports, name):
    report = reports[name]
    assert (report.summaries, report.process["unsure_because"]) == ([], [])
    assert report.waited("unknown") < 0.1


def test_a_deadlock(reports):
    check_deadlock(reports["deadlock"])


@pytest.mark.parametrize("name", DEAD_ENDS)
def test_a_deadlock_through_a_wait_that_records_no_owner(reports, name):
    assert names(reports[name].only("deadlock")["holders"]) == {"child"}


def test_a_holder_that_is_back_at_its_condition_variable_has_orphaned_its_lock(reports):
    assert reports["orphan"].only("orphaned_lock")["evidence"]["reason"] == (
        "holder_waiting_for_work")

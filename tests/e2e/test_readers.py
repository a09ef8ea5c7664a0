"""A lock's holder reads a descriptor: an idle pool if that brings work, else a hang or a convoy."""
import time

import pytest

from harness import Lab, profile

HEALTHY = [*(f"glibc/readers {source}{load}" for source in ("pipe", "fifo", "eventfd", "udp")
             for load in ("", " loaded")),
           "musl/readers pipe", "musl/readers pipe loaded", "glibc/readers fed"]
SICK = {"glibc/readers child": "long_wait", "glibc/readers spawn": "lock_contention",
        "glibc/readers helper": "lock_contention"}


@pytest.fixture(scope="module")
def reports():
    with Lab() as lab:
        started = lab.start_all([*HEALTHY, *SICK])
        time.sleep(1)
        report = profile(*(workload.pid for workload in started.values()), seconds=6)
    return {name: report.about(workload.pid) for name, workload in started.items()}


@pytest.mark.parametrize("workload", HEALTHY)
def test_a_leader_that_reads_its_jobs_has_idle_followers(reports, workload):
    assert reports[workload].summaries == []
    assert reports[workload].waited("lock") < 0.5


@pytest.mark.parametrize("workload", SICK)
def test_a_holder_that_reads_a_reply_is_to_blame(reports, workload):
    finding = reports[workload].only(SICK[workload])
    assert finding["blame"][0]["function"] in ("read_word", "read_next")

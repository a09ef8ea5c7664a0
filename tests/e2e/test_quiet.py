"""Healthy processes that look like sick ones from the kernel's side."""
import signal
import time

import pytest

from harness import LIBCS, Lab, profile
from remeasure import ACCURACY

LOADS = ["", " loaded"]
POOLS = [
    *(f"{libc}/idle pool{load}" for libc in LIBCS for load in LOADS),
    *(f"ruby/idle {pool}{load}" for pool in ("pool", "condition") for load in LOADS),
]
FOLLOWERS = [
    *(f"{program} {work}{load}" for program in ("glibc/followers", "musl/followers errorcheck")
      for work in ("accept", "epoll", "queue") for load in LOADS),
    *(f"ruby/idle followers_{work}{load}" for work in ("accept", "queue") for load in LOADS),
]
# No owner is recorded, or the C library's frames are among the program's own.
HIDDEN_FOLLOWERS = [
    f"{program} {work}{load}" for work in ("accept", "poll", "queue") for load in LOADS
    for program in ("musl/followers", "musl/followers-static", "glibc/followers-static")
]
OTHERS = [
    *(f"{libc}/idle {wait}" for libc in LIBCS for wait in ("semaphore", "join", "barrier", "held")),
    "ruby/idle held",
]
BARE_FUTEXES = [f"{libc}/idle futex" for libc in LIBCS]


@pytest.fixture(scope="module")
def reports(request):
    """Only of the workloads whose tests are selected, which for another Ruby is few."""
    selected = {item.callspec.params.get("workload") for item in request.session.items
                if hasattr(item, "callspec")}
    groups = [[name for name in group if name in selected]
              for group in (POOLS + OTHERS + BARE_FUTEXES, FOLLOWERS, HIDDEN_FOLLOWERS)]
    results = {}
    for group in filter(None, groups):
        with Lab() as lab:
            started = lab.start_all(group)
            # Long enough for any wait that is taken for a lock's to pass --long-wait.
            time.sleep(1)
            report = profile(*(workload.pid for workload in started.values()))
        results.update({name: report.about(workload.pid) for name, workload in started.items()})
    return results


@pytest.mark.parametrize("workload", POOLS + FOLLOWERS + HIDDEN_FOLLOWERS)
def test_waiting_for_work_is_idle(reports, workload):
    report = reports[workload]
    assert report.summaries == []
    assert report.process["unsure_because"] == []
    for number in range(1, 5):
        assert report.waited("idle", f"worker-{number}") > 0.8 * report.data["duration_seconds"]


@pytest.mark.parametrize("workload", OTHERS)
def test_other_waits_are_not_lock_waits(reports, workload):
    assert reports[workload].summaries == []
    assert reports[workload].waited("lock") < 0.1


@pytest.mark.parametrize("workload", BARE_FUTEXES)
def test_a_bare_futex_is_unknown(reports, workload):
    report = reports[workload]
    assert report.summaries == []
    assert report.waited("unknown") == pytest.approx(
        4 * report.data["duration_seconds"], rel=0.05), ACCURACY


def test_a_stopped_process_is_not_hung(lab):
    # A convoy stops with its waiters' registers still showing a futex wait.
    workloads = lab.start_all(["glibc/convoy", "musl/convoy", "glibc/idle", "ruby/convoy"]).values()
    time.sleep(0.3)
    for workload in workloads:
        workload.process.send_signal(signal.SIGSTOP)
    report = profile(*(workload.pid for workload in workloads))
    assert len(report.processes) == len(workloads)
    assert report.summaries == []
    assert all("stopped" in " ".join(process["limits"]) for process in report.processes)

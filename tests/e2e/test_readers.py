"""A lock's holder reads a descriptor: an idle pool if that brings work, else a hang or a convoy."""
import time

import pytest

from harness import Lab, profile
from lines import findings_of, only
from report import functions

HEALTHY = [*(f"glibc/readers {source}{load}" for load in ("", " loaded")
             for source in ("pipe", "fifo", "eventfd", "udp", "unix", "pipe results")),
           "musl/readers pipe", "musl/readers pipe loaded", "glibc/readers fed",
           "glibc/readers fed results", "glibc/readers pipe loaded fast",
           "glibc/readers fed results fast"]
SICK = {"glibc/readers child": "long_wait", "glibc/readers unclosed": "long_wait",
        "glibc/readers spawn": "lock_contention", "glibc/readers helper": "lock_contention"}
UNCLEAR = [f"glibc/readers {words}"
           for words in ("unfed", "pipe asks", "fifo asks", "eventfd asks", "eventfd signals",
                         "udp client")]
IN_TURNS = "glibc/readers udp client loaded"


@pytest.fixture(scope="module")
def reports():
    with Lab() as lab:
        started = lab.start_all([*HEALTHY, *SICK, *UNCLEAR, IN_TURNS])
        time.sleep(1)
        report = profile(*(workload.pid for workload in started.values()), seconds=6)
    return {name: report.about(workload.pid) for name, workload in started.items()}


@pytest.mark.parametrize("workload", HEALTHY)
def test_a_leader_that_reads_its_jobs_has_idle_followers(reports, workload):
    assert findings_of(reports[workload]) == []
    assert reports[workload].process["unsure_because"] == []
    assert reports[workload].waited("lock") < 0.5


@pytest.mark.parametrize("workload", SICK)
def test_a_holder_that_reads_a_reply_is_to_blame(reports, workload):
    finding = only(reports[workload], SICK[workload])
    assert {"read_word", "read_next"} & set(functions(finding["holders"][0]))
    # The blame goes on to a child that stays stuck.
    assert (finding["blame"][0]["function"] in ("read_word", "read_next")
            or finding["chain"][-1]["pid"] != finding["pid"])


@pytest.mark.parametrize("workload", UNCLEAR)
def test_a_read_that_could_be_either_gets_no_alarm_and_no_all_clear(reports, workload):
    assert reports[workload].summaries == []
    [reason] = reports[workload].process["unsure_because"]
    assert "holding a lock that is awaited by 3 threads" in reason


def test_so_does_a_clients_socket_that_threads_read_in_turns(reports):
    assert reports[IN_TURNS].summaries == []
    [reason] = reports[IN_TURNS].process["unsure_because"]
    assert "take turns with a lock to read in read_" in reason

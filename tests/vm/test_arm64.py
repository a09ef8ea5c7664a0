"""Native analysis on arm64, and the words for what is left out there."""
import json

import pytest

from checks import check_deadlock, check_idle_workers, check_slow_holder, kinds, only
from report import functions, names


def own_functions(entry, *wanted):
    """Those of `wanted` that the stack has, in its order. A guess does not count."""
    return [frame["function"] for frame in entry["stack"]
            if frame["function"] in wanted and not frame.get("guessed")]


def test_the_kernel_is_the_one_meant(arm64):
    release = arm64.read("release").strip()
    assert release.startswith("6.1.") and release.endswith("arm64")


def test_the_processor_signs_return_addresses(arm64):
    assert "paca" in arm64.read("cpuinfo").split()


@pytest.mark.parametrize("workload", ["glibc-deadlock", "musl-deadlock", "static-deadlock"])
def test_a_deadlock_from_before_the_attach(arm64, workload):
    report = arm64.report("asleep", workload)
    assert (report.process["runtime"], report.process["analysis"]) == ("native", "full")
    # Emulated, a child that reads DWARF takes seconds to start. That may cost lines, and no more.
    assert all("have no lines" in limit for limit in report.process["limits"])
    check_deadlock(report)
    for holder in only(report, "deadlock")["holders"]:
        assert own_functions(holder, holder["name"]) == [holder["name"]]


@pytest.mark.parametrize("workload, function", [("glibc-convoy", "rebuild_index"),
                                                ("musl-convoy", "compact_index")])
def test_convoy(arm64, workload, function):
    report = arm64.report("convoys", workload)
    check_slow_holder(report, function)
    holder = only(report, "lock_contention")["holders"][0]
    assert own_functions(holder, function, "slow_loop") == [function, "slow_loop"]


def test_a_rwlocks_writer_is_named_as_it_polls_a_connection(arm64):
    finding = only(arm64.report("asleep", "rwlock"), "long_wait")
    assert finding["subject"]["name"] == "cache_rwlock"
    assert "fetch_value" in functions(finding["holders"][0])
    assert "I/O" in finding["summary"]


def test_a_convoy_gets_a_futex_probe(arm64):
    assert "futex" in arm64.report("convoys", "glibc-convoy").process["probes"]


@pytest.mark.parametrize("workload, inner", [("leaf", "spin_in_leaf"),
                                             ("glibc-signal", "on_signal"),
                                             ("musl-signal", "on_signal")])
def test_a_holders_stack_is_whole(arm64, workload, inner):
    holder = only(arm64.report("asleep", workload), "long_wait")["holders"][0]
    assert own_functions(holder, inner, "refresh_cache") == [inner, "refresh_cache"]


@pytest.mark.parametrize("workload", ["glibc-pool", "musl-pool", "accept", "epoll", "poll"])
def test_waiting_for_work_is_idle(arm64, workload):
    check_idle_workers(arm64.report("asleep", workload))


def test_locks_taken_in_order_raise_nothing(arm64):
    assert kinds(arm64.report("asleep", "healthy")) == []


def test_a_32_bit_call_is_not_taken_for_another(arm64):
    report = arm64.report("asleep", "arm32")
    assert {kind for kind, time in report.process["wait_seconds"].items() if time} == {"unknown"}


def test_the_daemon_logs_a_deadlock(arm64):
    lines = map(json.loads, arm64.run("daemon").output.splitlines())
    line = next(line for line in lines if line["kind"] != "cpu_starvation")
    assert (line["kind"], line["pid"]) == ("deadlock", arm64.pid("node-deadlock"))
    assert names(line["holders"]) == {"transfer", "audit"}


def test_doctor_passes(arm64):
    assert "FAILED" not in arm64.run("doctor").output


def test_doctor_says_that_watchpoints_are_left_out(arm64):
    assert "A watchpoint on one could hang a thread" in arm64.run("doctor").output

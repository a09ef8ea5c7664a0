"""The main findings on each of Debian's kernels. Emulation is slow, so nothing here is timed."""
import pytest

from checks import check_deadlock, check_idle_workers, check_slow_holder, only
from report import functions, names


def test_the_kernel_is_the_one_meant(guest, series):
    assert guest.read("release").startswith(f"{series}.")


def test_doctor_finds_nothing_wrong(guest):
    output = guest.run("doctor").output
    assert "FAILED" not in output and "partly" not in output


@pytest.mark.parametrize("workload", ["glibc-convoy", "musl-convoy"])
def test_convoy(guest, workload):
    check_slow_holder(guest.report("convoys", workload))


def test_a_convoy_gets_a_futex_probe(guest):
    assert {"sched", "futex"} <= set(guest.report("convoys", "glibc-convoy").process["probes"])


def test_a_command_is_followed_from_exec_to_exit(guest):
    check_slow_holder(guest.report("command"))


@pytest.mark.parametrize("workload, frame", [("glibc-deadlock", "{}"),
                                             ("ruby-deadlock", "Bank#{}")])
def test_a_deadlock_from_before_the_attach(guest, workload, frame):
    check_deadlock(guest.report("asleep", workload), frame)


def test_a_deadlock_has_its_age(guest):
    run = guest.run("asleep")
    unwatched = run.began - guest.truth("glibc-deadlock")["blocked_at"]
    for waiter in only(guest.report("asleep", "glibc-deadlock"), "deadlock")["waiters"]:
        assert waiter["ongoing"]
        assert waiter["seconds"] + unwatched / 2 < waiter["age_seconds"] < run.ended


@pytest.mark.parametrize("workload", ["glibc-pool", "musl-pool", "ruby-pool", "glibc-followers"])
def test_waiting_for_work_is_idle(guest, workload):
    check_idle_workers(guest.report("asleep", workload))


@pytest.mark.parametrize("workload, waiting", [("stalled-pool", 2), ("stalled-loop", 3)])
def test_a_servers_sockets_show_its_waiting_clients(guest, workload, waiting):
    evidence = only(guest.report("asleep", workload), "stalled_workers")["evidence"]
    assert evidence["waiting_clients"] == waiting
    assert evidence["listener"] == guest.truth(workload)["address"]
    assert 4 < evidence["client_wait_seconds"] < guest.run("asleep").ended


@pytest.mark.parametrize("workload", ["file-lock", "connection"])
def test_a_wait_is_followed_to_another_process(guest, workload):
    [finding] = [finding for finding in guest.report("chains").findings
                 if finding["pid"] == guest.truth(workload)["target"]]
    assert finding["chain"][-1]["pid"] == guest.pid(workload)
    assert "keep_busy" in functions(finding["chain"][-1])


def test_a_kernel_thread_is_refused(guest):
    assert guest.status("kernel-thread") == 1
    assert "kernel thread" in guest.read("kernel-thread.stderr")


def test_the_gvl_hog_is_named(guest):
    report = guest.report("gvl", "ruby-gvl")
    assert (report.process["runtime"], report.process["analysis"]) == ("ruby", "full")
    finding = only(report, "gvl_contention")
    assert finding["holders"][0]["name"] == "monthly report builder"
    assert finding["blame"][0]["function"] == "Report#build"


def test_a_java_monitors_holder_is_named(guest):
    finding = only(guest.report("monitor", "java-convoy"), "lock_contention")
    assert finding["subject"]["name"] == "Convoy$Ledger"
    assert finding["holders"][0]["name"] == "slow"
    assert "Convoy.audit" in functions(finding["holders"][0])


def test_a_jvms_pauses_are_seen_with_their_stacks(guest):
    report = guest.report("pauses", "java-pauses")
    assert (report.process["runtime"], report.process["analysis"]) == ("jvm", "full")
    finding = only(report, "gc_pressure")
    assert finding["holders"][0]["name"] == "maker"
    assert finding["blame"][0]["function"] == "Garbage.tidyUp"


def test_a_watchpoint_finds_who_flips_a_type_check_cache(guest):
    finding = only(guest.report("checks", "java-checks"), "secondary_super_cache")
    assert finding["subject"]["name"] == "Pollution$Order"
    assert names(finding["holders"]) == {"cashier-1"}


def test_a_cgroup_v2_limit_is_named_as_the_cause(guest):
    report = guest.report("cgroup")
    assert report.pids == {guest.pid("limited")}
    assert report.only("cpu_starvation")["evidence"]["cause"] == "cpu_limit"

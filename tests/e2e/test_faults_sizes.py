"""Targets that are larger than a cap: nothing wrong is reported, and the loss is shown."""
import pytest

import cgroups
import loads
import rubies
from faults import check_deadlock, limits_of
from harness import command_for, profile, profile_json
from lines import findings_of
from pools import finding_of, with_pools
from report import names

CPUS = loads.HEAVY
pytestmark = pytest.mark.slow
MAX_CGROUPS = 4096
MAX_POOLS = 64


def watch_hangs(lab, commands):
    started = {name: lab.launch(command) for name, command in commands.items()}
    for workload in started.values():
        workload.wait_ready().read_truth()
    report = profile(*(workload.pid for workload in started.values()), seconds=6)
    return {name: report.about(workload.pid) for name, workload in started.items()}


@pytest.fixture(scope="module")
def pools(module_lab):
    return watch_hangs(module_lab, {
        "many": with_pools("Tenants", 120),
        "countless": with_pools("-Xmx64m", "Tenants", "countless", 120),
        "huge hikari": with_pools("Tenants", "huge", 120),
        "huge record": command_for("ruby/record_pool huge")})


@pytest.fixture(scope="module")
def crowds(module_lab):
    return watch_hangs(module_lab, {word: command_for(f"ruby/multitude {word}")
                                    for word in ("", "healthy")})


@pytest.mark.parametrize("name", ["many", "countless"])
def test_no_pool_gets_the_waiters_of_those_past_the_cap(pools, name):
    findings = findings_of(pools[name])
    assert findings, limits_of(pools[name])
    for finding in findings:
        assert finding["kind"] == "pool_exhaustion"
        waiter, = names(finding["waiters"])
        assert finding["subject"]["name"] == f"HikariCP ({waiter})"
    assert f"over {MAX_POOLS} connection pools" in limits_of(pools[name])


@pytest.mark.parametrize("name", ["huge hikari", "huge record"])
def test_a_pool_that_is_read_in_part_is_not_said_to_have_room(pools, name):
    finding = finding_of(pools[name], "pool_exhaustion")
    assert finding["evidence"]["size"] == 1100
    assert "in_use" not in finding["evidence"]
    assert "a pool of over 1024 connections" in limits_of(pools[name])


def test_a_deadlock_among_more_threads_than_the_kernel_searches(crowds):
    assert names(finding_of(crowds[""], "deadlock")["holders"]) == {"transfer", "audit"}
    assert findings_of(crowds["healthy"]) == []
    for report in crowds.values():
        assert "over a thousand threads" in limits_of(report)


@pytest.mark.applies(rubies.SERIES >= (3, 0))
def test_a_deadlock_among_more_ractors_than_are_listed(lab):
    report = watch_hangs(lab, {"ractors": command_for("ruby/multitude ractors")})["ractors"]
    assert names(finding_of(report, "deadlock")["holders"]) == {"transfer", "audit"}
    assert "too many Ractors" in limits_of(report)


def test_a_family_may_be_deeper_than_the_search_for_an_ancestor(lab):
    descend = 'n=$1; shift; [ "$n" = 0 ] && exec "$@"; sh -c "$0" "$0" $((n - 1)) "$@"; exit'
    family = lab.launch(["sh", "-c", descend, descend, 100, *command_for("glibc/deadlock")])
    youngest = int(family.wait_ready().ready_line.split()[1])
    report = profile(family.pid)
    assert len(report.pids) == 101
    check_deadlock(report.about(youngest))


def test_more_cgroups_than_are_walked(lab):
    cgroup = lab.enter_context(cgroups.temporary("v2"))
    for number in range(MAX_CGROUPS):
        (cgroup / str(number)).mkdir()
    lab.start("glibc/deadlock", cgroup=cgroup)
    report = profile_json("--cgroup", cgroup, "--duration", "3s")
    check_deadlock(report)
    assert ["too many cgroups" in limit for limit in report.data["limits"]] == [True]

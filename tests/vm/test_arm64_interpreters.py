"""Ruby and Python on arm64."""
import shutil
from pathlib import Path

import pytest

import initramfs
from checks import check_deadlock, check_idle_workers, kinds, only
from harness import WORKLOADS
from report import Report, functions, names

FILES = ["usr/bin/ruby*", "usr/lib/*-linux-gnu/ruby", "usr/lib/ruby/3*",
         "usr/bin/python3.11", "usr/lib/python3.11"]
GEMS = Path("/usr/share/rubygems-integration/all/gems")


def add_interpreters(root):
    initramfs.copy_from_sysroot(FILES, root)
    (root / "usr/bin/python3").symlink_to("python3.11")
    for gem in GEMS.glob("connection_pool-*"):
        shutil.copytree(gem, root / gem.relative_to("/"))
    # They look for the build three folders up.
    shutil.copytree(WORKLOADS / "python", root / "source/tests/workloads/python")
    (root / "workloads/python").symlink_to("/source/tests/workloads/python")


@pytest.fixture(scope="module")
def guest(boot_arm64):
    return boot_arm64("arm64_interpreters", add_interpreters)


@pytest.mark.parametrize("runtime", ["ruby", "python"])
def test_it_is_read_in_full(guest, runtime):
    process = guest.report("asleep", f"{runtime}-deadlock").process
    assert (process["runtime"], process["analysis"]) == (runtime, "full")


def test_a_ruby_deadlock(guest):
    check_deadlock(guest.report("asleep", "ruby-deadlock"), "Bank#{}")


def test_a_ruby_monitor_that_was_left_locked(guest):
    assert only(guest.report("asleep", "ruby-orphan"), "orphaned_lock")["holders"]


def test_a_ruby_pool_whose_holders_are_idle(guest):
    finding = only(guest.report("asleep", "ruby-pool"), "pool_exhaustion")
    assert finding["subject"]["name"].startswith("ConnectionPool") and finding["holders"]


def test_the_mutex_probe_finds_where_a_lock_was_taken(guest):
    finding = Report.parse(guest.read("takes.json")).costliest("lock_contention")
    assert "Mailer#open_session" in functions({"stack": finding["evidence"]["taken_at"]})


def test_a_python_deadlock(guest):
    finding = only(guest.report("asleep", "python-deadlock"), "deadlock")
    assert names(finding["waiters"]) == {"audit", "adjust"}
    assert 'Cache._lock, held by "adjust"' in finding["summary"]


def test_a_python_locks_holder(guest):
    finding = only(guest.report("asleep", "python-long"), "long_wait")
    assert names(finding["holders"]) == {"refresher"}
    assert finding["blame"][0]["function"] == "fetch_prices"


def test_a_blocked_event_loop(guest):
    assert "fetch_prices" in guest.report("asleep", "python-loop").findings[0]["summary"]


def test_waiting_for_work_is_idle(guest):
    check_idle_workers(guest.report("asleep", "ruby-idle"))
    assert kinds(guest.report("asleep", "python-idle")) == []


@pytest.mark.parametrize("workload, function", [("ruby-gvl", "Report#build"),
                                                ("python-gil", "Report.build")])
def test_the_hog_is_named(guest, workload, function):
    finding = guest.logged("gvl_contention", workload)
    assert finding["holders"][0]["name"] == "monthly report builder"
    assert finding["blame"][0]["function"] == function


def test_rubys_collections_are_blamed(guest):
    finding = guest.logged("gc_pressure", "ruby-gc")
    assert finding["evidence"]["cause"] == "explicit"
    assert "Export#run" in functions(finding["holders"][0])

"""Go, Rust, and the native locks that record no owner, on arm64."""
import re
import shutil

import pytest

from checks import kinds, only
from gos import count
from guest import STEADY_ARM64
from initramfs import ARM64_BUILD
from report import functions, names

# Debian's Go, stripped; and the newest, as a PIE with cgo.
OLD, NEW = "go/scenes", "go/scenes-cgo-pie"
ACCOUNT = "main.(*account)."
GO_HOLDERS = {f"{OLD} held if_deferred": ACCOUNT + "defersOnlyIf",
              f"{OLD} held socket": ACCOUNT + "holdOnSocket",
              f"{OLD} rwlock reader": ACCOUNT + "convert",
              f"{NEW} held loop": ACCOUNT + "holdInLoop",
              f"{NEW} held in_c": "main.holdInC",
              f"{NEW} global": "main.holdGlobal"}
GO_PILES = {f"{OLD} pile producers": "main.produce", f"{NEW} pile requests": "main.awaitResult"}
GO_DEADLOCKS = [f"{OLD} deadlock plain"]
GO_SUSPECTS = [f"{OLD} held if_plain"]
GO_LEAKS = [f"{NEW} held leaked"]
GO_POOLS = [f"{NEW} database nested"]
INITIALISERS = ["glibc/initialisers slow", "glibc/initialisers once slow",
                "glibc/initialisers-stripped slow"]
READERS = ["glibc/starved_writer deadlock"]
RUST_HANGS = ["release/locks stuck", "release/locks stuck reader", "release/locks stuck parking"]
TOKIO_HANGS = ["release/tasks condvar"]
HEALTHY = [f"{NEW} backlog", "glibc/initialisers healthy", "release/locks idle",
           "release/tasks offloads"]
GO_CONVOYS = [f"{OLD} convoy"]
RUST_CONVOYS = ["release/locks convoy"]

# Those that keep working come last, so that they cost the emulator least.
WORKLOADS = [*GO_HOLDERS, *GO_PILES, *GO_DEADLOCKS, *GO_SUSPECTS, *GO_LEAKS, *GO_POOLS,
             *INITIALISERS, *READERS, *RUST_HANGS, *HEALTHY, *TOKIO_HANGS, *GO_CONVOYS,
             *RUST_CONVOYS]


def name_of(workload):
    return re.sub("[/ ]", "-", workload)


def add_workloads(root):
    for program in {workload.split()[0] for workload in WORKLOADS}:
        target = root / "workloads" / program
        target.parent.mkdir(parents=True, exist_ok=True)
        folder = "rust" if program.endswith(("/locks", "/tasks")) else "compiled"
        shutil.copy(ARM64_BUILD / folder / program, target)
    (root / "commands").write_text("".join(f"{name_of(each)} {each}\n" for each in WORKLOADS))


@pytest.fixture(scope="module")
def reports(boot_arm64):
    if not (ARM64_BUILD / "compiled").exists():
        pytest.fail("nothing to test: run `make arm64-compiled`", pytrace=False)
    guest = boot_arm64("arm64_compiled", add_workloads, STEADY_ARM64)
    return {workload: guest.report("all", name_of(workload)) for workload in WORKLOADS}


@pytest.mark.parametrize("workload, function", GO_HOLDERS.items())
def test_gos_holder_is_named_and_no_decoy(reports, workload, function):
    report = reports[workload]
    assert (report.process["runtime"], report.process["analysis"]) == ("go", "full")
    finding = only(report, "long_wait")
    assert finding["holders"], finding["summary"]
    assert all(function in functions(holder) for holder in finding["holders"])
    assert count(finding["waiters"]) == 5


def test_a_holder_is_followed_into_c_and_to_another_process(reports):
    in_c = only(reports[f"{NEW} held in_c"], "long_wait")
    assert "sleeping in nap_in_c" in in_c["summary"]
    assert "The other end is" in only(reports[f"{OLD} held socket"], "long_wait")["summary"]


@pytest.mark.parametrize("workload", GO_DEADLOCKS)
def test_goroutines_in_a_deadlock(reports, workload):
    holders = only(reports[workload], "deadlock")["holders"]
    assert ["main.transferByHand" in functions(holder) for holder in holders] == [True, True]


@pytest.mark.parametrize("workload", GO_SUSPECTS)
def test_a_goroutine_that_unlocks_by_a_flag_is_only_a_suspect(reports, workload):
    finding = only(reports[workload], "long_wait")
    suspect, = finding["evidence"]["suspects"]
    assert not finding["holders"] and ACCOUNT + "holdOnlyIf" in functions(suspect)


@pytest.mark.parametrize("workload", GO_LEAKS)
def test_a_leaked_lock_blames_nobody(reports, workload):
    finding = only(reports[workload], "orphaned_lock")
    assert not finding["holders"] and "suspects" not in finding["evidence"]


@pytest.mark.parametrize("workload", GO_PILES)
def test_a_pile_of_goroutines(reports, workload):
    finding = only(reports[workload], "stuck_threads")
    assert finding["blame"][0]["function"] == GO_PILES[workload]
    assert count(finding["waiters"]) == 6


@pytest.mark.parametrize("workload", GO_POOLS)
def test_the_holder_of_a_pools_connection(reports, workload):
    finding = only(reports[workload], "pool_exhaustion")
    assert "main.queryWithinRows" in functions(finding["holders"][0])


@pytest.mark.parametrize("workload", GO_CONVOYS)
def test_a_convoy_of_goroutines(reports, workload):
    finding = only(reports[workload], "lock_contention")
    assert finding["blame"][0]["function"] == "main.(*cache).refresh"


@pytest.mark.parametrize("workload", INITIALISERS)
def test_an_initialiser_is_told_from_a_thread_that_has_yet_to_reach_it(reports, workload):
    finding = only(reports[workload], "long_wait")
    assert names(finding["waiters"]) == {"waiter-1", "waiter-2"}
    assert names(finding["holders"]) == {"loader"}


@pytest.mark.parametrize("workload", READERS)
def test_a_deadlock_through_a_rwlocks_reader(reports, workload):
    assert len(names(only(reports[workload], "deadlock")["holders"])) == 2


@pytest.mark.parametrize("workload", RUST_HANGS)
def test_rusts_stuck_holder_is_the_only_suspect(reports, workload):
    finding = only(reports[workload], "long_wait")
    suspect, = finding["evidence"]["suspects"]
    assert names(finding["waiters"]) == {"waiter-1", "waiter-2"} and not finding["holders"]
    assert suspect["name"] == "keeper" and "goes on to release" in suspect["reason"]


@pytest.mark.parametrize("workload", RUST_CONVOYS)
def test_a_convoy_in_rust(reports, workload):
    finding = only(reports[workload], "lock_contention")
    assert finding["blame"][0]["function"] == "locks::rebuild_index"


@pytest.mark.parametrize("workload", TOKIO_HANGS)
def test_a_task_that_keeps_tokios_worker(reports, workload):
    """If no other worker takes over its poll, the whole server stalls."""
    report = reports[workload]
    kind = "stalled_workers" if report.of_kind("stalled_workers") else "blocked_event_loop"
    assert any("tasks::render_page" in functions(waiter)
               for waiter in only(report, kind)["waiters"])


@pytest.mark.parametrize("workload", HEALTHY)
def test_healthy_twin(reports, workload):
    process = reports[workload].process
    assert kinds(reports[workload]) == []
    assert process["analysis"] == "full" and process["unsure_because"] == []

"""Native locks that keep changing hands: the totals, the blame and the names."""
import re
import shutil

import pytest

from harness import LIBCS, WORKLOADS, Lab, command_for, profile
from remeasure import ACCURACY
from report import check_convoy, frame_of, functions, names, source_line

VARIANTS = [
    "convoy tailcall", "convoy recursive", "convoy pi", "convoy robust", "convoy heap",
    "convoy-static", "convoy-stripped", "convoy healthy",
    "rwlock writer", "rwlock reader", "rwlock healthy",
]


@pytest.fixture(scope="module", params=LIBCS)
def libc(request):
    return request.param


@pytest.fixture(scope="module")
def convoy(libc):
    with Lab() as lab:
        return lab.measure(f"{libc}/convoy")


@pytest.fixture(scope="module")
def variants(libc):
    """They mostly sleep, so they can share one run."""
    with Lab() as lab:
        results = lab.measure_all([f"{libc}/{variant}" for variant in VARIANTS])
    return dict(zip(VARIANTS, results.values()))


def test_convoy_is_timed_and_blamed_on_the_slow_holder(convoy):
    finding = check_convoy(*convoy)
    assert finding["blame"][0]["function"] == "rebuild_index"
    assert {"fast-1", "fast-2", "fast-3", "fast-4"} <= names(finding["waiters"])


def test_convoy_names_the_lock(convoy):
    report, truth = convoy
    finding = report.only("lock_contention")
    assert finding["subject"]["name"] == "index_lock"
    assert finding["subject"]["address"] == truth["lock_address"]
    assert "index_lock" in finding["summary"]
    assert report.process["analysis"] == "full"


def test_convoy_has_both_stacks_innermost_first(convoy):
    finding = convoy[0].only("lock_contention")
    holder, waiter = finding["holders"][0], finding["waiters"][0]
    assert functions(holder).index("rebuild_index") < functions(holder).index("slow_loop")
    frame = frame_of(waiter, "look_up")
    assert frame["file"] == "convoy.c"
    assert "pthread_mutex_lock" in source_line(WORKLOADS / "convoy.c", frame)


def test_a_short_run_gets_a_futex_probe(lab, libc):
    report = profile(lab.start(f"{libc}/convoy").pid)
    report.only("lock_contention")
    assert {"sched", "futex"} <= set(report.process["probes"])


def test_a_tail_called_unlock_does_not_hide_the_slow_function(variants):
    finding = check_convoy(*variants["convoy tailcall"])
    assert "compact_index" in functions(finding["holders"][0])


@pytest.mark.parametrize("variant", ["convoy recursive", "convoy pi", "convoy robust",
                                     "convoy-static"])
def test_other_mutexes(variants, variant):
    finding = check_convoy(*variants[variant])
    assert finding["subject"]["name"] == "index_lock"
    assert "rebuild_index" in functions(finding["holders"][0])


@pytest.mark.parametrize("slow", ["writer", "reader"])
def test_rwlock(variants, slow):
    finding = check_convoy(*variants[f"rwlock {slow}"])
    assert finding["subject"]["name"] == "table_lock"
    assert "scan_table" in functions(finding["holders"][0])


def test_a_heap_mutex_is_named_by_its_call_site(variants):
    finding = check_convoy(*variants["convoy heap"])
    assert re.search(r"look_up|rebuild_index|convoy\.c:\d+", finding["subject"]["name"])


def test_a_stripped_binary_gives_library_and_offset(variants):
    stack = functions(check_convoy(*variants["convoy-stripped"])["holders"][0])
    assert any(re.fullmatch(r"convoy-stripped\+0x[0-9a-f]+", name) for name in stack), stack


@pytest.mark.parametrize("variant", ["convoy healthy", "rwlock healthy"])
def test_healthy_twin(variants, variant):
    report, _ = variants[variant]
    assert report.summaries == []
    assert report.waited("lock") < 0.2


def test_cpp_names_are_demangled_and_have_lines(lab):
    report, truth = lab.measure("glibc/std_mutex", seconds=2)
    finding = report.only("lock_contention")
    assert report.waited("lock") == pytest.approx(truth["wait_seconds"], rel=0.03), ACCURACY
    assert finding["subject"]["name"] == "shop::stock_mutex"
    holder = finding["holders"][0]
    assert any(name.startswith("shop::Inventory::restock") for name in functions(holder))
    assert not any(name.startswith("_Z") for name in functions(holder))
    caller = next(frame for frame in holder["stack"] if frame["function"].startswith("slow_loop"))
    assert caller["file"] == "std_mutex.cpp"
    assert "restock" in source_line(WORKLOADS / "std_mutex.cpp", caller)


@pytest.mark.parametrize("build", ["clang", "lto"])
def test_inlined_functions_are_told_from_their_caller(lab, build):
    report, _ = lab.measure(f"glibc/std_mutex-{build}", seconds=1)
    caller = next(frame for waiter in report.only("lock_contention")["waiters"]
                  for frame in waiter["stack"] if frame["function"].startswith("shop::count"))
    assert caller["file"] == "std_mutex.cpp"
    assert "guard(stock_mutex)" in source_line(WORKLOADS / "std_mutex.cpp", caller)


@pytest.mark.parametrize("fate", ["deleted", "replaced"])
def test_a_binary_that_is_gone_still_resolves(lab, tmp_path, fate):
    program, *arguments = command_for("glibc/convoy")
    server = tmp_path / "server"
    shutil.copy(program, server)
    workload = lab.launch([server, *arguments]).wait_ready()
    server.unlink()
    if fate == "replaced":
        shutil.copy(command_for("glibc/idle")[0], server)

    finding = profile(workload.pid, seconds=2).only("lock_contention")
    assert finding["subject"]["name"] == "index_lock"
    assert "rebuild_index" in functions(finding["holders"][0])

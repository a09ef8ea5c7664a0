"""Native locks whose holder is not simply the living thread that they record."""
import pytest

from harness import LIBCS, Lab, output_of, profile, thread_ids, waitwho
from lines import findings_of, only, outrank_others
from loads import heavy
from report import functions, names

BUILDS = ["initialisers", "initialisers once", "initialisers-static", "initialisers-static once",
          "initialisers-clang", "initialisers-stripped"]
INITIALISERS = [f"glibc/{build} {case}" for build in BUILDS
                for case in ["self", "mutex", "join", "slow", "healthy"]]
STARVED = ["glibc/starved_writer", "glibc/starved_writer heap", "musl/starved_writer",
           "glibc/starved_writer-unoptimised heap"]
INHERITED = ["glibc/dead_ends fork", "musl/dead_ends fork errorcheck"]
REENTERED = ["glibc/dead_ends signal", "musl/dead_ends signal", "glibc/dead_ends signal timezone"]
HEALTHY = ["glibc/dead_ends fork atfork", "glibc/dead_ends signal outside",
           "musl/dead_ends signal outside", "glibc/starved_writer healthy"]
OTHERS = ["glibc/starved_writer deadlock", "musl/dead_ends fork", "glibc/dead_ends forker",
          "glibc/dead_ends join", "glibc/dead_ends join timed",
          *(f"{libc}/dead_ends {case}" for libc in LIBCS for case in ["alone", "once"])]


@pytest.fixture(scope="module")
def started(module_lab):
    return module_lab.start_all(
        [*INITIALISERS, *STARVED, *INHERITED, *REENTERED, *HEALTHY, *OTHERS])


@pytest.fixture(scope="module")
def reports(started):
    report = profile(*(workload.pid for workload in started.values()), seconds=4)
    return {name: report.about(int(workload.ready_line.split()[1]))
            for name, workload in started.items()}


@pytest.mark.parametrize("build", BUILDS)
def test_an_initialiser_that_needs_itself_is_a_deadlock(reports, build):
    finding = only(reports[f"glibc/{build} self"], "deadlock")
    assert names(finding["waiters"]) == names(finding["holders"]) == {"loader"}
    assert finding["subject"]["kind"] == ("once" if "once" in build else "static_init")
    assert "initialiser" in finding["advice"]


@pytest.mark.parametrize("build", BUILDS)
def test_a_cycle_through_an_initialiser_and_a_mutex(reports, build):
    finding = only(reports[f"glibc/{build} mutex"], "deadlock")
    assert names(finding["waiters"]) == names(finding["holders"]) == {"loader", "saver"}


@pytest.mark.parametrize("build", BUILDS)
def test_a_cycle_through_an_initialiser_and_a_join(reports, build):
    finding = only(reports[f"glibc/{build} join"], "deadlock")
    assert [hop["name"] for hop in finding["chain"]] == ["helper", "loader"]


@pytest.mark.parametrize("build", BUILDS)
def test_a_slow_initialiser_is_told_from_a_thread_that_has_yet_to_reach_it(reports, build):
    finding = only(reports[f"glibc/{build} slow"], "long_wait")
    assert names(finding["waiters"]) == {"waiter-1", "waiter-2"}
    assert names(finding["holders"]) == {"loader"}
    if "stripped" not in build:
        assert "tariffs" in finding["subject"]["name"]
        assert "read_tariffs" in functions(finding["holders"][0])


@heavy
def test_an_initialiser_that_computes_is_found_by_its_samples():
    with Lab() as lab:
        outrank_others(lab)
        finding = only(profile(lab.start("glibc/initialisers spin").pid, seconds=4), "long_wait")
    assert names(finding["holders"]) == {"loader"}


@pytest.mark.parametrize("workload", [*HEALTHY, *(f"glibc/{build} healthy" for build in BUILDS)])
def test_healthy_twin(reports, workload):
    assert reports[workload].process["threads"]
    assert findings_of(reports[workload]) == []


@pytest.mark.parametrize("workload", INHERITED)
def test_a_lock_from_a_fork_names_the_parents_thread(started, reports, workload):
    finding = only(reports[workload], "orphaned_lock")
    parent = started[workload].pid
    assert finding["subject"]["name"] == "log_lock"
    assert {key: finding["evidence"][key] for key in ("reason", "holder_pid", "holder_tid")} == {
        "reason": "inherited_across_fork", "holder_pid": parent,
        "holder_tid": thread_ids(parent)["logger"]}
    assert '"logger"' in finding["summary"] and "exited" not in finding["summary"]
    assert "pthread_atfork" in finding["advice"]


def test_an_ownerless_lock_in_a_lone_child_is_probably_from_the_fork(reports):
    finding = only(reports["musl/dead_ends fork"], "orphaned_lock")
    assert "probably inherited" in finding["summary"]


def test_the_thread_that_forked_may_yet_release_its_lock(reports):
    assert names(only(reports["glibc/dead_ends forker"], "long_wait")["holders"]) == {"child"}


@pytest.mark.parametrize("workload", REENTERED)
def test_a_signal_handler_that_reenters_a_lock(reports, workload):
    finding = only(reports[workload], "deadlock")
    assert names(finding["waiters"]) == names(finding["holders"]) == {"child"}
    assert finding["evidence"]["in_signal_handler"] == finding["waiters"][0]["tid"]
    assert "signal handler, on_timer, which interrupted" in finding["summary"]
    assert "async-signal-safe" in finding["advice"]


@pytest.mark.parametrize("libc", LIBCS)
def test_a_lone_thread_on_a_private_lock_is_a_deadlock(reports, libc):
    finding = only(reports[f"{libc}/dead_ends alone"], "deadlock")
    assert names(finding["waiters"]) == {"child"}
    assert "restart" in finding["advice"]


@pytest.mark.parametrize("libc", LIBCS)
def test_pthread_once_that_needs_itself(reports, libc):
    finding = only(reports[f"{libc}/dead_ends once"], "deadlock")
    assert (finding["subject"]["name"], names(finding["holders"])) == ("log_opened", {"child"})


def test_a_join_under_a_lock_is_a_deadlock_unless_it_will_time_out(reports):
    assert "joining" in only(reports["glibc/dead_ends join"], "deadlock")["advice"]
    assert names(only(reports["glibc/dead_ends join timed"], "long_wait")["holders"]) == {"child"}


@pytest.mark.parametrize("workload", STARVED)
def test_the_readers_that_starve_a_writer_are_named(reports, workload):
    finding = only(reports[workload], "long_wait")
    assert names(finding["waiters"]) == {"styler"}
    assert names(finding["holders"]) == {"render-1", "render-2", "render-3"}
    assert ("draw_from_atlas" if "heap" in workload else "draw_tile") in functions(
        finding["holders"][0])
    assert "starved by readers" in finding["summary"]
    assert "deadlock" not in finding["summary"] + finding["advice"]


def test_a_cycle_through_a_reader(reports):
    finding = only(reports["glibc/starved_writer deadlock"], "deadlock")
    assert names(finding["holders"]) == {"render-1", "styler"}


def test_a_dump_does_not_say_that_the_parents_thread_has_exited(started):
    dump = " ".join(output_of(waitwho("dump", "--pid", started[INHERITED[0]].pid)).split())
    assert "a fork has left it behind" in dump

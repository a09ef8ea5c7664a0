"""Java's deadlocks, orphaned locks and long waits, from before the attach and after it."""
import re
import shutil
import time

import pytest

import cgroups
import jdks
import loads
from harness import JAVA_CLASSES, Lab, command_for, output_of, profile, run
from lines import outrank_others
from rails import check_quiet
from report import functions, names

CPUS = loads.HEAVY
LOCKS = "java.util.concurrent.locks."
SICK = ["monitors", "mixed", "classes", "exited", "leaked", "notified", "upgrade", "full"]
LAYOUTS = [
    *(f"{collector} {oops}" for collector, oops in zip(jdks.COLLECTORS, (
        "-XX:-UseCompressedOops", "-XX:+UseCompressedOops", "-XX:-UseCompressedOops"))),
    *(["-XX:+UseG1GC -XX:+UseCompactObjectHeaders", "-XX:+UnlockDiagnosticVMOptions "
       "-XX:+UseObjectMonitorTable -XX:+UseSerialGC"] if jdks.SERIES >= 25 else [])]
CONCURRENT = [f"{word} {flags}" for flags in jdks.CONCURRENT_COLLECTORS
              for word in ("moving", "littered")]
NO_ATTACH = "mixed -XX:+DisableAttachMechanism"
EARLY = [*SICK, *(f"{word} healthy" for word in SICK), "reply", "readers", "readers forgotten",
         NO_ATTACH, "upgrade impatient", *(f"mixed moving {flags}" for flags in LAYOUTS),
         *(f"mixed {case}" for case in CONCURRENT)]
LATE = [*SICK, "exited moving"]


def start(lab, cases, words="", **options):
    commands = {f"java/Stuck -Xmx32m {words} {case}": case for case in cases}
    return {commands[command]: workload
            for command, workload in lab.start_all(commands, **options).items()}


@pytest.fixture(scope="module")
def early(module_lab):
    started = start(module_lab, EARLY)
    # A monitor's waiter that parks again begins anew for BPF, once so many JVMs have been read.
    with Lab() as lab:
        outrank_others(lab)
        report = profile(*(workload.pid for workload in started.values()), seconds=7)
    return {case: report.about(workload.pid) for case, workload in started.items()}


@pytest.fixture(scope="module")
def late(module_lab):
    started = start(module_lab, LATE, "late", gated=True)
    profiler = module_lab.attach(*(workload.pid for workload in started.values()))
    for workload in started.values():
        workload.open_gate()
    for workload in started.values():
        workload.wait_ready()
    # A notification shows at the next sweep, and a long wait needs two more.
    time.sleep(3)
    report = profiler.interrupt()
    return {case: report.about(workload.pid) for case, workload in started.items()}


@pytest.fixture(params=["early", "late"])
def hangs(request):
    return request.getfixturevalue(request.param)


def finding_of(report, kind):
    """Starting many JVMs at once may starve one."""
    findings = [finding for finding in report.findings if finding["kind"] != "cpu_starvation"]
    assert [finding["kind"] for finding in findings] == [kind], report.summaries
    return findings[0]


def cycle_of(report):
    """Maps each thread to the lock that it waits for, and to that lock's holder."""
    name = {thread["tid"]: thread["name"] for thread in report.process["threads"]}
    return {name[link["tid"]]: (link["waits_for"], name[link["held_by"]])
            for link in finding_of(report, "deadlock")["evidence"]["cycle"]}


MIXED_CYCLE = {"first": (LOCKS + "ReentrantLock", "second"),
               "second": (LOCKS + "ReentrantReadWriteLock", "third"),
               "third": ("Stuck$Account", "first")}


def test_a_deadlock_of_monitors(hangs):
    assert cycle_of(hangs["monitors"]) == {"payer": ("Stuck.class", "payee"),
                                           "payee": ("Stuck$Account", "payer")}
    for entry in finding_of(hangs["monitors"], "deadlock")["holders"]:
        assert functions(entry)[0] == "Stuck.nest"


def test_a_deadlock_across_kinds_of_lock(hangs):
    assert cycle_of(hangs["mixed"]) == MIXED_CYCLE


def test_a_deadlock_through_class_initialisation(hangs):
    assert cycle_of(hangs["classes"]) == {"hen": ("Stuck$Egg", "egg"), "egg": ("Stuck$Hen", "hen")}
    finding = finding_of(hangs["classes"], "deadlock")
    assert "the static initialiser of Stuck$Egg" in finding["summary"]
    assert "static initialisers" in finding["advice"]


def test_a_holder_that_died(hangs):
    finding = finding_of(hangs["exited"], "orphaned_lock")
    assert finding["evidence"]["reason"] == "holder_exited"
    assert finding["subject"]["name"] == LOCKS + "ReentrantLock"
    assert names(finding["waiters"]) == {"writer-1", "writer-2"}
    assert '"quitter"' in finding["summary"] and "finally" in finding["advice"]


def test_a_lock_that_moves_between_its_waiters_is_one_lock(late):
    finding = finding_of(late["exited moving"], "orphaned_lock")
    assert names(finding["waiters"]) == {"writer-1", "writer-2"}


def test_a_lock_that_a_task_left_with_its_executor(hangs):
    finding = finding_of(hangs["leaked"], "orphaned_lock")
    assert finding["evidence"]["reason"] == "holder_waiting_for_work"
    assert names(finding["holders"]) == {"pool-1-thread-1"}


def test_a_holder_that_awaits_a_reply_is_no_orphan(early):
    finding = finding_of(early["reply"], "long_wait")
    assert finding["blame"][0]["function"] == "Stuck.awaitReply"


def test_a_notified_thread_waits_for_the_lock(hangs):
    finding = finding_of(hangs["notified"], "long_wait")
    assert finding["subject"]["name"] == "Stuck$Mailbox"
    assert (names(finding["waiters"]), names(finding["holders"])) == ({"reader"}, {"postman"})
    assert hangs["notified"].waited("lock", "reader") > 1


def test_a_reader_that_asks_to_write_deadlocks(hangs):
    assert cycle_of(hangs["upgrade"]) == {
        "upgrader": (LOCKS + "ReentrantReadWriteLock", "upgrader")}
    assert "read lock" in finding_of(hangs["upgrade"], "deadlock")["advice"]


def test_a_timed_wait_for_another_lock_hides_no_reader(early):
    report = early["upgrade impatient"]
    assert [link["tid"] for link in report.costliest("deadlock")["evidence"]["cycle"]] == [
        report.thread("upgrader")["tid"]]


def test_producers_behind_a_full_queue_are_no_idle_pool(hangs):
    finding = finding_of(hangs["full"], "long_wait")
    assert "waiting for room in a full queue in Stuck.produce" in finding["summary"]
    assert "consumer" in finding["advice"]


@pytest.mark.one_version
def test_a_waiter_that_has_woken_to_look_at_its_monitor_is_still_stuck(lab):
    cgroup = lab.enter_context(cgroups.cpu_limit(cores=0.002, period=1_000_000))
    workload = lab.start("java/Stuck -Xmx32m full")
    profiler = lab.attach(workload.pid)
    time.sleep(3)
    # It wakes each second, and then finds no CPU until the last sweep is over.
    lab.spawn(["sh", "-c", "while :; do :; done"], cgroup=cgroup)
    (cgroup / "cgroup.procs").write_text(str(workload.pid))
    lab.callback(cgroups.lift_cpu_limit, cgroup)
    time.sleep(1.5)
    finding = finding_of(profiler.interrupt(), "long_wait")
    assert "waiting for room in a full queue in Stuck.produce" in finding["summary"]


def test_the_latest_reader_is_named(early):
    finding = finding_of(early["readers"], "long_wait")
    assert names(finding["holders"]) == {"scanner"}
    assert "Stuck.scan" in functions(finding["holders"][0])


def test_other_readers_are_not_guessed(early):
    finding = finding_of(early["readers forgotten"], "long_wait")
    assert finding["subject"]["kind"] == "rwlock"
    assert not finding["holders"]


@pytest.mark.parametrize("word", SICK)
def test_the_healthy_twin_is_quiet(early, word):
    check_quiet(early[f"{word} healthy"])
    assert early[f"{word} healthy"].waited("lock") < 0.5


@pytest.mark.parametrize("flags", LAYOUTS)
def test_every_heap_layout(early, flags):
    assert cycle_of(early[f"mixed moving {flags}"]) == MIXED_CYCLE


@jdks.only_if(bool(CONCURRENT))
@pytest.mark.parametrize("case", CONCURRENT)
def test_objects_are_followed_as_a_concurrent_collector_moves_them(early, case):
    assert cycle_of(early[f"mixed {case}"]) == MIXED_CYCLE
    assert any("moves objects" in limit for limit in early[f"mixed {case}"].process["limits"])


def test_it_needs_no_attach_mechanism(early):
    assert cycle_of(early[NO_ATTACH]) == MIXED_CYCLE


@pytest.mark.parametrize("case", ["monitors", "mixed"])
def test_holders_agree_with_jstack(early, case):
    dump = output_of(run([jdks.JSTACK, early[case].process["pid"]]))
    holders = dict(re.findall(r'^"(\w+)":\n.*\n\s+which is held by "(\w+)"', dump, re.MULTILINE))
    assert holders == {waiter: holder for waiter, (_, holder) in cycle_of(early[case]).items()}


def test_a_jvm_that_cannot_be_read_drops_to_native_analysis(lab, tmp_path):
    """One is some other library under that name, and one a HotSpot that was never started."""
    other = shutil.copy(JAVA_CLASSES / "libframes.so", tmp_path / "libjvm.so")
    hotspot = next(jdks.JSTACK.parents[1].glob("**/server/libjvm.so"))
    started = {
        problem: lab.launch(["env", f"LD_PRELOAD={library}", *command_for("glibc/deadlock")])
        for problem, library in (("not HotSpot", other), ("not running", hotspot))}
    report = profile(*(workload.wait_ready().pid for workload in started.values()), seconds=1)
    for problem, workload in started.items():
        process = report.about(workload.pid).process
        assert (process["runtime"], process["analysis"]) == ("jvm", "native")
        assert any(problem in limit for limit in process["limits"]), process["limits"]
        finding_of(report.about(workload.pid), "deadlock")

"""A wait is followed into another process, which is no target."""
import json
import signal
import subprocess
import sys
import time

import pytest

from daemon import Daemon
from harness import WORKLOADS, Lab, output_of, pid_list, profile, wait_until, waitwho
from pods import Kubelet
from pools import finding_of
from rails import APP
from report import functions, names

FILE_LOCKS = ["flock", "posix", "ofd", "retry"]
OTHER_ENDS = {"pipe": "pipe", "unix": "socket"}
TWINS = ["turns", "range", "pipeline"]
WORDS = [*FILE_LOCKS, *OTHER_ENDS, *TWINS, "mutex", "dead", "child", "crossed"]
COMMANDS = ["unread", "waited", "read", "late", "timeout"]
RETRY = """
import contextlib, fcntl, sys, time
file = open(sys.argv[1])
print("ready now")
while not time.sleep(0.05):
    with contextlib.suppress(BlockingIOError):
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
"""


def dump_of(*pids):
    dump = json.loads(output_of(waitwho("dump", "--format", "json", "--pid", pid_list(pids))))
    return {process["pid"]: process["threads"] for process in dump["processes"]}


@pytest.fixture(scope="module")
def runs():
    """Maps each name to its report, and to the pid of the process that it waits for."""
    with Lab() as lab:
        started = {name.split()[1]: workload for name, workload in lab.start_all(
            [*(f"glibc/crossing {word}" for word in WORDS),
             *(f"ruby/commands {word}" for word in COMMANDS)]).items()}
        started["sqlite"] = lab.launch(["/usr/bin/ruby", APP / "sqlite.rb"]).wait_ready()
        targets = {name: workload.read_truth().get("target", workload.pid)
                   for name, workload in started.items()}
        time.sleep(1)
        report = profile(*targets.values(), seconds=5, options=["--long-wait", "400ms"])
    return {name: (report.about(targets[name]), started[name].pid) for name in started}


def check_leads_to(finding, pid):
    assert finding["chain"][-1]["pid"] == pid and f"(pid {pid})" in finding["summary"]
    assert "keep_busy" in functions(finding["chain"][-1])


@pytest.mark.parametrize("word", FILE_LOCKS)
def test_a_file_lock_leads_to_its_holder(runs, word):
    report, holder = runs[word]
    finding = finding_of(report, "long_wait")
    assert finding["subject"]["kind"] == "file_lock"
    assert finding["subject"]["name"].startswith("/tmp/")
    assert [each["pid"] for each in finding["holders"]] == [holder]
    assert len({waiter["tid"] for waiter in finding["waiters"]}) == 3
    assert report.waited("lock") > 10 * report.waited("idle")
    check_leads_to(finding, holder)


def test_sqlites_retries_lead_to_the_process_that_has_the_file(runs):
    report, holder = runs["sqlite"]
    finding = finding_of(report, "long_wait")
    assert [each["pid"] for each in finding["holders"]] == [holder]
    assert "trying for a lock" in finding["summary"] and "place_order" in finding["summary"]


@pytest.mark.parametrize("word", OTHER_ENDS)
def test_a_writer_leads_to_the_other_end(runs, word):
    report, reader = runs[word]
    finding = finding_of(report, "stuck_threads")
    assert finding["subject"]["kind"] == OTHER_ENDS[word]
    check_leads_to(finding, reader)


def test_a_shared_mutex_leads_to_its_owners_thread(runs):
    report, owner = runs["mutex"]
    finding = finding_of(report, "long_wait")
    assert names(finding["holders"]) == {"keeper"}
    check_leads_to(finding, owner)


def test_a_shared_mutex_whose_owner_has_exited_is_orphaned(runs):
    assert finding_of(runs["dead"][0], "orphaned_lock")["evidence"]["reason"] == "holder_exited"


def test_a_holder_that_waits_for_a_child_leads_to_it(runs):
    finding = finding_of(runs["child"][0], "long_wait")
    assert [hop["process"] for hop in finding["chain"]] == ["crossing", "crossing", "sleep"]
    assert finding["blame"][0]["function"] == "run_command"


def test_a_script_has_one_name_as_a_child(lab, tmp_path):
    script = tmp_path / "backup"
    script.write_text("#!/bin/sh\necho ready $$; sleep 100; :\n")
    script.chmod(0o755)
    pid = lab.launch(["sh", "-c", f"{script}; :"]).wait_ready().pid
    time.sleep(1)
    text = " ".join(output_of(waitwho("dump", pid)).split())
    assert "its child backup (pid" in text and "The child is backup (pid" in text


def test_file_locks_in_opposite_orders_are_a_deadlock(runs):
    report, other = runs["crossed"]
    cycle = finding_of(report, "deadlock")["evidence"]["cycle"]
    assert {member["pid"] for member in cycle} == {report.process["pid"], other}


@pytest.mark.parametrize("word, method", [("unread", "describe"), ("waited", "convert")])
def test_a_parent_that_waits_while_its_child_fills_a_pipe_is_a_deadlock(runs, word, method):
    finding = finding_of(runs[word][0], "deadlock")
    assert "head" in {hop["process"] for hop in finding["chain"]}
    assert [blame["function"] for blame in finding["blame"]] == [f"Object#{method}_video"]


@pytest.mark.parametrize("word", [*TWINS, "read", "late", "timeout"])
def test_turns_slow_readers_and_timeouts_raise_nothing(runs, word):
    assert runs[word][0].summaries == []


@pytest.mark.parametrize("patience, kind", [("", "deadlock"), ("-w 100", "long_wait")])
def test_a_cycle_that_a_timer_will_end_is_no_deadlock(lab, tmp_path, patience, kind):
    lock = tmp_path / "lock"
    job = lab.launch(["flock", lock, "sh", "-c",
                      f"echo ready now; flock {patience} {lock} true"]).wait_ready()
    finding_of(profile(job.pid, seconds=2, options=["--long-wait", "200ms"]), kind)


def test_a_holder_that_is_retrying_too_leads_on(lab, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    holder = lab.launch(["flock", "-F", second, "sh", "-c",
                         "echo ready now; exec sleep 120"]).wait_ready()
    lab.launch(["flock", "-F", first, sys.executable, "-uc", RETRY, second]).wait_ready()
    waiter = lab.spawn(["flock", first, "true"])
    finding = finding_of(profile(waiter.pid, options=["--long-wait", "400ms"]), "long_wait")
    assert finding["chain"][-1]["pid"] == holder.pid


def test_a_lone_writer_is_stuck_only_if_its_reader_is_stopped(lab):
    reader = lab.spawn(["sleep", "120"], stdin=subprocess.PIPE)
    writer = lab.spawn(["yes"], stdout=reader.stdin)
    options = ["--long-wait", "200ms"]
    [reason] = profile(writer.pid, seconds=2, options=options).process["unsure_because"]
    assert f"other end is sleep (pid {reader.pid})" in reason
    reader.send_signal(signal.SIGSTOP)
    time.sleep(4)
    finding = finding_of(profile(writer.pid, seconds=2, options=options), "stuck_threads")
    assert f"sleep (pid {reader.pid}), stopped" in finding["summary"]


@pytest.mark.parametrize("word", ["semaphore", "sysv"])
def test_a_semaphore_leads_to_a_suspect(lab, word):
    taker = lab.start(f"glibc/crossing {word}")
    target = taker.read_truth()["target"]
    time.sleep(1.5)
    for thread in dump_of(target)[target]:
        assert thread["waits_for"]["kind"] == "semaphore"
        assert [hop["pid"] for hop in thread["chain"]] == [taker.pid]


def test_a_full_connection_leads_to_its_reader(lab):
    reader = lab.start("glibc/crossing tcp")
    target = reader.read_truth()["target"]
    time.sleep(1.5)
    for thread in dump_of(target)[target]:
        [hop] = thread["chain"]
        assert hop["pid"] == reader.pid and "keep_busy" in functions(hop)


def test_a_postgres_of_an_unknown_layout_ends_the_chain_and_says_so(lab):
    server = lab.start("impostor/postgres tcp")
    target = server.read_truth()["target"]
    time.sleep(1.5)
    text = " ".join(output_of(waitwho("dump", target)).split())
    assert f"postgres (pid {server.pid}). This PostgreSQL's memory has a layout that" in text


def test_a_connection_is_followed_through_a_nat_into_another_network(lab):
    client = lab.launch(["unshare", "--net", sys.executable,
                         WORKLOADS / "translated.py"]).wait_ready()
    time.sleep(1.5)
    [thread] = dump_of(client.pid)[client.pid]
    assert thread["waits_for"]["name"] == "10.9.0.1:80"
    assert [hop["pid"] for hop in thread["chain"]] == [int(client.ready_line.split()[1])]


def test_a_holder_outside_the_pid_namespace_is_not_named(lab, tmp_path):
    lock = tmp_path / "lock"
    lab.launch(["flock", lock, "sh", "-c", "echo ready now; exec sleep 120"]).wait_ready()
    finding, = json.loads(output_of(waitwho(
        "profile", "--format", "json", "--long-wait", "400ms", "--", "flock", "-w", "3", "-E", "0",
        lock, "true", under=["unshare", "--pid", "--fork", "--mount-proc"])))["findings"]
    assert finding["subject"]["name"] == str(lock)
    assert all(holder["pid"] is None for holder in finding["holders"])
    assert "sleep" not in finding["summary"]


def test_the_victims_pod_has_the_finding_and_names_the_culprits(lab, tmp_path_factory):
    kubelet = Kubelet(lab, tmp_path_factory.mktemp("logs"))
    lock = tmp_path_factory.mktemp("shared") / "lock"
    kubelet.start(["flock", "-F", lock, "sh", "-c", "echo ready now; exec sleep 120"],
                  "jobs/backup-0/main")
    victim = kubelet.start(["sh", "-c", f"echo ready now; exec flock {lock} true"],
                           "shop/web-0/app")
    daemon = Daemon(lab, "--pid", victim.pid, "--finding-names=on", "--long-wait=400ms",
                    *kubelet.options)
    line = daemon.wait_for_line(kind="long_wait")
    assert line["pod"] == "web-0" and "in pod jobs/backup-0" in line["summary"]
    assert (line["holders"][0]["namespace"], line["holders"][0]["pod"]) == ("jobs", "backup-0")
    (info, _), = wait_until(lambda: daemon.metrics().select("waitwho_finding_info"), "its names")
    assert (info["pod"], info["holder_pod"]) == ("web-0", "jobs/backup-0")


def test_the_daemon_logs_the_next_victim_of_a_lock_too(lab, tmp_path):
    lock = tmp_path / "lock"
    victims = [lab.launch(["sh", "-c", f"echo ready now; read _; flock {lock} true; sleep 120"],
                          stdin=subprocess.PIPE).wait_ready() for _ in range(2)]
    daemon = Daemon(lab, "--long-wait=400ms", *(f"--pid={victim.pid}" for victim in victims))
    for count, victim in enumerate(victims, 1):
        holder = lab.launch(["flock", "-F", lock, "sh", "-c",
                             "echo ready now; exec sleep 120"]).wait_ready()
        victim.process.stdin.close()
        wait_until(lambda: len(daemon.lines(state="open", kind="long_wait")) == count, "its line")
        assert f"sleep (pid {holder.pid})" in daemon.lines(state="open")[-1]["summary"]
        holder.process.kill()

"""`waitwho dump`: every thread now."""
import json
import os
import re
import sys

import pytest

from harness import output_of, pid_list, wait_until, waitwho
from report import functions, names

# What the first thread waits for: its kind, and a pattern for its name.
AWAITED = {"flock": ("file_lock", "/tmp/.*"), "reply": ("socket", r"127\.0\.0\.1:\d+"),
           "full": ("pipe", ""), "event": ("events", "eventfd"), "circle": ("queue", "")}
DEADLOCKS = ["glibc/deadlock", "ruby/hang deadlock mutex", "java/Stuck -Xmx32m monitors"]
# The main thread's wait is the youngest.
POLL_AND_SLEEPS = """
import select, signal, threading, time
for wait in select.epoll().poll, signal.pause:
    threading.Thread(target=wait).start()
time.sleep(0.1)
print("ready now", flush=True)
time.sleep(120)
"""


@pytest.fixture(scope="module")
def started(module_lab):
    started = module_lab.start_all([*(f"glibc/blocked {word}" for word in AWAITED), *DEADLOCKS,
                                    "glibc/stuck flock"])
    started["shell"] = module_lab.launch(["sh", "-c", "echo ready now; sleep 120; :"]).wait_ready()
    return started


@pytest.fixture(scope="module")
def dumped(started):
    dump = json.loads(output_of(waitwho(
        "dump", "--format=JSON", "--pid", pid_list(each.pid for each in started.values()))))
    assert dump["host"] == os.uname().nodename.lower() and dump["time"]
    by_pid = {process["pid"]: process for process in dump["processes"]}
    return {name: by_pid[workload.pid] for name, workload in started.items()}


@pytest.mark.parametrize("word", AWAITED)
def test_what_a_thread_waits_on_is_named(dumped, word):
    process = dumped[f"glibc/blocked {word}"]
    thread, = (thread for thread in process["threads"] if thread["tid"] == process["pid"])
    assert thread["waits_for"]["kind"] == AWAITED[word][0]
    assert re.fullmatch(AWAITED[word][1], thread["waits_for"]["name"] or "")
    assert thread["age_seconds"] > 0 and "await_it" in functions(thread)


def test_a_child_is_named(dumped):
    awaited = dumped["shell"]["threads"][0]["waits_for"]
    assert (awaited["kind"], awaited["name"]) == ("child", "sleep")


@pytest.mark.parametrize("name", DEADLOCKS)
def test_a_waiter_has_its_holder_and_an_idle_thread_its_stack(dumped, name):
    threads = {thread["name"]: thread for thread in dumped[name]["threads"]}
    held_by = {name: names(thread["holders"]) for name, thread in threads.items()}
    assert any(held_by[holder] == {name} for name in threads for holder in held_by[name]), held_by
    idle = [thread for thread in threads.values() if thread["state"] == "idle"]
    assert any(thread["stack"] for thread in idle)


def test_text_folds_threads_and_puts_the_blocked_first(started):
    text = output_of(waitwho("dump", started["glibc/stuck flock"].pid))
    assert re.match(r"Threads at \d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC on \S", text)
    assert re.search(r"^4 threads, for at least .*, in flock on /tmp/.*back_up.*^1 thread, ",
                     text, re.M | re.S), text


@pytest.mark.parametrize("name", ["shell", "glibc/blocked circle"])
def test_a_wait_that_may_be_a_hang_is_not_called_idle(started, name):
    text = output_of(waitwho("dump", started[name].pid))
    assert "1 thread, for at least" in text
    assert ", idle" not in text and "for work" not in text, text


def test_a_poll_is_idle_and_comes_after_the_other_waits(lab):
    server = lab.launch([sys.executable, "-c", POLL_AND_SLEEPS]).wait_ready()

    def waits():
        text = output_of(waitwho("dump", server.pid))
        found = re.findall(r"^1 thread, (idle )?for at least [^,]*, (.*)\n.*tid (\d+)", text, re.M)
        return {"sleeping", "waiting for events"} < {wait for _, wait, _ in found} and found

    main, other, poller = wait_until(waits, "all three threads to wait")
    assert main == ("", "sleeping", str(server.pid))
    assert other[0] == "" and poller[:2] == ("idle ", "waiting for events")


def test_a_runtimes_own_threads_take_one_line(started):
    text = output_of(waitwho("dump", started[DEADLOCKS[2]].pid))
    assert text.count("idle in the runtime's own code") == 1 and "Finalizer.run" not in text, text


def test_text_names_a_deadlock(started):
    text = " ".join(output_of(waitwho("dump", started["glibc/deadlock"].pid)).split())
    assert "CRITICAL Deadlock" in text and 'held by "audit"' in text


@pytest.mark.parametrize("arguments, status, cause", [
    ([], 2, "nothing to dump"), (["puma"], 2, "unexpected argument: puma"),
    (["1", "--format", "html"], 2, "Use text or json"), (["--", "ls"], 2, "starts no command"),
    (["--pid", "1", "--cgroup", "/"], 2, "more than one kind"), (["4194303"], 1, "4194303")])
def test_a_wrong_call_says_why(arguments, status, cause):
    result = waitwho("dump", *arguments)
    assert (result.returncode, result.stdout) == (status, "") and cause in result.stderr

"""Whether a connection is owed an answer tells some hangs from their healthy twins."""
import time

import pytest

import clients
from clients import Served, get, native
from daemon import Daemon
from harness import Lab, pid_list, profile

FOLLOWERS = ["", "loaded", "subscribed loaded", "asks", "asks loaded"]
# A request that waits for news is given 120 times this.
BRIEF = ["--long-wait", "30ms"]
PAUSE, SHORT, LONG = b"CLIENT PAUSE 100000\r\n", b"GET %32d\r\n" % 1, b"GET %100d\r\n" % 1
CONVERSATIONS = {
    "paused under load": ([SHORT] * 50 + [PAUSE], SHORT),
    "paused at once": ([PAUSE], LONG),
    "load ended": ([SHORT] * 50, LONG),
    "pong": ([SHORT], b"%39d" % 1),
    "pong under load": ([SHORT] * 50, b"%13d" % 1),
}


def asked(server, *requests):
    """Its other clients go on getting answers."""
    for request in requests:
        server.send(request)
    connection, = server.ask(b".")
    server.keep_sending(lambda: (time.sleep(0.3), connection.sendall(b"."), connection.recv(1)))
    return server


def redis(lab, folder, first, second):
    server = clients.redis(lab, folder)
    server.ask(first)
    time.sleep(0.1)
    server.send(second, 3)
    return server


def conversation(lab, folder, requests, last):
    """One client sends each request, and then `last`, as soon as it has the answer before."""
    server = clients.redis(lab, folder)
    connection, = server.ask(requests[0])
    for request in requests[1:]:
        connection.sendall(request)
        assert connection.recv(4096)
    connection.sendall(last)
    return server


def streamed_to(server):
    connection, = server.send(b".")
    server.keep_sending(lambda: (time.sleep(0.1), connection.sendall(b".")))
    return server


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    with Lab() as lab:
        started = {
            "paused": redis(lab, tmp_path_factory.mktemp("redis"), PAUSE, b"GET stock\r\n"),
            "not paused": redis(lab, tmp_path_factory.mktemp("redis"), b"PING\r\n",
                                b"GET stock\r\n"),
            **{name: conversation(lab, tmp_path_factory.mktemp("redis"), *sent)
               for name, sent in CONVERSATIONS.items()},
            "unix": asked(native(lab, "threads unix"), b"f", b"f"),
            "unix answered": asked(native(lab, "threads unix"), b".", b"."),
            "retries": asked(native(lab, "threads"), b"r"),
            "long polls": asked(native(lab, "threads"), b"p", b"p"),
            "batches": streamed_to(native(lab, "batches")),
            **{words: lab.start(f"glibc/followers connection {words}") for words in FOLLOWERS}}
        time.sleep(1)
        report = profile(*(one.pid for one in started.values()), seconds=4)
    return {name: report.about(one.pid) for name, one in started.items()}


@pytest.mark.parametrize("name, reason", [
    ("paused", "3 requests"), ("unix", "has had no answer"), ("retries", "a retry loop"),
    ("paused under load", "1 request"), ("paused at once", "1 request"),
    ("batches", "in batches"), ("", "asked nothing"), ("subscribed loaded", "asked nothing")])
def test_what_cannot_be_told_is_neither_a_finding_nor_an_all_clear(runs, name, reason):
    assert runs[name].summaries == []
    assert reason in " ".join(runs[name].process["unsure_because"])


@pytest.mark.parametrize("name", ["not paused", "unix answered", "long polls", "loaded",
                                  "load ended", "pong", "pong under load"])
def test_the_twin_is_healthy(runs, name):
    assert (runs[name].summaries, runs[name].process["unsure_because"]) == ([], [])


@pytest.mark.parametrize("name, kind", [("asks", "long_wait"), ("asks loaded", "lock_contention")])
def test_a_holder_that_has_asked_is_no_leader(runs, name, kind):
    assert runs[name].only(kind)["blame"][0]["function"] == "next_job"


def waiting_for_news(lab, path):
    workload = lab.start("python/streams")
    server = Served(lab, workload.pid, workload.read_truth()["address"])
    server.send(get(path))
    return server.pid


def test_a_request_that_has_had_an_answer_may_be_a_silent_stream(lab):
    stream, hung = waiting_for_news(lab, "/events"), waiting_for_news(lab, "/page")
    daemon = Daemon(lab, "--pid", pid_list([stream, hung]), *BRIEF)
    daemon.wait_for_line(kind="stuck_threads", pid=hung)
    daemon.wait_for_sweeps(2)
    assert daemon.lines(pid=stream, kind="stuck_threads") == []
    report = profile(stream, hung, seconds=1, options=BRIEF)
    assert report.about(stream).process["verdict"] == "unsure"
    assert report.about(hung).only("stuck_threads")["blame"][0]["function"] == "application"

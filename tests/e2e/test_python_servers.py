"""Django on gunicorn and uWSGI, FastAPI on uvicorn and Celery on Redis, sick and healthy."""
import concurrent.futures
import time

import pytest

import loads
from clients import get
from harness import Lab, profile
from python_servers import Celery, family, gunicorn, uvicorn, uwsgi

CPUS = loads.HEAVY
pytestmark = pytest.mark.one_version


def paced(server, *paths, clients=2):
    def ask():
        for path in paths:
            with server.open() as connection:
                connection.sendall(get(path))
                connection.recv(1)
            time.sleep(0.05)

    server.keep_sending(ask, clients)
    return server


def hung(server, path, clients):
    for _ in range(clients):
        server.send(get(path))
        time.sleep(0.1)
    return server


# Each is a server, and what is then done to it.
HEALTHY = {
    "gunicorn": (gunicorn, lambda server: paced(server, "/quick")),
    "gunicorn sync": (lambda *place: gunicorn(*place, 1), lambda server: paced(server, "/quick")),
    "uwsgi": (uwsgi, lambda server: paced(server, "/quick")),
    "uvicorn": (uvicorn, lambda server: paced(server, "/quick", "/thread/fetch_prices")),
    "celery": (Celery, lambda server: server.start(*["quick"] * 400)),
    "celery idle": (Celery, lambda server: server),
}
# With the finding, and the function that it must name.
SICK = {
    "gunicorn deadlock": (gunicorn, lambda server: hung(server, "/reserve_stock", 6),
                          "deadlock", "reserve_stock"),
    "uwsgi deadlock": (uwsgi, lambda server: hung(server, "/reserve_stock", 3),
                       "deadlock", "reserve_stock"),
    "uvicorn blocked": (uvicorn, lambda server: paced(paced(server, "/fetch_prices", clients=1),
                                                      "/quick"),
                        "blocked_event_loop", "fetch_prices"),
    "uvicorn deadlock": (uvicorn, lambda server: hung(server, "/thread/reserve_stock", 2),
                         "deadlock", "reserve_stock"),
    "celery deadlock": (lambda *place: Celery(*place, "--pool", "threads"),
                        lambda server: server.start(*["reserve_stock"] * 4),
                        "deadlock", "reserve_stock"),
    "uvicorn peer": (uvicorn, lambda server: hung(server, "/thread/call_bank", 2),
                     "stuck_threads", "call_bank"),
}
# These have tests of their own.
OTHERS = {
    "uvicorn later": (uvicorn, lambda server: hung(server, "/later/call_bank", 2)),
    "celery peer": (lambda *place: Celery(*place, "--concurrency", 3),
                    lambda server: server.start(*["call_bank"] * 3)),
}


def watch(scenes, folders, options=()):
    """Maps each to the findings about its processes, and to those processes."""
    with Lab() as lab, concurrent.futures.ThreadPoolExecutor(2) as pool:
        started = pool.map(lambda scene, folder: scene[0](lab, folder), scenes.values(),
                           [folders.mktemp("server") for _ in scenes])
        servers = {name: scenes[name][1](server) for name, server in zip(scenes, list(started))}
        time.sleep(1)
        report = profile(*(server.pid for server in servers.values()), seconds=5, options=options)
        return {name: [report.about(pid) for pid in family(server)]
                for name, server in servers.items()}


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    return watch(HEALTHY, tmp_path_factory)


@pytest.fixture(scope="module")
def sick(tmp_path_factory):
    """The rules for a silent peer are in multiples of --long-wait."""
    return watch({**SICK, **OTHERS}, tmp_path_factory, ["--long-wait", "500ms"])


@pytest.mark.parametrize("name", HEALTHY)
def test_a_server_under_load_is_healthy(healthy, name):
    for report in healthy[name]:
        assert (report.summaries, report.process["unsure_because"]) == ([], [])
        assert (report.process["runtime"], report.process["analysis"]) == ("python", "full")
    assert sum(report.process["running_seconds"] for report in healthy[name]) > 0


@pytest.mark.parametrize("name", SICK)
def test_the_function_at_fault_is_named(sick, name):
    kind, function = SICK[name][2:]
    finding, = (finding for report in sick[name] for finding in report.own_findings)
    assert finding["kind"] == kind
    assert (finding["blame"][0]["function"], finding["blame"][0]["file"]) == (function, "faults.py")


def test_work_for_which_no_client_waits_is_given_longer(sick):
    report, = sick["uvicorn later"]
    assert report.summaries == [] and "call_bank" in " ".join(report.process["unsure_because"])


def test_children_that_are_stuck_on_one_peer_are_one_finding(sick):
    _, *children = sick["celery peer"]
    finding = children[0].only("stuck_threads")
    assert all(child.own_findings == [finding] for child in children)
    assert {waiter["pid"] for waiter in finding["waiters"]} == {
        child.process["pid"] for child in children}
    assert len(children) == 3 and finding["blame"][0]["function"] == "call_bank"


@loads.busy
def test_a_hog_among_quick_requests_is_named(lab, tmp_path):
    server = paced(paced(gunicorn(lab, tmp_path), "/build_report", clients=1), "/quick", clients=3)
    finding = profile(server.pid, seconds=4).costliest("gvl_contention")
    assert finding["blame"][0]["function"] == "build_report"

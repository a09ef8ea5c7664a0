"""One daemon watches workloads come and go for SOAK_SECONDS, and is stopped for a minute midway."""
import collections
import os
import shlex
import signal
import statistics
import time

import pytest

from daemon import Daemon
from family import Shell
from faults import report_of, suspend
from harness import BUILD, Lab, command_for

SECONDS = int(os.environ.get("SOAK_SECONDS", 3600))
STOP_SECONDS = 60
SCRAPES_PER_PROFILE = 20
MIB = 1 << 20
# The allocator keeps some of what a peak took.
MAX_GROWTH, SLACK_BYTES = 1.1, 4 * MIB

# Each is started again as it ends. The odd lifetimes keep them out of step.
LIFETIMES = {
    "glibc/churn forks threads steady": SECONDS,
    "java/Churn -Xmx64m": SECONDS,
    "ruby/idle": SECONDS,
    "glibc/convoy": 3,
    "musl/convoy": 11,
    "glibc/deadlock": 5,
    "ruby/convoy": 7,
    "ruby/hang deadlock": 4,
    "java/Convoy -Xmx64m": 13,
}

Soak = collections.namedtuple("Soak", "before after exits lines lines_before_stop")


def observe(daemon, seconds):
    """Scrapes each second, and asks for a profile now and then."""
    scrapes, end = [], time.monotonic() + seconds
    while time.monotonic() < end:
        metrics = daemon.wait_for_sweeps(1)
        scrapes.append({name: metrics.value(f"process_{name}")
                        for name in ("resident_memory_bytes", "open_fds")})
        if len(scrapes) % SCRAPES_PER_PROFILE == 1:
            assert report_of(daemon).processes
            print(f"\n{scrapes[-1]['resident_memory_bytes'] / MIB:.1f} MiB, "
                  f"{scrapes[-1]['open_fds']:.0f} descriptors", end="")
    return scrapes


@pytest.fixture(scope="module")
def soak(tmp_path_factory):
    assert SECONDS >= 2 * STOP_SECONDS, "SOAK_SECONDS leaves too little time around the stop"
    folder = tmp_path_factory.mktemp("soak")
    with Lab() as lab:
        parent = Shell(lab, cwd=folder)
        daemon = Daemon(lab, "--pid", parent.pid)
        for name, seconds in LIFETIMES.items():
            parent.send(f"until [ -e end ]; do {shlex.join(command_for(name, seconds + 1))} "
                        f">/dev/null; echo $? {name} >>exits; done &")
        before = observe(daemon, (SECONDS - STOP_SECONDS) / 2)
        suspend(daemon.process)
        lines_before_stop = len(daemon.lines())
        time.sleep(STOP_SECONDS)
        daemon.process.send_signal(signal.SIGCONT)
        after = observe(daemon, (SECONDS - STOP_SECONDS) / 2 - 5)
        parent.run("touch end; wait")
        daemon.wait_for_metrics(lambda now: now.total("waitwho_open_findings") == 0,
                                "the findings to close")
        daemon.stop()
        (BUILD / "soak.log").write_bytes(daemon.log)
        exits = [line.split(" ", 1) for line in (folder / "exits").read_text().splitlines()]
        return Soak(before, after, exits, daemon.lines(), lines_before_stop)


def settled(scrapes, name):
    return [scrape[name] for scrape in scrapes[len(scrapes) // 2:]]


def test_memory_is_flat(soak):
    before, after = (statistics.median(settled(scrapes, "resident_memory_bytes"))
                     for scrapes in (soak.before, soak.after))
    assert after <= MAX_GROWTH * before + SLACK_BYTES


def test_descriptors_are_flat(soak):
    assert statistics.median(settled(soak.after, "open_fds")) <= max(
        settled(soak.before, "open_fds"))


def test_no_target_was_harmed(soak):
    assert {name for _, name in soak.exits} == LIFETIMES.keys()
    assert [(status, name) for status, name in soak.exits if status != "0"] == []


def test_it_finds_the_same_trouble_after_the_stop(soak):
    for lines in (soak.lines[:soak.lines_before_stop], soak.lines[soak.lines_before_stop:]):
        kinds = {line["kind"] for line in lines if line["state"] == "open"}
        assert {"deadlock", "lock_contention"} <= kinds
        assert not {"orphaned_lock", "stalled_workers"} & kinds


def test_only_the_deadlocks_have_long_waits(soak):
    """One that no two sweeps see, as when it exits during the stop, is known only as those."""
    assert [line["summary"] for line in soak.lines if line["kind"] == "long_wait"
            and line["waiters"][0]["name"] not in ("transfer", "audit")] == []

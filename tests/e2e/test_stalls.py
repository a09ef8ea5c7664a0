"""Workers with no client, for whom only time tells a stall from slow jobs."""
import time

import pytest

import gateways
import loads
from daemon import Daemon
from harness import command_for, pid_list, profile
from pools import check_stalled, check_stalled_executor

CPUS = loads.WAITING
NO_PROGRESS_SECONDS = 120


@pytest.fixture(scope="module")
def stuck(module_lab, tmp_path_factory):
    executor = module_lab.launch(command_for("java/Workers -Xmx32m latch", 300)).wait_ready()
    executor.read_truth()
    sidekiq = gateways.stalled_sidekiq(module_lab, tmp_path_factory.mktemp("sidekiq"))
    return executor, sidekiq, time.monotonic()


def test_slow_jobs_that_finish_raise_nothing(lab, stuck):
    """It runs while the others age."""
    slow = lab.start("java/Workers -Xmx32m busy slow")
    daemon = Daemon(lab, "--pid", pid_list([slow.pid, stuck[1].pid]))
    report = profile(slow.pid, seconds=14)
    assert (report.summaries, report.data["unsure_because"]) == ([], [])
    assert daemon.lines(kind="stalled_workers") == []


def test_minutes_without_progress_are_proof(stuck):
    executor, sidekiq, since = stuck
    # The kernel's task clock leaves out stolen time.
    time.sleep(max(0, since + 1.05 * NO_PROGRESS_SECONDS - time.monotonic()))
    report = profile(executor.pid, sidekiq.pid)
    check_stalled_executor(report.about(executor.pid), executor.truth, "latch",
                           "Workers.awaitSignal")
    check_stalled(report.about(sidekiq.pid), sidekiq.truth, "Sidekiq", "http", "WebhookJob#perform")

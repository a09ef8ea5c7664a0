"""Rails on Puma, Sidekiq on Redis, and Jetty, each under several loads."""
import pytest

from rails import check_hog, check_quiet, kinds
from recordings import RUNS, Run, replay


@pytest.mark.parametrize("run", ["rails_idle", "sidekiq_idle"])
def test_quiet_when_idle(run):
    assert replay(RUNS / f"{run}.waitwho").summaries == []


@pytest.mark.parametrize("run", ["rails_loaded", "sidekiq_loaded", "jetty_loaded"])
def test_quiet_under_load(run):
    check_quiet(replay(RUNS / f"{run}.waitwho"))
    assert Run(run).report().process["running_seconds"] > 0.1


def test_saturation_is_one_finding():
    """The threads queue on the logger too, but only because its holders wait for the GVL."""
    assert kinds(Run("rails_saturated").report()) == {"gvl_contention"}


def test_a_heavy_job_is_named():
    check_hog(Run("sidekiq_heavy").report(), "InvoiceJob#perform", "jobs.rb")


def test_a_recording_has_the_waiting_clients_and_is_judged_anew():
    path = RUNS / "waiting_clients.waitwho"
    stall = replay(path).costliest("stalled_workers")
    assert (stall["evidence"]["waiting_clients"], len(stall["waiters"])) == (5, 3)
    assert replay(path).costliest("saturated_workers")["evidence"]["client_wait_seconds"] > 1
    patient = replay(path, "--long-wait", "30s")
    assert kinds(patient) == set() and patient.data["verdict"] == "unsure"

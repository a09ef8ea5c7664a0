"""The Rails application on the Puma, Sidekiq and Rails of Debian 13, and of Debian's unstable."""
import contextlib
import subprocess
import time

import pytest

import gateways
from containers import contained, pid_inside
from harness import BUILD, Lab, profile
from pools import check_stalled
from rails import Site, check_hog, check_quiet, kinds
from report import functions
from sidekiq import Sidekiq

RELEASES = ["trixie", "sid"]
# Also Sidekiq's default.
THREADS = 5


class ServerLab(Lab):
    """Its servers run in a container, and their clients and Redis outside."""

    def __init__(self, release):
        super().__init__()
        self.root = BUILD / "trials" / release

    def spawn(self, command, **options):
        if command[0] in ("puma", "sidekiq"):
            # Behind a hog that is itself short of a CPU, the one cause is starvation.
            command = ["nice", "-n", "-10", *contained(self.root, command)]
        return super().spawn(command, **options)


@pytest.fixture(params=RELEASES)
def lab(request):
    with ServerLab(request.param) as lab:
        yield lab


def watch(server, seconds=4):
    return profile(pid_inside(server.process), seconds=seconds)


def check_deadlock(report):
    """The other workers queue behind its two."""
    assert kinds(report) - {"cpu_starvation"} == {"deadlock"}, report.summaries
    finding = report.costliest("deadlock")
    assert len(finding["waiters"]) == THREADS
    assert ["Transfer#book" in functions(holder) for holder in finding["holders"]] == [True, True]


def test_puma(lab, tmp_path):
    site = Site(lab, tmp_path, THREADS)
    site.load(lab, "/products/1", connections=2)
    healthy = watch(site)
    check_quiet(healthy)
    # Without the frame of a request, this wait would be `idle`.
    assert healthy.waited("await") + healthy.waited("io") > 4

    lab.spawn(["wrk", "--threads", 1, "--duration", "60s", "--connections", 2 * THREADS,
               "--timeout", "60s", f"{site.url}/transfers/1"], stdout=subprocess.DEVNULL)
    check_deadlock(watch(site))


def test_a_hog_in_puma(lab, tmp_path):
    site = Site(lab, tmp_path)
    site.load(lab, "/orders/1", connections=8)
    check_hog(watch(site), "OrdersController#yearly_total", "controllers.rb")


def test_sidekiq(lab, tmp_path):
    sidekiq = Sidekiq(lab, tmp_path)
    sidekiq.load("StockJob", 2)
    check_quiet(watch(sidekiq))

    sidekiq.redis.push("TransferJob", 2 * THREADS)
    check_deadlock(watch(sidekiq))


def test_a_hog_in_sidekiq(lab, tmp_path):
    sidekiq = Sidekiq(lab, tmp_path)
    sidekiq.load("StockJob", 3)
    sidekiq.load("InvoiceJob", 1)
    check_hog(watch(sidekiq), "InvoiceJob#perform", "jobs.rb")


def test_pumas_stalled_workers_are_counted(lab, tmp_path):
    puma = gateways.puma(lab, tmp_path).stall()
    finding = check_stalled(watch(puma), puma.truth, "Puma", "http", "Gateway#call")
    assert finding["evidence"]["workers"] == gateways.WORKERS


def test_sidekiq_stalls_unless_its_capsule_has_a_worker_to_spare(tmp_path_factory):
    """One test for both releases, since jobs take two minutes to count as stalled."""
    with contextlib.ExitStack() as labs:
        servers = [(spare, gateways.stalled_sidekiq(labs.enter_context(ServerLab(release)),
                                                    tmp_path_factory.mktemp(release), spare))
                   for release in RELEASES for spare in (0, 1)]
        time.sleep(125)
        for spare, sidekiq in servers:
            report = watch(sidekiq)
            if spare:
                assert kinds(report) - {"cpu_starvation"} == {"stuck_threads"}
            else:
                finding = check_stalled(report, sidekiq.truth, "Sidekiq", "http", "Upstream.fetch")
                assert finding["evidence"]["workers"] == gateways.WORKERS

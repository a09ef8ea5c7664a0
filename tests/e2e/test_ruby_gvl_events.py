"""The GVL's waits, held to the VM's own thread-event hook. Rubies before 3.2 have none."""
import pytest

import loads
from harness import RUBY, Lab, run
from remeasure import ACCURACY
from rubies import SERIES, check_gvl_wait

THREADS = ["napper", "consumer", "subscriber", "producer", "hog"]
YJIT = pytest.param("yjit", marks=pytest.mark.each_design)
HAS_YJIT = run([RUBY, "--yjit", "-e", "exit RubyVM::YJIT.enabled?"]).returncode == 0

if SERIES >= (3, 2):
    @pytest.fixture(scope="module", params=["", *[YJIT] * HAS_YJIT])
    @loads.busy
    def measured(request):
        with Lab() as lab:
            return lab.measure(f"ruby/gvl_events {request.param}", seconds=5)

    @pytest.mark.parametrize("thread", THREADS)
    def test_gvl_wait(measured, thread):
        check_gvl_wait(*measured, thread)

    def test_the_hogs_method_is_blamed_for_all_of_it(measured):
        report, _ = measured
        blame = report.costliest("gvl_contention")["blame"][0]
        assert blame["function"] == "Report#build"
        assert blame["seconds"] == pytest.approx(report.waited("gvl"), rel=0.15), ACCURACY

    def test_healthy_twin(lab):
        report, _ = lab.measure("ruby/gvl_events healthy", seconds=2)
        assert report.process["analysis"] == "full"
        assert report.summaries == []

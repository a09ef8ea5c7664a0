"""The interpreter's own locks, on files that are being autoloaded or required."""
import subprocess

import pytest

from harness import Lab, Workload, command_for, profile
from lines import findings_of, only
from report import functions, names

WAYS = ["autoload", "require"]
CASES = ["cycle", "join", "slow", "healthy"]


def launch(lab, folder, words, **env):
    return Workload(lab.spawn(command_for(f"ruby/loading {words}"), stdout=subprocess.PIPE,
                              env={"LOADING_FOLDER": str(folder), **env})).wait_ready()


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loading")
    with Lab() as lab:
        started = {(way, case): launch(lab, folder, f"{way} {case}")
                   for case in CASES for way in WAYS}
        late = started["autoload", "late"] = launch(lab, folder, "autoload cycle late",
                                                    WORKLOAD_GATED="1")
        profiler = lab.attach(late.pid)
        late.open_gate()
        late.wait_ready()
        report = profile(*(workload.pid for workload in started.values()))
        found = {key: report.about(workload.pid) for key, workload in started.items()}
        return {**found, ("autoload", "late"): profiler.interrupt()}


@pytest.mark.parametrize("way, case", [*((way, "cycle") for way in WAYS), ("autoload", "late")])
def test_two_files_that_need_each_other_are_a_deadlock(reports, way, case):
    finding = only(reports[way, case], "deadlock")
    assert finding["subject"]["kind"] == way
    assert names(finding["waiters"]) == names(finding["holders"]) == {"packer", "driver"}
    assert {link["waits_for"] for link in finding["evidence"]["cycle"]} == {"parcel.rb", "route.rb"}
    assert "eager_load" in finding["advice"]


@pytest.mark.parametrize("way", WAYS)
def test_a_file_that_joins_a_thread_which_needs_it_is_a_deadlock(reports, way):
    finding = only(reports[way, "join"], "deadlock")
    assert (names(finding["waiters"]), names(finding["holders"])) == ({"helper"}, {"packer"})
    assert 'waits for the end of "helper"' in finding["summary"]


@pytest.mark.parametrize("way", WAYS)
def test_a_slow_file_is_a_long_wait_even_if_it_looks_idle(reports, way):
    finding = only(reports[way, "slow"], "long_wait")
    assert (finding["subject"]["kind"], finding["subject"]["name"]) == (way, "parcel.rb")
    assert names(finding["waiters"]) == {"waiter-1", "waiter-2"}
    assert names(finding["holders"]) == {"packer"}
    assert "<module:Parcel>" in functions(finding["holders"][0])
    assert "leaked" not in finding["advice"]


@pytest.mark.parametrize("way", WAYS)
def test_loading_together_at_boot_is_no_finding(reports, way):
    report = reports[way, "healthy"]
    assert report.waited("lock") > 0
    assert findings_of(report) == []

"""False and true sharing in native code and in a C extension."""
import os

import pytest

import loads
from daemon import Daemon
from harness import WORKLOADS, command_for, output_of, profile, wait_until, waitwho
from lines import fields, findings_of, innermost, needs_two_cpus, only, watch
from remeasure import ACCURACY
from report import functions, names, source_line

CPUS = loads.ALONE
pytestmark = needs_two_cpus
KIND = "cache_line_contention"
SOURCE = WORKLOADS / "sharing.c"
SECONDS_METRIC = "waitwho_cache_line_cpu_seconds_total"
slow = pytest.mark.slow


@pytest.mark.parametrize("program", [
    "glibc/sharing", pytest.param("musl/sharing", marks=slow),
    pytest.param("glibc/sharing-unoptimised", marks=slow)])
def test_false_sharing(lab, program):
    report = watch(lab, program)
    finding = only(report, KIND)
    assert finding["evidence"]["sharing"] == "false"
    assert finding["subject"]["name"] == "stats"
    assert fields(finding) == {"stats.hits": 0, "stats.misses": 8}
    assert innermost(finding["holders"], "first") == {"count_hits"}
    assert innermost(finding["holders"], "second") == {"count_misses"}
    assert "++*counter" in source_line(SOURCE, finding["holders"][0]["stack"][0])
    assert "run_batch" in functions(finding["waiters"][0])
    assert "padding ends it" in finding["advice"]
    assert "line_probe" in finding["evidence"]["confirmed_by"]
    assert "line_probe" in report.process["probes"]
    assert finding["evidence"]["cpu_share"] > 0.3, ACCURACY


def test_true_sharing(lab):
    finding = only(watch(lab, "glibc/sharing true"), KIND)
    assert finding["evidence"]["sharing"] == "true"
    assert fields(finding) == {"requests_served": 0}
    assert names(finding["holders"]) == {"first", "second"}
    assert "Shard it" in finding["advice"]


def test_data_with_no_name_is_known_by_its_offsets_and_its_code(lab):
    finding = only(watch(lab, "glibc/sharing heap atomic"), KIND)
    assert finding["evidence"]["sharing"] == "false"
    assert finding["subject"]["name"] == "count_atomically"
    assert [field["offset"] for field in finding["evidence"]["fields"]] == [0, 8]


def test_the_lines_of_one_array_are_one_finding(lab):
    finding = only(watch(lab, "glibc/sharing interleaved"), KIND)
    assert (finding["subject"]["name"], finding["evidence"]["sharing"]) == ("buckets", "false")


def test_a_writer_that_never_stalls_is_found_and_its_reader_is_innocent(lab):
    finding = only(watch(lab, "glibc/sharing reader"), KIND)
    assert fields(finding) == {"session.last_seen": 0, "session.limit": 8}
    assert names(finding["holders"]) == {"first"}
    assert innermost(finding["holders"]) == {"touch_session"}
    assert names(finding["evidence"]["readers"]) == {"second"}
    assert innermost(finding["waiters"], "second") == {"check_limit"}


@slow
def test_a_line_that_takes_a_tenth_of_the_time(lab):
    finding = only(watch(lab, "glibc/sharing tenth", seconds=5), KIND)
    assert finding["subject"]["name"] == "requests_served"
    assert 0.04 < finding["evidence"]["cpu_share"] < 0.4, ACCURACY


def test_a_c_extension(lab):
    finding = only(watch(lab, "ruby/sharing"), KIND)
    assert fields(finding) == {"frames_encoded[0]": 0, "frames_encoded[1]": 8}
    assert names(finding["holders"]) == {"encoder-0", "encoder-1"}
    assert functions(finding["holders"][0])[:3] == ["count_frames", "Extension.count",
                                                    "Encoder#encode"]


@pytest.mark.parametrize("workload", [
    *(f"glibc/sharing {words}" for words in ("padded", "padded atomic", "one_cpu")),
    *(pytest.param(f"glibc/sharing {words}", marks=slow)
      for words in ("read_only", "poll", "queue", "one_cpu true")),
    "ruby/sharing padded"])
def test_healthy_twin(lab, workload):
    report = watch(lab, workload, seconds=1.5)
    assert findings_of(report) == []
    assert report.process["running_seconds"] > 0.5


def test_a_contended_mutex_is_one_finding(lab):
    """Which of the two depends on how much of the waiting is spent asleep."""
    findings = findings_of(watch(lab, "glibc/sharing mutex"))
    assert [finding["subject"]["name"] for finding in findings] == ["count_lock"]


def test_it_can_be_turned_off(lab):
    report = profile(lab.start("glibc/sharing").pid, seconds=1, options=["--cache-lines", "off"])
    assert findings_of(report) == []
    assert "line_probe" not in report.process["probes"]


def test_busy_debug_registers_are_a_limit(lab):
    report = watch(lab, "glibc/sharing reader debugged")
    assert "session.last_seen" in fields(only(report, KIND))
    assert any("has the debug registers" in limit for limit in report.process["limits"])


def test_a_process_that_maps_a_device_is_left_alone(lab):
    with_device = ["unshare", "--mount", "sh", "-c",
                   'mount -t tmpfs none /dev && echo >/dev/card && exec "$@"', "-"]
    workload = lab.launch([*with_device, *command_for("glibc/sharing device")]).wait_ready()
    report = profile(workload.pid, seconds=1.5)
    assert findings_of(report) == []
    assert any("maps a device" in limit for limit in report.process["limits"])


@slow
def test_a_device_that_is_mapped_while_the_probe_is_armed_is_never_read(lab):
    workload = lab.start("glibc/sharing atomic late_device", 4, gated=True)
    profiler = lab.attach(workload.pid)
    workload.open_gate()
    workload.read_truth()
    assert [finding["subject"]["name"] for finding in findings_of(profiler.report())] in (
        [], ["stats"])


def test_the_daemon_logs_it_and_counts_its_seconds(lab):
    sick = lab.start("glibc/sharing atomic")
    daemon = Daemon(lab, "--pid", sick.pid)
    line = daemon.wait_for_line(kind=KIND, state="open")
    assert line["subject"]["name"] == "stats"
    assert innermost(line["holders"]) == {"count_atomically"}
    metrics = daemon.wait_for_sweeps()
    assert metrics.value("waitwho_open_findings", finding=KIND) == 1
    assert metrics.value(SECONDS_METRIC, sharing="true") == 0
    assert 1 < metrics.value(SECONDS_METRIC, sharing="false") <= metrics.value(
        "waitwho_running_seconds_total")
    os.kill(sick.pid, 9)
    assert wait_until(lambda: daemon.lines(kind=KIND, state="closed"), "it to close")[0][
        "id"] == line["id"]
    assert len(daemon.lines(kind=KIND)) == 2


def test_hardware_counters_confirm_it_too(lab):
    if "by the tick and hardware counters" not in output_of(waitwho("doctor")):
        pytest.skip("absent hardware: precise memory samples (Intel PEBS or AMD IBS)")
    finding = only(watch(lab, "glibc/sharing atomic", seconds=5), KIND)
    assert finding["evidence"]["source"] == "pmu"
    assert finding["evidence"]["sharing"] == "false"

"""Folded stacks and pprof, from `profile` and from the daemon, and names that might break them."""
import gzip
import os
import re
import time
from types import SimpleNamespace

import pytest

from daemon import Daemon
from family import renamed
from harness import TIMEOUT, WAITWHO, Lab, bpf_objects, output_of, pid_list, run, wait_until
from profiles import go_pprof, is_printable, parse_folded, parse_pprof
from remeasure import ACCURACY
from report import Report, functions

# By the name of its executable: the kind of wait, who waits, and who makes them.
TIMED = {
    "convoy": ("glibc/convoy", "lock", "look_up", "rebuild_index"),
    "ruby-convoy": ("ruby/convoy", "lock", "Index#look_up", "Index#rebuild"),
    "gvl": ("ruby/gvl", "gvl", "Timeline#nap", "Report#build"),
}
# The name of the file chooses the format.
FILES = {
    "waiters.folded": [], "holders.folded": ["--view", "holders"],
    "waiters.pprof": ["--view", "waiters"], "holders.pb.gz": ["--view", "holders"],
}

JUNK = b"\"\\\n;\x1b[2J %s\xff\xc3"


def read(path):
    return parse_folded(path.read_text()) if path.suffix == ".folded" else parse_pprof(path)


@pytest.fixture(scope="module")
def timed(tmp_path_factory):
    directory = tmp_path_factory.mktemp("formats")
    with Lab() as lab:
        started = {name: lab.launch(renamed(workload, directory / name, seconds=4), gated=True)
                   for name, (workload, *_) in TIMED.items()}
        pids = pid_list(workload.wait_ready().pid for workload in started.values())
        profilers = [lab.spawn([WAITWHO, "profile", "--pid", pids, "--duration", "2m",
                                "-o", directory / name, *options])
                     for name, options in FILES.items()]
        wait_until(lambda: all("link" in dict(bpf_objects(one.pid)) for one in profilers),
                   "waitwho to attach")
        # The first link is not the last, and the targets have yet to be read.
        time.sleep(1.5)
        for workload in started.values():
            workload.open_gate()
        truths = {name: workload.read_truth() for name, workload in started.items()}
        assert [profiler.wait(TIMEOUT) for profiler in profilers] == [0] * len(FILES)
    truths["gvl"]["wait_seconds"] = sum(truths["gvl"]["waits"])
    return SimpleNamespace(directory=directory, truths=truths)


@pytest.mark.parametrize("file", FILES)
def test_totals_agree_with_the_truth(timed, file):
    samples = read(timed.directory / file)
    assert samples.processes == TIMED.keys()
    for name, (_, kind, _, _) in TIMED.items():
        assert samples.seconds(process=name, kind=kind) == pytest.approx(
            timed.truths[name]["wait_seconds"], rel=0.1), (ACCURACY, name)
    assert not samples.select(kind="idle")


@pytest.mark.parametrize("file", FILES)
def test_each_view_names_its_side(timed, file):
    samples = read(timed.directory / file)
    for name, (_, kind, waiter, holder) in TIMED.items():
        series = {"process": name, "kind": kind}
        wanted, other = (holder, waiter) if file.startswith("holders") else (waiter, holder)
        assert samples.seconds(wanted, **series) > 0.6 * samples.seconds(**series), (ACCURACY, name)
        assert samples.seconds(other, **series) < 0.3 * samples.seconds(**series), (ACCURACY, name)


@pytest.mark.parametrize("file", ["holders.folded", "holders.pb.gz"])
def test_the_holders_view_gives_the_slow_holder_its_share(timed, file):
    samples = read(timed.directory / file)
    assert samples.seconds("rebuild_index") / samples.seconds(process="convoy") == pytest.approx(
        timed.truths["convoy"]["slow_share"], abs=0.07), ACCURACY


@pytest.mark.parametrize("file", ["waiters.folded", "waiters.pprof"])
def test_frames_are_in_the_formats_order(timed, file):
    sample = max(read(timed.directory / file).select("look_up"), key=lambda one: one.seconds)
    assert sample.stack[:3] == ("pthread_mutex_lock", "look_up", "fast_loop")


def test_pprof_is_gzipped_and_labelled(timed):
    path = timed.directory / "waiters.pprof"
    assert gzip.decompress(path.read_bytes())
    for sample in parse_pprof(path):
        assert sample.labels == {
            "kind": sample.kind, "workload_process": sample.process,
            "workload_runtime": "native" if sample.process == "convoy" else "ruby"}
    tags = output_of(go_pprof(path, "-tags"))
    assert re.findall(r"(\w+): Total", tags) == ["kind", "workload_process", "workload_runtime"]


def test_pprofs_top_needs_no_binary_and_leads_with_the_culprit(timed):
    result = go_pprof(timed.directory / "holders.pb.gz", "-top", "-lines",
                      "-tagfocus=workload_process=^convoy$")
    assert "Type: delay" in output_of(result) and "Duration: " in result.stdout
    assert result.stderr == ""
    assert re.search(r"cum%\n.* rebuild_index \S*convoy\.c:\d+\n", result.stdout), result.stdout


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    """A daemon that watches a C and a Ruby hang, in which all that can have a name has junk."""
    directory = tmp_path_factory.mktemp("hostile")
    junk = os.fsdecode(JUNK)
    native = renamed("glibc/long_wait", directory / f"native{junk}")
    output_of(run(["objcopy", "--strip-debug", "--redefine-sym", f"fetch_value=function{junk}",
                   "--redefine-sym", f"cache_lock=lock{junk}", native[0]]))
    commands = {"native": native, "ruby": renamed("ruby/hostile", directory / f"ruby{junk}"),
                # It differs from the first only in bytes that cannot be shown.
                "twin": renamed("glibc/convoy hostile", directory / f"native{junk[:-2]}\udcfe\1")}
    with Lab() as lab:
        pids = {name: lab.launch(command).wait_ready().pid for name, command in commands.items()}
        daemon = Daemon(lab, "--pid", pid_list(pids.values()))
        lines = {name: daemon.wait_for_line(pid=pid) for name, pid in pids.items()}
        yield SimpleNamespace(daemon=daemon, lines=lines)
        daemon.stop()


def test_hostile_names_break_no_scrape(hostile):
    metrics = hostile.daemon.metrics()
    assert is_printable(metrics.text)
    assert metrics.total("waitwho_processes") == 3
    assert {name.partition(";")[0] for name in metrics.label_values(
        "waitwho_open_findings", "process")} == {'native"\\\n', 'ruby"\\\n'}
    metrics.check_with_promtool()


def test_hostile_names_break_no_log_line(hostile):
    holder = hostile.lines["native"]["holders"][0]
    assert any(function.startswith('function"\\') for function in functions(holder))
    assert hostile.lines["native"]["subject"]["name"].startswith('lock"\\')
    holder = hostile.lines["ruby"]["holders"][0]
    assert holder["name"].startswith('holder"\\')
    assert any((frame.get("path") or "").startswith('/file"\\') for frame in holder["stack"])
    assert is_printable(hostile.daemon.log.decode())
    assert len(hostile.daemon.findings()) >= 3


@pytest.mark.parametrize("route, parse", [
    ("/profile?seconds=1&view=holders&format=folded", lambda body: parse_folded(body.decode())),
    ("/debug/pprof/mutex", parse_pprof),
], ids=["folded", "pprof"])
def test_hostile_names_break_no_profile(hostile, route, parse):
    samples = parse(hostile.daemon.body(route))
    assert {name.partition('"')[0] for name in samples.processes} == {"native", "ruby"}
    frames = {function for sample in samples for function in sample.stack}
    # Each is still one frame, with both its ends.
    assert any(re.fullmatch(r'function"\\.*%s.*', frame) for frame in frames), frames
    assert any(re.search(r'method"\\.*%s', frame) for frame in frames), frames


def test_hostile_names_break_no_report(hostile):
    assert is_printable(hostile.daemon.body("/profile?seconds=0.5").decode())
    text = hostile.daemon.body("/profile?seconds=0.5&format=json").decode()
    assert is_printable(text)
    assert len(Report.parse(text).processes) == 3

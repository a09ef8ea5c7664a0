"""Folded stacks and pprof, against what the recorded workloads timed themselves."""
import gzip
import re

import pytest

from harness import output_of
from profiles import go_pprof, parse_folded, parse_pprof
from recordings import Run

# The kind of wait, who waits, and who makes them.
TIMED = {
    "glibc/convoy": ("lock", "look_up", "rebuild_index"),
    "ruby/convoy": ("lock", "Index#look_up", "Index#rebuild"),
    "ruby/gvl": ("gvl", "Timeline#nap", "Report#build"),
}
# The name of the file chooses the format.
FILES = {
    "waiters.folded": [], "holders.folded": ["--view", "holders"],
    "waiters.pprof": ["--view", "waiters"], "holders.pb.gz": ["--view", "holders"],
}


def write(workload, file, folder):
    Run("timed", workload).render("-o", folder / file, *FILES[file])
    return folder / file


def read(*arguments):
    path = write(*arguments)
    return parse_folded(path.read_text()) if path.suffix == ".folded" else parse_pprof(path)


@pytest.mark.parametrize("file", FILES)
@pytest.mark.parametrize("workload", TIMED)
def test_each_view_has_the_true_total_and_names_its_side(workload, file, tmp_path):
    samples, truth = read(workload, file, tmp_path), Run("timed", workload).truth
    kind, waiter, holder = TIMED[workload]
    total = samples.seconds(kind=kind)
    assert total == pytest.approx(sum(truth["waits"]) if kind == "gvl" else truth["wait_seconds"],
                                  rel=0.1)
    assert not samples.select(kind="idle")
    wanted, other = (holder, waiter) if file.startswith("holders") else (waiter, holder)
    assert samples.seconds(wanted, kind=kind) > 0.6 * total
    assert samples.seconds(other, kind=kind) < 0.3 * total


@pytest.mark.parametrize("file", ["holders.folded", "holders.pb.gz"])
def test_the_holders_view_gives_the_slow_holder_its_share(file, tmp_path):
    samples = read("glibc/convoy", file, tmp_path)
    assert samples.seconds("rebuild_index") / samples.seconds() == pytest.approx(
        Run("timed", "glibc/convoy").truth["slow_share"], abs=0.07)


@pytest.mark.parametrize("file", ["waiters.folded", "waiters.pprof"])
def test_frames_are_in_the_formats_order(file, tmp_path):
    samples = read("glibc/convoy", file, tmp_path)
    sample = max(samples.select("look_up"), key=lambda one: one.seconds)
    assert sample.stack[:3] == ("pthread_mutex_lock", "look_up", "fast_loop")


def test_pprof_is_gzipped_and_labelled(tmp_path):
    path = tmp_path / "both.pprof"
    Run("timed", "glibc/convoy").render("--pid", Run("timed", "ruby/gvl").pid, "-o", path)
    assert gzip.decompress(path.read_bytes())
    samples = parse_pprof(path)
    assert len(samples.processes) == 2
    for sample in samples:
        assert sample.labels == {
            "kind": sample.kind, "workload_process": sample.process,
            "workload_runtime": "native" if sample.process == "convoy" else "ruby"}
    tags = output_of(go_pprof(path, "-tags"))
    assert re.findall(r"(\w+): Total", tags) == ["kind", "workload_process", "workload_runtime"]


def test_pprofs_top_needs_no_binary_and_leads_with_the_culprit(tmp_path):
    result = go_pprof(write("glibc/convoy", "holders.pb.gz", tmp_path), "-top", "-lines",
                      "-tagfocus=workload_process=^convoy$")
    assert "Type: delay" in output_of(result) and "Duration: " in result.stdout
    assert result.stderr == ""
    assert re.search(r"cum%\n.* rebuild_index \S*convoy\.c:\d+\n", result.stdout), result.stdout

"""`waitwho diff`, on recorded runs and on edited copies of them."""
import json
import random

import pytest

import mutations
from harness import output_of, waitwho
from recordings import LATEST, RUNS, Run, block_ends, file_of, messages_of

CONVOY, GVL, HANGS = (LATEST / f"{name}.waitwho" for name in ("convoy", "gvl", "hangs"))
STORM, CALM = RUNS / "storm.waitwho", RUNS / "gvl_healthy.waitwho"
RAILS = RUNS / "rails_bursts.waitwho"
# The tags of Block.frames and Frame.line in recording.proto.
FRAME, LINE = 3 << 3 | mutations.NESTED, 4 << 3 | mutations.VARINT


def diff(before, after, *options):
    return json.loads(output_of(waitwho("diff", before, after, "--format", "json", *options)))


def status(before, after, level):
    return waitwho("diff", before, after, "--fail-on", level).returncode


def changes(comparison, topic="findings"):
    key = {"findings": "kind", "resources": "name", "blame": "function"}[topic]
    return {entry[key]: entry["change"] for entry in comparison[topic] if entry["change"] != "same"}


def assert_no_change(comparison):
    assert [changes(comparison, topic) for topic in ("findings", "resources", "blame")] == [{}] * 3
    assert comparison["verdict"] == "same", comparison["unsure_because"]


@pytest.fixture
def part(tmp_path):
    """One program of a recording, as a recording of its own."""
    def save(recording, name):
        path = tmp_path / f"{recording}-{name.replace('/', '-')}.waitwho"
        Run(recording, name).render("-o", path)
        return path
    return save


@pytest.fixture
def edited(tmp_path):
    def save(path, edit):
        copy = tmp_path / "edited.waitwho"
        copy.write_bytes(file_of(map(edit, messages_of(path.read_bytes()))))
        return copy
    return save


def shift_lines(message):
    fields = mutations.parse(message)
    for path, _, field in mutations.places(fields):
        if path == (FRAME, LINE):
            field[1] += 40
    return mutations.encode(fields)


def test_a_new_finding_names_its_method_and_fails_the_job():
    comparison = diff(CALM, GVL)
    assert comparison["verdict"] == "worse"
    assert changes(comparison) == {"gvl_contention": "new"}
    assert changes(comparison, "blame") == {"Report#build": "new"}
    assert comparison["findings"][0]["before"] is None
    assert [status(CALM, GVL, level) for level in ("unsure", "warning", "critical")] == [3, 3, 0]
    text = output_of(waitwho("diff", CALM, GVL))
    assert "It got worse: 1 finding is new." in text and "What to do: Report#build" in text
    assert max(map(len, text.splitlines())) <= 100


def test_a_finding_that_is_gone_passes():
    saturated = RUNS / "rails_saturated.waitwho"
    comparison = diff(saturated, RAILS)
    assert (comparison["verdict"], changes(comparison)) == ("better", {"gvl_contention": "gone"})
    assert status(saturated, RAILS, "unsure") == 0


def test_more_waiting_on_one_lock_is_worse_and_less_is_better():
    comparison = diff(CONVOY, STORM)
    assert changes(comparison) == {"lock_contention": "worse"}
    assert changes(comparison, "resources") == {"index_lock": "worse"}
    assert changes(comparison, "blame") == {"look_up": "worse", "rebuild_index": "gone"}
    assert status(CONVOY, STORM, "warning") == 3
    assert changes(diff(STORM, CONVOY)) == {"lock_contention": "better"}


@pytest.mark.parametrize("first, recording, name", [
    (CONVOY, "timed", "glibc/convoy"), (CONVOY, "sleepers", "glibc/convoy"),
    (GVL, "timed", "ruby/gvl")])
def test_two_runs_of_a_sick_program_are_the_same(part, first, recording, name):
    """They differ in pids, addresses and length."""
    second = part(recording, name)
    for pair in (first, second), (second, first):
        assert_no_change(diff(*pair))
        assert status(*pair, "unsure") == 0


def test_two_runs_of_a_healthy_program_are_the_same(part):
    assert_no_change(diff(CALM, RUNS / "gvl_healthy_again.waitwho"))
    assert_no_change(diff(part("sleepers", "glibc/idle"), part("sleepers", "glibc/idle loaded")))


def test_old_hangs_pass_and_a_new_one_is_critical():
    assert changes(diff(HANGS, HANGS)) == {} and status(HANGS, HANGS, "warning") == 0
    assert status(CONVOY, HANGS, "critical") == 3


def test_shifted_lines_change_nothing(part, edited):
    relay = part("sleepers", "relay")
    comparison = diff(relay, edited(relay, shift_lines))
    [finding] = comparison["findings"]
    assert finding["before"]["subject"]["name"] != finding["after"]["subject"]["name"]
    assert_no_change(comparison)


@pytest.mark.parametrize("old, new", [(b"index_lock", b"shelf_lock"), (b"convoy", b"parade")])
def test_a_renamed_lock_or_program_is_still_matched(edited, old, new):
    comparison = diff(CONVOY, edited(CONVOY, lambda message: message.replace(old, new)))
    assert new.decode() in json.dumps(comparison)
    assert_no_change(comparison)


def test_a_cpu_limit_is_new_though_the_work_always_waited_for_cpus():
    assert changes(diff(RUNS / "build.waitwho", RUNS / "build_limited.waitwho")) == {
        "cpu_starvation": "new"}


@pytest.mark.parametrize("before, after, reason", [
    (CONVOY, CALM, "different programs"),
    (GVL, RAILS, "different programs"),
    (RUNS / "timed.waitwho", CONVOY, "Record the same targets"),
    (RUNS / "rails_saturated.waitwho", RUNS / "rails_idle.waitwho", "nearly idle"),
    (RAILS, RUNS / "rails_loaded.waitwho", "rails_loaded.waitwho may hide a finding")])
def test_it_says_when_it_cannot_tell(before, after, reason):
    comparison = diff(before, after)
    assert comparison["verdict"] == "unsure" and reason in " ".join(comparison["unsure_because"])
    assert status(before, after, "unsure") == 3
    lenient = waitwho("diff", before, after, "--fail-on", "warning")
    assert "Cannot tell" in output_of(lenient) and "cannot tell" in lenient.stderr


@pytest.mark.parametrize("tail", [b"", b"not a block" * 9], ids=["cut", "damaged"])
def test_a_broken_recording_gets_no_all_clear(tmp_path, tail):
    data, broken = RAILS.read_bytes(), tmp_path / "broken.waitwho"
    broken.write_bytes(data[:block_ends(data)[-3]] + tail)
    for pair, side in ((RAILS, broken), "after"), ((broken, RAILS), "before"):
        comparison = diff(*pair)
        assert comparison["verdict"] == "unsure" and not comparison[side]["complete"]
        assert any("only the part before" in reason for reason in comparison["unsure_because"])


def test_both_runs_are_judged_by_the_options():
    assert diff(CONVOY, STORM, "--ignore", "lock_contention")["findings"] == []
    [finding] = diff(CONVOY, CONVOY, "--long-wait", "1ms")["findings"]
    assert finding["before"] == finding["after"] != diff(CONVOY, CONVOY)["findings"][0]["after"]


def test_each_output_gets_its_format(tmp_path):
    text = output_of(waitwho("diff", CALM, GVL, "-o", tmp_path / "d.json", "-o", "-",
                             "-o", tmp_path / "d.html"))
    assert json.loads((tmp_path / "d.json").read_text())["summary"] in text
    assert (tmp_path / "d.html").read_text().startswith("<!doctype html>")


@pytest.mark.parametrize("words, code, complaint", [
    ([], 2, "no recording given"),
    ([GVL], 2, "only one recording given"),
    ([GVL, GVL, "third"], 2, "third is a third"),
    (["-", "-"], 2, "only one recording can come from standard input"),
    ([GVL, GVL, "--format", "pprof"], 2, "The formats are text, json and html"),
    ([GVL, GVL, "-o", "/nowhere/d.folded"], 2, "The formats are text, json and html"),
    ([GVL, GVL, "--fail-on", "new"], 2, "is not a level"),
    ([GVL, GVL, "--long-wait", "soon"], 2, "--long-wait"),
    ([GVL, "/nowhere.waitwho"], 1, "cannot read /nowhere.waitwho"),
    ([LATEST / "pids.json", GVL], 1, "pids.json"),
    ([GVL, GVL, "-o", "/nowhere/d.html"], 1, "/nowhere")])
def test_a_wrong_call_names_its_cause(words, code, complaint):
    result = waitwho("diff", *words)
    assert (result.returncode, result.stdout) == (code, "") and complaint in result.stderr


def test_a_recording_is_never_overwritten(edited):
    copy = edited(GVL, bytes)
    result = waitwho("diff", GVL, copy, "--format", "text", "-o", copy)
    assert result.returncode == 1 and "is the recording itself" in result.stderr


@pytest.mark.parametrize("seed", range(12))
def test_a_crafted_recording_is_compared_or_refused(tmp_path, seed):
    path, outputs = tmp_path / "crafted.waitwho", [tmp_path / "d.json", tmp_path / "d.html"]
    path.write_bytes(file_of(mutations.mutate(messages_of(CONVOY.read_bytes()),
                                              random.Random(seed))))
    result = waitwho("diff", CONVOY, path, "-o", outputs[0], "-o", outputs[1])
    assert result.returncode in (0, 1), result.stderr
    if result.returncode:
        assert path.name in result.stderr
    else:
        assert json.loads(outputs[0].read_text())["verdict"]

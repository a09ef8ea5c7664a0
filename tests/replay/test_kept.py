"""What users have saved must open for good: never change or remove a folder of recordings."""
import json
import subprocess

import pytest

from harness import ROOT, output_of, waitwho
from profiles import parse_folded
from recordings import VERSIONS, messages_of, pids_in, replay
from report import functions, names
from scenes import SCENES


@pytest.fixture(params=VERSIONS, ids=lambda folder: folder.name)
def folder(request):
    return request.param


def finding_in(folder, scene, workload=None):
    pids = pids_in(folder, scene)
    return replay(folder / f"{scene}.waitwho").about(pids[workload or next(iter(pids))]).findings[0]


@pytest.mark.parametrize("scene", SCENES)
def test_each_program_has_its_findings_and_no_others(folder, scene):
    report = replay(folder / f"{scene}.waitwho")
    assert report.data["duration_seconds"] == pytest.approx(SCENES[scene].seconds, abs=0.1)
    assert report.data["limits"] == []
    for workload, pid in pids_in(folder, scene).items():
        own, expected = report.about(pid), SCENES[scene].findings[workload]
        assert [finding["kind"] for finding in own.findings] == expected, workload
        assert own.process["verdict"] == ("trouble" if expected else "healthy"), workload


@pytest.mark.parametrize("scene", SCENES)
def test_every_format_comes_of_it(folder, scene, tmp_path):
    files = {kind: tmp_path / f"a.{kind}" for kind in "txt html trace folded pprof".split()}
    output_of(waitwho("report", folder / f"{scene}.waitwho",
                      *(f"--output={file}" for file in files.values())))
    report = replay(folder / f"{scene}.waitwho")
    lead = report.findings[0]["summary"] if report.findings else report.data["cpu_bound"][0]
    summary = " ".join(lead.split()[:4])
    assert summary in " ".join(files["txt"].read_text().split())
    assert summary in files["html"].read_text()
    assert json.loads(files["trace"].read_text())["traceEvents"]
    assert files["pprof"].read_bytes().startswith(b"\x1f\x8b")
    if scene in ("hangs", "convoy", "gvl"):
        assert parse_folded(files["folded"].read_text())


def test_a_hang_keeps_its_threads_stacks_and_evidence(folder):
    deadlock = finding_in(folder, "hangs", "glibc/deadlock")
    assert names(deadlock["holders"]) == {"transfer", "audit"}
    assert all(holder["name"] in functions(holder) for holder in deadlock["holders"])
    orphan = finding_in(folder, "hangs", "java/Stuck -Xmx32m exited")
    assert orphan["evidence"]["holder_name"] == "quitter"
    stall = finding_in(folder, "hangs", "ruby/executor own_queue")
    assert stall["evidence"]["stuck_on"][0]["what"] == "own_queue"
    pool = finding_in(folder, "hangs", "ruby/pool idle")
    assert pool["evidence"]["in_use"] == pool["evidence"]["size"] > 0


def test_what_the_probes_found_is_kept(folder):
    assert finding_in(folder, "convoy")["blame"][0]["function"] == "rebuild_index"
    taken_at = finding_in(folder, "mutex_probe")["evidence"]["taken_at"]
    assert "Mailer#open_session" in functions({"stack": taken_at})
    assert finding_in(folder, "leak")["evidence"]["collection"]["type"] == "Array"
    assert finding_in(folder, "ruby_gc")["evidence"]["cause"] == "malloc"
    assert finding_in(folder, "jvm_gc")["evidence"]["collector"] == "Serial GC"
    assert finding_in(folder, "false_sharing")["evidence"]["sharing"] == "false"
    assert len(finding_in(folder, "type_checks")["evidence"]["interfaces"]) >= 2


def test_any_protobuf_tool_can_read_the_blocks(folder):
    decoded = [subprocess.run(["protoc-c", "--decode=saved.Block", "recording.proto"],
                              cwd=ROOT / "user/recording", input=message, check=True,
                              capture_output=True).stdout.decode()
               for message in messages_of((folder / "convoy.waitwho").read_bytes())]
    assert decoded[0].startswith("start {") and decoded[-1].startswith("end {")
    assert 'function: "rebuild_index"' in "".join(decoded)

"""Files that are cut, damaged, crafted, too new, or no recordings."""
import gzip
import random
import struct
import zlib

import pytest

from harness import output_of, waitwho
from mutations import mutate
from recordings import (HEADER_BYTES, LATEST, SIGNATURE, block_ends, file_of, messages_of, pids_in,
                        replay)
from report import Report

WHOLE = (LATEST / "hangs.waitwho").read_bytes()
ENDS = block_ends(WHOLE)


@pytest.fixture
def report_on(tmp_path):
    def run(data, *options):
        (tmp_path / "a.waitwho").write_bytes(data)
        return waitwho("report", tmp_path / "a.waitwho", *options)
    return run


def check_partial(result, word):
    report = Report.parse(output_of(result))
    assert word in result.stderr
    assert any(f"The recording {word}" in limit for limit in report.data["limits"])
    assert "healthy" not in {process["verdict"] for process in report.processes}
    return report


@pytest.mark.parametrize("size", [ENDS[-3], ENDS[-3] + 5, ENDS[-3] + 40, ENDS[-2] - 1])
def test_a_cut_file_gives_its_whole_seconds(report_on, size):
    report = check_partial(report_on(WHOLE[:size], "--format=json"), "is cut off")
    assert 1.5 < report.data["duration_seconds"] < 2.5
    assert report.of_kind("deadlock")


def test_a_file_that_lacks_only_its_end_is_no_all_clear(report_on):
    idle = pids_in(LATEST, "hangs")["glibc/idle"]
    text = output_of(report_on(WHOLE[:-1], "--pid", idle))
    assert "Cannot tell" in text and "cut off" in text


def test_a_copy_of_a_cut_file_is_no_all_clear_either(report_on, tmp_path):
    output_of(report_on(WHOLE[:ENDS[-3]], "-o", tmp_path / "copy.waitwho"))
    check_partial(waitwho("report", tmp_path / "copy.waitwho", "--format=json"), "was ended early")


def test_no_changed_bit_goes_unnoticed(report_on):
    choice = random.Random(1)
    headers = [end + offset for end in ENDS[1:-1] for offset in (0, 5, 9)]
    for place in headers + choice.sample(range(ENDS[1], len(WHOLE)), 30):
        data = bytearray(WHOLE)
        data[place] ^= 1 << choice.randrange(8)
        check_partial(report_on(data, "--format=json"), "is damaged")


def test_a_block_that_makes_no_sense_ends_the_replay(report_on):
    messages = messages_of(WHOLE)
    stack_of_unknown_frame = b"\x22\x05\x0a\x03\xff\xff\x3f"
    for nonsense in (b"\xff" * 9, stack_of_unknown_frame):
        report = check_partial(report_on(file_of([*messages[:3], nonsense, *messages[3:]]),
                                         "--format=json"), "is damaged")
        assert report.data["duration_seconds"] < 1


def test_a_block_that_claims_gigabytes_is_not_unpacked(report_on):
    sizes = struct.pack("<II", 1 << 30, 3 << 30)
    check_partial(report_on(WHOLE[:ENDS[3]] + sizes + struct.pack("<I", zlib.crc32(sizes)),
                            "--format=json"), "is damaged")


@pytest.mark.parametrize("data, words", [
    (b"", "is empty"),
    (b'{"schema": 1}', "is not a waitwho recording"),
    (gzip.compress(WHOLE), "must be unpacked"),
    (WHOLE.replace(b"\r\n", b"\n"), "is not a waitwho recording"),
    (SIGNATURE[:4], "is cut off"),
    (WHOLE[:HEADER_BYTES], "is cut off"),
    (WHOLE[:ENDS[1] - 1], "nothing to report"),
    (file_of(messages_of(WHOLE), version=2), "version 2, which is newer"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_refusal_names_its_cause_and_writes_nothing(report_on, tmp_path, data, words):
    result = report_on(data, "-o", tmp_path / "out.json", "-o", tmp_path / "out.waitwho")
    assert result.returncode == 1 and words in result.stderr
    assert [file.name for file in tmp_path.iterdir()] == ["a.waitwho"]


def test_a_missing_file_and_a_directory(tmp_path):
    for path, words in ((tmp_path / "none", "No such file"), (tmp_path, "Is a directory")):
        result = waitwho("report", path)
        assert result.returncode == 1 and words in result.stderr


@pytest.mark.parametrize("word", [b"mutex", b"ruby", b"audit", b"deadlock", b"monitor"])
def test_a_recordings_text_stays_text(report_on, tmp_path, word):
    crafted = (b"\x1b\xff</script>")[:len(word)]
    data = file_of(message.replace(word, crafted) for message in messages_of(WHOLE))
    assert "\x1b" not in output_of(report_on(data))
    assert replay(tmp_path / "a.waitwho").findings
    page = output_of(report_on(data, "--format=html"))
    assert page.count("</s") == output_of(report_on(WHOLE, "--format=html")).count("</s")


@pytest.mark.parametrize("scene", ["hangs", "leak", "false_sharing", "ruby_gc"])
def test_a_field_that_is_missing_or_absurd_crashes_nothing(report_on, tmp_path, scene):
    choice = random.Random(1)
    messages = messages_of((LATEST / f"{scene}.waitwho").read_bytes())
    for _ in range(10):
        result = report_on(file_of(mutate(messages, choice)), "-o-", "-o", tmp_path / "a.html")
        assert result.returncode in (0, 1)
        assert all(line.startswith(("waitwho: ", "Copy it")) for line in result.stderr.splitlines())

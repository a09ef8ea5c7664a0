"""The recordings that are kept in the tests, and the framing of docs/reference/recordings.md."""
import json
import struct
import zlib
from pathlib import Path

from harness import output_of, waitwho
from report import Report

SIGNATURE = b"\x89waitwho\r\n"
HEADER_BYTES = len(SIGNATURE) + 2
VERSIONS = sorted(Path(__file__).parent.glob("v[0-9]*"))
LATEST = VERSIONS[-1]
RUNS = Path(__file__).with_name("runs")


def pids_in(folder, scene):
    return json.loads((folder / "pids.json").read_text())[scene]


def replay(path, *options):
    return Report.parse(output_of(waitwho("report", path, "--format", "json", *options)))


class Run:
    """A program in one of the recordings that recipes.py makes. With no name, the first."""

    def __init__(self, recording, name=None):
        self.path = RUNS / f"{recording}.waitwho"
        programs = json.loads(self.path.with_suffix(".json").read_text())
        program = programs[name or next(iter(programs))]
        self.pid, self.truth = program["pid"], program["truth"]

    def render(self, *options):
        return output_of(waitwho("report", self.path, "--pid", self.pid, *options))

    def report(self, *options):
        return replay(self.path, "--pid", self.pid, *options)


def block_ends(data):
    ends = [HEADER_BYTES]
    while ends[-1] < len(data):
        ends.append(ends[-1] + 12 + struct.unpack_from("<I", data, ends[-1])[0])
    return ends[1:]


def messages_of(data):
    ends = block_ends(data)
    return [zlib.decompress(data[start + 12:end])
            for start, end in zip([HEADER_BYTES, *ends], ends)]


def file_of(messages, version=1):
    data = SIGNATURE + struct.pack("<H", version)
    for message in messages:
        compressed = zlib.compress(message)
        sizes = struct.pack("<II", len(compressed), len(message))
        data += sizes + struct.pack("<I", zlib.crc32(sizes)) + compressed
    return data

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


def pids_in(folder, scene):
    return json.loads((folder / "pids.json").read_text())[scene]


def replay(path, *options):
    return Report.parse(output_of(waitwho("report", path, "--format", "json", *options)))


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

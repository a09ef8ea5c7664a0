"""Reads folded stacks, and pprof by way of Go's own tool."""
import collections
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import output_of, run

# `stack` comes innermost frame first.
Sample = collections.namedtuple("Sample", "process kind stack seconds count labels")

FOLDED_LINE = re.compile(r"([^;]+);\[([a-z]+)\];([^;]+(?:;[^;]+)*) ([1-9][0-9]*)")
RAW_SAMPLE = re.compile(r" *(\d+) +(\d+): ([\d ]+)\n +(.*)\n")
RAW_LOCATION = re.compile(r" *(\d+): 0x[0-9a-f]+ M=1 (.+?) (\S*):(\d+) s=0(?:\(\))?\n")


def is_printable(text):
    return text.replace("\n", "").isprintable()


class Samples(list):
    def seconds(self, function=None, **fields):
        return sum(sample.seconds for sample in self.select(function, **fields))

    def select(self, function=None, **fields):
        return [sample for sample in self if (not function or function in sample.stack)
                and all(getattr(sample, name) == value for name, value in fields.items())]

    @property
    def processes(self):
        return {sample.process for sample in self}


def parse_folded(text):
    assert is_printable(text)
    samples = Samples()
    for line in text.splitlines():
        match = FOLDED_LINE.fullmatch(line)
        assert match, line
        samples.append(Sample(match[1], match[2], tuple(reversed(match[3].split(";"))),
                              int(match[4]) / 1e6, None, {}))
    assert len({sample[:3] for sample in samples}) == len(samples), "a stack is there twice"
    return samples


def go_pprof(source, *options):
    """`source` is a path, a URL or the profile's bytes."""
    if not shutil.which("go"):
        pytest.skip("Go's pprof is not installed: run `make deps`")
    with tempfile.TemporaryDirectory() as directory:
        if isinstance(source, bytes):
            Path(directory, "profile").write_bytes(source)
            source = Path(directory, "profile")
        return run(["go", "tool", "pprof", *options, source],
                   env={"HOME": directory, "PPROF_TMPDIR": directory})


def parse_pprof(source, *options):
    text = output_of(go_pprof(source, "-raw", *options))
    assert is_printable(text)
    _, types, body = text.partition("Samples:\ncontentions/count delay/nanoseconds\n")
    assert types, text
    listed, _, rest = body.partition("Locations\n")
    locations = rest.partition("Mappings\n")[0]
    assert not RAW_SAMPLE.sub("", listed) and not RAW_LOCATION.sub("", locations), text
    functions = {match[1]: match[2] for match in RAW_LOCATION.finditer(locations)}
    # Grafana Alloy tells locations apart by their addresses alone.
    assert len(set(re.findall(r": (0x\w+) M=1", locations)) - {"0x0"}) == len(functions)
    samples = Samples()
    for count, nanoseconds, stack, tags in RAW_SAMPLE.findall(listed):
        labels = dict(re.findall(r"(\w+):\[(.*?)\](?= \w+:\[|$)", tags))
        samples.append(Sample(labels["workload_process"], labels["kind"],
                              tuple(functions[location] for location in stack.split()),
                              int(nanoseconds) / 1e9, int(count), labels))
    return samples

"""The help and the version."""
import re

import pytest

from harness import output_of, waitwho


@pytest.mark.parametrize("command", [[], ["profile"]])
def test_help_has_examples(command):
    text = output_of(waitwho(*command, "--help"))
    examples = re.split(r"(?i)examples", text)[1:]
    assert examples and "waitwho profile" in examples[-1]
    assert max(map(len, text.splitlines())) <= 100


@pytest.mark.parametrize("command", ["profile", "dump", "report", "diff", "daemon", "doctor"])
def test_each_way_to_ask_for_a_commands_help(command):
    for words in (["help", command], ["--help", command], [command, "help"], [command, "-h"]):
        assert output_of(waitwho(*words)).startswith(f"Usage: waitwho {command}")


def test_version():
    assert re.match(r"waitwho \d+\.\d+", output_of(waitwho("--version")))

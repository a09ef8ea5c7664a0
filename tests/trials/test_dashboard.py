"""The dashboard's figures, by the library with which Grafana formats and colours them."""
import json
from pathlib import Path

import pytest

from harness import BUILD, ROOT, output_of, run


@pytest.fixture(scope="module")
def shown():
    return json.loads(output_of(run(
        ["node", Path(__file__).with_name("grafana.js"), ROOT / "deploy/grafana/waitwho.json"],
        env={"NODE_PATH": str(BUILD / "trials/grafana/node_modules")})))


def test_it_knows_every_unit(shown):
    assert shown["unknown_units"] == []


@pytest.mark.parametrize("title, alarm", [("Hangs", "red"), ("Daemons down", "red"),
                                          ("Warnings", "orange"), ("Longest lock wait", "orange")])
def test_only_a_measured_zero_is_green(shown, title, alarm):
    missing, zero, some = shown["stats"][title]
    assert missing == {"text": "No data", "colour": "orange"}
    assert (zero["colour"], some["colour"]) == ("green", alarm)

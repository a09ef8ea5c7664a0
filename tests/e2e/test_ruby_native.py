"""C code that keeps the GVL: an extension's, and the collector's."""
import time

import pytest

import loads
from harness import Lab, profile
from remeasure import ACCURACY
from report import functions


def top_share(finding):
    return finding["blame"][0]["seconds"] / sum(waiter["seconds"] for waiter in finding["waiters"])


@pytest.fixture(scope="module")
@loads.busy
def findings():
    with Lab() as lab:
        results = lab.measure_all(["ruby/native", "ruby/native block"])
        results["ruby/native gc"] = lab.measure("ruby/native gc")
    return {name: report.costliest("gvl_contention") for name, (report, _) in results.items()}


@pytest.mark.parametrize("workload, native, method", [
    ("ruby/native", "sharpen_pixels", "Extension.compute"),
    ("ruby/native block", "await_device", "Extension.block"),
])
def test_an_extension_shows_its_frames_under_rubys(findings, workload, native, method):
    holder = findings[workload]["holders"][0]
    stack = functions(holder)
    assert holder["name"] == "photographer"
    assert stack.index(native) < stack.index(method) == stack.index("Camera#shoot") - 1
    assert findings[workload]["blame"][0]["function"] == "Camera#shoot"


def test_the_advice_tells_blocking_from_computing(findings):
    assert "blocks without releasing the GVL" in findings["ruby/native block"]["advice"]
    assert "blocks" not in findings["ruby/native"]["advice"]
    assert top_share(findings["ruby/native block"]) > 0.8, ACCURACY


def test_an_extension_that_has_frozen_its_process(lab):
    workload = lab.start("ruby/native stuck")
    time.sleep(0.5)
    finding = profile(workload.pid, seconds=2).only("gvl_contention")
    assert finding["blame"][0]["function"] == "Camera#shoot"
    assert top_share(finding) > 0.8, ACCURACY
    assert "is still blocked with it" in finding["summary"]


def test_a_collection_has_a_frame(findings):
    assert findings["ruby/native gc"]["blame"][0]["function"] == "(garbage collection)"

"""The frames of a Java thread that runs: at a tick, and as it releases a monitor."""
import pytest

import loads
from harness import profile
from lines import outrank_others
from report import functions

CPUS = loads.HEAVY
TIERS = ["-Xint", "-XX:TieredStopAtLevel=1", "-XX:-TieredCompilation"]


@pytest.mark.parametrize("tier", TIERS)
def test_a_computing_holder_is_only_seen_where_it_can_be(lab, tier):
    # Behind a holder that lacks a CPU, the one cause is starvation.
    outrank_others(lab)
    report = profile(lab.start(f"java/Busy {tier}").pid, seconds=2.5)
    holders = report.costliest("long_wait")["holders"]
    assert {holder["name"] for holder in holders} == {"holder"}
    # The first ticks come before the JVM is recognised, and some find the interpreter in mid-call.
    known = [holder for holder in holders if "java.lang.Thread.run" in functions(holder)]
    assert known or tier == "-Xint"
    for holder in known:
        methods = [name.rpartition(".")[2] for name in functions(holder) if name.startswith("Busy")]
        assert "run" in methods, holder
        for callee, caller in zip(methods, methods[1:]):
            assert callee.rpartition("_")[0] == caller, holder


@pytest.fixture(scope="module")
def inlined(module_lab):
    workloads = [f"java/Inlined -Xbatch {tier} {word}" for tier in TIERS for word in ("", "block")]
    return module_lab.measure_all(workloads, seconds=2)


@pytest.mark.parametrize("tier", TIERS)
@pytest.mark.parametrize("word, culprit", [("", "slowMethod"), ("block", "slowBlock")])
def test_the_inlined_method_that_held_a_monitor_is_blamed(inlined, tier, word, culprit):
    report, _ = inlined[f"java/Inlined -Xbatch {tier} {word}"]
    finding = report.costliest("lock_contention")
    assert finding["blame"][0]["function"] == f"Inlined.{culprit}"
    assert functions(finding["holders"][0])[:2] == [f"Inlined.{culprit}", "Inlined.serve"]

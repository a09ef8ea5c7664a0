"""The secondary-super cache (JDK-8180450), and sharing between Java's fields."""
import re

import pytest

import loads
from harness import WORKLOADS
from jdks import SERIES, before, only_if, since
from lines import fields, findings_of, innermost, needs_two_cpus, only, watch
from remeasure import ACCURACY
from report import functions, names, source_line

CPUS = loads.ALONE
pytestmark = needs_two_cpus
SOURCE = WORKLOADS / "java/Pollution.java"
ONLY_C1 = "-XX:TieredStopAtLevel=1"
# From the later updates of 21, C2 no longer writes the cache.
SICK = "java/Pollution" + (f" {ONLY_C1}" if SERIES >= 21 else "")
has_the_bug = before(23)
slow = pytest.mark.slow


def check_pollution(report):
    finding = only(report, "secondary_super_cache")
    assert finding["subject"]["name"] == "Pollution$Order"
    assert finding["evidence"]["interfaces"] == ["Pollution$Priced", "Pollution$Taxed"]
    assert "Pollution$Priced and Pollution$Taxed" in finding["summary"]
    assert "watchpoint" in finding["evidence"]["confirmed_by"]
    assert "instanceof Pollution$Order" in finding["advice"] and "JDK 25" in finding["advice"]
    for holder in finding["holders"]:
        assert "Pollution.checkOut" in functions(holder)
    assert innermost(finding["holders"]) >= {"Pollution.price", "Pollution.tax"}
    for holder in finding["holders"]:
        check = re.fullmatch(r"Pollution\.(price|tax)", functions(holder)[0])
        if check:
            assert f"instanceof {check[1].title()}" in source_line(SOURCE, holder["stack"][0])
    return finding


@has_the_bug
@pytest.mark.parametrize("flags", [
    "", pytest.param(ONLY_C1, marks=[slow, only_if(SERIES == 17)]),
    pytest.param("-Xint", marks=[slow, only_if(SERIES in (8, 17))])])
def test_a_cache_that_two_threads_flip(lab, flags):
    finding = check_pollution(watch(lab, f"{SICK} {flags}"))
    assert names(finding["holders"]) == {"cashier-1", "cashier-2"}
    assert finding["evidence"]["cpu_share"] > (0.04 if flags == "-Xint" else 0.3), ACCURACY


@has_the_bug
@pytest.mark.each_design
def test_a_thread_that_only_reads_the_line_is_innocent(lab):
    finding = check_pollution(watch(lab, f"{SICK} reader"))
    assert names(finding["holders"]) == {"cashier-1"}
    assert names(finding["evidence"]["readers"]) == {"auditor"}
    assert innermost(finding["waiters"], "auditor") <= {"Pollution.audit", "Pollution.isReturnable"}
    assert '"auditor" only reads the line' in finding["summary"]


@only_if(SERIES in (8, 17))
@slow
def test_classes_that_flip_between_the_same_interfaces_are_one_finding(lab):
    # Each class needs a tick of its own in the slow search: 2 s find 10 to 16, and 4 s 14 or more.
    finding = only(watch(lab, "java/Pollution many", seconds=4), "secondary_super_cache")
    assert len(finding["evidence"]["classes"]) >= 12
    assert finding["subject"]["name"] == finding["evidence"]["classes"][0]
    assert finding["evidence"]["interfaces"] == ["Pollution$Priced", "Pollution$Taxed"]
    assert finding["evidence"]["cpu_share"] > 0.3, ACCURACY


@only_if(SERIES == 17)
@slow
def test_one_thread_is_enough(lab):
    assert names(check_pollution(watch(lab, "java/Pollution alone"))["holders"]) == {"cashier-1"}


@pytest.mark.parametrize("workload", [
    f"{SICK} fixed", pytest.param("java/Pollution", marks=since(25)),
    pytest.param(SICK, marks=since(25)),
    *(pytest.param(twin, marks=[slow, only_if(SERIES == 17)]) for twin in (
        "java/Pollution absent", "java/Sharing padded",
        # These threads do fight, but over the compiler's own counters.
        "java/Pollution fixed -XX:TieredStopAtLevel=3"))])
@pytest.mark.each_design
def test_healthy_twin(lab, workload):
    report = watch(lab, workload)
    assert report.process["analysis"] == "full"
    assert findings_of(report) == []


@pytest.mark.parametrize("words, sharing, expected, writers", [
    ("moving -XX:+UseSerialGC -Xmn8m", "false", r"Sharing\$Stats\.(hits|misses)",
     "count(Hits|Misses)"),
    ("static", "false", r"Sharing\$Totals\.(reads|writes)", "countTotals"),
    pytest.param("array", "false", r"long\[3[2-5]\]", "countSlots", marks=only_if(SERIES >= 17)),
    pytest.param("true", "true", r"java\.util\.concurrent\.atomic\.AtomicLong\.value",
                 "countServed", marks=only_if(SERIES == 17))])
def test_fields_are_named(lab, words, sharing, expected, writers):
    # On a shared host, one of the collections that move the object can take long.
    finding = only(watch(lab, f"java/Sharing {words}"), "cache_line_contention",
                   beside="gc_pressure" if "moving" in words else None)
    named = [name for name in fields(finding) if name and re.fullmatch(expected, name)]
    assert finding["evidence"]["sharing"] == sharing
    assert len(named) >= (2 if sharing == "false" else 1), fields(finding)
    assert names(finding["holders"]) == {"first", "second"}
    assert re.fullmatch(rf"Sharing\.{writers}", finding["blame"][0]["function"])
    assert ("padding ends it" if sharing == "false" else "LongAdder") in finding["advice"]

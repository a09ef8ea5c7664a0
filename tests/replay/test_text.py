"""The text report."""
import re

from harness import output_of, waitwho
from profiles import is_printable
from recordings import LATEST, Run
from report import names


def check_fits_a_screen(text):
    lines = text.splitlines()
    assert max(map(len, lines)) <= 100, text
    assert len(lines) <= 55, text


def unwrapped(recording):
    return " ".join(output_of(waitwho("report", recording)).split())


def test_it_leads_with_the_answer():
    convoy = Run("sleepers", "glibc/convoy")
    text = convoy.render()
    opening = "\n".join(text.splitlines()[:6])
    assert f"pid {convoy.pid}" in opening
    assert "WARNING" in opening and "index_lock" in opening
    assert "rebuild_index" in text and '"slow"' in text
    check_fits_a_screen(text)


def test_threads_that_share_a_stack_are_folded():
    text = Run("sleepers", "glibc/orphan").render()
    assert "CRITICAL" in text
    assert len(re.findall(r"^\s+write_log\s+orphan\.c:\d+", text, re.MULTILINE)) == 1, text


def test_many_threads_still_fit_a_screen():
    text = Run("storm").render()
    assert re.search(r"and \d+ more", text), text
    check_fits_a_screen(text)


def test_a_healthy_process_gets_where_the_time_went():
    text = Run("sleepers", "glibc/idle loaded").render()
    assert "No contention found" in text
    assert "Where the working time went" in text
    assert "Idle throughout: 6 of 6 threads" in text
    check_fits_a_screen(text)


def test_it_says_what_it_took_for_an_idle_pool():
    assert "Counted as idle: 3 threads" in Run("sleepers", "glibc/followers").render()


def test_a_pool_and_a_stall_are_named_with_their_causes():
    puma = Run("stalls", "Puma")
    text = unwrapped(puma.path)
    for expected in ("ConnectionPool", "Orders#back_off", "Puma", puma.truth["peer"]):
        assert expected in text


def test_a_cache_line_has_its_fields_its_writers_and_its_victims():
    text = unwrapped(LATEST / "false_sharing.waitwho")
    assert "false sharing: one cache line holds stats.hits (offset 0) and stats.misses" in text
    assert 'Written by "' in text and 'Stalled: "' in text


def test_a_leak_has_its_collection_and_its_classes():
    text = unwrapped(LATEST / "leak.waitwho")
    assert "the Array Shop::ORDERS" in text
    assert re.search(r"Grown in .* Order: .* more, now", text)


def test_hostile_thread_names_cannot_reach_the_terminal():
    text = Run("sleepers", "glibc/convoy hostile").render()
    assert "index_lock" in text
    assert is_printable(text)
    assert "two\nlines" not in text


def test_hostile_thread_names_leave_the_json_valid():
    report = Run("sleepers", "glibc/convoy hostile").report()
    report.only("lock_contention")
    threads = names(report.process["threads"])
    for remnant in ("[2J", "lines", "bad", "%s%n"):
        assert any(remnant in name for name in threads), threads

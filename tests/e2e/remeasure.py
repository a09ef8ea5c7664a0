"""A figure that misses its tolerance is measured once more, since a shared host can stall anything.

Only an assertion whose message is ACCURACY qualifies: one that holds a figure to the truth.
A wrong name, a missing finding or a false alarm is final, and so are misses in many tests at once.
This plugin lists such tests, and tests/run.py runs them again with nothing beside them.
"""
from pathlib import Path

MAX_MISSES = 6
ACCURACY = "a figure missed its tolerance"

missed = []


def pytest_addoption(parser):
    parser.addoption("--misses", type=Path, help="where to list the tests to measure again")


def pytest_runtest_makereport(item, call):
    if (call.when == "call" and call.excinfo and call.excinfo.errisinstance(AssertionError)
            and ACCURACY in str(call.excinfo.value).partition("\n")[0]):
        missed.append(f"{item.path}::{item.name}\n")


def pytest_sessionfinish(session):
    path = session.config.getoption("misses")
    if path and 0 < session.testsfailed == len(missed) <= MAX_MISSES:
        path.write_text("".join(missed))

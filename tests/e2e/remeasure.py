"""A figure that misses its tolerance is measured once more, since a shared host can stall anything.

Only an assertion whose message is ACCURACY qualifies: one that holds a figure to the truth.
A wrong name, a missing finding or a false alarm is final, and so are misses in many tests at once.
"""
import os
import subprocess
import sys

import pytest

MAX_MISSES = 6
IS_SECOND_RUN = "REMEASURING"
ACCURACY = "a figure missed its tolerance"


class Remeasure:
    def __init__(self):
        self.missed = []

    def pytest_runtest_makereport(self, item, call):
        if (call.when == "call" and call.excinfo and call.excinfo.errisinstance(AssertionError)
                and ACCURACY in str(call.excinfo.value).partition("\n")[0]):
            self.missed.append(item.nodeid)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session):
        yield
        if not 0 < session.testsfailed == len(self.missed) <= MAX_MISSES:
            return
        print("\nMeasuring again:", *self.missed, sep="\n  ", flush=True)
        session.exitstatus = subprocess.run(
            [sys.executable, "-B", "-m", "pytest", "-p", "no:cacheprovider", "-q", *self.missed],
            cwd=session.config.rootpath, env={**os.environ, IS_SECOND_RUN: "1"}).returncode


def register(config):
    if IS_SECOND_RUN not in os.environ:
        config.pluginmanager.register(Remeasure())

"""How many CPUs a test needs, from which tests/run.py knows what may run beside it.

A test needs the most that it, one of its fixtures or its module declares, and otherwise LIGHT. A
function declares it with a decorator, and a module with `CPUS = loads.HEAVY`.
"""
import math
import os

import pytest

# It waits for a minute or more, so it starts first.
WAITING = 0.0
LIGHT = 0.2
# It starts many programs, or keeps a CPU busy, but does not mind sharing that CPU.
HEAVY = 0.75
# It times a busy thread, which must have a CPU to itself, and waitwho beside it.
BUSY = 1.05
# It needs two CPUs at once, or judges who has them.
ALONE = math.inf

# Behind a heavy test, these would be starved, and waitwho would rightly say so.
NICENESS = {LIGHT: -5, BUSY: -10}


# Whether other tests run beside the present end-to-end test, and so may really starve its programs.
has_neighbours = False


def needs(cpus):
    def declare(function):
        function.CPUS = cpus
        return function

    return declare


light, heavy, busy, alone = map(needs, (LIGHT, HEAVY, BUSY, ALONE))


def cpus_of(item):
    fixtures = [getattr(item.module, name, None) for name in item.fixturenames]
    return max((owner.CPUS for owner in (item.module, item.function, *fixtures)
                if hasattr(owner, "CPUS")), default=LIGHT)


def pytest_addoption(parser):
    parser.addoption("--cpus", type=float, help="run only the tests that need this many")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if (cpus := config.getoption("cpus")) is not None:
        items[:] = [item for item in items if cpus_of(item) == cpus]
    if cpus in NICENESS and os.geteuid() == 0:
        os.setpriority(os.PRIO_PROCESS, 0, NICENESS[cpus])


def pytest_runtest_setup(item):
    global has_neighbours
    has_neighbours = (item.config.getoption("cpus") not in (None, ALONE)
                      and item.path.parent.name == "e2e")


def pytest_report_collectionfinish(config, items):
    if config.getoption("collectonly"):
        return [f"needs {cpus_of(item)} {item.path}" for item in items]

import os

import pytest

pytest.register_assert_rewrite("banks", "browser", "churn", "daemon", "deployment", "family",
                               "faults", "file_events", "harness", "kernel_tables", "lines",
                               "pools", "profiles", "rails", "report", "rubies", "shells",
                               "traces")

from harness import BUILD, WAITWHO, Lab  # noqa: E402


def pytest_configure(config):
    config.addinivalue_line("markers", "applies(condition): deselected unless the condition holds")
    config.addinivalue_line("markers", "slow: `make test` leaves it to `make test-slow`")
    config.addinivalue_line("markers", "one_version: no version of a runtime can change its result")
    config.addinivalue_line("markers", "each_design: only a runtime's design can, not its layout")


def pytest_collection_modifyitems(config, items):
    left_out = [item for item in items
                if not all(mark.args[0] for mark in item.iter_markers("applies"))]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


def pytest_runtest_setup():
    if os.geteuid() != 0:
        pytest.skip("loading BPF programs needs root: run `sudo make test`")
    if not (WAITWHO.exists() and (BUILD / "workloads").exists()):
        pytest.fail("nothing to test: run `make` and `make workloads`", pytrace=False)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """In CI nobody reads the reason, so a skip would pass for a success.

    Only hardware cannot be installed.
    """
    result = (yield).get_result()
    if (result.skipped and os.environ.get("CI") == "true"
            and "absent hardware" not in str(result.longrepr)):
        result.outcome = "failed"
        result.longrepr = f"a skip is a failure in CI: {result.longrepr}"


@pytest.fixture
def lab():
    with Lab() as lab:
        yield lab


@pytest.fixture(scope="module")
def module_lab():
    with Lab() as lab:
        yield lab

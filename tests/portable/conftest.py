import sys
from pathlib import Path

import pytest

sys.path += [str(Path(__file__).resolve().parents[1] / name) for name in ("e2e", "vm")]
pytest.register_assert_rewrite("daemon", "harness", "report")

from harness import Lab  # noqa: E402


@pytest.fixture
def lab():
    with Lab() as lab:
        yield lab


@pytest.fixture(scope="session")
def deadlock():
    with Lab() as lab:
        yield lab.start("glibc/deadlock", 3600).pid

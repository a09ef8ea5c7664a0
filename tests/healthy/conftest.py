import os
import sys
import traceback
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))
pytest.register_assert_rewrite("daemon", "harness", "report")

from harness import WAITWHO  # noqa: E402
from program import OUTPUT  # noqa: E402
from run_queue import SCHEDSTAT  # noqa: E402
from trial import MIN_SECONDS, run_trial  # noqa: E402


@pytest.fixture(scope="session")
def trial():
    seconds = int(os.environ.get("HEALTHY_SECONDS", MIN_SECONDS))
    for holds, reason in [
        (os.geteuid() == 0, "loading BPF programs needs root: run `sudo make test-healthy`"),
        (WAITWHO.exists() and OUTPUT.exists(), "nothing to test: run `make test-healthy`"),
        (SCHEDSTAT.exists(), f"this kernel has no {SCHEDSTAT}, by which starvation is checked"),
        (seconds >= MIN_SECONDS, f"the daemon needs HEALTHY_SECONDS={MIN_SECONDS} or more"),
    ]:
        if not holds:
            pytest.exit(reason, returncode=pytest.ExitCode.USAGE_ERROR)
    try:
        return run_trial(seconds)
    except Exception:
        # Otherwise every test would repeat it.
        pytest.exit(traceback.format_exc(), returncode=pytest.ExitCode.TESTS_FAILED)

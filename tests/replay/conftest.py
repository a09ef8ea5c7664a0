import sys
from pathlib import Path

import pytest

# Paths and the reading of reports are shared with the end-to-end tests.
sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))
pytest.register_assert_rewrite("browser", "harness", "profiles", "rails", "recordings", "report",
                               "traces")

import sys
from pathlib import Path

import pytest

sys.path += [str(Path(__file__).resolve().parents[1] / name)
             for name in ("e2e", "replay", "distributions")]
pytest.register_assert_rewrite("harness", "pools", "rails", "report")

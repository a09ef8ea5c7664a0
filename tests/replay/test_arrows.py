"""The arrows of --format trace, as Perfetto binds them."""
import pytest

from harness import output_of, waitwho
from recordings import LATEST, RUNS
from traces import Trace


@pytest.mark.parametrize("path", [
    *(LATEST / f"{name}.waitwho" for name in ("convoy", "gvl", "hangs")),
    *(RUNS / f"{name}.waitwho" for name in ("row_lock", "storm"))], ids=lambda path: path.stem)
def test_each_leads_from_the_holder_to_the_wait(path):
    arrows = list(Trace(output_of(waitwho("report", path, "--format", "trace"))).arrows())
    assert arrows
    for holder, _, wait in arrows:
        assert wait["cat"] == "chain" or wait["args"]["holder"] == holder

"""--format trace, against what the workloads timed themselves."""
import collections
import json

import pytest

from harness import command_for, output_of, waitwho
from remeasure import ACCURACY
from traces import Trace


def trace_command(workload, path):
    """Returns the trace and the workload's truth."""
    output = output_of(waitwho("profile", "-o", path, "--", *command_for(workload, 2)))
    return Trace(path.read_text()), json.loads(output.splitlines()[-1])


@pytest.mark.parametrize("workload", ["glibc/convoy", "ruby/convoy", "java/Convoy"])
def test_long_waits_point_back_at_the_slow_holder(workload, tmp_path):
    trace, _ = trace_command(workload, tmp_path / "run.trace.json")
    blamed = collections.Counter()
    for holder, waiter, wait in trace.arrows():
        if wait["cat"] == "lock" and waiter != "slow":
            blamed[holder] += wait["dur"] / 1e6
    assert blamed["slow"] > 0.7 * sum(blamed.values()) > 1.0, ACCURACY


@pytest.mark.parametrize("workload", ["glibc/convoy", "glibc/convoy storm"])
def test_the_slices_add_up_to_the_waiting(workload, tmp_path):
    trace, truth = trace_command(workload, tmp_path / "run.trace")
    assert trace.seconds("lock") == pytest.approx(truth["wait_seconds"], rel=0.05), ACCURACY


def test_a_wait_that_never_ends_is_one_slice_with_its_arrow(lab):
    pid = lab.start("glibc/deadlock").pid
    trace = Trace(output_of(waitwho("profile", "--pid", pid, "-d", "2s", "--format", "trace")))
    arrows = list(trace.arrows())
    assert sorted((holder, waiter, wait["name"]) for holder, waiter, wait in arrows) == [
        ("audit", "transfer", "lock journal_lock"), ("transfer", "audit", "lock account_lock")]
    assert trace.seconds("lock") == pytest.approx(4, rel=0.1), ACCURACY


def test_a_thread_that_waits_for_itself_is_its_own_holder(lab):
    pid = lab.start("glibc/deadlock self").pid
    trace = Trace(output_of(waitwho("profile", "--pid", pid, "-d", "1s", "--format", "trace")))
    (holder, waiter, _), = trace.arrows()
    assert holder == waiter

"""--format trace, against what the workloads timed themselves."""
import collections
import json

import pytest

from harness import command_for, output_of, waitwho
from remeasure import ACCURACY


class Trace:
    """Parsing checks that slices nest, and that both ends of each arrow lie in one."""

    def __init__(self, text):
        self.data = json.loads(text)
        self.events = collections.defaultdict(list)
        for event in self.data["traceEvents"]:
            self.events[event["ph"]].append(event)
        self.names = {event["tid"]: event["args"]["name"] for event in self.events["M"]
                      if event["name"] == "thread_name"}
        self.slices = collections.defaultdict(list)
        for event in sorted(self.events["X"], key=lambda event: (event["ts"], -event["dur"])):
            self.slices[event["tid"]].append(event)
        for slices in self.slices.values():
            self.check_nesting(slices)
        assert len(self.events["b"]) == len(self.events["e"])

    @staticmethod
    def check_nesting(slices):
        ends = []
        for event in slices:
            ends = [end for end in ends if end > event["ts"]] + [event["ts"] + event["dur"]]
            assert ends == sorted(ends, reverse=True), event

    def slice_at(self, event):
        return [each for each in self.slices[event["tid"]]
                if each["ts"] < event["ts"] < each["ts"] + each["dur"]][-1]

    def arrows(self):
        """Each as the holder's name, the waiter's, and the wait."""
        starts = {event["id"]: event for event in self.events["s"]}
        assert len(starts) == len(self.events["f"])
        for end in self.events["f"]:
            start = starts[end["id"]]
            assert self.slice_at(start)["cat"] == "hold" and start["ts"] <= end["ts"]
            yield self.names[start["tid"]], self.names[end["tid"]], self.slice_at(end)

    def seconds(self, kind):
        return (sum(event["dur"] for event in self.events["X"] if event["cat"] == kind) / 1e6
                + sum(event["args"]["seconds"] for event in self.events["b"]
                      if event["cat"] == kind))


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

"""The kernel ends every on-demand probe on time, whatever becomes of waitwho."""
import time
from pathlib import Path

import pytest

import loads
from faults import suspend
from harness import children_of, wait_until
from lines import needs_two_cpus

LONGEST_PROBE_SECONDS = 0.7


def held_probes(profiler):
    """What the children that hold probes have open, such as "anon_inode:[perf_event]"."""
    held = set()
    for child in children_of(profiler.process.pid):
        try:
            if Path(f"/proc/{child}/comm").read_text() == "waitwho-probe\n":
                held |= {str(link.readlink()) for link in Path(f"/proc/{child}/fd").iterdir()}
        except OSError:
            continue
    return " ".join(held)


def check_disarmed(lab, workload, probe):
    profiler = lab.attach(lab.start(workload).pid)
    deadline = time.monotonic() + 30
    # Some last 50 ms, which the usual pause between two looks would miss.
    while probe not in held_probes(profiler):
        assert time.monotonic() < deadline, "nothing was armed"
    suspend(profiler.process)
    time.sleep(LONGEST_PROBE_SECONDS)
    wait_until(lambda: not held_probes(profiler), "the probe to end")


@pytest.mark.parametrize("workload, probe", [
    ("ruby/takes monitor", "perf_event"), ("glibc/convoy", "link")])
@loads.heavy
def test_a_stopped_waitwho_leaves_nothing_armed(lab, workload, probe):
    check_disarmed(lab, workload, probe)


@needs_two_cpus
@loads.alone
def test_nor_a_watchpoint(lab):
    check_disarmed(lab, "glibc/sharing reader", "perf_event")

"""The Rust workloads, as Cargo builds them for release and for debugging."""
import os
from pathlib import Path

from harness import BUILD, Lab, profile

FOLDER = Path(os.environ.get("WAITWHO_RUST", BUILD / "rust")).absolute()
BUILDS = ["release", "debug"]


def workload(name):
    """For the harness, from a name such as "release/locks convoy"."""
    return f"{FOLDER}/{name}"


def profile_all(names, seconds):
    """Maps each to its part of one report."""
    with Lab() as lab:
        started = lab.start_all(map(workload, names))
        report = profile(*(each.pid for each in started.values()), seconds=seconds)
    return {name: report.about(each.pid) for name, each in zip(names, started.values())}

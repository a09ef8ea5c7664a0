"""The Go under test: Debian's, or the one that has built the workloads in WAITWHO_GO."""
import subprocess

from gateways import Upstream
from harness import Workload, command_for

SCENES = "go/scenes"


def start_scenes(lab, names, env=None):
    """Each may call an upstream that never answers. Maps each name to its workload."""
    env = {"UPSTREAM_PORT": str(Upstream(lab).server_port), **(env or {})}
    launched = {name: Workload(lab.spawn(command_for(name if "/" in name else f"{SCENES} {name}"),
                                         stdout=subprocess.PIPE, env=env)) for name in names}
    for workload in launched.values():
        workload.wait_ready().read_truth()
    return launched


def count(entries):
    return sum(entry.get("count", 1) for entry in entries)

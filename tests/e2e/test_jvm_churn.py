"""A JVM that loads, compiles, deoptimises and unloads classes without pause."""
import loads
from churn import jobs_seen
from daemon import Daemon
from harness import pid_list
from profiles import parse_folded
from report import CRITICAL

CPUS = loads.HEAVY
# Thresholds that a class reaches in its short life.
CHURNS = ["java/Churn -Xmx32m -XX:+UseSerialGC -XX:Tier3InvocationThreshold=50",
          "java/Churn -Xmx32m -XX:+UseG1GC -XX:-TieredCompilation -XX:CompileThreshold=200"]


def test_no_name_is_invented(lab):
    workloads = lab.start_all(CHURNS, seconds=6, gated=True).values()
    daemon = Daemon(lab, "--pid", pid_list(workload.pid for workload in workloads))
    for workload in workloads:
        workload.open_gate()
    samples = [sample for view in ("waiters", "holders") for sample in parse_folded(
        daemon.body(f"/profile?seconds=2&format=folded&view={view}").decode())]
    assert jobs_seen(samples)
    for workload in workloads:
        assert workload.read_truth()["unloaded"] > 10
    assert not CRITICAL & {finding["kind"] for finding in daemon.lines()}
    daemon.stop()

"""The kernel's own count of the time without a CPU, by which `cpu_starvation` is checked."""
import collections
import contextlib
import time
from pathlib import Path

SCHEDSTAT = Path("/proc/self/schedstat")
# The kernel adds a stall only when it ends, and a finding's time is cut to the second.
SLACK_SECONDS = 2
# The last stalls of a thread that exits fall after its last sample.
MIN_CONFIRMED = 0.9

Sample = collections.namedtuple("Sample", "time pid seconds")


def queued_by_thread(pid):
    queued = {}
    with contextlib.suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            with contextlib.suppress(OSError):
                queued[task.name] = int((task / "schedstat").read_text().split()[1]) / 1e9
    return queued


class RunQueue:
    def __init__(self):
        self.latest = {}
        self.samples = []

    def sample(self, pids):
        """Notes how long each process's threads have queued since the last call."""
        for pid in pids:
            before, now = self.latest.get(pid, {}), queued_by_thread(pid)
            self.latest[pid] = now
            self.samples.append(Sample(time.time(), pid, sum(
                seconds - before.get(tid, 0) for tid, seconds in now.items())))

    def seconds(self, pid, start, end):
        return sum(sample.seconds for sample in self.samples
                   if sample.pid == pid and start <= sample.time <= end + SLACK_SECONDS)

    def confirms(self, finding, start, end):
        """Whether a finding about that span is a `cpu_starvation` that the kernel bears out."""
        if finding["kind"] != "cpu_starvation":
            return False
        evidence = finding["evidence"]
        waiters = finding.get("folded", {}).get("waiters", len(finding["waiters"]))
        # A holder's stall can cost each waiter as much.
        needed = max(evidence["own_seconds"], evidence["behind_holder_seconds"] / waiters)
        # A folded line does not list all the processes that the finding hits.
        pids = self.latest if evidence["processes"] > 1 else [finding["pid"]]
        return sum(self.seconds(pid, start, end) for pid in pids) >= MIN_CONFIRMED * needed

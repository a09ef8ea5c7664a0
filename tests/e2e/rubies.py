"""The Ruby under test: Debian's, or the one that WAITWHO_RUBY names."""
import subprocess

from harness import RUBY
from remeasure import ACCURACY

VERSION = subprocess.run([RUBY, "--disable-gems", "-e", "print RUBY_VERSION"], check=True,
                         capture_output=True, text=True).stdout
SERIES = tuple(int(part) for part in VERSION.split(".")[:2])
HAS_OLD_MONITOR = SERIES <= (2, 6)
SYNCHRONIZE = {"mutex": "Thread::Mutex#synchronize",
               "monitor": "MonitorMixin#mon_synchronize" if HAS_OLD_MONITOR
               else "Monitor#synchronize"}


def calls(entry):
    """The methods on a stack, less the inside of a Monitor that is written in Ruby."""
    names = [frame["function"] for frame in entry["stack"]]
    if HAS_OLD_MONITOR and SYNCHRONIZE["monitor"] in names:
        return names[names.index(SYNCHRONIZE["monitor"]):]
    return names


def check_gvl_wait(report, truth, thread, error=0.05, unseen=0):
    """On a busy machine, a thread's own clock also counts some of its wait for a CPU."""
    waited, expected = report.waited("gvl", thread), truth["wait_seconds"][thread]
    assert (1 - error) * expected - report.waited("cpu", thread) <= waited, ACCURACY
    assert waited <= (1 + error) * expected + unseen, ACCURACY

#!/usr/bin/python3 -B
"""Runs suites of tests, side by side where they allow it. They must have been built.

Usage: tests/run.py SUITE...

  replay          `waitwho report` on recordings
  e2e             real BPF on real programs
  slow            the end-to-end tests that take the most CPU time, which e2e leaves out
  sanitized       what of those is worth running under ASan and UBSan
  ruby=VERSION    what can differ on another Ruby: a series from conda-forge, or a path
  jdk=VERSION     the same for a JDK
  python=VERSION  the same for a Python; 3.14t is the free-threaded build
  go=VERSION      the same for a Go
  glibc=VERSION   the same for a glibc: a version from conda-forge, or a Debian release
  postgres=VERSION  the same for a PostgreSQL from conda-forge
  distributions   each runtime in containers of Debian 11 and 13, and of musl
  firefox         the tests of the pages, in Firefox
  kernel=SERIES   the runtimes and the whole node on Debian's Linux 6.1 or 6.12, in a guest
  guests          the other guests: arm64, 16 CPUs, and a kernel that is too old
  portable        the static file, in other roots and in a guest
  cluster         the image, the chart and the plugin
"""
import concurrent.futures
import dataclasses
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from e2e import loads
from schedule import Job, run_all

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / os.environ.get("BUILD", "build")
PYTEST = ["/usr/bin/python3", "-m", "pytest", "-p", "no:cacheprovider", "-p", "loads",
          "-p", "remeasure", "-q", "-rfEs"]

# The variable that names the runtime to the tests, and the files that read it. The daemon's tests
# are not among them: they run a renamed copy of the executable, which finds no libruby.
RUNTIMES = {
    "ruby": ("WAITWHO_RUBY", ["ruby_*", "quiet", "idioms", "faults_caps"], ["-k", "ruby"]),
    "jdk": ("WAITWHO_JAVA", ["jvm_*"], []),
    "python": ("WAITWHO_PYTHON", ["python_*"], []),
    "go": ("WAITWHO_GO", ["go_*"], []),
    "glibc": ("WAITWHO_GLIBC", ["glibc"], []),
    "postgres": ("WAITWHO_POSTGRES", ["postgres"], []),
}
# Their layouts are their own, but they schedule and collect as other tested versions do.
SAME_DESIGN = {("ruby", "2.6"), ("ruby", "2.7"), ("ruby", "3.4"), ("jdk", "11"),
               ("python", "3.10"), ("python", "3.13t"), ("python", "3.14.4"),
               ("go", "1.20")}
SANITIZED = ["native_hangs", "ruby_locks", "quiet", "verdict", "terminal", "options",
             "recordings", "*_pools", "daemon_http", "daemon_client", "daemon_lifecycle",
             "daemon_findings", "history", "history_files", "jvm_frames",
             "jvm_churn", "python_hangs", "go_hangs"]
# A guest uses most of one CPU.
GUEST_CPUS = 0.75
# These share a guest for each kernel. Any other file has its own.
ON_EACH_KERNEL = ["tests/vm/test_kernels.py", "tests/vm/test_whole_node.py"]


@dataclasses.dataclass(eq=False)
class Tests(Job):
    # Where pytest lists the tests that are to be measured again.
    misses: Path = None


def e2e_files(*patterns):
    return [file for pattern in patterns for file in sorted(ROOT.glob(
        f"tests/e2e/test_{pattern}.py"))]


def jobs_for(files, scratch, on="", env=None, selection=(), slower=1, together=False):
    """One for each amount of CPU that some of the tests need and, unless `together`, each file."""
    env = env or {}
    listing = subprocess.run([*PYTEST, "--collect-only", *selection, *files],
                             env={**os.environ, **env}, capture_output=True, text=True)
    if listing.returncode != 0:
        sys.exit(f"The tests cannot be listed{on}:\n{listing.stdout}{listing.stderr}")
    groups, jobs = {}, []
    for cpus, file in dict.fromkeys(re.findall(r"^needs (\S+) (.+)$", listing.stdout, re.M)):
        path = Path(file).relative_to(ROOT)
        groups.setdefault((cpus, path.parent if together else path), []).append(file)
    for (cpus, name), group in groups.items():
        misses = Path(tempfile.mkdtemp(dir=scratch), "misses")
        jobs.append(Tests(f"{name}{on}",
                          [*PYTEST, *selection, f"--cpus={cpus}", f"--misses={misses}", *group],
                          slower * float(cpus), env, misses=misses))
    return jobs


def sanitized_jobs(scratch):
    options = {"on": " under ASan", "slower": 1.5,
               "env": {"WAITWHO": str(BUILD / "sanitized/waitwho"), "G_SLICE": "always-malloc"}}
    # A slow reader has fewer stacks by which to tell a pool's waits.
    return [*jobs_for(e2e_files(*SANITIZED), scratch, **options,
                      selection=["-k", "not (what_the_workload_timed or of_busy_programs or "
                                       "written_seldom or disk_that_hangs)"]),
            *jobs_for(["tests/replay"], scratch, **options, together=True,
                      selection=["-k", "not (test_html or test_formats)"])]


def runtime_jobs(runtime, version, scratch):
    variable, patterns, selection = RUNTIMES[runtime]
    found = subprocess.run(["tests/runtimes/get.sh", runtime, version], stdout=subprocess.PIPE,
                           text=True)
    if found.returncode != 0:
        sys.exit(f"There is no {runtime} {version} to test.")
    marks = "not one_version" + " and not each_design" * ((runtime, version) in SAME_DESIGN)
    return jobs_for(e2e_files(*patterns), scratch, f" on {runtime} {version}",
                    {variable: found.stdout.strip()}, [*selection, "-m", marks], together=True)


def suite_jobs(suite, scratch):
    match suite.split("=", 1):
        case ["replay"]:
            return jobs_for(["tests/replay"], scratch)
        case ["e2e"]:
            return jobs_for(["tests/e2e"], scratch, selection=["-m", "not slow"])
        case ["slow"]:
            return jobs_for(["tests/e2e"], scratch, selection=["-m", "slow"])
        case ["sanitized"]:
            return sanitized_jobs(scratch)
        case ["distributions"]:
            return jobs_for(["tests/distributions"], scratch)
        case ["firefox"]:
            return jobs_for(["tests/replay/test_html.py", *e2e_files("live_page")], scratch,
                            " in Firefox", {"WAITWHO_BROWSER": "firefox"})
        case [runtime, version] if runtime in RUNTIMES:
            return runtime_jobs(runtime, version, scratch)
        case ["kernel", series]:
            return [Job(f"tests/vm on Linux {series}",
                        [*PYTEST, "-k", f"[{series}] or [{series}- or -{series}]", *ON_EACH_KERNEL],
                        GUEST_CPUS)]
        case ["guests"]:
            files = sorted(str(file) for file in Path("tests/vm").glob("test_*.py"))
            return [Job(file, [*PYTEST, file], GUEST_CPUS)
                    for file in files if file not in ON_EACH_KERNEL]
        case ["portable"]:
            return [Job("tests/portable", [*PYTEST, "tests/portable"], GUEST_CPUS)]
        case ["cluster"]:
            return [Job("tests/cluster", ["tests/cluster/run.sh", "-q"], GUEST_CPUS)]
    sys.exit(f'"{suite}" is no suite.\n\n{__doc__}')


def measure_again(job):
    tests = job.misses.read_text().splitlines()
    print(*(f"Missed its tolerance: {test}" for test in tests), sep="\n")
    return Job(f"{job.name}, measured again", [*PYTEST, *tests], loads.ALONE, job.env)


def main():
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    os.chdir(ROOT)
    # Each of the many jobs would compile the tests again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ.update(PYTHONPATH=str(ROOT / "tests/e2e"), PYTEST_DISABLE_PLUGIN_AUTOLOAD="1",
                      PYTHONPYCACHEPREFIX=str(BUILD / "pycache"))
    with tempfile.TemporaryDirectory() as scratch:
        with concurrent.futures.ThreadPoolExecutor(2) as pool:
            suites = list(pool.map(lambda suite: suite_jobs(suite, scratch), sys.argv[1:]))
        failed = run_all([job for jobs in suites for job in jobs])
        missed = [job for job in failed if isinstance(job, Tests) and job.misses.exists()]
        failed = [*(job for job in failed if job not in missed),
                  *run_all(map(measure_again, missed))]
    if failed:
        sys.exit("\n".join(f"Failed: {job.name}\n{job.output}" for job in failed))


if __name__ == "__main__":
    main()

"""Starts workloads and waitwho, and ends whatever it started."""
import contextlib
import ctypes
import json
import os
import select
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import loads
from report import Report

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("BUILD", "build")
WAITWHO = ROOT / os.environ.get("WAITWHO", BUILD / "waitwho")
WORKLOADS = ROOT / "tests/workloads"
RUBY = os.environ.get("WAITWHO_RUBY", "/usr/bin/ruby")
PYTHON = os.environ.get("WAITWHO_PYTHON", "/usr/bin/python3")
JAVA = os.environ.get("WAITWHO_JAVA", "/usr/bin/java")
JAVA_CLASSES = BUILD / "workloads/java"
GO_WORKLOADS = Path(os.environ.get("WAITWHO_GO", BUILD / "workloads/go"))
DEMO = ROOT / "deploy/demo.sh"

LIBCS = ["glibc", "musl"]
TIMEOUT = 60
STARTED_AT_ONCE = 4


def command_for(workload, seconds=120):
    """Turns "musl/convoy heap", "ruby/gvl two_hogs" or "java/Garbage -Xmx64m" into a command."""
    program, *words = workload.split()
    if program.startswith("java/"):
        flags = [word for word in words if word.startswith("-")]
        return [JAVA, "-cp", str(JAVA_CLASSES), *flags, program.removeprefix("java/"),
                *(word for word in words if word not in flags), str(seconds)]
    if program.startswith("ruby/"):
        return [RUBY, f"{WORKLOADS / program}.rb", *words, str(seconds)]
    if program.startswith("python"):
        return [PYTHON, "-B", f"{WORKLOADS / program}.py", *words, str(seconds)]
    if program.startswith("go/"):
        return [str(GO_WORKLOADS / program.removeprefix("go/")), *words, str(seconds)]
    return [str(BUILD / "workloads" / program), *words, str(seconds)]


def environment(**extra):
    """Ours, less what would change waitwho's behaviour when the tests run under sudo."""
    inherited = {name: value for name, value in os.environ.items()
                 if not name.startswith(("SUDO_", "WAITWHO_")) and name != "NO_COLOR"}
    return {**inherited, **extra}


def wait_until(condition, what):
    deadline = time.monotonic() + TIMEOUT
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.05)
    return result


def children_of(pid):
    children = []
    # Path.glob raises if a process ends under it.
    for other in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if b"\nPPid:\t%d\n" % pid in Path(f"/proc/{other}/status").read_bytes():
                children.append(int(other))
    return children


def cpu_seconds(pid):
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, os.strerror(error))
    return time.clock_gettime(clock.value)


def thread_ids(pid):
    """Maps the kernel's name for each thread to its id."""
    return {(task / "comm").read_text().rstrip("\n"): int(task.name)
            for task in Path(f"/proc/{pid}/task").iterdir()}


def bpf_objects(pid):
    """The links, programs and maps that a process has open, as (type, id) pairs."""
    objects = set()
    for info in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(OSError):
            for line in info.read_text().splitlines():
                key, _, value = line.partition(":")
                if key in ("link_id", "prog_id", "map_id"):
                    objects.add((key.removesuffix("_id"), int(value)))
    return objects


class Workload:
    """A running program that follows the protocol in tests/workloads/workload.h."""

    def __init__(self, process):
        self.process = process
        self.pid = process.pid
        self.truth = None
        self.ready_line = None

    def read_line(self):
        output = select.poll()
        output.register(self.process.stdout, select.POLLIN)
        assert output.poll(1000 * TIMEOUT), f"{self.process.args} printed nothing"
        return self.process.stdout.readline().decode()

    def wait_ready(self):
        self.ready_line = self.read_line()
        assert self.ready_line.startswith("ready "), f"{self.process.args} did not start"
        return self

    def open_gate(self):
        self.process.send_signal(signal.SIGWINCH if JAVA in self.process.args else signal.SIGUSR1)

    def read_truth(self):
        self.truth = json.loads(self.read_line())
        return self.truth


class Profiler:
    """A `waitwho profile` that runs in the background."""

    def __init__(self, lab, arguments):
        self.output = lab.temporary_file()
        self.process = lab.spawn([WAITWHO, "profile", "--format", "json", *arguments],
                                 stdout=self.output)
        wait_until(self.has_links, "waitwho to attach")
        # The first link is not the last, and the target has yet to be read.
        time.sleep(1)

    def has_links(self):
        assert self.process.poll() is None, "waitwho ended before it attached"
        return any(kind == "link" for kind, _ in bpf_objects(self.process.pid))

    def report(self):
        assert self.process.wait(TIMEOUT) == 0
        self.output.seek(0)
        return Report.parse(self.output.read())

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)
        return self.report()


class Lab(contextlib.ExitStack):
    """Owns processes: each gets a process group, which is killed when the lab closes."""

    def temporary_file(self):
        return self.enter_context(tempfile.TemporaryFile())

    def spawn(self, command, env=None, cgroup=None, **options):
        def prepare():
            # Not a new session: with autogroups, that would change its share of the CPU.
            os.setpgid(0, 0)
            # A background job inherits this as ignored.
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            # Or the tests beside a heavy one could starve it, and it would rightly be unsure.
            if loads.has_neighbours and command[0] == WAITWHO:
                os.nice(min(loads.NICENESS[loads.LIGHT] - os.nice(0), 0))
            if cgroup:
                (cgroup / "cgroup.procs").write_text(str(os.getpid()))

        options.setdefault("stdin", subprocess.DEVNULL)
        process = self.enter_context(subprocess.Popen(
            [str(word) for word in command], env=environment(**(env or {})), bufsize=0,
            preexec_fn=prepare, **options))
        self.callback(self.kill, process)
        return process

    @staticmethod
    def kill(process):
        # Once it has been reaped, its id may be someone else's.
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)

    def launch(self, command, gated=False, **options):
        env = {"WORKLOAD_GATED": "1"} if gated else {}
        return Workload(self.spawn(command, env=env, stdout=subprocess.PIPE, **options))

    def start(self, workload, seconds=120, **options):
        return self.launch(command_for(workload, seconds), **options).wait_ready()

    def start_all(self, workloads, seconds=120, **options):
        """A few at a time, or their start would starve the tests that run beside this one."""
        started = {}
        names = list(workloads)
        for first in range(0, len(names), STARTED_AT_ONCE):
            launched = {name: self.launch(command_for(name, seconds), **options)
                        for name in names[first:first + STARTED_AT_ONCE]}
            started.update({name: workload.wait_ready() for name, workload in launched.items()})
        return started

    def attach(self, *pids, options=()):
        """Profiles until the targets exit or the profiler is interrupted."""
        return Profiler(self, ["--pid", pid_list(pids), "--duration", "2m", *options])

    def measure_all(self, workloads, seconds=3, **options):
        """Profiles exactly what the workloads time. Maps each to its report and its truth."""
        started = self.start_all(workloads, seconds, gated=True, **options)
        profiler = self.attach(*(workload.pid for workload in started.values()))
        for workload in started.values():
            workload.open_gate()
        for workload in started.values():
            workload.read_truth()
        report = profiler.report()
        return {name: (report.about(workload.pid), workload.truth)
                for name, workload in started.items()}

    def measure(self, workload, seconds=3, **options):
        return self.measure_all([workload], seconds, **options)[workload]


def pid_list(pids):
    return ",".join(str(pid) for pid in pids)


def run(command, env=None):
    """Runs a command to its end. Its output must be valid UTF-8."""
    with Lab() as lab:
        process = lab.spawn(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        output, errors = process.communicate(timeout=TIMEOUT)
    return subprocess.CompletedProcess(command, process.returncode, output.decode(),
                                       errors.decode())


def waitwho(*arguments, under=(), env=None):
    return run([*under, WAITWHO, *arguments], env=env)


def output_of(result):
    assert result.returncode == 0, result.stderr
    return result.stdout


def profile_json(*arguments):
    return Report.parse(output_of(waitwho("profile", "--format", "json", *arguments)))


def profile(*pids, seconds=3, options=()):
    return profile_json("--pid", pid_list(pids), "--duration", f"{seconds}s", *options)


def profile_hangs(lab, workloads):
    """Lets the workloads hang for a while, then watches them in one run of 3 s.

    Maps each to its report and its truth, which gains the least and the greatest age that its
    waits can have had at the end of the run.
    """
    launched_at = time.monotonic()
    started = lab.start_all(workloads)
    for workload in started.values():
        workload.read_truth()
    time.sleep(3)
    attached_after = time.monotonic()
    report = profile(*(workload.pid for workload in started.values()))
    for workload in started.values():
        workload.truth["min_age"] = attached_after + 3 - workload.truth["blocked_at"]
        workload.truth["max_age"] = time.monotonic() - launched_at
    return {name: (report.about(workload.pid), workload.truth)
            for name, workload in started.items()}

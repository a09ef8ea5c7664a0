"""One sick program of each runtime, in containers of Debian 11, of Debian 13 and of musl alone."""
import os
import signal
import time
from pathlib import Path

import pytest

import loads
from containers import contained, pid_inside
from harness import BUILD, Lab, command_for
from report import functions, names

# Each profile has two hogs.
CPUS = loads.ALONE
FOLDER = BUILD / "distributions"
# Their hogs start at a signal.
INTERPRETERS = {"ruby", "python"}
RUBY = ["/usr/bin/ruby", "--disable-gems", *command_for("ruby/bare")[1:]]
PYTHON = ["/usr/bin/python3", "-S", *command_for("python/bare")[1:]]
JAVA = ["/usr/lib/jvm/default-java/bin/java", *command_for("java/Stuck -Xmx32m monitors")[1:]]


def compiled(folder, libc="glibc"):
    # musl's default mutex records no holder.
    return {"native": [folder / libc / "deadlock", "errorcheck", 120],
            "go": [folder / "go/scenes-cgo-pie", "held", "in_c", 120]}


# What is built for this glibc runs on a newer one, but not on an older.
COMMANDS = {
    "bullseye": {"ruby": RUBY, "python": PYTHON, "jvm": JAVA,
                 **compiled(FOLDER / "for-bullseye/workloads")},
    "trixie": {"ruby": RUBY, "python": PYTHON, "jvm": JAVA, **compiled(BUILD / "workloads"),
               "rust": [BUILD / "rust/release/locks", "crossed", 120]},
    "musl": {"ruby": RUBY, "python": PYTHON, **compiled(FOLDER / "for-musl/workloads", "musl")},
}
LIBC = {"bullseye": "/lib/x86_64-linux-gnu/libc-2.31.so",
        "trixie": "/usr/lib/x86_64-linux-gnu/libc.so.6", "musl": "/lib/ld-musl-x86_64.so.1"}


def watch(system):
    if not (FOLDER / system).exists():
        pytest.fail("nothing to test: run `make distributions`", pytrace=False)
    with Lab() as lab:
        started = {runtime: lab.launch(contained(FOLDER / system, command))
                   for runtime, command in COMMANDS[system].items()}
        pids = {runtime: pid_inside(workload.wait_ready().process)
                for runtime, workload in started.items()}
        for pid in pids.values():
            assert f" {LIBC[system]}\n" in Path(f"/proc/{pid}/maps").read_text()
        for runtime in started.keys() - INTERPRETERS:
            started[runtime].read_truth()
        profiler = lab.attach(*pids.values())
        for runtime in INTERPRETERS:
            os.kill(pids[runtime], signal.SIGUSR1)
        time.sleep(3)
        report = profiler.interrupt()
    return {runtime: report.about(pid) for runtime, pid in pids.items()}


@pytest.fixture(scope="module")
def reports():
    # Behind a hog that lacks a CPU, the one cause is starvation. All that starts here inherits it.
    os.setpriority(os.PRIO_PROCESS, 0, -10)
    return {system: watch(system) for system in COMMANDS}


def systems_with(runtime):
    return pytest.mark.parametrize(
        "system", [system for system, commands in COMMANDS.items() if runtime in commands])


def findings(report, *kinds):
    """One of each kind. The hogs may also starve any of the programs."""
    found = [each for each in report.findings if each["kind"] != "cpu_starvation"]
    assert tuple(each["kind"] for each in found) == kinds, report.summaries
    return found


def check_holders(finding, function_of):
    assert names(finding["holders"]) == function_of.keys()
    for holder in finding["holders"]:
        assert function_of[holder["name"]] in [
            function.rpartition(".")[2] for function in functions(holder)]


@pytest.mark.parametrize("system, runtime", [
    (system, runtime) for system, commands in COMMANDS.items() for runtime in commands])
def test_it_is_read_in_full(reports, system, runtime):
    process = reports[system][runtime].process
    assert (process["runtime"], process["analysis"]) == (runtime, "full"), process["limits"]


@systems_with("native")
def test_c(reports, system):
    deadlock, = findings(reports[system]["native"], "deadlock")
    check_holders(deadlock, {"transfer": "transfer", "audit": "audit"})


@systems_with("ruby")
def test_ruby(reports, system):
    deadlock, gvl = findings(reports[system]["ruby"], "deadlock", "gvl_contention")
    check_holders(deadlock, {"transfer": "Bank#transfer", "audit": "Bank#audit"})
    assert (gvl["holders"][0]["name"], gvl["blame"][0]["function"]) == ("reporter", "Report#build")


@systems_with("python")
def test_python(reports, system):
    deadlock, gil = findings(reports[system]["python"], "deadlock", "gvl_contention")
    check_holders(deadlock, {"transfer": "transfer", "audit": "audit"})
    assert (gil["holders"][0]["name"], gil["blame"][0]["function"]) == ("reporter", "build_report")


@systems_with("jvm")
def test_java(reports, system):
    deadlock, = findings(reports[system]["jvm"], "deadlock")
    check_holders(deadlock, {"payer": "nest", "payee": "nest"})


@systems_with("go")
def test_go(reports, system):
    finding, = findings(reports[system]["go"], "long_wait")
    assert {"main.holdInC" in functions(holder) for holder in finding["holders"]} == {True}
    assert "sleeping in nap_in_c" in finding["summary"]


@systems_with("rust")
def test_rust(reports, system):
    deadlock, = findings(reports[system]["rust"], "deadlock")
    # Rust's locks record no holder.
    assert names(deadlock["evidence"]["suspects"]) == {"back", "forth"}

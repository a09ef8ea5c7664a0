"""Boots a kernel in QEMU, and reads what its first process recorded there."""
import base64
import io
import json
import re
import subprocess
import tarfile
from pathlib import PurePath
from typing import NamedTuple

import pytest

from report import Report

TIMEOUT = 600
# A verifier's log is long, and its verdict comes last.
LOG_LINES = 40
RESULTS = re.compile(r"^results:$(.*)^:results$", re.M | re.S)


def tail(text):
    return "\n".join(text.splitlines()[-LOG_LINES:])


class Machine(NamedTuple):
    qemu: str
    options: list
    console: str
    cpus: int = 2


X86_64 = Machine("qemu-system-x86_64", [], "ttyS0")
# It signs return addresses, by an algorithm that is quick to emulate.
ARM64 = Machine("qemu-system-aarch64", ["-M", "virt", "-cpu", "max,pauth-impdef=on,sve=off"],
                "ttyAMA0")
# Its clock counts instructions, at 2 ns each, and skips idle time. A slow host changes no result.
STEADY_ARM64 = ARM64._replace(options=[*ARM64.options, "-icount", "shift=1,sleep=off"])


class Run(NamedTuple):
    """One run of waitwho that succeeded. Its times are the guest's uptime."""
    output: str
    began: float
    ended: float


class Guest:
    """A guest that has come and gone."""

    def __init__(self, machine, kernel, initramfs, script, directory):
        self.console = directory / "console.log"
        command = [
            # With a thread per CPU, the guest hangs when a tracepoint patches the kernel's code.
            machine.qemu, *machine.options, "-accel", "tcg,thread=single",
            "-smp", str(machine.cpus), "-m", "1024", "-nic", "none",
            "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none",
            "-serial", f"file:{self.console}", "-kernel", kernel, "-initrd", initramfs,
            "-append", f"console={machine.console} rdinit=/init/{script}.sh quiet panic=-1 "
                       "mitigations=off cryptomgr.notests",
        ]
        try:
            subprocess.run(command, stdin=subprocess.DEVNULL, timeout=TIMEOUT, check=True)
            archive = "".join(RESULTS.findall(self.console.read_text(errors="replace")))
            with tarfile.open(fileobj=io.BytesIO(base64.b64decode(archive))) as results:
                self.files = {PurePath(member.name).name: results.extractfile(member).read()
                              for member in results if member.isfile()}
        except (subprocess.SubprocessError, tarfile.TarError, EOFError, ValueError) as error:
            self.fail(f"the guest gave no results: {error}")

    def fail(self, message):
        console = self.console.read_text(errors="replace") if self.console.exists() else ""
        pytest.fail(f"{message}\nIts console ended with:\n{tail(RESULTS.sub('', console))}",
                    pytrace=False)

    def read(self, name):
        if name not in self.files:
            self.fail(f"the guest stopped before it wrote {name}")
        return self.files[name].decode()

    def run(self, name):
        status, began, ended = self.read(f"{name}.run").split()
        output = self.read(f"{name}.stdout")
        if status != "0":
            errors = tail(self.read(f"{name}.stderr"))
            pytest.fail(f"waitwho exited with {status}:\n{output}{errors}", pytrace=False)
        return Run(output, float(began), float(ended))

    def status(self, name):
        return int(self.read(f"{name}.run").split()[0])

    def pid(self, workload):
        return int(self.read(f"{workload}.workload").split()[1])

    def truth(self, workload):
        return json.loads(self.read(f"{workload}.workload").splitlines()[1])

    def logged(self, kind, workload):
        """The daemon's first line of that kind about it."""
        lines = [json.loads(line) for line in self.run("daemon").output.splitlines()]
        found = [line for line in lines
                 if line["kind"] == kind and line["pid"] == self.pid(workload)]
        assert found, [line["summary"] for line in lines]
        return found[0]

    def report(self, run, workload=None):
        report = Report.parse(self.run(run).output)
        return report.about(self.pid(workload)) if workload else report

"""A build machine."""
import subprocess

from program import APPS, Load, Program


class ParallelBuild(Program):
    """A shell that runs `make -j4` for each line that it reads."""

    # It waits for its input, or for a child.
    may_be_unsure = True
    seconds_per_build = 3

    def start(self, directory):
        script = f"while read -r _; do make -rsj4 --output-sync -f {APPS}/build.mk; echo $?; done"
        self.shell = self.lab.launch(["env", "-i", "PATH=/usr/bin", "sh", "-c", script],
                                     cwd=directory, stdin=subprocess.PIPE)
        self.pid = self.shell.pid

    def load(self, seconds):
        builds = seconds // self.seconds_per_build
        self.shell.process.stdin.write(b"\n" * builds)
        return Load(builds, [self.shell.read_line() for _ in range(builds)].count("0\n"))

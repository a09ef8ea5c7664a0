"""A `waitwho top` that runs in tmux."""
import re
import shlex
import shutil

import pytest

from harness import WAITWHO, output_of, run, wait_until


class Terminal:
    def __init__(self, lab, directory, *arguments, program=(WAITWHO,)):
        if not shutil.which("tmux"):
            pytest.skip("tmux is not installed: run `make deps`")
        self.socket = directory / "tmux"
        lab.spawn(["tmux", "-S", self.socket, "-f", "/dev/null", "-u", "-D"])
        wait_until(self.socket.exists, "tmux")
        lab.callback(run, ["tmux", "-S", self.socket, "kill-server"])
        command = shlex.join(map(str, [*program, "top", *arguments]))
        self.tmux("new-session", "-d", "-x80", "-y24", "-c", directory,
                  f'{command}; echo "ended with $?"; exec sleep 100')

    def tmux(self, *arguments):
        return output_of(run(["tmux", "-S", self.socket, "-u", *arguments]))

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def wait_for(self, pattern):
        """Returns the whole screen."""
        screens = []
        try:
            wait_until(lambda: screens.append(self.screen())
                       or re.search(pattern, screens[-1], re.S), pattern)
        except AssertionError as error:
            raise AssertionError(screens[-1]) from error
        return screens[-1]

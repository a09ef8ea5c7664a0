"""`waitwho profile` on and off a terminal."""
import contextlib
import os
import pty
import re
import subprocess
import termios

import pytest

from harness import TIMEOUT, WAITWHO, waitwho
from profiles import is_printable

COLOUR = re.compile(r"\x1b\[[0-9;]*m")


@pytest.fixture(scope="module")
def convoy(module_lab):
    return module_lab.start("glibc/convoy")


def on_terminal(lab, pid, streams, **env):
    """Puts the named streams on a terminal. Returns what it showed, and any piped output."""
    ours, theirs = pty.openpty()
    lab.callback(os.close, ours)
    termios.tcsetwinsize(theirs, (50, 100))
    process = lab.spawn([WAITWHO, "profile", "--pid", pid, "--duration", "1500ms"],
                        env={"TERM": "xterm", **env},
                        **{"stdout": subprocess.PIPE, **dict.fromkeys(streams, theirs)})
    os.close(theirs)
    shown = b""
    # Reading fails once the other side is closed.
    with contextlib.suppress(OSError):
        while chunk := os.read(ours, 4096):
            shown += chunk
    piped, _ = process.communicate(timeout=TIMEOUT)
    assert process.returncode == 0
    return shown.decode().replace("\r\n", "\n"), (piped or b"").decode()


def test_colour_on_a_terminal(lab, convoy):
    shown, _ = on_terminal(lab, convoy.pid, ["stdout"])
    assert COLOUR.search(shown)
    assert "index_lock" in shown


def test_no_color(lab, convoy):
    shown, _ = on_terminal(lab, convoy.pid, ["stdout", "stderr"], NO_COLOR="1")
    assert not COLOUR.search(shown)
    assert "index_lock" in shown


def test_progress_goes_to_the_terminal_and_not_into_the_report(lab, convoy):
    shown, piped = on_terminal(lab, convoy.pid, ["stderr"])
    assert "\r" in shown
    assert "index_lock" in piped
    assert is_printable(piped)


def test_it_is_plain_off_a_terminal(convoy):
    result = waitwho("profile", "--pid", convoy.pid, "--duration", "1500ms")
    assert "index_lock" in result.stdout
    assert is_printable(result.stdout + result.stderr)

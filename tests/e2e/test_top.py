"""`waitwho top`, in tmux."""
import os
import re
import signal
import time

import pytest

from daemon import Daemon
from family import renamed
from harness import children_of, output_of, pid_list, run, wait_until, waitwho
from report import Report
from terminal import Terminal

HOSTILE = "\x1b]0;x\a\u754c\u754c"


def pids_on(screen):
    return [int(pid) for pid in re.findall(r"^ *(\d+) +\d+\.\d\d ", screen, re.M)]


@pytest.fixture(scope="module")
def pids(module_lab, tmp_path_factory):
    hostile = renamed("glibc/deadlock", tmp_path_factory.mktemp("top") / HOSTILE, seconds=300)
    return {"idle": module_lab.start("glibc/idle", 300).pid,
            "deadlock": module_lab.launch(hostile).wait_ready().pid,
            "convoy": module_lab.start("glibc/convoy", 300).pid}


@pytest.fixture(scope="module")
def daemon(module_lab, pids):
    return Daemon(module_lab, "--pid", pid_list(pids.values()), "--ignore=cpu_starvation")


@pytest.fixture(params=["own", "daemon"])
def top(request, lab, tmp_path, pids):
    source = (["--daemon", request.getfixturevalue("daemon").address] if request.param == "daemon"
              else ["--ignore=cpu_starvation", *pids.values()])
    return Terminal(lab, tmp_path, *source)


def test_it_ranks_opens_saves_and_quits(top, pids, tmp_path):
    screen = top.wait_for("CRITICAL Deadlock.*WARNING +Lock contention.*q quit")
    assert pids_on(screen) == [pids["convoy"], pids["deadlock"], pids["idle"]]
    assert re.search(r'lock +index_lock, held by "slow" in rebuild_index', screen)
    assert "\\x1b]0;x" in screen and top.tmux("display", "-p", "#{pane_title}") != "x\n"
    columns = {len(line.replace("\u754c", "..").rpartition(" ")[0]) for line in screen.split("\n")
               if line.endswith(("trouble", "healthy", "VERDICT"))}
    assert len(columns) == 1

    top.press("Enter")
    top.wait_for('Chain: .*Waiting: "(audit|transfer)", at.*Esc back')
    top.press("Escape")
    top.wait_for("LOST/s")
    top.press("Down", "Down", "Enter")
    top.wait_for(f"convoy, pid {pids['convoy']}.*Held by .*rebuild_index")
    top.press("w")
    top.wait_for("Saved waitwho-")
    saved = Report.parse(output_of(waitwho("report", *tmp_path.glob("*.waitwho"), "--format=json")))
    assert saved.pids == set(pids.values()) and saved.of_kind("deadlock")
    top.press("q")
    top.wait_for("ended with 0")


def test_it_sorts_filters_pauses_and_follows_a_resize(lab, tmp_path, daemon, pids):
    top = Terminal(lab, tmp_path, "--daemon", daemon.address)
    top.wait_for("WARNING")
    top.press("s")
    assert pids_on(top.wait_for("by pid.*q quit")) == sorted(pids.values())
    top.press("/", "INDEX_x", "BSpace", "Enter")
    screen = top.wait_for("filter: INDEX_ .*q quit")
    assert pids_on(screen) == [pids["convoy"]] and "Deadlock" not in screen
    top.press("Escape")
    top.wait_for("Deadlock")
    top.press("p")
    paused = top.wait_for("PAUSED.*q quit")
    time.sleep(2.5)
    assert top.screen() == paused
    for columns, rows, keys in (150, 40, "q quit"), (12, 4, "Enter stacks"), (80, 24, "q quit"):
        top.tmux("resize-window", f"-x{columns}", f"-y{rows}")
        top.wait_for(f"\\Awaitwho top[^\\n]*(\\n[^\\n]*){{{rows - 1}}}{keys}\\n\\Z")
    wait_until(lambda: top.screen() == paused, "the screen as it was")


def test_it_says_when_the_daemon_is_gone(lab, tmp_path, pids):
    daemon = Daemon(lab, "--pid", pids["idle"], "--ignore=cpu_starvation")
    top = Terminal(lab, tmp_path, "--daemon", daemon.address)
    top.wait_for("No contention found")
    daemon.stop()
    assert "No contention found" not in top.wait_for("OUT OF DATE")
    top.press("w")
    top.wait_for("Not saved")


def test_without_a_terminal_it_says_what_to_use(pids):
    result = waitwho("top", pids["idle"])
    assert (result.returncode, result.stdout) == (1, "") and "needs a terminal" in result.stderr


@pytest.mark.parametrize("keys, selected", [
    (["End"], "idle"), (["End", "Up"], "deadlock"), (["NPage", "Home", "Down", "Down"], "convoy"),
    (["End", "PPage", "F5", "C-Right", "Down", "Down"], "convoy")])
def test_the_keys_that_move(lab, tmp_path, daemon, pids, keys, selected):
    top = Terminal(lab, tmp_path, "--daemon", daemon.address)
    top.wait_for("CRITICAL.*WARNING.*q quit")
    top.press(*keys, "Enter")
    top.wait_for(f"pid {pids[selected]}, .*watched for.*Esc back")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_the_terminal_as_it_was(lab, tmp_path, daemon, number):
    top = Terminal(lab, tmp_path, "--daemon", daemon.address)
    top.wait_for("q quit")
    shell, terminal = top.tmux("display", "-p", "#{pane_pid} #{pane_tty}").split()
    os.kill(*children_of(int(shell)), number)
    top.wait_for(f"ended with {128 + number}")
    assert top.tmux("display", "-p", "#{alternate_on} #{cursor_flag} #{wrap_flag}") == "0 1 1\n"
    assert {"echo", "icanon"} <= set(output_of(run(["stty", "-aF", terminal])).split())


def test_it_takes_the_terminal_again_after_a_stop(lab, tmp_path, daemon):
    top = Terminal(lab, tmp_path, "--daemon", daemon.address)
    top.wait_for("q quit")
    shell, terminal = top.tmux("display", "-p", "#{pane_pid} #{pane_tty}").split()
    pid, = children_of(int(shell))
    os.kill(pid, signal.SIGSTOP)
    output_of(run(["stty", "-F", terminal, "sane"]))
    os.kill(pid, signal.SIGCONT)
    wait_until(lambda: "-icanon" in output_of(run(["stty", "-aF", terminal])).split(), "raw mode")

"""Debian 11's kernel lacks what the census is built on, and waitwho says so before all else."""
import pytest


def reason(guest):
    release = guest.read("release").strip()
    assert release.startswith("5.10.")
    return [f"kernel {release} is too old", "Upgrade to Linux 5.15 or later."]


@pytest.mark.parametrize("run", ["profile", "command", "daemon"])
def test_it_is_refused_with_the_reason(old_guest, run):
    cause, fix = reason(old_guest)
    assert old_guest.status(run) == 1
    between = ". " if run == "daemon" else "\n"
    assert old_guest.read(f"{run}.stderr") == f"waitwho: {cause}{between}{fix}\n"
    assert old_guest.read(f"{run}.stdout") == ""


def test_a_command_is_not_started(old_guest):
    assert old_guest.status("command") == 1
    assert "started" not in old_guest.files


def test_doctor_fails_with_the_reason(old_guest):
    lines = [" ".join(line.split()) for line in old_guest.read("doctor.stdout").splitlines()]
    assert old_guest.status("doctor") == 1
    assert lines[1:4] == ["FAILED Linux 5.15 or later", *reason(old_guest)]

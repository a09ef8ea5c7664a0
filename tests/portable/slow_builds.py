"""Builds from nothing but the source. Each takes minutes, so only `make test-builds` runs them."""
import shutil
import subprocess

import pytest

from harness import ROOT, output_of, run
from report import Report
from roots import inside
from userlands import APART, bootstrap


def check_finds_deadlock(command, pid):
    report = Report.parse(output_of(run([*command, "profile", "-d2", "--format=json", "-p", pid])))
    assert "deadlock.c" in str(report.only("deadlock"))


@pytest.fixture
def root(tmp_path):
    yield tmp_path / "root"
    shutil.rmtree(tmp_path / "root")


def test_debian_13_builds_it_with_no_warning(root, deadlock):
    bootstrap("trixie", root, "--variant=minbase", "--include=make")
    shutil.copytree(ROOT, root / "source", symlinks=True,
                    ignore=shutil.ignore_patterns(".git", "build"))
    subprocess.run([*APART, *inside(root), "env", "-i", "PATH=/usr/sbin:/usr/bin", "CI=true",
                    "make", "-sC", "/source", "deps", "install", "portable",
                    "ARCHITECTURES=amd64"], check=True)
    check_finds_deadlock([*inside(root), "/usr/local/bin/waitwho"], deadlock)
    check_finds_deadlock([root / "source/build/portable/waitwho"], deadlock)


def test_the_containerfile_builds_it(root, deadlock):
    bootstrap("bookworm", root / "base", "--variant=minbase")
    # buildah keeps a cache in /var/lib/containers, whatever its --root.
    script = """mkdir -p /var/lib/containers; mount -t tmpfs tmpfs /var/lib/containers
    buildah() { command buildah --root storage --runroot run --storage-driver overlay "$@"; }
    container=$(buildah from scratch)
    buildah add "$container" base /
    buildah commit --rm "$container" localhost/base
    buildah build --isolation chroot --pull-never --build-arg BASE=localhost/base --output image \\
        --file "$1/deploy/Containerfile" "$1" """
    subprocess.run([*APART, "sh", "-ec", script, "sh", ROOT], cwd=root, check=True)
    check_finds_deadlock([*inside(root / "image"), "/usr/bin/waitwho"], deadlock)

"""What `make deps` says where there is no dpkg."""
import re
import shutil

import pytest

from harness import ROOT, run


@pytest.mark.parametrize("release, advice", [
    ("ID=fedora", "dnf install .* elfutils-devel"),
    ('ID=rocky\nID_LIKE="rhel centos fedora"', "EPEL.* dnf install "),
    ("ID=manjaro\nID_LIKE=arch", "pacman -S .* bpf "),
    ('ID=opensuse-tumbleweed\nID_LIKE="opensuse suse"', "zypper install .* libdw-devel"),
    ("ID=alpine", "needs glibc.* apk add "),
    ("ID=gentoo", "equivalents .* libbpf-dev "),
])
def test_it_names_that_ones_packages(tmp_path, release, advice):
    (tmp_path / "os-release").write_text(release)
    for tool in "cat", "dirname", "echo", "grep", "xargs":
        (tmp_path / tool).symlink_to(shutil.which(tool))
    result = run(["unshare", "--mount", "sh", "-c",
                  'mount --bind "$1/os-release" /etc/os-release && PATH=$1 exec "$2"', "sh",
                  tmp_path, ROOT / "deploy/install-deps.sh"])
    assert result.returncode == 0
    assert re.search(advice, result.stderr, re.S), result.stderr

"""The static file for arm64 on Linux 6.1, before and after a lockdown."""
import re
from pathlib import Path

import pytest

import initramfs
import kernels
from guest import ARM64, Guest
from harness import BUILD, ROOT

BUSYBOX = ["bin/busybox", "lib/ld-linux-aarch64.so.1", "lib/aarch64-linux-gnu/libc.so.6",
           "lib/aarch64-linux-gnu/libresolv.so.2"]
FILES = {
    "/bin/waitwho": BUILD / "portable/arm64/waitwho",
    "/workloads/deadlock-static": BUILD / "arm64/workloads/glibc/deadlock-static",
    "/init/common.sh": ROOT / "tests/vm/init/common.sh",
    "/init/guest.sh": Path(__file__).with_name("guest.sh"),
    **{f"/{name}": BUILD / "arm64/sysroot" / name for name in BUSYBOX},
}
LOCKDOWN = "the kernel is locked down.* lockdown=integrity"


def populate(root):
    for destination, source in FILES.items():
        initramfs.copy(source, root, destination)
    (root / "bin/sh").symlink_to("busybox")


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    directory = tmp_path_factory.mktemp("guest")
    # With package lists of its own, since the other guests' tests update theirs meanwhile.
    kernel = kernels.fetch_foreign("6.1", "arm64", directory, directory / "apt")
    return Guest(ARM64, kernel, initramfs.build(directory / "root.cpio", populate), "guest",
                 directory)


def test_it_finds_a_deadlock(guest):
    assert "transfer" in str(guest.report("profile", "deadlock").only("deadlock"))


def test_doctor_names_a_lockdown(guest):
    assert guest.status("doctor") == 1
    assert re.search(f"FAILED No lockdown against BPF {LOCKDOWN}",
                     " ".join(guest.read("doctor.stdout").split()))


def test_the_daemons_last_line_names_a_lockdown(guest):
    assert guest.status("daemon") == 1
    assert re.match(f"waitwho: {LOCKDOWN}", guest.read("daemon.stderr").splitlines()[-1])

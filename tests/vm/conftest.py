import contextlib
import os
import shutil
import sys
from pathlib import Path

import pytest

# Paths and the reading of reports are shared with the end-to-end tests.
sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))
pytest.register_assert_rewrite("report", "checks")

import initramfs  # noqa: E402
import kernels  # noqa: E402
from guest import ARM64, X86_64, Guest  # noqa: E402
from harness import BUILD, WAITWHO  # noqa: E402

PACKAGES = {X86_64.qemu: "qemu-system-x86", ARM64.qemu: "qemu-system-arm", "busybox": "busybox",
            "cpio": "cpio", "apt-get": "apt"}
KERNELS = BUILD / "kernels"
APT_LISTS = BUILD / "apt"


def skip(reason):
    """In CI nobody reads the reason, so a skip would pass for a success."""
    if os.environ.get("CI") == "true":
        pytest.fail(f"a skip is a failure in CI: {reason}", pytrace=False)
    pytest.skip(reason)


@contextlib.contextmanager
def fetching(what):
    try:
        yield
    except kernels.Unavailable as error:
        skip(f"{what} cannot be fetched: {error}")


@pytest.fixture(scope="session")
def boot(tmp_path_factory):
    if not (WAITWHO.exists() and (BUILD / "workloads").exists()):
        pytest.fail("nothing to test: run `make` and `make workloads`", pytrace=False)
    missing = [package for program, package in PACKAGES.items() if not shutil.which(program)]
    if missing:
        skip(f"these Debian packages are missing: {' '.join(missing)}")

    def run(machine, kernel, populate, script):
        directory = tmp_path_factory.mktemp(f"{kernel.name}-")
        archive = initramfs.build(directory / "root.cpio", populate)
        try:
            return Guest(machine, kernel, archive, script, directory)
        finally:
            archive.unlink()

    return run


@pytest.fixture(scope="session", params=kernels.METAPACKAGES)
def series(request):
    return request.param


@pytest.fixture(scope="session")
def guest(boot, series):
    with fetching(f"Linux {series}"):
        kernel = kernels.fetch(series, KERNELS)
    return boot(X86_64, kernel, initramfs.with_runtimes, "x86_64")


@pytest.fixture(scope="session")
def old_guest(boot):
    with fetching("Debian 11's Linux 5.10"):
        kernel = kernels.fetch_foreign("5.10", "amd64", KERNELS, APT_LISTS)
    return boot(X86_64, kernel, initramfs.native_only, "old_kernel")


@pytest.fixture(scope="session")
def boot_arm64(boot):
    """Takes a script's name, and a function that adds what else it needs to the guest's root."""
    if not (initramfs.ARM64_BUILD / "waitwho").exists():
        pytest.fail("nothing to test: run `make arm64 arm64-workloads`", pytrace=False)
    with fetching("Linux 6.1 for arm64"):
        kernel = kernels.fetch_foreign("6.1", "arm64", KERNELS, APT_LISTS)

    def run(script, add, machine=ARM64):
        return boot(machine, kernel, lambda root: (initramfs.for_arm64(root), add(root)), script)

    return run


@pytest.fixture(scope="session")
def arm64(boot_arm64):
    return boot_arm64("arm64", lambda root: None)

"""Unpacks what the arm64 build and its guest need. Usage: sysroot.py FOLDER CACHE"""
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

from archives import HOST_SUITE, Archive, Unavailable, unpack

INSTALL_DEPS = Path(__file__).resolve().parents[2] / "deploy/install-deps.sh"
FOR_THE_GUEST = ["busybox", "musl-dev", "ruby"]
# Without what they depend on, which is here already or serves only their graphics and tools.
RUNTIMES = ["openjdk-17-jre-headless", "libstdc++6", "python3.11-minimal", "libpython3.11-minimal",
            "libpython3.11-stdlib", "libexpat1", "libstd-rust-dev"]
# Development packages depend on compilers and scripts, for which the host has its own.
TOOLS = re.compile(r"(lib)?(python|binutils|ctf|gprofng|pkg-?conf|(a|l|t|ub|hwa)san|isl|mp[fc]|cc1)"
                   r"|cpp|gcc|libgcc-\d+-dev|dpkg|tar$|debconf|.*-(bin|data)$")


def libraries():
    packages = re.search(r'^build="(.*?)"', INSTALL_DEPS.read_text(), re.M | re.S)[1].split()
    return [package for package in packages if package.endswith("-dev")]


def keep_links_inside(root):
    for path in root.rglob("*"):
        if path.is_symlink() and path.readlink().is_absolute():
            target = root / path.readlink().relative_to("/")
            path.unlink()
            path.symlink_to(os.path.relpath(target, path.parent))


def build(root, cache):
    archive = Archive(HOST_SUITE, "arm64", cache)
    packages = [package for package in archive.with_dependencies(libraries() + FOR_THE_GUEST)
                if not TOOLS.match(package)]
    shutil.rmtree(root, ignore_errors=True)
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        archive.apt("apt-get", "download", *{*packages, *RUNTIMES}, cwd=scratch)
        unpack(Path(scratch).glob("*.deb"), root)
    keep_links_inside(root)


if __name__ == "__main__":
    try:
        build(*map(Path, sys.argv[1:]))
    except Unavailable as error:
        sys.exit(f"cannot make the arm64 sysroot: {error}")

"""Unpacks Debian's packages into a new folder. Usage: unpack.py CACHE FOLDER SUITE PACKAGE...

They come with their dependencies, so the folder is a root. With `source` as the first package, it
gets the upstream source of the second.
"""
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "vm"))

from archives import Archive, Unavailable, unpack  # noqa: E402
from sysroot import keep_links_inside  # noqa: E402


def unpack_root(cache, root, suite, packages, scratch):
    archive = Archive(suite, "amd64", cache)
    archive.apt("apt-get", "download", *archive.with_dependencies(packages), cwd=scratch)
    unpack(scratch.glob("*.deb"), root)
    keep_links_inside(root)
    # Newer releases keep everything in /usr, and leave these links to the installer.
    for name in "bin", "lib", "lib64":
        if not (root / name).exists():
            (root / name).symlink_to(f"usr/{name}")


def unpack_source(cache, folder, suite, package, scratch):
    Archive(suite, "source", cache).apt("apt-get", "source", "--tar-only", package, cwd=scratch)
    tarball, = scratch.glob("*.orig.tar.?z")
    subprocess.run(["tar", "-xf", tarball, "--strip-components=1", "-C", folder], check=True)


def main(cache, folder, suite, *packages):
    draft = Path(f"{folder}.new")
    for old in draft, folder:
        shutil.rmtree(old, ignore_errors=True)
    draft.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        if packages[0] == "source":
            unpack_source(Path(cache), draft, suite, packages[1], Path(scratch))
        else:
            unpack_root(Path(cache), draft, suite, packages, Path(scratch))
    draft.rename(folder)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except Unavailable as error:
        sys.exit(f"cannot make {sys.argv[2]}: {error}")

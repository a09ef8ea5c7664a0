"""The guest's only file system: busybox, waitwho, the workloads, and their runtimes."""
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import BUILD, WAITWHO, WORKLOADS

RUBY = Path("/usr/bin/ruby")
# Those that the workloads require.
RUBY_LIBRARIES = ["json", "monitor", "socket", "timeout"]
MUSL_LOADER = Path("/lib/ld-musl-x86_64.so.1")
ARM64_BUILD = BUILD / "arm64"
# Of the sysroot.
ARM64_FILES = ["bin/busybox", "lib/ld-*", "lib/*-linux-*/*.so*", "usr/lib/*-linux-gnu/*.so*"]


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def shared_libraries(program):
    # ldd fails on a static program, which needs none.
    listing = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    return re.findall(r"(/\S+) \(0x", listing)


def ruby_files():
    loaded = output(RUBY, "--disable-gems", *(f"-r{name}" for name in RUBY_LIBRARIES),
                    "-e", "puts $LOADED_FEATURES")
    return [Path(line) for line in loaded.splitlines() if line.startswith("/")]


def copy(source, root, destination=None):
    target = root / Path(destination or source).relative_to("/")
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def add_java(root):
    """Only the modules that the workloads use. Returns its programs and libraries."""
    home = root / "java"
    output("jlink", "--add-modules", "java.base,java.management", "--no-header-files",
           "--no-man-pages", "--output", home)
    return [home / "bin/java", *home.rglob("*.so")]


def add_libraries(programs, root):
    for library in {library for program in programs for library in shared_libraries(program)}:
        if not library.startswith(str(root)):
            copy(library, root)


def add_waitwho(waitwho, workloads, root):
    copy(waitwho, root, "/bin/waitwho")
    (root / "bin/sh").symlink_to("busybox")
    shutil.copytree(Path(__file__).with_name("init"), root / "init")
    shutil.copytree(workloads, root / "workloads")
    shutil.copytree(WORKLOADS / "ruby", root / "workloads/ruby")


def native_only(root):
    busybox = shutil.which("busybox")
    copy(busybox, root, "/bin/busybox")
    copy(MUSL_LOADER, root)
    add_libraries([busybox, WAITWHO, BUILD / "workloads/glibc/convoy"], root)
    add_waitwho(WAITWHO, BUILD / "workloads", root)


def with_runtimes(root):
    native_only(root)
    ruby = [RUBY, *ruby_files()]
    for path in ruby:
        copy(path, root)
    add_libraries([*(path for path in ruby if path.suffix != ".rb"), *add_java(root)], root)


def copy_from_sysroot(patterns, root):
    sysroot = ARM64_BUILD / "sysroot"
    paths = [path.relative_to(sysroot) for pattern in patterns for path in sysroot.glob(pattern)]
    subprocess.run(["cp", "--archive", "--parents", *paths, root], cwd=sysroot, check=True)


def for_arm64(root):
    copy_from_sysroot(ARM64_FILES, root)
    add_waitwho(ARM64_BUILD / "waitwho", ARM64_BUILD / "workloads", root)


def build(archive, populate):
    with tempfile.TemporaryDirectory() as name, archive.open("wb") as out:
        root = Path(name)
        populate(root)
        members = "\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*")))
        subprocess.run(["cpio", "--create", "--format=newc", "--owner=0:0", "--quiet"], cwd=root,
                       input=members.encode(), stdout=out, check=True)
    return archive

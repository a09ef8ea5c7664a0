"""The oldest and the newest Debian that a mirror has. Usage: userlands.py FOLDER"""
import shutil
import subprocess
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "vm"))

from archives import Unavailable, mirror  # noqa: E402

SUITES = ["bullseye", "trixie"]
# The packages' scripts run in a mere chroot, and must not find this machine's init.
APART = ["unshare", "--pid", "--ipc", "--uts", "--fork", "--kill-child", "--mount-proc"]


def bootstrap(suite, root, *options):
    shutil.rmtree(root, ignore_errors=True)
    root.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run([*APART, "mmdebstrap", "--quiet", "--dpkgopt=force-unsafe-io", *options, suite,
                    root, mirror()], check=True)


def prepare(folder):
    for suite in SUITES:
        if not (folder / suite).exists():
            draft = folder / f"{suite}.new"
            bootstrap(suite, draft, "--variant=essential", "--include=libnss-myhostname")
            draft.rename(folder / suite)


if __name__ == "__main__":
    try:
        prepare(Path(sys.argv[1]))
    except Unavailable as error:
        sys.exit(f"cannot make the userlands: {error}")

"""The Python under test: Debian's, or the one that WAITWHO_PYTHON names."""
import subprocess

from harness import PYTHON

VERSION, ABI = subprocess.run(
    [PYTHON, "-c", "import platform, sys; print(platform.python_version(), sys.abiflags + '.')"],
    check=True, capture_output=True, text=True).stdout.split()
SERIES = tuple(int(part) for part in VERSION.split(".")[:2])
HAS_GIL = "t" not in ABI


def named(qualified):
    """Before 3.11, a function's code has only the last part of its name."""
    return qualified if SERIES >= (3, 11) else qualified.rpartition(".")[2]

"""Unpacks the C library of another Debian release. Usage: libc.py SUITE FOLDER CACHE"""
import sys
import tempfile
from pathlib import Path

from archives import Archive, Unavailable, unpack

if __name__ == "__main__":
    suite, root, cache = sys.argv[1:]
    try:
        with tempfile.TemporaryDirectory() as scratch:
            Archive(suite, "amd64", Path(cache)).apt("apt-get", "download", "libc6", cwd=scratch)
            unpack(Path(scratch).glob("*.deb"), Path(root))
    except Unavailable as error:
        sys.exit(f"cannot get the C library of {suite}: {error}")

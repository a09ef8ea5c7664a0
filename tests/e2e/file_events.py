"""Sees, or holds up, the opening of files that a test has made."""
import contextlib
import ctypes
import os
import struct

import pytest

LIBC = ctypes.CDLL(None, use_errno=True)
IN_OPEN = 0x20
FAN_CLOEXEC, FAN_NONBLOCK, FAN_CLASS_CONTENT = 1, 2, 4
FAN_MARK_ADD, FAN_OPEN_PERM, AT_FDCWD = 1, 0x10000, -100


def pending(descriptor, layout):
    events = []
    with contextlib.suppress(BlockingIOError):
        while True:
            events += struct.iter_unpack(layout, os.read(descriptor, 4096))
    return events


class Tripwire:
    """Notes which of the files are opened."""

    def __init__(self, lab, paths):
        self.descriptor = LIBC.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        assert self.descriptor >= 0, os.strerror(ctypes.get_errno())
        lab.callback(os.close, self.descriptor)
        self.paths = {LIBC.inotify_add_watch(self.descriptor, bytes(path), IN_OPEN): path
                      for path in paths}
        assert -1 not in self.paths, os.strerror(ctypes.get_errno())
        self.seen = set()

    def opened(self):
        self.seen |= {self.paths[watch] for watch, mask, *_ in pending(self.descriptor, "iIII")
                      if mask & IN_OPEN}
        return self.seen


class Snare:
    """Whoever opens the file blocks until the release, as on a file server that has hung."""

    def __init__(self, lab, path):
        self.descriptor = LIBC.fanotify_init(FAN_CLOEXEC | FAN_NONBLOCK | FAN_CLASS_CONTENT,
                                             os.O_RDONLY | os.O_CLOEXEC)
        lab.callback(self.release)
        if self.descriptor < 0 or LIBC.fanotify_mark(
                self.descriptor, FAN_MARK_ADD, ctypes.c_uint64(FAN_OPEN_PERM), AT_FDCWD,
                bytes(path)):
            pytest.skip(f"fanotify cannot hold up an open: {os.strerror(ctypes.get_errno())}")
        self.catches = 0

    def has_caught(self):
        for *_, file, _ in pending(self.descriptor, "IBBHQii"):
            os.close(file)
            self.catches += 1
        return self.catches > 0

    def release(self):
        if self.descriptor >= 0:
            os.close(self.descriptor)
        self.descriptor = -1

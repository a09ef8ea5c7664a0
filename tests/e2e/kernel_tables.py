"""Fills the BPF tables of a waitwho that a test started, in place of thousands of processes."""
import contextlib
import ctypes
import errno
import json
import mmap
import os
import shutil

from harness import bpf_objects, output_of, run

BPFTOOL = shutil.which("bpftool") or "/usr/sbin/bpftool"
LIBBPF = ctypes.CDLL("libbpf.so.1")
# No pid, image or address has this bit in its first four bytes and zeros in the rest.
FOREIGN = 1 << 31


def bpftool(*arguments):
    return json.loads(output_of(run([BPFTOOL, "--json", *arguments])))


class Tables:
    def __init__(self, pid):
        maps = [bpftool("map", "show", "id", number)
                for kind, number in bpf_objects(pid) if kind == "map"]
        self.maps = {info["name"].rpartition(".")[2]: info for info in maps}

    @contextlib.contextmanager
    def opened(self, name):
        descriptor = LIBBPF.bpf_map_get_fd_by_id(self.maps[name]["id"])
        assert descriptor >= 0
        try:
            yield descriptor
        finally:
            os.close(descriptor)

    def foreign_keys(self, name):
        info = self.maps[name]
        return ((FOREIGN + i).to_bytes(info["bytes_key"], "little")
                for i in range(info["max_entries"]))

    def fill_map(self, name):
        value = bytes(self.maps[name]["bytes_value"])
        with self.opened(name) as descriptor:
            for key in self.foreign_keys(name):
                result = LIBBPF.bpf_map_update_elem(descriptor, key, value, ctypes.c_uint64(0))
                assert result in (0, -errno.E2BIG)

    def make_room(self, name):
        with self.opened(name) as descriptor:
            for key in self.foreign_keys(name):
                LIBBPF.bpf_map_delete_elem(descriptor, key)

    def has_own_entry(self, name):
        """Whether waitwho has added to a map that was filled."""
        keys, key = set(), ctypes.create_string_buffer(self.maps[name]["bytes_key"])
        with self.opened(name) as descriptor:
            while not LIBBPF.bpf_map_get_next_key(descriptor, key if keys else None, key):
                keys.add(key.raw)
        return bool(keys.difference(self.foreign_keys(name)))

    def count_in_use(self, name):
        """The entries of an array whose first 32 bits are set."""
        size, count = self.maps[name]["bytes_value"], self.maps[name]["max_entries"]
        with self.opened(name) as descriptor, mmap.mmap(descriptor, size * count) as memory:
            return sum(any(memory[start:start + 4]) for start in range(0, size * count, size))

    def fill_array(self, name, having=None, **additions):
        """Adds to 64-bit fields in a global array of structs. Returns in how many elements.

        With `having`, only in those where that field is set.
        """
        info = self.maps["bss"]
        types = {entry["id"]: entry
                 for entry in bpftool("btf", "dump", "id", info["btf_id"])["types"]}
        variable, = (variable for section in types.values() if section["name"] == ".bss"
                     for variable in section["vars"] if types[variable["type_id"]]["name"] == name)
        element = types[types[types[variable["type_id"]]["type_id"]]["type_id"]]
        offsets = {member["name"]: member["bits_offset"] // 8 for member in element["members"]}
        starts = range(variable["offset"], variable["offset"] + variable["size"], element["size"])
        with self.opened("bss") as descriptor, mmap.mmap(descriptor, starts.stop) as memory, \
                memoryview(memory).cast("Q") as words:
            if having:
                starts = [start for start in starts if words[(start + offsets[having]) // 8]]
            for field, addition in additions.items():
                for start in starts:
                    words[(start + offsets[field]) // 8] += addition
        return len(starts)

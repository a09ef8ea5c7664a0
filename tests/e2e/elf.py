"""Rewrites the sections of a 64-bit ELF file, which still runs: the loader ignores them."""
import dataclasses
import struct

HEADER = struct.Struct("<IIQQQQIIQQ")
PROGBITS, SYMTAB, STRTAB, NOTE = 1, 2, 3, 7
COMPRESSED = 0x800
# In the file's header.
SECTIONS_AT, COUNT_AT, NAMES_AT = 40, 60, 62


@dataclasses.dataclass
class Section:
    name: str
    type: int = PROGBITS
    flags: int = 0
    address: int = 0
    offset: int = 0
    size: int = 0
    link: int = 0
    info: int = 0
    alignment: int = 1
    entry_size: int = 0


class Elf:
    def __init__(self, path):
        self.bytes = bytearray(path.read_bytes())
        [start] = struct.unpack_from("<Q", self.bytes, SECTIONS_AT)
        count, self.names = struct.unpack_from("<HH", self.bytes, COUNT_AT)
        rows = list(HEADER.iter_unpack(self.bytes[start:start + count * HEADER.size]))
        names = self.bytes[rows[self.names][4]:]
        self.sections = [Section(names[name:names.index(0, name)].decode(), *rest)
                         for name, *rest in rows]
        self.claimed_count = None

    def __getitem__(self, name):
        return next(section for section in self.sections if section.name == name)

    def contents(self, name):
        return bytes(self.bytes[self[name].offset:][:self[name].size])

    def append(self, data):
        self.bytes += bytes(-len(self.bytes) % 8)
        self.bytes += data
        return len(self.bytes) - len(data)

    def put(self, name, data, **fields):
        """Adds a section, or replaces its contents."""
        if all(section.name != name for section in self.sections):
            self.sections.append(Section(name))
        vars(self[name]).update(offset=self.append(data), size=len(data), **fields)

    def hide(self, prefix):
        for section in self.sections:
            if section.name.startswith(prefix):
                section.name = ".hidden"

    def save(self, path):
        """Whatever the sections claim beyond the data is a hole, which takes no room."""
        names = "".join(f"{name}\0" for name in dict.fromkeys(s.name for s in self.sections))
        self.put(self.sections[self.names].name, names.encode())
        self.sections[0].size = self.claimed_count or 0
        start = self.append(b"".join(
            HEADER.pack(f"\0{names}".index(f"\0{name}\0"), *rest)
            for name, *rest in (vars(section).values() for section in self.sections)))
        struct.pack_into("<Q", self.bytes, SECTIONS_AT, start)
        struct.pack_into("<H", self.bytes, COUNT_AT,
                         0 if self.claimed_count else len(self.sections))
        with path.open("wb") as file:
            file.write(self.bytes)
            file.truncate(max(len(self.bytes), start + (self.claimed_count or 0) * HEADER.size,
                              *(section.offset + section.size for section in self.sections)))
        path.chmod(0o755)
        return path

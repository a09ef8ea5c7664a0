"""Changes one field of a protobuf message, and keeps it well-formed. A fuzzer rarely manages to."""
import struct

INTEGERS = [0, 1, 2, 3, 8, 63, 64, 65, 2**31 - 1, 2**32 - 1, 2**57, 2**63 - 1, 2**64 - 1]
REALS = [0, -1, 1e-300, 0.5, 5, 1e6, 1e300, float("inf"), float("nan")]
VARINT, DOUBLE, NESTED = 0, 1, 2


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def read_varint(data, at):
    end = next(index for index in range(at, len(data)) if data[index] < 128) + 1
    return sum((byte & 127) << 7 * index for index, byte in enumerate(data[at:end])), end


def parse(data):
    """A list of [tag, value], where a value that parses is such a list. None for other bytes."""
    fields, at = [], 0
    try:
        while at < len(data):
            tag, at = read_varint(data, at)
            if tag & 7 not in (VARINT, DOUBLE, NESTED) or not 0 < tag >> 3 < 20:
                return None
            value, at = (8, at) if tag & 7 == DOUBLE else read_varint(data, at)
            if tag & 7 != VARINT:
                value, at = data[at:at + value], at + value
            fields.append([tag, parse(value) or value if tag & 7 == NESTED else value])
    except StopIteration:
        return None
    return fields if at == len(data) else None


def encode(fields):
    parts = []
    for tag, value in fields:
        value = encode(value) if isinstance(value, list) else value
        parts += [varint(tag), varint(value) if tag & 7 == VARINT else
                  value if tag & 7 == DOUBLE else varint(len(value)) + value]
    return b"".join(parts)


def places(fields, path=()):
    for field in fields:
        yield (*path, field[0]), fields, field
        if isinstance(field[1], list):
            yield from places(field[1], (*path, field[0]))


def mutate(messages, choice):
    """Changes, drops or doubles one kind of field: once, or wherever it is."""
    trees = [parse(message) for message in messages]
    by_path = {}
    for path, parent, field in (place for tree in trees for place in places(tree)):
        by_path.setdefault(path, []).append((parent, field))
    found = by_path[choice.choice(sorted(by_path))]
    action = choice.choice(["drop", "double", "change", "change"])
    values = {VARINT: choice.choice(INTEGERS), DOUBLE: struct.pack("<d", choice.choice(REALS)),
              NESTED: b""}
    for parent, field in found if choice.random() < 0.6 else [choice.choice(found)]:
        if action == "drop":
            parent.remove(field)
        elif action == "double":
            parent.append(field)
        else:
            field[1] = values[field[0] & 7]
    return [encode(tree) for tree in trees]

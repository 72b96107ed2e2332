"""Edits a table's metadata as a hostile writer would, who leaves no checksum to trip over."""

import struct

SEAL = 2001


def varint(number):
    out = bytearray()
    while number >= 0x80:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*out, number])


def read_varint(content, at):
    number = shift = 0
    while content[at] & 0x80:
        number |= (content[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
    return number | content[at] << shift, at + 1


def parse(message):
    """The fields as [number, integer or bytes]."""
    fields, at = [], 0
    while at < len(message):
        tag, at = read_varint(message, at)
        value, at = read_varint(message, at)
        if tag & 7 == 2:
            value, at = message[at : at + value], at + value
        fields.append([tag >> 3, value])
    return fields


def serialize(*fields):
    return b"".join(
        varint(number << 3) + varint(value)
        if isinstance(value, int)
        else varint(number << 3 | 2) + varint(len(value)) + value
        for number, value in fields
    )


def get(message, number):
    return next((value for found, value in parse(message) if found == number), b"")


def put(message, path, value):
    """Sets the field that these numbers lead to, following the first of each."""
    fields = parse(message)
    field = next((field for field in fields if field[0] == path[0]), None)
    if field is None:
        fields.append(field := [path[0], b""])
    field[1] = put(field[1], path[1:], value) if path[1:] else value
    return serialize(*fields)


def manifests(table):
    """The latest first."""
    return sorted((table / "_versions").glob("*.manifest"))


def position_of(content):
    return struct.unpack("<Q", content[-16:-8])[0]


def message_of(path):
    content = path.read_bytes()
    fields = parse(content[position_of(content) + 4 : -16])
    return serialize(*(field for field in fields if field[0] != SEAL))


def edit_manifest(path, change, *, before=b""):
    """`before` goes first in the file, where sections lie."""
    content, message = path.read_bytes(), change(message_of(path))
    before = before or content[: position_of(content)]
    footer = struct.pack("<Q", len(before)) + content[-8:]
    path.write_bytes(before + struct.pack("<I", len(message)) + message + footer)


def set_in_manifest(table, path, value):
    edit_manifest(manifests(table)[0], lambda message: put(message, path, value))


def flat(bits):
    return serialize([1, serialize([1, bits])])


def zstd(codec):
    return serialize([10, serialize([1, serialize([1, 2])], [3, codec])])


def run_length(bits, length_bits):
    return serialize([8, serialize([1, flat(bits)], [2, flat(length_bits)])])


def replace_column(table, column, layout, buffers, rows=1):
    """Makes one page of a column of the table's only data file."""
    (path,) = (table / "data").iterdir()
    content = bytearray(path.read_bytes())
    _, table_start, globals_start, _, count = struct.unpack("<QQQII", content[-40:-8])
    places = struct.iter_unpack("<QQ", content[table_start : table_start + 16 * count])
    columns = [bytes(content[start : start + size]) for start, size in places]
    schema_place, version = content[globals_start : globals_start + 16], content[-8:]

    def append(parts):
        found = []
        for part in parts:
            content.extend(bytes(64 - len(content) % 64))
            found.append((len(content), len(part)))
            content.extend(part)
        return found

    starts, sizes = zip(*append(buffers), strict=True)
    page = serialize(
        [1, b"".join(map(varint, starts))], [2, b"".join(map(varint, sizes))], [3, rows]
    )
    columns[column] = serialize([2, put(page, [4, 2, 1, 2], layout)])
    places = append(columns)
    table_start = len(content)
    content += b"".join(struct.pack("<QQ", *place) for place in places) + schema_place
    content += (
        struct.pack("<QQQII", places[0][0], table_start, len(content) - 16, 1, count) + version
    )
    path.unlink()
    path.with_name("forged.lance").write_bytes(content)
    set_in_manifest(table, [2, 2, 1], b"forged.lance")
    set_in_manifest(table, [2, 2, 6], len(content))

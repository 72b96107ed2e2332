"""Seeded columns in the nd-arrow layout, with the patterns that steer the choice of encoding."""

import decimal

import numpy as np
import pyarrow as pa

NUMBERS = [
    *(pa.from_numpy_dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)),
    pa.float16(),
    pa.float32(),
    pa.float64(),
]
TIMES = [
    pa.timestamp("ns"),
    pa.timestamp("us", "Europe/Oslo"),
    pa.duration("ms"),
    pa.date32(),
    pa.time64("us"),
]
TEXTS = [pa.string(), pa.large_string(), pa.binary(), pa.large_binary()]
OTHERS = [pa.bool_(), pa.binary(3), pa.binary(40), pa.decimal128(12, 2)]
NESTED = [pa.list_(pa.int16()), pa.struct([("a", pa.float32()), ("b", pa.list_(pa.string()))])]
VALUE_TYPES = NUMBERS + TIMES + TEXTS + OTHERS + NESTED

PATTERNS = ["constant", "runs", "few", "many", "small", "noise"]


def _codes(rng, count, pattern):
    if pattern == "constant":
        return np.full(count, 7)
    if pattern == "runs":
        return np.repeat(rng.integers(0, 100, count // 50 + 1), 50)[:count]
    limit = {"few": 9, "many": 3000, "small": 100, "noise": 2**62}[pattern]
    return rng.integers(0, limit, count)


def _mask(rng, count):
    share = rng.choice([0, 0, 0, 0.01, 0.5, 1])
    return rng.random(count) < share


def values(rng, kind, count, pattern, nulls=True):
    mask = _mask(rng, count) if nulls else np.zeros(count, bool)
    if pa.types.is_list(kind):
        lengths = rng.integers(0, 4, count) * ~mask
        items = values(rng, kind.value_type, int(lengths.sum()), pattern)
        return pa.ListArray.from_arrays(offsets(lengths), items, mask=pa.array(mask))
    if pa.types.is_struct(kind):
        members = [values(rng, field.type, count, pattern) for field in kind]
        return pa.StructArray.from_arrays(members, fields=list(kind), mask=pa.array(mask))
    codes = _codes(rng, count, pattern)
    if kind in TEXTS:
        repeats = int(rng.choice([1, 1, 1, 40, 9000])) if count < 300 else 1
        texts = [f"é{code:x}" * repeats if code % 11 else "" for code in codes]
        return pa.array(texts, pa.string(), mask=mask).cast(kind)
    if pa.types.is_fixed_size_binary(kind):
        width = kind.byte_width
        return pa.array([(b"%d" % code * width)[:width] for code in codes], kind, mask=mask)
    if pa.types.is_decimal(kind):
        return pa.array([decimal.Decimal(int(code % 10**9)) / 100 for code in codes], kind, mask)
    if pa.types.is_boolean(kind):
        return pa.array(codes % 2 == 0, mask=mask)
    if pa.types.is_floating(kind):
        numbers = rng.normal(size=count) if pattern == "noise" else codes * 0.01 - 3
        return pa.array(numbers.astype(kind.to_pandas_dtype()), mask=mask)
    if kind in TIMES:
        return pa.array((codes % 10**6).astype(f"i{kind.byte_width}"), mask=mask).view(kind)
    return pa.array(codes.astype(kind.to_pandas_dtype()), mask=mask)


def offsets(lengths):
    return pa.array(np.concatenate([[0], np.cumsum(lengths)]), pa.int32())


def variable_field(name, kind, leaf_metadata=None, metadata=None):
    def leaf(leaf_name, leaf_type, nullable=True):
        if pa.types.is_list(leaf_type):
            return pa.field(leaf_name, pa.list_(leaf("item", leaf_type.value_type)), nullable)
        if pa.types.is_struct(leaf_type):
            return pa.field(leaf_name, pa.struct([leaf(f.name, f.type) for f in leaf_type]))
        return pa.field(leaf_name, leaf_type, nullable, leaf_metadata)

    attrs = [leaf("units", pa.string()), leaf("scale", kind), leaf("flags", pa.list_(pa.int8()))]
    children = [
        pa.field("values", pa.list_(leaf("item", kind)), False),
        pa.field("dim_names", pa.list_(leaf("item", pa.string(), False)), False),
        pa.field("dim_sizes", pa.list_(leaf("item", pa.uint32(), False)), False),
        pa.field("attrs", pa.struct(attrs), False),
    ]
    extension = {"ARROW:extension:name": "nd_arrow.array", "ARROW:extension:metadata": "{}"}
    return pa.field(name, pa.struct(children), True, extension | (metadata or {}))


OPTIONS = {
    "default": {},
    "none": {"compression": "none"},
    "lz4": {"compression": "lz4", "bss": "on"},
    "zstd": {"compression": "zstd", "compression-level": "5", "bss": "off"},
    "runs": {"rle-threshold": "1.0"},
    "fullzip": {"structural-encoding": "fullzip"},
}


def make_schema(rng, options, count):
    keys = {f"lance-encoding:{key}": value for key, value in OPTIONS[options].items()}
    on_column = {key: value for key, value in keys.items() if "structural" in key}
    kinds = [VALUE_TYPES[i] for i in rng.permutation(len(VALUE_TYPES))[:count]]
    if on_column:
        kinds = [kind for kind in kinds if kind != pa.bool_()]  # Lance cannot zip bits.
    return pa.schema(variable_field(f"v{i}", kind, keys, on_column) for i, kind in enumerate(kinds))


# Rows, the most values in one, and the share of rows that lack the variable.
SHAPES = [
    (1, 5, 0),
    (7, 3, 0.3),
    (300, 200, 0),
    (900, 30, 0.5),
    (3, 50000, 0.3),
    (30000, 2, 0.9999),
]


def variable(rng, field, rows, longest, absent_share):
    absent = rng.random(rows) < absent_share
    lengths = rng.integers(0, longest + 1, rows) * ~absent
    pattern = rng.choice(PATTERNS)
    list_of = {child.name: child.type for child in field.type}
    items = values(rng, list_of["values"].value_type, int(lengths.sum()), pattern)
    ranks = offsets(~absent)
    attrs = [values(rng, child.type, rows, rng.choice(PATTERNS)) for child in list_of["attrs"]]
    children = [
        pa.ListArray.from_arrays(offsets(lengths), items),
        pa.ListArray.from_arrays(ranks, pa.array([field.name] * int((~absent).sum()), pa.string())),
        pa.ListArray.from_arrays(ranks, pa.array(lengths[~absent], pa.uint32())),
        pa.StructArray.from_arrays(attrs, fields=list(list_of["attrs"])),
    ]
    children = [child.cast(kind) for child, kind in zip(children, list_of.values(), strict=True)]
    return pa.StructArray.from_arrays(children, fields=list(field.type), mask=pa.array(absent))


def assert_same_table(actual, expected):
    assert actual.column_names == expected.column_names
    assert actual.num_rows == expected.num_rows
    for name in expected.column_names:
        if not actual[name].equals(expected[name]):
            raise AssertionError(f"column {name} differs")

"""Past each limit of docs/limits.md, a real process that has little memory and time says so."""

import struct
import subprocess
import sys
import textwrap

import lance
import numpy as np
import pyarrow as pa
import pytest

import forge
import lance_nd
from forge import flat, run_length, serialize, zstd
from programs import BIN
from random_columns import variable_field
from tables import make_table

MEMORY, CPU_SECONDS = 2 << 30, 60

VALUES, DIM_SIZES = 0, 2
# Of the values of a variable, innermost first: all valid.
LAYERS = bytes([1, 2, 1])


def capped(*command, **options):
    caps = f"ulimit -d {MEMORY >> 10} && ulimit -t {CPU_SECONDS}"
    # Each thread's stack counts against the cap.
    shell = ["sh", "-c", f'{caps} && OMP_NUM_THREADS=2 exec "$@"', "sh", *command]
    return subprocess.run(
        shell, capture_output=True, text=True, check=False, timeout=600, **options
    )


def refusal(*arguments):
    result = capped(BIN / "lance-nd", *arguments)
    assert result.returncode == 1, result.stderr
    return result.stderr + result.stdout


def python(tmp_path, script):
    """What the script prints. `attempt` writes a row and prints the outcome."""
    prelude = """
        import lance_nd, numpy as np, pyarrow as pa
        from lance_nd import _native

        def variable(name="v", values=pa.array([1]), shape=(), attrs={}, dims=None):
            dims = dims or [f"d{i}" for i in range(len(shape))]
            return _native.Variable(name, dims, shape, values, attrs, False)

        def attempt(*variables, attrs={}):
            with lance_nd.create("t", mode="overwrite") as writer:
                try:
                    writer.write(lance_nd.NdRecordBatch(_native.Row(attrs, variables, "")))
                except lance_nd.InvalidArgumentError as error:
                    writer.abort()
                    return print(str(error)[-200:])
            (row,) = lance_nd.open("t").scan()
            assert row.keys() == [one.name for one in variables] and list(row.attrs) == list(attrs)
            assert lance_nd.verify("t")["ok"]
            print("stored")
    """
    code = textwrap.dedent(prelude) + textwrap.dedent(script)
    result = capped(sys.executable, "-c", code, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


def test_a_writer_stores_up_to_each_limit_and_refuses_beyond(tmp_path):
    outcomes = python(
        tmp_path,
        """
        def nested(depth):
            values = pa.array([1])
            for _ in range(depth - 1):
                values = pa.ListArray.from_arrays([0, 1], values)
            return values

        for more in (0, 1):
            attempt(variable(shape=[1] * (64 + more)))
            attempt(variable(values=nested(30 + more)))
            attempt(variable(attrs={"a": nested(30 + more)}))
            attempt(variable("n" * (32768 + more)))
            attempt(variable(shape=[1], dims=["n" * (32768 + more)]))
            attempt(attrs={"n" * (32768 + more): 1})
            attempt(variable(values=pa.array([], "i1"), shape=[2**32 - 1 + more] * 63 + [0]))
            attempt(variable(shape=[2**31] * 40 if more else []))
        attempt(*(variable(f"v{i}") for i in range(300_000)))
        """,
    )
    assert outcomes[:8] == ["stored"] * 8
    expected = [
        "variable 'v': it has 65 dimensions, and the limit is 64",
        "variable 'v': its type nests more than 30 deep",
        "attribute 'a': its type nests more than 30 deep",
        "a variable ('nnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnn...') has 32769 bytes",
        "has 32769 bytes, and the limit is 32768",
        "has 32769 bytes, and the limit is 32768",
        "'d0' has the size 4294967296, and sizes go from 0 to 4294967295",
        "one row holds at most 2147483647 values",
        "300000 variables and all its attributes need 2100000 fields or more, and the limit is",
    ]
    for part, outcome in zip(expected, outcomes[8:], strict=True):
        assert part in outcome


def test_very_wide_rows_are_within_the_limits(tmp_path):
    script = """
        attempt(*(variable(f"v{i}", pa.array([1, 2]), [2], dims=[f"d{i}"]) for i in range(12_000)))
        attempt(attrs={f"a{i}": i for i in range(100_000)})
    """
    assert python(tmp_path, script) == ["stored"] * 2


@pytest.fixture
def table(tmp_path):
    """One row, whose variable has five floats."""
    return make_table(tmp_path, [1], "--no-stats")


def field(name, number, parent, kind):
    return [1, serialize([2, name], [3, number], [4, parent % 2**64], [5, kind])]


def add_fields(table, fields):
    forge.edit_manifest(forge.manifests(table)[0], lambda message: message + fields)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (2**60, "fragment 0 has 1152921504606846976 rows, and the limit is 16777216"),
        (2**24 + 1, "fragment 0 has 16777217 rows, and the limit is 16777216"),
        (2**24, "has 1 rows, not 16777216"),
    ],
)
def test_a_fragment_that_declares_too_many_rows(table, rows, message):
    forge.set_in_manifest(table, [2, 4], rows)
    assert message in refusal("scan", table)
    assert message in refusal("verify", table)
    assert message in refusal("delete", table, "__global_attrs__.id = 0")


def test_a_schema_that_is_too_deep(table):
    chain = (field(b"s", 1000 + n, 999 + n if n else -1, b"struct") for n in range(50_000))
    add_fields(table, serialize(*chain))
    assert "field 's' lies more than 32 levels deep" in refusal("scan", table)


def test_a_schema_with_too_many_fields(table):
    add_fields(table, serialize([1, b""]) * 2_000_000)
    assert "fields, and the limit is 2000000" in refusal("scan", table)


def test_a_field_id_that_leaves_no_room_for_more(table):
    add_fields(table, serialize(field(b"__stats__x", 2**31 - 1, -1, b"int8")))
    assert "has the id 2147483647, and the limit is 1073741824" in refusal("scan", table)


def test_a_manifest_over_2_gib(table):
    path = forge.manifests(table)[0]
    content = path.read_bytes()
    with path.open("wb") as sparse:
        sparse.seek(3 << 30)
        sparse.write(content)
    assert "has 3.0 GiB, and such a file has at most 2 GiB" in refusal("scan", table)


def constant_page(value, levels):
    """One row of so many equal values, in about a hundred bytes."""
    layout = serialize([5, LAYERS], [6, value], [7, run_length(16, 64)], [9, levels])
    return serialize([2, layout]), [struct.pack("<QHHQQ", 4, 1, 0, 1, levels - 1), b""]


def mini_block_page(values_codec, values, *, extra=(), dictionary=()):
    """One row of five values, in one chunk."""
    chunk = struct.pack("<HHI5H6x", 5, 10, len(values), 1, 0, 0, 0, 0) + values
    chunk += bytes(-len(chunk) % 8)
    layout = serialize([1, flat(16)], [3, values_codec], [6, LAYERS], [9, 5], [10, 1], *extra)
    return serialize([1, layout]), [
        struct.pack("<I", (len(chunk) // 8 - 1) << 4),
        chunk,
        *dictionary,
    ]


def zstd_of_zeros(size):
    """A real bomb: each block of four bytes stands for 128 KiB."""
    blocks = [(1 << 20 | 2).to_bytes(3, "little") + b"\0"] * (size >> 17)
    blocks[-1] = (1 << 20 | 3).to_bytes(3, "little") + b"\0"
    return struct.pack("<QIBB", size, 0xFD2FB528, 0, 0x38) + b"".join(blocks)


ONE = struct.pack("<f", 1)


@pytest.mark.parametrize(
    "page", [constant_page(ONE, 5), mini_block_page(flat(32), ONE * 5)], ids=["constant", "chunk"]
)
def test_forged_pages_that_tell_the_truth_are_read(table, page):
    forge.replace_column(table, VALUES, *page)
    assert lance_nd.open(table).read("temp").tolist() == [[1] * 5]


BOMBS = {
    "a terabyte": (
        constant_page(ONE, 2**38),
        "a page of 1 row declares 274877906944 values, and a row holds at most 2147483647",
    ),
    "more than memory": (
        constant_page(ONE, 2**31 - 1),
        "GiB are needed at once, and this process can have 2.0 GiB",
    ),
    "zstd": (
        mini_block_page(zstd(flat(32)), zstd_of_zeros(1 << 30)),
        "a compressed buffer claims 1073741824 bytes, and can hold at most",
    ),
    "dictionary": (
        mini_block_page(
            flat(8),
            bytes(5),
            extra=([4, run_length(32, 64)], [5, 2**28]),
            dictionary=[struct.pack("<QfQ", 4, 1, 2**28)],
        ),
        "a dictionary claims 268435456 entries",
    ),
}


@pytest.mark.parametrize("bomb", BOMBS)
def test_a_small_page_that_declares_a_huge_one(table, bomb):
    page, message = BOMBS[bomb]
    forge.replace_column(table, VALUES, *page)
    for command in (["scan", "--values"], ["query", "--select", "temp"], ["verify"]):
        answer = refusal(command[0], table, *command[1:])
        assert message in answer
        assert "forged.lance" in answer


@pytest.mark.parametrize(
    ("size", "rank", "message"),
    [
        (2**32 - 1, 5, "and one holds at most 2147483647 values"),
        (2**16, 4, "has the shape (65536, 65536, 65536, 65536)"),
        (1, 10**6, "a cell has more than 64 dimensions"),
    ],
)
def test_a_shape_that_cannot_be(table, size, rank, message):
    forge.replace_column(table, DIM_SIZES, *constant_page(struct.pack("<I", size), rank))
    assert message in refusal("scan", table)
    script = f"""
        try:
            lance_nd.open({str(table)!r}).read("temp")
        except lance_nd.LanceNdError as error:
            print(error)
    """
    assert message in python(table.parent, script)[0]


def test_a_slice_never_takes_values_from_the_next_row(tmp_path):
    field = variable_field("v", pa.int32())
    cells = [
        {"values": [n] * 4, "dim_names": ["x"], "dim_sizes": [size], "attrs": {}}
        for n, size in enumerate([6, 4])
    ]
    schema = pa.schema([field], {"lance_nd:format": "1"})
    lance.write_dataset(pa.table([cells], schema), tmp_path / "t", data_storage_version="2.2")
    with pytest.raises(lance_nd.CorruptError, match="cut short"):
        lance_nd.open(tmp_path / "t").read("v", 5, filter="v.dim_sizes[1] = 6")


def every_row_bitmap():
    """All 2^32 rows, in 65,536 containers of one run each."""
    count = 1 << 16
    header = struct.pack("<HH", 12347, count - 1) + b"\xff" * (count // 8)
    keys = np.column_stack([np.arange(count), np.full(count, 0xFFFF)]).astype("<u2").tobytes()
    return header + keys + bytes(4 * count) + struct.pack("<HHH", 1, 0, 0xFFFF) * count


def arrow_file_that_claims_a_terabyte():
    rows = pa.table({"row_id": np.zeros(1000, "u4")})
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(
        sink, rows.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")
    ) as file:
        file.write_table(rows)
    magic = struct.pack("<I", 0xFD2FB528)
    return bytes(sink.getvalue()).replace(
        struct.pack("<Q", 4000) + magic, struct.pack("<Q", 2**40) + magic
    )


@pytest.mark.parametrize(
    ("ending", "make"), [("bin", every_row_bitmap), ("arrow", arrow_file_that_claims_a_terabyte)]
)
def test_a_deletion_file_that_declares_too_much(table, ending, make):
    (table / "_deletions").mkdir()
    (table / "_deletions" / f"0-1-7.{ending}").write_bytes(make())
    forge.set_in_manifest(
        table, [2, 3], serialize([1, int(ending == "bin")], [2, 1], [3, 7], [4, 1])
    )
    cause = "entries than the 1 that are possible" if ending == "bin" else "rows than its fragment"
    assert f"0-1-7.{ending}: it has more {cause}" in refusal("scan", table)


def test_long_rows_of_nulls_are_read_a_few_at_a_time(tmp_path):
    script = """
        nulls = variable(values=pa.nulls(4_000_000, pa.int64()), shape=[4_000_000])
        with lance_nd.create("t") as writer:
            writer.write([lance_nd.NdRecordBatch(_native.Row({}, [nulls], ""))] * 80)
        print(sum(row["v"].values.null_count for row in lance_nd.open("t").scan()))
    """
    assert python(tmp_path, script) == [str(80 * 4_000_000)]

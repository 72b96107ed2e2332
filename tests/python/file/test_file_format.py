"""Every encoding that we write, read by pylance; every one that pylance writes, read by us."""

import os

import lance
import lance.file
import numpy as np
import pyarrow as pa
import pytest

from programs import succeed
from random_columns import OPTIONS, SHAPES, VALUE_TYPES, assert_same_table, make_schema, variable

SEEDS = range(int(os.environ.get("LANCE_ND_SEEDS", "1")))


def make_batch(rng, schema, shape):
    return pa.record_batch([variable(rng, field, *shape) for field in schema], schema=schema)


def read_with_ours(table, tmp_path):
    succeed("read", table, tmp_path / "read.arrow", program="table_driver")
    return pa.ipc.open_file(tmp_path / "read.arrow").read_all()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("version", ["2.2", "2.1"])
@pytest.mark.parametrize("options", OPTIONS)
def test_pylance_reads_what_we_write(tmp_path, options, version, seed):
    rng = np.random.default_rng([seed, list(OPTIONS).index(options), version == "2.2"])
    everything = options == "default" and version == "2.2"
    schema = make_schema(rng, options, len(VALUE_TYPES) if everything else 6)
    batches = [make_batch(rng, schema, SHAPES[i]) for i in rng.permutation(len(SHAPES))]
    expected = pa.Table.from_batches(batches)
    with pa.ipc.new_file(tmp_path / "in.arrow", schema) as source:
        source.write_table(expected)
    succeed("write", tmp_path / "in.arrow", tmp_path / "t", version, program="table_driver")

    assert_same_table(read_with_ours(tmp_path / "t", tmp_path), expected)
    dataset = lance.dataset(tmp_path / "t")
    dataset.validate()
    assert_same_table(dataset.to_table(), expected)
    rows = [*np.unique(rng.integers(0, 1300, 20)).tolist(), expected.num_rows - 1]
    assert_same_table(dataset.take(rows), expected.take(rows))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("version", ["2.2", "2.1"])
@pytest.mark.parametrize("options", OPTIONS)
def test_we_read_what_pylance_writes(tmp_path, options, version, seed):
    rng = np.random.default_rng([seed, list(OPTIONS).index(options), version == "2.2", 1])
    schema = make_schema(rng, options, len(VALUE_TYPES) if options == "default" else 8)
    batches = [make_batch(rng, schema, shape) for shape in SHAPES]
    for batch in batches:
        lance.write_dataset(batch, tmp_path / "t", mode="append", data_storage_version=version)
    assert_same_table(read_with_ours(tmp_path / "t", tmp_path), pa.Table.from_batches(batches))


@pytest.mark.parametrize(
    ("options", "used", "unused"),
    [
        ("default", ["InlineBitpacking"], ["FullZip"]),
        ("none", ["Flat"], ["Bitpacking", "General", "dictionary: Some"]),
        ("lz4", ["Lz4", "ByteStreamSplit"], ["Zstd"]),
        ("zstd", ["Zstd"], ["Lz4", "ByteStreamSplit"]),
        ("fullzip", ["FullZipLayout"], ["MiniBlockLayout"]),
    ],
)
def test_encoding_options_are_honoured(tmp_path, options, used, unused):
    keys = {f"lance-encoding:{key}": value for key, value in OPTIONS[options].items()}
    values = np.random.default_rng(0).integers(0, 2**20, 100_000, "u4")
    schema = pa.schema([pa.field("v", pa.list_(pa.uint32()), metadata=keys)])
    with pa.ipc.new_file(tmp_path / "in.arrow", schema) as source:
        source.write_table(pa.table([[values]], schema))
    succeed("write", tmp_path / "in.arrow", tmp_path / "t", "2.2", program="table_driver")
    (data_file,) = (tmp_path / "t" / "data").iterdir()
    (page,) = lance.file.LanceFileReader(str(data_file)).metadata().columns[0].pages
    assert [word for word in used + unused if word in page.encoding] == used


def write_with_ours(table, tmp_path, version="2.2"):
    """Returns the size of the data file and its columns, once both readers have agreed."""
    with pa.ipc.new_file(tmp_path / "in.arrow", table.schema) as source:
        source.write_table(table)
    succeed("write", tmp_path / "in.arrow", tmp_path / "t", version, program="table_driver")
    assert_same_table(read_with_ours(tmp_path / "t", tmp_path), table)
    assert_same_table(lance.dataset(tmp_path / "t").to_table(), table)
    (data_file,) = (tmp_path / "t" / "data").iterdir()
    return data_file.stat().st_size, lance.file.LanceFileReader(str(data_file)).metadata().columns


def smooth_field(dtype, count=300_000):
    noise = np.random.default_rng(0).standard_normal(count) / 10
    return (10 * np.sin(np.arange(count) / 300) + noise).astype(dtype)


def rows_of(values, count):
    return pa.ListArray.from_arrays(np.linspace(0, len(values), count + 1).astype("i4"), values)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    "strays", [[], [np.nan, -0.0], [np.nan, -np.nan], [np.inf], [-9999], [1.0001], [1e-40]], ids=str
)
def test_rounded_floats_keep_every_bit_in_a_dictionary(tmp_path, dtype, strays):
    values = smooth_field(dtype).round(2)
    values[len(values) - len(strays) :] = strays
    bits = values.view(dtype.replace("f", "u"))  # Pages know only widths, and NaN equals nothing.
    size, _ = write_with_ours(pa.table({"v": rows_of(bits, 1)}), tmp_path)
    assert size < 1.7 * len(values)


@pytest.mark.parametrize("version", ["2.2", "2.1"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_noise_in_unrounded_floats_is_stored_as_it_is(tmp_path, dtype, version):
    values = 15 + smooth_field(dtype)
    size, _ = write_with_ours(pa.table({"v": rows_of(values, 300)}), tmp_path, version)
    assert size < 0.9 * values.nbytes
    (data_file,) = (tmp_path / "t" / "data").iterdir()
    assert values.view("u1")[:: values.itemsize][:256].tobytes() in data_file.read_bytes()


@pytest.mark.parametrize(("offset", "codec"), [(290, "Lz4"), (15, "Zstd")])
def test_a_long_row_of_unrounded_floats_gets_lz4_unless_zstd_gains_much(tmp_path, offset, codec):
    values = offset + smooth_field("f4")
    _, (column,) = write_with_ours(pa.table({"v": rows_of(values, 1)}), tmp_path)
    assert codec in column.pages[0].encoding


def test_profiles_get_a_dictionary_with_split_indices(tmp_path):
    steps = np.random.default_rng(0).uniform(0, 0.1, (400, 400))
    values = (25 - steps.cumsum(axis=1)).round(3).astype("f4").ravel()
    size, (column,) = write_with_ours(pa.table({"v": rows_of(values, 400)}), tmp_path)
    assert "ByteStreamSplit" in column.pages[0].encoding
    assert "dictionary: Some" in column.pages[0].encoding
    assert size < 1.7 * len(values)


@pytest.mark.parametrize("version", ["2.2", "2.1"])
def test_rare_scalars_take_little_room_and_equal_columns_share_it(tmp_path, version):
    rng = np.random.default_rng(0)
    absent, numbers = rng.random(40_000) > 0.005, rng.standard_normal(40_000)
    rare = pa.array(numbers, mask=absent)
    table = pa.table({"min": rare, "max": rare, "text": rare.cast(pa.string())})
    size, columns = write_with_ours(table, tmp_path, version)
    places = [[buffer.position for buffer in column.pages[0].buffers] for column in columns]
    assert places[0] == places[1] != places[2]
    assert size < 20_000


def test_argo_takes_a_twelfth_of_its_files(shared_data, tmp_path):
    def size_of(folder):
        return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())

    succeed("create", shared_data / "argo", tmp_path / "t")
    assert 12 * size_of(tmp_path / "t") < size_of(shared_data / "argo")

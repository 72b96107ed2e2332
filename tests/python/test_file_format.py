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

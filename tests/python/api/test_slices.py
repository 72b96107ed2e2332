"""`Table.read` and lazy indexing give what NumPy gives, and read little."""

import os
from pathlib import Path

import hypothesis.extra.numpy as arrays
import hypothesis.strategies as st
import numpy as np
import pytest
import xarray as xr
from api_support import open_rows, profile, write
from hypothesis import given, settings

import lance_nd

SHAPE = (7, 40, 30)
NUMBERS = np.random.default_rng(0).random((3, *SHAPE))
VALUES = {
    "floats": NUMBERS.astype("f4"),
    "flags": NUMBERS > 0.5,
    "text": (NUMBERS * 1000).astype("i2").astype("U3"),
    "times": np.where(NUMBERS > 0.9, np.datetime64("NaT", "s"), (NUMBERS * 1e9).astype("M8[s]")),
}
NAMES = st.sampled_from(sorted(VALUES))
examples = settings(derandomize=True, deadline=None, max_examples=150, database=None)


def rows():
    return [
        xr.Dataset({name: (("z", "y", "x"), values[row]) for name, values in VALUES.items()})
        for row in range(3)
    ]


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    first, *others = rows()
    return write(tmp_path_factory.mktemp("slices") / "t", first, others, target_fragment_bytes=1)


@pytest.fixture(scope="module")
def cube(tmp_path_factory):
    """Each dataset is cut into uneven chunks, so a slice crosses rows on three axes."""
    with lance_nd.create(tmp_path_factory.mktemp("cube") / "t") as writer:
        writer.write([row.chunk(z=3, x=(1, 20, 9)) for row in rows()], chunks=["x", "z"])
    return open_rows(writer.table, concat_dim="row", cache=False)


@examples
@given(NAMES, arrays.basic_indices(SHAPE, allow_newaxis=True))
def test_read_equals_numpy(table, name, index):
    expected = np.stack([values[index] for values in VALUES[name]], dtype=VALUES[name].dtype)
    np.testing.assert_array_equal(table.read(name, index), expected, strict=True)


def indexers(size):
    position = st.integers(-size, size - 1)
    return st.slices(size) | position | st.lists(position, min_size=1, max_size=6)


@examples
@given(NAMES, st.tuples(*map(indexers, (3, *SHAPE))))
def test_lazy_indexing_equals_numpy(cube, name, key):
    expected = xr.Variable(cube[name].dims, VALUES[name])[key].values
    np.testing.assert_array_equal(cube[name].variable[key].values, expected, strict=True)


def test_many_scattered_positions(tmp_path):
    values = np.arange(20_000.0)
    positions = np.random.default_rng(0).integers(0, len(values), 3000)
    lazy = open_rows(write(tmp_path / "t", xr.Dataset({"v": ("n", values)})))
    np.testing.assert_array_equal(lazy["v"][positions], values[positions])


def test_rows_of_different_shapes(tmp_path):
    written = profile("a", (1, 2)), profile("b", (3, 4, 5)), profile("c", (6, 7))
    table = write(tmp_path / "t", *written, xr.Dataset(attrs={"id": "d"}))
    present = "temp IS NOT NULL"
    assert table.read("temp", -1, present).tolist() == [2, 5, 7]
    assert table.read("temp", slice(2), present).tolist() == [[1, 2], [3, 4], [6, 7]]
    assert table.read("temp", filter="false").shape == (0,)
    with pytest.raises(ValueError, match=r"\(2,\) in row 0 but \(3,\) in row 1"):
        table.read("temp", filter=present)
    with pytest.raises(IndexError, match=r"\(2,\) in row 0.*out of bounds"):
        table.read("temp", 2, present)
    with pytest.raises(ValueError, match=r"row 3 has no variable 'temp'.*IS NOT NULL"):
        table.read("temp", 0)
    with pytest.raises(TypeError, match="integers, slices"):
        table.read("temp", [0, 1])


def bytes_read():
    return int(Path("/proc/self/io").read_text().split()[1])


def test_one_point_reads_little(tmp_path):
    grids, random = int(os.environ.get("LANCE_ND_GRIDS", "8")), np.random.default_rng(0)
    series = []
    with lance_nd.create(tmp_path / "t") as writer:
        for day in range(grids):
            sst = random.normal(280, 5, (1024, 1024)).astype("f4")
            series.append(sst[500, 600])
            writer.write(xr.Dataset({"sst": (("y", "x"), sst)}, {"day": day}))
    size = writer.table.info()["bytes"]
    for read in (
        lambda: lance_nd.open(tmp_path / "t").read("sst", (500, 600)),
        lambda: open_rows(tmp_path / "t", concat_dim="day")["sst"][:, 500, 600].values,
    ):
        read()  # Python reads the modules that it imports.
        before = bytes_read()
        assert read().tolist() == series
        share = (bytes_read() - before) / size
        print(f"read {share:.3%} of {size} bytes")
        assert 0 < share < 0.02

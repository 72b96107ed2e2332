"""HDF5 files with the filters that usually take plugins, as those plugins write them."""

import h5py
import hdf5plugin
import numpy as np

# Else h5py may load the plugins of netCDF4, which belong to another copy of HDF5.
hdf5plugin.register(force=True)

BLOSC = hdf5plugin.Blosc
FILTERS = {
    "bzip2": hdf5plugin.BZip2(3),
    "lzf": {"compression": "lzf"},
    "lzf_shuffled": {"compression": "lzf", "shuffle": True, "fletcher32": True},
    "lz4": hdf5plugin.LZ4(),
    "lz4_in_blocks": hdf5plugin.LZ4(1000),
    "zstd": hdf5plugin.Zstd(),
    "blosc_blosclz": BLOSC("blosclz", shuffle=BLOSC.NOSHUFFLE),
    "blosc_lz4": BLOSC("lz4"),
    "blosc_lz4hc": BLOSC("lz4hc", shuffle=BLOSC.BITSHUFFLE),
    "blosc_snappy": BLOSC("snappy"),
    "blosc_zlib": BLOSC("zlib"),
    "blosc_zstd": BLOSC("zstd", 9),
}

# The chunks of the first rows shrink, those of the last do not, and some reach past the edges.
VALUES = np.arange(70 * 50, dtype="i4").reshape(70, 50) // 7
VALUES[32:] = np.random.default_rng(0).integers(-(2**31) + 2, 2**31, (38, 50), "i4")


def write_filtered(path, names=tuple(FILTERS)):
    """A variable for each of these filters."""
    with h5py.File(path, "w") as file:
        for name in names:
            file.create_dataset(name, data=VALUES, chunks=(32, 32), **FILTERS[name])
    return path


def _filter_ids(dataset):
    creation = dataset.id.get_create_plist()
    return {creation.get_filter(index)[0] for index in range(creation.get_nfilters())}


def assert_same_filtered(source, exported):
    """The plugins read the same values from both, and through the same filters."""
    with h5py.File(source) as before, h5py.File(exported) as after:
        for name in FILTERS.keys() & before.keys():
            np.testing.assert_array_equal(after[name], VALUES, name)
            assert _filter_ids(after[name]) == _filter_ids(before[name]), name
            assert after[name].id.get_chunk_info(0).size < 32 * 32 * VALUES.itemsize, name

"""Chunks as the usual plugins compress them."""

import io
import struct
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np

# In the order of `ChunkCodecs()`.
FILTERS = [
    [hdf5plugin.BZip2(1)],
    [{"compression": "lzf"}],
    [hdf5plugin.Blosc(name) for name in ("blosclz", "lz4", "zlib", "zstd")],
    [hdf5plugin.LZ4(), hdf5plugin.LZ4(100)],
    [hdf5plugin.Zstd()],
]


def write(folder: Path) -> None:
    hdf5plugin.register(force=True)  # Those of netCDF4 belong to another copy of HDF5.
    values = np.arange(300, dtype="i4") // 7
    with h5py.File(io.BytesIO(), "w") as file:
        for codec, choices in enumerate(FILTERS):
            for number, options in enumerate(choices):
                name = f"{codec}-{number}"
                dataset = file.create_dataset(name, data=values, chunks=values.shape, **options)
                parameters = dataset.id.get_create_plist().get_filter(0)[2]
                header = struct.pack(f"<BB{len(parameters)}I", codec, len(parameters), *parameters)
                file.flush()
                (folder / name).write_bytes(header + dataset.id.read_direct_chunk((0,))[1])

"""Gridded files that are split by a tiny split size, and what Lance sees of their parts."""

import lance
import netCDF4
import numpy as np

SPLIT_BYTES = 4096
SHAPE = {"time": 6, "lat": 13, "lon": 17}


def write_grid(path, number, file_format="NETCDF4", **storage):
    """Only the last value of `sst` is above 100. It is 100.5 plus the file's number."""
    chance = np.random.default_rng(number)
    shape = tuple(SHAPE.values())
    path.parent.mkdir(parents=True, exist_ok=True)
    with netCDF4.Dataset(path, "w", format=file_format) as file:
        file.id = np.int32(number)

        def add(name, dtype, dims, values, fill=None, **attrs):
            options = storage if len(dims) == len(shape) else {}
            variable = file.createVariable(name, dtype, dims, fill_value=fill, **options)
            variable.setncatts(attrs)
            variable.set_auto_maskandscale(False)
            variable[...] = values

        for dim, size in SHAPE.items():
            file.createDimension(dim, None if dim == "time" else size)
        days = number * shape[0] + np.arange(shape[0])
        add("time", "f8", ["time"], days, units="days since 2000-01-01")
        add("lat", "f4", ["lat"], np.linspace(-60, 60, shape[1]))
        add("lon", "f4", ["lon"], np.linspace(0, 320, shape[2]))
        sst = chance.uniform(-2, 30, shape)
        sst[chance.random(shape) < 0.1] = -999
        sst[2] = -999
        sst[4, 3, 3] = np.nan
        sst[-1, -1, -1] = 100.5 + number
        add("sst", "f4", SHAPE, sst, -999, units="degC")
        packed = chance.integers(-50, 50, shape)
        add("ice", "i2", SHAPE, packed, -50, scale_factor=0.01, add_offset=1.0)
        add("flag", "i1", SHAPE, chance.integers(0, 4, shape))
        add("depth", "f8", ["lon", "lat"], chance.uniform(0, 5000, shape[:0:-1]))
        seen = days[:, None, None] * 24 + chance.integers(0, 24, shape)
        add("seen", "i4", SHAPE, seen, units="hours since 2000-01-01")
    return path


def part_labels(uri):
    """The group, number and count of each of Lance's rows. None for a file that is whole."""
    attrs = lance.dataset(uri).to_table(["__global_attrs__"]).column(0).to_pylist()
    return [row.get("lance_nd_part") for row in attrs]


def remove_part(uri, file_id, number):
    """As a program that knows nothing of parts."""
    dataset = lance.dataset(uri)
    rows = dataset.to_table(["__global_attrs__"], with_row_id=True).to_pylist()
    (doomed,) = [
        row["_rowid"]
        for row in rows
        if (attrs := row["__global_attrs__"])["id"] == file_id
        and attrs["lance_nd_part"][1] == number
    ]
    dataset.delete(f"_rowid = {doomed}")

"""What the tables in tables.tar.xz hold, stated without reading them.

A row is named by the NetCDF file in the archive that it must export to, or by a key of DATASETS.
Rows in a list have that order; those in a set have any.
"""

import cftime
import numpy as np
import xarray as xr

# The tables know their sources by this path.
FOLDER = "/tmp/lance-nd-0.1"


def noise(count):
    """Bytes that do not compress, and that no release of NumPy will change."""
    mixed = np.arange(count, dtype="u8") * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
    return (mixed >> np.uint64(56)).astype("u1")


def long_rows():
    position = np.arange(70_000)
    ramp = position.astype("f4")
    values = {
        "rounded": (position // 7 % 300 / 100).astype("f4"),
        "unrounded": (0x4100_0000 + position * 256 + noise(70_000)).astype("u4").view("f4"),
        "counts": (position // 3).astype("i4"),
        "with_lz4": ramp // 64,
        "with_zstd": ramp // 64,
        "plain": ramp // 4096,
    }
    grids = {name: (("y", "x"), flat.reshape(250, 280)) for name, flat in values.items()}
    return xr.Dataset(grids, attrs={"name": "long"})


def short_rows(name, level_type):
    position = np.arange(3000)
    times = np.datetime64("2020-01-01", "ns") + position[:40] * np.timedelta64(90, "m")
    times[3] = np.datetime64("NaT")
    return xr.Dataset(
        {
            "level": ("z", np.arange(5, dtype=level_type), {"units": "m"}),
            "small": ("n", noise(3000).astype("i4") % 8),
            "runs": ("n", position // 500),
            "flags": ("n", position % 3 == 0),
            "halves": ("z", np.array([0.5, np.nan, -0.0, np.inf, 2], "f2")),
            "repeated": ("n", np.array(["good", "bad", "missing"])[position % 3]),
            "labels": ("t", [f"station {number} Å" for number in range(40)]),
            "zipped": ("z", np.linspace(0, 1, 5)),
            "constant": ((), 7.5),
            "empty": ("none", np.zeros(0, "i2")),
        },
        coords={"time": ("t", times)},
        attrs={"name": name, "range": np.array([1.5, 2.5], "f4")},
    )


def unusual_row():
    days = [cftime.Datetime360Day(2001, 2, day) for day in (28, 30)]
    return xr.Dataset(
        {
            "complex": ("two", np.array([1 + 2j, -3j])),
            "bytes": ("two", np.array([b"\xff\xfe", b"ok"])),
            "model_days": ("two", days),
            "a.b": ("two", np.array([1, 2**63], "u8")),
            "level": ("two", ["top", "bottom"]),
        },
        attrs={"name": "unusual", "nothing": None, "nested": {"a": (1, 2.5)}, "range": "wide"},
    )


CUBE = xr.Dataset(
    {"sst": (("day", "lon"), np.arange(12.0).reshape(4, 3))},
    coords={"day": [1, 2, 3, 4], "lon": [0.0, 120.0, 240.0]},
    attrs={"name": "cube"},
)

DATASETS = {
    "replaced": xr.Dataset({"gone": ("n", [1, 2, 3])}, attrs={"name": "replaced"}),
    "long": long_rows(),
    "narrow": short_rows("narrow", "i2"),
    "wide": short_rows("wide", "f4"),
    "unusual": unusual_row(),
    "first chunk": CUBE.isel(day=slice(0, 2)),
    "second chunk": CUBE.isel(day=slice(2, 4)),
}

# What the xarray engine joins from the rows of a table that match a filter.
JOINED = {"arrays": ("__global_attrs__.name = 'cube'", CUBE)}

# What xarray reads from the file that is exported for a filter.
EXPORTED = {"arrays": ("__global_attrs__.name = 'wide'", DATASETS["wide"])}

KINDS = [
    f"kinds/{name}.nc"
    for name in """
        attributes attributes_that_ingest_sets broken_packing broken_times calendars cdf1 cdf2 cdf5
        char_arrays classic_model compound coordinates durations enum extreme_numbers fill_values
        groups lone_record_variable names no_variables not_utf8 opaque packed repeated_dimension
        storage strings thirtieth_of_february times unlimited_dimensions vlen
    """.split()
]

# The files whose rows are identical to what xarray makes of them, but for the source attributes.
AS_IN_XARRAY = dict.fromkeys(
    ["decoded", "raw"],
    [f"kinds/{name}.nc" for name in ("cdf1", "coordinates", "packed", "storage")],
)


def profiles(*numbers):
    """Profile 3 was corrected; -3 stands for what it was before."""
    return [f"profiles/{n:02}.nc" if n >= 0 else f"superseded/{-n:02}.nc" for n in numbers]


def many(first):
    return [f"many/{number:04}.nc" for number in range(first, 5200)]


ARRAYS = ["long", "narrow", "wide", "unusual", "first chunk", "second chunk"]

# For each version that a table has, its operation and its rows.
VERSIONS = {
    "decoded": {1: ("create", KINDS[:12]), 2: ("append", KINDS)},
    "raw": {1: ("create", KINDS)},
    "arrays": {
        1: ("create", ["replaced"]),
        2: ("overwrite", ARRAYS[:2]),
        3: ("append", ARRAYS),
        4: ("alter", ARRAYS),
        5: ("alter", ARRAYS),
        6: ("delete", ARRAYS[:1] + ARRAYS[2:]),
        7: ("compact", ARRAYS[:1] + ARRAYS[2:]),
    },
    "history": {
        2: ("purge", profiles(0, 1, 2, -3, 4)),
        4: ("append", profiles(0, 1, 2, -3, 4, 6, 7, 8)),
        5: ("delete", profiles(0, 2, -3, 4, 6, 7, 8)),
        6: ("sync", profiles(0, 2, 4, 6, 7, 8, 3)),
        7: ("compact", profiles(0, 2, 4, 6, 7, 8, 3)),
        8: ("restore", profiles(0, 2, -3, 4, 6, 7, 8)),
        9: ("sync", profiles(0, 2, 4, 6, 7, 8, 3)),
        10: ("compact", profiles(0, 2, 3, 4, 6, 7, 8)),
        **{n + 2: ("sync", profiles(0, 2, 3, 4, *range(6, n + 1))) for n in range(9, 19)},
        21: ("compact", set(profiles(0, 2, 3, 4, *range(6, 19)))),
    },
    "deletions": {
        1: ("create", many(0)),
        2: ("delete", many(4200)),
        3: ("delete", many(5180)),
        4: ("delete", many(5190)),
    },
}

TAGS = {"history": {"release-1.0": 2, "before_correction": 5}}

# For a table and a folder, how many files a sync finds unchanged, leaves out, and would add.
# Version 3 of "deletions" is pylance's, which keeps no record of the sources.
SYNCS = {
    "decoded": ("kinds", 30, 0, 0),
    "raw": ("kinds", 30, 0, 0),
    "history": ("profiles", 17, 2, 0),
    "deletions": ("many", 10, 4210, 980),
}

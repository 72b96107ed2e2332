"""A table that a query reads in many steps, which end in the middle of pages and chunks."""

import numpy as np
import pyarrow as pa
import xarray as xr

import lance_nd

LONG_QUESTION = ("station, count(*) AS n, sum(temp) AS total", "depth < 1000")
STATIONS = 7


def long_profiles(uri, storage_options=None):
    """The table, and the answer to `LONG_QUESTION` by station. Its sums are exact."""
    chance = np.random.default_rng(1)
    counts, totals = np.zeros(STATIONS, int), np.zeros(STATIONS)
    with lance_nd.create(uri, storage_options=storage_options) as writer:
        for number in range(1500):
            length = chance.integers(1, 12_000)
            depth, temp = (chance.integers(0, 2000, length).astype("f4") for _ in range(2))
            temp[chance.random(length) < 0.1] = np.nan
            variables = {"depth": ("z", depth), "station": ((), number % STATIONS)}
            if number % 11:
                variables["temp"] = ("z", temp)
            writer.write(xr.Dataset(variables, attrs={"number": number}))
            if number % 13:
                counts[number % STATIONS] += (depth < 1000).sum()
                if number % 11:
                    totals[number % STATIONS] += np.nansum(temp[depth < 1000], dtype="f8")
    writer.table.delete("__global_attrs__.number % 13 = 0")
    return writer.table, pa.table({"station": range(STATIONS), "n": counts, "total": totals})

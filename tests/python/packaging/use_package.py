"""Imports modules in a given order, then uses them all: use_package.py FILE TABLE MODULE..."""

import importlib
import json
import sys
import tempfile

source, table, *order = sys.argv[1:]
modules = {name: importlib.import_module(name) for name in [*order, "xarray"]}
lance_nd, xarray = modules["lance_nd"], modules["xarray"]

with tempfile.TemporaryDirectory() as folder:
    lance_nd.ingest([source], f"{folder}/new.lance")
    ingested = xarray.open_dataset(f"{folder}/new.lance", engine="lance_nd")["TEMP"].values

answers = {
    "package": lance_nd.__file__,
    "ingested": ingested.tolist(),
    "engine": xarray.open_dataset(table, engine="lance_nd")["TEMP"].values.tolist(),
}
if "netCDF4" in modules:
    answers["netCDF4"] = modules["netCDF4"].Dataset(source)["TEMP"][:].tolist()
if "lance" in modules:
    answers["lance"] = modules["lance"].dataset(table).to_table().num_rows
print(json.dumps(answers))

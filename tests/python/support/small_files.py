"""Small NetCDF files with exactly the stored values that a test gives, and questions about them."""

from pathlib import Path

import netCDF4
import numpy as np

UNWRITTEN = netCDF4.default_fillvals


def write(path, attrs=None, **variables):
    """A variable is its dimensions in one text, its stored values, and perhaps attributes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with netCDF4.Dataset(path, "w") as file:
        file.setncatts(attrs or {})
        for name, (dims, values, *more) in variables.items():
            values, described = np.asarray(values), dict(*more)
            for dim, size in zip(dims.split(), values.shape, strict=True):
                if dim not in file.dimensions:
                    file.createDimension(dim, size)
            fill = described.pop("_FillValue", None)
            variable = file.createVariable(name, values.dtype, dims.split(), fill_value=fill)
            variable.set_auto_maskandscale(False)
            variable[...] = values
            variable.setncatts(described)
    return path


def chars(text):
    return ("length", np.frombuffer(text.encode(), "S1"))


def times(values, units="days since 2000-01-01", dtype="f8", **attrs):
    return ("time", np.array(values, dtype), {"units": units, **attrs})


def selected(table, predicate):
    """The stems of the files that a delete would take. A read must find the same."""
    doomed = sorted(table.preview_delete(predicate)["source_files"])
    found = table.query(["source_file"], filter=predicate).read_all()["source_file"]
    assert sorted(found.to_pylist()) == doomed, predicate
    return [Path(file).stem for file in doomed]


def points(table, *select, **options):
    columns = [column.to_pylist() for column in table.query(select, **options).read_all().columns]
    return columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))


def suggested(error):
    """The condition that a refusal offers."""
    return str(error).splitlines()[0].rpartition(", with: ")[2]

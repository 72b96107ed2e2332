"""Each variable of the tests' NetCDF files as a small classic file, and the start of each file."""

import gzip
import tempfile
from pathlib import Path

import netCDF4
import numpy as np

from netcdf_kinds import write_kinds

FORMATS = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"]
CLASSIC_TYPES = ["i1", "S1", "i2", "i4", "f4", "f8"]
MOST_VALUES_ALONG_A_DIMENSION = 6
MOST_BYTES = 2048


def _write_alone(variable: netCDF4.Variable, path: Path, number: int) -> None:
    attrs = {name: variable.getncattr(name) for name in variable.ncattrs()}
    types = [variable.dtype, *(one.dtype for one in attrs.values() if hasattr(one, "dtype"))]
    is_classic = all(one.str[1:] in CLASSIC_TYPES or one.kind == "S" for one in types)
    with netCDF4.Dataset(path, "w", format=FORMATS[number % 3 if is_classic else 2]) as file:
        values = variable[(slice(MOST_VALUES_ALONG_A_DIMENSION),) * variable.ndim]
        dims = [f"d{axis}" for axis in range(variable.ndim)]
        for dim, size in zip(dims, np.shape(values), strict=True):
            file.createDimension(dim, None if dim == "d0" and number % 2 else size)
        fill = attrs.pop("_FillValue", None)
        copy = file.createVariable("v", variable.dtype.str[1:], dims, fill_value=fill)
        copy.set_auto_maskandscale(False)
        copy[...] = values
        copy.setncatts(attrs)


def write(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        number = 0
        for path in write_kinds(scratch):
            (folder / path.name).write_bytes(path.read_bytes()[:MOST_BYTES])
            if path.suffix == ".gz" or path.stem in ("opaque", "compound"):
                continue
            with netCDF4.Dataset(path) as file:
                file.set_auto_maskandscale(False)
                file.set_auto_chartostring(False)
                for variable in file.variables.values():
                    if isinstance(variable.datatype, np.dtype) and variable.size:
                        _write_alone(variable, folder / f"{number}.nc", number := number + 1)
    small = (folder / "cdf1.nc").read_bytes()
    members = [gzip.compress(part, mtime=0) for part in (small[:50], small[50:], bytes(280_000))]
    (folder / "members.nc.gz").write_bytes(b"".join(members))

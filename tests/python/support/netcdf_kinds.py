"""Writes one small NetCDF file for each awkward thing that real archives hold."""

from __future__ import annotations

import ctypes
import gzip
import os
from collections.abc import Callable
from ctypes import byref, c_char_p, c_int, c_size_t
from pathlib import Path

import netCDF4
import numpy as np

from netcdf_compare import GLOBAL, STRING, nc

CHAR, INT = 2, 4

_Writer = Callable[[netCDF4.Dataset], None]
_KINDS: list[tuple[str, str, _Writer]] = []


def write_kinds(folder: str | os.PathLike[str]) -> list[Path]:
    """Writes `<kind>.nc` for every kind, and one `.nc.gz`. Returns the sorted paths."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for name, file_format, write in _KINDS:
        paths.append(folder / f"{name}.nc")
        with netCDF4.Dataset(paths[-1], "w", format=file_format) as file:
            write(file)
    paths.append(folder / "gzipped.nc.gz")
    paths[-1].write_bytes(gzip.compress((folder / "packed.nc").read_bytes(), mtime=0))
    return sorted(paths)


def _kind(file_format: str = "NETCDF4") -> Callable[[_Writer], _Writer]:
    def register(write: _Writer) -> _Writer:
        _KINDS.append((write.__name__.lstrip("_"), file_format, write))
        return write

    return register


def _add(group, name, dtype, values, dims=None, storage=None, **attrs):
    """Stores `values` as they are, by default along dimensions named after their sizes."""
    values = np.asarray(values, dtype=object if dtype is str else dtype)
    if dims is None:
        dims = [f"n{size}" for size in values.shape]
    for dim, size in zip(dims, values.shape, strict=True):
        if isinstance(dim, str) and dim not in group.dimensions:
            group.createDimension(dim, size)
    fill = attrs.pop("_FillValue", None)
    variable = group.createVariable(name, dtype, dims, fill_value=fill, **(storage or {}))
    variable.set_auto_maskandscale(False)
    variable.set_auto_chartostring(False)
    if values.size:
        variable[...] = values
    variable.setncatts(attrs)
    return variable


def _chars(*texts: bytes, width: int) -> np.ndarray:
    return np.array(texts, f"S{width}").view("S1").reshape(len(texts), width)


def _put_chars(group, variable_id: int, name: bytes, value: bytes) -> None:
    nc("put_att", group._grpid, variable_id, name, CHAR, c_size_t(len(value)), value)


def _records(file):
    file.createDimension("record", None)
    file.createDimension("unused", 7)
    _add(file, "record_bytes", "i1", [[1, 2, 3], [4, 5, 6]], ["record", "n3"])
    _add(file, "fixed_shorts", "i2", [1, 2, 3])
    _add(file, "record_doubles", "f8", [0.5, -0.0], ["record"])
    _add(file, "scalar", "i4", 42)


_KINDS += [
    ("cdf1", "NETCDF3_CLASSIC", _records),
    ("cdf2", "NETCDF3_64BIT_OFFSET", _records),
    ("cdf5", "NETCDF3_64BIT_DATA", _records),
    ("classic_model", "NETCDF4_CLASSIC", _records),
]


@_kind("NETCDF3_CLASSIC")
def _lone_record_variable(file):
    file.createDimension("record", None)
    _add(file, "lone", "i2", [1, 2, 3], ["record"])


@_kind("NETCDF3_CLASSIC")
def _no_variables(file):
    file.title = "only an attribute"


@_kind()
def _extreme_numbers(file):
    for dtype in ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"]:
        limits = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
        _add(file, f"limits_{dtype}", dtype, limits, valid_range=limits, top=limits[1])
    odd_floats = np.array([0x7FA00001, 0xFFC00000, 0x80000000, 0x7F800000, 1], "u4").view("f4")
    _add(file, "odd_floats", "f4", odd_floats, odd=odd_floats)
    _add(file, "masked_past_double", "i8", [2**53 + 1, -1, 2**63 - 1], _FillValue=-1)


@_kind()
def _fill_values(file):
    mixed = np.random.default_rng(0).choice([-999.0, -888.0, np.nan, 1.5], 1000)
    _add(file, "two_fills", "f4", mixed, _FillValue=-999, missing_value=np.float32(-888))
    _add(file, "nan_fill", "f8", [1, np.nan, -9999], _FillValue=np.nan, missing_value=-9999.0)
    _add(file, "fill_unused", "f4", [np.nan, np.nan, 1], _FillValue=-1)
    _add(file, "missing_list", "i2", [1, 2, 3], missing_value=np.array([1, 3], "i2"))
    _add(file, "missing_rounded", "f4", [1e30, 1, 2], missing_value=1e30)
    _add(file, "missing_text", "i4", [1, 2, 3], missing_value="none")
    _add(file, "missing_nan_on_integers", "i4", [1, 2, 3], missing_value=np.nan)
    _add(file, "masked_seconds", "i2", [1, -1, 3], _FillValue=-1, units="seconds")


@_kind("NETCDF3_CLASSIC")
def _packed(file):
    single, shorts = np.float32, [-32768, -1, 0, 12345, 32767]
    both = {"scale_factor": single(0.01), "add_offset": single(273.15)}
    _add(file, "to_float", "i2", shorts, _FillValue=-32768, **both)
    _add(file, "to_double", "i2", shorts, scale_factor=0.001, add_offset=-5.0)
    _add(file, "wide", "i4", [2**31 - 1, 1, -(2**31)], **both)
    _add(file, "rounded", "i4", [2**31 - 1, 2**24 + 1, 7], scale_factor=single(0.1))
    _add(file, "offset_only", "i1", [1, 2, 3], add_offset=single(1e9))
    _add(file, "scaled_floats", "f4", [0.1, np.nan, 3], _FillValue=np.nan, scale_factor=0.3)
    _add(file, "scaled_doubles", "f8", [0.1, 1e300, 3], scale_factor=single(3))
    _add(file, "integer_scale", "i2", [1, 2, 3], scale_factor=np.int32(1000))
    _add(file, "unsigned", "i1", [-1, -2, 3], _Unsigned="true")
    _add(file, "unsigned_packed", "i2", shorts, _FillValue=-1, _Unsigned="true", **both)
    _add(file, "flags", "i1", [0, 1, 2]).setncattr("dtype", "bool")
    _add(file, "digits", "f4", [1, 2, 3], least_significant_digit=np.int32(2))


@_kind("NETCDF3_CLASSIC")
def _broken_packing(file):
    _add(file, "text_scale", "i2", [1, 2, 3], _FillValue=1, scale_factor="0.1")
    _add(file, "zero_scale", "i2", [1, 2, 3], scale_factor=0.0)
    _add(file, "two_scales", "i2", [1, 2, 3], scale_factor=[0.1, 0.2])


@_kind()
def _times(file):
    fractions = np.random.default_rng(0).uniform(0, 30000, 200)
    _add(file, "fine_days", "f8", fractions, units="days since 1950-01-01 00:00:00 UTC")
    _add(file, "fine_seconds", "f4", fractions, units="seconds since 2000-1-1 0:00:00 0:00")
    _add(file, "masked_time", "i4", [0, -1, 5], _FillValue=-1, units="Hour since 2001-02-03T04:05Z")
    _add(file, "zoned", "i2", [0, 1, 2], units="minutes since 1999-12-31 23:30:00.25 -6:00")
    _add(file, "nanos", "i8", [2**60 + 1, -(2**63), 0], units="nanoseconds since 1970-01-01")
    _add(file, "packed_time", "i2", [0, 1, 2], scale_factor=0.25, units="days since 2000-01-01")
    _add(file, "from_year_one", "f8", [17549208.5, 17549209, 2e7 / 1.1], units="hours since 1-1-1")
    _add(file, "short_unit", "f8", fractions, units="sec since 2020-01-01")
    _add(file, "named_month", "i4", [0, 1, 2], units="days since 15-JAN-1901 00:00:00")
    _add(file, "medieval", "i4", [0, 1, 300000], units="days since 1000-02-29")
    _add(file, "far_future", "i4", [0, 1, 200000], units="days since 2000-01-01")
    _add(file, "axis", "f8", [0.5, 1.5], ["axis"], units="days since 2000-01-01", bounds="edges")
    _add(file, "edges", "f8", [[0, 1], [1, 2]], ["axis", "n2"])


@_kind()
def _calendars(file):
    for calendar in ["noleap", "365_day", "all_leap", "360_day", "julian", "proleptic_gregorian"]:
        units = {"units": "days since 1500-01-01", "calendar": calendar}
        _add(file, f"in_{calendar}", "f8", [-400.25, 1 / 3, 36512.5], **units)
    _add(
        file, "model_months", "i4", [0, 1, 14], units="months since 2000-01-15", calendar="360_day"
    )


@_kind()
def _durations(file):
    for name, dtype, values, unit, fill in [
        ("whole_hours", "i4", [1, -1, 3], "ns", -1),
        ("coarse_hours", "i8", [1, 2, 3], "s", None),
        ("fractional_hours", "f8", [0.1, np.nan, 1 / 7], "ns", np.nan),
    ]:
        variable = _add(file, name, dtype, values, _FillValue=fill, units="hours")
        variable.setncattr("dtype", f"timedelta64[{unit}]")
    _add(file, "just_days", "f4", [1, 2, 3], units="days")


@_kind()
def _thirtieth_of_february(file):
    _add(file, "model_day", "i4", [58, 59, 60], units="days since 2001-01-01", calendar="360_day")


@_kind()
def _broken_times(file):
    _add(file, "months", "f4", [0, 1, -1], _FillValue=-1, units="months since 2000-01-01")
    _add(file, "since_launch", "i4", [0, 1, 2], units="seconds since launch")
    _add(file, "no_such_day", "i4", [0, 1, 2], units="days since 2001-02-29")
    _add(file, "martian", "i4", [0, 1, 2], units="days since 2000-01-01", calendar="mars")
    _add(file, "endless", "f8", [0, np.inf, 1e36], units="days since 2000-01-01")


@_kind("NETCDF3_CLASSIC")
def _char_arrays(file):
    texts = _chars(b"ab  ", b"", b"a\0b", "é€".encode(), b" ", width=6)
    _add(file, "joined", "S1", texts, ["n5", "length"])
    _add(file, "blank_is_missing", "S1", texts, ["n5", "length"], _FillValue=b" ")
    _add(file, "in_utf8", "S1", texts, ["n5", "length"], _Encoding="utf-8")
    _add(
        file, "in_latin1", "S1", _chars(b"caf\xe9", width=6), ["n1", "length"], _Encoding="latin-1"
    )
    _add(file, "one_per_level", "S1", [b"1", b" ", b"", b"4", b"1"], _FillValue=b" ")
    _add(file, "levels", "f4", range(5))
    _add(file, "one_char", "S1", b"x")


@_kind("NETCDF3_CLASSIC")
def _not_utf8(file):
    _add(file, "bytes", "S1", _chars(b"caf\xe9", b"ok", width=4), _FillValue=b" ")
    nc("redef", file._grpid)
    _put_chars(file, GLOBAL, b"degrees", b"20\xb0C \xe2\x82")


@_kind()
def _strings(file):
    _add(file, "greek", str, ["αβγ", "", "plain"])
    _add(file, "masked_strings", str, ["a", "NA", "?"], _FillValue="NA").setncattr(
        "missing_value", "?"
    )
    _add(file, "one_string", str, "scalar")
    variable = file.createVariable("null_pointers", str, ["n3"])
    nc("put_var", file._grpid, variable._varid, (c_char_p * 3)(b"a", None, b""))


@_kind()
def _attributes(file):
    _put_chars(file, GLOBAL, b"empty_text", b"")
    _put_chars(file, GLOBAL, b"padded", b"text\0\0")
    _put_chars(file, GLOBAL, b"nul_inside", b'a\0"b"\n\\')
    nc("put_att", file._grpid, GLOBAL, b"no_numbers", INT, c_size_t(0), None)
    nc("put_att", file._grpid, GLOBAL, b"gaps", STRING, c_size_t(2), (c_char_p * 2)(None, b"\xff"))
    file.setncattr_string("one_string", "NC_STRING")
    file.setncattr_string("many_strings", ["a", "", "ç"])
    _add(file, "carrier", "i4", 1)


@_kind("NETCDF3_CLASSIC")
def _attributes_that_ingest_sets(file):
    file.setncatts({"source_file": "older.nc", "source_size": 1.5, "lance_nd_encoding": "{}"})
    _add(file, "carrier", "i4", 1)


@_kind()
def _names(file):
    for name in ["a.b", "with space", "Case", "case", "température", "a@raw", "back`tick", "a%2Eb"]:
        _add(file, name, "i4", [1, 2], ["odd.dim name"], **{name: name})
        file.setncattr(name, name)
    _add(file, "__global_attrs__", "i4", 1)
    _add(file, "__stats__:case", "i4", 1)


@_kind()
def _coordinates(file):
    _add(file, "x", "i4", [1, 2], ["x"])
    _add(file, "lon", "f4", [[1, 2, 3], [4, 5, 6]], ["x", "y"])
    _add(file, "height", "f4", 2)
    _add(file, "field", "f4", np.ones((2, 3)), ["x", "y"], coordinates="height  absent x lon")
    _add(file, "profile", "f4", [1, 2], ["x"])
    _add(file, "orphan", "f4", [1], ["z"])
    file.setncattr("coordinates", "orphan")


@_kind()
def _repeated_dimension(file):
    _add(file, "covariance", "f4", np.eye(2), ["k", "k"])
    _add(file, "has_the_spare_name", "f4", [1, 2, 3], ["k_2"])


@_kind()
def _unlimited_dimensions(file):
    for name in ["empty", "first", "second"]:
        file.createDimension(name, None)
    _add(file, "nothing", "f4", np.zeros((0, 2)), ["empty", "n2"], units="days since 2000-01-01")
    file.createDimension("no_length", None)
    _add(file, "empty_strings", "S1", np.zeros((2, 0), "S1"), ["n2", "no_length"])
    file.createVariable("full", "i4", ["first", "second"])[:3, :4] = np.arange(12).reshape(3, 4)
    file.createVariable("short", "i4", ["first"], fill_value=-1)[:2] = [1, 2]


@_kind()
def _groups(file):
    _add(file, "v", "i4", [1, 2], ["x"])
    outer = file.createGroup("outer")
    outer.title = "a group's attribute"
    _add(outer, "v", "f4", [1, 2, 3], ["x"], coordinates="label")
    _add(outer, "label", "i4", [7, 8, 9], ["x"])
    inner = outer.createGroup("inner")
    _add(inner, "v", "i2", [4, 5, 6], [outer.dimensions["x"]], _FillValue=5)
    file.createGroup("empty")


@_kind()
def _storage(file):
    grid = np.arange(64).reshape(8, 8)
    squeezed = {"compression": "zlib", "complevel": 6, "chunksizes": (4, 2), "fletcher32": True}
    _add(file, "compressed", "i4", grid, ["row", "column"], squeezed)
    _add(file, "big_endian", ">f8", grid, ["row", "column"], {"endian": "big"})
    _add(file, "quantized", "f4", grid / 7, ["row", "column"], {"significant_digits": 2})
    _add(file, "unfilled", "i2", grid, ["row", "column"], _FillValue=False)
    file.createVariable("never_written", "f4", ["row"])


@_kind()
def _enum(file):
    cloud = file.createEnumType("u1", "cloud_t", {"clear": 0, "cumulus": 1, "missing": 255})
    file.createDimension("n3", 3)
    file.createVariable("cloud", cloud, ["n3"])[:] = [0, 1, 255]
    file.createVariable("masked_cloud", cloud, ["n3"], fill_value=255)[:] = [0, 1, 255]


@_kind()
def _compound(file):
    wind = np.dtype([("speed", "f4"), ("direction", "i2")], align=True)
    fields = [("id", "i1"), ("wind", wind), ("grid", "f8", (2, 2)), ("site.name", "S1", (4,))]
    report = np.dtype(fields, align=True)
    file.createCompoundType(wind, "wind_t")
    report_type = file.createCompoundType(report, "report_t")
    values = np.zeros(2, report)
    values[0] = (1, (2.5, 270), [[1, 2], [3, 4]], [b"O", b"s", b"l", b""])
    file.createDimension("n2", 2)
    variable = file.createVariable("reports", report_type, ["n2"])
    nc("put_var", file._grpid, variable._varid, ctypes.c_void_p(values.ctypes.data))
    variable.calm = np.zeros(1, wind)


@_kind()
def _vlen(file):
    file.createDimension("n3", 3)
    variable = file.createVariable("ragged", file.createVLType("i4", "ragged_t"), ["n3"])
    variable[0] = np.array([1, 2, 3], "i4")
    variable[2] = np.array([4], "i4")


@_kind()
def _opaque(file):
    dim = c_int(file.createDimension("n2", 2)._dimid)
    blob, variable = c_int(), c_int()
    nc("def_opaque", file._grpid, c_size_t(3), b"blob_t", byref(blob))
    nc("def_var", file._grpid, b"blobs", blob, 1, byref(dim), byref(variable))
    nc("put_var", file._grpid, variable, b"\0\xff\1abc")

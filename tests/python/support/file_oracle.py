"""What a careful person reads in a NetCDF file, with netCDF4, cftime and NumPy alone."""

import re
import warnings
from dataclasses import dataclass
from fractions import Fraction

import cftime
import netCDF4
import numpy as np


@dataclass
class Values:
    """Of one variable. Times are texts, which sort as the dates do in any calendar."""

    kind: str
    dims: tuple
    values: np.ndarray
    is_missing: np.ndarray
    units: str = ""
    is_packed: bool = False

    @property
    def present(self):
        return self.values[~self.is_missing]


def _attrs(owner):
    return {name: owner.getncattr(name) for name in owner.ncattrs()}


def _missing(stored, attrs):
    marks = [attrs.get("_FillValue"), *np.ravel(attrs.get("missing_value", []))]
    if "_FillValue" not in attrs and stored.itemsize > 1:
        marks.append(netCDF4.default_fillvals[stored.dtype.str[1:]])
    is_missing = stored != stored
    for mark in (
        float(mark.removesuffix("f")) if isinstance(mark, str) else mark for mark in marks
    ):
        if mark is not None:
            is_missing |= stored == (stored.dtype.type(mark) if stored.dtype.kind == "f" else mark)
    return is_missing


def _stamp(date):
    fraction = f".{date.microsecond:06}".removesuffix("000").removesuffix(".000")
    return f"{date.year:04}-{date.month:02}-{date.day:02}T{date:%H:%M:%S}{fraction}"


def _times(numbers, is_missing, units, calendar):
    # cftime misreads a zone of 0:00, and a year that comes last.
    units = re.sub(r"(:\d\d) 0:00$", r"\1", units.strip()).replace("1-1-1970", "1970-1-1")
    dates = cftime.num2date(numbers[~is_missing], units, calendar.strip().lower())
    stamps = np.full(numbers.shape, "", object)
    stamps[~is_missing] = [_stamp(date) for date in dates]
    return stamps


def _numbers(variable, stored, attrs):
    is_missing = np.asarray(_missing(stored, attrs))
    if str(attrs.get("_Unsigned")).lower() == "true" and stored.dtype.kind == "i":
        stored = stored.view(stored.dtype.str.replace("i", "u"))
    is_packed = "scale_factor" in attrs or "add_offset" in attrs
    if is_packed:
        stored = np.asarray(
            stored * np.float64(attrs.get("scale_factor", 1)) + attrs.get("add_offset", 0)
        )
    units = str(attrs.get("units", "")).strip()
    if not re.search(r" since +\d", units):
        return Values("number", variable.dimensions, stored, is_missing, units, is_packed)
    try:
        stamps = _times(stored, is_missing, units, attrs.get("calendar", "standard"))
    except (ValueError, OverflowError):
        return Values("undecodable", variable.dimensions, stored, is_missing)
    return Values("time", variable.dimensions, stamps, is_missing)


def _is_length_of_texts(dim, group):
    users = [one for one in group.variables.values() if dim in one.dimensions]
    return dim not in group.variables and all(
        one.dtype == "S1" and one.dimensions[-1] == dim for one in users
    )


def _texts(variable, stored, attrs):
    dims, fill = variable.dimensions, attrs.get("_FillValue")
    if variable.dtype is str:
        texts = np.asarray(stored, object)
        return Values("text", dims, texts, np.asarray(texts == fill))
    if dims and _is_length_of_texts(dims[-1], variable.group()):
        dims, chars = dims[:-1], stored
    else:
        chars = stored[..., None]
    rows = chars.reshape(np.prod(chars.shape[:-1], dtype=int), chars.shape[-1])
    try:
        words = [row.tobytes().decode(attrs.get("_Encoding", "utf-8")) for row in rows]
    except UnicodeDecodeError:
        return Values("undecodable", dims, stored, np.zeros(stored.shape, bool))
    fill = fill.decode() if isinstance(fill, bytes) else fill
    is_missing = [
        (bool(fill) and set(word.rstrip("\0") or word) == {fill})
        or word.rstrip(" \0") == attrs.get("missing_value")
        for word in words
    ]
    texts = np.array([word.rstrip(" \0") for word in words], object).reshape(chars.shape[:-1])
    return Values("text", dims, texts, np.array(is_missing, bool).reshape(texts.shape))


def _read_group(group, prefix, found):
    group.set_auto_maskandscale(False)
    group.set_auto_chartostring(False)
    attrs = {name: _attrs(variable) for name, variable in group.variables.items()}
    for axis in list(attrs.values()):
        if axis.get("bounds") in attrs and " since " in str(axis.get("units")):
            shared = {key: axis[key] for key in ("units", "calendar") if key in axis}
            attrs[axis["bounds"]] = shared | attrs[axis["bounds"]]
    for name, variable in group.variables.items():
        stored = np.asarray(variable[...])
        if variable.dtype is str or stored.dtype == "S1":
            found[prefix + name] = _texts(variable, stored, attrs[name])
        elif stored.dtype.kind in "iuf":
            native = stored.astype(stored.dtype.newbyteorder("="))
            found[prefix + name] = _numbers(variable, native, attrs[name])
    for name, inner in group.groups.items():
        _read_group(inner, f"{prefix}{name}/", found)


def read(path):
    """The variables of numbers, texts and times, and the global attributes."""
    found = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with netCDF4.Dataset(path) as file:
            _read_group(file, "", found)
            return found, _attrs(file)


def holds(own, operator, literal):
    """At each present value. A literal number is as near as the row's floats come to it."""
    values = own.present
    if own.kind == "number" and values.dtype.kind == "f":
        with np.errstate(over="ignore"):
            literal = values.dtype.type(literal)
    elif own.kind == "number":
        values, literal = values.astype(object), Fraction(literal)
    return {"=": values == literal, ">": values > literal, "<": values < literal}[operator]

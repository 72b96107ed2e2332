"""An xarray dataset as a row."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import xarray as xr
from xarray.indexes import PandasMultiIndex

from .. import _native, _record
from .._errors import InvalidArgumentError
from .._native import MAX_VALUES
from .._record import Json
from .._typing import NumpyArray
from .._values import literals
from .._values.from_numpy import store
from .._values.stored_attrs import store_attrs
from .export_record import ExportRecord, unused_name


@contextmanager
def _about(subject: str) -> Iterator[None]:
    try:
        yield
    except TypeError as error:
        raise TypeError(f"{subject}: {error}") from None
    except (ValueError, OverflowError) as error:
        raise InvalidArgumentError(f"{subject}: {error}") from None


def require_fits(name: object, dims: Sequence[object], size: int) -> None:
    if size > MAX_VALUES:
        raise InvalidArgumentError(
            f"variable {name!r} has {size} values for one row, which holds at most {MAX_VALUES}; "
            f"split it, as in write(dataset.chunk({{{dims[0]!r}: 1}}), chunks=[{dims[0]!r}])"
        )


def _check(dataset: xr.Dataset) -> None:
    """What can be told without loading any value."""
    for name, variable in dataset.variables.items():
        for one in (name, *variable.dims):
            if not isinstance(one, str):
                raise TypeError(f"variable {name!r}: the name {one!r} is not a str")
            if not one or not literals.is_utf8(one):
                raise InvalidArgumentError(f"variable {name!r}: {one!r} cannot be a name")
        require_fits(name, variable.dims, variable.size)
        dtype: object = variable.dtype
        if not isinstance(dtype, np.dtype) and str(dtype) != "str":
            raise TypeError(
                f"variable {name!r}: values of type {dtype} cannot be stored; convert them with "
                "astype()"
            )
    for name, index in dataset.xindexes.items():
        if isinstance(index, PandasMultiIndex):
            raise TypeError(f"variable {name!r} is part of a MultiIndex; use reset_index()")


def _flat(name: str, variable: xr.Variable) -> NumpyArray:
    data = variable.data
    if hasattr(data, "units"):
        raise TypeError(f"variable {name!r} is a quantity; move its units to an attribute")
    return np.asarray(data).reshape(-1)


def _plain(value: Any) -> Any:
    """Zarr's codecs as the dictionaries that Zarr takes in their place."""
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_plain, value))
    describe = getattr(value, "to_dict", None) or getattr(value, "get_config", None)
    return describe() if describe and not isinstance(value, type) else value


def _dump_encoding(encoding: Mapping[Any, Any], subject: str) -> Json:
    pairs = []
    for key, value in encoding.items():
        try:
            pairs.append([literals.dump(key), literals.dump(_plain(value))])
        except TypeError as error:
            warnings.warn(f"{subject}: encoding[{key!r}] is left out: {error}", stacklevel=2)
    return {"encoding": {"dict": pairs}} if pairs else {}


def _coordinate_lists(dataset: xr.Dataset) -> dict[Any, str]:
    """The `coordinates` attribute of each data variable, and under None the global one."""
    variables = dataset.variables
    extras = [
        str(name)
        for name in dataset.coords
        if variables[name].dims != (name,) and str(name).split() == [name]
    ]
    if not extras:
        return {}
    lists: dict[Any, list[str]] = {
        name: [one for one in extras if set(variables[one].dims) <= set(variables[name].dims)]
        for name in dataset.data_vars
    }
    lists[None] = [one for one in extras if not any(one in names for names in lists.values())]
    return {name: " ".join(names) for name, names in lists.items() if names}


def _distinct(dims: list[str], sizes: Mapping[Any, int]) -> list[str]:
    """A cell cannot have a dimension twice."""
    taken, names = set(sizes), []
    for dim in dims:
        names.append(unused_name(dim, taken) if dim in names else dim)
        taken.add(names[-1])
    return names


def encode(dataset: xr.Dataset, chunk: Json | None = None) -> _native.Row:
    if not isinstance(dataset, xr.Dataset):
        raise TypeError(f"a {type(dataset).__name__} is not an xarray.Dataset")
    _check(dataset)
    # All at once, so that variables share the work of their Dask graphs.
    dataset = dataset.compute()
    coordinates = _coordinate_lists(dataset)

    def listing(name: str | None) -> dict[str, str]:
        return {"coordinates": coordinates[name]} if name in coordinates else {}

    with _about("the dataset"):
        own = store_attrs(dataset.attrs, ("coordinates", _native.ENCODING_ATTRIBUTE))
    section = {"attrs": own.entries, "vars": []} | _dump_encoding(dataset.encoding, "the dataset")
    export = ExportRecord(dataset, own, listing(None))
    variables, coords = [], set(dataset.coords)
    for key, variable in dataset.variables.items():
        name, dims, subject = str(key), list(map(str, variable.dims)), f"variable {key!r}"
        values = _flat(name, variable)
        with _about(subject):
            stored = store(values)
            attrs = store_attrs(variable.attrs, ("coordinates", *stored.attrs))
        entry = {"name": name, **stored.facts, "attrs": attrs.entries}
        entry |= _dump_encoding(variable.encoding, subject)
        if name in coords:
            entry["coord"] = True
        if len(set(dims)) < len(dims):
            entry["dims"], dims = dims, _distinct(dims, dataset.sizes)
        section["vars"].append(entry)
        export.add(name, variable, values, stored, attrs, listing(name))
        held = attrs.held | stored.attrs | listing(name)
        variables.append(
            _native.Variable(name, dims, variable.shape, stored.values, held, stored.raw)
        )
    text = _record.write(export.finish(), section | ({"chunk": chunk} if chunk else {}))
    return _native.Row(own.held | listing(None), variables, text)

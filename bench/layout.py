"""The lance-nd layout in Arrow, for pylance to write and to read."""

import math
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

FILE_VERSION = "2.2"


def field(name: str, dtype: np.dtype, encoding: Mapping[str, str]) -> pa.Field:
    """A variable's column. `encoding` has Lance's `lance-encoding:` options for its values."""
    options = {f"lance-encoding:{key}": value for key, value in encoding.items()}
    item = pa.field("item", pa.from_numpy_dtype(dtype), metadata=options)
    parts = [
        pa.field("values", pa.list_(item), nullable=False, metadata=options),
        pa.field("dim_names", pa.list_(pa.field("item", pa.string(), False)), nullable=False),
        pa.field("dim_sizes", pa.list_(pa.field("item", pa.uint32(), False)), nullable=False),
    ]
    marks = {"ARROW:extension:name": "nd_arrow.array", "ARROW:extension:metadata": '{"version":1}'}
    return pa.field(name, pa.struct(parts), metadata=marks)


def cells(column: pa.Field, planes: np.ndarray, present: np.ndarray | None = None) -> pa.Array:
    """A cell for each plane (y, x), in the rows that are `present`. The values are not copied."""
    present = np.ones(len(planes), bool) if present is None else present
    ends = np.concatenate([[0], np.cumsum(present)]).astype("i4")
    shape = planes.shape[1:]
    contents = [
        (math.prod(shape), pa.array(planes.reshape(-1))),
        (2, pa.array(["y", "x"] * len(planes), pa.string())),
        (2, pa.array(np.tile(np.array(shape, "u4"), len(planes)))),
    ]
    parts = [
        pa.ListArray.from_arrays(ends * size, items, part.type)
        for (size, items), part in zip(contents, column.type, strict=True)
    ]
    mask = None if present.all() else pa.array(~present)
    return pa.StructArray.from_arrays(parts, fields=list(column.type), mask=mask)


def values(lists: pa.ListArray) -> np.ndarray:
    """The items of a `values` column, flat, with NaN for null."""
    return np.asarray(lists.flatten().to_numpy(zero_copy_only=False))

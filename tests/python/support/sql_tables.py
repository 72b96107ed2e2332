"""Builds Arrow tables in the lance-nd layout from NumPy arrays."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

VARIABLE = {
    "ARROW:extension:name": "nd_arrow.array",
    "ARROW:extension:metadata": '{"version":1}',
}


@dataclass
class Cell:
    """One row's array. Masked values are stored as nulls."""

    dims: tuple[str, ...]
    values: np.ma.MaskedArray
    attrs: dict = field(default_factory=dict)

    def to_arrow(self, value_type: pa.DataType) -> pa.Array:
        mask = np.ma.getmaskarray(self.values).ravel()
        return pa.array(self.values.data.ravel(), value_type, mask=mask)


def not_nan(values: np.ndarray) -> np.ndarray:
    return ~np.isnan(values) if values.dtype.kind == "f" else np.full(values.shape, True)


def _required_list(name: str, item_type: pa.DataType, nullable_items: bool) -> pa.Field:
    return pa.field(name, pa.list_(pa.field("item", item_type, nullable_items)), nullable=False)


def variable_column(name, value_type, cells: list[Cell | None], attrs=None):
    """The field and the array of a variable; None is a row that lacks it."""
    fields = [
        _required_list("values", value_type, True),
        _required_list("dim_names", pa.string(), False),
        _required_list("dim_sizes", pa.uint32(), False),
    ]
    parts = [cell.to_arrow(value_type) if cell else pa.array([], value_type) for cell in cells]
    offsets = np.cumsum([0, *map(len, parts)])
    children = [
        pa.ListArray.from_arrays(offsets, pa.concat_arrays(parts), fields[0].type),
        pa.array([cell.dims if cell else [] for cell in cells], fields[1].type),
        pa.array([cell.values.shape if cell else [] for cell in cells], fields[2].type),
    ]
    if attrs:
        fields.append(pa.field("attrs", pa.struct(attrs), nullable=False))
        children.append(pa.array([cell.attrs if cell else {} for cell in cells], fields[3].type))
    absent = pa.array([cell is None for cell in cells])
    array = pa.StructArray.from_arrays(children, fields=fields, mask=absent)
    return pa.field(name, array.type, metadata=VARIABLE), array


def stats_column(name, value_type, cells: list[Cell | None]):
    def bound(cell, pick):
        values = pc.drop_null(cell.to_arrow(value_type)) if cell else pa.array([], value_type)
        values = values.to_numpy(zero_copy_only=False)
        values = values[not_nan(values)]
        if len(values) == 0:
            return pa.nulls(1, value_type)
        return pa.array(values[[pick(values)]], value_type)

    bounds = [pa.concat_arrays([bound(c, pick) for c in cells]) for pick in (np.argmin, np.argmax)]
    absent = pa.array([cell is None for cell in cells])
    array = pa.StructArray.from_arrays(bounds, ["min", "max"], mask=absent)
    return pa.field(f"__stats__:{name}", array.type), array


def table_of(columns: list[tuple[pa.Field, pa.Array]]) -> pa.Table:
    fields, arrays = zip(*columns, strict=True)
    return pa.table(list(arrays), schema=pa.schema(fields, {"lance_nd:format": "1"}))

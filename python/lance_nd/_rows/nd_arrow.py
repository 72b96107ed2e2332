"""Rows as nd-arrow data, and back."""

from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from .. import _native
from .._errors import InvalidArgumentError, SchemaMismatchError

_VALUES, _DIM_NAMES, _DIM_SIZES, _ATTRS = _native.CELL_PARTS


def is_arrow(data: object) -> bool:
    return hasattr(type(data), "__arrow_c_stream__") or hasattr(type(data), "__arrow_c_array__")


def batches(data: object) -> Iterable[pa.RecordBatch]:
    if hasattr(data, "__arrow_c_stream__"):
        stream: Iterable[pa.RecordBatch] = pa.RecordBatchReader.from_stream(data)
        return stream
    if hasattr(data, "__arrow_c_array__"):
        return [pa.record_batch(data)]
    raise TypeError(f"a {type(data).__name__} is not Arrow data")


def _logical_name(field: pa.Field) -> str:
    name: bytes = (field.metadata or {}).get(_native.NAME_KEY, field.name.encode())
    return name.decode()


def _attributes(structs: pa.StructArray, row: int) -> dict[str, Any]:
    if not structs[row].is_valid:
        return {}
    children = ((field, structs.field(i)) for i, field in enumerate(structs.type))
    return {_logical_name(field): one.slice(row, 1) for field, one in children if one[row].is_valid}


def _is_variable(field: pa.Field) -> bool:
    extension = (field.metadata or {}).get(_native.EXTENSION_NAME_KEY)
    if extension != _native.VARIABLE_EXTENSION or not pa.types.is_struct(field.type):
        return False
    parts = {child.name: child.type for child in field.type}
    lists = (parts.get(name, pa.null()) for name in (_VALUES, _DIM_NAMES, _DIM_SIZES))
    return all(map(pa.types.is_list, lists)) and pa.types.is_struct(
        parts.get(_ATTRS, pa.struct([]))
    )


def _variable(field: pa.Field, cells: pa.StructArray, row: int) -> _native.Variable:
    cell = cells[row]
    dims, shape, values = (
        cell[_DIM_NAMES].as_py(),
        cell[_DIM_SIZES].as_py(),
        cell[_VALUES].values,
    )
    if dims is None or shape is None or values is None or None in dims or None in shape:
        raise InvalidArgumentError(f"variable {field.name!r}: a list of its cell {row} is null")
    attrs = _attributes(cells.field(_ATTRS), row) if _ATTRS in cell else {}
    return _native.Variable(
        _logical_name(field), dims, shape, values, attrs, _native.RAW_KEY in field.metadata
    )


def to_rows(batch: pa.RecordBatch) -> list[_native.Row]:
    """As in a table, a null cell means that the row lacks the variable."""
    attrs: list[dict[str, Any]] = [{} for _ in range(batch.num_rows)]
    variables: list[list[_native.Variable]] = [[] for _ in attrs]
    for field, column in zip(batch.schema, batch.columns, strict=True):
        if _is_variable(field):
            for row, own in enumerate(variables):
                if column[row].is_valid:
                    own.append(_variable(field, column, row))
        elif field.name == _native.GLOBAL_ATTRS and pa.types.is_struct(field.type):
            attrs = [_attributes(column, row) for row in range(batch.num_rows)]
        elif not field.name.startswith(_native.STATS_PREFIX):
            raise SchemaMismatchError(f"the column {field.name!r} is not an nd-arrow array")
    rows = []
    for own_attrs, own in zip(attrs, variables, strict=True):
        record = own_attrs.pop(_native.ENCODING_ATTRIBUTE, None)
        rows.append(_native.Row(own_attrs, own, "" if record is None else str(record[0])))
    return rows


def _struct(attrs: Mapping[str, Any]) -> pa.StructArray:
    values = [pa.array(one if isinstance(one, _native.Array) else [one]) for one in attrs.values()]
    return pa.StructArray.from_arrays(values, names=list(attrs))


def _cell(variable: _native.Variable) -> pa.StructArray:
    def required_items(item: pa.DataType) -> pa.DataType:
        return pa.list_(pa.field("item", item, nullable=False))

    values = pa.array(variable.values)
    parts = {
        _VALUES: pa.ListArray.from_arrays(pa.array([0, len(values)], pa.int32()), values),
        _DIM_NAMES: pa.array([variable.dims], required_items(pa.string())),
        _DIM_SIZES: pa.array([variable.shape], required_items(pa.uint32())),
    }
    if attrs := variable.attrs:
        parts[_ATTRS] = _struct(attrs)
    fields = [pa.field(name, part.type, nullable=False) for name, part in parts.items()]
    return pa.StructArray.from_arrays(list(parts.values()), fields=fields)


def as_column(variable: _native.Variable) -> tuple[pa.Field, pa.StructArray]:
    """One row of an nd-arrow column."""
    cell = _cell(variable)
    marks = {_native.RAW_KEY: b"true"} if variable.raw else {}
    return _field(
        variable.name, cell, {_native.EXTENSION_NAME_KEY: _native.VARIABLE_EXTENSION} | marks
    ), cell


def _field(name: str, column: pa.Array, metadata: dict[bytes, bytes]) -> pa.Field:
    version = {_native.EXTENSION_METADATA_KEY: _native.EXTENSION_METADATA}
    return pa.field(name, column.type, metadata=metadata | version)


def from_row(row: _native.Row) -> pa.RecordBatch:
    columns = [as_column(variable) for variable in row.variables]
    if attrs := row.attrs | ({_native.ENCODING_ATTRIBUTE: row.record} if row.record else {}):
        values = _struct(attrs)
        marks = {_native.EXTENSION_NAME_KEY: _native.GLOBAL_ATTRS_EXTENSION}
        columns.append((_field(_native.GLOBAL_ATTRS, values, marks), values))
    if not columns:
        return pa.RecordBatch.from_struct_array(pa.array([{}], pa.struct([])))
    fields, arrays = zip(*columns, strict=True)
    return pa.RecordBatch.from_arrays(list(arrays), schema=pa.schema(fields))

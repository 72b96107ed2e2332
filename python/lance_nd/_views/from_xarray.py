"""From a row that was written from xarray, the dataset as it was."""

from typing import Any

import numpy as np

from .. import _native
from .._record import Json
from .._values import literals
from .._values.to_numpy import Decoder, attribute, attributes, typed_attribute
from .fields import ChunkPosition, Field, View, plain_field


def _attribute(value: Any, kind: str) -> Any:
    if kind == "bytes":
        text = attribute(value)
        return np.char.encode(text) if isinstance(text, np.ndarray) else text.encode()
    typed = typed_attribute(value, np.dtype(kind))
    is_python_type = isinstance(typed, np.generic) and kind in ("|b1", "<i8", "<f8")
    return typed.item() if is_python_type else typed


def _attributes(entries: list[Any], held: dict[str, Any]) -> dict[str, Any]:
    """An entry is a name, `[name, type]`, or `[name, null, value]` if the row cannot hold it."""
    attrs = {}
    for entry in entries:
        name, kind, *literal = (entry, "") if isinstance(entry, str) else entry
        if literal:
            attrs[literals.load(name)] = literals.load(literal[0])
        elif name in held:
            attrs[name] = _attribute(held[name], kind) if kind else attribute(held[name])
    return attrs


def _decoder(entry: Json) -> Decoder:
    return Decoder(
        literals.load_dtype(entry["dtype"]),
        entry.get("item", ""),
        entry.get("calendar", "standard"),
        entry.get("year_zero"),
        None if entry.get("none") else np.nan,
    )


def _field(variable: _native.Variable, entry: Json) -> Field:
    held = variable.attrs
    attrs = _attributes(entry.get("attrs", []), held)
    # If the row lacks one that its record names, Lance has renamed it.
    if len(attrs) < len(entry.get("attrs", [])):
        known = {*attrs, "coordinates"}
        attrs |= attributes({name: held[name] for name in held if name not in known})
    return Field(
        variable,
        variable.name,
        tuple(entry.get("dims", variable.dims)),
        attrs,
        literals.load(entry.get("encoding")) or {},
        _decoder(entry),
        is_coord=entry.get("coord", False),
    )


def view(section: Json, variables: list[_native.Variable], attrs: dict[str, Any]) -> View:
    """`section` is the record's `xarray`."""
    unclaimed = {variable.name: variable for variable in variables}
    fields = {
        entry["name"]: _field(unclaimed.pop(entry["name"]), entry)
        for entry in section["vars"]
        if entry["name"] in unclaimed
    }
    fields |= {name: plain_field(variable) for name, variable in unclaimed.items()}
    shown = _attributes(section.get("attrs", []), attrs)
    added = {key: attrs[key] for key in attrs if key not in shown and key != "coordinates"}
    chunk = section.get("chunk")
    return View(
        fields,
        shown | attributes(added),
        literals.load(section.get("encoding")) or {},
        keeps_order=True,
        chunk=ChunkPosition(chunk["of"], chunk["starts"]) if chunk else None,
    )

"""Correcting the `units` of one variable in all rows."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

import engines
import tables
from clock import Clock, flush, require
from jobs import OURS, Bench, Contender, Goal, Job, faster
from workloads import files_in

from .copies import sample_tables

NEW_UNITS = "corrected"


def _bytes(table: Path) -> int:
    return sum(Path(name).stat().st_size for name in files_in(table))


def _check(clock: Clock, table: Path, out: Path, name: str) -> int:
    """Returns the bytes written."""
    wanted = {"units": f"{name}.attrs.units", "values": f"{name}.`values`"}
    before, after = (engines.pylance().dataset(path) for path in (table, out))
    units = after.to_table({"units": wanted["units"]})["units"]
    require(units.unique().to_pylist() == [NEW_UNITS], "all rows have the new units")
    last = [after.count_rows() - 1]
    samples = (str(dataset.take(last, wanted)["values"].to_pylist()) for dataset in (before, after))
    require(len(set(samples)) == 1, "the values are as they were")
    written = _bytes(out) - _bytes(table)
    clock.figures = {"percent": 100 * written / _bytes(table)}
    return written


def update(clock: Clock, table: Path, out: Path, name: str) -> int:
    lance_nd = engines.lance_nd()
    tables.copy(table, out)
    with clock:
        lance_nd.open(out).update(f"{name}.attrs.units = '{NEW_UNITS}'")
    return _check(clock, table, out, name)


def _with_units(cells: pa.StructArray) -> pa.StructArray:
    def replaced(struct: pa.StructArray, name: str, child: pa.Array) -> pa.StructArray:
        children = [child if one.name == name else struct.field(one.name) for one in struct.type]
        return pa.StructArray.from_arrays(children, fields=list(struct.type), mask=struct.is_null())

    units = pa.repeat(NEW_UNITS, len(cells))
    return replaced(cells, "attrs", replaced(cells.field("attrs"), "units", units))


def rewrite_column(clock: Clock, table: Path, out: Path, name: str) -> int:
    """One commit. pylance cannot update a nested field, so it writes the whole variable again."""
    lance = engines.pylance()
    tables.copy(table, out)
    with clock:
        dataset, fragments = lance.dataset(out), []
        for fragment in dataset.get_fragments():
            rows = fragment.to_table([name], with_row_address=True)
            cells = pa.chunked_array(map(_with_units, rows[name].chunks))
            rows = rows.set_column(0, rows.schema[0], cells)
            updated, fields = fragment.update_columns(rows, "_rowaddr", "_rowaddr")
            fragments.append(updated)
        change = lance.LanceOperation.Update(updated_fragments=fragments, fields_modified=fields)
        lance.LanceDataset.commit(out, change, read_version=dataset.version)
        flush(out)
    return _check(clock, table, out, name)


def drop_and_add(clock: Clock, table: Path, out: Path, name: str) -> int:
    """Two commits, between which no row has units. It relies on all rows having the variable."""
    lance = engines.pylance()
    tables.copy(table, out)
    with clock:
        dataset = lance.dataset(out)
        column = dataset.schema.field(name)
        attrs = column.type.field("attrs")
        units = attrs.type.field("units")
        attrs = attrs.with_type(pa.struct([units]))
        column = column.with_type(pa.struct([attrs]))
        cells = pa.repeat(NEW_UNITS, dataset.count_rows())
        for field in (units, attrs):
            cells = pa.StructArray.from_arrays([cells], fields=[field])
        dataset.drop_columns([f"{name}.attrs.units"])
        dataset.add_columns(pa.table([cells], schema=pa.schema([column])))
        flush(out)
    return _check(clock, table, out, name)


def jobs(bench: Bench) -> Iterator[Job]:
    ways = {OURS: update, "pylance": rewrite_column, "pylance, two commits": drop_and_add}
    for kind, count, table in sample_tables(bench):
        name = "sst" if kind == "grids" else "PRES"
        yield Job(
            f"attribute-{kind}",
            f"Change an attribute of {count:,} {kind}",
            [Contender(label, way, table, (name,)) for label, way in ways.items()],
            [
                faster(5, "pylance's best way", *list(ways)[1:]),
                Goal("for scale: pylance in one commit", ("pylance",), None),
                Goal("writes under 1% of the table", (), 1, figure="percent"),
            ],
        )

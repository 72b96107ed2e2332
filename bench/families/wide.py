"""A wide, sparse table: each row has a few of thousands of variables."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

import engines
import layout
import tables
from clock import Clock, flush, require
from jobs import OURS, TENTH, Bench, Contender, Job, at_two_sizes, faster, scaling
from workloads import WIDE_VARIABLES_PER_ROW, wide_name, wide_rows

OWN_NAMES = "abc"


@dataclass(frozen=True)
class _Shape:
    rows: int
    variables: int

    def data(self) -> tuple[np.ndarray, np.ndarray]:
        return wide_rows(self.rows, self.variables)

    def wanted(self) -> dict[str, int]:
        """The variables to read: those of the first row."""
        return {wide_name(number): number for number in wide_rows(1, self.variables)[0][0]}


def _our_rows(chosen: np.ndarray, values: np.ndarray) -> list[object]:
    return [
        tables.row(number, dict(zip(map(wide_name, own), planes, strict=True)))
        for number, (own, planes) in enumerate(zip(chosen.tolist(), values, strict=True))
    ]


def _arrow_rows(chosen: np.ndarray, values: np.ndarray) -> pa.Table:
    """Has only the columns that the rows use."""
    fields, columns = [], []
    for number in np.unique(chosen):
        fields.append(layout.field(wide_name(number), values.dtype, {}))
        is_chosen = chosen == number
        columns.append(layout.cells(fields[-1], values[is_chosen], is_chosen.any(axis=1)))
    return pa.table(columns, schema=pa.schema(fields))


def _writer(out: Path, with_pylance: bool, mode: str, *data: np.ndarray) -> Callable[[], None]:
    """Prepares the rows as the engine likes them, and gives the call that writes them."""
    engine = engines.pylance() if with_pylance else engines.lance_nd()
    rows = _arrow_rows(*data) if with_pylance else _our_rows(*data)

    def write_rows() -> None:
        if with_pylance:
            engine.write_dataset(rows, out, mode=mode, data_storage_version=layout.FILE_VERSION)
            flush(out)
        else:
            with getattr(engine, mode)(out) as writer:
                writer.write(rows)

    return write_rows


def _require_columns(
    found: pa.Table, shape: _Shape, chosen: np.ndarray, values: np.ndarray
) -> None:
    for name, number in shape.wanted().items():
        cells, is_chosen = found[name].combine_chunks(), chosen == number
        require(np.array_equal(cells.is_valid(), is_chosen.any(axis=1)), f"{name} is in its rows")
        is_equal = np.array_equal(layout.values(cells.flatten()[0]), values[is_chosen].ravel())
        require(is_equal, f"{name} has its values")


def _require_table(table: Path, shape: _Shape, *data: np.ndarray) -> None:
    _require_columns(engines.pylance().dataset(table).to_table(list(shape.wanted())), shape, *data)


def write(clock: Clock, unused: Path, out: Path, shape: _Shape, with_pylance: bool) -> None:
    data = shape.data()
    write_rows = _writer(out, with_pylance, "create", *data)
    with clock:
        write_rows()
    _require_table(out, shape, *data)


def open_table(clock: Clock, table: Path, out: Path, shape: _Shape, with_pylance: bool) -> None:
    engine = engines.pylance() if with_pylance else engines.lance_nd()
    with clock:
        rows = (engine.dataset if with_pylance else engine.open)(table).count_rows()
    require(rows == shape.rows, "the table has all rows")


def append(clock: Clock, table: Path, out: Path, shape: _Shape, with_pylance: bool) -> None:
    data = shape.data()
    tables.copy(table, out)
    write_rows = _writer(out, with_pylance, "append", *(part[:1] for part in data))
    with clock:
        write_rows()
    _require_table(out, shape, *(np.concatenate([part, part[:1]]) for part in data))


def read(clock: Clock, table: Path, out: Path, shape: _Shape, with_pylance: bool) -> None:
    engine, wanted = engines.pylance() if with_pylance else engines.lance_nd(), shape.wanted()
    with clock:
        if with_pylance:
            found = engine.dataset(table).to_table(list(wanted))
        else:
            found = list(engine.open(table).scan(list(wanted)))
    chosen, values = shape.data()
    if with_pylance:
        _require_columns(found, shape, chosen, values)
        return
    planes = [row[name].to_numpy() for row in found for name in sorted(row)]
    expected = values[np.isin(chosen, list(wanted.values()))]
    require(np.array_equal(planes, expected), "the variables have their values")


def _write_own_names(count: int, out: Path) -> None:
    """Two versions, between which the first variable of each row changes."""
    for change, mode in enumerate(("create", "overwrite")):
        with engines.lance_nd().create(out, mode) as writer:
            for number in range(count):
                planes = {f"{name}{number}": tables.small_plane(number) for name in OWN_NAMES}
                planes[f"{OWN_NAMES[0]}{number}"] += change
                writer.write(tables.row(number, planes, {f"note{number}": "its own"}))


def diff(clock: Clock, table: Path, out: Path, count: int) -> None:
    lance_nd = engines.lance_nd()
    with clock:
        changed = lance_nd.open(table).diff(1, key="number")["changes"]
    expected = [[f"{OWN_NAMES[0]}{number}"] for number in range(count)]
    require([row["variables"] for row in changed] == expected, "each row names its change")


def verify(clock: Clock, table: Path, out: Path, count: int) -> None:
    lance_nd = engines.lance_nd()
    with clock:
        result = lance_nd.verify(table)
    is_read = result["bytes_checked"] == tables.live_bytes(table)
    require(result["ok"] and is_read, "each byte is checked")


def _own_name_jobs(bench: Bench) -> Iterator[Job]:
    def contender(function: Callable[..., None], name: str, count: int) -> Contender:
        table = partial(bench.table, f"own-names-{count}", partial(_write_own_names, count))
        return Contender(name, function, table, (count,))

    for function in (diff, verify):
        yield at_two_sizes(
            f"scale-names-{function.__name__}",
            f"rows with names of their own: {function.__name__}",
            bench.count(400, 2),
            partial(contender, function),
        )


def jobs(bench: Bench) -> Iterator[Job]:
    yield from _own_name_jobs(bench)
    shape = _Shape(bench.count(10_000, 20), bench.count(2048, WIDE_VARIABLES_PER_ROW + 4))
    wider = _Shape(shape.rows, 10 * shape.variables)

    def table(of: _Shape, with_pylance: bool) -> Path:
        keep = bench.store if with_pylance else bench.table
        name = f"wide-{of.rows}x{of.variables}"
        return keep(name, lambda out: _writer(out, with_pylance, "create", *of.data())())

    def contender(function: Callable[..., None], name: str, of: _Shape) -> Contender:
        source = None if function is write else partial(table, of, name == "pylance")
        return Contender(name, function, source, (of, name == "pylance"))

    for name, title, function in (
        ("write", f"write {shape.rows:,} rows", write),
        ("open", "open", open_table),
        ("append", "append one row", append),
        ("read", f"read {WIDE_VARIABLES_PER_ROW} variables", read),
    ):
        yield Job(
            f"wide-{name}",
            f"Wide, {shape.variables:,} variables: {title}",
            [contender(function, engine, shape) for engine in (OURS, "pylance")],
            [faster(5 if function is write else 10, "pylance")],
        )
        yield scaling(
            f"scale-variables-{name}",
            f"{shape.variables:,}, then {wider.variables:,} variables: {title}",
            contender(function, TENTH, shape),
            contender(function, OURS, wider),
        )

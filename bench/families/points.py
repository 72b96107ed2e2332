"""DuckDB on the points of many profiles: through our table, and in a flat Parquet file."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

import engines
from clock import Clock, require
from jobs import OURS, Bench, Contender, Goal, Job

from .profiles import _Archive

COLUMNS = ["JULD", "LATITUDE", "LONGITUDE", "PRES", "TEMP"]
PEER = "DuckDB on Parquet"


def _write_question(flat: Path, out: Path) -> None:
    """The month of the middle point and a box around it, with the answer by NumPy."""
    table = pq.read_table(flat, columns=COLUMNS)
    time, latitude, longitude, _, temperature = (column.to_numpy() for column in table.columns)
    known = np.flatnonzero(~np.isnat(time) & ~np.isnan(latitude + longitude + temperature))
    middle = known[len(known) // 2]
    month = time[middle].astype("M8[M]")
    south, west = round(latitude[middle]) - 15, round(longitude[middle]) - 30
    is_inside = (time.astype("M8[M]") == month) & (latitude >= south) & (latitude <= south + 30)
    is_inside &= (longitude >= west) & (longitude <= west + 60)
    sql = (
        f"SELECT PRES, TEMP FROM points WHERE JULD >= '{month}-01' AND JULD < '{month + 1}-01' "
        f"AND LATITUDE BETWEEN {south} AND {south + 30} "
        f"AND LONGITUDE BETWEEN {west} AND {west + 60}"
    )
    total = float(np.nansum(temperature[is_inside], dtype=np.float64))
    out.write_text(json.dumps({"sql": sql, "points": int(is_inside.sum()), "sum": total}))


def _connect() -> Any:
    import duckdb

    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.sql("SELECT 1").to_arrow_table()
    return connection


def box_and_month(clock: Clock, source: Path, out: Path, question: Path) -> None:
    lance_nd, connection, asked = engines.lance_nd(), _connect(), json.loads(question.read_text())
    with clock:
        if source.suffix == ".parquet":
            connection.read_parquet(str(source)).create_view("points")
        else:
            connection.register("points", lance_nd.open(source).points(COLUMNS))
        found = connection.sql(asked["sql"]).to_arrow_table()
    total = np.nansum(found["TEMP"].to_numpy(), dtype=np.float64)
    is_right = len(found) == asked["points"] and np.isclose(total, asked["sum"], rtol=1e-9)
    require(is_right, "the points are those of the box and the month")


def jobs(bench: Bench) -> Iterator[Job]:
    archive = _Archive(bench, bench.count(1000, 2) * 100)
    question = bench.inputs.folder / f"{archive.name}-box.json"

    def save_points(out: Path) -> None:
        """DuckDB writes it, so its layout is the one that DuckDB likes."""
        points = engines.lance_nd().open(archive.table()).query(COLUMNS)
        _connect().from_arrow(points).write_parquet(str(out))

    def flat() -> Path:
        file = bench.store(f"{archive.name}-box.parquet", save_points)
        bench.store(question.name, lambda out: _write_question(file, out))
        return file

    def table() -> Path:
        flat()
        return archive.table()

    yield Job(
        "points-box",
        f"A box and a month with DuckDB, {archive.title}",
        [
            Contender(OURS, box_and_month, table, (question,)),
            Contender(PEER, box_and_month, flat, (question,)),
        ],
        [Goal("within 2 × DuckDB on a flat Parquet file", (PEER,), 2, "within")],
        repeats=4,
    )

"""Aggregates over the points of many profiles, beside DuckDB on a flat file of those points."""

import multiprocessing
from collections.abc import Iterator
from pathlib import Path

import netCDF4
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import engines
from clock import CORES, Clock, require, run_command
from jobs import OURS, Bench, Contender, Goal, Job

SELECT = (
    "date_trunc('month', JULD) AS month, floor(LATITUDE / 10) * 10 AS band, "
    "avg(TEMP) AS mean, count(*) AS n"
)
WHERE = "TEMP_QC = '1' AND PRES < 100"
FILES_AT_ONCE = 1000


def _levels(path: Path) -> pa.Table | None:
    with netCDF4.Dataset(path) as file:
        if "TEMP" not in file.variables:
            return None
        file.set_auto_maskandscale(False)
        days, latitude, pressure, temperature, flags = (
            file[name][:] for name in ("JULD", "LATITUDE", "PRES", "TEMP", "TEMP_QC")
        )
    times = np.datetime64("1950-01-01") + np.round(days * 86400e6).astype("m8[us]")
    return pa.table(
        {
            "JULD": times.repeat(pressure.shape[1]),
            "LATITUDE": latitude.repeat(pressure.shape[1]),
            "PRES": pa.array(pressure.ravel(), mask=pressure.ravel() == 99999),
            "TEMP": pa.array(temperature.ravel(), mask=temperature.ravel() == 99999),
            "TEMP_QC": flags.ravel().astype(str),
        }
    )


def _write_flat_file(folder: Path, out: Path) -> None:
    """DuckDB writes it, so its layout is the one that DuckDB likes."""
    import duckdb

    files, pieces = sorted(folder.rglob("*.nc")), []
    with multiprocessing.get_context("fork").Pool(CORES) as pool:
        for first in range(0, len(files), FILES_AT_ONCE):
            some = pool.map(_levels, files[first : first + FILES_AT_ONCE])
            if found := [table for table in some if table is not None]:
                pieces.append(pa.concat_tables(found).combine_chunks())
    duckdb.from_arrow(pa.concat_tables(pieces)).write_parquet(str(out))


def _write_answer(flat: Path, out: Path) -> None:
    levels = pq.read_table(flat, filters=[("TEMP_QC", "=", "1"), ("PRES", "<", 100)]).to_pandas()
    keys = [levels.JULD.to_numpy().astype("M8[M]"), np.floor(levels.LATITUDE / 10)]
    np.save(out, levels.TEMP.astype("f8").groupby(keys).agg(["mean", "size"]).to_numpy())


def _require_means(found: pa.Table, answer: Path) -> None:
    lines, expected = np.stack([found["mean"], found["n"]], axis=1), np.load(answer)
    is_right = lines.shape == expected.shape and np.allclose(lines, expected, 1e-9, 0, True)
    require(lines.size and is_right, "the means are those of the files")


def monthly_mean(clock: Clock, table: Path, out: Path, answer: Path) -> None:
    lance_nd = engines.lance_nd()
    with clock:
        found = lance_nd.open(table).query(SELECT, WHERE, group_by="month, band").read_all()
    _require_means(found, answer)


def monthly_mean_by_duckdb(clock: Clock, flat: Path, out: Path, answer: Path) -> None:
    import duckdb

    database = duckdb.connect(config={"threads": CORES})
    database.execute("SELECT 1").to_arrow_table()
    question = f"SELECT {SELECT} FROM levels WHERE {WHERE} GROUP BY ALL ORDER BY month, band"
    with clock:
        database.read_parquet(str(flat)).create_view("levels")
        found = database.execute(question).to_arrow_table()
    _require_means(found, answer)


def jobs(bench: Bench) -> Iterator[Job]:
    count = 100 * bench.count(1000, 2)
    kind = "look-alike" if bench.inputs.argo else "plain"
    name = f"profiles-{kind}-{count}"
    answer = bench.inputs.folder / f"{name}-monthly-mean.npy"

    def flat_file() -> Path:
        flat = bench.store(
            f"{name}-levels.parquet",
            lambda out: _write_flat_file(bench.inputs.profiles(count), out),
        )
        bench.store(answer.name, lambda out: _write_answer(flat, out))
        return flat

    def table() -> Path:
        flat_file()
        return bench.table(
            name, lambda out: run_command("create", bench.inputs.profiles(count), out)
        )

    yield Job(
        "summary-monthly-mean",
        f"Monthly mean by latitude band of good shallow temperatures, {count:,} {kind} profiles",
        [
            Contender(OURS, monthly_mean, table, (answer,)),
            Contender("DuckDB, flat Parquet", monthly_mean_by_duckdb, flat_file, (answer,)),
        ],
        [Goal("at least as fast as DuckDB on a flat Parquet file", ("DuckDB, flat Parquet",), 1)],
        repeats=4,
    )

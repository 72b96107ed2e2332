"""DuckDB and Polars give the same answers on `Table.points` as on all its points in memory."""

import datetime
import pickle
import random

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pytest
import xarray as xr
from api_support import write

import lance_nd
from grid_files import SPLIT_BYTES, write_grid

SELECT = ["time", "lat AS y", "temp", "level", "flag", "id", "doxy", "temp * 2 AS twice"]
START = np.datetime64("2024-01-01", "us")


def profile(number):
    """The types differ from row to row, and some rows lack variables."""
    chance = np.random.default_rng(number)
    levels = int(chance.integers(1, 6))
    temp = chance.choice([25.1, 0.1, -0.0, 7, np.nan], (2, levels)).astype("fd"[number % 2])
    variables = {
        "time": ("cast", START + np.array([number * 24, number * 24 + 6], "m8[h]")),
        "lat": ("cast", np.float32([number / 10, np.nan if number % 5 == 0 else -number / 10])),
        "temp": (("cast", "depth"), temp),
        "level": ("depth", np.arange(levels, dtype="i2" if number % 3 else "i4")),
        "flag": ("depth", chance.choice(["a", "a ", "b", "it's"], levels)),
    }
    if number % 4 == 0:
        variables["doxy"] = ("depth", chance.uniform(0, 9, levels))
    if number % 7 == 3:
        variables = {name: variables[name] for name in ("time", "lat")}
    return xr.Dataset(variables, attrs={"id": f"p{number % 6}" if number % 2 else number % 6})


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return write(
        tmp_path_factory.mktemp("points") / "t.lance",
        *map(profile, range(40)),
        casting="auto",
        stats=True,
    )


@pytest.fixture
def database():
    settings = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    with duckdb.connect(config=settings) as connection:
        yield connection


CONSTANTS = {
    "time": [datetime.datetime(2024, 1, day, hour) for day in (2, 9, 31) for hour in (0, 6)],
    "y": [0.1, 0.3, -1.2, float(np.float32(0.3)), 2.0],
    "temp": [25.1, float(np.float32(25.1)), 0.1, 0.0, 7.0, 1e300],
    "level": [0, 1, 3],
    "flag": ["a", "a ", "b", "it's"],
    "id": ["p1", "2", "2.0", "p"],
    "doxy": [2.5, 6.0],
    "twice": [50.2, 14.0],
}
OPERATORS = {"=": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}


def condition(chance, depth=2):
    """The same in SQL and for Polars."""
    kind = chance.choice(["compare"] * 4 + ["in", "null"] + ["AND", "OR", "NOT"] * depth)
    if kind in ("AND", "OR", "NOT"):
        (sql, first), (other, second) = condition(chance, depth - 1), condition(chance, depth - 1)
        if kind == "NOT":
            return f"NOT ({sql})", ~first
        return f"({sql}) {kind} ({other})", first & second if kind == "AND" else first | second
    name = chance.choice(list(CONSTANTS))
    values = chance.sample(CONSTANTS[name], 2)
    spelt = [
        repr(one) if isinstance(one, int | float) else "'" + str(one).replace("'", "''") + "'"
        for one in values
    ]
    if kind == "null":
        return f"{name} IS NULL", pl.col(name).is_null()
    if kind == "in":
        items = pl.Series(values, dtype=pl.Float32 if name == "y" else None).implode()
        return f"{name} IN ({', '.join(spelt)})", pl.col(name).is_in(items)
    symbol = chance.choice(list(OPERATORS))
    return f"{name} {symbol} {spelt[0]}", getattr(pl.col(name), OPERATORS[symbol])(values[0])


def test_generated_questions_get_the_answers_of_the_whole_points(table, database):
    points, whole = table.points(SELECT), table.query(SELECT).read_all()
    chance, sizes = random.Random(0), set()
    for _ in range(100):
        sql, expression = condition(chance)
        columns = chance.sample(whole.column_names, chance.randint(1, 3))
        question = f"SELECT {chance.choice([', '.join(columns), 'count(*)'])} FROM {{}} WHERE {sql}"
        ours = database.sql(question.format("points")).fetchall()
        theirs = database.sql(question.format("whole")).fetchall()
        assert ours == theirs, question
        frames = pl.scan_pyarrow_dataset(points), pl.from_arrow(whole).lazy()
        ours, theirs = (frame.filter(expression).select(columns).collect() for frame in frames)
        assert ours.equals(theirs), expression
        sizes.add(len(ours))
    assert len(sizes) > 30


@pytest.mark.parametrize(
    "filter",
    [
        pc.field("temp") > 25.1,
        pc.field("temp") < 0.1 + 1e-12,
        pc.scalar(0.3) < pc.field("y"),
        pc.field("level") < 0.5,
        pc.field("time") >= pa.scalar(START + np.timedelta64(1, "ns")),
        pc.field("time") == pa.scalar(datetime.date(2024, 1, 3)),
        pc.field("doxy").isin([None, 1.0]),
        pc.field("id") < "3",
        pc.field("id") == "4",
        (pc.field("id") == "p1") | (pc.field("doxy") <= 2),
        pc.utf8_upper(pc.field("flag")) == "B",
    ],
)
def test_a_filter_means_what_it_does_to_arrow(table, filter):
    expected = table.query(SELECT).read_all().filter(filter)
    assert len(expected)
    assert table.points(SELECT).to_table(filter=filter).equals(expected)


def test_a_projection_keeps_the_number_of_points(table, database, tmp_path):
    files = [write_grid(tmp_path / f"{number}.nc", number) for number in range(2)]
    lance_nd.ingest(files, tmp_path / "split.lance", split_bytes=SPLIT_BYTES)
    grids = lance_nd.open(tmp_path / "split.lance")
    for source, select in [(table, SELECT), (grids, ["id", "time", "lat", "depth", "sst"])]:
        points, whole = source.points(select), source.query(select).read_all()
        whole = whole.cast(points.schema)
        for name in whole.column_names:
            assert points.to_table(columns=[name]).equals(whole.select([name]))
        assert database.sql("SELECT count(*) FROM points").fetchall() == [(len(whole),)]
        assert pl.scan_pyarrow_dataset(points).select(pl.len()).collect().item() == len(whole)
        assert points.count_rows() == len(pl.sql("SELECT * FROM points").collect()) == len(whole)


def test_other_rows_and_variables_are_not_read(tmp_path, database):
    """Damage shows what is read: the middle of each data file belongs to `wide`."""
    uri, chance = tmp_path / "t.lance", np.random.default_rng(0)
    for day in range(2):
        variables = {
            "wide": ("x", chance.random(200_000)),
            "time": START + np.timedelta64(day, "D"),
        }
        with lance_nd.append(uri) if day else lance_nd.create(uri, stats=True) as writer:
            writer.write(xr.Dataset(variables, attrs={"id": f"p{day}"}))
        if not day:
            (first,) = (uri / "data").iterdir()
    damaged = bytearray(first.read_bytes())
    damaged[len(damaged) // 2] ^= 0xFF
    first.write_bytes(damaged)

    points = lance_nd.open(uri).points(["time", "wide", "id"])
    with pytest.raises(lance_nd.CorruptError):
        points.to_table()
    assert database.sql("SELECT count(time) FROM points").fetchall() == [(400_000,)]
    for later in ("time > '2024-01-01 12:00'", "id IN ('p1', 'p7', 'p9')"):
        found = database.sql(f"SELECT count(wide) FROM points WHERE {later}").fetchall()
        assert found == [(200_000,)]
    frame = pl.scan_pyarrow_dataset(points)
    assert frame.select("time").collect().shape == (400_000, 1)
    noon = datetime.datetime(2024, 1, 1, 12)
    for later in (pl.col("time") > noon, pl.col("id").is_in(["p1", "p7"])):
        assert len(frame.filter(later).collect()) == 200_000


def test_times_are_microseconds_unless_that_would_cut_them(tmp_path):
    lance_nd.ingest(write_grid(tmp_path / "a.nc", 0), tmp_path / "t.lance")
    table = lance_nd.open(tmp_path / "t.lance")
    assert table.points("time").schema.field(0).type == pa.timestamp("us")
    with lance_nd.append(tmp_path / "t.lance") as writer:
        writer.write(xr.Dataset(coords={"time": [START + np.timedelta64(1, "ns")]}))
    assert writer.table.points("time").to_table()["time"][-1].value % 1000 == 1


def test_a_comparison_that_we_refuse_is_left_to_arrow(tmp_path):
    rows = [
        xr.Dataset({"t": ("x", [low, 300.0], {"units": units})})
        for low, units in [(1, "degC"), (280, "K")]
    ]
    points = write(tmp_path / "t.lance", *rows).points(["t", "t.attrs.units AS units"])
    assert points.to_table(["units"], pc.field("t") < 290)["units"].to_pylist() == ["degC", "K"]


def test_points_stay_at_their_version_with_their_conditions(tmp_path):
    table = write(tmp_path / "t.lance", *map(profile, range(6)), casting="auto")
    options = {"filter": "doxy IS NULL", "where": "level > 0 OR lat < 0 -- deep"}
    whole = table.query(SELECT, **options).read_all().filter(pc.field("temp") < 8)
    points = table.points(SELECT, **options).filter(pc.field("temp") < 8)
    table.delete("true")
    assert len(whole) > 2
    assert pickle.loads(pickle.dumps(points)).to_table().equals(whole)
    assert points.head(2).equals(whole.slice(0, 2))


def test_wrong_uses_are_refused(table):
    with pytest.raises(lance_nd.InvalidArgumentError, match="did you mean temp"):
        table.points(["tmep"])
    with pytest.raises(lance_nd.InvalidArgumentError, match="no aggregates"):
        table.points("id, avg(temp)")
    points = table.points(SELECT)
    with pytest.raises(lance_nd.InvalidArgumentError, match="did you mean level"):
        points.to_table(["levl"])
    with pytest.raises(TypeError, match=r"Table\.points"):
        points.filter("temp > 1")
    with pytest.raises(pa.ArrowInvalid):
        ds.Scanner.from_dataset(points).to_table()

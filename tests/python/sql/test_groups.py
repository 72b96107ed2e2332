"""Aggregates, groups, orders and limits, and what the columns of a result say of themselves."""

import datetime
import os
import random

import duckdb
import netCDF4
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lance_nd
from grid_files import SPLIT_BYTES, part_labels, write_grid
from long_profiles import LONG_QUESTION, long_profiles
from programs import cli, fail
from small_files import UNWRITTEN, points, times, write

CASES = int(os.environ.get("LANCE_ND_SQL_CASES", "100"))
BEST = "CASE WHEN DATA_MODE = 'R' THEN TEMP ELSE TEMP_ADJUSTED END"
NUMBERS = ["TEMP", "PSAL", "PRES", "LATITUDE", "CYCLE_NUMBER", BEST, "coalesce(PSAL, TEMP)"]
NUMBERS += ["TEMP - TEMP_ADJUSTED", "abs(LATITUDE) * 2", "CASE WHEN TEMP > 10 THEN 1 ELSE 0 END"]
KEYS = ["DATA_MODE", "TEMP_QC", "PLATFORM_NUMBER", "CYCLE_NUMBER % 3", "TEMP > 10", "PSAL IS NULL"]
KEYS += ["date_trunc('month', JULD)", "date_part('year', JULD)", "floor(LATITUDE / 10) * 10"]
KEYS += ["ceil(LATITUDE / 100)", "floor(PRES / 512)", "round(TEMP)"]
TERMS = ["TEMP_QC = '1'", "PRES < 100", "TEMP > 20.5", "JULD >= '2010-01-01'", "PSAL IS NULL"]
TERMS += ["DATA_MODE IN ('R', 'A')", "LATITUDE BETWEEN -30 AND 10", f"{BEST} < 5", "TEMP > 99"]


def table_of(folder, **options):
    lance_nd.ingest([folder], folder / "t.lance", **options)
    return lance_nd.open(folder / "t.lance")


def levels_of(path):
    """A line for each level of each profile."""
    with netCDF4.Dataset(path) as file:
        file.set_auto_maskandscale(False)
        shape = file["PRES"].shape

        def spread(values, missing):
            cells = (
                np.broadcast_to(np.reshape(a, (shape[0], -1)), shape) for a in (values, missing)
            )
            values, missing = (cell.ravel() for cell in cells)
            return pa.array(values, mask=missing)

        columns = {}
        for name in ("PRES", "TEMP", "TEMP_ADJUSTED", "PSAL", "LATITUDE", "CYCLE_NUMBER", "JULD"):
            if name in file.variables:
                values = file[name][:]
                missing = (values == file[name]._FillValue) | (values != values)
                if name == "JULD":
                    micros = np.round(np.where(missing, 0, values) * 86400e6).astype("m8[us]")
                    values = np.datetime64("1950-01-01") + micros
                columns[name] = spread(values, missing)
        for name in ("DATA_MODE", "TEMP_QC", "PLATFORM_NUMBER"):
            if name in file.variables:
                chars = file[name][:]
                texts = netCDF4.chartostring(chars) if name == "PLATFORM_NUMBER" else chars
                texts = np.char.rstrip(texts.astype(str))
                columns[name] = spread(texts, texts == "")
    return pa.table(columns)


@pytest.fixture(scope="module")
def argo(shared_data, tmp_path_factory):
    files = sorted((shared_data / "argo").glob("*.nc"))[::6]
    uri = tmp_path_factory.mktemp("argo") / "argo.lance"
    lance_nd.ingest(files[: len(files) // 2], uri)
    cli("append", *files[len(files) // 2 :], uri)
    database = duckdb.connect()
    database.register("levels", pa.concat_tables(map(levels_of, files), promote_options="default"))
    return lance_nd.open(uri), database


def some_aggregate(chance):
    number = chance.choice(NUMBERS)
    return chance.choice(
        [
            *(f"{name}({number})" for name in ("count", "sum", "avg", "min", "max", "stddev")),
            f"{chance.choice(['count', 'min', 'max'])}({chance.choice(KEYS)})",
            f"max({number}) - min({number})",
            f"sum({number}) / (count(*) + 1)",
            "count(*)",
        ]
    )


def assert_same_lines(ours, theirs, question):
    assert ours.num_rows == theirs.num_rows, question
    for found, expected in zip(ours.columns, theirs.columns, strict=True):
        expected = expected.cast(found.type)
        if pa.types.is_floating(found.type):
            assert found.is_null() == expected.is_null(), question
            np.testing.assert_allclose(found, expected, 1e-9, 1e-9, err_msg=question)
        else:
            assert found == expected, question


def test_sql_generated_groups_agree_with_duckdb(argo):
    table, database = argo
    lines = 0
    for seed in range(CASES):
        chance = random.Random(seed)
        keys = chance.sample(KEYS, chance.randrange(4))
        select = [f"{key} AS k{i}" for i, key in enumerate(keys)]
        select += [f"{some_aggregate(chance)} AS a{i}" for i in range(chance.randint(1, 4))]
        terms = chance.choice([" AND ", " OR "]).join(chance.sample(TERMS, chance.randint(1, 2)))
        # Each file has pressures, so with them the points of any query are the levels.
        where = f"({terms}) AND (PRES IS NULL OR PRES IS NOT NULL)"
        group_by = [chance.choice([key, f"k{i}", str(i + 1)]) for i, key in enumerate(keys)]
        order_by = chance.sample(
            ["count(*) DESC", "min(PRES)", "max(TEMP) DESC"], chance.randrange(3)
        )
        limit = chance.choice([None, None, 1, 7])
        ours = table.query(select, where, group_by=group_by, order_by=order_by, limit=limit)
        question = f"SELECT {', '.join(select)} FROM levels WHERE {where}"
        if keys:
            order = ", ".join([*order_by, *(f"k{i}" for i in range(len(keys)))])
            question += f" GROUP BY {', '.join(group_by)} ORDER BY {order}"
        theirs = database.sql(question + (f" LIMIT {limit}" if limit else "")).to_arrow_table()
        assert_same_lines(ours.read_all(), theirs, question)
        lines += theirs.num_rows
    assert lines > 5 * CASES


def test_sql_generated_orders_and_limits_agree_with_duckdb(argo):
    table, database = argo
    for seed in range(CASES // 5):
        chance = random.Random(seed)
        select = [f"{item} AS c{i}" for i, item in enumerate(chance.sample(NUMBERS + KEYS, 3))]
        select = ", ".join([*select, "PRES"])
        order = [key + chance.choice(["", " DESC"]) for key in ("c0", "2", "c2", "PRES")]
        order, where = ", ".join(chance.sample(order, 4)), chance.choice(TERMS)
        limit = chance.choice([0, 5, 1000])
        question = f"SELECT {select} FROM levels WHERE {where} ORDER BY {order} LIMIT {limit}"
        ours = table.query(select, where, order_by=order, limit=limit).read_all()
        assert_same_lines(ours, database.sql(question).to_arrow_table(), question)


def test_the_command_gives_a_monthly_series_with_its_labels(argo, tmp_path):
    table, database = argo
    select = f"date_trunc('month', JULD) AS month, avg({BEST}) AS mean, count(*) AS n"
    options = ["--where", "PRES < 50", "--group-by", "Month", "--order-by", "n DESC", "--limit", 9]
    out = tmp_path / "series.parquet"
    assert cli("query", table.uri, "--select", select, *options, "-o", out) == {"rows": 9}
    question = f"SELECT {select} FROM levels WHERE PRES < 50 GROUP BY 1 ORDER BY n DESC, 1 LIMIT 9"
    saved = pq.read_table(out)
    assert_same_lines(saved, database.sql(question).to_arrow_table(), question)
    assert saved.schema.metadata == {
        b"lance_nd:table": table.uri.encode(),
        b"lance_nd:version": b"2",
    }
    assert saved.field("mean").metadata[b"units"] == b"degree_Celsius"
    assert saved.field("mean").metadata[b"standard_name"] == b"sea_water_temperature"


def test_labels_are_given_only_where_they_are_true(tmp_path):
    said = {"units": "degC", "long_name": "Warmth", "standard_name": "sea_surface_temperature"}
    for name, more in {"a": {}, "b": {}, "c": {"units": "Celsius", "long_name": "Heat"}}.items():
        write(tmp_path / f"{name}.nc", sst=("time", [1.0], said | more), time=times([0]))
    other = said | {"units": "K", "standard_name": "sea_surface_skin_temperature"}
    write(tmp_path / "d.nc", sst=("time", [280.0], other), time=times([0]))
    table = table_of(tmp_path)

    def labels(select, **options):
        result = table.query(select, **options).read_all()
        assert result.schema.metadata[b"lance_nd:version"] == b"1"
        return {k.decode(): v.decode() for k, v in (result.field(0).metadata or {}).items()}

    celsius = "sst.attrs.units != 'K'"
    assert labels("sst", filter=celsius) == labels("max(sst)", where=celsius) == said
    assert labels("sst", filter=celsius, order_by="time", limit=1) == said
    assert labels("stddev(sst)", filter=celsius) == {"units": "degC"}
    assert labels("in_units(sst, 'K')") == {"units": "K", "long_name": "Warmth"}
    assert labels("sst, sst.attrs.units") == {"long_name": "Warmth"}
    assert labels("sst + 273.15", filter=celsius) == labels("count(sst)") == labels("time") == {}


def test_numbers_that_are_not_in_the_units_of_their_variable_have_none(tmp_path):
    packed = ("time", np.array([1, 2], "i2"), {"scale_factor": 0.5, "units": "K"})
    write(tmp_path / "raw" / "a.nc", sst=packed)
    assert not table_of(tmp_path / "raw", raw=True).query("sst").schema.field(0).metadata
    write(tmp_path / "model" / "a.nc", sst=packed, time=times([0, 59], calendar="360_day"))
    result = table_of(tmp_path / "model").query("sst, CAST(time AS double)", "time < '2000-02'")
    assert [field.metadata for field in result.schema] == [{b"units": b"K"}, None]


def test_missing_values_count_for_nothing_and_are_one_group(tmp_path):
    values = np.array([1, -9, np.nan, 3], "f4")
    write(tmp_path / "a.nc", v=("n", values, {"_FillValue": -9}), k=("n", [0.0, np.nan, 1.0, -0.0]))
    write(tmp_path / "b.nc", v=("n", np.array([UNWRITTEN["f4"], 8], "f4")))
    write(tmp_path / "c.nc", k=("n", [1.0]))
    select = "k, count(*), count(v), sum(v), avg(v), min(v), stddev(v)"
    assert points(table_of(tmp_path), select, group_by="k") == [
        (0, 2, 2, 4, 2, 1, pytest.approx(2**0.5)),
        (1, 2, 0, None, None, None, None),
        (None, 3, 1, 8, 8, 8, None),
    ]


@pytest.mark.parametrize("where", ["v IS NULL OR v > -9", "p % 7 < 5", "p < 2", "v > 0"])
def test_keys_that_repeat_along_a_dimension_agree_with_duckdb(tmp_path, where):
    chance, flat = np.random.default_rng(1), []
    for number in range(60):
        # Rows of one type are walked together, and short profiles have their keys hashed.
        dtype = ["f4", "f8"][number // 5 % 2]
        shape = (chance.integers(1, 4), [1, 3, 40, 300][number // 10 % 4])
        k = chance.choice([1, 2, 12, np.nan], shape[0])
        p = np.arange(shape[1], dtype="f8")
        v = chance.normal(size=shape).astype(dtype)
        v[chance.random(shape) < chance.choice([0, 0.3, 1], (shape[0], 1))] = np.nan
        cells = ("b a", v.T) if number % 13 == 0 else ("a b", v)
        write(tmp_path / f"{number:02}.nc", k=("a", k), p=("b", p), v=cells)
        columns = zip("kpv", np.broadcast_arrays(k[:, None], p, v.astype("f8")), strict=True)
        flat.append(pa.table({name: pa.array(x.ravel(), from_pandas=True) for name, x in columns}))
    table, levels = table_of(tmp_path), duckdb.from_arrow(pa.concat_tables(flat))
    for key in ["floor(k / 10)", "CASE WHEN k > 1 THEN 'far' ELSE 'near' END", "k + floor(p / 64)"]:
        select = (
            f"{key}, count({key}), count(*), count(v), sum(v), avg(k), min(v), stddev(v), max(p)"
        )
        question = f"SELECT {select} FROM levels WHERE {where} GROUP BY 1 ORDER BY 1"
        ours = table.query(select, where, group_by="1").read_all()
        assert_same_lines(ours, levels.query("levels", question).to_arrow_table(), question)


def test_a_key_is_refused_only_where_a_point_passes(tmp_path):
    levels = ("a b", np.arange(60.0).reshape(3, 20))
    write(tmp_path / "a.nc", k=("a", [1e30, 2.0, 3.0]), p=levels)
    table, select = table_of(tmp_path), "CAST(k AS int), count(*)"
    assert points(table, select, where="p >= 20", group_by="1") == [(2, 20), (3, 20)]
    with pytest.raises(ValueError, match=r"a\.nc"):
        points(table, select, where="p >= 19", group_by="1")


def test_flags_are_told_from_longer_and_empty_texts(tmp_path):
    # In the last stretch, as many bytes as texts.
    flags = ["1", "4"] * 100 + ["1"] * 70 + ["11", ""] * 100 + ["1"]
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("n", len(flags))
        file.createVariable("qc", str, "n")[:] = np.array(flags, object)
    assert points(table_of(tmp_path), "qc = '1'") == [flag == "1" for flag in flags]


def test_runs_of_equal_texts_end_where_they_should(tmp_path):
    lengths = range(1, 70)
    names = [["ab", "ac", "", "abc"][run % 4] for run in lengths for _ in range(run)]
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("n", len(names))
        file.createVariable("name", str, "n")[:] = np.array(names, object)
    assert points(table_of(tmp_path), "upper(name) || 'x'") == [
        name.upper() + "x" for name in names
    ]


def test_sums_and_spreads_keep_their_digits(tmp_path):
    far = 1e9 + np.random.default_rng(0).normal(0, 0.01, (3, 400_000))
    for number, values in enumerate(far):
        narrow = np.array([2**24, 1, 1], "f4")
        wide = ("m", np.full(3, 2**62))
        write(
            tmp_path / f"{number}.nc", v=("n", values), f=("m", narrow), i=wide, c=("m", [0.1] * 3)
        )
    table = table_of(tmp_path)
    assert points(table, "sum(f), sum(i), stddev(c)") == [(3 * (2**24 + 2), 9 * 2.0**62, 0)]
    for group_by in (None, "v > 0"):
        assert points(table, "stddev(v)", group_by=group_by) == [
            pytest.approx(far.std(ddof=1), 1e-6)
        ]
    top = points(table, "v", order_by="v DESC", limit=70_000)
    assert top == np.sort(far, None)[::-1][:70_000].tolist()
    assert points(table, "v", limit=400_001) == far.ravel()[:400_001].tolist()


def test_units_that_differ_are_never_added_up(tmp_path):
    write(tmp_path / "a.nc", sst=("n", [10.0, 20.0], {"units": "degC"}))
    write(tmp_path / "b.nc", sst=("n", [303.15], {"units": "K"}))
    table = table_of(tmp_path)
    for select, options in [
        ("avg(sst)", {}),
        ("count(sst), max(sst)", {}),
        ("max(sst), min(sst.attrs.units)", {}),
        ("count(*)", {"group_by": "round(sst)"}),
        ("count(*)", {"order_by": "sum(sst)"}),
    ]:
        with pytest.raises(lance_nd.InvalidArgumentError, match=r"different units.*in_units"):
            table.query(select, **options)
    assert points(table, "count(sst), avg(in_units(sst, 'degC'))") == [(3, pytest.approx(20))]
    by_units = points(table, "sst.attrs.units AS u, avg(sst)", group_by="u")
    assert by_units == [("K", 303.15), ("degC", 15)]


def test_times_are_grouped_in_their_own_calendars(tmp_path):
    write(tmp_path / "a.nc", time=times([58, 59, 60], calendar="360_day"), v=("time", [1, 2, 4]))
    write(tmp_path / "b.nc", time=times([59, 60]), v=("time", [8, 16]))
    table, model = table_of(tmp_path), "source_file LIKE '%a.nc'"
    february, march = datetime.datetime(2000, 2, 1), datetime.datetime(2000, 3, 1)
    monthly = points(table, "date_trunc('month', time) AS time, sum(v)", group_by="time")
    assert monthly == [(february, 11), (march, 20)]
    daily = points(table, "left(CAST(time AS string), 10), sum(v)", group_by="time")
    assert daily == [("2000-02-29", 9), ("2000-02-30", 2), ("2000-03-01", 20)]
    span = points(table, "max(time), max(time) - min(time)", filter=model)
    assert span == [(march, datetime.timedelta(days=2))]
    assert points(table, "max(time - timestamp '2000-01-01')") == [datetime.timedelta(days=60)]
    with pytest.raises(lance_nd.InvalidArgumentError, match=r"2000-02-30.*CAST.*date_part"):
        table.query("time, sum(v)", group_by="time")


def test_an_id_is_one_group_as_a_number_and_as_text(tmp_path):
    for number, value in enumerate([2, "2 ", "10", 10]):
        write(tmp_path / f"{number}.nc", {"id": value}, v=("n", [number]))
    table = table_of(tmp_path)
    assert points(table, "id, sum(v), sum(id)", group_by="id") == [("10", 5, 20), ("2", 1, 4)]
    with pytest.raises(lance_nd.InvalidArgumentError, match="in other rows"):
        table.query("max(id)")


def test_a_split_file_gives_the_same_groups(tmp_path):
    answers = []
    for name, options in {"whole": {}, "split": {"split_bytes": SPLIT_BYTES}}.items():
        for number in range(2):
            write_grid(tmp_path / name / f"{number}.nc", number)
        table = table_of(tmp_path / name, **options)
        select = "lat, count(*), count(sst), avg(sst), stddev(ice), max(time), max(nd_max(sst))"
        answers.append(table.query(select, "flag > 0", group_by="lat").read_all())
        assert points(table, "count(*)") == [2]
    assert part_labels(table.uri) and answers[0].num_rows == 13
    assert_same_lines(*answers, "split")


def test_groups_that_are_read_in_many_steps_miss_no_point(tmp_path):
    table, expected = long_profiles(tmp_path / "t.lance")
    assert_same_lines(table.query(*LONG_QUESTION, group_by="station").read_all(), expected, "steps")


@pytest.mark.parametrize("where", ["qc = '1'", "qc <> '?'", "qc IS NULL", "NOT qc < '2' OR p < 3"])
def test_missing_flags_stay_missing_in_many_steps(tmp_path, where):
    chance, flat = np.random.default_rng(1), []
    for number in range(40):
        # An empty text keeps the flags around it from being read as single bytes.
        letters = [b"1", b"4", b"?", b" ", *([b"\0"] if number == 25 else [])]
        flags = np.repeat(chance.choice(np.array(letters, "S1"), 20_000), chance.integers(1, 4))
        p = np.arange(len(flags), dtype="f8")
        write(tmp_path / f"{number:02}.nc", qc=("n", flags, {"_FillValue": b" "}), p=("n", p))
        flat.append(pa.table({"qc": pa.array(flags.astype(str), mask=flags == b" "), "p": p}))
    table, levels = table_of(tmp_path), duckdb.from_arrow(pa.concat_tables(flat))
    for key in ["qc", "coalesce(qc, '-') || 'x'", "length(qc)", "floor(p / 8192)"]:
        select = f"{key}, count(*), count(qc), min(qc), max(qc), sum(p)"
        question = f"SELECT {select} FROM levels WHERE {where} GROUP BY 1 ORDER BY 1"
        ours = table.query(select, where, group_by="1").read_all()
        assert_same_lines(ours, levels.query("levels", question).to_arrow_table(), question)


def test_dimensions_that_change_places_among_many_rows_are_lined_up(tmp_path):
    square = np.arange(9.0).reshape(3, 3)
    for number in range(30):
        write(tmp_path / f"{number:02}.nc", a=("x y", square), b=("x y", square))
    write(tmp_path / "17.nc", a=("x y", square), b=("y x", square.T))
    assert points(table_of(tmp_path), "count(*)", where="a = b") == [30 * 9]


def test_too_many_groups_are_refused(tmp_path):
    x, y = ("x", np.arange(4000, dtype="i2")), ("y", np.arange(2501, dtype="i2"))
    write(tmp_path / "a.nc", x=x, y=y, v=("y x", np.zeros((2501, 4000), "i1")))
    message = fail("query", table_of(tmp_path).uri, "--select", "count(*)", "--group-by", "x,y")
    assert "more than 10000000 groups; group by coarser values" in message


@pytest.mark.parametrize(
    ("arguments", "words", "place"),
    [
        (["PRES, avg(TEMP)"], '--group-by "PRES"', "PRES"),
        (["avg(TEMP) - PRES"], "min(PRES)", "PRES"),
        (["PRES / 10", "--group-by", "TEMP"], '--group-by "PRES / 10"', "PRES"),
        (["avg(TEMP)", "--order-by", "PRES"], "neither grouped", "PRES"),
        (["PRSE, avg(TEMP)"], "did you mean PRES", None),
        (["1 + avg(max(TEMP))"], "not inside another", "max"),
        (["TEMP", "--where", "PRES < avg(PRES)"], "only in a query's --select", "avg"),
        (["avg(TEMP) AS t", "--group-by", "t"], "use --order-by", "avg"),
        (["stdev(TEMP), count(*)"], "did you mean stddev", "stdev"),
        (["year(JULD), count(*)", "--group-by", "1"], "date_part('year', time)", "year"),
        (["median(TEMP)"], "Table.points", "median"),
        (["max(TEMP, PRES)"], "greatest", "max"),
        (["avg(JULD)"], "need numbers", "JULD"),
        (["in_units(avg(TEMP), 'K')"], "inside the aggregate", "in_units"),
        (["avg(DATA_MODE)"], "cannot cast", "DATA_MODE"),
        (["count(DISTINCT TEMP)"], "--group-by", "DISTINCT"),
        (["TEMP", "--order-by", "2"], "no column 2", None),
        ([" , "], "at least one variable, as in --select", None),
    ],
)
def test_a_mistake_is_shown_with_the_nearest_valid_form(argo, arguments, words, place):
    message = fail("query", argo[0].uri, "--select", *arguments)
    assert words in message
    if place:
        text, caret = message.splitlines()[-2:]
        assert text[caret.index("^") :].startswith(place)

"""A predicate or a query says of each file what is true of that file."""

from datetime import datetime

import lance
import numpy as np
import pyarrow as pa
import pytest

import lance_nd
from lance_nd import InvalidArgumentError
from programs import cli, fail
from small_files import UNWRITTEN, chars, points, selected, suggested, times, write

f4, f8, i2, i4 = np.float32, np.float64, np.int16, np.int32


@pytest.fixture
def table_of(tmp_path):
    """Takes each file as its variables, with any global attributes under `attrs`."""

    def make(raw=False, **files):
        for name, content in files.items():
            write(tmp_path / "in" / f"{name}.nc", **content)
        lance_nd.sync(tmp_path / "in", tmp_path / "t.lance", raw=raw, compact=False, jobs=1)
        return lance_nd.open(tmp_path / "t.lance")

    return make


def refusal(call, *arguments, **options):
    with pytest.raises(InvalidArgumentError) as caught:
        call(*arguments, **options)
    return str(caught.value)


def test_a_wider_newcomer_changes_no_answer_and_rewrites_nothing(table_of):
    before = table_of(a={"attrs": {"level": f4(1.1)}, "v": ("x", f4([25.1]))})
    table = table_of(b={"attrs": {"level": 0.9}, "v": ("x", f8([25.1, 3]))})
    assert table.info()["fragments"][0]["bytes"] == before.info()["fragments"][0]["bytes"]
    for predicate in ("nd_any(v = 25.1)", "array_has(v.values, 25.1)", "nd_max(v) IN (25.1, 7)"):
        assert selected(table, predicate) == ["a", "b"]
    assert selected(table, "nd_any(v > 25.1)") == []
    assert table.query(["v"]).schema == pa.schema({"v": pa.float64()})
    assert table.purge("level = 1.1")["rows_deleted"] == 1


def test_a_conversion_keeps_the_type_of_a_row_unless_it_widens_the_column(tmp_path):
    narrow, wide = (write(tmp_path / f"{t.__name__}.nc", v=("x", t([25.1]))) for t in (f4, f8))
    for casting, files, found in [("safe", (wide, narrow), 2), ("promote", (narrow, wide), 1)]:
        lance_nd.ingest(files[0], tmp_path / casting)
        lance_nd.ingest(files[1], tmp_path / casting, mode="append", casting=casting)
        assert lance_nd.open(tmp_path / casting).count_rows("nd_any(v = 25.1)") == found


def test_compaction_takes_back_the_space_of_a_replaced_column(table_of):
    table = table_of(a={"v": ("x", np.random.default_rng(1).random(100_000, f4))})
    table.widen("v", pa.float64())
    before = table.info()
    assert before["advice"][0]["command"].startswith("lance-nd compact")
    assert table.compact()["fragments_removed"] == 1
    assert table.info()["bytes"] < before["bytes"] - 300_000
    assert table.compact()["fragments_removed"] == 0


def test_text_that_spells_a_number_is_one_beside_numbers(table_of):
    ids = {"a": i4(2), "b": " 2.0", "c": "n/a", "d": f4(10)}
    table = table_of(**{name: {"attrs": {"id": value}} for name, value in ids.items()})
    assert selected(table, "id = 2") == ["a", "b"]
    assert selected(table, "id != 2") == selected(table, "id > 9") == ["d"]
    assert selected(table, "id = 'n/a'") == ["c"]
    assert points(table, "id") == ["2", " 2.0", "n/a", "10"]


@pytest.mark.parametrize(
    "values, attrs",
    [
        (f4([10, np.nan]), {}),
        (f4([10, UNWRITTEN["f4"]]), {}),
        (i2([10, UNWRITTEN["i2"]]), {}),
        (i2([20, UNWRITTEN["i2"]]), {"scale_factor": f4(0.5)}),
        (i4([10, UNWRITTEN["i4"]]), {"missing_value": i4(-1)}),
        (f4([10, -99.9]), {"missing_value": -99.9}),
        (f8([10, -99.9]), {"missing_value": f4(-99.9)}),
        (f4([10, -1e34]), {"missing_value": "-1.e+34f"}),
        (i2([10, -2]), {"missing_value": i2([-1, -2])}),
        (i2([10, -1]), {"_Unsigned": "True", "missing_value": i2(-1)}),
    ],
)
def test_what_is_missing_never_matches(table_of, values, attrs):
    table = table_of(a={"v": ("x", values, attrs)})
    assert selected(table, "nd_any(v != 10) OR array_max(v.values) > 10 OR nd_min(v) < 10") == []
    assert selected(table, "nd_count(v IS NULL) = 1 AND nd_all(v = 10) AND nd_max(v) = 10") == ["a"]
    assert points(table, "v") == [10, None]


def test_values_are_data_if_only_a_limit_or_a_custom_speaks_against_them(table_of):
    table = table_of(
        a={"v": ("x", i2([UNWRITTEN["i2"]]), {"_FillValue": i2(0)})},
        b={"v": ("x", np.int8([UNWRITTEN["i1"]]))},
        c={"v": ("x", f4([-5]), {"valid_min": f4(0)})},
    )
    assert selected(table, "nd_any(v < 0)") == ["a", "b", "c"]


@pytest.mark.parametrize("scale, limit", [(0.5, "valid_max"), (-0.5, "valid_min")])
def test_the_limits_of_packed_values_are_in_their_units(table_of, scale, limit):
    packing = {
        "scale_factor": f4(scale),
        "add_offset": f4(280),
        "valid_min": i2(0),
        "valid_max": i2(100),
    }
    table = table_of(good={"v": ("x", i2([0, 100]), packing)}, bad={"v": ("x", i2([101]), packing)})
    outside = f"nd_any(v {'>' if scale > 0 else '<'} v.attrs.{limit})"
    assert selected(table, outside) == ["bad"]


def test_a_variable_that_a_row_lacks_is_missing_and_spares_it(table_of):
    table = table_of(
        both={"a": ("x", f4([1, 2])), "b": ("x", f4([9, 0]))},
        cold={"a": ("x", f4([1]))},
        neither={"c": ("x", f4([1]))},
        warm={"a": ("x", f4([7]))},
    )
    assert selected(table, "nd_any(a > 5 OR b > 5)") == ["both", "warm"]
    assert selected(table, "NOT nd_any(a > 5 OR b > 9)") == ["both"]
    assert selected(table, "nd_count(a > 0 OR b > 0) >= 0 OR nd_any(b IS NULL)") == ["both"]
    assert points(table, "a", "b", where="a > 5 OR b > 5") == [(1, 9), (7, None)]
    assert "no variable or global attribute d" in refusal(table.count_rows, "nd_any(d > 1)")


def test_ragged_arrays_join_by_their_counts_and_indices(table_of):
    table = table_of(
        a={
            "lat": ("station", f4([70, 0])),
            "home": ("profile", i4([1, 0, 1]), {"instance_dimension": "station"}),
            "day": ("profile", i4([5, 6, 7])),
            "size": ("profile", i4([2, 1, 1]), {"sample_dimension": "obs"}),
            "temp": ("obs", f4([28, 27, 1, 29, UNWRITTEN["f4"]])),
        }
    )
    assert points(table, "lat", "day", "temp") == [
        *[(0, 5, 28), (0, 5, 27), (70, 6, 1), (0, 7, 29), (None, None, None)]
    ]
    assert selected(table, "nd_any(lat > 60 AND temp > 25)") == []
    assert points(table, "temp", where="temp > 0", order_by="lat DESC") == [1, 28, 27, 29]


def test_dimensions_that_nothing_joins_are_refused_whatever_the_stats(table_of):
    grid = {"y": ("y", f4([1, 2])), "x": ("x", f4([5, 6]))}
    table = table_of(spanned=grid | {"v": ("y x", np.ones((2, 2)))}, crossed=grid)
    for call in (table.count_rows, table.delete):
        message = refusal(call, "nd_any(y = 99 AND x = 5)")
        assert "x and y do not combine" in message
        assert "1 row: " in message and "crossed.nc" in message
    assert selected(table, f"{suggested(message)} AND nd_any(y = 2 AND x = 5)") == ["spanned"]


def test_padding_makes_no_difference_but_is_kept(table_of):
    table = table_of(
        blank={"attrs": {"centre": "north  "}, "ship": chars("Aurora  ")},
        nul={"attrs": {"centre": "north"}, "ship": chars("Aurora\0\0")},
    )
    for predicate in (
        *("nd_any(ship = 'Aurora ')", "nd_all(ship IN ('Aurora'))", "nd_max(ship) <= 'Aurora'"),
        *("array_has(ship.values, 'Aurora')", "nd_any(ship LIKE '%ra')", "centre = 'north'"),
    ):
        assert selected(table, predicate) == ["blank", "nul"]
    assert points(table, "ship") == ["Aurora", "Aurora"]
    assert next(iter(table.scan()))["ship"].values.to_pylist() == ["Aurora  "]


def test_units_that_differ_are_refused_and_can_be_converted(table_of):
    def sst(value, units):
        return {"sst": ("x", f4([value]), {"units": units})}

    table = table_of(a=sst(26, "degC"), b=sst(45, "degrees C"), c=sst(41, "warmth"))
    assert selected(table, "nd_any(sst > 40)") == ["b", "c"]
    assert table.read("sst").ravel().tolist() == [26, 45, 41]
    table = table_of(k=sst(299, "K"))
    for message in (
        refusal(table.count_rows, "nd_max(sst) > 400"),
        refusal(table.count_rows, prune="sst.values > 400"),
        refusal(table.read, "sst"),
        refusal(table.query, ["sst"]),
        refusal(table.purge, "nd_any(sst > 40)"),
        refusal(table.delete, "nd_any(sst > 40)"),
    ):
        assert "sst is in different units" in message and "'K' (1 row: " in message
        assert selected(table, f"{suggested(message)} AND nd_any(sst > 40)") == ["b", "c"]
    assert selected(
        table, "sst.attrs.units != 'warmth' AND nd_any(in_units(sst, 'degC') > 40)"
    ) == ["b"]
    assert points(table, "sst", "sst.attrs.units")[-1] == (299, "K")
    assert selected(table, "nd_count(sst IS NULL) = 0") == ["a", "b", "c", "k"]


@pytest.mark.parametrize("raw", [False, True])
def test_times_compare_in_the_calendar_of_their_row(table_of, raw):
    calendars = ["360_day", "all_leap", "julian", "noleap", "standard"]
    table = table_of(
        raw,
        **{
            name: {"time": times([59], "days since 2001-01-01", calendar=name)}
            for name in calendars
        },
    )
    assert selected(table, "nd_any(time = '2001-02-30')") == ["360_day"]
    assert selected(table, "nd_max(time) = '2001-02'") == ["360_day", "all_leap"]
    assert selected(table, "nd_any(time >= '2001/3/1')") == calendars[2:]
    assert selected(table, "nd_any(time + INTERVAL '1 day' = '2001-03-01')") == calendars[:2]
    assert points(table, "date_part('day', time)") == [30, 29, 1, 1, 1]
    assert points(table, "time.attrs.calendar", order_by="time")[:2] == ["all_leap", "360_day"]


def test_a_date_that_a_timestamp_cannot_hold_is_refused_and_never_null(table_of):
    table = table_of(a={"time": times([58, 59, 60], calendar="360_day")})
    message = refusal(points, table, "time")
    assert "2000-02-30" in message and "CAST(time AS string)" in message and "date_part" in message
    assert points(table, "CAST(time AS string)")[1] == "2000-02-30T00:00:00"
    assert points(table, "time", where="time != '2000-02-30'") == [
        datetime(2000, 2, 29),
        datetime(2000, 3, 1),
    ]


def test_far_years_and_unwritten_steps_are_ordinary(table_of):
    table = table_of(
        far={"time": times([0], "days since 2300-01-01")},
        gap={"time": times([1, UNWRITTEN["i4"]], "seconds since 2020-01-01", "i4")},
        near={"time": times([0, UNWRITTEN["f8"]])},
    )
    assert selected(table, "nd_min(time) < '2010'") == ["near"]
    assert selected(table, "nd_any(time > now() + INTERVAL '100 years')") == ["far"]
    years = [time and time.year for time in points(table, "time", order_by="time DESC")]
    assert years == [2300, 2020, 2000, None, None]


def test_an_odd_file_refuses_only_while_it_is_there(table_of):
    table = table_of(a={"time": times([1])}, odd={"time": times([1], "months since 2000-01-01")})
    late = "nd_any(time > '2000-01-01')"
    message = refusal(table.count_rows, late)
    assert "no fixed length (1 row: " in message and "odd.nc" in message
    assert selected(table, f"{suggested(message)} AND {late}") == ["a"]
    assert table.delete("NOT is_decoded(time)") == 1
    assert selected(table, late) == ["a"]
    assert "odd.nc in version 1" in refusal(table.purge, late)
    table.purge("source_file LIKE '%odd.nc'")
    assert table.purge(late)["rows_deleted"] == 1


def test_numbers_among_times_are_refused_by_name(table_of):
    table = table_of(
        a={"time": times([1])}, b={"time": times([2])}, odd={"time": times([3], "steps")}
    )
    message = refusal(table.query, ["time"])
    assert "odd.nc" in message
    assert len(points(table, "time", filter=suggested(message))) == 2


def test_a_value_that_has_no_answer_is_counted_by_its_rows(table_of):
    table = table_of(**{name: {"ship": chars(name)} for name in ("7", "it's", "x")})
    message = refusal(table.count_rows, "nd_any(CAST(ship AS int) = 7)")
    assert "(2 rows, such as " in message
    assert selected(table, f"{suggested(message)} AND nd_any(CAST(ship AS int) = 7)") == ["7"]


def test_a_bare_name_is_the_variable_or_else_the_attribute(table_of):
    table = table_of(a={"attrs": {"depth": 5}}, b={"attrs": {"depth": 5}, "depth": ("x", f4([9]))})
    assert selected(table, "nd_any(depth = 5)") == ["a"]
    assert selected(table, "__global_attrs__.depth = 5") == ["a", "b"]
    assert points(table, "depth") == [5, 9]
    for slip in ("\"depth\" != 'a'", "\"dpeth\" != 'a'", "'depth' = 'depth'"):
        assert "bare or in `backticks`" in refusal(table.delete, slip)


def test_rows_and_points_come_in_the_order_that_is_asked_for(table_of, tmp_path):
    for number, day in enumerate([5, 1, 9, 3]):
        content = {"time": times([day, day + 5]), "v": ("time", f4([day, day + 5]))}
        table = table_of(**{f"f{number}": content | {"attrs": {"parity": number % 2}}})
    table = table_of(timeless={"v": ("time", f4([0, 0]))})
    assert table.read("v", 0, order_by="time").tolist() == [1, 3, 5, 9, 0]
    assert table.read("v", 0, order_by=["parity", "time.max DESC"]).tolist() == [9, 5, 3, 1, 0]
    rows = table.scan(order_by="time desc", limit=3, batch_size=2)
    assert [row["v"].to_numpy()[0] for row in rows] == [9, 5, 3]
    assert points(table, "v", order_by="time") == [1, 3, 5, 6, 8, 9, 10, 14, 0, 0]
    found = cli(
        "query", table.uri, "--select", "round(v / 2, 1) AS half,parity", "--order-by", "half DESC"
    )
    assert found["points"][0] == {"half": 7, "parity": 0}
    assert cli("scan", table.uri, "--order-by", "time", "--limit", 1)[0]["attrs"]["parity"] == 1
    assert "did you mean time" in fail("scan", table.uri, "--order-by", "tme")


def test_sorting_and_diff_go_by_what_values_mean(table_of):
    table_of(b={"attrs": {"id": f4(1.1)}, "time": times([59], calendar="360_day")})
    table = table_of(
        a={"attrs": {"id": "x "}, "time": times([0], "days since 2300-01-01")},
        b={"attrs": {"id": 1.1}, "time": times([59], calendar="360_day")},
        c={"time": times([0])},
    )
    assert table.diff(1, key="id")["changed"] == [1.1]
    table.compact(sort_by="time")
    assert [file[-4] for file in points(table, "source_file")] == ["c", "b", "a"]
    assert lance.dataset(table.uri).to_table()["__stats__plain"].to_pylist() == [True, None, None]

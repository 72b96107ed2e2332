"""A file has the same answer among other files as in a table of its own."""

import os
import random
import shutil

import numpy as np
import pytest

import lance_nd
from lance_nd import InvalidArgumentError
from small_files import UNWRITTEN, chars, points, selected, suggested, times, write

CASES = int(os.environ.get("LANCE_ND_SQL_CASES", "150"))
NUMBERS = [0, 1, 2.5, 25.1, 26, -99.9, 300]
DATES = ["2000-02-28", "2000-03-01", "2000-02-30", "2000-02", "2000", "2000/02/29 12:00", "2300"]
TEXTS = ["ab", "ab ", "b", "1", "25.1"]
COMPARISONS = ["=", "!=", "<", "<=", ">", ">="]


def random_numbers(chance, dims, size):
    dtype = chance.choice(["f4", "f4", "f8", "i2", "i4"])
    values, attrs = np.array(chance.choices(NUMBERS, k=size)).astype(dtype), {}
    if units := chance.choice(["degC", "degC", "Celsius ", "degree_C", "K", "odd", ""]):
        attrs["units"] = units
    gap = chance.choice(["none", "unwritten", "fill", "text", "double", "packed"])
    if gap in ("unwritten", "packed"):
        values[0] = UNWRITTEN[dtype]
    attrs |= {
        "fill": {"_FillValue": values[0]},
        "text": {"missing_value": "26"},
        "double": {"missing_value": -99.9},
        "packed": {"scale_factor": np.float32(0.5), "valid_max": values[-1]},
    }.get(gap, {})
    return dims, values, attrs


def random_times(chance):
    calendar = chance.choice(["standard", "standard", "noleap", "360_day", "all_leap", "julian"])
    units = chance.choice([*["days since 2000-01-01"] * 6, "Days since 2300", "years since 1900"])
    values = sorted(chance.sample([30, 57, 58, 59, 59.5, 60, 61, UNWRITTEN["f8"]], 3))
    return times(values, units, calendar=calendar)


def random_file(chance, path):
    kinds = [np.float32, np.float64, np.int32, str]
    attrs = {"id": chance.choice(kinds)(chance.choice(NUMBERS)), "centre": chance.choice(TEXTS)}
    variables = {
        "a": random_numbers(chance, "time", 3),
        "b": random_numbers(chance, *chance.choice([("time", 3), ("time", 3), ("station", 2)])),
        "time": random_times(chance),
        "ship": chars(chance.choice(TEXTS).ljust(6, chance.choice(" \0"))),
    }
    if variables["b"][0] == "station" and chance.random() < 0.8:
        variables["size"] = ("station", np.int32([1, 2]), {"sample_dimension": "time"})
    lacking = [name for name in (*attrs, "a", "b", "time", "ship") if chance.random() < 0.2]
    write(
        path,
        {name: attrs[name] for name in attrs if name not in lacking},
        **{name: variables[name] for name in variables if name not in lacking},
    )
    return lacking


def table_of_its_own(path, lacking):
    """The names that the file lacks are known from a row that is deleted."""
    donor = write(
        path.with_suffix(".donor.nc"),
        {name: 1 for name in lacking if name in ("id", "centre")},
        **{
            name: times([1]) if name == "time" else ("x", [1.0])
            for name in lacking
            if name not in ("id", "centre")
        },
    )
    lance_nd.ingest([path], path.with_suffix(".lance"), jobs=1)
    lance_nd.ingest([donor], path.with_suffix(".lance"), mode="append", jobs=1)
    table = lance_nd.open(path.with_suffix(".lance"))
    assert table.delete("source_file LIKE '%.donor.nc'") == 1
    return table


def at_points(chance, depth):
    if depth and chance.random() < 0.5:
        form = chance.choice(["({} AND {})", "({} OR {})", "NOT {}"])
        return form.format(at_points(chance, depth - 1), at_points(chance, depth - 1))
    name, op, number = chance.choice("ab"), chance.choice(COMPARISONS), chance.choice(NUMBERS)
    return chance.choice([
        f"{name} {op} {number}", f"{name} {op} {number}", f"{name} IN ({number}, 25.1)",
        f"{name} BETWEEN 1 AND {number}", f"a {op} b", f"{name} IS NULL", f"id {op} {number}",
        f"in_units({name}, 'degC') {op} {number}", f"time {op} '{chance.choice(DATES)}'",
        f"time {op} '{chance.choice(DATES)}'", f"date_part('day', time) {op} 29", "time IS NULL",
        f"time + INTERVAL '1 month' {op} '2000-03-29'", f"ship {op} '{chance.choice(TEXTS)}'",
        f"ship {op} {number}",
    ])  # fmt: skip


def in_rows(chance, depth):
    if depth and chance.random() < 0.5:
        form = chance.choice(["({} AND {})", "({} OR {})", "NOT {}"])
        return form.format(in_rows(chance, depth - 1), in_rows(chance, depth - 1))
    name, op, number = chance.choice("ab"), chance.choice(COMPARISONS), chance.choice(NUMBERS)
    condition, extreme = at_points(chance, 2), chance.choice(["min", "max"])
    return chance.choice([
        f"nd_any({condition})", f"nd_any({condition})", f"nd_any({condition})",
        f"nd_all({condition})", f"nd_count({condition}) {op} 1",
        f"nd_{extreme}({name}) {op} {number}",
        f"nd_{extreme}(time) {op} '{chance.choice(DATES)}'", f"array_has({name}.values, {number})",
        f"array_{extreme}({name}.values) {op} {number}", f"id {op} {number}", f"{name} IS NULL",
        f"centre {op} '{chance.choice(TEXTS)}'",
    ])  # fmt: skip


@pytest.fixture(scope="module", params=[1, 2])
def archive(request, tmp_path_factory):
    """Each file's own table, and tables of all that are stored in different ways."""
    chance, folder = random.Random(request.param), tmp_path_factory.mktemp("alone")
    files = [folder / f"f{number:02}.nc" for number in range(14)]
    alone = {file.stem: table_of_its_own(file, random_file(chance, file)) for file in files}
    mixed = []
    for stats in (True, False):
        uri = folder / f"{stats}.lance"
        chance.shuffle(files)
        lance_nd.ingest(files[:5], uri, stats=stats, jobs=1)
        for more in (files[5:6], files[6:]):
            lance_nd.ingest(more, uri, mode="append", jobs=1)
        compacted = lance_nd.open(shutil.copytree(uri, folder / f"{stats}-compacted.lance"))
        compacted.compact(sort_by="time")
        mixed += [lance_nd.open(uri), compacted]
    return chance, alone, mixed


def outcome(ask, *arguments):
    try:
        return ask(*arguments)
    except InvalidArgumentError as error:
        return error


def compare(ask, alone, mixed):
    """`ask(table, guard)` gives an answer for each file. Returns whether no guard was needed."""
    own = {name: outcome(ask, table, "true") for name, table in alone.items()}
    refused = {name for name, answer in own.items() if isinstance(answer, Exception)}
    guard = "true"
    while isinstance(answer := outcome(ask, mixed[0], guard), Exception):
        assert refused or "is in different units" in str(answer)
        if "there is no day" in str(answer):
            return False
        assert suggested(answer) not in guard
        guard += f" AND {suggested(answer)}"
    kept = set(selected(mixed[0], guard))
    assert "attrs.units" in guard or "is_decoded" in guard or alone.keys() - kept <= refused
    # In a table of its own, a date that the calendar lacks is taken for a typing mistake.
    assert all("there is no day" in str(own[name]) for name in kept & refused)
    expected = {name: found for each in kept - refused for name, found in own[each].items()}
    for table in mixed:
        answer = ask(table, guard)
        assert {name: answer[name] for name in answer.keys() - refused} == expected
    return guard == "true"


def test_in_filters_and_deletes(archive):
    chance, alone, mixed = archive
    answered = 0
    for _ in range(CASES):
        predicate = in_rows(chance, 2)

        def ask(table, guard, predicate=predicate):
            return dict.fromkeys(selected(table, f"{guard} AND {predicate}"))

        print(predicate)
        answered += compare(ask, alone, mixed)
    assert answered > CASES / 10


def test_in_queries(archive):
    chance, alone, mixed = archive
    found = 0
    for _ in range(CASES // 3):
        where, column = at_points(chance, 2), chance.choice(["a", "b", "CAST(time AS string)"])

        def ask(table, guard, where=where, column=column):
            nonlocal found
            by_file = {}
            for file, value in points(table, "source_file", column, where=where, filter=guard):
                by_file.setdefault(file[-6:-3], []).append(value)
            found += len(by_file)
            return by_file

        print(column, where)
        compare(ask, alone, mixed)
    assert found > CASES

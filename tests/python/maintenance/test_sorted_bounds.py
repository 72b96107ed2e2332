"""A filter skips fragments of a sorted table. That must change no answer and no refusal."""

import random
import shutil
from pathlib import Path

import lance
import numpy as np
import pytest

import lance_nd
from programs import cli
from small_files import chars, times, write

KEYS = ["cycle", "platform", "time", "lat", "code"]
CONSTANTS = {
    "cycle": ["3", "7.5", "'12'", "25.1", "-1", "1e30", "NULL", "'x'"],
    "platform": ["'p1'", "'p2  '", "'10'", "9", "''", "'\u00e9'"],
    "time": ["'2000-02'", "'2000-03-01'", "'2000-02-30'", "'2001'", "timestamp '2000-01-20'", "5"],
    "lat": ["25.1", "0", "-3", "'10.1'", "9.96921e36"],
    "code": ["'c1'", "'c3 '", "2"],
}


def write_archive(folder, dice, is_mixed):
    def pick(usual, *others):
        return dice.choice([usual, usual, usual, *others]) if is_mixed else usual

    for number in range(24):
        attrs = {
            "cycle": pick(np.int32(number), np.float32(number + 0.1), str(number), np.nan),
            "platform": pick(f"p{number // 4} ", str(number), number),
        }
        calendar = pick("standard", "360_day", "noleap")
        latitudes = np.array([number + 0.1, pick(number + 2.1, -999, np.nan)], pick("f4", "f8"))
        described = {"units": pick("degrees_north", "degree_N"), "missing_value": -999}
        variables = {
            "time": times([5 * number, 5 * number + 3], calendar=calendar),
            "lat": ("time", latitudes, described),
            "code": chars(f"c{number // 5} "),
        }
        for names in (attrs, variables):
            names.pop(pick("", dice.choice(list(names))), None)
        write(folder / f"{dice.random()}.nc", attrs, **variables)


def term(dice, name):
    one, other = (dice.choice(CONSTANTS[name]) for _ in range(2))
    tests = [f"{sign} {one}" for sign in ("=", "!=", "<", "<=", ">", ">=")]
    test, more = dice.sample([*tests, f"BETWEEN {one} AND {other}", f"IN ({one}, {other})"], 2)
    if name in ("cycle", "platform"):
        return dice.choice([f"{name} {test}", f"{other} <= {name}", f"NOT {name} {test}"])
    forms = [f"nd_any({name} {test})", f"nd_any({name} {test} AND {name} {more})"]
    return dice.choice([*forms, f"nd_min({name}) {test}", f"nd_max({name}) {test}"])


def outcome(table, asked):
    try:
        return table.query("source_file", filter=asked).read_all()[0].to_pylist()
    except ValueError as error:
        return str(error)


def assert_same_without_bounds(table, dice, keys):
    twin = lance_nd.open(shutil.copytree(table.uri, f"{table.uri}-{table.version}"))
    twin.compact(sort_by=[])
    sizes = set()
    for _ in range(150):
        names = dice.choices([*keys, *keys, *KEYS], k=dice.choice([1, 1, 2]))
        asked = " AND ".join(term(dice, name) for name in names)
        found = outcome(table, asked)
        assert found == outcome(twin, asked), asked
        sizes.add(len(found) if isinstance(found, list) else None)
    assert len(sizes) > 4


@pytest.mark.parametrize("seed", range(8))
def test_skipping_changes_no_answer_and_no_refusal(tmp_path, seed):
    dice, uri = random.Random(seed), tmp_path / "t.lance"
    write_archive(tmp_path / "in", dice, is_mixed=seed % 2 == 1)
    cli("create", tmp_path / "in", uri, *(["--raw"] if seed >= 6 else []))
    table, keys = lance_nd.open(uri), dice.sample(KEYS, 4)
    table.compact(table.info()["bytes"] // dice.choice([8, 100]), order_by=keys)
    assert table.num_fragments >= 4
    assert_same_without_bounds(table, dice, keys)

    table.update(["lat = lat + 9", "cycle = 7"], filter="nd_any(lat < 9)")
    table.update("lat.attrs.units = 'radian'", filter="nd_any(code = 'c4')")
    assert_same_without_bounds(table, dice, keys)
    assert lance.dataset(uri).to_table().num_rows == 24


def test_a_filter_needs_only_its_fragments_until_lance_changes_the_table(tmp_path):
    uri = tmp_path / "t.lance"
    write_archive(tmp_path / "in", random.Random(0), is_mixed=False)
    cli("create", tmp_path / "in", uri)
    table = lance_nd.open(uri)
    table.compact(1, order_by=["time"])
    last = Path(uri, "data", lance.dataset(uri).get_fragments()[-1].data_files()[0].path)
    content = last.read_bytes()
    last.unlink()
    assert table.count_rows("nd_any(time = '2000-02')") == 6
    with pytest.raises(lance_nd.LanceNdError, match="lacks a file"):
        table.count_rows("nd_any(time > '2000-02')")

    last.write_bytes(content)
    theirs = lance.dataset(uri)
    theirs.delete("__global_attrs__.cycle = 7")
    assert lance_nd.open(uri).count_rows("nd_any(time = '2000-02')") == 5

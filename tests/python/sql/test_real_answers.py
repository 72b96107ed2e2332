"""One table of all the real files gives the answers that a reader of each file works out."""

import collections
import random
import re
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import file_oracle
import lance_nd

# One of the files has a variable of this name too.
SOURCE = "__global_attrs__.source_file"
# Those that really are different, whoever reads them.
MIXED_UNITS = {
    "DOXY": {"micromole/kg", "mmol m-3"},
    "rh": {"kg m-2 s-1", "%"},
    "tas": {"K", "C"},
}


@pytest.fixture(scope="module")
def archive(shared_data, tmp_path_factory):
    uri = tmp_path_factory.mktemp("all") / "all.lance"
    lance_nd.ingest([shared_data, shared_data.parent / "cases" / "files"], uri)
    table = lance_nd.open(uri)
    files = table.query([SOURCE]).read_all()[SOURCE].to_pylist()
    variables, attrs = collections.defaultdict(dict), collections.defaultdict(dict)
    for file in files:
        own, described = file_oracle.read(file)
        for name, values in own.items():
            variables[name][file] = values
        for name, value in described.items():
            attrs[name][file] = value
    assert len(files) > 1000
    return table, variables, attrs


def quoted(text, mark="'"):
    return mark + text.replace(mark, 2 * mark) + mark


def alike(by_file):
    """The files in which a variable is of one kind and in one spelling of its units."""
    groups = collections.defaultdict(dict)
    for file, own in by_file.items():
        groups[own.kind, own.units, own.is_packed][file] = own
    return groups.values()


def among(files, everywhere):
    if len(files) == len(everywhere):
        return "true"
    return f"{SOURCE} IN ({', '.join(map(quoted, files))})"


def assert_same_values(found, files):
    first, values = files[0], found.drop_null().to_numpy()
    expected = np.concatenate([own.present for own in files])
    np.testing.assert_array_equal(
        found.is_null(), np.concatenate([own.is_missing.ravel() for own in files])
    )
    if first.is_packed:
        np.testing.assert_allclose(values, expected, 1e-6, 1e-6 * abs(expected).max(initial=0))
    elif first.kind == "time":
        # A double that counts days is good for about a microsecond.
        for ours, theirs in zip(
            values[values != expected], expected[values != expected], strict=True
        ):
            assert abs(np.datetime64(ours) - np.datetime64(theirs)) == np.timedelta64(1, "us")
    else:
        np.testing.assert_array_equal(values, expected)


def random_term(column, files, chance):
    """A comparison with a value that one of the files has, and the files in which it holds."""
    usable = [own for own in files.values() if own.present.size and not own.is_packed]
    if not usable:
        return "false", set()
    values, operator = chance.choice(usable).present, chance.choice("=<>")
    literal = sql = str(values[chance.randrange(len(values))])
    if usable[0].kind == "time" and any(len(time) > 19 for own in usable for time in own.present):
        literal, operator = literal[:19] + ".250500", chance.choice("<>")
    if usable[0].kind != "number":
        sql = quoted(literal)
    elif not np.isfinite(float(literal)):
        sql = f"CAST('{literal}' AS double)"
    hits = {file for file, own in files.items() if file_oracle.holds(own, operator, literal).any()}
    return f"nd_any({column} {operator} {sql})", hits


def test_each_variable_has_the_values_and_answers_of_its_files(archive):
    table, variables, _ = archive
    chance = random.Random(1)
    for name, by_file in variables.items():
        for files in alike(by_file):
            kind, column = next(iter(files.values())).kind, quoted(name, "`")
            guard = f"{among(files, by_file)} AND {column}.dim_sizes IS NOT NULL"
            print(name, next(iter(files)))
            if kind == "undecodable":
                with pytest.raises(lance_nd.InvalidArgumentError, match="cannot be decoded"):
                    table.query([column], filter=guard)
                continue
            select = f"CAST({column} AS string)" if kind == "time" else column
            assert_same_values(table.query([select], filter=guard).read_all()[0], [*files.values()])
            term, hits = random_term(column, files, chance)
            if chance.random() < 0.5:
                assert set(table.preview_delete(f"{guard} AND {term}")["source_files"]) == hits, (
                    term
                )
            else:
                assert table.count_rows(f"{guard} AND {term}") == len(hits), term


def test_attributes_are_found_by_the_values_that_they_have(archive):
    table, _, attrs = archive
    chance = random.Random(1)
    for name, by_file in attrs.items():
        texts = {
            file: value.rstrip(" ") for file, value in by_file.items() if isinstance(value, str)
        }
        if len(texts) == len(by_file) and name != "coordinates":
            wanted = chance.choice(sorted(texts.values()))
            found = table.count_rows(
                f"__global_attrs__.{quoted(name, '`')} != {quoted(wanted + ' ')}"
            )
            assert found == sum(text != wanted for text in texts.values()), name


def test_only_units_that_differ_are_refused(archive):
    table, variables, _ = archive
    refused = {}
    for name, by_file in variables.items():
        numbers = {file: own for file, own in by_file.items() if own.kind == "number"}
        if len({own.units for own in numbers.values()}) < 2:
            continue
        try:
            table.count_rows(f"{among(numbers, by_file)} AND nd_any({quoted(name, '`')} > 0)")
        except lance_nd.InvalidArgumentError as error:
            refused[name] = set(re.findall(r"'([^']*)' \(\d+ row", str(error)))
    assert refused == MIXED_UNITS


def test_a_variable_that_a_file_lacks_is_missing_at_its_points(archive):
    table, variables, _ = archive
    argo = {file: own for file, own in variables["TEMP"].items() if "/argo/" in file}
    count = 0
    for file, temp in argo.items():
        is_warm = ~temp.is_missing & (temp.values > 25)
        doxy = variables["DOXY"].get(file)
        count += (is_warm | (doxy is not None and ~doxy.is_missing & (doxy.values > 300))).sum()
    points = table.query(
        ["TEMP"], "TEMP > 25 OR DOXY > 300", f"{SOURCE} LIKE '%/argo/%' AND TEMP IS NOT NULL"
    )
    assert points.read_all().num_rows == count > 5745


def test_each_observation_of_a_ragged_file_has_its_own_station(archive):
    table, variables, _ = archive
    (file,) = (file for file in variables["rowSize"] if file.endswith("dsg_profile_example.nc"))
    points = table.query(["latitude", "depth"], filter=f"{SOURCE} = {quoted(file)}").read_all()
    expected = np.repeat(variables["latitude"][file].values, variables["rowSize"][file].values)
    np.testing.assert_array_equal(points["latitude"], expected)


@pytest.mark.parametrize("name", ["mrsos", "zostoga"])
def test_model_runs_open_as_cubes_in_their_calendars(archive, name):
    table, variables, _ = archive
    files = sorted(variables[name], key=lambda file: Path(file).name)
    cube = xr.open_dataset(
        table, engine="lance_nd", filter=f"{name} IS NOT NULL", concat_dim="time"
    )
    for times in ("time", "time_bnds"):
        expected = np.concatenate([variables[times][file].values for file in files])
        assert [date.isoformat() for date in cube[times].values.flat] == list(expected.flat)
    expected = np.concatenate([variables[name][file].present for file in files])
    np.testing.assert_array_equal(cube[name].values[cube[name].notnull()], expected)

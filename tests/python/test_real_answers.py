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
    files = table.query(["source_file"]).read_all()["source_file"].to_pylist()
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
    return f"source_file IN ({', '.join(map(quoted, files))})"


def matching(table, predicate):
    found = table.query(["source_file"], filter=predicate).read_all()
    return set(found["source_file"].to_pylist())


def test_queries_give_the_values_of_each_file(archive, subtests):
    table, variables, _ = archive
    for name, by_file in variables.items():
        for files in alike(by_file):
            first, column = next(iter(files.values())), quoted(name, "`")
            select = f"CAST({column} AS string)" if first.kind == "time" else column
            where = f"{among(files, by_file)} AND {column} IS NOT NULL"
            if first.kind == "undecodable":
                with pytest.raises(lance_nd.InvalidArgumentError, match="cannot be decoded"):
                    table.query([select], filter=where).read_all()
                continue
            found = table.query([select], filter=f"{where} AND {column}.dim_sizes IS NOT NULL").read_all()[0]
            is_missing = np.concatenate([own.is_missing.ravel() for own in files.values()])
            expected = np.concatenate([own.present for own in files.values()])
            values = found.drop_null().to_numpy()
            try:
                np.testing.assert_array_equal(found.is_null().to_numpy(), is_missing)
                if first.is_packed:
                    np.testing.assert_allclose(values, expected, 1e-6, 1e-6 * abs(expected).max(initial=0))
                else:
                    np.testing.assert_array_equal(values, expected)
            except AssertionError as error:
                with subtests.test(name, file=next(iter(files))):
                    raise error


def literal_from(own, chance):
    """A value of the file as a person would type it, and that text in SQL."""
    value = own.present[chance.randrange(len(own.present))]
    return (str(value), str(value)) if own.kind == "number" else (value, quoted(value))


def test_predicates_select_the_files_that_they_are_true_of(archive, subtests):
    table, variables, _ = archive
    chance = random.Random(1)
    for name, by_file in variables.items():
        for files in alike(by_file):
            usable = [own for own in files.values() if own.present.size]
            if not usable or usable[0].kind == "undecodable" or usable[0].is_packed:
                continue
            literal, sql = literal_from(chance.choice(usable), chance)
            if sql in ("inf", "-inf") or "\0" in sql:
                continue
            column, operator = quoted(name, "`"), chance.choice("=<>")
            guard = f"{among(files, by_file)} AND {column}.dim_sizes IS NOT NULL"
            predicate = f"{guard} AND nd_any({column} {operator} {sql} OR {column} IS NULL)"
            expected = {
                file
                for file, own in files.items()
                if own.is_missing.any() or file_oracle.holds(own, operator, literal).any()
            }
            exact = f"{guard} AND nd_any({column} {operator} {sql})"
            hits = {file for file, own in files.items() if file_oracle.holds(own, operator, literal).any()}
            doomed = set(table.preview_delete(predicate)["source_files"])
            if (doomed, matching(table, exact)) != (expected, hits):
                with subtests.test(f"{name} {operator} {sql}"):
                    assert (doomed, matching(table, exact)) == (expected, hits)


def test_attributes_are_found_by_the_values_that_they_have(archive):
    table, _, attrs = archive
    chance = random.Random(1)
    for name, by_file in attrs.items():
        texts = {file: value.rstrip(" ") for file, value in by_file.items() if isinstance(value, str)}
        if len(texts) == len(by_file) and name != "coordinates":
            wanted = chance.choice(sorted(texts.values()))
            found = matching(table, f"__global_attrs__.{quoted(name, '`')} != {quoted(wanted + ' ')}")
            assert found == {file for file, text in texts.items() if text != wanted}, name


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
    points = table.query(["TEMP"], "TEMP > 25 OR DOXY > 300", "source_file LIKE '%/argo/%' AND TEMP IS NOT NULL")
    assert points.read_all().num_rows == count > 5745


def test_each_observation_of_a_ragged_file_has_its_own_station(archive):
    table, variables, _ = archive
    (file,) = (file for file in variables["rowSize"] if file.endswith("dsg_profile_example.nc"))
    points = table.query(["latitude", "depth"], filter=f"source_file = {quoted(file)}").read_all()
    expected = np.repeat(variables["latitude"][file].values, variables["rowSize"][file].values)
    np.testing.assert_array_equal(points["latitude"], expected)


@pytest.mark.parametrize("name", ["mrsos", "zostoga"])
def test_model_runs_open_as_cubes_in_their_calendars(archive, name):
    table, variables, _ = archive
    files = sorted(variables[name], key=lambda file: Path(file).name)
    cube = xr.open_dataset(table, engine="lance_nd", filter=f"{name} IS NOT NULL", concat_dim="time")
    for times in ("time", "time_bnds"):
        expected = np.concatenate([variables[times][file].values for file in files])
        assert [date.isoformat() for date in cube[times].values.flat] == list(expected.flat)
    expected = np.concatenate([variables[name][file].values for file in files])
    np.testing.assert_array_equal(cube[name], expected)

"""Real files through a table: pylance must see what xarray does, and export the files again."""

import warnings

import lance
import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
import xarray as xr

from netcdf_compare import assert_same_netcdf
from netcdf_kinds import write_kinds
from programs import cli


@pytest.fixture(scope="module")
def argo(shared_data, tmp_path_factory):
    """Every profile in two appends, with what xarray reads from each."""
    files = sorted(map(str, (shared_data / "argo").glob("*.nc")))
    table = tmp_path_factory.mktemp("argo") / "argo.lance"
    cli("create", *files[:500], table)
    cli("append", *files[500:], table)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return table, {file: xr.load_dataset(file, create_default_indexes=False) for file in files}


def assert_same_attrs(stored, expected):
    found = {key: value for key, value in (stored or {}).items() if value is not None}
    np.testing.assert_equal(
        found, {key: np.asarray(value).tolist() for key, value in expected.items()}
    )


def assert_same_values(stored, expected):
    if expected.dtype.kind in "SO":
        texts = [
            value.decode() if isinstance(value, bytes) else None
            for value in expected.ravel().tolist()
        ]
        assert stored.to_pylist() == texts
    else:
        np.testing.assert_array_equal(
            stored.to_numpy(zero_copy_only=False), expected.ravel(), strict=True
        )


def assert_rows_are_the_sources(rows, sources):
    for name in rows.column_names:
        if name.startswith("__"):
            continue
        column = rows[name].combine_chunks()
        values = column.field("values")
        others = [child for child in column.type if child.name != "values"]
        cells = pa.StructArray.from_arrays(
            [column.field(f.name) for f in others], [f.name for f in others]
        )
        present = column.is_valid().to_pylist()
        assert present == [name in source.variables for source in sources]
        for row, cell in enumerate(cells.to_pylist()):
            if present[row]:
                variable = sources[row].variables[name]
                assert (*cell["dim_names"], *cell["dim_sizes"]) == variable.dims + variable.shape
                assert_same_attrs(cell.get("attrs"), variable.attrs)
                assert_same_values(values[row].values, variable.values)
    for attrs, source in zip(rows["__global_attrs__"].to_pylist(), sources, strict=True):
        assert set(source.variables) <= set(rows.column_names)
        own = {
            key: value
            for key, value in attrs.items()
            if not key.startswith(("source_", "lance_nd_"))
        }
        assert_same_attrs(own, source.attrs)


def test_pylance_reads_what_xarray_does_in_every_version(argo):
    table, sources = argo
    files = list(sources)
    kept = [file for file in files if "TEMP" in sources[file] and "13857" not in file]
    predicate = "TEMP IS NULL OR __global_attrs__.source_file LIKE '%13857%'"
    assert cli("delete", table, predicate)["rows_deleted"] == len(files) - len(kept)
    assert cli("compact", table)["fragments_added"] == 1
    assert cli("restore", table, 2)["version"] == 5

    read = {}
    for version, expected in enumerate([files[:500], files, kept, kept, files], start=1):
        dataset = lance.dataset(table, version=version)
        dataset.validate()
        rows = read[version] = dataset.to_table()
        assert (
            rows["__global_attrs__"].combine_chunks().field("source_file").to_pylist() == expected
        )
    # Versions 1, 3 and 5 read the data files of version 2; the compaction wrote new ones.
    assert_rows_are_the_sources(read[2], list(sources.values()))
    assert_rows_are_the_sources(read[4], [sources[file] for file in kept])


def test_stats_are_each_rows_bounds(argo):
    table, sources = argo
    stats = lance.dataset(table, version=2).to_table(["`__stats__:TEMP`"])[0].to_pylist()
    for bounds, source in zip(stats, sources.values(), strict=True):
        if "TEMP" not in source:
            assert bounds is None
            continue
        values = source["TEMP"].values[np.isfinite(source["TEMP"].values)]
        expected = (values.min(), values.max()) if values.size else (None, None)
        assert (bounds["min"], bounds["max"]) == expected


def test_questions_about_values(argo, tmp_path):
    table, sources = argo
    assert cli("count", table, "--at", 2, "--filter", "nd_any(TEMP > 25)") == {"rows": 357}
    where = "TEMP > 25 AND PRES < 100 AND TEMP_QC = '1'"
    saved = cli(
        "query",
        table,
        "--at",
        2,
        "--select",
        "LATITUDE,TEMP",
        "--where",
        where,
        "-o",
        tmp_path / "p.parquet",
    )
    expected = {"LATITUDE": [], "TEMP": []}
    for source in sources.values():
        if "TEMP_QC" in source:
            match = (
                (source["TEMP"].values > 25)
                & (source["PRES"].values < 100)
                & (source["TEMP_QC"].values == b"1")
            )
            expected["TEMP"] += source["TEMP"].values[match].tolist()
            expected["LATITUDE"] += source["LATITUDE"].values[match.nonzero()[0]].tolist()
    assert pyarrow.parquet.read_table(tmp_path / "p.parquet").to_pydict() == expected
    assert saved["rows"] == len(expected["TEMP"]) > 1000


def test_the_table_is_small(argo, shared_data, tmp_path):
    cli("create", shared_data / "argo", tmp_path / "t")
    size = sum(path.stat().st_size for path in (tmp_path / "t").rglob("*") if path.is_file())
    assert size * 5 < sum(path.stat().st_size for path in (shared_data / "argo").iterdir())


def assert_exported_equal(table, folder, files, out):
    assert cli("export", table, out) == {"files_written": len(files)}
    for file in files:
        assert_same_netcdf(file, out / file.relative_to(folder))


def test_every_file_comes_back_from_one_compacted_table(shared_data, tmp_path):
    table = tmp_path / "all.lance"
    cli("create", shared_data / "argo", table)
    cli("append", shared_data / "mixed", table)
    assert cli("compact", table)["fragments_added"] == 1
    files = [*(shared_data / "argo").iterdir(), *(shared_data / "mixed").iterdir()]
    assert len(files) == 980
    assert_exported_equal(table, shared_data, files, tmp_path / "out")

    # The append brought wider types, and left the first fragment as it was.
    appended, compacted = (lance.dataset(table, version=version) for version in (2, 3))
    appended.validate()
    compacted.validate()
    assert len(appended.get_fragments()[0].data_files()) == 1
    columns = ["TEMP", "LATITUDE", "`__stats__:TEMP`", "`TEMP_QC@int8`"]
    assert repr(appended.to_table(columns).to_pylist()) == repr(
        compacted.to_table(columns).to_pylist()
    )


@pytest.mark.parametrize("options", [[], ["--raw"], ["--compression", "none"]])
def test_every_kind_of_file_comes_back(tmp_path, options):
    files = write_kinds(tmp_path / "in")
    table = tmp_path / "t"
    cli("create", files[0], table, *options)
    for file in files[1:]:
        cli("append", file, table)
    lance.dataset(table).validate()
    before = lance.dataset(table).to_table()
    cli("compact", table)
    assert repr(lance.dataset(table).to_table().to_pylist()) == repr(before.to_pylist())

    cli("export", table, tmp_path / "out")
    for file in files:
        source = tmp_path / "in" / "packed.nc" if file.suffix == ".gz" else file
        assert_same_netcdf(source, tmp_path / "out" / file.name.removesuffix(".gz"))

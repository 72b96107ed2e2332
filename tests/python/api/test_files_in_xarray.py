"""A row opens as xarray opens its source file."""

import gzip
import os
import warnings
from pathlib import Path

import netCDF4
import numpy as np
import pytest
import xarray as xr
from api_support import assert_same_dataset, assert_same_items, open_rows

import lance_nd
from lance_nd.engine import LanceNdBackend
from netcdf_kinds import write_kinds

pytestmark = pytest.mark.filterwarnings("ignore")

ENCODING_KEYS = {
    *("dtype", "_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned"),
    *("units", "calendar", "coordinates", "_Encoding", "char_dim_name", "least_significant_digit"),
    *("zlib", "complevel", "shuffle", "fletcher32", "contiguous", "chunksizes"),
}
# Older releases of xarray take any variable in days or seconds for a duration.
MARKED_ONLY = xr.coders.CFTimedeltaCoder(decode_via_units=False)


def without_source(attrs):
    return {key: value for key, value in attrs.items() if not key.startswith("source_")}


def assert_as_in_xarray(ours, theirs):
    ours.attrs, theirs.attrs = without_source(ours.attrs), without_source(theirs.attrs)
    assert_same_dataset(ours, theirs)
    assert_same_items(ours.attrs, theirs.attrs, "global")
    assert ours.encoding["unlimited_dims"] == theirs.encoding["unlimited_dims"]
    for name, variable in theirs.variables.items():
        own = ours.variables[name]
        assert_same_items(own.attrs, variable.attrs, name)
        own_keys, keys = (
            {key: one.encoding[key] for key in sorted(ENCODING_KEYS & one.encoding.keys())}
            for one in (own, variable)
        )
        if variable.dtype == object and keys["dtype"].kind == "U":
            # The width of masked strings is not recorded.
            own_keys["dtype"], keys["dtype"] = own_keys["dtype"].kind, "U"
        assert_same_items(own_keys, keys, name)


def groups_of(group):
    return [group.path, *(path for child in group.groups.values() for path in groups_of(child))]


def compare(table, row, scratch, raw):
    """Compares each group that xarray opens, and returns their number."""
    path = row.attrs["source_file"]
    filter = "__global_attrs__.source_file = '{}'".format(path.replace("'", "''"))
    if path.endswith(".gz"):
        with gzip.open(path) as packed:
            path = scratch / "unpacked.nc"
            path.write_bytes(packed.read())
    with netCDF4.Dataset(path) as file:
        groups = groups_of(file)
    options = {} if raw else {"decode_timedelta": MARKED_ONLY}
    compared = 0
    for group in groups:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                theirs = xr.load_dataset(path, engine="netcdf4", group=group, **options)
        except (TypeError, ValueError, OverflowError):
            continue
        assert_as_in_xarray(row.to_xarray(group), theirs)
        assert_as_in_xarray(open_rows(table, filter=filter, group=group), theirs)
        compared += 1
    return compared


@pytest.fixture(scope="module")
def kinds(tmp_path_factory):
    return write_kinds(tmp_path_factory.mktemp("kinds"))


@pytest.mark.parametrize("raw", [False, True])
def test_every_kind_of_file(kinds, tmp_path, subtests, raw):
    lance_nd.ingest(kinds, tmp_path / "t", raw=raw)
    table = lance_nd.open(tmp_path / "t")
    refused = []
    for path, row in zip(kinds, table.scan(), strict=True):
        with subtests.test(path.name):
            refused += [] if compare(table, row, tmp_path, raw) else [path.stem]
    assert set(refused) <= {"broken_packing", "broken_times"}


def test_what_xarray_cannot_decode_opens_as_stored(kinds, tmp_path):
    lance_nd.ingest([path for path in kinds if path.stem == "broken_times"], tmp_path / "t")
    months = open_rows(tmp_path / "t")["months"]
    assert months.values.tolist() == [0, 1, -1]
    assert months.attrs == {"_FillValue": -1, "units": "months since 2000-01-01"}


@pytest.fixture(scope="module")
def tables_of_kinds(kinds, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    for raw in (False, True):
        lance_nd.ingest(kinds, folder / str(raw), raw=raw)
    return {raw: lance_nd.open(folder / str(raw)) for raw in (False, True)}


@pytest.mark.parametrize(
    "options, raw",
    [
        ({"decode_cf": False}, True),
        ({"decode_cf": False}, False),
        ({"mask_and_scale": False}, False),
        ({"decode_times": False}, False),
        ({"use_cftime": True}, False),
        ({"decode_coords": False}, False),
        ({"decode_coords": "all"}, False),
    ],
    ids=str,
)
def test_decoding_options_act_as_on_the_file(kinds, tables_of_kinds, subtests, options, raw):
    compared = 0
    decodes_times = options.get("decode_cf", True) and options.get("decode_times", True)
    durations = {"decode_timedelta": MARKED_ONLY} if decodes_times else {}
    for path in kinds:
        try:
            theirs = xr.load_dataset(path, engine="netcdf4", **options, **durations)
        except (TypeError, ValueError, OverflowError, OSError):
            continue
        with subtests.test(path.name):
            chosen = {"filter": f"source_file = '{path}'", **options}
            if (
                "masked_strings" in theirs
                and "_FillValue" in theirs["masked_strings"].attrs
                and not raw
            ):
                # It has two marks for missing text, and the table does not know which was where.
                with pytest.raises(ValueError, match=r"'masked_strings'.*raw=True"):
                    open_rows(tables_of_kinds[raw], **chosen)
                chosen["drop_variables"] = "masked_strings"
                theirs = theirs.drop_vars("masked_strings")
            ours = open_rows(tables_of_kinds[raw], **chosen)
            ours.attrs, theirs.attrs = without_source(ours.attrs), without_source(theirs.attrs)
            assert_same_dataset(ours, theirs)
            compared += 1
    assert compared > len(kinds) // 2


@pytest.mark.parametrize("group", [None, "outer"])
def test_all_groups_open_at_once(kinds, tables_of_kinds, group):
    (path,) = (path for path in kinds if path.stem == "groups")
    options = {"engine": LanceNdBackend, "filter": f"source_file = '{path}'", "group": group}
    ours, theirs = (
        xr.open_groups(tables_of_kinds[False], **options),
        xr.open_groups(path, group=group),
    )
    assert ours.keys() == theirs.keys()
    for name, dataset in theirs.items():
        assert_as_in_xarray(ours[name], dataset)
        dataset.close()


def test_groups_and_dropped_variables(kinds, tmp_path):
    (path,) = (path for path in kinds if path.stem == "groups")
    lance_nd.ingest(path, tmp_path / "t")
    options = {"group": "outer", "drop_variables": "label"}
    assert_as_in_xarray(open_rows(tmp_path / "t", **options), xr.load_dataset(path, **options))
    inner = lance_nd.open(tmp_path / "t").read("outer/inner/v")
    np.testing.assert_array_equal(inner, [[4, np.nan, 6]])
    with pytest.raises(ValueError, match="no group 'other', only /, /outer"):
        open_rows(tmp_path / "t", group="other")


@pytest.mark.parametrize("raw", [False, True])
def test_real_files_in_one_table(shared_data, tmp_path, subtests, raw):
    """All the mixed files and a sample of the Argo ones; LANCE_ND_EVERY_FILE=1 takes all."""
    assert lance_nd.ingest(shared_data, tmp_path / "t", raw=raw)["files_written"] == 980
    table = lance_nd.open(tmp_path / "t")
    every_file = bool(os.environ.get("LANCE_ND_EVERY_FILE"))
    refused = []
    for number, row in enumerate(table.scan()):
        path = Path(row.attrs["source_file"])
        is_sampled = number % 60 == 0 or (
            path.parent.name == "mixed" and (not raw or number % 4 == 0)
        )
        if every_file or is_sampled:
            with subtests.test(path.name):
                refused += [] if compare(table, row, tmp_path, raw) else [path.name]
    assert set(refused) <= {"ref_tst_compounds.nc", "test_atomic_array.nc"}

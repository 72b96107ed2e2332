"""A file that is stored in parts is corrected as if it were whole."""

import pytest
import xarray as xr

from corrections import dataset, exported, table_of
from grid_files import SPLIT_BYTES, part_labels, write_grid
from netcdf_compare import assert_same_netcdf
from programs import cli, fail
from small_files import selected

SPLIT = ("--split-size", SPLIT_BYTES)
EDITS = [
    ("update", "--set", "sst = NULL", "--where", "sst > 100 OR lat < -55"),
    ("update", "--set", "sst = in_units(sst, 'K')"),
    ("update", "--set", "ice = ice + 0.001", "--where", "lon > 300 AND depth > 4000"),
    ("update", "--set", "flag = 1000", "--where", "sst > 100"),
    ("update", "--set", "seen = seen + INTERVAL '1 hour'"),
    ("update", "--set", "lon = lon - 180"),
    ("update", "--set", "both = sst * ice", "--set", "both.attrs.long_name = 'product'"),
    ("update", "--set", "sst.attrs.top = nd_max(sst)", "--set", "__global_attrs__.note = 'x'"),
    ("rename", "sst", "temperature"),
    ("rename", "lat", "latitude"),
    ("drop", "sst", "flag"),
]


@pytest.mark.parametrize("edit", EDITS, ids=lambda edit: " ".join(edit[:3]))
def test_parts_end_up_like_the_whole_file(tmp_path, edit):
    """The first file is corrected in the table, and the second by the rule."""
    answers, folders = [], []
    for folder, options in ((tmp_path / "whole", ()), (tmp_path / "split", SPLIT)):
        write_grid(folder / "in/0.nc", 0)
        uri = table_of(folder, *options).uri
        answer = cli(edit[0], uri, *edit[1:], *(["--standing"] if edit[0] == "update" else []))
        answers.append((answer["rows_updated"], answer["points_updated"]))
        write_grid(folder / "in/1.nc", 1)
        table = table_of(folder, *options)
        assert any(part_labels(uri)) == bool(options)
        folders.append((exported(table), table))
    (whole, whole_table), (split, split_table) = folders
    assert answers[0] == answers[1]
    assert answers[0][0] == 1
    for name in ("0.nc", "1.nc"):
        assert_same_netcdf(split / name, whole / name)
    split_table.compact()
    cubes = [
        xr.load_dataset(table.uri, engine="lance_nd", concat_dim="time")
        for table in (whole_table, split_table)
    ]
    xr.testing.assert_equal(*cubes)


def test_a_split_file_is_kept_away_or_required_as_a_whole(tmp_path):
    write_grid(tmp_path / "in/0.nc", 0)
    table_of(tmp_path, *SPLIT).delete("nd_max(sst) BETWEEN 101 AND 102", standing=True)
    for number in (1, 2):
        write_grid(tmp_path / f"in/{number}.nc", number)
    table = table_of(tmp_path, *SPLIT)
    assert selected(table, "true") == ["0", "2"]
    late = write_grid(tmp_path / "late.nc", 5)
    assert "late.nc" in fail("append", late, table.uri, *SPLIT, "--require", "nd_max(sst) < 105")


def test_a_split_row_is_replaced_whole(tmp_path):
    for number in (0, 1):
        write_grid(tmp_path / f"in/{number}.nc", number)
    table = table_of(tmp_path, *SPLIT)
    row = dataset(table, 0).isel(time=[0])
    table.replace("id = 0", row)
    xr.testing.assert_equal(xr.load_dataset(exported(table) / "0.nc"), row)
    assert table.count_rows() == 2

"""A generated cube is cut into files, which are synced in any order, and comes back."""

import itertools
import os

import numpy as np
import pytest
import xarray as xr
from api_support import open_rows

import lance_nd
from small_files import write

GRID = ("time", "y", "x")


def generated(random, members):
    sizes = {"member": members, "time": 7, "y": 4, "x": 5}
    days = np.cumsum(random.integers(1, 4, 7))
    dims = ("member", *GRID)
    cube = xr.Dataset(
        {
            "heat": (dims, random.integers(0, 999, tuple(sizes.values())) / 4),
            "count": (dims, random.integers(0, 999, tuple(sizes.values()), np.int32)),
            "height": (("y", "x"), random.random((4, 5))),
            "edges": (("time", "two"), np.stack([days, days + 1], 1)),
        },
        {
            "member": [f"r{number}" for number in range(members)],
            "time": days,
            "y": np.arange(4.0)[:: random.choice([1, -1])],
            "x": np.arange(5, dtype=np.float32) / 3,
        },
    )
    cube["heat"][0, 0, 0, 0] = np.nan
    return cube


def cuts(random, size, most):
    """Stretches of at least two positions, so that each shows the direction."""
    edges = sorted(random.choice(range(2, size - 1, 2), random.integers(most), replace=False))
    return [slice(*pair) for pair in itertools.pairwise([0, *edges, size])]


def steps(random):
    return random.choice(
        np.array(
            [
                [[day] for day in range(7)],
                [slice(0, 7, 2), slice(1, 7, 2)],
                cuts(random, 7, 3),
                [slice(0, 1), slice(1, 4), slice(4, 7)],
            ],
            object,
        )
    )


def save(random, path, piece):
    """With a reference date, a packing, a spelling and an order of dimensions of its own."""
    epoch = int(random.integers(1, 20))
    units = {"units": f"days since 2000-01-{epoch:02}", "bounds": "edges"}
    stored = {name: (" ".join(one.dims), one.values) for name, one in piece.variables.items()}
    del stored["member"]
    stored["time"] = ("time", piece.time.values - epoch + 1.0, units)
    stored["edges"] = ("time two", piece.edges.values - epoch + 1.0)
    if "heat" in piece:
        offset, order = float(random.integers(9)), random.permutation(GRID)
        packed = ((piece.heat.transpose(*order) - offset) * 4).fillna(-999).values.astype("i2")
        attrs = {"scale_factor": 0.25, "add_offset": offset, "_FillValue": np.int16(-999)}
        attrs["units"] = random.choice(["K", "kelvin"])
        stored["heat"] = (" ".join(order), packed, attrs)
    write(path, {"member": piece.member.item(), "title": "cut"}, **stored)
    os.utime(path, (1e9, 1e9 + random.integers(1 << 20)))


def cut_into_pieces(random, cube):
    """Also makes the cube lack what no piece has."""
    by_variable, is_late = random.random(2) < 0.4
    tiles = list(itertools.product(cuts(random, 4, 2), cuts(random, 5, 2)))
    cube["count"] = cube["count"].astype(float if is_late else np.int32)
    pieces = []
    for member, names in itertools.product(
        cube.member.values, [["heat"], ["count"]] if by_variable else [["heat", "count"]]
    ):
        for number, time in enumerate(steps(random)):
            some = cube[[*names, "height", "edges"]].sel(member=member).isel(time=time).copy(True)
            if "count" in names and is_late and number == 0:
                cube["count"].loc[{"member": member, "time": some.time}] = np.nan
                some = some.drop_vars("count")
            elif "count" in names:
                some["count"] = some["count"].astype(np.int32)
            pieces += [some.isel(y=y, x=x) for y, x in tiles]
    return pieces


def sync_with_corrections(random, folder, table, pieces, **options):
    names = random.permutation(len(pieces))
    nights = np.array_split(random.permutation(len(pieces)), 2)
    wrong = []
    for night in [*nights, []]:
        for number in wrong:
            save(random, folder / f"{names[number]}.nc", pieces[number])
        wrong = [number for number in night if random.random() < 0.3]
        for number in night:
            piece = pieces[number]
            piece = piece.assign(height=piece.height + 1) if number in wrong else piece
            save(random, folder / f"{names[number]}.nc", piece)
        lance_nd.sync(folder, table, jobs=1, **options)


def any_index(random, size):
    first, second = sorted(random.integers(size + 1, size=2))
    choices = [
        slice(None),
        slice(first, second + 1),
        slice(None, None, random.choice([2, 3, -1, -2])),
        int(random.integers(size)),
        random.integers(size, size=3),
    ]
    return choices[random.integers(len(choices))]


@pytest.mark.parametrize("seed", range(int(os.environ.get("LANCE_ND_CUT_CUBES", "8"))))
def test_the_cube_comes_back(tmp_path, seed):
    random = np.random.default_rng(seed)
    members = int(random.choice([1, 1, 2]))
    expected = generated(random, members)
    pieces = cut_into_pieces(random, expected)
    options = {"raw": seed % 6 == 5, "split_bytes": 64 if seed % 3 == 1 else None}
    sync_with_corrections(random, tmp_path / "in", tmp_path / "t", pieces, **options)
    if seed % 2:
        lance_nd.open(tmp_path / "t").compact()
    for name in ("time", "edges"):
        days = expected[name].values.astype("m8[D]")
        expected[name] = (expected[name].dims, np.datetime64("2000-01-01", "ns") + days)
    if members == 1:
        expected = expected.isel(member=0, drop=True)
        cube = open_rows(tmp_path / "t", cache=False)
    else:
        expected["height"] = expected["height"].expand_dims(member=members)
        cube = open_rows(tmp_path / "t", concat_dim="member", cache=False)
    order = ("member", *GRID, "two")
    xr.testing.assert_equal(cube.compute().transpose(*order, missing_dims="ignore"), expected)
    assert (cube["count"].dtype, cube.attrs["title"]) == (expected["count"].dtype, "cut")
    assert cube["heat"].units in ("K", "kelvin")
    for _ in range(15):
        index = {dim: any_index(random, size) for dim, size in expected.sizes.items()}
        part = cube.isel(index).compute().transpose(*order, missing_dims="ignore")
        xr.testing.assert_equal(part, expected.isel(index))

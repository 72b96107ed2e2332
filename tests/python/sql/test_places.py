"""`within` and `distance_km`, whichever way the longitudes run."""

import random

import lance
import numpy as np
import pytest
from matplotlib.path import Path as Outline

import lance_nd
from programs import cli, fail
from small_files import points, selected, write

EAST, NORTH = {"units": "degrees_east"}, {"units": "degrees_north"}


def table_of(folder, tracks, dtype="f8"):
    for name, (lon, lat) in tracks.items():
        lon, lat = np.array(lon, dtype), np.array(lat, dtype)
        write(folder / f"{name}.nc", lon=("n", lon, EAST), lat=("n", lat, NORTH))
    lance_nd.ingest([folder], folder / "t.lance")
    return lance_nd.open(folder / "t.lance")


def ring(corners):
    return "(" + ", ".join(f"{lon} {lat}" for lon, lat in [*corners, corners[0]]) + ")"


def box(west, south, east, north):
    return ring([(west, south), (east, south), (east, north), (west, north)])


def from_date_line(lon):
    return (lon + 180) % 360 - 180


@pytest.fixture(scope="module")
def globe(tmp_path_factory):
    """Short tracks all over the globe. Every other one has longitudes from 0."""
    chance, tracks = np.random.default_rng(0), {}
    for number in range(100):
        lon = chance.uniform(0, 360) + chance.normal(0, 6, 20)
        lat = np.clip(chance.uniform(-88, 88) + chance.normal(0, 4, 20), -89.9, 89.9)
        tracks[f"{number:03}"] = (lon % 360 if number % 2 else from_date_line(lon), lat)
    lon, lat = np.array(list(tracks.values())).transpose(1, 0, 2)
    return table_of(tmp_path_factory.mktemp("globe"), tracks), np.array(list(tracks)), lon, lat


def assert_selects(globe, term, holds):
    table, names, lon, _ = globe
    assert points(table, "lon", where=term) == lon[holds].tolist(), term
    assert selected(table, f"nd_any({term})") == names[holds.any(1)].tolist(), term
    assert selected(table, f"nd_all({term})") == names[holds.all(1)].tolist(), term
    assert selected(table, f"nd_any(NOT {term})") == names[~holds.all(1)].tolist(), term


def test_within_agrees_with_matplotlib(globe):
    _, _, lon, lat = globe
    found = 0
    for seed in range(30):
        chance = np.random.default_rng(seed)
        count = chance.choice([5, 12, 300])
        turns = (np.arange(count) + chance.random(count)) * 2 * np.pi / count
        star = chance.uniform(0.5, 1, (count, 1)) * np.stack([np.cos(turns), np.sin(turns)], 1)
        centre = np.array(
            [chance.choice([0, 180, chance.uniform(0, 360)]), chance.uniform(-40, 40)]
        )
        outline, hole = star * [80, 45], star[::-1] * [30, 15]
        places = np.stack([from_date_line(lon - centre[0]), lat - centre[1]], -1).reshape(-1, 2)
        holds = Outline(outline).contains_points(places) & ~Outline(hole).contains_points(places)
        spell = [lambda x: x, from_date_line, lambda x: x % 360][seed % 3]
        rings = (ring([(spell(x), y) for x, y in one + centre]) for one in (outline, hole))
        term = f"within(lon, lat, 'POLYGON({', '.join(rings)})')"
        assert_selects(globe, term, holds.reshape(lon.shape))
        found += holds.sum()
    assert found > 1000


def test_distances_agree_with_the_angles_between_vectors(globe):
    table, names, lon, lat = globe

    def vector(lon, lat):
        lon, lat = np.radians(lon), np.radians(lat)
        return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], -1)

    for seed in range(20):
        chance = random.Random(seed)
        centre = chance.choice([180, -180, 359, chance.uniform(-180, 360)]), chance.uniform(-90, 90)
        km = 6371.0088 * np.arccos(vector(lon, lat) @ vector(*centre))
        place = "{}, {}".format(*centre)
        call = f"distance_km(lon, lat, {place})" if seed % 2 else f"distance_km({place}, lon, lat)"
        radius = chance.choice([800, 3000, 12000, 19000])
        assert points(table, call) == pytest.approx(km.ravel().tolist(), abs=1e-3)
        assert_selects(globe, f"{call} < {radius}", km < radius)
        assert selected(table, f"nd_min({call}) <= {radius}") == names[km.min(1) <= radius].tolist()


@pytest.mark.parametrize(
    ("area", "expected"),
    [
        (f"POLYGON({box(170, -10, 190, 10)})", "de"),
        (f"POLYGON({box(170, -10, -170, 10)})", "de"),
        ("POLYGON((-170 -10, -160 0, -170 10, 170 10, 170 -10, -170 -10))", "de"),
        (f"POLYGON({box(-190, -10, -170, 10)})", "de"),
        (f"multipolygon (({box(170, -10, 180, 10)}),\n({box(-180, -10, -170, 10)}))", "de"),
        ("POLYGON((170 -1, 180 -1, -180 -1, -170 -1, -170 1, -180 1, 180 1, 170 1, 170 -1))", "de"),
        (f"POLYGON({box(-180, -10, -175, 10)})", "de"),
        (f"SRID=4326;POLYGON({box(330, -30, 30, 30)})", "abc"),
        (f"POLYGON({box(-25.1, -1, 25.1, 20.3)})", "abc"),
        (f"POLYGON({box(-25.09, -1, 25.09, 20.3)})", "c"),
        (f"POLYGON({box(-180, -90, 180, 90)})", "abcdef"),
        (f"POLYGON({box(0, -10, 360, 10)})", "cde"),
        ("POLYGON Z ((90 80 0, 100 80 0, 100 90 0, 90 80 0))", "f"),
    ],
)
def test_an_area_has_its_borders_however_it_is_written(tmp_path, area, expected):
    spots = [
        (25.1, 20.3),
        (334.9, 20.3),
        (0, 0),
        (180, 0),
        (-175, 0),
        (0, 90),
        (-999, 0),
        (0, np.nan),
    ]
    tracks = {name: ([x], [y]) for name, (x, y) in zip("abcdefgh", spots, strict=True)}
    table, term = table_of(tmp_path, tracks, "f4"), f"nd_all(within(lon, lat, '{area}'))"
    assert selected(table, term) == list(expected)
    assert selected(table, f"NOT {term}") == sorted(set("abcdef") - set(expected))


def test_reads_skip_rows_by_their_stats_and_deletes_do_not(tmp_path):
    table = table_of(tmp_path, {"a": ([355, 356], [0, 1]), "b": ([100, 101], [0, 1])})
    terms = [
        f"within(lon, lat, 'POLYGON({box(-10, -5, 0, 5)})')",
        "distance_km(lon, lat, -5, 0) < 50",
    ]
    for term in terms:
        assert cli("count", table.uri, "--prune", f"nd_any({term})") == {"rows": 1}
        # Stats that keep a row out spare it the first term, which its values would fail.
        assert points(table, "lon", where=f"1 / CAST(lon - 100 AS int) > 0 AND {term}")[0] == 355
    cli("delete", table.uri, f"nd_any({terms[0]})")
    assert lance.dataset(table.uri).to_table(["lon"])["lon"][0]["values"].as_py() == [100, 101]


def test_coordinates_must_be_degrees_in_their_order(tmp_path):
    write(tmp_path / "a.nc", lon=("n", [3.0], {"units": "radians"}), lat=("n", [0.0], NORTH))
    table = table_of(tmp_path, {})
    with pytest.raises(lance_nd.InvalidArgumentError, match="longitude comes first"):
        table.query("distance_km(lat, lon, 0, 0)")
    with pytest.raises(lance_nd.InvalidArgumentError, match=r"in_units\(lon, 'degrees_east'\)"):
        table.query("distance_km(lon, lat, 0, 0)")
    km = points(table, "distance_km(in_units(lon, 'degrees_east'), lat, 0, 0)")
    assert km == [pytest.approx(3 * 6371.0088)]


@pytest.mark.parametrize(
    ("term", "words", "place"),
    [
        ("POLYGON((0 0, 9 0, 9 9))", 'add ", 0 0"', "))'"),
        (
            "POLYGON(0 0, 9 0, 9 9, 0 0)",
            "expected '(', found '0'; write a box as POLYGON((",
            "0 0,",
        ),
        ("POLYGON((0 0, 9, 0, 9 9, 0 0))", "a blank and a latitude", ", 0,"),
        ("POLYGON((0 0, 9 0 9 9, 0 0))", "expected ',' or ')'", "9 9"),
        ("POLYGON((0 0, 9 nan, 9 9, 0 0))", "found 'nan'", "nan"),
        ("POLYGON((0 0, 9 120, 9 9, 0 0))", "longitude comes first, as in 120 9", "9 120"),
        ("POLYGON((0 0, 9 0, 9 9, 0 0)) x", "the end of the area", "x"),
        ("POLYGON((0 0, 9 9, 9 0, 0 9, 0 0))", "crosses itself", "0 0, 9 9"),
        ("POLYGON((0 70, 120 70, 240 70, 0 70))", "write a cap as", "0 70, 120"),
        (f"POLYGON({box(-170, 0, 170, 9)})", "write 190 in the place of -170", "-170 0, 170"),
        # The order in which PostGIS writes the box from -100 eastwards to 100.
        ("POLYGON((-100 0, -100 9, 100 9, 100 0, -100 0))", "either way round", "-100 0, -100 9"),
        ("POLYGON((10 9, 350 9, 350 0, 10 0, 10 9))", "either way round", "10 9, 350"),
        ("POLYGN((0 0, 9 0, 9 9, 0 0))", "POLYGON or MULTIPOLYGON", "POLYGN"),
        ("POLYGON EMPTY", "is empty", "EMPTY"),
        ("POINT(0 0)", "distance_km", "POINT"),
        ("", "found the end", "')"),
        ("within(lon, lat)", "within(lon, lat, 'POLYGON", "within"),
        ("distance_km(lon, lat, 10, 120) < 5", "120 is no latitude", "distance_km"),
    ],
)
def test_a_bad_place_is_shown_with_the_nearest_valid_form(globe, term, words, place):
    term = term if "lon" in term else f"within(lon, lat, '{term}')"
    message = fail("delete", globe[0].uri, f"nd_any({term})")
    text, caret = message.splitlines()[-2:]
    assert words in message and text[caret.index("^") :].startswith(place)


def test_an_area_has_a_limit_of_corners(globe):
    corners = ", ".join(["0 0, 1 0, 1 1, 0 1"] * 250_000)
    with pytest.raises(lance_nd.InvalidArgumentError, match="more than 1000000 corners"):
        globe[0].query("lon", f"within(lon, lat, 'POLYGON(({corners}, 0 0))')")

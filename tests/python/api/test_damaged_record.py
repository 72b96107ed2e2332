"""A damaged encoding record gives a clear error, or a dataset of the row's own size."""

import copy
import json
import random

import numpy as np
import pytest
import xarray as xr
from api_support import write

import lance_nd
from lance_nd import _native
from netcdf_kinds import write_kinds

REPLACEMENTS = [
    *(None, True, -1, 0, 1, 2, 99, 2**31, 10**30, 0.5, [], [0], [-1], [[]], [2**31], {}),
    *(
        "",
        "x",
        "0",
        "00",
        "ffffff",
        "f4",
        "i1",
        "char",
        "string",
        "cftime",
        "object:str",
        "O",
        "(,",
    ),
    *("V2000000000", "(40000,40000)f8", "M8[D]", "compound", "vlen", "enum"),
    *({"hex": "z"}, {"name": 1}, {"tuple": 1}, {"timedelta": [10**30]}),
]


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    folder = tmp_path_factory.mktemp("records")
    lance_nd.ingest(write_kinds(folder / "files"), folder / "files.lance")
    dataset = xr.Dataset(
        {
            "numbers": ("x", np.float32([1, 2]), {"range": np.int8([0, 9]), "odd": (1, None)}),
            "texts": ("x", np.array(["a", "bc"])),
            "pairs": ("x", np.zeros(2, [("a", "i2"), ("b", "f4", (2,))])),
        },
        {"x": xr.date_range("2000", periods=2, calendar="noleap", use_cftime=True)},
        {"id": b"a"},
    )
    written = list(write(folder / "xarray.lance", dataset).scan())
    return [*lance_nd.open(folder / "files.lance").scan(), *written * 10]


def with_record(row, text):
    return lance_nd.NdRecordBatch(_native.Row(row._row.attrs, row._row.variables, text))


def places_in(tree):
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], dict | list):
            yield from places_in(tree[key])


def damaged(text, chance):
    record = json.loads(text)
    places = list(places_in(record.get("xarray", record)))
    owner, key = chance.choice(places)
    if (roll := chance.random()) < 0.15:
        del owner[key]
    elif roll < 0.35:
        other, other_key = chance.choice(places)
        owner[key] = copy.deepcopy(other[other_key])
    else:
        owner[key] = chance.choice(REPLACEMENTS)
    return json.dumps(record)


@pytest.mark.filterwarnings("ignore")
def test_any_change_to_a_record_gives_a_dataset_or_a_clear_error(rows):
    chance = random.Random(0)
    refused = 0
    for _ in range(2000):
        row = chance.choice(rows)
        text = damaged(row._row.record, chance)
        try:
            dataset = with_record(row, text).to_xarray()
        except (lance_nd.CorruptError, lance_nd.InvalidTableError) as error:
            assert "encoding record" in str(error)
            refused += 1
        else:
            assert dataset.nbytes < 2**20, text
    assert 400 < refused < 1600


@pytest.mark.parametrize(
    "text",
    [
        "{",
        "[]",
        "[" * 100_000,
        '{"v":1,"groups":[' + ",".join(f'{{"name":"g","group":{n}}}' for n in range(99)) + "]}",
    ],
    ids=["cut", "list", "deep", "deep groups"],
)
def test_what_is_no_record_is_corrupt(rows, text):
    with pytest.raises(lance_nd.CorruptError, match="encoding record"):
        with_record(rows[0], text).to_xarray()


@pytest.mark.parametrize("which", [0, -1], ids=["from a file", "from xarray"])
def test_a_record_of_a_later_release_asks_for_an_upgrade(rows, which):
    text = json.dumps(json.loads(rows[which]._row.record) | {"v": 2})
    with pytest.raises(lance_nd.InvalidTableError, match="version 2; upgrade lance-nd"):
        with_record(rows[which], text).to_xarray()

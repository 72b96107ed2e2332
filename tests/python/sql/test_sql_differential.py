"""Generated predicates select the rows that pylance selects, outside the documented differences.

LANCE_ND_SQL_CASES sets the number of predicates for each generated table, and LANCE_ND_SQL_SEED
the seed.
"""

import os
import subprocess
from collections import Counter

import lance
import numpy as np
import pyarrow as pa
import pytest

from sql_driver import BUILD, Driver, RefusedError
from sql_generator import Generator
from sql_tables import Cell, stats_column, table_of, variable_column

CASES = int(os.environ.get("LANCE_ND_SQL_CASES", "300"))
SEED = int(os.environ.get("LANCE_ND_SQL_SEED", "1"))
ROWS = 60

# What docs/sql.md lists as different is left out: NaN, -0.0, default fill values, padding,
# and floats that float32 rounds.
FLOATS = [0.0, 1.0, 1.5, 2.0, -2.5, 25.5, 0.0625, 2048.0]
TEXTS = ["", "a", "A", "ab", "a\tb", "\ta", "a%b", "a_b", "a\\b", "a\nb", "it's", "é", "Éß", "K"]
TEXTS += ["1", "25", "-3", "1.5", "1e3", "true", "no", "2020-02-29", "2020-02-29T12:30:00.25"]
SECONDS = [0, 1, -1, 86_400, -86_401, 1_582_934_400, 1_582_979_400, 1_700_000_000]


def sample(rng: np.random.Generator, arrow_type: pa.DataType, count: int) -> np.ndarray:
    """Few distinct values, so that equalities hold, among them the awkward ones."""
    if pa.types.is_boolean(arrow_type):
        pool = np.array([True, False])
    elif pa.types.is_integer(arrow_type):
        limits = np.iinfo(arrow_type.to_pandas_dtype())
        numbers = [
            0,
            1,
            2,
            3,
            25,
            -1,
            -3,
            2**24 + 1,
            2**53 + 1,
            limits.min + 3,
            limits.max - 2,
        ]
        pool = np.array([n for n in numbers if limits.min <= n <= limits.max], limits.dtype)
    elif pa.types.is_floating(arrow_type):
        pool = np.array(FLOATS).astype(arrow_type.to_pandas_dtype())
    elif pa.types.is_date(arrow_type):
        pool = np.array(SECONDS, "M8[s]").astype("M8[D]")
    elif pa.types.is_timestamp(arrow_type):
        whole = np.array(SECONDS, "M8[s]").astype(f"M8[{arrow_type.unit}]")
        pool = np.concatenate([whole, whole + 250])
    else:
        pool = np.array(TEXTS, object)
    return rng.choice(pool, count)


def generated_table(seed: int) -> pa.Table:
    rng = np.random.default_rng(seed)

    def scalars(arrow_type):
        return pa.array(sample(rng, arrow_type, ROWS), arrow_type, mask=rng.random(ROWS) < 0.15)

    def cell(arrow_type, attrs):
        shape = rng.integers(0, 4, rng.integers(0, 3))
        values = sample(rng, arrow_type, shape.prod()).reshape(shape)
        masked = np.ma.array(values, mask=rng.random(values.shape) < 0.15)
        return Cell(("x", "y")[: len(shape)], masked, attrs)

    names = "int8 int16 int32 int64 uint8 uint32 uint64 float16 float32 float64 bool string"
    types = {f"a_{name}": pa.type_for_alias(name) for name in names.split()}
    types |= {"Title": pa.large_string(), "odd `name.": pa.string(), "day": pa.date32()}
    types |= {f"t_{unit}": pa.timestamp(unit) for unit in ("s", "us", "ns")}
    attributes = pa.StructArray.from_arrays(
        [scalars(each) for each in types.values()],
        list(types),
        mask=pa.array(rng.random(ROWS) < 0.1),
    )
    columns = [(pa.field("__global_attrs__", attributes.type), attributes)]
    # Lance treats a top-level column differently from a nested one.
    for name, arrow_type in [
        ("Memory", pa.uint64()),
        ("level", pa.float32()),
        ("n", pa.int64()),
    ]:
        columns.append((pa.field(name, arrow_type), scalars(arrow_type)))
    attr_types = {"note": pa.string(), "scale": pa.float32()}
    variables = {"sst": pa.float32(), "TEMP:qc": pa.string(), "depth": pa.float64()}
    variables |= {"flag": pa.int16(), "time": pa.timestamp("ns")}
    for name, arrow_type in variables.items():
        attrs = pa.table({key: scalars(each) for key, each in attr_types.items()}).to_pylist()
        cells = [cell(arrow_type, row) if rng.random() < 0.8 else None for row in attrs]
        columns.append(variable_column(name, arrow_type, cells, attr_types))
        columns.append(stats_column(name, arrow_type, cells))
    return table_of(columns)


def compare(dataset: lance.LanceDataset, folder, seed: int, cases: int):
    table = dataset.to_table(with_row_id=True)
    row_numbers = {row_id: row for row, row_id in enumerate(table["_rowid"].to_pylist())}
    table = table.drop_columns("_rowid")
    generator = Generator(table, seed)
    outcomes = Counter()
    differences = []
    with Driver(table, folder) as driver:
        for _ in range(cases):
            text = generator.predicate()
            try:
                ours = driver.rows(text)
                assert set(ours) <= set(driver.rows(text, "stats")), text
            except RefusedError as error:
                ours, cause = None, error
            try:
                ids = dataset.to_table(columns=[], filter=text, with_row_id=True)["_rowid"]
            except (ValueError, OSError, RuntimeError):
                outcomes["Lance refuses"] += 1
                continue
            theirs = sorted(row_numbers[row_id] for row_id in ids.to_pylist())
            if ours is None:
                outcomes["only we refuse"] += 1
                print(cause)
            elif ours == theirs:
                outcomes["some rows" if 0 < len(ours) < len(table) else "all or none"] += 1
            else:
                differences.append(f"{text}: rows {sorted(set(ours) ^ set(theirs))[:5]}")
    print(dict(outcomes))
    assert not differences, "\n".join(sorted(differences, key=len)[:40])
    assert outcomes["only we refuse"] < 0.03 * cases
    assert outcomes["some rows"] > 0.25 * cases


@pytest.mark.parametrize("seed", [SEED, SEED + 1000])
def test_generated_table(tmp_path, seed):
    table = generated_table(seed)
    dataset = lance.write_dataset(table, tmp_path / "t.lance", data_storage_version="2.2")
    compare(dataset, tmp_path, seed, CASES)


def test_real_table(tmp_path, shared_data):
    path = tmp_path / "argo.lance"
    files = sorted((shared_data / "argo").rglob("*.nc"))[::10]
    subprocess.run([BUILD / "bin" / "lance-nd", "create", *files, path], check=True)
    # pylance takes long to plan a filter on so many fields.
    compare(lance.dataset(path), tmp_path, SEED, CASES // 3)

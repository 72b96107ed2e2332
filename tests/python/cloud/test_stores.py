"""The store suite and pylance, on each cloud's server."""

import os

import lance
import pyarrow as pa

from cloud.driver import Store
from programs import run


def test_store_suite(bucket):
    options = "\n".join(f"{key}={value}" for key, value in bucket.options.items())
    variables = {"LANCE_ND_TEST_URI": bucket.uri, "LANCE_ND_TEST_OPTIONS": options}
    result = run("--gtest_filter=*/bucket", program="store_test", env=os.environ | variables)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "OK ] Stores/Contract.ListsAndRemovesMoreThanAPage/bucket" in result.stdout


def test_pylance_finds_the_same_objects(bucket, tmp_path):
    table = pa.table({"n": [1, 2, 3]})
    lance.write_dataset(table, tmp_path / "table")
    uri, options = bucket.fresh()
    with Store(f"{uri}/a%20b", options) as store:
        for file in (tmp_path / "table").glob("*/*"):
            store.upload(file.relative_to(tmp_path / "table"), file)
    assert lance.dataset(f"{uri}/a%20b", storage_options=options).to_table() == table

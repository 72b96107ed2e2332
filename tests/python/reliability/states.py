"""What a table holds, as both we and pylance read it."""

import os
import time
from dataclasses import dataclass

import lance
import numpy as np
import pyarrow as pa

import lance_nd
from tables import ids_of_files, values_of

IS_SOAK = os.environ.get("LANCE_ND_SOAK") == "1"
LENGTH = 5


def read_ids(table):
    """Through our reader. Each row must have the values that go with its id."""
    if table.count_rows() == 0:
        return []
    points = table.query(["id", "temp"]).read_all()
    ids = points["id"].to_numpy()[::LENGTH]
    distinct, positions = np.unique(ids, return_inverse=True)
    expected = np.stack([values_of(int(number), LENGTH) for number in distinct])[positions]
    assert np.array_equal(points["temp"].to_numpy(), expected.ravel()), "values have changed"
    return ids.tolist()


def read_with_lance(path, version):
    dataset = lance.dataset(path, version=version)
    dataset.validate()
    rows = dataset.to_table()
    place = rows.schema.get_field_index("__global_attrs__")
    if place < 0 or rows.schema[place].type.get_field_index("lance_nd_part") < 0:
        return rows
    # The parts of a file share a number that differs from run to run.
    all_attrs = rows.column(place).to_pylist()
    for attrs in all_attrs:
        if attrs["lance_nd_part"]:
            attrs["lance_nd_part"][0] = 0
    return rows.set_column(place, rows.schema[place], pa.array(all_attrs, rows.schema[place].type))


def ids_in(rows):
    return ids_of_files(rows["__global_attrs__"].to_pylist()) if len(rows) else []


@dataclass
class State:
    """`versions` has pylance's rows for each sound version, and is empty if there is no table."""

    versions: dict
    tags: dict
    damaged_files: set

    @classmethod
    def of(cls, path):
        try:
            table = lance_nd.open(path)
        except lance_nd.TableNotFoundError:
            return cls({}, {}, set())
        problems = table.verify(all_versions=True)["problems"]
        damaged_versions = {version for problem in problems for version in problem["versions"]}
        numbers = [entry["version"] for entry in table.history()]
        assert [entry["version"] for entry in lance.dataset(path).versions()] == numbers
        versions = dict.fromkeys(numbers)
        for number in set(numbers) - damaged_versions:
            versions[number] = read_with_lance(path, number)
            assert read_ids(table.checkout(number)) == ids_in(versions[number])
        return cls(versions, table.tags(), {problem["file"] for problem in problems})

    @property
    def latest(self):
        return self.versions[max(self.versions)] if self.versions else None

    def __repr__(self):
        return f"State({list(self.versions)}, {self.tags}, {self.damaged_files})"


def let_leases_expire(path, pattern="*"):
    """As if their holders had been dead for two minutes."""
    then = time.time() - 120
    for lease in path.glob(f"_nd/leases/{pattern}"):
        os.utime(lease, (then, then))

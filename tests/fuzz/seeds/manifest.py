"""Small tables with every kind of file, packed as their fuzzer describes, once for each action."""

import tempfile
from pathlib import Path

import lance
import numpy as np
import pyarrow as pa

import lance_nd
from random_columns import variable_field

ACTIONS = 16
LEASES = ["pin-1-60-0123456789abcdef.lease", "writer-0-60-00000000000000aa.lease"]
EMPTY_CHECKSUM = "2d06800538d394c2"


def rows(first: int, kind: pa.DataType) -> pa.Table:
    """Three rows, of which the last lacks the variable."""
    attrs = [
        {"id": n, "source_file": f"{n}.nc", "source_mtime": n, "source_size": 9}
        for n in range(first, first + 3)
    ]
    cells = [
        {
            "values": pa.array(np.arange(4) + n).cast(kind).to_pylist(),
            "dim_names": ["y", "x"],
            "dim_sizes": [2, 2],
            "attrs": {"units": "K", "flags": [1, n]},
        }
        for n in (first, first + 1)
    ]
    field = variable_field("v", kind)
    schema = pa.schema([field, ("__global_attrs__", pa.array(attrs).type)])
    return pa.table([pa.array([*cells, None], field.type), pa.array(attrs)], schema)


def write_with_ours(path: Path, kind: pa.DataType, later_kind: pa.DataType) -> None:
    with lance_nd.create(path, stats=kind != later_kind) as writer:
        writer.write(rows(0, kind))
    with lance_nd.append(path, casting="auto") as writer:
        writer.write(rows(3, later_kind))
    table = lance_nd.open(path)
    table.delete("__global_attrs__.id = 1")
    table.tag("first", 2)
    table.cleanup_old_versions(keep=2)
    for name in LEASES:
        (path / "_nd" / "leases" / name).touch()


def correct(path: Path) -> None:
    """Leaves each kind of rule, and replaced values that no version shows."""
    table = lance_nd.open(path)
    table.update("v = v + 1", filter="id < 5", where="v > 1", standing=True)
    table.rename("v.attrs.flags", "marks")
    table.drop("v.attrs.marks")
    table.delete("id = 5", standing=True)
    table.tag("first", delete=True)
    table.cleanup_old_versions(keep=2)
    table.tag("first", table.version - 1)


def sort(path: Path) -> None:
    """Leaves the bounds of a number, a variable and a text in each fragment."""
    table = lance_nd.open(path)
    table.compact(order_by=["id", "v", "source_file"])
    table.tag("first", delete=True)
    table.cleanup_old_versions(keep=2)
    table.tag("first", table.version - 1)


def change_with_pylance(path: Path) -> None:
    dataset = lance.dataset(path)
    dataset.optimize.compact_files()
    dataset.delete("__global_attrs__.id = 4")
    withheld = path / "_nd" / "withheld" / f"{EMPTY_CHECKSUM}-0.ids"
    withheld.parent.mkdir()
    withheld.touch()
    dataset.update_metadata({"lance_nd:withheld_file": withheld.name})
    lance_nd.open(path).tag("first", delete=True)
    lance_nd.open(path).cleanup_old_versions(keep=2)
    dataset.tags.create("first", dataset.version - 1)


def extend_with_pylance(path: Path) -> None:
    dataset = lance.dataset(path)
    dataset.create_scalar_index("__global_attrs__.id", "BTREE")
    dataset.create_branch("trial", 2).delete("__global_attrs__.id = 2")
    dataset.add_columns({"plain": "1"})
    dataset.alter_columns({"path": "v", "name": "w"})


def pack(table: Path) -> bytes:
    files = [path for path in table.rglob("*") if path.is_file()]
    files.sort(key=lambda path: (path.suffix != ".manifest", path))
    return b"".join(
        f"\n==FILE== {path.relative_to(table)}\n".encode() + path.read_bytes() for path in files
    )


def write(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        kinds = ("widened", "text", "foreign", "extended", "corrected", "sorted")
        tables = [Path(name, kind) for kind in kinds]
        widened, text, foreign, extended, corrected, in_order = tables
        write_with_ours(in_order, pa.float32(), pa.float32())
        sort(in_order)
        write_with_ours(corrected, pa.int16(), pa.int16())
        correct(corrected)
        write_with_ours(widened, pa.int16(), pa.float32())
        write_with_ours(Path(name, "source"), pa.int32(), pa.string())
        lance_nd.open(Path(name, "source")).copy(text)
        write_with_ours(foreign, pa.float32(), pa.float32())
        change_with_pylance(foreign)
        write_with_ours(extended, pa.float32(), pa.float32())
        extend_with_pylance(extended)
        for table in tables:
            packed = pack(table)
            for action in range(ACTIONS):
                (folder / f"{table.name}-{action}").write_bytes(bytes([action]) + packed)

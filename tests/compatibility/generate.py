"""Writes the tables of a release with the build in .venv, and freezes the release's folder.

For a new release, copy the newest folder without its tables.tar.xz and SHA256SUMS. Add what is new
to the programs and contents.py there, and to the tables here. Then run

    PYTHONPATH=tests/python/support .venv/bin/python tests/compatibility/generate.py RELEASE
"""

import os
import shutil
import sys
import tarfile
from datetime import timedelta
from pathlib import Path

import lance
import netCDF4
import numpy as np
import pyarrow as pa
from releases import ARCHIVE, HERE, SUMS, checksums, contents_of

import lance_nd
from netcdf_kinds import write_kinds

# Whole seconds, so that any tar keeps them, and with them what a sync knows of a file.
FILE_TIME = 1_700_000_000


def settle(path, time=FILE_TIME):
    os.utime(path, (time, time))
    return path


def write_profile(path, number, warmer=0):
    with netCDF4.Dataset(path, "w", format="NETCDF3_CLASSIC") as file:
        file.id = number
        file.createDimension("level", 3 + number)
        temp = file.createVariable("TEMP", "f4" if number < 8 else "f8", ["level"], fill_value=-99)
        temp.units = "degC"
        temp[1:] = 20 + warmer - np.arange(2 + number) / 10
        if number % 2:
            file.createVariable("DOXY", "i2", ["level"])[:] = number
    return settle(path, FILE_TIME + warmer)


def write_kind_tables(contents):
    write_kinds("kinds")
    Path("kinds/gzipped.nc.gz").unlink()
    files = [settle(path) for path in contents.KINDS]
    lance_nd.ingest(files[:12], "decoded")
    lance_nd.ingest(files[12:], "decoded", mode="append")
    lance_nd.ingest(files, "raw", raw=True, stats=False, column_defaults={"compression": "zstd"})


def write_arrays(contents):
    datasets = contents.DATASETS
    options = {
        "with_lz4": {"compression": "lz4", "byte_stream_split": "on"},
        "with_zstd": {"compression": "zstd", "compression_level": 5, "byte_stream_split": "off"},
        "plain": {"compression": "none", "rle_threshold": 0},
        "zipped": {"structural_encoding": "fullzip"},
    }
    with lance_nd.create("arrays") as writer:
        writer.write(datasets["replaced"])
    with lance_nd.create("arrays", mode="overwrite", column_options=options) as writer:
        writer.write([datasets["long"], datasets["narrow"]])
    with lance_nd.append("arrays", casting="auto") as writer:
        writer.write([datasets["wide"], datasets["unusual"]])
        writer.write(contents.CUBE.chunk(day=2), chunks=["day"])
    table = writer.table
    table.widen("small", pa.int64())
    table.add_stats()
    table.delete("__global_attrs__.name = 'narrow'")
    table.compact()


def write_history():
    def add(*numbers):
        return [write_profile(f"profiles/{number:02}.nc", number) for number in numbers]

    Path("profiles").mkdir()
    Path("superseded").mkdir()
    lance_nd.ingest(add(*range(6)), "history")
    table = lance_nd.open("history")
    table.purge("__global_attrs__.id = 5")
    table.tag("release-1.0")
    lance_nd.ingest(add(6, 7), "history", mode="append")
    lance_nd.ingest(add(8), "history", mode="append")
    table.delete("__global_attrs__.id = 1")
    table.tag("before_correction")
    table.cleanup_old_versions(timedelta(0), keep=2)
    shutil.move("profiles/03.nc", "superseded")
    write_profile("profiles/03.nc", 3, warmer=1)
    lance_nd.sync("profiles", "history")
    table.restore("before_correction")
    lance_nd.sync("profiles", "history", compact=False)
    table.compact(sort_by="id")
    add(*range(9, 19))
    lance_nd.sync("profiles", "history", commit_every=1, compact=False)
    table.compact(cluster=True)


def write_deletions(contents):
    """So many that the withheld sources need a file, and that pylance writes a bitmap."""
    Path("many").mkdir()
    first, *others = contents.many(0)
    write_profile(first, 0)
    for path in others:
        os.link(first, path)
    lance_nd.ingest("many", "deletions")
    lance_nd.open("deletions").delete("__global_attrs__.source_file < 'many/4200'")
    lance.dataset("deletions").delete("__global_attrs__.source_file < 'many/5180'")
    lance_nd.open("deletions").delete("__global_attrs__.source_file < 'many/5190'")
    assert {path.suffix for path in Path("deletions/_deletions").iterdir()} == {".arrow", ".bin"}
    assert any(Path("deletions/_nd/withheld").iterdir())


def without_owner(member):
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    member.mtime = int(member.mtime)
    return member


def main(release):
    folder = HERE / release
    if (folder / SUMS).exists():
        sys.exit(f"{folder} is frozen")
    contents = contents_of(folder)
    os.mkdir(contents.FOLDER)
    try:
        os.chdir(contents.FOLDER)
        write_kind_tables(contents)
        write_arrays(contents)
        write_history()
        write_deletions(contents)
        with tarfile.open(folder / ARCHIVE, "w:xz") as archive:
            archive.add(".", filter=without_owner)
    finally:
        shutil.rmtree(contents.FOLDER)
    (folder / SUMS).write_text(checksums(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])

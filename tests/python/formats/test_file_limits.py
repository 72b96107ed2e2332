"""Files and predicates that ask for too much, with the command's memory and time capped."""

import gzip
import json
import os
import resource
import struct

import netCDF4
import numpy as np
import pytest
import xarray as xr

import lance_nd
from netcdf_compare import nc
from programs import cli, fail, run
from tables import our_ids, write_file

# Only the caps are set between fork and exec.
pytestmark = pytest.mark.filterwarnings("ignore:lance is not fork-safe")

MIB = 2**20
BYTE, CHAR, DOUBLE = 1, 2, 6


def capped(memory=1024 * MIB):
    """Options for a command. Its workers inherit the caps."""

    def set_caps():
        resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    # Threads' stacks and the default allocator's reserve would count against the cap.
    quiet = {"ARROW_DEFAULT_MEMORY_POOL": "system", "OMP_NUM_THREADS": "2"}
    # So would freed blocks, which glibc before 2.38 may never reuse for aligned ones of their size.
    quiet["MALLOC_MMAP_THRESHOLD_"] = str(MIB)
    return {"preexec_fn": set_caps, "timeout": 300, "env": os.environ | quiet}


def words(*numbers):
    return struct.pack(f">{len(numbers)}I", *numbers)


def counted(content):
    return words(len(content)) + content + bytes(-len(content) % 4)


def listed(tag, entries):
    return words(tag, len(entries)) + b"".join(entries)


def classic(dims=(), attrs=(), variables=(), kind=BYTE):
    """A CDF-1 file that libnetcdf would not write. Each variable gets four bytes of values."""
    start = b"CDF\1" + words(0) + listed(10, [counted(name) + words(size) for name, size in dims])
    start += listed(12, [counted(name) + words(CHAR) + counted(text) for name, text in attrs])
    heads = [counted(name) + words(len(ids), *ids, 0, 0, kind, 4) for name, ids in variables]
    first = len(start) + 8 + sum(len(head) + 4 for head in heads)
    entries = [head + words(first + 4 * number) for number, head in enumerate(heads)]
    return start + listed(11, entries) + b"\1\0\0\0" * len(heads)


def zeros_gzipped(start, mebibytes):
    return gzip.compress(start) + gzip.compress(bytes(MIB)) * mebibytes


def never_written(path, dtype, shape, count=1, **attrs):
    with netCDF4.Dataset(path, "w") as file:
        dims = [file.createDimension(f"d{axis}", size) for axis, size in enumerate(shape)]
        for number in range(count):
            file.createVariable(f"v{number}", dtype, dims).setncatts(attrs)


def one_large_chunk(path):
    with netCDF4.Dataset(path, "w") as file:
        file.createVariable("v", "f4", [file.createDimension("n", 2**27)], chunksizes=[2**27])


def nested_groups(path, depth):
    with netCDF4.Dataset(path, "w") as file:
        file.createGroup("/".join("g" * depth)).createVariable("v", "i1")[...] = 1


def nested_compounds(path, depth):
    with netCDF4.Dataset(path, "w") as file:
        dtype = np.dtype("i1")
        for level in range(depth):
            dtype = np.dtype([("m", dtype)])
            compound = file.createCompoundType(dtype, f"t{level}")
        variable = file.createVariable("v", compound)
        nc("put_var", file._grpid, variable._varid, b"\7")
        variable.deepest = np.zeros(2, dtype)


def long_fill_strings(path, *, declared):
    with netCDF4.Dataset(path, "w") as file:
        dim = file.createDimension("n", 10**6)
        variable = file.createVariable("v", str, [dim], fill_value="x" * 10**4)
        if not declared:  # HDF5 keeps a fill value of its own.
            file.sync()
            variable.renameAttribute("_FillValue", "other")


def writing(make_bytes):
    return lambda path: path.write_bytes(make_bytes())


TERABYTE = [(b"x", 2**20), (b"y", 2**17)], (), [(b"v", (0, 1))], DOUBLE
TOO_MUCH = {
    "classic terabyte": (
        writing(lambda: classic(*TERABYTE)),
        "its header declares 1099511627872 bytes, but it has 100",
    ),
    "netcdf4 terabyte": (
        lambda path: never_written(path, "f8", [2**20, 2**17]),
        "declares 1.0 TiB of values",
    ),
    "many arrays under the limit": (
        lambda path: never_written(path, "i1", [2**29], 80),
        "declares 40.0 GiB of values, and the limit for that size is 32.0 GiB",
    ),
    "large once decoded": (
        lambda path: never_written(path, "i1", [2**20, 2**13], scale_factor=0.5),
        "declares 64.0 GiB of values",
    ),
    "one chunk larger than the memory": (one_large_chunk, "of memory that one file may take"),
    "strings of no length": (
        lambda path: never_written(path, "S1", [2**31 - 1, None]),
        "declares 10.0 GiB of values",
    ),
    "long fill strings": (lambda path: long_fill_strings(path, declared=True), "declares 9.3 GiB"),
    "hidden fill strings": (
        lambda path: long_fill_strings(path, declared=False),
        "needs more memory",
    ),
    "gzip of zeros": (writing(lambda: zeros_gzipped(b"", 4096)), "not a NetCDF file"),
    "gzip past its header": (
        writing(lambda: zeros_gzipped(classic(), 4096)),
        "inflates to far more than the 32 bytes that its header declares",
    ),
    "gzip of a terabyte": (
        writing(lambda: zeros_gzipped(classic(*TERABYTE), 4096)),
        "that there is room for in the folder for temporary files",
    ),
    "gzip of a huge attribute": (
        writing(
            lambda: zeros_gzipped(b"CDF\1" + words(0, 0, 0, 12, 1, 1, 97 << 24, 2, 2**31), 4096)
        ),
        "names and attributes take more than the limit of 256 MiB",
    ),
    "rank": (
        writing(lambda: classic([(b"x", 1)], (), [(b"v", [0] * 65)])),
        "variable 'v': it has more than the limit of 64 dimensions",
    ),
    "name": (
        writing(lambda: classic(variables=[(b"n" * 32769, ())])),
        "n...' is longer than the limit of 32768 bytes",
    ),
    "a long name used often": (
        writing(lambda: classic([(b"n" * 30000, 1)], (), [(b"v", [0] * 60)] * 200)),
        "names and attributes take more than the limit of 256 MiB",
    ),
    "variables": (
        writing(lambda: classic(variables=[(b"v", ())] * 100_001)),
        "limit of 100000 variables",
    ),
    "dimensions": (writing(lambda: classic([(b"d", 1)] * 100_001)), "limit of 100000 dimensions"),
    "attributes": (
        writing(lambda: b"CDF\1" + words(0, 0, 0, 12, 1_000_001)),
        "limit of 1000000 attributes",
    ),
    "global attributes": (
        writing(lambda: classic(attrs=[(b"a", b"")] * 32769)),
        "limit of 32768 global and group attributes",
    ),
    "groups": (lambda path: nested_groups(path, 65), "limit of 64 levels of groups"),
    "compounds": (lambda path: nested_compounds(path, 29), "limit of 29 levels"),
}


@pytest.mark.parametrize("kind", TOO_MUCH)
def test_a_file_past_a_limit_fails_alone(tmp_path, kind):
    write, why = TOO_MUCH[kind]
    files = [
        write_file(tmp_path / "a.nc", 0, file_format="NETCDF4"),
        tmp_path / "b.nc",
        write_file(tmp_path / "c.nc", 2, file_format="NETCDF4"),
    ]
    write(files[1])
    table = tmp_path / "t"
    result = run("create", *files, table, "--skip-errors", "--jobs", 1, "--json", **capped())
    assert (result.returncode, json.loads(result.stdout)["files_skipped"]) == (0, 1), result.stderr
    assert f"{files[1]}: " in result.stderr
    assert why in result.stderr
    assert our_ids(table) == [0, 2]


def test_a_file_larger_than_the_memory_comes_back(tmp_path):
    """Its one variable has more values than an array holds."""
    shape = (2100, 1024, 1024)
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        dims = [file.createDimension(f"d{axis}", size) for axis, size in enumerate(shape)]
        variable = file.createVariable("v", "i1", dims, "zlib", 1, chunksizes=(1, *shape[1:]))
        variable[-1, -1, -2:] = [5, 7]
    table, options = tmp_path / "t", capped(768 * MIB)
    cli("create", tmp_path / "a.nc", table, "--jobs", 16, **options)
    assert cli("count", table, "--filter", "nd_max(v) = 7", **options) == {"rows": 1}
    assert lance_nd.open(table).read("v", np.s_[-1, -1, -2:]).tolist() == [[5, 7]]
    with pytest.raises(lance_nd.InvalidArgumentError, match=r"'v' of .*a\.nc.* in slices"):
        list(lance_nd.open(table).scan())
    cli("export", table, tmp_path / "out", **options)
    with netCDF4.Dataset(tmp_path / "out/a.nc") as file:
        file.set_auto_mask(False)
        assert file["v"].shape == shape
        assert file["v"][-1, -1, -3:].tolist() == [netCDF4.default_fillvals["i1"], 5, 7]


AT_A_LIMIT = {
    "rank": writing(lambda: classic([(b"x", 1)], (), [(b"v", [0] * 64)])),
    "name": writing(
        lambda: classic([(b"d" * 32768, 1)], [(b"a" * 32768, b"x")], [(b"v" * 32768, [0])])
    ),
    "one name for all": writing(
        lambda: classic([(b"d", 1)] * 100_000, [(b"a", b"x")] * 500, [(b"v", [0])] * 500)
    ),
    "groups": lambda path: nested_groups(path, 64),
    "compounds": lambda path: nested_compounds(path, 28),
}


@pytest.mark.parametrize("kind", AT_A_LIMIT)
def test_a_file_at_a_limit_comes_back(tmp_path, kind):
    AT_A_LIMIT[kind](tmp_path / "a.nc")
    scans = []
    for number, source in enumerate([tmp_path / "a.nc", tmp_path / "0/a.nc"]):
        table = tmp_path / f"{number}.lance"
        cli("create", source, table, **capped())
        (row,) = cli("scan", table, **capped())
        attrs = {name: one for name, one in row["attrs"].items() if not name.startswith("source_")}
        scans.append((attrs, row["variables"]))
        assert cli("export", table, tmp_path / str(number), **capped()) == {"files_written": 1}
    assert scans[0] == scans[1]
    assert scans[0][1]


def test_a_predicate_past_a_limit_is_refused(tmp_path):
    axes = {name: np.ones(10_000, "f4") for name in "xyz"}
    spanning = (("none", *"xyz"), np.empty((0, 10_000, 10_000, 10_000), "f4"))
    table = tmp_path / "t"
    with lance_nd.create(table) as writer:
        writer.write(xr.Dataset({"spanning": spanning}, axes, {"id": "a"}))
    grown = "replace(" * 40 + "__global_attrs__.id" + ", 'a', 'aaaaaaaaaaaaaaaa')" * 40
    for predicate, why in [
        ("(" * 50_000, "more than 256 levels"),
        ("nd_count(x * y * z > 0) > 0", "(z=10000, x=10000, y=10000), which is more than"),
        (f"{grown} = ''", "a text of more than 16 MiB"),
    ]:
        assert why in fail("delete", table, predicate, **capped())
    points = ("--select", "x,y,z", "-o", tmp_path / "points.csv")
    assert "8589934592 points" in fail("query", table, *points, **capped())
    assert cli("count", table) == {"rows": 1}

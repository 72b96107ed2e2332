"""Each part of the source includes only what lies below it."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]

# The public headers that are plain values, which any layer may use.
VOCABULARY = {
    f"lance_nd/{name}.h"
    for name in ("control", "errors", "executor", "storage_options", "time_point")
}
STORAGE = {"base", "store", "file", "table"}
READING = {"model", "sql", "read"}
WRITING = {"task", "write"}
ALLOWED = {
    "include/lance_nd": {"lance_nd"},
    "src/base": VOCABULARY,
    "src/store": VOCABULARY | {"base"},
    "src/file": VOCABULARY | {"base", "store"},
    "src/table": VOCABULARY | STORAGE,
    "src/model": VOCABULARY | {"base", "file/schema.h", "file/encodings/encoding_options.h"},
    "src/sql": VOCABULARY | {"base", "model"},
    "src/task": VOCABULARY | STORAGE,
    "src/read": STORAGE | READING | {"lance_nd"},
    "src/write": STORAGE | READING | {"task", "lance_nd"},
    "src/maintenance": STORAGE | READING | WRITING | {"lance_nd"},
    "src/formats": {"base", "model", "lance_nd"},
    "src/archive": STORAGE | READING | WRITING | {"maintenance", "formats", "lance_nd"},
    "src/library": STORAGE | READING | WRITING | {"maintenance", "archive", "lance_nd"},
    "src/report": {"base", "lance_nd"},
    "src/cli": {"base", "report", "lance_nd"},
    "python/native": {"base", "model", "report", "lance_nd"},
    "examples": {"lance_nd"},
}
# Public headers of later layers. lance_nd.h has them all.
NETCDF = {"lance_nd/lance_nd.h", "lance_nd/netcdf.h"}
MAINTENANCE = {f"lance_nd/{name}.h" for name in ("maintenance", "verify", "versions")}
FORBIDDEN = {
    "src/read": NETCDF | MAINTENANCE | {"lance_nd/writer.h"},
    "src/write": NETCDF | MAINTENANCE,
    "src/formats": NETCDF | MAINTENANCE | {"lance_nd/table.h", "lance_nd/writer.h"},
    "src/maintenance": NETCDF,
}
OURS = {"lance_nd", *(path.name for path in (ROOT / "src").iterdir() if path.is_dir())}


def includes(part):
    for path in sorted((ROOT / part).rglob("*")):
        if path.suffix in (".cc", ".h"):
            for name in re.findall(
                r'^\s*#\s*include [<"](.*?)[>"]', path.read_text(), re.MULTILINE
            ):
                yield str(path.relative_to(ROOT)), name


def test_every_layer_has_a_rule():
    assert {Path(part).name for part in ALLOWED} >= OURS


@pytest.mark.parametrize("part", ALLOWED)
def test_a_part_includes_only_what_it_may(part):
    allowed = ALLOWED[part] | {Path(part).name}
    ours = [(file, name) for file, name in includes(part) if name.split("/")[0] in OURS | {".."}]
    assert ours
    assert not [
        (file, name)
        for file, name in ours
        if name in FORBIDDEN.get(part, ()) or not allowed & {name, name.split("/")[0]}
    ]


def test_only_the_codec_knows_libnetcdf():
    found = [pair for part in ALLOWED for pair in includes(part)]
    folders = {
        str(Path(file).parent) for file, name in found if re.fullmatch(r"(netcdf|hdf5)\w*\.h", name)
    }
    assert folders == {"src/formats/netcdf"}


def test_the_table_s_folders_are_spelled_in_one_place():
    home = ROOT / "src/table/folders.h"
    folders = "|".join(set(re.findall(r'= "(\w+)', home.read_text())))
    spelling = re.compile(rf'"(\{{\}}/?)?({folders})["/]')
    layers = ("table", "task", "read", "write", "maintenance", "archive")
    sources = [path for layer in layers for path in (ROOT / "src" / layer).rglob("*.[ch]*")]
    code = {path: re.sub("//.*", "", path.read_text()) for path in sources}
    assert [path for path in sources if spelling.search(code[path])] == [home]

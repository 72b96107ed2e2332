"""Each part of the Python package imports only what lies below it, in functions too."""

import ast
import graphlib
import importlib.util
import subprocess
import sys
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[3] / "python" / "lance_nd"

# From the bottom up.
LAYERS = [
    {"_errors", "_typing", "_native", "_display", "_location", "_options", "_record", "_snapshot"},
    {"_convert", "_dask", "_values"},
    {"_views"},
    {"_cube"},
    {"_xarray"},
    {"_rows", "_extract"},
    {"_table"},
    {"engine", "__init__", "__main__"},
]
LEVELS = {part: level for level, parts in enumerate(LAYERS) for part in parts}
FILES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path
    for pattern in ("*.py", "*.pyi")
    for path in PACKAGE.rglob(pattern)
}


def imports(module):
    """The package's own modules that this one imports anywhere."""
    for node in ast.walk(ast.parse(FILES[module].read_text())):
        if isinstance(node, ast.Import):
            choices = [[one.name, f"{one.name}.__init__"] for one in node.names]
        elif isinstance(node, ast.ImportFrom):
            relative = "." * node.level + (node.module or "")
            base = importlib.util.resolve_name(relative, module.rpartition(".")[0])
            choices = [
                [f"{base}.{one.name}", f"{base}.{one.name}.__init__", base, f"{base}.__init__"]
                for one in node.names
            ]
        else:
            continue
        for names in choices:
            yield from [name for name in names if name in FILES][:1]


def part_of(module):
    return module.split(".")[1]


def test_every_part_has_a_layer():
    assert set(map(part_of, FILES)) == LEVELS.keys()


def test_no_module_imports_from_a_higher_layer():
    pairs = [(module, used) for module in FILES for used in imports(module)]
    assert pairs
    assert not [pair for pair in pairs if LEVELS[part_of(pair[0])] < LEVELS[part_of(pair[1])]]


def test_imports_form_no_circle():
    graphlib.TopologicalSorter({module: set(imports(module)) for module in FILES}).prepare()


def test_xarray_and_dask_are_imported_only_on_use():
    script = "import sys, lance_nd, lance_nd._table.read; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"xarray", "dask", "distributed", "cftime"} & set(loaded)

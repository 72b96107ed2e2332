"""What the packaging tests share: running programs as a user outside the checkout would."""

import json
import os
import subprocess
from pathlib import Path

import netCDF4

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("LANCE_ND_BUILD", ROOT / "build" / "release"))
TEMPERATURES = [18.5, 12.25, 4.0]

# Each of these could make a broken installation work.
CRUTCHES = (
    "HDF5_PLUGIN_PATH",
    "LANCE_ND_PYTHON",
    "LANCE_ND_WORKER",
    "LD_LIBRARY_PATH",
    "PYTHONPATH",
    "VIRTUAL_ENV",
)


def attempt(*command, cwd="/", **variables):
    environment = {name: value for name, value in os.environ.items() if name not in CRUTCHES}
    return subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env=environment | variables,
        capture_output=True,
        text=True,
        check=False,
    )


def run(*command, **options):
    result = attempt(*command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def create_table(command, folder):
    """Ingests a NetCDF-4 file, which takes the command, the library, the worker and HDF5."""
    source, table = folder / "profile.nc", folder / "profile.lance"
    with netCDF4.Dataset(source, "w") as file:
        file.createDimension("depth", len(TEMPERATURES))
        file.createVariable("TEMP", "f8", ["depth"], zlib=True)[:] = TEMPERATURES
        file["TEMP"].units = "degC"
    assert json.loads(run(command, "create", source, table, "--json"))["files_written"] == 1
    # This takes the database of units.
    assert (
        run(command, "count", table, "--filter", "nd_all(in_units(TEMP, 'K') > 270)").strip() == "1"
    )
    return source, table


def loaded_libraries(binary):
    """The file that the loader picks for each library that the binary needs."""
    lines = [line.strip().split(" => ") for line in run("ldd", binary).splitlines()]
    found = {line[0]: line[1].rsplit(" (0x", 1)[0] for line in lines if len(line) == 2}
    assert "not found" not in found.values(), found
    return {name: Path(path).resolve() for name, path in found.items()}

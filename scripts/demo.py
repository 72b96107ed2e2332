"""Runs the main job on a folder of NetCDF files, or on generated ones."""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np

COMMAND = Path(sys.executable).with_name("lance-nd")
GENERATED_FILES = 300


def generate_profiles(folder: Path) -> None:
    """Temperature and salinity profiles; every third has oxygen too."""
    folder.mkdir()
    rng = np.random.default_rng(0)
    for number in range(GENERATED_FILES):
        depth = np.sort(rng.uniform(0, 2000, rng.integers(200, 600))).round(1)
        measured = {
            "PRES": ("decibar", depth),
            "TEMP": ("degree_Celsius", 3 + rng.uniform(10, 26) * np.exp(-depth / 400)),
            "PSAL": ("psu", 34.7 + rng.uniform(-1, 1) * np.exp(-depth / 300)),
        }
        if number % 3 == 0:
            measured["DOXY"] = ("micromole/kg", 120 + 100 * np.exp(-depth / 500))
        with netCDF4.Dataset(folder / f"profile_{number:03}.nc", "w") as file:
            file.platform = f"float-{number // 30}"
            file.createDimension("level", depth.size)
            time = file.createVariable("TIME", "f8")
            time.units = "days since 2026-01-01"
            time[...] = number
            for name, (units, values) in measured.items():
                variable = file.createVariable(name, "f4", ("level",), fill_value=99999)
                variable.units = units
                variable[:] = values.round(3)


def lance_nd(*arguments: object) -> str:
    """Returns the output. If the command fails it has said why, and the demo ends."""
    command = [str(COMMAND), *map(str, arguments)]
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if result.returncode != 0:
        raise SystemExit(result.returncode)
    return result.stdout


def ask(*arguments: object) -> Any:
    return json.loads(lance_nd(*arguments, "--json"))


def step(title: str, table: Path, *arguments: object) -> None:
    shown = shlex.join(table.name if word is table else str(word) for word in arguments)
    print(
        f"\n{title}\n  $ lance-nd {''.join(c if c.isprintable() else '?' for c in shown)}",
        flush=True,
    )
    for line in lance_nd(*arguments).splitlines():
        print(f"  {line}")
    info = ask("info", table)
    on_disk = sum(path.stat().st_size for path in table.rglob("*") if path.is_file())
    print(
        f"  -> rows: {info['rows']:,}   fragments: {len(info['fragments'])}"
        f"   bytes in this version: {info['bytes']:,}   bytes on disk: {on_disk:,}"
    )


def run(folder: Path, table: Path) -> None:
    # A small target stands for an archive that has grown by many appends.
    step(
        "Put every file in one table",
        table,
        "create",
        folder,
        table,
        "--target-size",
        "512KiB",
        "--skip-errors",
    )
    sizes = sorted(row["attrs"]["source_size"] for row in ask("scan", table, "--project", ""))
    print(f"  The files themselves have {sum(sizes):,} bytes.")
    predicate = f"__global_attrs__.source_size >= {sizes[len(sizes) * 3 // 4]}"
    if sizes[0] == sizes[len(sizes) * 3 // 4]:
        first = ask("scan", table, "--project", "", "--limit", 1)[0]["attrs"]["source_file"]
        predicate = "__global_attrs__.source_file = '{}'".format(first.replace("'", "''"))
    step("Delete some of them by a predicate", table, "delete", table, predicate)
    step("Compact what is left", table, "compact", table)
    step("Undo both", table, "restore", table, 1)
    step("Compact the restored rows", table, "compact", table)
    step("Every step is a version", table, "versions", table)
    step("Free the space of all old versions", table, "cleanup", table, "--older-than", "0s")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev demo", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, metavar="DIR")
    folder = parser.parse_args().folder
    with tempfile.TemporaryDirectory(prefix="lance-nd-demo-") as scratch:
        if folder is None:
            folder = Path(scratch) / "profiles"
            print(f"Generating {GENERATED_FILES} ocean profiles.")
            generate_profiles(folder)
        run(folder.absolute(), Path(scratch) / "demo.lance")
    print("\nTo keep a table of your own: .venv/bin/lance-nd create DIR my.lance")


if __name__ == "__main__":
    main()

"""The benchmark's inputs. Each is made from a fixed seed, once, and kept in the work folder."""

import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import netCDF4
import numpy as np

import lookalikes

WIDE_VARIABLES_PER_ROW = 20
WIDE_SHAPE = (8, 8)
PACKED_SCALE, PACKED_OFFSET, PACKED_FILL = np.float32(0.01), np.float32(273.15), np.int16(-32768)


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def files_in(path: Path) -> Iterator[str]:
    """A file, or all below a folder."""
    if path.is_file():
        yield str(path)
    for folder, _, names in os.walk(path):
        yield from (os.path.join(folder, name) for name in names)


def bytes_in(path: Path) -> int:
    return sum(map(os.path.getsize, files_in(path)))


def cached(path: Path, make: Callable[[Path], object]) -> Path:
    """Has `make` write the file or folder unless it is there. Half a result is never kept."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f"partial-{os.getpid()}-{path.name}")
        try:
            make(partial)
            if not path.exists():
                partial.rename(path)
        finally:
            remove(partial)
    return path


def grid(number: int, side: int, rounded: bool) -> np.ndarray:
    """A smooth field that drifts from one grid to the next, plus noise."""
    axis = np.linspace(0, 6, side, dtype="f4")
    noise = np.random.default_rng(number).standard_normal((side, side), dtype="f4")
    field = 15 + 10 * np.outer(np.sin(axis + np.float32(number / 50)), np.cos(axis)) + noise / 10
    return np.asarray(field.round(2) if rounded else field)


def packed_day(number: int, shape: tuple[int, int]) -> np.ndarray:
    """Temperatures in int16 steps: a smooth field with noise of five steps, and 30% of land."""
    y, x = np.meshgrid(*(np.linspace(0, np.pi, size) for size in shape), indexing="ij")
    field = 28 * np.sin(y) ** 2 + 2 * np.sin(8 * x + number / 58) * np.cos(5 * y)
    steps = field / PACKED_SCALE + 5 * np.random.default_rng(number).standard_normal(shape)
    is_land = np.sin(5 * x + 1) * np.sin(3 * y) + 0.3 * np.sin(17 * x) * np.cos(11 * y) > 0.28
    return np.where(is_land, PACKED_FILL, steps.round()).astype("i2")


def wide_name(variable: int) -> str:
    return f"v{variable:05}"


def wide_rows(rows: int, variables: int) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of each row's variables, ascending, and their values."""
    random = np.random.default_rng(0)
    chosen = [random.choice(variables, WIDE_VARIABLES_PER_ROW, replace=False) for _ in range(rows)]
    return np.sort(chosen), random.standard_normal((rows, WIDE_VARIABLES_PER_ROW, *WIDE_SHAPE))


@dataclass(frozen=True)
class Inputs:
    folder: Path
    argo: Path | None

    def profiles(self, count: int) -> Path:
        """A folder of look-alikes. A smaller one has the first files of a larger one."""
        templates = self.argo or cached(self.folder / "templates", lookalikes.write_plain_templates)
        return cached(
            self.folder / f"profiles-{'argo' if self.argo else 'plain'}-{count}",
            lambda path: lookalikes.write_lookalikes(sorted(templates.rglob("*.nc")), count, path),
        )

    def grids_path(self, count: int, side: int, rounded: bool) -> Path:
        return self.folder / f"grids-{'rounded' if rounded else 'unrounded'}-{count}x{side}.npy"

    def grids(self, count: int, side: int, rounded: bool) -> Path:
        """A .npy file of shape (count, side, side)."""

        def make(path: Path) -> None:
            np.save(path, np.stack([grid(number, side, rounded) for number in range(count)]))

        return cached(self.grids_path(count, side, rounded), make)

    def packed_days(self, count: int, shape: tuple[int, int]) -> Path:
        """A folder with a shuffled and deflated NetCDF-4 file for each day."""

        def make(folder: Path) -> None:
            folder.mkdir()
            for number in range(count):
                with netCDF4.Dataset(folder / f"day-{number:05}.nc", "w") as file:
                    dims = ("time", "lat", "lon")
                    for name, values in zip(dims, ([number], *map(range, shape)), strict=True):
                        file.createDimension(name, len(values))
                        file.createVariable(name, "f4", (name,))[:] = values
                    file["time"].units = "days since 2020-01-01"
                    sst = file.createVariable("sst", "i2", dims, "zlib", fill_value=PACKED_FILL)
                    sst.setncatts({"scale_factor": PACKED_SCALE, "add_offset": PACKED_OFFSET})
                    sst.set_auto_maskandscale(False)
                    sst[0] = packed_day(number, shape)

        return cached(self.folder / f"packed-days-{count}x{shape[0]}", make)

    def grid_files(self, count: int, side: int) -> Path:
        """A folder with a NetCDF file for each rounded grid."""

        def make(folder: Path) -> None:
            folder.mkdir()
            for number in range(count):
                path = folder / f"grid-{number:05}.nc"
                with netCDF4.Dataset(path, "w", format="NETCDF3_64BIT_OFFSET") as file:
                    file.number = np.int32(number)
                    file.createDimension("y", side)
                    file.createDimension("x", side)
                    file.createVariable("sst", "f4", ("y", "x"))[:] = grid(number, side, True)
                    file["sst"].units = "K"

        return cached(self.folder / f"grid-files-{count}x{side}", make)

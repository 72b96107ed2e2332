"""A stack of grids in each engine. A store imports its engine when it is made, off the clock."""

import abc
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

import engines
import layout
from clock import CORES, flush

VARIABLE = "sst"
Index = tuple[int | slice, ...]
Planes = np.ndarray | Sequence[np.ndarray]


@dataclass(frozen=True)
class Settings:
    codec: str = ""
    level: int = 1
    shuffle: bool = False
    chunks: tuple[int, int, int] = (1, 1024, 1024)
    options: Mapping[str, str] = field(default_factory=dict)


def _clipped(chunks: tuple[int, ...], shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(map(min, chunks, shape))


class Store(abc.ABC):
    def __init__(self, path: Path, settings: Settings) -> None:
        self.path = path
        self.settings = settings
        self.load_engine()

    @abc.abstractmethod
    def load_engine(self) -> None: ...

    @abc.abstractmethod
    def write(self, grids: np.ndarray) -> None:
        """Creates the store, durably."""

    @abc.abstractmethod
    def read(self, index: Index) -> Planes:
        """Opens the store and gives `grids[index]`, in memory."""


class LanceNd(Store):
    def load_engine(self) -> None:
        self.lance_nd = engines.lance_nd()
        self.xarray = engines.xarray()

    def write(self, grids: np.ndarray) -> None:
        with self.lance_nd.create(self.path, column_defaults=self.settings.options) as writer:
            for number, grid in enumerate(grids):
                variables = {VARIABLE: (("y", "x"), grid)}
                writer.write(self.xarray.Dataset(variables, attrs={"number": number}))

    def read(self, index: Index) -> Planes:
        table = self.lance_nd.open(self.path)
        if isinstance(index[0], int):
            return np.asarray(table.read(VARIABLE, (), f"__global_attrs__.number = {index[0]}")[0])
        return np.asarray(table.read(VARIABLE, index[1:]))


class Pylance(Store):
    """`chunks[0]` is the number of rows in a batch."""

    def load_engine(self) -> None:
        self.lance = engines.pylance()

    def write(self, grids: np.ndarray) -> None:
        step = self.settings.chunks[0]
        column = layout.field(VARIABLE, grids.dtype, self.settings.options)
        schema = pa.schema([column])
        batches = (
            pa.record_batch([layout.cells(column, grids[first : first + step])], schema)
            for first in range(0, len(grids), step)
        )
        version = layout.FILE_VERSION
        self.lance.write_dataset(batches, self.path, schema, data_storage_version=version)
        flush(self.path)

    def read(self, index: Index) -> Planes:
        batches = self.lance.dataset(self.path).to_batches(
            {"values": f"{VARIABLE}.`values`", "sizes": f"{VARIABLE}.dim_sizes"},
            batch_size=self.settings.chunks[0],
        )
        planes: list[np.ndarray] = []
        for batch in batches:
            stack = layout.values(batch["values"]).reshape(-1, *batch["sizes"][0].as_py())
            planes.extend(stack[(slice(None), *index[1:])])
        return planes


class Zarr(Store):
    def load_engine(self) -> None:
        self.zarr = import_module("zarr")

    def fill(self, store: Any, grids: np.ndarray) -> None:
        codecs, settings = self.zarr.codecs, self.settings
        compressor: Any = codecs.ZstdCodec(level=settings.level)
        if settings.codec != "zstd":
            name = settings.codec.removeprefix("blosc_")
            shuffle = "shuffle" if settings.shuffle else "noshuffle"
            compressor = codecs.BloscCodec(cname=name, clevel=settings.level, shuffle=shuffle)
        array = self.zarr.create_array(
            store,
            name=VARIABLE,
            shape=grids.shape,
            dtype=grids.dtype,
            chunks=_clipped(settings.chunks, grids.shape),
            compressors=compressor,
            # Saves comparing each chunk with the fill value.
            config={"write_empty_chunks": True},
        )
        array[:] = grids

    def _open(self) -> Any:
        return self.path

    def write(self, grids: np.ndarray) -> None:
        self.fill(self.path, grids)
        flush(self.path)

    def read(self, index: Index) -> Planes:
        return np.asarray(self.zarr.open_array(self._open(), path=VARIABLE, mode="r")[index])


class Icechunk(Zarr):
    def load_engine(self) -> None:
        super().load_engine()
        self.icechunk = import_module("icechunk")
        self.icechunk.set_logs_filter("error")

    def _storage(self) -> Any:
        return self.icechunk.local_filesystem_storage(str(self.path))

    def _open(self) -> Any:
        return self.icechunk.Repository.open(self._storage()).readonly_session("main").store

    def write(self, grids: np.ndarray) -> None:
        session = self.icechunk.Repository.create(self._storage()).writable_session("main")
        self.fill(session.store, grids)
        session.commit("Write the grids")
        flush(self.path)


class TileDb(Store):
    def load_engine(self) -> None:
        import_module("pandas")  # TileDB would import it on the clock.
        self.tiledb = import_module("tiledb")
        self.tiledb.default_ctx()  # Starts its threads, one a core.

    def write(self, grids: np.ndarray) -> None:
        tiledb, settings = self.tiledb, self.settings
        tiles = _clipped(settings.chunks, grids.shape)
        dims = [
            tiledb.Dim(name, (0, size - 1), tile, dtype="i4")
            for name, size, tile in zip("tyx", grids.shape, tiles, strict=True)
        ]
        filters = [tiledb.ByteShuffleFilter()] if settings.shuffle else []
        codec = tiledb.ZstdFilter if settings.codec == "zstd" else tiledb.LZ4Filter
        filters.append(codec(settings.level))
        attribute = tiledb.Attr(VARIABLE, grids.dtype, filters=tiledb.FilterList(filters))
        tiledb.Array.create(str(self.path), tiledb.ArraySchema(tiledb.Domain(dims), [attribute]))
        with tiledb.open(str(self.path), "w") as array:
            array[:] = grids
        flush(self.path)

    def read(self, index: Index) -> Planes:
        with self.tiledb.open(str(self.path)) as array:
            return np.asarray(array[index][VARIABLE])


class NetCdf4(Store):
    def load_engine(self) -> None:
        self.netcdf = import_module("netCDF4")
        os.environ["BLOSC_NTHREADS"] = str(CORES)

    def write(self, grids: np.ndarray) -> None:
        with self.netcdf.Dataset(self.path, "w") as file:
            for name, size in zip("tyx", grids.shape, strict=True):
                file.createDimension(name, size)
            file.createVariable(
                VARIABLE,
                grids.dtype,
                tuple("tyx"),
                compression=self.settings.codec,
                complevel=self.settings.level,
                shuffle=self.settings.shuffle,
                blosc_shuffle=int(self.settings.shuffle),
                chunksizes=_clipped(self.settings.chunks, grids.shape),
                fill_value=False,
            )[:] = grids
        flush(self.path)

    def read(self, index: Index) -> Planes:
        with self.netcdf.Dataset(self.path) as file:
            file.set_auto_maskandscale(False)
            return np.asarray(file[VARIABLE][index])


class Raw(Store):
    """The values as they lie in memory, read into one new array."""

    def load_engine(self) -> None:
        pass

    def write(self, grids: np.ndarray) -> None:
        with self.path.open("wb") as file:
            np.save(file, grids)
        flush(self.path)

    def read(self, index: Index) -> Planes:
        return np.asarray(np.load(self.path)[index])

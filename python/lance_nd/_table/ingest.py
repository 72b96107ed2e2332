"""Files into a table. This process needs no xarray for that."""

from __future__ import annotations

import json
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Literal

from .. import _dask, _display, _native, _options
from .._location import Location, native_path, with_sources
from .._typing import Casting, ColumnOptions, PathLike

if TYPE_CHECKING:
    from distributed import Client

# Engines run in a child of this Python, on Dask's workers too.
_native.use_python(os.fsencode(sys.executable or ""))


def _paths(paths: PathLike | Iterable[PathLike]) -> list[bytes]:
    return [
        native_path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)
    ]


def _set_engine(
    options: _native.LoadOptions, engine: str | None, keywords: Mapping[str, Any] | None
) -> None:
    if not isinstance(engine, str | None):
        raise TypeError(f"engine must be the name of an engine of xarray, not {engine!r}")
    options.engine = engine or ""
    options.engine_options = {key: json.dumps(value) for key, value in (keywords or {}).items()}


def _load(
    call: Callable[
        [list[bytes], bytes, _native.LoadOptions, _dask.Runner | None], tuple[str, list[bytes]]
    ],
    files: PathLike | Iterable[PathLike],
    uri: PathLike,
    options: _native.LoadOptions,
    exclude: PathLike | Iterable[PathLike],
    runner: _dask.Runner | None,
) -> dict[str, Any]:
    for glob in _paths(exclude):
        options.exclude(glob)
    report, notes = call(_paths(files), native_path(uri), options, runner)
    for note in notes:
        warnings.warn(note.decode(errors="replace"), stacklevel=3)
    result: dict[str, Any] = json.loads(report)
    return result


def ingest(
    files: PathLike | Iterable[PathLike],
    uri: PathLike,
    mode: Literal["create", "overwrite", "append"] = "create",
    *,
    engine: str | None = None,
    engine_options: Mapping[str, Any] | None = None,
    raw: bool = False,
    stats: bool = True,
    casting: Casting = "auto",
    skip_errors: bool = False,
    exclude: PathLike | Iterable[PathLike] = (),
    bring_back: bool = False,
    file_attribute: str | None = "source_file",
    jobs: int | None = None,
    memory_limit: int | None = None,
    split_bytes: int | None = None,
    column_defaults: ColumnOptions | None = None,
    column_options: Mapping[str, ColumnOptions] | None = None,
    target_fragment_bytes: int | None = None,
    group_variables: bool = False,
    group_memory_bytes: int | None = None,
    storage_options: Mapping[str, str] | None = None,
    source_options: Mapping[str, str] | None = None,
    client: Client | None = None,
) -> dict[str, Any]:
    """Writes a row for each NetCDF file in one version, like `lance-nd create` and `append`.

    `files` are files, folders or globs. The result has the keys of the commands' `--json`.
    Files in a bucket are reached with `source_options`, or else with `storage_options`.
    With `engine`, such as "zarr", the files are what xarray opens with it and `engine_options`.
    """
    _options.require_one_of("mode", mode, ("create", "overwrite", "append"))
    storage_options = with_sources(storage_options, source_options)
    write = _options.write_options(
        mode,
        casting,
        column_defaults,
        column_options,
        target_fragment_bytes,
        group_variables,
        group_memory_bytes,
        storage_options,
    )
    write.stats, write.raw = bool(stats), bool(raw)
    options = _native.LoadOptions(write, _options.count("jobs", jobs or 0), file_attribute or "")
    options.memory_limit = _options.count("memory_limit", memory_limit or 0)
    options.split_bytes = _options.count("split_bytes", split_bytes or 0)
    _set_engine(options, engine, engine_options)
    options.skip_errors, options.bring_back_purged = bool(skip_errors), bool(bring_back)
    result = _load(
        _native.ingest,
        files,
        uri,
        options,
        exclude,
        _dask.runner(client, Location.of(uri, storage_options)),
    )
    for file in result["skipped"]:
        warnings.warn(f"skipped {file['reason']}", stacklevel=2)
    if result["withheld"]:
        purged = _display.listed(result["withheld"], 5)
        warnings.warn(f"left out as purged (bring_back=True adds them): {purged}", stacklevel=2)
    return result


def sync(
    files: PathLike | Iterable[PathLike],
    uri: PathLike,
    *,
    engine: str | None = None,
    engine_options: Mapping[str, Any] | None = None,
    dry_run: bool = False,
    min_age: timedelta | float | str = 0,
    commit_every: int | None = None,
    force_removal: bool = False,
    bring_back: bool = False,
    keep_missing: bool = False,
    exclude: PathLike | Iterable[PathLike] = (),
    compact: bool = True,
    raw: bool = False,
    stats: bool = True,
    casting: Casting = "auto",
    file_attribute: str = "source_file",
    jobs: int | None = None,
    memory_limit: int | None = None,
    split_bytes: int | None = None,
    column_defaults: ColumnOptions | None = None,
    column_options: Mapping[str, ColumnOptions] | None = None,
    target_fragment_bytes: int | None = None,
    group_variables: bool = False,
    group_memory_bytes: int | None = None,
    storage_options: Mapping[str, str] | None = None,
    source_options: Mapping[str, str] | None = None,
    client: Client | None = None,
) -> dict[str, Any]:
    """Makes the rows from `files` match what is there now, in one version, like `lance-nd sync`.

    A file that fails gives a warning and keeps its row. The result has the keys of `--json`.
    Files in a bucket are reached with `source_options`, or else with `storage_options`.
    With `engine`, such as "zarr", the files are what xarray opens with it and `engine_options`.
    """
    storage_options = with_sources(storage_options, source_options)
    write = _options.write_options(
        "append",
        casting,
        column_defaults,
        column_options,
        target_fragment_bytes,
        group_variables,
        group_memory_bytes,
        storage_options,
    )
    write.stats, write.raw = bool(stats), bool(raw)
    options = _native.LoadOptions(write, _options.count("jobs", jobs or 0), file_attribute or "")
    options.memory_limit = _options.count("memory_limit", memory_limit or 0)
    options.split_bytes = _options.count("split_bytes", split_bytes or 0)
    _set_engine(options, engine, engine_options)
    options.min_age_ns = _options.nanoseconds("min_age", min_age)
    options.commit_every = _options.count("commit_every", commit_every or 0)
    options.force_removal, options.bring_back = bool(force_removal), bool(bring_back)
    options.keep_missing = bool(keep_missing)
    options.compact, options.dry_run = bool(compact), bool(dry_run)
    result = _load(
        _native.sync,
        files,
        uri,
        options,
        exclude,
        _dask.runner(client, Location.of(uri, storage_options)),
    )
    for file in result["files"]["failed"]:
        warnings.warn(f"failed: {file['reason']}", stacklevel=2)
    return result

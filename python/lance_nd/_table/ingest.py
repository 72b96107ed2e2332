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


def _load_options(arguments: dict[str, Any]) -> _native.LoadOptions:
    """What `ingest` and `sync` have in common, from their `locals()`."""
    storage: Any = with_sources(arguments["storage_options"], arguments["source_options"])
    write = _options.write_options(**arguments | {"storage_options": storage})
    write.stats, write.raw = bool(arguments["stats"]), bool(arguments["raw"])
    jobs = _options.count("jobs", arguments["jobs"] or 0)
    options = _native.LoadOptions(write, jobs, arguments["file_attribute"] or "")
    options.memory_limit = _options.count("memory_limit", arguments["memory_limit"] or 0)
    options.split_bytes = _options.count("split_bytes", arguments["split_bytes"] or 0)
    engine, keywords = arguments["engine"], arguments["engine_options"] or {}
    if not isinstance(engine, str | None):
        raise TypeError(f"engine must be the name of an engine of xarray, not {engine!r}")
    options.engine = engine or ""
    options.dry_run = bool(arguments["dry_run"])
    options.require = _options.condition(arguments["require"])
    options.engine_options = {key: json.dumps(value) for key, value in keywords.items()}
    for glob in _paths(arguments["exclude"]):
        options.exclude(glob)
    return options


def _load(
    call: Callable[
        [list[bytes], bytes, _native.LoadOptions, _dask.Runner | None], tuple[str, list[bytes]]
    ],
    files: PathLike | Iterable[PathLike],
    uri: PathLike,
    options: _native.LoadOptions,
    client: Client | None,
) -> dict[str, Any]:
    runner = _dask.runner(client, Location.of(uri, options.write.storage))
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
    dry_run: bool = False,
    require: str | None = None,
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
    message: str | None = None,
    author: str | None = None,
) -> dict[str, Any]:
    """Writes a row for each NetCDF file in one version, like `lance-nd create` and `append`.

    `files` are files, folders or globs. The result has the keys of the commands' `--json`.
    Files in a bucket are reached with `source_options`, or else with `storage_options`.
    With `engine`, such as "zarr", the files are what xarray opens with it and `engine_options`.
    """
    _options.require_one_of("mode", mode, ("create", "overwrite", "append"))
    options = _load_options(locals())
    options.skip_errors, options.bring_back_purged = bool(skip_errors), bool(bring_back)
    result = _load(_native.ingest, files, uri, options, client)
    for file in result["skipped"]:
        warnings.warn(f"skipped {file['reason']}", stacklevel=2)
    if result["withheld"]:
        purged = _display.listed(result["withheld"], 5)
        cause = "left out by a rule, or as purged (bring_back=True adds those)"
        warnings.warn(f"{cause}: {purged}", stacklevel=2)
    return result


def sync(
    files: PathLike | Iterable[PathLike],
    uri: PathLike,
    *,
    engine: str | None = None,
    engine_options: Mapping[str, Any] | None = None,
    dry_run: bool = False,
    require: str | None = None,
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
    message: str | None = None,
    author: str | None = None,
) -> dict[str, Any]:
    """Makes the rows from `files` match what is there now, in one version, like `lance-nd sync`.

    A file that fails gives a warning and keeps its row. The result has the keys of `--json`.
    Files in a bucket are reached with `source_options`, or else with `storage_options`.
    With `engine`, such as "zarr", the files are what xarray opens with it and `engine_options`.
    """
    options = _load_options(locals())
    options.min_age_ns = _options.nanoseconds("min_age", min_age)
    options.commit_every = _options.count("commit_every", commit_every or 0)
    options.force_removal, options.bring_back = bool(force_removal), bool(bring_back)
    options.keep_missing = bool(keep_missing)
    options.compact = bool(compact)
    result = _load(_native.sync, files, uri, options, client)
    for file in result["files"]["failed"]:
        warnings.warn(f"failed: {file['reason']}", stacklevel=2)
    if lost := result["files"]["corrections_lost"]:
        warnings.warn(
            f"corrections lost in changed files: {_display.listed(lost, 5)}", stacklevel=2
        )
    return result

"""NetCDF files into a table, without xarray."""

import os
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from . import _native, _options
from ._typing import Casting, ColumnOptions, PathLike


def ingest(
    files: PathLike | Iterable[PathLike],
    uri: PathLike,
    mode: Literal["create", "overwrite", "append"] = "create",
    *,
    raw: bool = False,
    stats: bool = True,
    casting: Casting = "auto",
    skip_errors: bool = False,
    file_attribute: str | None = "source_file",
    jobs: int | None = None,
    column_defaults: ColumnOptions | None = None,
    column_options: Mapping[str, ColumnOptions] | None = None,
    target_fragment_bytes: int | None = None,
    group_variables: bool = False,
    group_memory_bytes: int | None = None,
    storage_options: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """Writes a row for each NetCDF file in one version, like `lance-nd create` and `append`.

    `files` are files, folders or globs. The result has the keys of the commands' `--json`.
    """
    _options.require_one_of("mode", mode, ("create", "overwrite", "append"))
    _options.require_local(storage_options)
    options = _options.write_options(
        mode,
        casting,
        column_defaults,
        column_options,
        target_fragment_bytes,
        group_variables,
        group_memory_bytes,
    )
    options.stats, options.raw = bool(stats), bool(raw)
    sources = [files] if isinstance(files, str | os.PathLike) else files
    version, written, refused, siblings, notes = _native.ingest(
        [os.fsencode(source) for source in sources],
        os.fsencode(uri),
        options,
        _options.count("jobs", jobs or 0),
        bool(skip_errors),
        file_attribute or "",
    )
    skipped = [
        {"file": os.fsdecode(path), "reason": reason.decode(errors="replace")}
        for path, reason in refused
    ]
    for note in notes:
        warnings.warn(note.decode(errors="replace"), stacklevel=2)
    for file in skipped:
        warnings.warn(f"skipped {file['reason']}", stacklevel=2)
    return {
        "version": version,
        "files_written": written,
        "files_skipped": len(skipped),
        "skipped": skipped,
        "siblings": siblings,
    }

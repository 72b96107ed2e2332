"""Where a table is, in a form that holds in any process."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field

from . import _native
from ._typing import PathLike


def storage_texts(storage_options: Mapping[str, str] | None) -> dict[str, str]:
    """Flags and numbers are welcome too. No message may show a value, which can be a secret."""
    if not isinstance(storage_options, Mapping | None):
        kind = type(storage_options).__name__
        raise TypeError(f"storage_options must be a dict, not {kind}; a version goes in at=")
    texts = {}
    for key, value in (storage_options or {}).items():
        if not isinstance(key, str) or not isinstance(value, str | int | float):
            raise TypeError(f"the storage option {key!r} must be text, not {type(value).__name__}")
        texts[key] = str(value).lower() if isinstance(value, bool) else str(value)
    return texts


def with_sources(
    storage_options: Mapping[str, str] | None, source_options: Mapping[str, str] | None
) -> Mapping[str, str] | None:
    """One map for both, in which the sources have options of their own if they are given any."""
    if source_options is None:
        return storage_options
    if not isinstance(source_options, Mapping):
        raise TypeError(f"source_options must be a dict, not {type(source_options).__name__}")
    table, sources = storage_texts(storage_options), storage_texts(source_options)
    return _native.with_source_options(table, sources)


def native_path(path: PathLike) -> bytes:
    """With `~` expanded, as a shell would."""
    return os.fsencode(os.path.expanduser(path))


@dataclass(frozen=True)
class Location:
    uri: str
    """A URI or an absolute path."""
    storage: tuple[tuple[str, str], ...] = field(repr=False)

    @staticmethod
    def of(uri: PathLike, storage_options: Mapping[str, str] | None) -> Location:
        path = os.fsdecode(native_path(uri))
        # An export uses these options too, perhaps for a folder in another cloud.
        tied = _native.tie_options_to_cloud(storage_texts(storage_options), os.fsencode(path))
        storage = tuple(sorted(tied.items()))
        return Location(path if "://" in path else os.path.join(os.getcwd(), path), storage)

    def of_copy(
        self, uri: PathLike | None, storage_options: Mapping[str, str] | None
    ) -> tuple[bytes, dict[str, str]]:
        """The path of a copy of this table, and its options, which by default are the table's."""
        storage = dict(self.storage) if storage_options is None else storage_texts(storage_options)
        return b"" if uri is None else native_path(uri), storage

"""Opens sources with an engine of xarray: lazily, undecoded, and without writing beside them."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import xarray as xr

_LAZY = {"cache": False, "create_default_indexes": False}

# The library decodes, as it does for any NetCDF file. `open_groups` ignores `decode_cf=False`.
_DECODERS = (
    "mask_and_scale",
    "decode_times",
    "decode_timedelta",
    "concat_characters",
    "decode_coords",
)

# By default cfgrib leaves an index beside each file, and drops the messages that it cannot place.
_DEFAULTS: dict[str, dict[str, Any]] = {"cfgrib": {"indexpath": "", "errors": "raise"}}


def _find_backend(name: str) -> xr.backends.BackendEntrypoint:
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always")
        engines = xr.backends.list_engines()
    if name in engines:
        return engines[name]
    reasons = [f" ({note.message})" for note in notes if repr(name) in str(note.message)]
    raise LookupError(
        f"xarray has no engine {name!r} in {sys.executable}{''.join(reasons)}; install the package "
        f"that brings it, or choose one of: {', '.join(sorted(engines))}"
    )


def _zarr_store(path: str) -> Any:
    import numcodecs.registry
    from zarr.storage import LocalStore

    # A store names its codecs, and this one would run the code in its chunks.
    numcodecs.registry.codec_registry.pop("pickle", None)
    # Zarr would take a plain path with "::" in it for a chain of URLs.
    return LocalStore(path, read_only=True)


class Engine:
    def __init__(self, name: str, options: Mapping[str, Any]) -> None:
        self._name = name
        backend = _find_backend(name)
        self._has_groups = backend.supports_groups
        undecoded = {
            key: False for key in _DECODERS if key in (backend.open_dataset_parameters or ())
        }
        self._options = {**_LAZY, **undecoded, **_DEFAULTS.get(name, {}), **options, "engine": name}

    @contextmanager
    def open(self, path: str) -> Iterator[Mapping[str, xr.Dataset]]:
        """The groups of a source, by their paths."""
        source = _zarr_store(path) if self._name == "zarr" else path
        if self._has_groups:
            groups = xr.open_groups(source, **self._options)
        else:
            groups = {"/": xr.open_dataset(source, **self._options)}
        with ExitStack() as stack:
            yield {name: stack.enter_context(group) for name, group in groups.items()}

    def hint(self, error: Exception) -> str:
        """The way out of an error, to follow its message."""
        if self._name == "cfgrib" and type(error).__name__ == "DatasetBuildError":
            return "; choose messages that fit together with the engine option filter_by_keys"
        return ""

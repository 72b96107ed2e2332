"""A hold on one version."""

from __future__ import annotations

from .. import _native


class Pin:
    """Holds a version against cleanups and purges until `release`, or the end of its block."""

    def __init__(self, native: _native.Pin, version: int) -> None:
        self._native: _native.Pin | None = native
        self.version = version

    @property
    def is_held(self) -> bool:
        """False once released, and for whoever cannot write to the table."""
        native = self._native
        return native is not None and not native.problem

    def release(self) -> None:
        self._native = None

    def __enter__(self) -> Pin:
        return self

    def __exit__(self, *details: object) -> None:
        self.release()

    def __repr__(self) -> str:
        return f"<lance_nd.Pin of version {self.version}, {'held' if self.is_held else 'not held'}>"

"""Archives of NetCDF files as one versioned Lance table."""

# The native module needs Arrow's libraries, which pyarrow loads.
import pyarrow  # noqa: F401

from ._native import __version__

__all__ = ["__version__"]

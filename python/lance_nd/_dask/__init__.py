"""Runs the library's tasks on a Dask cluster, for Python and for the command line."""

from .executor import Runner, runner

__all__ = ["Runner", "runner"]

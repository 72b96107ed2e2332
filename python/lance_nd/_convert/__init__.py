"""Writes what an engine of xarray opens as NetCDF-4 files, for `--engine`."""

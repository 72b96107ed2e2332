"""Rows as xarray datasets, and back. It imports xarray, so others import it only on use."""

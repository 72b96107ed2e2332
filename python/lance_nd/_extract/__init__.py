"""A part of a cube as one NetCDF file."""

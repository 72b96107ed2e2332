"""Small Zarr stores and GRIB files, and a comparison with what xarray reads from them."""

import warnings

import numpy as np
import xarray as xr


def write_zarr(path, number, zarr_format=3):
    values = np.arange(12.0).reshape(3, 4) + number
    dataset = xr.Dataset({"t": (("y", "x"), values, {"units": "K"})}, attrs={"id": number})
    return save_zarr(dataset, path, zarr_format=zarr_format, encoding={"t": {"chunks": (2, 4)}})


def save_zarr(data, path, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About what version 3 has not specified yet.
        data.to_zarr(path, mode="w", **options)
    return path


def grib_message(number, sample="regular_ll_pl_grib2", **keys):
    """A field of 3 by 4 points, one of them missing."""
    import eccodes

    grid = {
        "Ni": 4,
        "Nj": 3,
        "latitudeOfFirstGridPointInDegrees": 2,
        "latitudeOfLastGridPointInDegrees": 0,
        "longitudeOfFirstGridPointInDegrees": 0,
        "longitudeOfLastGridPointInDegrees": 3,
        "iDirectionIncrementInDegrees": 1,
        "jDirectionIncrementInDegrees": 1,
        "bitmapPresent": 1,
    }
    message = eccodes.codes_grib_new_from_samples(sample)
    for key, value in (grid | keys).items():
        eccodes.codes_set(message, key, value)
    values = np.arange(12.0) / 3 + number
    values[5] = eccodes.codes_get(message, "missingValue")
    eccodes.codes_set_values(message, values)
    content = eccodes.codes_get_message(message)
    eccodes.codes_release(message)
    return content


def write_grib(path, number, sample="regular_ll_pl_grib2"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(
        b"".join(
            grib_message(number + step + level, sample, shortName=name, step=step, level=level)
            for name in ("t", "u")
            for step in (0, 6)
            for level in (500, 850)
        )
    )
    return path


def assert_row_is_source(table, source, engine, **options):
    row = xr.load_dataset(table, engine="lance_nd", filter=f"source_uri = '{source}'")
    options |= {"indexpath": ""} if engine == "cfgrib" else {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        expected = xr.load_dataset(source, engine=engine, **options)
    row.attrs = {key: value for key, value in row.attrs.items() if not key.startswith("source_")}
    if engine == "cfgrib":  # It notes when it opened the file.
        assert row.attrs.pop("history")[17:25] == expected.attrs.pop("history")[17:25] == "GRIB to "
    xr.testing.assert_identical(row, expected)
    for name, variable in expected.variables.items():
        if variable.dtype.kind in "biufmM":
            assert row[name].dtype == variable.dtype, name

"""Makes any number of profile files that resemble a few real ones.

A look-alike is a classic NetCDF file patched as bytes, which is a hundred times faster than writing
it through libnetcdf. It has its own float, cycle, position, dates, level count and values.
"""

import contextlib
import functools
import itertools
import math
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import netCDF4
import numpy as np

CYCLES_PER_FLOAT = 100
_CHAR, _FLOAT = 2, 5
_TYPE_BYTES = {1: 1, _CHAR: 1, 3: 2, 4: 4, _FLOAT: 4, 6: 8}
_FILL = 99999.0
_DATE = re.compile(rb"20\d{12}|20\d\d-\d\d-\d\dT\d\d:\d\d:\d\d")


class _UnfitError(Exception):
    """The file is not classic, or has something other than a float or a flag at each level."""


@dataclass(frozen=True)
class _Variable:
    name: str
    dims: list[str]
    type: int
    size_at: int  # The place in the header of its size, which its offset follows.
    begin: int


def _parse(data: bytes) -> tuple[dict[str, tuple[int, int]], list[_Variable]]:
    """Each dimension's length and the place of that, and the variables in the order of the data."""
    at = 8

    def word() -> int:
        nonlocal at
        at += 4
        return int.from_bytes(data[at - 4 : at], "big")

    def padded(size: int) -> bytes:
        nonlocal at
        start, at = at, at + size + -size % 4
        return data[start : start + size]

    def entries() -> Iterator[str]:
        word()
        return (padded(word()).decode() for _ in range(word()))

    def skip_attributes() -> None:
        for _ in entries():
            padded(_TYPE_BYTES[word()] * word())

    dims = {name: (word(), at - 4) for name in entries()}
    names = list(dims)
    skip_attributes()
    variables = []
    for name in entries():
        own_dims = [names[word()] for _ in range(word())]
        skip_attributes()
        type_code, size_at, _, begin = word(), at, word(), word()
        variables.append(_Variable(name, own_dims, type_code, size_at, begin))
    return dims, sorted(variables, key=lambda variable: variable.begin)


@functools.lru_cache(maxsize=1024)
def _shifted(date: bytes, shift: timedelta) -> bytes:
    digits = re.sub(rb"\D", b"", date)
    try:
        moment = datetime.strptime(digits.decode(), "%Y%m%d%H%M%S") + shift
    except ValueError:
        return date
    return moment.strftime("%Y%m%d%H%M%S" if date == digits else "%Y-%m-%dT%H:%M:%S").encode()


@dataclass(frozen=True)
class _Station:
    platform: int
    cycle: int
    latitude: float
    longitude: float
    shift: timedelta


class _Template:
    def __init__(self, path: Path) -> None:
        data = path.read_bytes()
        if not data.startswith(b"CDF\x01"):
            raise _UnfitError
        dims, self.variables = _parse(data)
        if "N_LEVELS" not in dims:
            raise _UnfitError
        self.levels, self.levels_at = dims["N_LEVELS"]
        self.profiles = dims["N_PROF"][0]
        self.data = data
        self.dates = set(_DATE.findall(data))
        self.begins = np.array([variable.begin for variable in self.variables])
        self.size_words = np.array([variable.size_at // 4 for variable in self.variables])
        self.named = {variable.name: variable for variable in self.variables}
        self.by_level = {
            index: variable
            for index, variable in enumerate(self.variables)
            if "N_LEVELS" in variable.dims
        }
        if any(
            variable.dims != ["N_PROF", "N_LEVELS"] or variable.type not in (_CHAR, _FLOAT)
            for variable in self.by_level.values()
        ):
            raise _UnfitError
        measured = [v for v in self.by_level.values() if v.type == _FLOAT]
        self.values = np.stack([self._levels(variable, ">f4") for variable in measured])
        self.flags = np.stack(
            [self._levels(v, "u1") for v in self.by_level.values() if v.type == _CHAR]
        )
        # An adjusted value moves with its raw one, and an error estimate stays.
        parameters = [variable.name.removesuffix("_ADJUSTED") for variable in measured]
        self.noise_of = np.array([parameters.index(parameter) for parameter in parameters])
        steps = [0 if "ERROR" in name else 0.1 if name == "PRES" else 0.001 for name in parameters]
        self.steps = np.array(steps)[:, None, None]

    def _levels(self, variable: _Variable, dtype: str) -> np.ndarray:
        shape = (self.profiles, self.levels)
        return np.frombuffer(self.data, dtype, math.prod(shape), variable.begin).reshape(shape)

    def _stamp(self, station: _Station) -> bytearray:
        data = self.data
        for date in self.dates:
            data = data.replace(date, _shifted(date, station.shift))
        stamped = bytearray(data)
        (days,) = struct.unpack_from(">d", data, self.named["JULD"].begin)
        days += station.shift / timedelta(days=1)
        for name, value in {
            "PLATFORM_NUMBER": b"%-8d" % station.platform,
            "CYCLE_NUMBER": struct.pack(">i", station.cycle),
            "LATITUDE": struct.pack(">d", round(station.latitude, 3)),
            "LONGITUDE": struct.pack(">d", round(station.longitude, 3)),
            "JULD": struct.pack(">d", days),
            "JULD_LOCATION": struct.pack(">d", days),
        }.items():
            begin = self.named[name].begin
            stamped[begin : begin + len(value) * self.profiles] = value * self.profiles
        return stamped

    def vary(self, station: _Station, random: np.random.Generator) -> bytes:
        kept = np.flatnonzero(random.random(self.levels) >= random.random() / 5)
        kept = kept if len(kept) else np.arange(self.levels)
        old = self.values[:, :, kept]
        # In steps of the sensor's resolution: noise at each level, and an offset for the profile.
        noise = random.integers(-8, 9, old.shape) + random.integers(0, 60, (len(old), 1, 1))
        moved = np.round(old + noise[self.noise_of] * self.steps, 3)
        values = iter(np.where((old == _FILL) | (self.steps == 0), old, moved).astype(">f4"))
        flags = iter(self.flags[:, :, kept])

        data = self._stamp(station)
        struct.pack_into(">i", data, self.levels_at, len(kept))
        header = np.frombuffer(data, ">u4", self.begins[0] // 4)
        growth = np.zeros(len(self.variables), int)
        view, parts, end = memoryview(data), [], 0
        for index, variable in self.by_level.items():
            levels = next(values).tobytes() if variable.type == _FLOAT else next(flags).tobytes()
            levels += b" " * (-len(levels) % 4)
            old_size = int(header[variable.size_at // 4])
            parts += [view[end : variable.begin], memoryview(levels)]
            end = variable.begin + old_size
            growth[index] = len(levels) - old_size
        header[self.size_words] = header[self.size_words] + growth
        header[self.size_words + 1] = self.begins + np.cumsum(growth) - growth
        return b"".join([*parts, view[end:]])


def write_lookalikes(templates: list[Path], count: int, folder: Path) -> None:
    """Writes `count` files, in a folder for each float. A float follows one series of templates."""
    series: dict[str, list[_Template]] = {}
    for path in sorted(templates):
        with contextlib.suppress(_UnfitError):
            template = _Template(path)
            series.setdefault(path.name.split("_")[0], []).append(template)
    if not series:
        raise SystemExit("none of the profile files is a classic Argo file with plain levels")
    # The series keep the shares that they have among the templates.
    prefixes = [prefix for prefix, members in series.items() for _ in members]
    random = np.random.default_rng(0)
    for first in range(0, count, CYCLES_PER_FLOAT):
        prefix = prefixes[random.integers(len(prefixes))]
        platform = 7_000_000 + first // CYCLES_PER_FLOAT
        latitude, longitude = random.uniform(-60, 60), random.uniform(-170, 170)
        start = timedelta(seconds=int(random.integers(10**8)))
        (folder / str(platform)).mkdir(parents=True)
        for cycle in range(min(CYCLES_PER_FLOAT, count - first)):
            latitude += random.normal(0, 0.2)
            longitude += random.normal(0, 0.3)
            lap, index = divmod(cycle, len(series[prefix]))
            shift = start + lap * timedelta(days=10 * len(series[prefix]), seconds=137)
            station = _Station(platform, cycle + 1, latitude, longitude, shift)
            name = f"{prefix.rstrip('0123456789')}{platform}_{station.cycle:03}.nc"
            data = series[prefix][index].vary(station, random)
            (folder / str(platform) / name).write_bytes(data)


def write_plain_templates(folder: Path) -> None:
    """Stands in for real Argo files, with their main variables only."""
    folder.mkdir()
    for number, levels in enumerate((70, 110, 500, 990)):
        pressure = np.linspace(4, 2000, levels).round(1)
        decay = np.exp(-pressure / 500)
        measured = {
            "PRES": (pressure, "decibar"),
            "TEMP": (2 + (12 + 4 * number) * decay, "degree_Celsius"),
            "PSAL": (34.6 + decay, "psu"),
        }
        with netCDF4.Dataset(folder / f"D{number}_001.nc", "w", format="NETCDF3_CLASSIC") as file:
            file.institution = f"Centre {number}"
            file.history = "2015-06-10T11:09:27Z creation"
            for dim, size in {"N_PROF": 1, "N_LEVELS": levels, "STRING8": 8}.items():
                file.createDimension(dim, size)
            file.createVariable("PLATFORM_NUMBER", "S1", ("N_PROF", "STRING8"))
            file.createVariable("CYCLE_NUMBER", "i4", ("N_PROF",))
            for name in ("LATITUDE", "LONGITUDE"):
                file.createVariable(name, "f8", ("N_PROF",), fill_value=_FILL)
            for name in ("JULD", "JULD_LOCATION"):
                time = file.createVariable(name, "f8", ("N_PROF",))
                time.units = "days since 1950-01-01 00:00:00 UTC"
                time[:] = 23900.25
            for (name, (values, units)), suffix in itertools.product(
                measured.items(), ("", "_ADJUSTED")
            ):
                dims = ("N_PROF", "N_LEVELS")
                variable = file.createVariable(name + suffix, "f4", dims, fill_value=_FILL)
                variable.units = units
                variable[:] = values.round(3)
                file.createVariable(f"{name}{suffix}_QC", "S1", dims)[:] = b"1"

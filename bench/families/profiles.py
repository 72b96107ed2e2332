"""Ocean profiles: many small files with about a hundred variables each."""

import json
import multiprocessing
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import netCDF4
import numpy as np

import engines
import layout
import tables
from clock import CORES, LANCE_ND, Clock, flush, require, run_command
from jobs import OURS, TENTH, Bench, Contender, Goal, Job, faster, scaling

ARGO_FILES = 921
REGION = {"LATITUDE": (-40, 0), "LONGITUDE": (-170, -90), "PRES": (100, 500), "TEMP": (-5, 50)}
Item = TypeVar("Item")


def _files(folder: Path) -> list[Path]:
    return sorted(folder.rglob("*.nc"))


def _each(function: Callable[[Path], Item], files: list[Path], processes: int) -> list[Item]:
    """libnetcdf is not thread-safe, so more cores take more processes."""
    if processes == 1:
        return list(map(function, files))
    with multiprocessing.get_context("fork").Pool(processes) as pool:
        return pool.map(function, files, chunksize=16)


def _read(path: Path, names: list[str]) -> list[np.ndarray]:
    with netCDF4.Dataset(path) as file:
        file.set_auto_maskandscale(False)
        return [file[name][:] for name in names]


def _require_pressures(found: np.ndarray, source: Path) -> None:
    (stored,) = _read(source, ["PRES"])
    expected = np.where(stored == 99999, np.nan, stored).ravel()
    require(np.array_equal(found, expected, equal_nan=True), f"PRES is that of {source.name}")


def _sample(count: int) -> range:
    return range(0, count, max(1, count // 50))


def _require_rows(table: Path, files: list[Path], is_ordered: bool = True) -> None:
    """pylance finds a row for each file, and in a sample of them the file's values."""
    sources = [Path(str(source)) for source in tables.attribute(table, "source_file")]
    require((sources if is_ordered else sorted(sources)) == files, "the rows are the files")
    sample = _sample(len(files))
    cells = engines.pylance().dataset(table).take(list(sample), {"values": "PRES.`values`"})
    for place, number in enumerate(sample):
        _require_pressures(
            layout.values(cells["values"].chunk(0)[place : place + 1]), sources[number]
        )


def ingest(clock: Clock, folder: Path, out: Path) -> None:
    clock.command(LANCE_ND, "create", folder, out)
    _require_rows(out, _files(folder))


def _load(path: Path) -> int:
    import xarray

    return int(xarray.load_dataset(path)["PRES"].size)


def load_with_xarray(clock: Clock, folder: Path, out: Path, processes: int) -> None:
    engines.xarray()
    with clock:
        sizes = _each(_load, _files(folder), processes)
    require(len(sizes) == len(_files(folder)) and all(sizes), "each file has pressures")


def _within(name: str, values: np.ndarray) -> np.ndarray:
    low, high = REGION[name]
    return (values >= low) & (values <= high)


def _points_of(
    latitude: np.ndarray, longitude: np.ndarray, pressure: np.ndarray, temperature: np.ndarray
) -> np.ndarray:
    """The matching points of some profiles, with a line for each name in REGION."""
    is_inside = _within("LATITUDE", latitude) & _within("LONGITUDE", longitude)
    hits = is_inside[:, None] & _within("PRES", pressure) & _within("TEMP", temperature)
    profile = hits.nonzero()[0]
    return np.stack([latitude[profile], longitude[profile], pressure[hits], temperature[hits]])


def _points_in_file(path: Path) -> np.ndarray:
    with netCDF4.Dataset(path) as file:
        file.set_auto_maskandscale(False)
        latitude, longitude = file["LATITUDE"][:], file["LONGITUDE"][:]
        is_inside = _within("LATITUDE", latitude) & _within("LONGITUDE", longitude)
        if "TEMP" not in file.variables or not is_inside.any():
            return np.empty((len(REGION), 0))
        return _points_of(latitude, longitude, file["PRES"][:], file["TEMP"][:])


def _points_in_files(folder: Path, processes: int) -> np.ndarray:
    return np.hstack(_each(_points_in_file, _files(folder), processes))


def _require_points(found: np.ndarray, answer: Path) -> None:
    require(found.size and np.array_equal(found, np.load(answer)), "the points are the files'")


def region_by_loop(clock: Clock, folder: Path, out: Path, answer: Path, processes: int) -> None:
    with clock:
        points = _points_in_files(folder, processes)
    _require_points(points, answer)


def region(clock: Clock, table: Path, out: Path, answer: Path) -> None:
    lance_nd = engines.lance_nd()
    where = " AND ".join(f"{name} BETWEEN {low} AND {high}" for name, (low, high) in REGION.items())
    with clock:
        points = lance_nd.open(table).query(list(REGION), where).read_all()
    _require_points(np.stack([points[name].to_numpy() for name in REGION]), answer)


def region_by_pylance(clock: Clock, table: Path, out: Path, answer: Path) -> None:
    """Skips rows by our stats columns, and has NumPy work on all the others at once."""
    lance = engines.pylance()
    overlaps = " AND ".join(
        f"`__stats__:{name}`.`max` >= {low} AND `__stats__:{name}`.`min` <= {high}"
        for name, (low, high) in REGION.items()
    )
    with clock:
        rows = lance.dataset(table).to_table(
            {name: f"{name}.`values`" for name in REGION}, overlaps
        )
        lists = {name: rows[name].combine_chunks() for name in REGION}
        profiles, levels = (lists[name].value_lengths().to_numpy() for name in ("LATITUDE", "PRES"))
        repeats = np.repeat(levels // profiles, profiles)
        latitude, longitude, pressure, temperature = map(layout.values, lists.values())
        is_inside = _within("LATITUDE", latitude) & _within("LONGITUDE", longitude)
        hits = np.flatnonzero(
            np.repeat(is_inside, repeats) & _within("PRES", pressure) & _within("TEMP", temperature)
        )
        profile = np.searchsorted(np.cumsum(repeats), hits, side="right")
        points = [latitude[profile], longitude[profile], pressure[hits], temperature[hits]]
    _require_points(np.stack(points), answer)


def compact(clock: Clock, table: Path, out: Path, with_pylance: bool, deleted: str = "") -> int:
    lance = engines.pylance()
    tables.copy(table, out)
    if deleted:
        run_command("delete", out, deleted)
    files = [Path(str(source)) for source in tables.attribute(out, "source_file")]
    before = set((out / "data").iterdir())
    if with_pylance:
        options = tables.pylance_compaction(out, batch_size=None)
        with clock:
            lance.dataset(out).optimize.compact_files(**options)
            flush(out)
    else:
        clock.command(LANCE_ND, "compact", out, "--target-size", tables.TARGET_FRAGMENT_BYTES)
    written = set((out / "data").iterdir()) - before
    require(len(lance.dataset(out).get_fragments()) == len(written), "all fragments are new")
    _require_rows(out, files, is_ordered=not with_pylance)
    return tables.live_bytes(out)


def delete(clock: Clock, table: Path, out: Path, with_pylance: bool) -> None:
    lance, lance_nd = engines.pylance(), engines.lance_nd()
    tables.copy(table, out)
    before = tables.attribute(table, "institution")
    institution = next(filter(None, before))
    quoted = str(institution).replace("'", "''")
    predicate = f"__global_attrs__.institution = '{quoted}'"
    with clock:
        if with_pylance:
            lance.dataset(out).delete(predicate)
            flush(out)
        else:
            lance_nd.open(out).delete(predicate)
    kept = [other for other in before if other != institution]
    require(tables.attribute(out, "institution") == kept, "just the other institutions are left")


def idle_sync(clock: Clock, table: Path, out: Path, folder: Callable[[], Path], count: int) -> None:
    tables.copy(table, out)
    result = json.loads(clock.command(LANCE_ND, "sync", folder(), out, "--json"))
    require(result["unchanged"] == count and result["version"] == 1, "nothing has changed")


def list_files(clock: Clock, folder: Path, out: Path, count: int) -> None:
    clock.command("find", folder, "-type", "f", "-fprintf", out, r"%s %T@ %p\n")
    require(len(out.read_text().splitlines()) == count, "each file is listed")


def scan(clock: Clock, table: Path, out: Path, count: int) -> None:
    lance_nd, sample, seen, kept = engines.lance_nd(), _sample(count), 0, []
    with clock:
        for row in lance_nd.open(table).scan():
            if seen in sample:
                pressures = np.array(row["PRES"].values.to_numpy(zero_copy_only=False))
                kept.append((pressures, Path(row.attrs["source_file"])))
            seen += 1
    require(seen == count, "there is a row for each file")
    for pressures, source in kept:
        _require_pressures(pressures, source)


def describe(clock: Clock, table: Path, out: Path, count: int) -> None:
    lance_nd = engines.lance_nd()
    with clock:
        described = lance_nd.open(table).describe()
    cells = engines.pylance().dataset(table).to_table({"values": "LATITUDE.`values`"})
    latitudes = layout.values(cells["values"].combine_chunks())
    found = described["variables"]["LATITUDE"]
    require(described["rows"] == found["rows"] == count, "there is a row for each file")
    require(
        [found["min"], found["max"]] == [np.nanmin(latitudes), np.nanmax(latitudes)],
        "the range of the latitudes is that of the values",
    )


def export(clock: Clock, table: Path, out: Path) -> None:
    clock.command(LANCE_ND, "export", table, out)
    written, sources = _files(out), tables.attribute(table, "source_file")
    require(len(written) == len(sources), "there is a file for each row")
    for number in _sample(len(sources)):
        pair = (_read(Path(str(paths[number])), ["PRES", "JULD"]) for paths in (written, sources))
        require(all(map(np.array_equal, *pair)), f"{written[number].name} has its source's values")


def count_rows(clock: Clock, table: Path, out: Path, count: int) -> None:
    output = clock.command(LANCE_ND, "count", table, "--json")
    require(json.loads(output)["rows"] == count, "the count is that of the files")


def dump_header(clock: Clock, file: Path, out: Path) -> None:
    require("N_LEVELS" in clock.command("ncdump", "-h", file), "the header has the dimensions")


class _Archive:
    """A folder of profiles, and our table of it."""

    def __init__(self, bench: Bench, count: int, real: Path | None = None) -> None:
        self.bench, self.count, self._real = bench, count, real
        kind = "Argo" if real else "look-alike" if bench.inputs.argo else "plain"
        self.name = f"profiles-{kind}-{count}"
        self.title = f"{count:,} {kind} profiles"

    def folder(self) -> Path:
        return self._real or self.bench.inputs.profiles(self.count)

    def table(self) -> Path:
        return self.bench.table(self.name, lambda out: run_command("create", self.folder(), out))

    def one_row_fragments(self) -> Path:
        return self.bench.table(
            f"{self.name}-fragments",
            lambda out: run_command("create", self.folder(), out, "--target-size", 1),
        )

    def ingestion(self, name: str) -> Contender:
        return Contender(name, ingest, self.folder, keep_at=self.bench.table_path(self.name))

    def searcher(self, name: str, function: Callable[..., None], *arguments: int) -> Contender:
        answer = self.bench.inputs.folder / f"{self.name}-region.npy"

        def source() -> Path:
            self.bench.store(
                answer.name, lambda out: np.save(out, _points_in_files(self.folder(), 1))
            )
            return self.folder() if function is region_by_loop else self.table()

        return Contender(name, function, source, (answer, *arguments))


def jobs(bench: Bench) -> Iterator[Job]:
    argo = bench.inputs.argo if bench.scale == 1 else None
    first = _Archive(bench, len(_files(argo)) if argo else bench.count(ARGO_FILES, 5), argo)
    small, medium, large = (_Archive(bench, bench.count(1000, 2) * n) for n in (1, 10, 100))
    parallel = f"{CORES} processes"

    yield Job(
        "profiles-ingest",
        f"Ingest {first.title}",
        [
            first.ingestion(OURS),
            Contender("xarray", load_with_xarray, first.folder, (1,)),
            Contender(f"xarray, {parallel}", load_with_xarray, first.folder, (CORES,)),
        ],
        [
            faster(50, "xarray merely loading them", "xarray"),
            Goal("for scale: xarray on all cores", (f"xarray, {parallel}",), None),
            Goal("1/12 of the files' size", ("xarray",), 12, metric="disk_bytes"),
        ],
    )
    yield Job(
        "profiles-region",
        f"Points in a region and depth range, {medium.title}",
        [
            medium.searcher(OURS, region),
            medium.searcher("pylance", region_by_pylance),
            medium.searcher(f"netCDF4, {parallel}", region_by_loop, CORES),
        ],
        [
            faster(5, "pylance with NumPy", "pylance"),
            faster(200, "a loop over the files", f"netCDF4, {parallel}"),
        ],
    )
    yield Job(
        "profiles-compact",
        f"Compact {small.count:,} one-row profile fragments",
        [
            Contender(name, compact, small.one_row_fragments, (name != OURS,))
            for name in (OURS, "pylance")
        ],
        [faster(5, "pylance")],
    )

    def grown(
        name: str, verb: str, make: Callable[[_Archive, str], Contender], flat_memory: bool = True
    ) -> Job:
        tenth, whole = (small, medium) if name == "export" else (medium, large)
        title = f"{verb} {tenth.count:,}, then {whole.title}"
        pair = make(tenth, TENTH), make(whole, OURS)
        return scaling(f"scale-profiles-{name}", title, *pair, flat_memory)

    # Before the delete, which can then use its table.
    yield grown("ingest", "Ingest", _Archive.ingestion)
    yield Job(
        "profiles-delete",
        f"Delete by attribute, {large.title}",
        [Contender(name, delete, large.table, (name != OURS,)) for name in (OURS, "pylance")],
        [faster(2, "pylance")],
    )
    yield Job(
        "profiles-idle-sync",
        f"A sync with nothing to do, {large.title}",
        [
            Contender(OURS, idle_sync, large.table, (large.folder, large.count)),
            Contender("find", list_files, large.folder, (large.count,)),
        ],
        [Goal("within 1.5 × `find` with sizes and times", ("find",), 1.5, "within")],
    )
    full_scan = f"{OURS}, a full scan"
    yield Job(
        "describe-profiles",
        f"Describe {large.title}",
        [
            Contender(OURS, describe, large.table, (large.count,)),
            Contender(full_scan, scan, large.table, (large.count,)),
        ],
        [Goal("a tenth of a full scan", (full_scan,), 10)],
    )
    fifth = " OR ".join(f"__global_attrs__.source_file LIKE '%{digit}.nc'" for digit in (2, 7))
    yield grown("scan", "Scan", lambda of, name: Contender(name, scan, of.table, (of.count,)))
    yield grown("export", "Export", lambda of, name: Contender(name, export, of.table))
    yield grown(
        "compact", "Compact", lambda of, name: Contender(name, compact, of.table, (False, fifth))
    )
    yield grown(
        "delete", "Delete from", lambda of, name: Contender(name, delete, of.table, (False,)), False
    )
    yield Job(
        "cold-count",
        "`lance-nd count` from a cold start",
        [
            Contender(OURS, count_rows, first.table, (first.count,)),
            Contender("ncdump -h", dump_header, lambda: _files(first.folder())[0]),
        ],
        [Goal("within 3 × `ncdump -h`", ("ncdump -h",), 3, "within")],
    )

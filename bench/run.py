"""Measures lance-nd beside its peers, in one run. docs/performance.md has the method."""

import argparse
import fnmatch
import importlib.metadata
import re
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import families
import peers
from clock import CORES, LANCE_ND, ROOT
from jobs import OURS, Bench, Job
from measure import MEMORY_BYTES, Limits, measure
from report import Record, Report, details_table, goals_table

QUICK_SCALE = 0.001
PEER_PACKAGES = ("pylance", "netCDF4", "xarray", "duckdb")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    add("jobs", nargs="*", metavar="JOB", help="names or patterns such as 'grids-*' (default: all)")
    add("--list", action="store_true", help="list the jobs")
    add("--ours-only", dest="peers", action="store_const", const=[], help="run no peer")
    add("--peers", type=lambda text: text.lower().split(","), help="only these, as pylance,zarr")
    add("--scale", type=float, default=1, help="multiplies the number of files, rows and versions")
    add("--quick", action="store_true", help="one run at the smallest size")
    add("--runs", type=int, default=5, help="of each contender in most jobs (default: 5)")
    add(
        "--allowance",
        type=float,
        default=3,
        metavar="SECONDS",
        help="who decides no goal and has used this up in a job gets no further run (default: 3)",
    )
    add("--cap", type=int, default=60, metavar="SECONDS", help="ends a peer's run (default: 60)")
    add(
        "--work",
        type=Path,
        default=ROOT / "build" / "bench",
        metavar="DIR",
        help="keeps the inputs between invocations, on the disk to measure (default: build/bench)",
    )
    add(
        "--profiles",
        type=Path,
        default=ROOT.parent / "shared" / "data" / "argo",
        metavar="DIR",
        help="Argo profile files; without them, plain generated ones stand in",
    )
    add(
        "--real-files",
        type=Path,
        default=ROOT.parent / "shared" / "data" / "mixed",
        metavar="DIR",
        help="NetCDF files of many kinds, to compare with their tables in size",
    )
    add(
        "--out",
        type=Path,
        metavar="DIR",
        help="updates performance.json, performance.md and the chart there (default: docs, for a "
        "run at full size with all peers and the Argo files; otherwise nowhere)",
    )
    add("--prepare", action="store_true", help="only make the inputs")
    add("--report-only", action="store_true", help="only rewrite the page and chart from the JSON")
    options = parser.parse_args()
    if options.quick:
        options.scale, options.runs = QUICK_SCALE, 1
    if options.scale <= 0 or options.runs < 1 or options.cap < 1:
        parser.error("--scale, --runs and --cap must be positive")
    if not LANCE_ND.exists():
        parser.error(f"there is no {LANCE_ND}; run ./dev build, or set LANCE_ND_BUILD")
    return options


def select(jobs: list[Job], patterns: list[str]) -> list[Job]:
    names = [job.name for job in jobs]
    for pattern in patterns:
        if not fnmatch.filter(names, pattern):
            raise SystemExit(f"no job is called {pattern}; --list shows them")
    return [job for job in jobs if any(fnmatch.fnmatch(job.name, one) for one in patterns or "*")]


def describe_setting() -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    releases = {name: importlib.metadata.version(name) for name in PEER_PACKAGES} | peers.VERSIONS
    versions = (f"{name} {version}" for name, version in releases.items())
    return (
        f"{CORES} cores{f' ({models[0]})' if models else ''} and "
        f"{MEMORY_BYTES / 2**30:.0f} GiB of memory, with {', '.join(versions)}"
    )


def run(
    bench: Bench, jobs: list[Job], options: argparse.Namespace, report: Report | None
) -> list[Record]:
    def is_wanted(engine: str) -> bool:
        return engine == OURS or options.peers is None or engine in options.peers

    limits = Limits(options.runs, options.allowance, options.cap)
    setting = describe_setting()
    records = []
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=options.work) as scratch:
        for job in jobs:
            print(f"{job.name}: ", end="", file=sys.stderr, flush=True)
            start = time.monotonic()
            contenders = [one for one in job.contenders if is_wanted(one.engine)]
            sources = {one.name: one.source() for one in contenders if one.source}
            if not options.prepare:
                repeats = 1 if options.quick else job.repeats
                chosen = replace(job, contenders=contenders, repeats=repeats)
                results = measure(chosen, sources, Path(scratch), limits, bench.peers)
                records.append(Record(job.title, job.is_scaling, setting, job.goals, results))
                if report:
                    report.merge(job.name, records[-1])
            print(f"done in {time.monotonic() - start:.1f} s", file=sys.stderr)
    return records


def main() -> int:
    options = parse_options()
    options.work = options.work.resolve()
    argo = options.profiles.resolve() if any(options.profiles.rglob("*.nc")) else None
    if not argo:
        print(f"There are no files in {options.profiles}, so plain profiles stand in for Argo's.")
    bench = Bench(options.work, argo, sorted(options.real_files.glob("*.nc")), options.scale)
    all_jobs = families.all_jobs(bench)
    jobs = select(all_jobs, options.jobs)
    if options.list:
        print("\n".join(f"{job.name:28}{job.title}" for job in jobs))
        return 0
    is_full = options.scale == 1 and options.peers is None and argo
    out = options.out or (ROOT / "docs" if is_full or options.report_only else None)
    report = Report(out, [job.name for job in all_jobs]) if out else None
    records = [] if options.report_only else run(bench, jobs, options, report)
    if report and not options.prepare:
        report.publish()
    if records:
        print(details_table(records))
    for is_scaling in sorted({record.is_scaling for record in records}):
        print(goals_table(records, is_scaling))
    return any(
        result.failure
        for record in records
        for name, result in record.results.items()
        if name.startswith(OURS)
    )


if __name__ == "__main__":
    sys.exit(main())

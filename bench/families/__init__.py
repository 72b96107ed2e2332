"""The jobs, a module for each family. A new family is a module with `jobs(bench)`, listed here."""

from jobs import Bench, Job

from . import (
    bucket,
    copies,
    corrections,
    cubes,
    fragments,
    grids,
    large,
    nights,
    packed,
    points,
    profiles,
    real_files,
    summaries,
    versions,
    wide,
)

FAMILIES = (
    profiles,
    summaries,
    points,
    grids,
    packed,
    real_files,
    cubes,
    large,
    wide,
    versions,
    fragments,
    nights,
    corrections,
    copies,
    bucket,
)


def all_jobs(bench: Bench) -> list[Job]:
    return [job for family in FAMILIES for job in family.jobs(bench)]

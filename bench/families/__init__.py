"""The jobs, a module for each family. A new family is a module with `jobs(bench)`, listed here."""

from jobs import Bench, Job

from . import bucket, fragments, grids, large, nights, profiles, versions, wide

FAMILIES = (profiles, grids, large, wide, versions, fragments, nights, bucket)


def all_jobs(bench: Bench) -> list[Job]:
    return [job for family in FAMILIES for job in family.jobs(bench)]

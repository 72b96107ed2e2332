"""Real files of many kinds, each in a table of its own, beside their deflated copies."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

import engines
from clock import Clock, require, run_command
from jobs import OURS, Bench, Contender, Goal, Job
from workloads import bytes_in

# Below this, a table's metadata outweighs its values.
LEAST_BYTES = 700_000
MOST_RATIO = 1.1


def _deflated_bytes(file: Path, copy: Path) -> int:
    """nccopy refuses to deflate a file that has strings."""
    made = subprocess.run(["nccopy", "-d4", "-s", file, copy], capture_output=True, check=False)
    return bytes_in(copy if made.returncode == 0 else file)


def sizes(clock: Clock, unused: Path, out: Path, files: list[Path]) -> int:
    tables = [out / f"{number}.lance" for number in range(len(files))]
    with clock:
        for file, table in zip(files, tables, strict=True):
            run_command("create", file, table)
    ratios = []
    for file, table in zip(files, tables, strict=True):
        require(engines.pylance().dataset(table).to_table().num_rows == 1, f"{file.name} is a row")
        ratios.append(bytes_in(table) / min(bytes_in(file), _deflated_bytes(file, out / "copy.nc")))
    clock.figures = {"share": sum(ratio > MOST_RATIO for ratio in ratios) / len(ratios)}
    return sum(map(bytes_in, tables))


def jobs(bench: Bench) -> Iterator[Job]:
    files = [file.resolve() for file in bench.real_files if bytes_in(file) > LEAST_BYTES]
    if files:
        text = f"at most 0.1 of them take over {MOST_RATIO} × the file or its deflated copy"
        yield Job(
            "real-files",
            f"Size of {len(files)} real files over {LEAST_BYTES // 1000} kB",
            [Contender(OURS, sizes, None, (files,))],
            [Goal(text, (), 0.1, figure="share")],
        )

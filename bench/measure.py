"""Times commands in processes of their own, so that each has its own peak memory."""

import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

LANCE_ND = Path(sys.executable).with_name("lance-nd")
PEERS = Path(__file__).with_name("peers.py")


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_bytes: int


def _spawn(command: list[object]) -> tuple[Run, str]:
    os.sync()  # Nobody pays for what the run before left unwritten.
    # A child's peak starts from its parent's size, so a small process in between takes the measure.
    timed = ["/usr/bin/time", "-f", "%M", *map(str, command)]
    start = time.perf_counter()
    result = subprocess.run(timed, capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - start
    if result.returncode != 0:
        raise SystemExit(f"{command[:3]} failed:\n{result.stderr}")
    return Run(seconds, 1024 * int(result.stderr.split()[-1])), result.stdout


def ours(*arguments: object) -> Run:
    """The whole command, from start to exit."""
    return _spawn([LANCE_ND, *arguments])[0]


def peer(job: str, *arguments: object) -> Run:
    """The job alone, without starting Python and importing its libraries."""
    run, output = _spawn([sys.executable, PEERS, job, *arguments])
    return Run(float(output), run.peak_bytes)


def median(runs: list[Run]) -> float:
    return statistics.median(run.seconds for run in runs)


def peak_mib(runs: list[Run]) -> float:
    return max(run.peak_bytes for run in runs) / 2**20


def describe(runs: list[Run]) -> str:
    seconds = [run.seconds for run in runs]
    return f"{median(runs):.2f} s ({min(seconds):.2f} to {max(seconds):.2f})"


def bytes_in(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())

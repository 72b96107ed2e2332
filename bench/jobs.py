"""What a family of jobs declares: who runs what on which input, and the goals."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from clock import BUILD
from peers import PeerEnvironment
from workloads import Inputs, cached, remove

OURS = "lance-nd"
TENTH = "lance-nd at a tenth"
Metric = Literal["seconds", "peak_bytes", "disk_bytes"]


@dataclass(frozen=True)
class Contender:
    """Each run is `function(clock, source(), out, *arguments)`, in a process of its own.

    The function times its work with the clock, and then checks the result. It may write at `out`.
    The bytes on disk are what it returns, or else those at `out`, or else those of the source.
    """

    name: str  # Its first word is the engine, as --peers knows it.
    function: Callable[..., int | None]
    source: Callable[[], Path] | None  # Makes the input if it is not there yet.
    arguments: tuple[object, ...] = ()
    keep_at: Path | None = None  # Spares a later job from writing the same again.

    @property
    def engine(self) -> str:
        return self.name.split()[0].rstrip(",").lower()


@dataclass(frozen=True)
class Goal:
    """Holds lance-nd against the best of `rivals`, or against `bound` itself if there are none."""

    text: str
    rivals: tuple[str, ...]
    bound: float | None
    kind: Literal["better", "within"] = "better"  # By at least, or at most, `bound` times.
    metric: Metric = "seconds"
    figure: str = ""  # In place of the metric, one that the job counts. `bound` is its most.
    needs_no_larger: bool = False  # Only a rival counts whose store is no larger than ours.

    def admits(self, rival_bytes: int, own_bytes: int) -> bool:
        return not self.needs_no_larger or rival_bytes <= own_bytes


@dataclass(frozen=True)
class Job:
    name: str
    title: str
    contenders: list[Contender]
    goals: list[Goal]
    is_scaling: bool = False
    repeats: int = 1  # Multiplies the runs, where they differ by more than the ratio from its goal.


def faster(times: float, text: str, *rivals: str) -> Goal:
    return Goal(f"{times:g} × {text}", rivals or (text,), times)


def scaling(
    name: str, title: str, tenth: Contender, whole: Contender, flat_memory: bool = False
) -> Job:
    """Runs the same at two sizes, named TENTH and OURS."""
    goals = [Goal("time at most 12 ×", (TENTH,), 12, "within")]
    if flat_memory:
        goals.append(Goal("memory at most 1.5 ×", (TENTH,), 1.5, "within", "peak_bytes"))
    return Job(name, title, [tenth, whole], goals, is_scaling=True)


def at_two_sizes(
    name: str, title: str, least: int, contender: Callable[[str, int], Contender]
) -> Job:
    """`contender` gets its name and a size. `title` follows the two sizes."""
    pair = contender(TENTH, least), contender(OURS, 10 * least)
    return scaling(name, f"{least:,}, then {10 * least:,} {title}", *pair)


class Bench:
    """The sizes of this invocation, and the places of what it keeps."""

    def __init__(self, work: Path, argo: Path | None, real_files: list[Path], scale: float) -> None:
        self.inputs = Inputs(work / "inputs", argo)
        self.real_files = real_files
        self.peers = PeerEnvironment(work)
        self.scale = scale
        # The tables that we write are kept until the library is built again.
        self._tables = work / f"tables-{hashlib.sha1(bytes(BUILD)).hexdigest()[:8]}"
        stamp = self._tables / f"built-{(BUILD / 'lib' / 'liblance_nd.so').stat().st_mtime_ns}"
        if not stamp.exists():
            remove(self._tables)
            stamp.mkdir(parents=True)

    def count(self, full: int, least: int) -> int:
        return max(least, round(full * self.scale))

    def table_path(self, name: str) -> Path:
        return self._tables / name

    def table(self, name: str, make: Callable[[Path], object]) -> Path:
        """A table as this build writes it."""
        return cached(self.table_path(name), make)

    def store(self, name: str, make: Callable[[Path], object]) -> Path:
        """An input, or a table that is the same whichever build writes it."""
        return cached(self.inputs.folder / name, make)

    def peer_store(self, name: str, make: Callable[[Path], object]) -> Path:
        """A store that `make` writes in the peers' environment."""
        return cached(self.peers.folder / name, partial(self.peers.call, make))

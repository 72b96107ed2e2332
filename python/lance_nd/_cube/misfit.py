"""Two rows that cannot be in one cube, and how they are named to the user."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import pyarrow as pa

from .. import _native
from .._errors import InvalidArgumentError
from .._snapshot import Snapshot

# Options of the engine, by name.
Remedy: TypeAlias = dict[str, Any]


class Misfit(Exception):
    """It never leaves the package, since it knows rows only by their numbers.

    `remedies` gives options that may resolve it, the best first. `advice` is any other way out.
    """

    def __init__(
        self,
        rows: Sequence[int],
        difference: str,
        advice: str = "",
        remedies: Callable[[], list[Remedy]] = list,
    ) -> None:
        self.rows, self.difference = rows, difference
        self.advice, self.remedies = advice, remedies

    @staticmethod
    def of_variable(rows: Sequence[int], name: str, difference: str) -> Misfit:
        return Misfit(rows, difference, f"leave it out with {spell({'drop_variables': name})}")

    def to_error(
        self, name_of: Callable[[int], str], remedy: Remedy | None = None, is_enough: bool = True
    ) -> InvalidArgumentError:
        ways = [f"{'give' if is_enough else 'begin with'} {spell(remedy)}"] if remedy else []
        ways += [self.advice] if self.advice else []
        advice = ", or ".join([*ways, "choose other rows with filter="])
        return InvalidArgumentError(
            f"{' and '.join(map(name_of, self.rows))} do not fit together: {self.difference}. "
            f"{advice[0].upper()}{advice[1:]}"
        )


def spell(options: Remedy) -> str:
    def literal(value: Any) -> str:
        if value == ():
            return "None"
        if isinstance(value, tuple):
            return literal(value[0]) if len(value) == 1 else f"[{', '.join(map(literal, value))}]"
        return f'"{value}"' if isinstance(value, str) else repr(value)

    return ", ".join(f"{name}={literal(value)}" for name, value in options.items())


@dataclass(frozen=True)
class RowNames:
    """Looks the names up anew, so that a cube need not carry them to each Dask worker."""

    snapshot: Snapshot
    filter: str

    def __call__(self, number: int) -> str:
        rows = _native.RowKinds.open(self.snapshot.native, self.filter, False)
        row = int(rows.by_source[number])
        files = [pa.array(field)[row].as_py() for field in rows.read_attribute("source_file")]
        return f"row {row}" + "".join(f" ({file})" for file in files if isinstance(file, str))

    def none_match(self) -> InvalidArgumentError:
        reason = f"no row matches {self.filter!r}" if self.filter else "there are no rows"
        return InvalidArgumentError(f"{os.fsdecode(self.snapshot.native.uri)}: {reason}")

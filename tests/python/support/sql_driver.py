"""Asks the C++ predicate layer questions about an Arrow table, through its test program."""

import os
import subprocess
from pathlib import Path

import pyarrow as pa

BUILD = Path(os.environ.get("LANCE_ND_BUILD", Path(__file__).parents[3] / "build" / "release"))


class RefusedError(Exception):
    """The layer answered with an error."""


class Driver:
    def __init__(self, table: pa.Table, folder: Path):
        self._points = folder / "points.arrows"
        path = folder / "rows.arrow"
        with pa.ipc.new_file(path, table.schema) as writer:
            writer.write_table(table.combine_chunks())
        self._process = subprocess.Popen(
            [BUILD / "bin" / "sql_driver", path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.communicate()

    def rows(self, text: str, mode: str = "filter") -> list[int]:
        """The rows kept by a `filter`, by its `stats` test, or by a `prune` expression."""
        return [int(row) for row in self._ask(mode, text).split()]

    def points(self, select: list[str], where: str = "") -> pa.Table:
        self._ask("points", str(self._points), where, *select)
        return pa.ipc.open_stream(self._points.read_bytes()).read_all()

    def _ask(self, *request: str) -> str:
        self._process.stdin.write("\x1f".join(request).encode() + b"\0")
        self._process.stdin.flush()
        answer = b""
        while not answer.endswith(b"\0"):
            part = self._process.stdout.read1()
            assert part, f"the driver died on {request}"
            answer += part
        status, _, rest = answer[:-1].decode().partition(" ")
        if status != "ok":
            raise RefusedError(rest)
        return rest

"""What a measured function uses inside its own process: the clock, the flush and the check."""

import contextlib
import ctypes
import os
import re
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("LANCE_ND_BUILD", ROOT / "build" / "release")).resolve()
LANCE_ND = BUILD / "bin" / "lance-nd"
CORES = len(os.sched_getaffinity(0))


class WrongResultError(Exception):
    pass


def require(condition: object, what: str) -> None:
    if not condition:
        raise WrongResultError(f"not true: {what}")


def _memory(key: str, process: object = "self") -> int:
    status = Path(f"/proc/{process}/status").read_text()
    return 1024 * sum(map(int, re.findall(rf"{key}:\s*(\d+)", status)))


def _peaks_of_family(process: object) -> int:
    """The sum of the peaks of a process and of its living descendants."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        lists = Path(f"/proc/{process}/task").glob("*/children")
        children = [child for listed in lists for child in listed.read_text().split()]
        return _memory("VmHWM", process) + sum(map(_peaks_of_family, children))
    return 0


class Clock:
    """Times a `with` block, and notes how far the process grew in it. SIGALRM ends a slow one."""

    def __init__(self, cap_seconds: int) -> None:
        self._cap_seconds = cap_seconds
        self.figures: dict[str, float] = {}  # What a job counts besides.

    def __enter__(self) -> None:
        Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
        self._held = _memory("VmRSS")
        signal.alarm(self._cap_seconds)
        self._start = time.perf_counter()

    def __exit__(self, *details: object) -> None:
        self.seconds = time.perf_counter() - self._start
        signal.alarm(0)
        self.peak_bytes = max(0, _memory("VmHWM") - self._held)

    def command(self, *words: object) -> str:
        """Times a program from start to exit, and gives its output."""
        # A child's peak starts from its parent's size, so a small process in between measures it.
        timed = ["/usr/bin/time", "-f", "%M", *map(str, words)]
        with self:
            result = subprocess.run(timed, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            raise RuntimeError(result.stderr.strip())
        self.peak_bytes = 1024 * int(result.stderr.split()[-1])
        return result.stdout

    def command_with_workers(self, *words: object, then: Callable[[], None] = lambda: None) -> None:
        """Times a program and `then`. The memory is that of all its processes together."""
        peak_bytes = 0
        with self, subprocess.Popen(list(map(str, words)), stdout=subprocess.DEVNULL) as process:
            while process.poll() is None:
                peak_bytes = max(peak_bytes, _peaks_of_family(process.pid))
                time.sleep(0.01)
            then()
        require(process.returncode == 0, f"{words[0]} succeeds")
        self.peak_bytes = peak_bytes


def run_command(*arguments: object) -> None:
    """Runs `lance-nd` off the clock."""
    subprocess.run([LANCE_ND, *map(str, arguments)], stdout=subprocess.DEVNULL, check=True)


def flush(path: Path) -> None:
    """Makes durable the files and folders that a peer wrote at `path`, as our commits do for us.

    One syncfs costs the peer less than an fsync of each. A run starts with nothing else unwritten.
    """
    descriptor = os.open(path, os.O_RDONLY)
    try:
        if ctypes.CDLL(None, use_errno=True).syncfs(descriptor) != 0:
            raise OSError(ctypes.get_errno(), f"cannot flush {path}")
    finally:
        os.close(descriptor)

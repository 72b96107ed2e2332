"""Runs clang-tidy on each layer's files as one translation unit.

Most of the time for a single file goes into Arrow's headers; this way a layer parses them once.
"""

import json
import os
import re
import shlex
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# Highway compiles a file that names itself once per instruction set, and a program has one main.
NEEDS_OWN_UNIT = re.compile(r"^(#define HWY_TARGET_INCLUDE|int main\()", re.MULTILINE)
COMPILE_ERROR = re.compile(r"^(.+?):\d+:\d+: error: .*\[clang-diagnostic-error\]$", re.MULTILINE)


def preprocessor_flags(command: str) -> Iterator[str]:
    """Include paths and macros only: the rest is for GCC."""
    words = iter(shlex.split(command))
    for word in words:
        if word == "-isystem":
            yield word + next(words)
        elif word.startswith(("-I", "-D")):
            yield word


def sources_of(compiled: Path) -> list[Path]:
    """The file itself, or those that CMake has joined in it."""
    if compiled.parent.name != "Unity":
        return [compiled]
    return [Path(name) for name in re.findall(r'#include "(.+)"', compiled.read_text())]


def layer_of(file: Path) -> Path:
    """The file's folder, or the layer of which that is one subject."""
    is_subject = not (file.parent / "CMakeLists.txt").exists() and "src" in file.parts[-5:-3]
    return file.parents[1] if is_subject else file.parent


def read_flags(root: Path) -> dict[Path, list[str]]:
    """The flags for each folder. One that the build does not compile gets those of all others."""
    by_folder: dict[Path, list[str]] = defaultdict(list)
    database = root / "build" / "release" / "compile_commands.json"
    for entry in json.loads(database.read_text()):
        for folder in {layer_of(source.resolve()) for source in sources_of(Path(entry["file"]))}:
            by_folder[folder] += preprocessor_flags(entry["command"])
    of_all = list(dict.fromkeys(flag for flags in by_folder.values() for flag in flags))
    distinct = {folder: list(dict.fromkeys(flags)) for folder, flags in by_folder.items()}
    return defaultdict(lambda: of_all, distinct)


def group_into_units(files: Sequence[Path]) -> list[list[Path]]:
    """The largest comes first, so that the cores finish together."""
    units: dict[Path, list[Path]] = defaultdict(list)
    for file in files:
        units[file if NEEDS_OWN_UNIT.search(file.read_text()) else layer_of(file)].append(file)
    return sorted(units.values(), key=lambda unit: -sum(file.stat().st_size for file in unit))


def check_unit(command: Sequence[str], flags: Sequence[str], unit: Sequence[Path]) -> str:
    """What clang-tidy has to say about these files; empty if they pass."""
    with tempfile.NamedTemporaryFile("w", suffix=".cc") as source:
        source.writelines(f'#include "{file}"  // NOLINT\n' for file in unit)
        source.flush()
        result = subprocess.run(
            [*command, source.name, "--", "-std=c++20", "-ferror-limit=0", *flags],
            capture_output=True,
            text=True,
            check=False,
        )
    if result.returncode == 0:
        return ""

    # Private names of two files may clash, so those that do not compile here are tried apart.
    blamed = {Path(name) for name in COMPILE_ERROR.findall(result.stdout)}
    if not blamed or len(unit) == 1:
        return result.stdout or f"{unit[0].parent}: exit code {result.returncode}\n{result.stderr}"
    parts = [[file for file in unit if (file in blamed) == side] for side in (False, True)]
    if not all(parts):
        parts = [list(unit[::2]), list(unit[1::2])]
    return "".join(check_unit(command, flags, part) for part in parts)


def run_clang_tidy(program: Path, root: Path, files: Sequence[Path]) -> bool:
    command = [str(program), "--quiet", f"--config-file={root / '.clang-tidy'}"]
    flags = read_flags(root)
    passed = True
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for findings in pool.map(
            lambda unit: check_unit(command, flags[layer_of(unit[0])], unit),
            group_into_units(files),
        ):
            print(findings, end="", flush=True)
            passed &= not findings
    return passed

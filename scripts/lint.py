"""Runs the linters, or the formatters, on all code or on some paths."""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from lint_tidy import run_clang_tidy

ROOT = Path(__file__).resolve().parents[1]
TOOLS = Path(sys.executable).parent
CODE_FOLDERS = ("bench", "cmake", "examples", "include", "python", "scripts", "src", "tests")
CPP_SUFFIXES = (".cc", ".h")
PYTHON_SUFFIXES = (".py", ".pyi")


def find_files(paths: Sequence[Path], suffixes: Sequence[str]) -> list[Path]:
    """The project's files with these suffixes that are among or below the paths."""
    return sorted(
        file
        for folder in CODE_FOLDERS
        for file in (ROOT / folder).rglob("*")
        if file.suffix in suffixes
        and "build" not in file.relative_to(ROOT).parts
        and not (file.parent / "SHA256SUMS").exists()  # A past release's frozen programs.
        and any(file.is_relative_to(path) for path in paths)
    )


def run_tool(command: str, files: Sequence[Path]) -> bool:
    tool, *options = command.split()
    names = [file.relative_to(ROOT) for file in files]
    return subprocess.run([TOOLS / tool, *options, *names], cwd=ROOT, check=False).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--format", action="store_true", help="rewrite the files")
    parser.add_argument("paths", nargs="*", type=Path, default=[ROOT], help="files and folders")
    arguments = parser.parse_args()

    paths = [path.resolve() for path in arguments.paths]
    for path in paths:
        if not find_files([path], CPP_SUFFIXES + PYTHON_SUFFIXES):
            parser.error(f"{path} holds none of the project's C++ or Python code")
    cpp = find_files(paths, CPP_SUFFIXES)
    python = find_files(paths, PYTHON_SUFFIXES)
    typed = [file for file in python if not file.is_relative_to(ROOT / "tests")]

    if arguments.format:
        steps = {
            "clang-format -i": cpp,
            "ruff check --quiet --select I --fix": python,
            "ruff format --quiet": python,
        }
    else:
        steps = {
            "clang-format --dry-run --Werror": cpp,
            "ruff check --quiet": python,
            "ruff format --quiet --diff": python,
            "mypy --no-error-summary": typed,
            "clang-tidy": cpp,
        }

    all_passed = True
    for command, files in steps.items():
        if not files:
            continue
        run: Callable[[Sequence[Path]], bool] = partial(run_tool, command)
        if command == "clang-tidy":
            run = partial(run_clang_tidy, TOOLS / command, ROOT)
        start = time.monotonic()
        passed = run(files)
        all_passed &= passed
        name, seconds = command.split(" -")[0], time.monotonic() - start
        verdict = "ok" if passed else "FAILED"
        print(f"{name}: {verdict} ({len(files)} files, {seconds:.0f} s)", flush=True)
    return 0 if all_passed else 1


if __name__ == "__main__":
    sys.exit(main())

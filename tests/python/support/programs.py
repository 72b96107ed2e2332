"""Runs the programs that the build makes."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BIN = Path(os.environ.get("LANCE_ND_BUILD", ROOT / "build" / "release")) / "bin"


def run(*arguments, program="lance-nd", **options):
    command = [BIN / program, *(a if isinstance(a, bytes) else str(a) for a in arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def succeed(*arguments, **options):
    result = run(*arguments, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def cli(*arguments, **options):
    """The JSON answer of a command that must succeed."""
    return json.loads(succeed(*arguments, "--json", **options))


def fail(*arguments, code=1, **options):
    """The message of a command that must fail."""
    result = run(*arguments, **options)
    assert (result.returncode, result.stdout) == (code, ""), result.stderr
    return result.stderr

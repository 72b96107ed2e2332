"""The frozen folder of each release: its tables, what they hold, and programs written for it."""

import hashlib
import runpy
from pathlib import Path
from types import SimpleNamespace

HERE = Path(__file__).resolve().parent
RELEASES = sorted(path for path in HERE.iterdir() if path.name[0].isdigit())
ARCHIVE = "tables.tar.xz"
SUMS = "SHA256SUMS"


def contents_of(release):
    return SimpleNamespace(**runpy.run_path(str(release / "contents.py")))


def checksums(release):
    """As `sha256sum` prints them."""
    files = sorted(path for path in release.iterdir() if path.name != SUMS)
    return "".join(f"{hashlib.sha256(f.read_bytes()).hexdigest()}  {f.name}\n" for f in files)

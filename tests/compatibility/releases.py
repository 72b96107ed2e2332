"""The frozen folder of each release: its tables, what they hold, and programs written for it."""

import contextlib
import fcntl
import hashlib
import os
import runpy
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

HERE = Path(__file__).resolve().parent
RELEASES = sorted(path for path in HERE.iterdir() if path.name[0].isdigit())
ARCHIVE = "tables.tar.xz"
SUMS = "SHA256SUMS"


def contents_of(release):
    return SimpleNamespace(**runpy.run_path(str(release / "contents.py")))


@contextlib.contextmanager
def sources_in_place(release):
    """Unpacks the tables and their sources where they lay. Test runs take turns for that."""
    folder = Path(contents_of(release).FOLDER)
    turn = os.open(folder.parent, os.O_RDONLY)
    try:
        fcntl.flock(turn, fcntl.LOCK_EX)
        folder.mkdir(exist_ok=True)
        subprocess.run(["tar", "-xf", release / ARCHIVE, "-C", folder], check=True)
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        os.close(turn)


def checksums(release):
    """As `sha256sum` prints them."""
    files = sorted(path for path in release.iterdir() if path.name != SUMS)
    return "".join(f"{hashlib.sha256(f.read_bytes()).hexdigest()}  {f.name}\n" for f in files)

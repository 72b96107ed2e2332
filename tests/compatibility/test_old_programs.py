"""The programs written for each release still work. ctest runs those in C++."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from releases import RELEASES, SUMS, checksums

from programs import BIN

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)


@each_release
def test_no_frozen_file_has_changed(release):
    advice = "users have these tables and programs; mend the product instead"
    assert checksums(release) == (release / SUMS).read_text(), advice


def test_the_first_release_is_among_them():
    assert RELEASES[0].name == "0.1"


@each_release
@pytest.mark.parametrize(
    ("interpreter", "program"),
    [(sys.executable, "program.py"), ("bash", "program.sh")],
    ids=["python", "shell"],
)
def test_the_program_runs(release, interpreter, program, tmp_path):
    path = os.pathsep.join([str(BIN), str(Path(sys.executable).parent), os.environ["PATH"]])
    result = subprocess.run(
        [interpreter, release / program],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
        check=False,
    )
    assert (result.returncode, result.stdout) == (0, "done\n"), result.stderr

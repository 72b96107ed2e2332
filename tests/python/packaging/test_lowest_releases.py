"""The lower bounds in pyproject.toml hold: the package's tests pass with exactly those releases."""

import os
import re
import sys
import tomllib

from installs import ROOT, run

PIP = [sys.executable, "-m", "pip", "install", "--no-compile", "--no-deps"]
# The first pandas that works with NumPy 2, and what it and the oldest Dask need.
COMPANIONS = ["pandas==2.2.2", "pytz", "tzdata", "importlib_metadata", "urllib3", "zipp"]
REPORT = "import importlib.metadata as m, sys; print(*map(m.version, sys.argv[1:]))"


def lowest(requirements):
    return dict(re.match(r"([\w-]+)(?:\[.*])?>=([\d.]+)", one).groups() for one in requirements)


def test_the_lowest_declared_releases_work(tmp_path):
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())
    project = declared["project"]
    releases = lowest(project["dependencies"] + project["optional-dependencies"]["dask"])
    releases["distributed"] = releases["dask"]
    # Another pyarrow takes a build of its own, which only a soak has time for.
    is_soak = os.environ.get("LANCE_ND_SOAK") == "1"
    if is_soak:
        releases["pyarrow"] = lowest(declared["build-system"]["requires"])["pyarrow"]

    site = tmp_path / "site"
    run(*PIP, "--target", site, *COMPANIONS, *map("==".join, releases.items()))
    first = {"PYTHONPATH": str(site), "LANCE_ND_SOAK": "0"}
    if is_soak:
        build = ["--no-build-isolation", "--config-settings", f"build-dir={tmp_path}/build"]
        run(*PIP, "--target", site, *build, ROOT, **first)
    assert run(sys.executable, "-c", REPORT, *releases, **first).split() == [*releases.values()]
    run(sys.executable, "-m", "pytest", "-q", "--tb=short", "tests/python/api", cwd=ROOT, **first)

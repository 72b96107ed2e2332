"""Each way to install with pip, in an environment that has seen nothing of the checkout."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from installs import ROOT, TEMPERATURES, attempt, create_table, loaded_libraries, run

from filtered_files import assert_same_filtered, write_filtered

TOOLS = Path(sys.executable).parent
USE_PACKAGE = Path(__file__).with_name("use_package.py")

# Each module comes first once, and each pair comes in both orders.
IMPORT_ORDERS = [
    ["lance_nd", "pyarrow", "netCDF4", "lance"],
    ["lance", "netCDF4", "pyarrow", "lance_nd"],
    ["netCDF4", "lance_nd", "lance", "pyarrow"],
    ["pyarrow", "lance", "lance_nd", "netCDF4"],
]

# pip would pick g++. Under the name that CMake picks, it hits the main build's compiler cache.
SAME_COMPILER = {"CXX": "c++"}


class Environment:
    def __init__(self, folder):
        run(sys.executable, "-m", "venv", "--without-pip", folder)
        self.python = folder / "bin" / "python"
        self.command = folder / "bin" / "lance-nd"
        (self.site,) = folder.glob("lib/python3*/site-packages")
        self.package = self.site / "lance_nd"
        self.pip = [sys.executable, "-m", "pip", "--python", self.python]

    def install(self, *arguments, **options):
        constraints = ["--constraint", ROOT / "requirements-dev.txt"]
        run(*self.pip, "install", "--no-compile", *constraints, *arguments, **options)

    def binaries(self):
        (module,) = self.package.glob("_native*.so")
        names = ["lib/liblance_nd.so", "bin/lance-nd", "bin/lance-nd-worker"]
        return [module, *(self.package / name for name in names)]

    def use(self, source, table, order):
        answers = json.loads(run(self.python, USE_PACKAGE, source, table, *order))
        assert answers.pop("package") == str(self.package / "__init__.py")
        return answers


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The work tree as it is now, committed to a new repository."""
    folder = tmp_path_factory.mktemp("repository")
    files = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in files.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, folder / name)
    settings = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    run("git", "init", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", *settings, "commit", "--no-gpg-sign", "--message", "Test", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def shared_environment(tmp_path_factory):
    return Environment(tmp_path_factory.mktemp("environment") / "with space")


@pytest.fixture
def environment(shared_environment):
    """Dependencies stay from test to test; the package does not."""
    yield shared_environment
    run(*shared_environment.pip, "uninstall", "--yes", "lance-nd-cpp")
    shutil.rmtree(shared_environment.package, ignore_errors=True)


def check_installation(environment, folder):
    source, table = create_table(environment.command, folder)
    expected = {"ingested": TEMPERATURES, "engine": TEMPERATURES}
    # The first time, nothing but the declared dependencies is installed.
    assert environment.use(source, table, ["lance_nd"]) == expected

    if not (environment.site / "lance").exists():
        environment.install("netCDF4", "pylance")
    for order in IMPORT_ORDERS:
        answers = environment.use(source, table, order)
        assert answers == expected | {"netCDF4": TEMPERATURES, "lance": 1}, order

    (metadata,) = environment.site.glob("lance_nd_cpp-*.dist-info/METADATA")
    required = re.search(r"^Requires-Dist: pyarrow==(\d+)\.(\d+)\.\*$", metadata.read_text(), re.M)
    arrow = f"libarrow.so.{int(required[1]) * 100 + int(required[2])}"
    for binary in environment.binaries():
        assert loaded_libraries(binary)[arrow] == environment.site / "pyarrow" / arrow
        rpath = run(TOOLS / "patchelf", "--print-rpath", binary).strip().split(":")
        assert all(entry.startswith("$ORIGIN") for entry in rpath), (binary, rpath)


def test_install_from_a_folder(environment, repository, tmp_path):
    environment.install(".", cwd=repository, **SAME_COMPILER)
    shutil.rmtree(repository / "build")
    check_installation(environment, tmp_path)


def test_install_from_git(environment, repository, tmp_path):
    environment.install(f"git+{repository.as_uri()}", **SAME_COMPILER)
    check_installation(environment, tmp_path)


def test_install_a_repaired_wheel(environment, repository, tmp_path):
    build = ["wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", tmp_path, repository]
    run(sys.executable, "-m", "pip", *build, **SAME_COMPILER)
    shutil.rmtree(repository / "build")
    (wheel,) = tmp_path.glob("*.whl")
    repair = [ROOT / "scripts" / "repair_wheel.py", wheel, tmp_path / "repaired"]
    run(sys.executable, *repair, PATH="/usr/bin:/bin:/sbin")
    (repaired,) = (tmp_path / "repaired").glob("*manylinux*.whl")
    environment.install(repaired)
    check_installation(environment, tmp_path)

    source = write_filtered(tmp_path / "filtered.h5")
    run(environment.command, "create", source, tmp_path / "filtered.lance")
    run(environment.command, "export", tmp_path / "filtered.lance", tmp_path / "out")
    assert_same_filtered(source, tmp_path / "out" / source.name)

    # The command finds its Python, which has no engine but those of xarray and netCDF4.
    convert = [environment.command, "create", tmp_path / "profile.nc", tmp_path / "engine.lance"]
    assert "no engine 'zarr'" in attempt(*convert, "--engine", "zarr").stderr
    run(*convert, "--engine", "netcdf4")

    licences = [path.name for path in environment.site.glob("*.dist-info/licenses/bundled/*")]
    for library in ("blosc", "bz2", "deflate", "hdf5", "lzf", "netcdf"):
        assert any(name.startswith(f"lib{library}") for name in licences), library

    # Of the system's libraries, it needs only those that manylinux takes for granted.
    everywhere = re.compile(r"lib(c|dl|expat|gcc_s|m|pthread|resolv|rt|stdc\+\+|z)\.so")
    for binary in environment.binaries():
        for name, path in loaded_libraries(binary).items():
            assert path.is_relative_to(environment.site) or everywhere.match(name), (binary, path)


def test_missing_libraries_are_named_with_the_way_to_install_them(repository, tmp_path):
    result = attempt(
        *[sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", repository],
        *["--config-settings", f"build-dir={tmp_path}/build", "--wheel-dir", tmp_path],
        PKG_CONFIG_LIBDIR=str(tmp_path),
        PKG_CONFIG_PATH="",
    )
    assert result.returncode != 0
    advice = "sudo apt-get install libblosc-dev libdeflate-dev libhwy-dev liblz4-dev libnetcdf-dev"
    assert advice in result.stdout + result.stderr

import json

import pytest
from installs import BUILD, ROOT, create_table, loaded_libraries, run


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that has been moved since it was made."""
    folder = tmp_path_factory.mktemp("cmake")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


def test_the_installed_command_ingests_with_the_installed_library(prefix, tmp_path):
    command = prefix / "bin" / "lance-nd"
    assert loaded_libraries(command)["liblance_nd.so"] == prefix / "lib" / "liblance_nd.so"
    create_table(command, tmp_path)


def test_a_consumer_project_finds_the_package_and_runs(prefix, tmp_path):
    source, build, table = ROOT / "examples" / "consumer", tmp_path / "build", tmp_path / "t.lance"
    run("cmake", "-G", "Ninja", "-S", source, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", build)

    assert run(build / "consumer", table).splitlines() == [
        "rows deleted: 1",
        "fragments rewritten: 1",
        "versions removed: 0",
        "rows left: 2",
    ]
    assert json.loads(run(prefix / "bin" / "lance-nd", "count", table, "--json"))["rows"] == 2

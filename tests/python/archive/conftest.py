import pytest

from archive.syncing import counts
from programs import cli
from tables import write_file


@pytest.fixture
def folder(tmp_path):
    for number in range(6):
        write_file(tmp_path / f"in/{number}.nc", number)
    return tmp_path / "in"


@pytest.fixture
def table(tmp_path, folder):
    assert counts(cli("sync", folder, tmp_path / "t.lance")) == (6, 0, 0, 0)
    return tmp_path / "t.lance"

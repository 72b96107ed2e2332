"""Ingest, compaction, verify and export on a Dask cluster equal a local run."""

import os
import signal
import socket

import lance
import netCDF4
import numpy as np
import pytest
import xarray as xr
from distributed import WorkerPlugin

import lance_nd
from programs import cli, fail
from tables import files_in, flip_a_bit_in, lance_ids, our_ids, write_file

ID = "__global_attrs__.id"


def rows_of(path):
    return cli("scan", path, "--values")


def named_files(path):
    fragments = lance.dataset(path).get_fragments()
    return {file.path for fragment in fragments for file in fragment.data_files()}


def write_files(folder, count, length=2000):
    for number in range(count):
        write_file(folder / f"{number:03}.nc", number, length=length)
    return folder


def test_workers_that_meet_different_variables_and_types_give_one_schema(tmp_path, client):
    kinds = ["i2", "f4", "i8", "i4", "f8", "S1", "u1", "i2"]
    for number in range(16):
        path = write_file(tmp_path / f"in/{number:02}.nc", number, names=(f"own{number % 5}",))
        with netCDF4.Dataset(path, "w") as file:
            file.id = np.int32(number)
            file.quality = [1, 2.5, "good"][number % 3]
            file.createDimension("x", 3)
            kind = kinds[number // 2]
            file.createVariable("mixed", kind, ("x",))[:] = np.array([1, 2, 3]).astype(kind)
            file.createVariable(f"own{number % 5}", "f4", ("x",))[:] = number
    lance_nd.ingest(tmp_path / "in", tmp_path / "local.lance")
    lance_nd.ingest(tmp_path / "in", tmp_path / "t.lance", client=client)
    assert lance_nd.open(tmp_path / "t.lance").num_fragments > 2
    assert rows_of(tmp_path / "t.lance") == rows_of(tmp_path / "local.lance")
    assert (lance_ids(tmp_path / "t.lance"), cli("verify", tmp_path / "t.lance")["ok"]) == (
        list(range(16)),
        True,
    )


def bytes_read_here():
    with open("/proc/self/io") as counters:
        return int(counters.readline().split()[1])


def test_no_array_passes_through_the_client(tmp_path, client):
    folder = write_files(tmp_path / "in", 8, length=1_000_000)
    with netCDF4.Dataset(folder / "wider.nc", "w") as file:
        file.id = np.int32(8)
        file.createDimension("level", 1)
        file.createVariable("temp", "f8", ("level",))[:] = 0.1
    path = tmp_path / "t.lance"
    lance_nd.ingest(folder / "000.nc", tmp_path / "warm.lance", client=client)  # Imports modules.
    before = bytes_read_here()
    lance_nd.ingest(folder, path, client=client)
    table = lance_nd.open(path)
    assert table.compact(sort_by="temp.max", client=client)["fragments_removed"] > 1
    assert table.verify(client=client)["bytes_checked"] > 20_000_000
    written = table.export(tmp_path / "out", "nd_count(temp = temp) > 1", ["temp"], client=client)
    assert bytes_read_here() - before < 2_000_000
    table.export(tmp_path / "local", "nd_count(temp = temp) > 1", ["temp"])
    assert (written, files_in(tmp_path / "out")) == (
        {"files_written": 8},
        files_in(tmp_path / "local"),
    )


class DieAfterATask(WorkerPlugin):
    """Kills one worker when it has done a task, files and all, but not yet said so."""

    name = "die"

    def __init__(self, mark):
        self.mark = mark

    def transition(self, key, start, finish, **details):
        if finish == "memory" and str(key).startswith("lance-nd"):
            try:
                self.mark.touch(exist_ok=False)
            except FileExistsError:
                return
            os.kill(os.getpid(), signal.SIGKILL)


def test_a_worker_that_dies_costs_only_its_task(tmp_path, client):
    folder = write_files(tmp_path / "in", 40)
    local, path, mark = tmp_path / "local.lance", tmp_path / "t.lance", tmp_path / "died"
    lance_nd.ingest(folder, local)
    client.register_plugin(DieAfterATask(mark))
    try:
        lance_nd.ingest(folder, path, client=client, target_fragment_bytes=20_000)
        mark.unlink()
        assert rows_of(path) == rows_of(local)
        first_files = named_files(path)
        assert set(os.listdir(path / "data")) == first_files

        client.wait_for_workers(2)
        for one, on in ((local, None), (path, client)):
            table = lance_nd.open(one)
            table.delete(f"{ID} % 3 = 0")
            assert table.compact(60_000, client=on)["fragments_added"] > 2
        mark.unlink()
        assert rows_of(path) == rows_of(local)
        assert set(os.listdir(path / "data")) == first_files | named_files(path)
    finally:
        client.unregister_worker_plugin("die")
        client.wait_for_workers(2)


def test_a_task_can_run_twice(tmp_path, client, monkeypatch):
    run = lance_nd._dask.Runner.run
    monkeypatch.setattr(lance_nd._dask.Runner, "run", lambda *call: run(*call) and run(*call))
    path = tmp_path / "t.lance"
    lance_nd.sync(write_files(tmp_path / "in", 6), path, client=client, compact=False)
    assert set(os.listdir(path / "data")) == named_files(path)
    assert lance_nd.open(path).export(tmp_path / "out", client=client) == {"files_written": 6}
    assert files_in(tmp_path / "out") == files_in(tmp_path / "in")


def test_errors_on_workers_come_back_with_their_kind_and_leave_nothing(tmp_path, client):
    folder, path = write_files(tmp_path / "in", 8), tmp_path / "t.lance"
    lance_nd.ingest(folder / "000.nc", path)
    (folder / "005.nc").write_bytes(b"not NetCDF")
    before = files_in(path)
    with pytest.raises(lance_nd.InvalidArgumentError, match=r"005\.nc"):
        lance_nd.ingest(folder, path, "append", client=client)
    assert files_in(path) == before
    with pytest.warns(match=r"005\.nc"):
        lance_nd.ingest(folder, path, "overwrite", client=client, skip_errors=True)
    assert our_ids(path) == [0, 1, 2, 3, 4, 6, 7]

    victim = path / "data" / sorted(named_files(path))[0]
    flip_a_bit_in(victim)
    assert lance_nd.verify(path, client=client) == lance_nd.verify(path) | {"ok": False}
    with pytest.raises(lance_nd.CorruptError, match=victim.name):
        lance_nd.open(path).compact(client=client)


def test_a_worker_that_does_not_see_the_table_says_so(tmp_path, client):
    path = tmp_path / "t.lance"
    lance_nd.ingest(write_files(tmp_path / "in", 1), path)
    table = lance_nd.open(path)
    table._location = lance_nd._location.Location.of(tmp_path / "another disk", None)
    with pytest.raises(lance_nd.InvalidArgumentError, match="does not see"):
        table.verify(client=client)


def test_the_command_line_takes_a_scheduler(tmp_path, client):
    write_files(tmp_path / "in", 12)
    on_cluster = ("--scheduler", client.scheduler.address)
    assert cli("create", "in", "t.lance", *on_cluster, cwd=tmp_path)["files_written"] == 12
    cli("create", "in", "local.lance", cwd=tmp_path)
    assert cli("compact", "t.lance", *on_cluster, cwd=tmp_path)["fragments_removed"] > 1
    assert rows_of(tmp_path / "t.lance") == rows_of(tmp_path / "local.lance")
    assert cli("verify", "t.lance", *on_cluster, cwd=tmp_path)["ok"]
    cli("export", "t.lance", "out", *on_cluster, cwd=tmp_path)
    assert files_in(tmp_path / "out") == files_in(tmp_path / "in")


def test_a_scheduler_that_cannot_be_used_is_named(tmp_path):
    path = tmp_path / "t.lance"
    cli("create", write_files(tmp_path / "in", 1), path)
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{held.getsockname()[1]}"
        assert f"nonsense://{address}" in fail(
            "verify", path, "--scheduler", f"nonsense://{address}"
        )
        environment = os.environ | {"LANCE_ND_PYTHON": "false"}
        assert "LANCE_ND_PYTHON" in fail("verify", path, "--scheduler", address, env=environment)


def test_a_lazy_cube_computes_on_the_cluster_at_the_version_it_was_opened(tmp_path, client):
    path = tmp_path / "t.lance"
    lance_nd.ingest(write_files(tmp_path / "in", 6), path)
    cube = xr.open_dataset(path, engine="lance_nd", concat_dim="n", chunks={})
    expected = lance_nd.open(path).read("temp")
    table = lance_nd.open(path)
    table.delete(f"{ID} < 3")
    table.compact()
    np.testing.assert_array_equal(client.compute(cube["temp"].data).result(), expected)

"""Threads and Ctrl+C."""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import xarray as xr
from api_support import ids, profile, write

import lance_nd


def test_threads_share_a_writer_a_scanner_and_a_table(tmp_path):
    names = [f"{n:03}" for n in range(64)]
    with ThreadPoolExecutor(4) as pool:
        with lance_nd.create(tmp_path / "t") as writer:
            list(pool.map(lambda name: writer.write(profile(name)), names))
        table, scanner = writer.table, writer.table.scan(batch_size=3)
        shares = pool.map(lambda _: [row.attrs["id"] for row in scanner], range(4))
        assert sorted(name for share in shares for name in share) == names

        def delete_and_read(name):
            return table.delete(f"__global_attrs__.id = '{name}'"), table.read("temp", 1)[0]

        assert set(pool.map(delete_and_read, names[:16])) == {(1, 2.0)}
    assert (table.version, sorted(ids(table))) == (17, names[16:])


@pytest.fixture
def interrupt_soon():
    """Sends Ctrl+C from another thread, which can only run if the call has released the GIL."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))
    yield timer.start
    timer.cancel()
    signal.signal(signal.SIGINT, previous)


def test_ctrl_c_stops_a_delete(tmp_path, interrupt_soon):
    # Each row broadcasts to 25 million points.
    axes = xr.Dataset({"a": ("x", np.arange(5000.0)), "b": ("y", np.arange(5000.0))})
    axes["spanning"] = ("x", "y", "none"), np.empty((5000, 5000, 0))
    table = write(tmp_path / "t", *[axes] * 200, target_fragment_bytes=1)
    began = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        interrupt_soon()
        table.delete("nd_count(a * b > 5) > 0")
    assert time.monotonic() - began < 5
    assert (table.version, lance_nd.open(tmp_path / "t").version) == (1, 1)
    assert table.delete("true") == 200


def test_ctrl_c_aborts_a_writer(tmp_path, interrupt_soon):
    write(tmp_path / "t", profile("a"))
    noise = np.random.default_rng(0).random(100_000)
    row = lance_nd.NdRecordBatch.from_xarray(profile("b", noise))
    with pytest.raises(KeyboardInterrupt), lance_nd.append(tmp_path / "t") as writer:
        interrupt_soon()
        for _ in range(5000):
            writer.write(row)
    assert ids(lance_nd.open(tmp_path / "t")) == ["a"]
    assert len(list((tmp_path / "t" / "data").iterdir())) == 1

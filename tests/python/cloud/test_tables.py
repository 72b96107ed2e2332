"""Whole tables in a bucket, through the command line and Python, and beside pylance."""

import datetime
import os
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import lance
import numpy as np
import pytest
import xarray as xr
from pyarrow import fs

import lance_nd
from archive.syncing import news, sync
from cloud.proxy import Proxy
from long_profiles import LONG_QUESTION, long_profiles
from programs import cli, fail, run
from tables import files_in, our_ids, write_file

ID = "__global_attrs__.id"


def flags(options):
    return [word for pair in options.items() for word in ("--storage-option", "=".join(pair))]


def lance_attribute(uri, options, name):
    dataset = lance.dataset(uri, storage_options=options)
    dataset.validate()
    return [attrs[name] for attrs in dataset.to_table()["__global_attrs__"].to_pylist()]


def row(number, length=3):
    values = np.random.default_rng(number).random(length)
    return xr.Dataset({"v": ("x", values), f"own{number % 3}": 1}, attrs={"id": number})


def test_the_main_job_on_real_profiles(bucket, tmp_path, shared_data):
    uri, options = bucket.fresh()
    files = sorted(map(str, (shared_data / "argo").rglob("*.nc")))

    def command(name, *arguments):
        return cli(name, *arguments, *flags(options))

    command("create", *files[:400], uri)
    assert command("sync", shared_data / "argo", uri, "--no-compact")["added"] == len(files) - 400
    gone = command("delete", uri, "nd_any(TEMP > 29)")["source_files"]
    assert 0 < len(gone) < len(files)
    command("tag", uri, "all", 2)
    assert command("compact", uri)["fragments_added"] == 1
    assert command("diff", uri, "all")["removed"] == gone
    assert command("cleanup", uri, "--keep", 1)["held_versions"] == [2]
    assert command("verify", uri, "--all-versions")["ok"]
    assert lance_attribute(uri, options, "source_file") == [one for one in files if one not in gone]
    assert command("restore", uri, "all")["rows"] == len(files)
    command("tag", uri, "all", "--delete")
    first = f"__global_attrs__.source_file = '{files[0]}'"
    command("export", uri, tmp_path / "out", "--filter", first)
    (exported,) = (tmp_path / "out").iterdir()
    xr.testing.assert_identical(xr.load_dataset(exported), xr.load_dataset(files[0]))
    assert command("purge", uri, first, "--yes")["rows_deleted"] == 1
    assert [entry["rows"] for entry in command("versions", uri)][-1] == len(files) - 1


def test_files_go_to_a_bucket_and_sync_from_there(bucket, tmp_path):
    root, options = bucket.fresh()
    names = ["a.nc", "b c/50%.nc", "b c/d+é.nc", "e.nc"]
    for number, name in enumerate(names):
        write_file(tmp_path / "in" / name, number)
    cli("create", tmp_path / "in", tmp_path / "t.lance")
    cli("export", tmp_path / "t.lance", f"{root}/files", *flags(options))
    assert "in the way" in fail("export", tmp_path / "t.lance", f"{root}/files", *flags(options))

    def sync(source):
        result = lance_nd.sync(source, f"{root}/t.lance", storage_options=options)
        return result["added"], result["unchanged"]

    assert sync(f"{root}/files/b c/*.nc") == (2, 0)
    assert sync(f"{root}/files/a.nc") == (1, 0)
    assert sync(f"{root}/files/") == (1, 3)
    lance_nd.open(f"{root}/t.lance", options).export(tmp_path / "out")
    assert files_in(tmp_path / "out") == files_in(tmp_path / "in")
    assert "no NetCDF files" in fail("create", f"{root}/none", tmp_path / "x", *flags(options))


def test_sync_replaces_and_removes_the_rows_of_objects(s3, tmp_path):
    root, options = s3.fresh()
    files, folder = arrow_file_system(s3), root.removeprefix("s3://") + "/files"

    def upload(name, content):
        with files.open_output_stream(f"{folder}/{name}") as stream:
            stream.write(content)

    for number in range(4):
        upload(f"{number}.nc", write_file(tmp_path / "a.nc", number).read_bytes())
    lance_nd.sync(f"{root}/files", f"{root}/t", storage_options=options)
    upload("0.nc", write_file(tmp_path / "a.nc", 10, length=6).read_bytes())
    upload("1.nc", b"half written")
    files.delete_file(f"{folder}/2.nc")
    with pytest.warns(match=f"{root}/files/1.nc"):
        result = lance_nd.sync(f"{root}/files", f"{root}/t", storage_options=options)
    assert [result[key] for key in ("added", "changed", "deleted", "failed")] == [0, 1, 1, 1]
    assert lance_attribute(f"{root}/t", options, "id") == [1, 3, 10]


def test_objects_are_known_by_their_bytes(bucket, tmp_path):
    root, options = bucket.fresh()
    for number in range(4):
        write_file(tmp_path / f"in/{number}.nc", number)
    table, copier = tmp_path / "t.lance", tmp_path / "copier.lance"
    cli("create", tmp_path / "in", copier)
    cli("export", copier, f"{root}/files", *flags(options))
    cli("sync", tmp_path / "in", table)
    cli("purge", table, f"{ID} = 1", "--yes")
    shutil.rmtree(tmp_path / "in")
    assert news(sync(f"{root}/files", table, *flags(options))) == {"moved": 3, "withheld": 1}
    with Proxy(bucket.port) as proxy:
        spied = flags(bucket.at_port(proxy.port).options)
        assert cli("sync", f"{root}/files", table, *spied)["unchanged"] == 3
    assert proxy.requests
    assert not [request for request in proxy.requests if ".nc" in request.target]
    assert cli("append", f"{root}/files", table, *flags(options))["files_present"] == 3


def test_an_object_that_keeps_its_size_and_second_is_read_again(s3, tmp_path):
    root, options = s3.fresh()
    files, table = arrow_file_system(s3), tmp_path / "t.lance"
    for number in range(3):
        with files.open_output_stream(root.removeprefix("s3://") + "/a.nc") as stream:
            stream.write(write_file(tmp_path / "a.nc", number).read_bytes())
        lance_nd.sync(root, table, storage_options=options)
        assert our_ids(table) == [number]


def test_a_bad_temporary_folder_is_an_error(s3, tmp_path):
    root, options = s3.fresh()
    cli("create", write_file(tmp_path / "a.nc", 0), tmp_path / "t")
    cli("export", tmp_path / "t", f"{root}/files", *flags(options))
    bad = {"env": os.environ | {"TMPDIR": str(tmp_path / "none")}}
    assert "TMPDIR" in fail("export", tmp_path / "t", f"{root}/other", *flags(options), **bad)
    assert "TMPDIR" in fail("create", f"{root}/files", tmp_path / "u", *flags(options), **bad)


def test_four_writers_lose_no_commit_when_a_tenth_of_the_replies_is_dropped(bucket):
    direct = bucket.fresh()
    with lance_nd.create(direct.uri, storage_options=direct.options) as writer:
        writer.write(row(0))
    with Proxy(bucket.port, drop_rate=0.1, seed=1) as proxy:
        uri, options = direct.at_port(proxy.port)

        def append(first):
            for number in range(first, first + 5):
                with lance_nd.append(uri, storage_options=options) as writer:
                    writer.write(row(number))

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(append, range(1, 21, 5)))
    assert sorted(lance_attribute(*direct, "id")) == list(range(21))
    table = lance_nd.open(*direct)
    assert (table.version, table.verify(all_versions=True)["ok"]) == (21, True)


def test_a_commit_that_may_still_land_keeps_its_files(s3):
    direct = s3.fresh()
    with lance_nd.create(direct.uri, storage_options=direct.options) as writer:
        writer.write(row(0))
    delayed = []

    def hold_back(request, forward):
        if request.method != "PUT" or ".manifest" not in request.target:
            return forward(request)
        delayed.append(request)
        return None

    def deliver(request, forward):
        assert forward(delayed[0]).status == 200
        proxy.hook = None
        return forward(request)

    with Proxy(s3.port, hook=hold_back) as proxy:
        uri, options = direct.at_port(proxy.port)
        writer = lance_nd.append(uri, storage_options=options | {"client_max_retries": "1"})
        writer.write(row(1))
        with pytest.raises(lance_nd.CommitUnknownError):
            writer.finish()
        proxy.hook = deliver
        lance_nd.open(uri, options)
    assert lance_attribute(*direct, "id") == [0, 1]


@pytest.mark.parametrize("versions", [10, 1100])
def test_one_variable_of_one_row_takes_at_most_eight_requests(s3, versions):
    direct = s3.fresh()
    with lance_nd.create(direct.uri, stats=True, storage_options=direct.options) as writer:
        writer.write([row(number, 100_000) for number in range(12)])
    writer.table.delete(f"{ID} = 0")
    place_older_versions(direct, versions)
    with Proxy(s3.port) as proxy:
        table = lance_nd.open(*direct.at_port(proxy.port))
        found = table.read("v", filter=f"{ID} = 7")
        assert len(proxy.requests) <= 8
    np.testing.assert_array_equal(found, [row(7, 100_000)["v"]])
    assert table.version == versions


def test_the_steps_of_a_query_with_groups_share_their_requests(s3):
    direct = s3.fresh()
    _, expected = long_profiles(direct.uri, direct.options)
    with Proxy(s3.port) as proxy:
        table = lance_nd.open(*direct.at_port(proxy.port))
        found = table.query(*LONG_QUESTION, group_by="station").read_all()
        assert len(proxy.requests) <= 14
        # Without groups, each step fetches its own pages.
        proxy.requests.clear()
        table = lance_nd.open(*direct.at_port(proxy.port))
        table.query("station, temp", LONG_QUESTION[1]).read_all()
        assert len(proxy.requests) > 14
    assert found.to_pydict() == expected.to_pydict()


def arrow_file_system(s3):
    return fs.S3FileSystem(
        endpoint_override=s3.options["endpoint"],
        region=s3.options["region"],
        access_key=s3.options["access_key_id"],
        secret_key=s3.options["secret_access_key"],
        allow_delayed_open=True,
    )


def place_older_versions(bucket, count):
    """Committing each would take a minute. Only the latest is ever read, so others can be empty."""
    files = arrow_file_system(bucket)
    folder = bucket.uri.removeprefix("s3://") + "/_versions"
    names = [f"{folder}/{2**64 - 1 - version}.manifest" for version in range(3, count)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: files.open_output_stream(name).close(), names))
    assert lance_nd.open(*bucket, at=2).restore(2) is None


def test_no_secret_shows_anywhere(s3, tmp_path):
    uri, options = s3.fresh()
    secret = options["secret_access_key"]
    source = write_file(tmp_path / "a.nc", 0)
    log = ("-v", "--log-file", tmp_path / "log")
    wrong = options | {"secret_access_key": "wrong-" + secret}
    results = [
        run("create", source, uri, *flags(wrong), *log),
        run("create", source, uri, *flags(options), *log),
        run("info", uri, *flags(options), *log),
        run("info", uri, "--storage-option", secret),
    ]
    assert [result.returncode for result in results] == [1, 0, 0, 2]
    assert "refused the credentials" in results[0].stderr
    assert "does not exist" in fail("count", "s3://no-such-bucket/t", *flags(options))
    table = pickle.loads(pickle.dumps(lance_nd.open(uri, options)))
    cube = xr.open_dataset(uri, engine="lance_nd", storage_options=options, chunks={})
    shown = [table, table._location, table._repr_html_(), table.info(), cube, cube.encoding]
    texts = [*map(repr, shown), repr(cube["temp"].data.dask), (tmp_path / "log").read_text()]
    texts += [result.stdout + result.stderr for result in results]
    with Proxy(s3.port) as proxy:
        lance_nd.ingest(source, uri, "append", storage_options=s3.at_port(proxy.port).options)
        texts += [repr(request) for request in proxy.requests]
    assert not any(secret in text for text in texts)


def test_a_cluster_works_on_a_bucket(s3, client, tmp_path):
    root, options = s3.fresh()
    for number in range(8):
        write_file(tmp_path / f"in/{number}.nc", number)
    lance_nd.ingest(tmp_path / "in", f"{root}/first", storage_options=options, client=client)
    lance_nd.open(f"{root}/first", options).export(f"{root}/files", client=client)
    lance_nd.ingest(f"{root}/files", f"{root}/t", storage_options=options, client=client)
    table = lance_nd.open(f"{root}/t", options)
    assert table.compact(client=client)["fragments_added"] == 1
    table.cleanup_old_versions(datetime.timedelta(0))
    assert table.verify(client=client)["ok"]
    assert lance_attribute(f"{root}/t", options, "id") == list(range(8))
    cube = xr.open_dataset(table, engine="lance_nd", concat_dim="n", chunks={})
    np.testing.assert_array_equal(client.compute(cube["temp"].data).result(), table.read("temp"))

"""Objects that change, are locked away or are stored in unusual ways, as sources of a table."""

import base64
import gzip
import hashlib
import itertools
import re
from urllib.parse import parse_qsl, quote, unquote, urlsplit

import numpy as np
import pytest
import xarray as xr

import lance_nd
from cloud import servers
from cloud.driver import Store, StoreError, behind
from cloud.imitations import AWS_KEYS, as_json
from cloud.proxy import Proxy, Reply
from engine_sources import write_zarr
from tables import files_in, our_ids, write_file

pytestmark = pytest.mark.filterwarnings("ignore:(failed|skipped|no NetCDF file)")


def upload(bucket, name, path):
    with Store(*bucket) as store:
        store.upload(name, path)


def with_files(bucket, folder, numbers=range(3)):
    for number in numbers:
        upload(bucket, f"{number}.nc", write_file(folder / "a.nc", number))
    return bucket


def is_about(request, name):
    return unquote(urlsplit(request.target).path).endswith(name)


def failures(result):
    return {entry["file"].rsplit("/", 1)[1]: entry["reason"] for entry in result["files"]["failed"]}


def large_file(path, value):
    """Two ranges' worth."""
    dataset = xr.Dataset({"temp": ("x", np.full(2_200_000, value, "f4"), {"units": "K"})})
    dataset.to_netcdf(path, format="NETCDF3_CLASSIC")
    return path


@pytest.mark.parametrize("ranges_before", [0, 1])
@pytest.mark.parametrize("has_row", [False, True], ids=["ingest", "checksum"])
def test_an_object_that_is_replaced_while_being_read_fails(
    bucket, tmp_path, has_row, ranges_before
):
    source, table = with_files(bucket.fresh(), tmp_path, [0]), tmp_path / "t"
    if has_row:
        upload(source, "large.nc", large_file(tmp_path / "a.nc", 1))
        lance_nd.sync(source.uri, table, storage_options=source.options)
    upload(source, "large.nc", large_file(tmp_path / "a.nc", 2))
    ranges = []

    def replace(request, forward):
        if is_about(request, "large.nc"):
            if len(ranges) == ranges_before:
                upload(source, "large.nc", large_file(tmp_path / "a.nc", 3))
            ranges.append(request)
        return forward(request)

    def values():
        return [n for n in (1, 2, 3) if lance_nd.open(table).count_rows(f"nd_any(temp = {n})")]

    with Proxy(bucket.port, hook=replace) as proxy:
        options = source.at_port(proxy.port).options
        result = lance_nd.sync(source.uri, table, storage_options=options)
        assert "changed while being read" in failures(result)["large.nc"]
        assert values() == [1] * has_row
        assert lance_nd.sync(source.uri, table, storage_options=options)["failed"] == 0
    assert values() == [3]


@pytest.mark.parametrize("replies_have_etags", [True, False])
def test_ranges_agree_with_each_other_where_a_listing_has_no_etag(s3, tmp_path, replies_have_etags):
    source = s3.fresh()
    upload(source, "large.nc", large_file(tmp_path / "a.nc", 1))
    years = itertools.count(2001)

    def replace(request, forward):
        reply = forward(request)
        if is_about(request, "large.nc"):
            upload(source, "large.nc", large_file(tmp_path / "a.nc", 2))
            if not replies_have_etags:
                del reply.headers["etag"]
                reply.headers["last-modified"] = f"Mon, 01 Jan {next(years)} 00:00:00 GMT"
        else:
            reply.body = re.sub(b"<ETag>.*?</ETag>", b"", reply.body)
        return reply

    with Proxy(s3.port, hook=replace) as proxy, pytest.raises(ValueError, match="changed while"):
        lance_nd.ingest(source.uri, tmp_path / "t", storage_options=s3.at_port(proxy.port).options)


def test_a_gateway_may_list_other_etags_than_it_sends(s3, tmp_path):
    source = with_files(s3.fresh(), tmp_path)

    def respell(request, forward):
        reply = forward(request)
        reply.body = reply.body.replace(b"</ETag>", b"-1</ETag>")
        return reply

    with Proxy(s3.port, hook=respell) as proxy:
        lance_nd.ingest(source.uri, tmp_path / "t", storage_options=s3.at_port(proxy.port).options)
    assert our_ids(tmp_path / "t") == [0, 1, 2]


def test_a_new_storage_class_is_no_change(gcs, tmp_path):
    source = with_files(gcs.fresh(), tmp_path)
    first = lance_nd.sync(source.uri, tmp_path / "t", storage_options=source.options)

    replies = []

    def update(request, forward):
        assert ".nc" not in request.target
        reply = forward(request)
        reply.body = re.sub(rb'"updated":"\d+', b'"updated":"2100', reply.body)
        replies.append(reply.body)
        return reply

    with Proxy(gcs.port, hook=update) as proxy:
        options = source.at_port(proxy.port).options
        again = lance_nd.sync(source.uri, tmp_path / "t", storage_options=options)
    assert b"".join(replies).count(b'"updated":"2100') == 3
    assert (again["unchanged"], again["version"]) == (3, first["version"])


@pytest.mark.parametrize("known_by", ["timeCreated", "updated"])
def test_an_object_that_was_purged_by_either_time_stays_away(gcs, tmp_path, known_by):
    """Rows of release 0.1 have no checksum, and took their time from "updated"."""
    source, table = with_files(gcs.fresh(), tmp_path, [0]), tmp_path / "t"
    attrs = {"id": 0, "source_file": f"{source.uri}/0.nc", "source_mtime": 10**18}
    attrs["source_size"] = (tmp_path / "a.nc").stat().st_size
    with lance_nd.create(table) as writer:
        writer.write([xr.Dataset({"temp": ("x", [1.0])}, attrs=row) for row in (attrs, {"id": 1})])
    writer.table.purge("__global_attrs__.id = 0")

    def backdate(request, forward):
        reply = forward(request)
        time = f'"{known_by}":"2001-09-09T01:46:40.5Z"'.encode()
        reply.body = re.sub(f'"{known_by}":"[^"]*"'.encode(), time, reply.body)
        return reply

    with Proxy(gcs.port, hook=backdate) as proxy:
        result = lance_nd.sync(source.uri, table, source_options=gcs.at_port(proxy.port).options)
    assert (result["added"], result["withheld"]) == (0, 1)


def error(status, code):
    return Reply(status, f"<Error><Code>{code}</Code></Error>".encode())


def refusing(name, reply):
    return lambda request, forward: reply if is_about(request, name) else forward(request)


@pytest.mark.parametrize(
    ("server", "reply", "reason"),
    [
        ("s3", error(403, "InvalidObjectState"), "archived"),
        ("s3", error(403, "AccessDenied"), "AccessDenied"),
        ("s3", error(400, "KMS.DisabledException"), "KMS"),
        ("s3", error(404, "NoSuchKey"), "No such file"),
        ("gcs", Reply(403, b"No access to this object"), "No access"),
        ("azure", error(409, "BlobArchived"), "archived"),
        ("azure", error(403, "AuthorizationPermissionMismatch"), "PermissionMismatch"),
    ],
)
def test_an_object_that_is_refused_fails_alone(request, tmp_path, server, reply, reason):
    source, table = with_files(request.getfixturevalue(server).fresh(), tmp_path), tmp_path / "t"
    with Proxy(source.port, hook=refusing("/1.nc", reply)) as proxy:
        barred = {"storage_options": source.at_port(proxy.port).options}
        with pytest.raises(lance_nd.InvalidArgumentError, match=r"/1\.nc"):
            lance_nd.ingest(source.uri, table, **barred)
        assert lance_nd.ingest(source.uri, table, skip_errors=True, **barred)["files_written"] == 2
        assert lance_nd.sync(source.uri, table, storage_options=source.options)["added"] == 1
        # With its size it is read for its checksum, and with another to be written.
        for number, length in [(3, 5), (4, 9)]:
            upload(source, "1.nc", write_file(tmp_path / "a.nc", 10, length=length))
            with_files(source, tmp_path, [number])
            result = lance_nd.sync(source.uri, table, **barred)
            assert (result["added"], result["changed"], result["deleted"]) == (1, 0, 0)
            if reply.status != 404 or result["failed"]:
                assert reason in failures(result)["1.nc"]
    assert sorted(our_ids(table)) == [0, 1, 2, 3, 4]


def test_a_refused_object_fails_alone_on_a_cluster(s3, client, tmp_path):
    source = with_files(s3.fresh(), tmp_path)
    with Proxy(s3.port, hook=refusing("/1.nc", error(403, "InvalidObjectState"))) as proxy:
        rest = {"source_options": source.at_port(proxy.port).options, "client": client}
        result = lance_nd.sync(source.uri, tmp_path / "t", **rest)
        assert (result["added"], list(failures(result))) == (2, ["1.nc"])
        named = [f"{source.uri}/{number}.nc" for number in range(3)]
        (skipped,) = lance_nd.ingest(named, tmp_path / "u", skip_errors=True, **rest)["skipped"]
    assert "HTTP 403" in skipped["reason"]


def test_a_forbidden_source_fails_alone_and_keeps_its_rows(s3, tmp_path):
    named, closed, narrow = s3.fresh(), s3.fresh(), s3.fresh()
    for number, bucket in enumerate([named, closed, narrow]):
        with_files(bucket, tmp_path, [number])
    sources = [f"{named.uri}/0.nc", closed.uri, narrow.uri]
    lance_nd.sync(sources, tmp_path / "t", storage_options=s3.options)
    with_files(narrow, tmp_path, [3])
    closed_name = closed.uri.rsplit("/", 1)[1]

    def guard(request, forward):
        is_barred = request.method == "HEAD" or closed_name in request.target
        return error(403, "AccessDenied") if is_barred else forward(request)

    with Proxy(s3.port, hook=guard) as proxy:
        options = s3.at_port(proxy.port).options
        result = lance_nd.sync(sources, tmp_path / "t", storage_options=options)
    assert set(failures(result)) == {"0.nc", closed_name}
    assert sorted(our_ids(tmp_path / "t")) == [0, 1, 2, 3]


def test_a_sync_that_may_list_nothing_is_an_error(cloud, tmp_path):
    cloud.routes["/bucket/"] = error(403, "AccessDenied")
    options = {"endpoint": cloud.url, "allow_http": "true", "skip_signature": "true"}
    with pytest.raises(lance_nd.LanceNdError, match="AccessDenied"):
        lance_nd.sync("s3://bucket/in/", tmp_path / "t", storage_options=options)


@pytest.mark.parametrize(
    "reply", [error(400, "ExpiredToken"), error(403, "InvalidAccessKeyId"), error(503, "SlowDown")]
)
def test_a_failing_login_or_server_is_no_fault_of_an_object(s3, tmp_path, reply):
    source = with_files(s3.fresh(), tmp_path)
    with Proxy(s3.port, hook=refusing("/1.nc", reply)) as proxy:
        options = source.at_port(proxy.port).options | {"client_max_retries": "0"}
        with pytest.raises(lance_nd.LanceNdError, match=f"HTTP {reply.status}"):
            lance_nd.ingest(source.uri, tmp_path / "t", skip_errors=True, storage_options=options)
        # An object of its row's size is first read for its checksum.
        lance_nd.sync(source.uri, tmp_path / "t", storage_options=source.options)
        upload(source, "1.nc", write_file(tmp_path / "a.nc", 4))
        with pytest.raises(lance_nd.LanceNdError, match=f"HTTP {reply.status}"):
            lance_nd.sync(source.uri, tmp_path / "t", storage_options=options)


def test_forbidden_objects_do_not_each_renew_the_credentials(cloud):
    cloud.routes["/keys"] = lambda _: as_json(AWS_KEYS | {"Token": f"token{len(cloud.asked)}"})
    cloud.accepts = lambda request: False
    with cloud.store("s3", {"container_credentials_full_uri": f"{cloud.url}/keys"}) as store:
        for _ in range(5):
            with pytest.raises(StoreError, match="HTTP 403"):
                store.read("object")
    assert len(cloud.asked) == 2


def test_an_object_that_is_stored_as_gzip(gcs, tmp_path):
    source = gcs.fresh()
    name = quote(source.uri.split("/", 3)[3] + "/a.nc", safe="")
    target = f"/upload/storage/v1/b/{servers.BUCKET}/o?uploadType=media&contentEncoding=gzip"
    content = gzip.compress(write_file(tmp_path / "a.nc", 7).read_bytes())
    assert servers.answers(200, gcs.port, "POST", f"{target}&name={name}", content)()
    result = lance_nd.sync(source.uri, tmp_path / "t", storage_options=source.options)
    assert (result["failed"], our_ids(tmp_path / "t")) == (0, [7])


@pytest.mark.parametrize("server", ["s3", "azure"])
def test_other_clouds_send_such_an_object_as_it_is(request, tmp_path, server):
    source, packed = request.getfixturevalue(server).fresh(), tmp_path / "packed"
    packed.write_bytes(gzip.compress(write_file(tmp_path / "a.nc", 7).read_bytes()))
    upload(source, "a.nc", packed)

    def label(request, forward):
        reply = forward(request)
        if is_about(request, "a.nc"):
            reply.headers["content-encoding"] = "gzip"
        return reply

    with Proxy(source.port, hook=label) as proxy:
        lance_nd.ingest(
            source.uri, tmp_path / "t", source_options=source.at_port(proxy.port).options
        )
    assert our_ids(tmp_path / "t") == [7]


def test_a_table_and_its_sources_where_the_requester_pays(gcs, tmp_path):
    source, table = with_files(gcs.fresh(), tmp_path), gcs.fresh()

    def demand(request, forward):
        if dict(parse_qsl(urlsplit(request.target).query)).get("userProject") == "lab":
            return forward(request)
        message = "Bucket is a requester pays bucket but no user project provided."
        return Reply(400, as_json({"error": {"message": message}}).body)

    with Proxy(gcs.port, hook=demand) as proxy:
        options = gcs.at_port(proxy.port).options
        with pytest.raises(lance_nd.LanceNdError, match="set user_project"):
            lance_nd.sync(source.uri, tmp_path / "t", storage_options=options)
        options["user_project"] = "lab"
        assert lance_nd.sync(source.uri, table.uri, storage_options=options)["added"] == 3
        assert lance_nd.open(table.uri, options).count_rows() == 3


def test_a_bucket_with_object_lock_gets_the_checksums_that_it_demands(s3):
    def demand(request, forward):
        digest = base64.b64encode(hashlib.md5(request.body).digest()).decode()
        is_lacking = request.method == "PUT" and request.headers.get("content-md5") != digest
        return error(400, "InvalidRequest") if is_lacking else forward(request)

    with behind(s3, hook=demand) as (store, _):
        store.touch("lease")
        assert store.put("manifest", "x")
        store.fill("parts", 9 << 20)
        assert store.list("") == ["lease", "manifest", "parts"]


def test_zarr_stores_in_a_bucket_count_as_files(s3, tmp_path):
    source, table = s3.fresh(), tmp_path / "t"

    def put(name, number):
        local = write_zarr(tmp_path / "a.zarr", number)
        for path in files_in(local):
            upload(source, f"{name}/{path}", local / path)

    def sync():
        return lance_nd.sync(source.uri, table, engine="zarr", storage_options=source.options)

    put("a.zarr", 0)
    put("deep/plain", 1)
    upload(source, "other.nc", write_file(tmp_path / "a.nc", 9))
    result = sync()
    assert (result["added"], result["passed_over"], our_ids(table)) == (2, 1, [0, 1])
    put("deep/plain", 2)
    result = sync()
    assert (result["changed"], result["unchanged"], our_ids(table)) == (1, 1, [0, 2])
    # A copy on a disk has the checksum of the store in the bucket.
    lance_nd.open(table).delete("id = 2")
    assert lance_nd.sync(tmp_path / "a.zarr", table, engine="zarr")["withheld"] == 1

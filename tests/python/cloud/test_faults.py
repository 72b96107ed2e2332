"""Lost replies, throttling, and servers that break their promises."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from cloud import servers
from cloud.driver import Store, behind, failure
from cloud.proxy import Proxy, Reply

LARGE = 9 << 20  # Two parts.


def is_put_of(request, content):
    return request.is_conditional and content.encode() in request.body


def once(matches, fault):
    """A hook that has `fault` answer the first request that matches."""
    first = threading.Lock()

    def hook(request, forward):
        if matches(request) and first.acquire(blocking=False):
            return fault(request, forward)
        return forward(request)

    return hook


def lose_reply(request, forward):
    forward(request)


def answer(status, body=b"", **headers):
    return lambda *_: Reply(status, body, headers)


def with_condition_unsigned(bucket):
    if not bucket.uri.startswith("az:"):
        return bucket
    options = bucket.options | {"account_key": "", "sas_token": "?" + servers.azure_sas()}
    return servers.Bucket(bucket.uri, options)


@pytest.mark.parametrize("writes_first", [False, True])
def test_a_server_that_ignores_the_condition_is_refused(bucket, writes_first):
    with behind(with_condition_unsigned(bucket), strip_conditions=True) as (store, proxy):
        if writes_first:
            store.write("v/data", "kept")
        error = failure(store.put, "v/1", "manifest")
        assert error.kind == "InvalidArgument"
        assert "does not honour conditional writes" in str(error)
        proxy.requests.clear()
        assert failure(store.put, "v/2", "manifest").kind == "InvalidArgument"
        assert proxy.requests == []
        assert store.list("v") == (["data"] if writes_first else [])
        if writes_first:
            assert store.read("v/data") == "kept"


def test_a_put_whose_reply_was_lost_is_ours(bucket):
    with behind(bucket, hook=once(lambda r: is_put_of(r, "mine"), lose_reply)) as (store, proxy):
        assert store.put("v/1", "mine") is True
        assert proxy.dropped == 1
        assert store.put("v/1", "mine") is False


def test_a_put_that_a_gateway_repeats_is_ours(bucket):
    def repeat(request, forward):
        forward(request)
        return forward(request)

    with behind(bucket, hook=once(lambda r: is_put_of(r, "mine"), repeat)) as (store, _):
        assert store.put("v/1", "mine") is True


@pytest.mark.parametrize(("content", "ours"), [("mine", True), ("else", False)])
def test_without_metadata_the_content_tells(s3, content, ours):
    def land_bare(request, forward):
        request.body = content.encode()
        request.headers = {"host": request.headers["host"], "content-length": ""}
        assert forward(request).status == 200

    open_bucket = servers.Bucket(f"s3://{servers.OPEN_BUCKET}", s3.options)
    with behind(open_bucket, hook=once(lambda r: is_put_of(r, "mine"), land_bare)) as (store, _):
        assert store.put("v/1", "mine") is ours


def test_a_rival_that_wins_during_our_retry_is_not_taken_for_us(bucket):
    bucket = bucket.fresh()
    with Store(*bucket) as rival, Proxy(bucket.port) as proxy:
        proxy.hook = once(
            lambda r: is_put_of(r, "same"), lambda *_: rival.put("1", "same") and None
        )
        with Store(*bucket.at_port(proxy.port)) as store:
            assert store.put("1", "same") is False
        assert proxy.dropped == 1


@pytest.mark.parametrize("then", ["silence", "removal", "no reading"])
def test_a_put_of_unknown_outcome_is_an_error(bucket, then):
    bucket = bucket.fresh()
    tries = itertools.count()

    def hook(request, forward):
        if not is_put_of(request, "mine"):
            reads = request.method in ("GET", "HEAD")
            return Reply(403) if reads and then == "no reading" else forward(request)
        reply = forward(request)
        if next(tries) == 0 or then == "silence":
            return None
        if then == "removal":
            cleanup.remove("1")
        return reply

    with Store(*bucket) as cleanup, Proxy(bucket.port, hook=hook) as proxy:
        uri, options = bucket.at_port(proxy.port)
        with Store(uri, options | {"client_max_retries": "2"}) as store:
            assert failure(store.put, "1", "mine").kind == "CommitUnknown"


def test_racing_writers_agree_although_replies_are_lost(bucket):
    bucket = bucket.fresh()
    names = [f"v/{number}" for number in range(12)]
    with Proxy(bucket.port, drop_rate=0.15, error_rate=0.02, seed=1) as proxy:

        def race(writer):
            with Store(*bucket.at_port(proxy.port)) as store:
                return [(name, writer) for name in names if store.put(name, writer)]

        with ThreadPoolExecutor(4) as pool:
            wins = sorted(itertools.chain(*pool.map(race, "abcd")))
    assert proxy.dropped > 5
    with Store(*bucket) as store:
        assert wins == [(f"v/{name}", store.read(f"v/{name}")) for name in store.list("v")]
    assert len(wins) == len(names)


def test_a_conflict_between_conditional_puts_is_retried(s3):
    conflict = answer(409, b"<Error><Code>ConditionalRequestConflict</Code></Error>")
    with behind(s3, hook=once(lambda r: is_put_of(r, "mine"), conflict)) as (store, _):
        assert store.put("1", "mine") is True
        assert store.read("1") == "mine"


def test_throttling_is_waited_out(bucket):
    with behind(bucket, hook=once(bool, answer(429, **{"retry-after": "1"}))) as (store, proxy):
        start = time.monotonic()
        assert store.list("") == []
        assert time.monotonic() - start >= 1
        assert len(proxy.requests) == 2


def test_retries_end(s3):
    with behind(s3, {"client_max_retries": "2"}, error_rate=1) as (store, proxy):
        assert "still busy" in str(failure(store.list, ""))
        assert len(proxy.requests) == 3
        proxy.error_rate, proxy.hook = 0, answer(503, **{"retry-after": "100000"})
        assert "still busy" in str(failure(store.list, ""))
        assert len(proxy.requests) == 4


def completes_upload(request):
    posts_list = request.method == "POST" and "uploadId" in request.target
    sends_last = not request.headers.get("content-range", "*").endswith("*")
    return posts_list or sends_last or "comp=blocklist" in request.target


def test_an_upload_whose_last_reply_was_lost_is_complete(bucket):
    with behind(bucket, hook=once(completes_upload, lose_reply)) as (store, proxy):
        store.fill("a", LARGE)
        assert proxy.dropped == 1
        assert store.check("a", LARGE, 0, LARGE)


@pytest.mark.parametrize("body", [b" \n<Error><Code>InternalError</Code></Error>", b"  "])
def test_an_error_behind_status_200_is_retried(s3, body):
    with behind(s3, hook=once(completes_upload, answer(200, body))) as (store, _):
        store.fill("a", LARGE)
        assert store.size("a") == LARGE


def test_a_failed_upload_is_aborted(s3):
    def hook(request, forward):
        return Reply(400) if "partNumber=2" in request.target else forward(request)

    with behind(s3, hook=hook) as (store, proxy):
        assert "HTTP 400" in str(failure(store.fill, "a", LARGE))
        assert any(r.method == "DELETE" and "uploadId" in r.target for r in proxy.requests)
        assert store.list("") == []


def test_google_gets_the_bytes_again_that_it_did_not_keep(gcs):
    def keep_start(request, forward):
        request.body = request.body[: 1 << 20]
        request.headers["content-range"] = f"bytes 0-{(1 << 20) - 1}/*"
        return forward(request)

    with behind(gcs, hook=once(lambda r: "content-range" in r.headers, keep_start)) as (store, _):
        store.fill("a", LARGE)
        assert store.check("a", LARGE, 0, LARGE)


@pytest.mark.parametrize("batches_work", [True, False])
def test_what_a_batch_leaves_is_removed_singly(s3, batches_work):
    def fail_batch(request, _):
        keys = request.body.removeprefix(b"<Delete><Quiet>true</Quiet>").removesuffix(b"</Delete>")
        errors = b"<DeleteResult>%s</DeleteResult>" % keys.replace(b"Object>", b"Error>")
        return Reply(200, errors) if batches_work else Reply(501)

    with behind(s3, hook=once(lambda r: "?delete" in r.target, fail_batch)) as (store, _):
        for name in "abc":
            store.touch(name)
        store.remove("a", "b")
        assert store.list("") == ["c"]


def test_a_server_that_ignores_ranges_is_read_correctly(s3):
    def hook(request, forward):
        request.headers.pop("range", None)
        return forward(request)

    with behind(s3, hook=hook) as (store, _):
        store.fill("a", 1000)
        store.write("b", "0123456789")
        assert store.check("a", 1000, 300, 400)
        assert store.tail("b", 3) == "789"


def test_a_page_that_is_no_listing_is_not_an_empty_one(bucket):
    with behind(bucket, hook=answer(200, b"<html>Sign in</html>")) as (store, _):
        assert "malformed" in str(failure(store.list, ""))


def test_an_empty_page_does_not_end_a_listing(azure):
    def list_page(request, _):
        if "marker=" not in request.target:
            return Reply(
                200, b"<EnumerationResults><NextMarker>m</NextMarker></EnumerationResults>"
            )
        blobs = b'<Blobs><BlobPrefix><Name Encoded="true">a%2Bb/</Name></BlobPrefix></Blobs>'
        return Reply(200, b"<EnumerationResults>%s</EnumerationResults>" % blobs)

    with Proxy(hook=list_page) as proxy, Store(*azure.at_port(proxy.port)) as store:
        assert store.first("", 1) == ["a+b"]


def test_s3_is_asked_again_in_the_region_that_it_names(s3):
    moved = answer(301, **{"x-amz-bucket-region": "eu-north-1"})
    with behind(s3, hook=once(bool, moved)) as (store, proxy):
        assert store.list("") == []
        regions = [request.headers["authorization"].split("/")[2] for request in proxy.requests]
        assert regions == ["us-east-1", "eu-north-1"]

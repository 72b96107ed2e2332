"""How many requests and connections each call takes."""

import threading

from cloud.driver import behind

MIB = 1 << 20


def requests_of(proxy, call, *arguments):
    proxy.requests.clear()
    return call(*arguments), len(proxy.requests)


def test_small_calls_are_one_request_on_one_connection(bucket):
    with behind(bucket) as (store, proxy):
        for name in ["d/a", "d/b", "d/e/f/g"]:
            assert requests_of(proxy, store.write, name, "0123456789") == (None, 1)
        assert requests_of(proxy, store.read, "d/a") == ("0123456789", 1)
        assert requests_of(proxy, store.tail, "d/a", 4) == ("6789", 1)
        assert requests_of(proxy, store.size, "d/missing") == (None, 1)
        assert requests_of(proxy, store.touch, "lease") == (None, 1)
        assert requests_of(proxy, store.count_tree, "d") == (3, 1)
        names, count = requests_of(proxy, store.first, "d", 1)
        assert (names[0], count) == ("a", 1)
        # The first also tests the server.
        assert requests_of(proxy, store.put, "v/1", "x") == (True, 2)
        assert requests_of(proxy, store.put, "v/2", "x") == (True, 1)
        assert proxy.connections == 1


def test_the_tail_of_a_long_file(bucket):
    with behind(bucket) as (store, proxy):
        store.write("a", "x" * 300_000 + "end")
        expected = 2 if bucket.uri.startswith("az:") else 1
        assert requests_of(proxy, store.tail, "a", 4) == ("xend", expected)


def meeting(count, matches):
    """A hook under which the requests that match succeed only if `count` are under way at once."""
    barrier = threading.Barrier(count, timeout=20)

    def hook(request, forward):
        if matches(request):
            barrier.wait()
        return forward(request)

    return hook


def test_ranges_are_joined_split_and_overlapped(s3):
    size = 20 * MIB
    with behind(s3, {"client_max_retries": "0"}) as (store, proxy):
        proxy.hook = meeting(3, lambda request: "partNumber" in request.target)
        assert requests_of(proxy, store.fill, "a", size) == (None, 5)
        proxy.hook = None
        close = [bound for at in range(0, MIB, 10_000) for bound in (at, at + 100)]
        assert requests_of(proxy, store.check, "a", size, *close) == (True, 1)
        proxy.hook = meeting(20, bool)
        apart = [bound for at in range(0, size, MIB) for bound in (at, at + 100)]
        assert requests_of(proxy, store.check, "a", size, *apart) == (True, 20)
        proxy.hook = meeting(3, bool)
        assert requests_of(proxy, store.check, "a", size, 1, size) == (True, 3)


def test_s3_removes_a_thousand_at_once(s3):
    with behind(s3) as (store, proxy):
        assert requests_of(proxy, store.remove, *range(1001)) == (None, 2)


def test_a_forked_child_has_connections_of_its_own(s3):
    with behind(s3) as (store, proxy):
        store.fill("a", MIB)
        ranges = [0, 10, MIB - 10, MIB]
        assert store.check("a", MIB, *ranges)
        before = proxy.connections
        assert store.in_child("check", "a", MIB, *ranges)
        assert proxy.connections > before
        assert store.check("a", MIB, *ranges)

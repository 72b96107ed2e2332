"""An HTTP proxy on 127.0.0.1 that adds delay, errors and lost replies. It needs no pytest.

with Proxy(bucket.port, delay=0.03) as proxy:
    uri, storage_options = bucket.at_port(proxy.port)
    ...
    print(len(proxy.requests))
"""

import contextlib
import io
import random
import re
import socket
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

CONDITIONS = ("if-none-match", "x-goog-if-generation-match")


@dataclass
class Request:
    method: str
    target: str
    headers: dict[str, str]  # By lower-case names.
    body: bytes = b""

    @property
    def is_conditional(self) -> bool:
        return "ifGenerationMatch=" in self.target or any(c in self.headers for c in CONDITIONS)


@dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


# Gets a request and a function that passes one on. Returns the reply, or None to hang up.
Hook = Callable[[Request, Callable[[Request], Reply]], Reply | None]


def read_head(stream: io.BufferedReader) -> tuple[list[str], dict[str, str]]:
    first = stream.readline().decode("latin-1").split()
    if not first:
        raise ConnectionResetError
    headers = {}
    while line := stream.readline().decode("latin-1").strip():
        name, _, value = line.partition(":")
        headers[name.lower()] = value.strip()
    return first, headers


def read_body(stream: io.BufferedReader, headers: dict[str, str]) -> bytes:
    if headers.pop("transfer-encoding", None) is None:
        size = int(headers.get("content-length", 0))
        body = stream.read(size)
        if len(body) < size:
            raise ConnectionResetError
        return body
    chunks = []
    while size := int(stream.readline().strip() or b"0", 16):
        chunks.append(stream.read(size))
        stream.readline()
    stream.readline()
    headers["content-length"] = str(sum(map(len, chunks)))
    return b"".join(chunks)


def send(peer: socket.socket, first: str, headers: dict[str, str], body: bytes) -> None:
    lines = [first, *(f"{name}: {value}" for name, value in headers.items()), "", ""]
    peer.sendall("\r\n".join(lines).encode("latin-1"), socket.MSG_MORE if body else 0)
    if body:
        peer.sendall(body)


class Upstream:
    """One client's connection to the server."""

    def __init__(self, port: int) -> None:
        self.port = port
        self.peer: socket.socket | None = None
        self.last_use = 0.0

    def forward(self, request: Request) -> Reply:
        # Servers hang up on idle connections, which must not look like a lost reply.
        if self.peer is None or time.monotonic() - self.last_use > 2:
            self.close()
            self.peer = socket.create_connection(("127.0.0.1", self.port))
            self.peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.stream = self.peer.makefile("rb")
        request.headers.pop("expect", None)
        if "content-length" in request.headers:
            request.headers["content-length"] = str(len(request.body))
        send(
            self.peer, f"{request.method} {request.target} HTTP/1.1", request.headers, request.body
        )
        first, headers = read_head(self.stream)
        body = b"" if request.method == "HEAD" else read_body(self.stream, headers)
        self.last_use = time.monotonic()
        if headers.pop("connection", "").lower() == "close":
            self.close()
        return Reply(int(first[1]), body, headers)

    def close(self) -> None:
        if self.peer is not None:
            self.stream.close()
            self.peer.close()
            self.peer = None


class Proxy:
    """A thread for each connection. The attributes may be changed while it runs.

    Args:
        upstream_port: The server's port. Without one, the hook must answer everything.
        delay: Seconds added to each request.
        error_rate: The share of requests that get "503 SlowDown" and never reach the server.
        drop_rate: The share of requests that reach the server, and whose reply is lost.
        strip_conditions: Makes the server look like one that ignores put-if-absent. On Azure this
            needs a shared access signature, since Shared Key signs the condition.
        seed: Fixes the sequence of faults, which go to requests in the order of their arrival.
        hook: Takes the place of passing a request on.
    """

    def __init__(
        self,
        upstream_port: int = 0,
        *,
        delay: float = 0.0,
        error_rate: float = 0.0,
        drop_rate: float = 0.0,
        strip_conditions: bool = False,
        seed: int = 0,
        hook: Hook | None = None,
    ) -> None:
        self.delay = delay
        self.error_rate = error_rate
        self.drop_rate = drop_rate
        self.strip_conditions = strip_conditions
        self.hook = hook
        self.requests: list[Request] = []  # Without their bodies.
        self.connections = 0
        self.dropped = 0
        self.bytes_down = 0
        self._upstream_port = upstream_port
        self._random = random.Random(seed)
        self._lock = threading.Lock()
        self._clients: set[socket.socket] = set()
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=512)
        self.port: int = self._listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self._acceptor = threading.Thread(target=self._accept, daemon=True)

    def __enter__(self) -> "Proxy":
        self._acceptor.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._acceptor.join()
        self._listener.close()
        for client in list(self._clients):
            with contextlib.suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self.connections += 1
                self._clients.add(client)
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        upstream = Upstream(self._upstream_port)
        with client, client.makefile("rb") as stream, contextlib.suppress(OSError):
            while True:
                first, headers = read_head(stream)
                request = Request(first[0], first[1], headers, read_body(stream, headers))
                reply = self._answer(request, upstream)
                if reply is None:
                    break
                is_head = request.method == "HEAD"
                length = str(len(reply.body))
                length = reply.headers.get("content-length", length) if is_head else length
                headers = reply.headers | {"content-length": length}
                send(client, f"HTTP/1.1 {reply.status} -", headers, b"" if is_head else reply.body)
        upstream.close()
        self._clients.discard(client)

    def _answer(self, request: Request, upstream: Upstream) -> Reply | None:
        with self._lock:
            self.requests.append(Request(request.method, request.target, dict(request.headers)))
            luck = self._random.random()
        time.sleep(self.delay)
        if luck < self.error_rate:
            return Reply(503, b"<Error><Code>SlowDown</Code></Error>")
        if self.strip_conditions:
            request.target = re.sub(r"ifGenerationMatch=\d+&?", "", request.target)
            for name in CONDITIONS:
                request.headers.pop(name, None)
        reply = self.hook(request, upstream.forward) if self.hook else upstream.forward(request)
        with self._lock:
            if reply is None or luck < self.error_rate + self.drop_rate:
                self.dropped += 1
                return None
            self.bytes_down += len(reply.body)
        return reply

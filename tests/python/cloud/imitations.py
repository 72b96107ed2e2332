"""Stand-ins on 127.0.0.1 for the services and programs that hand out credentials."""

import json
from collections.abc import Callable
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from cloud import servers
from cloud.driver import Store
from cloud.proxy import Proxy, Reply, Request

Options = dict[str, object]

AWS_KEYS = {"AccessKeyId": servers.S3_KEY_ID, "SecretAccessKey": servers.S3_SECRET}


def as_json(value: object) -> Reply:
    return Reply(200, json.dumps(value).encode())


def form_of(request: Request) -> dict[str, str]:
    return dict(parse_qsl(request.body.decode() or urlsplit(request.target).query))


def program(folder: Path, name: str, output: object) -> Path:
    """It prints `output`, as JSON unless that is text, and notes its arguments and variables."""
    path = folder / name
    text = output if isinstance(output, str) else json.dumps(output)
    path.write_text(
        f"#!/bin/sh\necho \"$@\" > '{path}.arguments'\nexport -p > '{path}.variables'\n"
        f"echo '{text}'\n"
    )
    path.chmod(0o755)
    return path


class Cloud:
    """Stands for the bucket's endpoint and for the services that hand out credentials."""

    def __init__(self, proxy: Proxy) -> None:
        self.url = proxy.url
        self.host = proxy.url.removeprefix("http://")
        self.requests = proxy.requests
        self.routes: dict[str, Reply | Callable[[Request], Reply]] = {}
        self.asked: list[Request] = []
        self.accepts: Callable[[Request], bool] = lambda request: True
        proxy.hook = self.answer

    def answer(self, request: Request, _: object) -> Reply:
        path = urlsplit(request.target).path
        if path.endswith("/object"):
            proof = [
                request.headers.get(name) for name in ("authorization", "x-amz-security-token")
            ]
            body = " ".join(filter(None, proof)).encode()
            return Reply(200 if self.accepts(request) else 403, body)
        self.asked.append(request)
        route = self.routes.get(path, Reply(404))
        return route(request) if callable(route) else route

    def store(self, scheme: str, options: Options | None = None, **variables: object) -> Store:
        """Reading "object" gives the headers by which the store proved who it is."""
        base = {"endpoint": self.url, "allow_http": "true"}
        return Store(f"{scheme}://bucket", base | (options or {}), **variables)

    def proof(self, scheme: str, options: Options | None = None, **variables: object) -> str:
        with self.store(scheme, options, **variables) as store:
            return store.read("object")


def sts(request: Request) -> Reply:
    action = form_of(request)["Action"]
    keys = "".join(f"<{name}>{value}</{name}>" for name, value in AWS_KEYS.items())
    result = f"<{action}Result><Credentials>{keys}</Credentials></{action}Result>"
    return Reply(200, f"<{action}Response>{result}</{action}Response>".encode())


TOKEN = as_json({"access_token": "granted", "expires_in": 3600})

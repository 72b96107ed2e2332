"""Starts a server for each cloud on 127.0.0.1, with empty buckets. It needs no pytest.

with servers.s3() as (uri, storage_options):
    lance.write_dataset(table, f"{uri}/name", storage_options=storage_options)
"""

import base64
import contextlib
import hmac
import http.client
import json
import os
import socket
import subprocess
import tempfile
import time
import urllib.parse
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from cloud import installs

BUCKET = "tables"
OPEN_BUCKET = "open"  # Anybody may read it, and on S3 write it.
BUCKETS = (BUCKET, OPEN_BUCKET)

S3_KEY_ID = "TESTKEYID"
S3_SECRET = "test/secret+for/the/s3/server"
AZURE_ACCOUNT = "testaccount"
AZURE_KEY = base64.b64encode(b"test key for the azure server").decode()


class Bucket(NamedTuple):
    """A URI without a final "/", and the storage options for it, which pylance takes too."""

    uri: str
    options: dict[str, str]

    @property
    def port(self) -> int:
        return int(self.options["endpoint"].split(":")[2].split("/")[0])

    def at_port(self, port: int) -> "Bucket":
        """The same bucket behind a proxy."""
        old, new = f"127.0.0.1:{self.port}", f"127.0.0.1:{port}"
        return Bucket(self.uri, {key: text.replace(old, new) for key, text in self.options.items()})

    def fresh(self) -> "Bucket":
        """A prefix below this one that nobody has used."""
        return Bucket(f"{self.uri}/{uuid.uuid4().hex}", self.options)


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in held]


def answers(
    status: int,
    port: int,
    method: str,
    target: str,
    body: str = "",
    headers: dict[str, str] | None = None,
) -> Callable[[], bool]:
    """A step that sends this request, and succeeds if the reply has this status."""

    def step() -> bool:
        server = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
        with contextlib.closing(server), contextlib.suppress(OSError, http.client.HTTPException):
            server.request(method, target, body, headers or {})
            return server.getresponse().status == status
        return False

    return step


@contextlib.contextmanager
def running(
    command: list[str], folder: str, *steps: Callable[[], bool], **variables: str
) -> Iterator[None]:
    """Runs a server, and repeats each step until it succeeds."""
    log = Path(folder, "log")
    # The caller's proxies and cloud settings are not for the server.
    environment = {"PATH": os.environ["PATH"], "HOME": folder, "TMPDIR": folder, **variables}
    with log.open("w") as output:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    try:
        deadline = time.monotonic() + 120
        for step in steps:
            while not step():
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()[-3000:]}")
                time.sleep(0.1)
        yield
    finally:
        process.kill()
        process.wait()


@contextlib.contextmanager
def s3() -> Iterator[Bucket]:
    """SeaweedFS, which checks signatures."""
    program = installs.seaweedfs()
    services = ["master", "volume", "filer", "s3"]
    names = [f"{service}.port{kind}" for service in services for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    actions = ["Read", "Write", "List"]
    identities = [
        # Not an administrator, for whom a write would create a missing bucket.
        {
            "name": "tester",
            "credentials": [{"accessKey": S3_KEY_ID, "secretKey": S3_SECRET}],
            "actions": actions,
        },
        {"name": "anonymous", "actions": [f"{action}:{OPEN_BUCKET}" for action in actions]},
    ]
    with (
        tempfile.TemporaryDirectory(prefix="seaweedfs-") as folder,
        contextlib.ExitStack() as stack,
    ):
        Path(folder, "s3.json").write_text(json.dumps({"identities": identities}))
        command = [
            *[*program, "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"],
            *[f"-{name}={port}" for name, port in ports.items()],
            *["-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=4096"],
            *["-volume.max=100", "-volume.minFreeSpace=0"],
            *["-s3", "-s3.config=s3.json", "-s3.ip.bind=127.0.0.1", "-s3.port.iceberg=0"],
            *[f"-{service}.localSocket={folder}/{service}.sock" for service in ("filer", "s3")],
        ]
        master, filer, port = (ports[f"{name}.port"] for name in ("master", "filer", "s3"))
        steps = [
            *[answers(201, filer, "POST", f"/buckets/{name}/") for name in BUCKETS],
            # Its first volumes take 15 s to come, which no caller should take for latency.
            *[answers(200, master, "GET", f"/dir/assign?collection={name}") for name in BUCKETS],
            answers(200, port, "GET", f"/{OPEN_BUCKET}?list-type=2"),
        ]
        for service in services:
            # SeaweedFS puts these there whatever it is told.
            left = Path(f"/tmp/seaweedfs-{service}-grpc-{ports[f'{service}.port.grpc']}.sock")
            stack.callback(left.unlink, missing_ok=True)
        with running(command, folder, *steps):
            options = {
                "endpoint": f"http://127.0.0.1:{port}",
                "allow_http": "true",
                "region": "us-east-1",
                "access_key_id": S3_KEY_ID,
                "secret_access_key": S3_SECRET,
            }
            yield Bucket(f"s3://{BUCKET}", options)


@contextlib.contextmanager
def gcs() -> Iterator[Bucket]:
    """fake-gcs-server, which honours generation preconditions and checks no credentials.

    pylance can read from it but not write to it, since it takes no uploads through the XML API.
    """
    program = installs.fake_gcs_server()
    (port,) = free_ports(1)
    url = f"http://127.0.0.1:{port}"
    command = [
        *[*program, "-scheme=http", "-host=127.0.0.1", f"-port={port}", "-backend=memory"],
        *[f"-external-url={url}", "-public-host=127.0.0.1", "-log-level=error"],
    ]

    def create(name: str) -> Callable[[], bool]:
        return answers(200, port, "POST", "/storage/v1/b", json.dumps({"name": name}))

    with (
        tempfile.TemporaryDirectory(prefix="fake-gcs-") as folder,
        running(command, folder, create(BUCKET), create(OPEN_BUCKET)),
    ):
        key = {"gcs_base_url": url, "disable_oauth": True}
        key |= dict.fromkeys(["client_email", "private_key", "private_key_id"], "")
        options = {"endpoint": url, "allow_http": "true", "service_account_key": json.dumps(key)}
        yield Bucket(f"gs://{BUCKET}", options)


def azure_sas(permissions: str = "rwdlc") -> str:
    """A shared access signature for the whole account."""
    fields = {"sp": permissions, "ss": "b", "srt": "sco", "st": "", "se": "2100-01-01T00:00:00Z"}
    fields |= {"sip": "", "spr": "", "sv": "2019-12-12"}
    statement = "\n".join([AZURE_ACCOUNT, *fields.values(), ""])
    signature = hmac.digest(base64.b64decode(AZURE_KEY), statement.encode(), "sha256")
    fields["sig"] = base64.b64encode(signature).decode()
    return urllib.parse.urlencode({name: value for name, value in fields.items() if value})


@contextlib.contextmanager
def azure() -> Iterator[Bucket]:
    """Azurite, which checks Shared Key and shared access signatures."""
    program = installs.azurite()
    (port,) = free_ports(1)
    command = [
        *[*program, "--blobHost", "127.0.0.1", "--blobPort", str(port), "--silent"],
        *["--disableTelemetry", "--inMemoryPersistence", "--skipApiVersionCheck"],
    ]

    def create(name: str, headers: dict[str, str]) -> Callable[[], bool]:
        target = f"/{AZURE_ACCOUNT}/{name}?restype=container&{azure_sas()}"
        return answers(201, port, "PUT", target, headers=headers)

    with (
        tempfile.TemporaryDirectory(prefix="azurite-") as folder,
        running(
            command,
            folder,
            create(BUCKET, {}),
            create(OPEN_BUCKET, {"x-ms-blob-public-access": "container"}),
            AZURITE_ACCOUNTS=f"{AZURE_ACCOUNT}:{AZURE_KEY}",
        ),
    ):
        options = {
            "endpoint": f"http://127.0.0.1:{port}/{AZURE_ACCOUNT}",
            "allow_http": "true",
            "account_name": AZURE_ACCOUNT,
            "account_key": AZURE_KEY,
        }
        yield Bucket(f"az://{BUCKET}", options)

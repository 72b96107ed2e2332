"""Each fixture of a bucket gives `(uri, storage_options)`; see `servers.Bucket`."""

import contextlib
import os
import socket

import pytest

from cloud import installs, servers
from cloud.imitations import Cloud
from cloud.proxy import Proxy

CLOUD_VARIABLES = ("AWS_", "AZURE_", "AZURITE_", "GOOGLE_", "GCE_", "CLOUDSDK_", "IDENTITY_")
OTHER_VARIABLES = {"STORAGE_EMULATOR_HOST", "IMDS_ENDPOINT", "MSI_SECRET"}


@pytest.fixture(scope="session")
def dead_port():
    """A port of ours that refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture(autouse=True)
def no_real_cloud(monkeypatch, tmp_path, dead_port):
    """Hides the user's credentials, and leads every search for more to 127.0.0.1."""
    for name in list(os.environ):
        is_proxy = name.lower().endswith("_proxy")
        if name.startswith(CLOUD_VARIABLES) or name in OTHER_VARIABLES or is_proxy:
            monkeypatch.delenv(name)
    nowhere = f"127.0.0.1:{dead_port}"
    for name, value in {
        "AWS_CONFIG_FILE": tmp_path / "aws-config",
        "AWS_SHARED_CREDENTIALS_FILE": tmp_path / "aws-credentials",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_EC2_METADATA_SERVICE_ENDPOINT": f"http://{nowhere}",
        "AWS_ENDPOINT_URL_STS": f"http://{nowhere}",
        "AZURE_AUTHORITY_HOST": f"http://{nowhere}",
        "AZURE_CONFIG_DIR": tmp_path / "azure",
        "AZURE_MSI_ENDPOINT": f"http://{nowhere}",
        "CLOUDSDK_CONFIG": tmp_path,
        "GCE_METADATA_HOST": nowhere,
        "GCE_METADATA_IP": nowhere,
    }.items():
        monkeypatch.setenv(name, str(value))


@pytest.fixture
def cloud():
    with Proxy() as proxy:
        yield Cloud(proxy)


@pytest.fixture
def other_cloud():
    with Proxy() as proxy:
        yield Cloud(proxy)


def serve(server):
    with contextlib.ExitStack() as stack:
        try:
            started = stack.enter_context(server())
        except installs.MissingTool as error:
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))
        yield started


@pytest.fixture(scope="session")
def s3():
    yield from serve(servers.s3)


@pytest.fixture(scope="session")
def gcs():
    yield from serve(servers.gcs)


@pytest.fixture(scope="session")
def azure():
    yield from serve(servers.azure)


@pytest.fixture(scope="session", params=["s3", "gcs", "azure"])
def bucket(request):
    """Each cloud in turn. `bucket.fresh()` is a prefix for one test."""
    return request.getfixturevalue(request.param)

"""Each cloud's credential chain, against imitations of its services on 127.0.0.1."""

import base64
import itertools
import json
import subprocess
import time
from datetime import datetime, timedelta, timezone
from urllib.parse import parse_qsl, urlsplit

import pytest

from cloud import servers
from cloud.driver import Store, failure
from cloud.proxy import Proxy, Reply

AWS_KEYS = {"AccessKeyId": servers.S3_KEY_ID, "SecretAccessKey": servers.S3_SECRET}


def as_json(value):
    return Reply(200, json.dumps(value).encode())


def form_of(request):
    return dict(parse_qsl(request.body.decode() or urlsplit(request.target).query))


def program(folder, name, output):
    path = folder / name
    path.write_text(f"#!/bin/sh\necho \"$@\" > '{path}.arguments'\necho '{json.dumps(output)}'\n")
    path.chmod(0o755)
    return path


class Cloud:
    """Stands for the bucket's endpoint and for the services that hand out credentials."""

    def __init__(self, proxy):
        self.url = proxy.url
        self.host = proxy.url.removeprefix("http://")
        self.routes = {}
        self.asked = []
        self.accepts = lambda request: True
        proxy.hook = self.answer

    def answer(self, request, _):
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

    def store(self, scheme, options=None, **variables):
        """Reading "object" gives the headers by which the store proved who it is."""
        base = {"endpoint": self.url, "allow_http": "true"}
        return Store(f"{scheme}://bucket", base | (options or {}), **variables)

    def proof(self, scheme, options=None, **variables):
        with self.store(scheme, options, **variables) as store:
            return store.read("object")


@pytest.fixture
def cloud():
    with Proxy() as proxy:
        yield Cloud(proxy)


@pytest.fixture
def s3_accepts(s3):
    """Whether SeaweedFS takes the keys that the chain finds."""

    def accepts(**variables):
        options = {key: s3.options[key] for key in ("endpoint", "allow_http")}
        with Store(s3.fresh().uri, options, **variables) as store:
            return store.list("") == []

    return accepts


def sts(request):
    action = form_of(request)["Action"]
    keys = "".join(f"<{name}>{value}</{name}>" for name, value in AWS_KEYS.items())
    result = f"<{action}Result><Credentials>{keys}</Credentials></{action}Result>"
    return Reply(200, f"<{action}Response>{result}</{action}Response>".encode())


def test_aws_keys_in_the_environment(s3_accepts):
    assert s3_accepts(AWS_ACCESS_KEY_ID=servers.S3_KEY_ID, AWS_SECRET_ACCESS_KEY=servers.S3_SECRET)


def test_aws_profiles(s3_accepts, cloud, tmp_path):
    (tmp_path / "aws-credentials").write_text(
        f"[default]\naws_access_key_id={servers.S3_KEY_ID}\n"
        f"# A comment\naws_secret_access_key = {servers.S3_SECRET}\r\n"
        "[other]\naws_access_key_id=OTHER\naws_secret_access_key=other\n"
    )
    (tmp_path / "aws-config").write_text(
        f"[profile process]\ncredential_process = {program(tmp_path, 'vault', AWS_KEYS)} a b\n"
        "[profile role]\nrole_arn = arn:role\nsource_profile = other\nexternal_id = 7\n"
        "region = eu-west-3\ns3 =\n  region = nested\n"
        "[profile sso]\nsso_session = work\n"
        "[profile circle]\nrole_arn = arn:role\nsource_profile = circle\n"
    )
    assert s3_accepts()
    assert s3_accepts(AWS_PROFILE="process")

    program(tmp_path, "aws", AWS_KEYS)
    assert s3_accepts(AWS_PROFILE="sso", PATH=tmp_path)
    assert "export-credentials --profile=sso" in (tmp_path / "aws.arguments").read_text()

    cloud.routes["/"] = sts
    assert s3_accepts(AWS_PROFILE="role", AWS_ENDPOINT_URL_STS=cloud.url)
    (request,) = cloud.asked
    assert form_of(request).items() >= {"RoleArn": "arn:role", "ExternalId": "7"}.items()
    assert "Credential=OTHER/" in request.headers["authorization"]
    assert "/eu-west-3/sts/" in request.headers["authorization"]

    assert "circle" in str(failure(lambda: s3_accepts(AWS_PROFILE="circle")))
    assert "no profile is named typo" in str(failure(lambda: s3_accepts(AWS_PROFILE="typo")))


def test_aws_web_identity(s3_accepts, cloud, tmp_path):
    (tmp_path / "token").write_text("pod+token\n")
    cloud.routes["/"] = sts
    assert s3_accepts(
        AWS_WEB_IDENTITY_TOKEN_FILE=tmp_path / "token",
        AWS_ROLE_ARN="arn:role",
        AWS_ENDPOINT_URL_STS=cloud.url,
    )
    assert form_of(cloud.asked[0])["WebIdentityToken"] == "pod+token"


def test_aws_instance_metadata(s3_accepts, cloud):
    roles = "/latest/meta-data/iam/security-credentials/"
    cloud.routes = {
        "/latest/api/token": Reply(200, b"session"),
        roles: Reply(200, b"worker\n"),
        roles + "worker": as_json(AWS_KEYS),
    }
    variables = {"AWS_EC2_METADATA_SERVICE_ENDPOINT": cloud.url}
    assert "turned off" in str(failure(lambda: s3_accepts(**variables)))
    assert cloud.asked == []
    assert s3_accepts(AWS_EC2_METADATA_DISABLED="false", **variables)
    assert [request.method for request in cloud.asked] == ["PUT", "GET", "GET"]
    assert cloud.asked[2].headers["x-aws-ec2-metadata-token"] == "session"


def container_agent(cloud, seconds):
    """Hands out the session tokens 0, 1, 2 and so on, and returns the variables that lead to it."""
    serial = itertools.count()

    def keys(request):
        assert request.headers["authorization"] == "pod"
        expires = datetime.now(timezone(timedelta(hours=-5))) + timedelta(seconds=seconds)
        return as_json(AWS_KEYS | {"Token": f"t{next(serial)}", "Expiration": expires.isoformat()})

    cloud.routes["/keys"] = keys
    return {
        "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{cloud.url}/keys",
        "AWS_CONTAINER_AUTHORIZATION_TOKEN": "pod",
    }


def test_credentials_are_kept_until_they_are_refused(cloud):
    with cloud.store("s3", **container_agent(cloud, 3600)) as store:
        assert [store.read("object").split()[-1] for _ in range(2)] == ["t0", "t0"]
        cloud.accepts = lambda request: request.headers["x-amz-security-token"] != "t0"
        assert store.read("object").endswith(" t1")
        cloud.accepts = lambda request: False
        assert "refused the credentials" in str(failure(store.read, "object"))
    assert len(cloud.asked) == 3


def test_an_expired_token_is_renewed_after_a_head_request(cloud):
    def head(request):
        if request.headers["x-amz-security-token"] == "t0":
            return Reply(400, headers={"x-amz-request-id": "1"})
        return Reply(200, b"abc", {"last-modified": "Sun, 06 Nov 1994 08:49:37 GMT"})

    cloud.routes["/bucket/a"] = head
    with cloud.store("s3", **container_agent(cloud, 3600)) as store:
        assert store.size("a") == 3


def test_credentials_are_renewed_when_they_expire(cloud):
    with cloud.store("s3", **container_agent(cloud, 0.4)) as store:
        assert store.read("object").endswith(" t0")
        time.sleep(0.3)
        assert store.read("object").endswith(" t1")


@pytest.mark.parametrize("scheme", ["s3", "gs", "az"])
def test_no_credentials_anywhere(cloud, scheme, tmp_path):
    with cloud.store(scheme, PATH=tmp_path) as store:
        message = str(failure(store.read, "object"))
    assert "no credentials" in message
    assert "skip_signature=true" in message
    assert cloud.proof(scheme, {"skip_signature": "true"}) == ""


TOKEN = as_json({"access_token": "granted", "expires_in": 3600})


def test_google_service_account(cloud, tmp_path):
    key = tmp_path / "key.pem"
    subprocess.run(["openssl", "genrsa", "-out", key, "2048"], check=True, capture_output=True)
    account = {"client_email": "a@example.org", "private_key": key.read_text()}
    (tmp_path / "account").write_text(json.dumps(account | {"token_uri": f"{cloud.url}/token"}))
    cloud.routes["/token"] = TOKEN
    assert (
        cloud.proof("gs", GOOGLE_APPLICATION_CREDENTIALS=tmp_path / "account") == "Bearer granted"
    )

    statement, signature = form_of(cloud.asked[0])["assertion"].rsplit(".", 1)
    (tmp_path / "signature").write_bytes(base64.urlsafe_b64decode(signature + "=="))
    verify = ["openssl", "dgst", "-sha256", "-prverify", key, "-signature", tmp_path / "signature"]
    subprocess.run(verify, input=statement.encode(), check=True, capture_output=True)
    claims = json.loads(base64.urlsafe_b64decode(statement.split(".")[1] + "=="))
    assert (claims["iss"], claims["aud"]) == ("a@example.org", f"{cloud.url}/token")


def test_google_user(cloud, tmp_path):
    user = {
        "type": "authorized_user",
        "refresh_token": "lasting",
        "token_uri": f"{cloud.url}/token",
    }
    (tmp_path / "application_default_credentials.json").write_text(json.dumps(user))
    cloud.routes["/token"] = TOKEN
    assert cloud.proof("gs") == "Bearer granted"
    assert form_of(cloud.asked[0])["refresh_token"] == "lasting"

    cloud.routes["/token"] = Reply(400, b'{"error": "invalid_grant", "detail": "lasting"}')
    message = str(failure(cloud.proof, "gs"))
    assert "invalid_grant" in message
    assert "lasting" not in message


def test_google_external_account(cloud, tmp_path):
    (tmp_path / "token").write_text('{"id": "outside"}')
    format_ = {"type": "json", "subject_token_field_name": "id"}
    account = {
        "type": "external_account",
        "token_url": f"{cloud.url}/token",
        "service_account_impersonation_url": f"{cloud.url}/act",
        "credential_source": {"file": str(tmp_path / "token"), "format": format_},
    }
    cloud.routes = {"/token": TOKEN, "/act": as_json({"accessToken": "acting"})}
    assert cloud.proof("gs", {"service_account_key": json.dumps(account)}) == "Bearer acting"
    assert form_of(cloud.asked[0])["subject_token"] == "outside"
    assert cloud.asked[1].headers["authorization"] == "Bearer granted"


def test_google_metadata_server(cloud):
    cloud.routes["/computeMetadata/v1/instance/service-accounts/default/token"] = TOKEN
    assert cloud.proof("gs", GCE_METADATA_HOST=cloud.host) == "Bearer granted"
    assert cloud.asked[0].headers["metadata-flavor"] == "Google"


def test_azure_service_principals(cloud, tmp_path):
    (tmp_path / "token").write_text("pod")
    cloud.routes["/tenant/oauth2/v2.0/token"] = TOKEN
    who = {"AZURE_TENANT_ID": "tenant", "AZURE_CLIENT_ID": "app", "AZURE_AUTHORITY_HOST": cloud.url}
    assert cloud.proof("az", AZURE_CLIENT_SECRET="word", **who) == "Bearer granted"
    assert (
        cloud.proof("az", AZURE_FEDERATED_TOKEN_FILE=tmp_path / "token", **who) == "Bearer granted"
    )
    first, second = map(form_of, cloud.asked)
    assert (first["client_id"], first["client_secret"]) == ("app", "word")
    assert second["client_assertion"] == "pod"
    assert second["scope"] == "https://storage.azure.com/.default"


def test_azure_managed_identity_and_command_line(cloud, tmp_path):
    program(tmp_path, "az", {"accessToken": "logged-in", "expires_on": int(time.time()) + 3600})
    variables = {"IDENTITY_ENDPOINT": f"{cloud.url}/identity", "PATH": tmp_path}
    assert cloud.proof("az", **variables) == "Bearer logged-in"
    cloud.routes["/identity"] = TOKEN
    assert cloud.proof("az", {"client_id": "app"}, **variables) == "Bearer granted"
    assert form_of(cloud.asked[-1])["client_id"] == "app"
    assert cloud.proof("az", {"use_azure_cli": "true"}, **variables) == "Bearer logged-in"


def test_azure_connection_string_and_emulator(azure):
    account = f"AccountName={servers.AZURE_ACCOUNT};AccountKey={servers.AZURE_KEY}"
    text = f"{account};BlobEndpoint={azure.options['endpoint']};"
    uri = azure.fresh().uri
    with Store(uri, {"allow_http": "true"}, AZURE_STORAGE_CONNECTION_STRING=text) as store:
        store.touch("a")
    options = {key: azure.options[key] for key in ("account_name", "account_key")}
    url = f"http://127.0.0.1:{azure.port}"
    with Store(uri, options | {"use_emulator": "true"}, AZURITE_BLOB_STORAGE_URL=url) as store:
        assert store.list("") == ["a"]

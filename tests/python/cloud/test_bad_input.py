"""Each mistake is named, and no secret is shown."""

import base64
import contextlib
import socket
import ssl
import subprocess
import threading

import pytest

from cloud import servers
from cloud.driver import Store, behind, failure
from cloud.proxy import Proxy, Reply

SECRET = base64.b64encode(b"nobody may see this").decode()
CALLS = [
    ("list", ""),
    ("read", "a"),
    ("size", "a"),
    ("check", "a", 9, 0, 9),
    ("write", "a", "x"),
    ("put", "a", "x"),
    ("remove", "a"),
    ("remove", "a", "b"),
]


def messages(uri, options, calls=CALLS):
    """Each call is the first of its store."""
    for command, *arguments in calls:
        with Store(uri, options) as store:
            error = failure(getattr(store, command), *arguments)
        assert error.kind != "NotFound"
        assert SECRET.rstrip("=") not in str(error)
        yield str(error)


def test_a_missing_bucket_is_named(bucket):
    for message in messages(bucket.uri.replace(servers.BUCKET, "absent"), bucket.options):
        assert "the bucket absent does not exist" in message


@pytest.mark.parametrize(
    ("cloud", "wrong"),
    [
        ("s3", {"secret_access_key": SECRET}),
        ("s3", {"access_key_id": "UNKNOWN"}),
        ("azure", {"account_key": SECRET}),
        ("azure", {"account_key": "", "sas_token": f"{servers.azure_sas()}&sig={SECRET}"}),
    ],
)
def test_wrong_credentials_are_named(request, cloud, wrong):
    uri, options = request.getfixturevalue(cloud)
    for message in messages(uri, options | wrong):
        assert "refused the credentials" in message


def test_a_server_that_quotes_a_secret_is_not_repeated(bucket):
    def quote(request, _):
        text = (
            f"{request.headers.get('authorization')} {request.headers.get('x-amz-security-token')}"
        )
        if bucket.uri.startswith("gs:"):
            return Reply(401, b'{"error": {"message": "bad \\u001b %s"}}' % text.encode())
        return Reply(403, b"<Error><Message>bad %s</Message></Error>" % text.encode())

    with Proxy(hook=quote) as proxy:
        uri, options = bucket.at_port(proxy.port)
        key = "session_token" if uri.startswith("s3:") else "bearer_token"
        (message,) = messages(uri, options | {key: SECRET}, CALLS[:1])
    assert "refused the credentials" in message
    assert "***" in message
    assert message.isprintable()


@pytest.mark.parametrize("cloud", ["s3", "azure"])
def test_anonymous_reading(request, cloud):
    private = request.getfixturevalue(cloud).fresh()
    public = private.uri.replace(servers.BUCKET, servers.OPEN_BUCKET)
    with Store(public, private.options) as store:
        store.write("a", "for all")
    anonymous = private.options | {"skip_signature": "true"}
    with Store(public, anonymous) as store:
        assert (store.list(""), store.read("a")) == (["a"], "for all")
    (message,) = messages(private.uri, anonymous, CALLS[:1])
    assert "wants credentials" in message


def test_a_dead_endpoint_is_named(bucket, dead_port):
    uri, options = bucket.at_port(dead_port)
    for message in messages(uri, options | {"client_max_retries": "0"}):
        assert f"the endpoint 127.0.0.1:{dead_port} does not answer (Connection refused)" in message


def test_an_endpoint_that_never_answered_is_given_up_early(s3):
    with behind(s3, hook=lambda *_: None) as (store, proxy):
        assert "does not answer" in str(failure(store.list, ""))
        assert 1 < len(proxy.requests) < 10


def test_a_silent_endpoint_is_named(s3):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        uri, options = s3.at_port(silent.getsockname()[1])
        options |= {"timeout": "200ms", "client_max_retries": "0"}
        (message,) = messages(uri, options, CALLS[:1])
    assert "does not answer (silent for 0.2 s)" in message


@pytest.mark.parametrize(
    ("scheme", "options", "expected"),
    [
        ("s3", {"endpont": "x"}, "no storage option 'endpont'; did you mean 'endpoint'"),
        ("s3", {"aws-secret-acess-key": SECRET}, "did you mean 'aws_secret_access_key'"),
        ("s3", {"secret": SECRET}, "did you mean 'secret_access_key'"),
        ("gs", {"service_acount": "x"}, "did you mean 'service_account'"),
        ("az", {"acount_key": SECRET}, "did you mean 'account_key'"),
        ("s3", {"allow_http": "maybe"}, "allow_http must be true or false"),
        ("s3", {"timeout": "5 apples"}, "timeout must be a time"),
        ("s3", {"timeout": "0s"}, "must be above 0"),
        ("s3", {"client_max_retries": "-1"}, "must be a whole number"),
        ("s3", {"allow_http": "false"}, "set allow_http=true"),
        ("s3", {"endpoint": f"http://id:{SECRET}@127.0.0.1"}, "no blank, password or query"),
        ("az", {"endpoint": f"http://127.0.0.1/?sig={SECRET}"}, "no blank, password or query"),
        ("s3", {"endpoint": "127.0.0.1"}, "must start with https://"),
        ("s3", {"region": "a/b"}, "region must be a name"),
        ("s3", {"aws_sse_customer_key_base64": SECRET}, "is not supported"),
        ("s3", {"access_key_id": "ID"}, "must both be set"),
        ("s3", {"access_key_id": "I\nD", "secret_access_key": SECRET}, "line break"),
        ("gs", {"service_account_key": SECRET}, "not a key in JSON"),
        ("gs", {"service_account": f'{{"private_key": "{SECRET}"}}'}, "cannot read a file of"),
        ("az", {"account_key": SECRET}, "set the storage option account_name"),
        ("az", {"account_name": "a", "account_key": SECRET + "!"}, "account_key: not in base64"),
    ],
)
def test_bad_options(scheme, options, expected, dead_port):
    base = {"endpoint": f"http://127.0.0.1:{dead_port}", "allow_http": "true"}
    (message,) = messages(f"{scheme}://bucket/table", base | options, CALLS[:1])
    assert expected in message


def test_options_of_lance_and_the_environment(s3):
    routine = {
        "AWS_Secret_Access_Key": servers.S3_SECRET,
        "aws_access_key_id": servers.S3_KEY_ID,
        "aws_conditional_put": "etag",
        "aws_s3_express": "false",
        "aws_unsigned_payload": "true",
        "aws_checksum_algorithm": "sha256",
        "download_retry_count": "3",
        "timeout": "1m 30s",
        "azure_storage_account_name": "another-cloud",
        "base_1.region": "another-bucket",
        "our_own_key": "x",
    }
    variables = {"AWS_ENDPOINT_URL": s3.options["endpoint"], "AWS_ALLOW_HTTP": "1"}
    # This token is of another identity than the options' keys.
    with Store(s3.fresh().uri, routine, AWS_SESSION_TOKEN="stale", **variables) as store:
        store.write("a", "x")
        assert store.read("a") == "x"


def test_certificates_are_checked(tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    arguments = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*command.split(), *arguments], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)

    def serve(listener):
        for _ in range(6):
            with (
                contextlib.suppress(OSError),
                context.wrap_socket(listener.accept()[0], server_side=True) as client,
            ):
                client.recv(65536)
                client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, args=[listener], daemon=True).start()
        options = {"endpoint": f"https://127.0.0.1:{listener.getsockname()[1]}", "anon": "true"}
        (message,) = messages("s3://bucket", options, [("read", "a")])
        assert "certificate" in message
        with Store("s3://bucket", options, ALLOW_INVALID_CERTIFICATES="true") as store:
            assert "certificate" in str(failure(store.read, "a"))
        for trust, variables in [
            ({}, {"SSL_CERT_FILE": certificate}),
            ({"ca_bundle": certificate}, {}),
            ({"proxy_ca_certificate": certificate.read_text()}, {}),
            ({"allow_invalid_certificates": "true"}, {}),
        ]:
            with Store("s3://bucket", options | trust, **variables) as store:
                assert store.read("a") == "hi"

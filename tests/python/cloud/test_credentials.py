"""Each cloud's credential chain, against imitations of its services on 127.0.0.1."""

import base64
import itertools
import json
import subprocess
import time
from datetime import datetime, timedelta, timezone

import pytest

from cloud import servers
from cloud.driver import Store, failure
from cloud.imitations import AWS_KEYS, TOKEN, as_json, form_of, program, sts
from cloud.proxy import Reply


@pytest.fixture
def s3_accepts(s3):
    """Whether SeaweedFS takes the keys that the chain finds."""

    def accepts(**variables):
        options = {key: s3.options[key] for key in ("endpoint", "allow_http")}
        with Store(s3.fresh().uri, options, **variables) as store:
            return store.list("") == []

    return accepts


def test_aws_keys_in_the_environment(s3_accepts):
    assert s3_accepts(AWS_ACCESS_KEY_ID=servers.S3_KEY_ID, AWS_SECRET_ACCESS_KEY=servers.S3_SECRET)


def test_aws_profiles(s3_accepts, tmp_path):
    (tmp_path / "aws-credentials").write_text(
        f"[default]\naws_access_key_id={servers.S3_KEY_ID}\n"
        f"# A comment\nAWS_Secret_Access_Key : {servers.S3_SECRET}\r\n"
        "[profile misplaced]\naws_access_key_id=OTHER\naws_secret_access_key=other\n"
        "[half]\naws_access_key_id=OTHER\n"
    )
    vault = program(tmp_path, "vault", AWS_KEYS)
    (tmp_path / "aws-config").write_text(
        "[default]\naws_session_token = of-other-keys\n"
        f'[profile  "my process"]\n  credential_process = {vault} a b\n'
        "[misplaced]\naws_access_key_id=OTHER\naws_secret_access_key=other\n"
    )
    assert s3_accepts()
    assert s3_accepts(AWS_PROFILE="my process")
    assert s3_accepts(AWS_SHARED_CREDENTIALS_FILE="~/aws-credentials", HOME=tmp_path)
    assert "must both be set" in str(failure(lambda: s3_accepts(AWS_PROFILE="half")))
    assert "no profile is named" in str(failure(lambda: s3_accepts(AWS_PROFILE="misplaced")))


@pytest.mark.parametrize(
    "login",
    [
        "sso_session = work",
        "role_arn = arn:role\nsource_profile = other\nmfa_serial = arn:device",
        "role_arn = arn:role\ncredential_source = Ec2InstanceMetadata",
        "aws_access_key_id = A\naws_secret_access_key = b\ncredential_process = vault",
    ],
)
def test_other_profiles_are_left_to_aws(cloud, tmp_path, login):
    config = tmp_path / "elsewhere"
    config.write_text(f"[profile lab]\n{login}\n")
    options = {"profile": "lab", "config_file": config}
    message = str(failure(lambda: cloud.proof("s3", options, PATH=tmp_path)))
    assert "the profile lab: it needs 'aws configure export-credentials'" in message
    program(tmp_path, "aws", AWS_KEYS)
    assert servers.S3_KEY_ID in cloud.proof("s3", options, PATH=tmp_path)
    assert "export-credentials --profile=lab" in (tmp_path / "aws.arguments").read_text()
    assert str(config) in (tmp_path / "aws.variables").read_text()


def test_the_order_of_aws_identities(cloud, tmp_path):
    def keys(name):
        return f"aws_access_key_id={name}\naws_secret_access_key=secret\n"

    def who(options=None, **variables):
        return cloud.proof("s3", options, **variables).split("Credential=")[1].split("/")[0]

    (tmp_path / "aws-credentials").write_text(f"[default]\n{keys('DEFAULT')}[lab]\n{keys('LAB')}")
    (tmp_path / "aws-config").write_text(
        "[profile bare]\nregion=eu-west-3\n[profile role]\nrole_arn=arn:role\nsource_profile=lab\n"
        f"[profile pod]\nrole_arn=arn:own\nweb_identity_token_file={tmp_path}/token\n"
    )
    (tmp_path / "token").write_text("pod")
    program(tmp_path, "aws", AWS_KEYS | {"AccessKeyId": "ROLE"})
    cloud.routes["/"] = sts
    pod = {"AWS_WEB_IDENTITY_TOKEN_FILE": tmp_path / "token", "AWS_ROLE_ARN": "arn:pod"}
    pod["AWS_ENDPOINT_URL_STS"] = cloud.url
    ambient = {"AWS_ACCESS_KEY_ID": "AMBIENT", "AWS_SECRET_ACCESS_KEY": "secret"}
    given = {"access_key_id": "GIVEN", "secret_access_key": "secret"}

    assert who(**pod) == servers.S3_KEY_ID
    assert who(AWS_PROFILE="role", PATH=tmp_path, **pod) == "ROLE"
    assert who(AWS_PROFILE="lab", **pod, **ambient) == "AMBIENT"
    assert who({"profile": "lab"}, **pod, **ambient) == "LAB"
    assert who(given, AWS_PROFILE="lab", **ambient) == "GIVEN"
    assert who({"provider_scheme": " IRSA "}, **pod, **ambient) == servers.S3_KEY_ID
    for options, role in [
        ({"role_arn": "arn:given"}, "arn:given"),
        ({"profile": "pod"}, "arn:own"),
    ]:
        assert who(options, **pod, **ambient) == servers.S3_KEY_ID
        assert form_of(cloud.asked[-1])["RoleArn"] == role
    assert cloud.proof("s3", {"profile": "bare"}, **container_agent(cloud, 60)).endswith(" t0")
    assert "role_arn needs" in str(failure(who, given | {"role_arn": "arn:role"}))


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


@pytest.mark.parametrize(
    "kind", ["external_account", "impersonated_service_account", "external_account_authorized_user"]
)
def test_other_google_keys_are_left_to_gcloud(cloud, tmp_path, kind):
    key = tmp_path / "key.json"
    key.write_text(json.dumps({"type": kind}))
    variables = {"PATH": tmp_path, "CLOUDSDK_AUTH_IMPERSONATE_SERVICE_ACCOUNT": "somebody-else"}

    def proof(**options):
        return cloud.proof("gs", options, **variables)

    assert "needs 'gcloud auth" in str(failure(lambda: proof(service_account=key)))
    program(tmp_path, "gcloud", "printed")
    assert proof(service_account=key) == "Bearer printed"
    seen = (tmp_path / "gcloud.variables").read_text()
    assert (str(key) in seen, "somebody-else" in seen) == (True, False)
    assert "name the file" in str(failure(lambda: proof(service_account_key=key.read_text())))


def test_a_google_key_of_another_universe_is_refused(cloud):
    key = {"type": "authorized_user", "universe_domain": "example.org", "token_uri": cloud.url}
    message = str(failure(cloud.proof, "gs", {"service_account_key": json.dumps(key)}))
    assert "universe_domain" in message
    assert cloud.requests == []


def test_google_is_told_who_pays(cloud, tmp_path):
    def payer(options=None, **variables):
        cloud.proof("gs", options, **variables)
        request = cloud.requests[-1]
        assert form_of(request).get("userProject") == request.headers.get("x-goog-user-project")
        return request.headers.get("x-goog-user-project")

    user = {"type": "authorized_user", "token_uri": f"{cloud.url}/token", "quota_project_id": "key"}
    (tmp_path / "application_default_credentials.json").write_text(json.dumps(user))
    cloud.routes["/token"] = TOKEN
    assert payer() == "key"
    assert payer(GOOGLE_CLOUD_QUOTA_PROJECT="ambient") == "ambient"
    assert payer({"user_project": "given"}, GOOGLE_CLOUD_QUOTA_PROJECT="ambient") == "given"
    assert payer({"bearer_token": "of-somebody-else"}) is None
    cloud.routes["/storage/v1/b/bucket/o/a"] = Reply(400, b"Bucket is a requester pays bucket")
    with cloud.store("gs", {"bearer_token": "token"}) as store:
        assert "set user_project" in str(failure(store.read, "a"))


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
    ambient = variables | {"AZURE_STORAGE_TOKEN": "ambient"}
    chosen = {"use_azure_cli": "true", "tenant_id": "lab"}
    assert cloud.proof("az", chosen, **ambient) == "Bearer logged-in"
    assert "--tenant=lab" in (tmp_path / "az.arguments").read_text()
    assert cloud.proof("az", {"object_id": "7"}, **ambient) == "Bearer granted"
    assert cloud.proof("az", {"credential_type": "Azure_CLI"}, **ambient) == "Bearer logged-in"


@pytest.mark.parametrize("named", ["client_id", "object_id", "msi_resource_id"])
def test_az_does_not_stand_in_for_a_named_identity(cloud, tmp_path, named):
    program(tmp_path, "az", {"accessToken": "logged-in"})
    variables = {"IDENTITY_ENDPOINT": f"{cloud.url}/identity", "PATH": tmp_path}
    assert "managed identity" in str(failure(lambda: cloud.proof("az", {named: "x"}, **variables)))
    assert not (tmp_path / "az.arguments").exists()


def test_app_service_has_its_own_words_and_secret(cloud, other_cloud):
    cloud.routes["/identity"] = other_cloud.routes["/identity"] = TOKEN
    host = {"IDENTITY_ENDPOINT": f"{cloud.url}/identity", "IDENTITY_HEADER": "proof"}
    options = {"msi_resource_id": "/subscriptions/one"}
    assert cloud.proof("az", options, MSI_SECRET="proof", **host) == "Bearer granted"
    cloud.proof("az", options | {"msi_endpoint": f"{other_cloud.url}/identity"}, **host)
    (own,), (other,) = cloud.asked, other_cloud.asked
    assert form_of(own)["mi_res_id"] == form_of(other)["msi_res_id"] == "/subscriptions/one"
    assert own.headers["x-identity-header"] == "proof"
    assert "x-identity-header" not in other.headers


@pytest.mark.parametrize(
    "variable",
    [
        "AZURE_CLIENT_CERTIFICATE_PATH",
        "AZURE_USERNAME",
        "AZURE_TOKEN_CREDENTIALS",
        "AZURE_POD_IDENTITY_AUTHORITY_HOST",
        "IDENTITY_SERVER_THUMBPRINT",
        "IMDS_ENDPOINT",
        "MSI_SECRET",
    ],
)
def test_other_azure_logins_are_refused_by_name(cloud, tmp_path, variable):
    program(tmp_path, "az", {"accessToken": "logged-in"})
    cloud.routes["/identity"] = TOKEN
    variables = {"IDENTITY_ENDPOINT": f"{cloud.url}/identity", "PATH": tmp_path, variable: "x"}
    assert variable in str(failure(lambda: cloud.proof("az", **variables)))
    assert cloud.requests == []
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

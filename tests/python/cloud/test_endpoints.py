"""Each request goes to the server that was meant, and each secret only to its own."""

import re

import pytest

import lance_nd
from cloud import servers
from cloud.driver import Store, failure
from cloud.imitations import form_of, sts
from cloud.proxy import Proxy
from programs import cli, fail
from tables import our_ids, write_file

KEYS = {"access_key_id": "ID", "secret_access_key": "secret", "allow_http": "true"}


def flags(name, options):
    return [f"--{name}-option={key}={value}" for key, value in options.items()]


def put_files(bucket, folder, count=3):
    for number in range(count):
        write_file(folder / f"in/{number}.nc", number)
    lance_nd.ingest(folder / "in", folder / "copier")
    cli("export", folder / "copier", bucket.uri, *flags("storage", bucket.options))


@pytest.fixture
def reached(cloud, other_cloud, tmp_path, dead_port):
    """Which of two servers a store asks, with this AWS config."""

    def reach(config, options=None, **variables):
        (tmp_path / "aws-config").write_text(config.format(one=cloud.url, two=other_cloud.url))
        variables["https_proxy"] = f"http://127.0.0.1:{dead_port}"
        cloud.requests.clear()
        other_cloud.requests.clear()
        with Store("s3://bucket", KEYS | (options or {}), **variables) as store:
            store.read("object")
        return {(1, 0): "one", (0, 1): "two"}[len(cloud.requests), len(other_cloud.requests)]

    return reach


def test_a_profile_gives_its_endpoint_beside_keys(reached, other_cloud):
    config = "[default]\nendpoint_url={one}\n[profile lab]\nendpoint_url={two}\nregion=eu-west-3\n"
    assert reached(config) == "one"
    assert reached(config, AWS_PROFILE="lab") == "two"
    assert "/eu-west-3/s3/" in other_cloud.requests[0].headers["authorization"]
    assert reached(config, AWS_ENDPOINT_URL=other_cloud.url) == "two"
    assert reached(config, {"endpoint": other_cloud.url}, AWS_PROFILE="typo") == "two"
    assert "no profile is named typo" in str(failure(lambda: reached(config, AWS_PROFILE="typo")))


def test_a_services_section_comes_before_the_profiles_endpoint(reached):
    profile = "[default]\nservices = mine\ns3 =\n  endpoint_url = {two}\nendpoint_url = {one}\n"
    section = "[services mine]\nsqs =\n  endpoint_url = {one}\ns3 =\n  endpoint_url = {two}\n"
    assert reached(profile + section) == "two"
    assert reached(profile + "[services mine]\nsqs =\n  endpoint_url = {two}\n") == "one"
    assert "services section mine" in str(failure(reached, profile))


def test_a_config_that_is_too_large_is_not_passed_over(reached):
    assert "larger than 4 MiB" in str(failure(reached, "[default]\n" + "#" * (4 << 20)))


def test_endpoints_that_aws_would_not_use(dead_port, tmp_path):
    """With FIPS asked for, a store without an endpoint is refused before any request."""
    (tmp_path / "aws-config").write_text("[default]\nuse_fips_endpoint = True\n")
    ignored = {"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "true"}
    url = f"http://127.0.0.1:{dead_port}"
    options = KEYS | {"proxy_url": url, "client_max_retries": "0"}
    with Store("s3://bucket", options, AWS_ENDPOINT_URL=url, **ignored) as store:
        assert "use_fips_endpoint" in str(failure(store.read, "object"))
    with Store("s3://bucket", options | {"endpoint": url}, **ignored) as store:
        assert f"127.0.0.1:{dead_port} does not answer" in str(failure(store.read, "object"))


@pytest.mark.parametrize("where", ["variable", "profile", "services"])
def test_a_web_identity_goes_to_the_configured_server(cloud, dead_port, tmp_path, where):
    configs = {
        "profile": f"[default]\nendpoint_url={cloud.url}\n",
        "services": f"[default]\nservices=a\n[services a]\nsts=\n endpoint_url={cloud.url}\n",
    }
    (tmp_path / "aws-config").write_text(configs.get(where, ""))
    (tmp_path / "token").write_text("pod")
    cloud.routes["/"] = sts
    proof = cloud.proof(
        "s3",
        {"web_identity_token_file": tmp_path / "token", "role_arn": "arn:role"},
        AWS_ENDPOINT_URL_STS="",
        AWS_ENDPOINT_URL=cloud.url if where == "variable" else "",
        https_proxy=f"http://127.0.0.1:{dead_port}",
    )
    assert servers.S3_KEY_ID in proof
    assert form_of(cloud.asked[0])["WebIdentityToken"] == "pod"


def test_a_containers_token_goes_only_to_its_agent(cloud):
    # The list of agents lacks this address, which leads to our own server.
    uri = cloud.url.replace("127.0.0.1", "[::ffff:127.0.0.1]")
    options = {"container_credentials_full_uri": uri, "container_authorization_token": "pod"}
    assert "must use https" in str(failure(cloud.proof, "s3", options))
    assert cloud.requests == []


def test_variables_without_a_clouds_prefix_mean_nothing(cloud, other_cloud):
    bare = {"TIMEOUT": "never", "CONNECT_TIMEOUT": "0", "USER_AGENT": "other"}
    bare |= {"PROXY_URL": other_cloud.url, "SERVICE_ACCOUNT": "builder"}
    assert cloud.proof("gs", GOOGLE_BEARER_TOKEN="token", **bare) == "Bearer token"
    assert (cloud.requests[0].headers["user-agent"], other_cloud.requests) == ("lance-nd", [])
    assert "builder" not in str(failure(lambda: cloud.proof("gs", **bare)))
    with Store("s3://bucket", {"endpoint": cloud.url}, ALLOW_HTTP="true") as store:
        assert "set allow_http=true" in str(failure(store.read, "object"))


SAS = "sv=1&sig=ONE"


@pytest.mark.parametrize(
    ("options", "variables", "is_sent"),
    [
        ("account_name=one", "CONNECTION_STRING=BlobEndpoint={here}/one;{sas}", True),
        ("account_name=ONE endpoint={here}/one", "ACCOUNT_NAME=One SAS_TOKEN={token}", True),
        ("account_name=two endpoint={here}/two", "SAS_TOKEN={token}", True),
        ("connection_string=BlobEndpoint={here}/one;{sas}", "ACCOUNT=two ENDPOINT={there}", True),
        ("account_name=one sas_token={token} endpoint={here}", "ACCOUNT=two", True),
        ("endpoint={here}/two", "CONNECTION_STRING=BlobEndpoint={here}/one;{sas}", False),
        ("endpoint={here}/one", "CONNECTION_STRING=BlobEndpoint={there}/one;{sas}", False),
        ("endpoint={here}", "CONNECTION_STRING=BlobEndpoint={there};{sas}", False),
        ("endpoint={here}/two", "CONNECTION_STRING=AccountName=one;{sas}", False),
        ("account_name=two endpoint={here}", "ACCOUNT_NAME=one SAS_TOKEN={token}", False),
        ("endpoint={here}/two", "ENDPOINT={there}/one SAS_TOKEN={token}", False),
    ],
)
def test_an_azure_signature_goes_only_to_its_account(
    cloud, other_cloud, options, variables, is_sent
):
    def parse(text, prefix=""):
        names = {"here": cloud.url, "there": other_cloud.url, "token": SAS}
        words = text.format(sas=f"SharedAccessSignature={SAS}", **names).split()
        return dict((prefix + word).split("=", 1) for word in words)

    options = parse(options) | {"allow_http": "true", "credential_type": "sas_token"}
    with Store("az://container", options, **parse(variables, "AZURE_STORAGE_")) as store:
        if is_sent:
            store.read("object")
        else:
            assert "no credentials" in str(failure(store.read, "object"))
    assert ["sig=ONE" in request.target for request in cloud.requests] == [True] * is_sent
    assert other_cloud.requests == []


def test_the_endpoint_of_another_azure_account_is_not_used(cloud, dead_port):
    options = {"account_name": "two", "sas_token": SAS, "use_emulator": "true"}
    variables = {"AZURE_STORAGE_ENDPOINT": f"http://127.0.0.1:{dead_port}/one"}
    with Store("az://c", options, AZURITE_BLOB_STORAGE_URL=cloud.url, **variables) as store:
        store.read("object")
    assert cloud.requests[0].target.startswith("/two/c/object")
    with cloud.store("az", options | {"connection_string": "AccountName=one"}) as store:
        assert "another account" in str(failure(store.read, "object"))


@pytest.mark.parametrize(
    ("source", "table", "key"),
    [
        ("gs", "s3", "endpoint"),
        ("s3", "gs", "Endpoint"),
        ("s3", "az", "token"),
        ("az", "gs", "bearer_token"),
    ],
)
def test_an_option_that_would_serve_two_clouds_is_refused(cloud, source, table, key):
    options = {f"{name}_endpoint": cloud.url for name in ("aws", "google", "azure")}
    options |= KEYS | {"google_bearer_token": "G", "azure_bearer_token": "A", key: cloud.url}
    uris = f"{source}://bucket/in/", f"{table}://bucket/t"
    for command in ("create", "append", "sync", "export"):
        assert "would serve two clouds" in fail(command, *uris, *flags("storage", options))
    for call in (lance_nd.ingest, lance_nd.sync):
        with pytest.raises(lance_nd.InvalidArgumentError, match="would serve two clouds"):
            call(*uris, storage_options=options)
    assert cloud.requests == []


def test_one_map_serves_two_clouds_by_their_prefixes(gcs, s3, tmp_path):
    source, table = gcs.fresh(), s3.fresh()
    put_files(source, tmp_path)
    options = table.options | source.options
    options |= {"aws_endpoint": s3.options["endpoint"], "google_endpoint": options.pop("endpoint")}
    assert lance_nd.sync(source.uri, table.uri, storage_options=options)["added"] == 3


def test_an_endpoint_is_not_used_for_another_cloud_later(gcs, s3, tmp_path, monkeypatch):
    """Rows remember where their files were, and an export has the table's options."""
    old, new, table = gcs.fresh(), s3.fresh(), s3.fresh()
    put_files(old, tmp_path)
    cli("export", tmp_path / "copier", new.uri, *flags("storage", new.options))
    lance_nd.sync(old.uri, table.uri, storage_options=table.options, source_options=old.options)
    monkeypatch.setenv("GOOGLE_BEARER_TOKEN", "GOOGLE")
    monkeypatch.setenv("GOOGLE_BASE_URL", gcs.options["endpoint"])
    with Proxy(s3.port) as proxy:
        options = table.at_port(proxy.port).options
        assert lance_nd.sync(new.uri, table.uri, storage_options=options)["added"] == 3
        lance_nd.open(table.uri, options).export(gcs.fresh().uri)
    assert not [request for request in proxy.requests if "GOOGLE" in repr(request)]


@pytest.mark.parametrize("way", ["here", "client", "scheduler"])
def test_a_public_bucket_feeds_a_private_table(request, s3, tmp_path, way):
    public = s3._replace(uri=f"s3://{servers.OPEN_BUCKET}").fresh()
    put_files(public, tmp_path)
    client = None if way == "here" else request.getfixturevalue("client")
    with Proxy(s3.port) as of_source, Proxy(s3.port) as of_table:
        uri, options = s3.fresh().at_port(of_table.port)
        own = {"endpoint": of_source.url, "allow_http": "true", "skip_signature": "true"}
        if way == "scheduler":
            rest = [*flags("storage", options), *flags("source", own)]
            rest += ["--scheduler", client.scheduler.address]
            cli("create", f"{public.uri}/0.nc", uri, *rest)
            cli("append", f"{public.uri}/1.nc", uri, *rest)
            cli("delete", uri, "__global_attrs__.id = 0", *flags("storage", options))
            result = cli("sync", public.uri, uri, *rest)
        else:
            rest = {"storage_options": options, "source_options": own, "client": client}
            lance_nd.ingest(f"{public.uri}/[01].nc", uri, **rest)
            lance_nd.open(uri, options).delete("__global_attrs__.id = 0")
            result = lance_nd.sync(public.uri, uri, **rest)
    assert [result[key] for key in ("added", "unchanged", "withheld", "failed")] == [1, 1, 1, 0]
    for proxy, name in [(of_source, servers.OPEN_BUCKET), (of_table, servers.BUCKET)]:
        seen = {
            (re.split("[/?]", r.target)[1], "authorization" in r.headers) for r in proxy.requests
        }
        assert seen == {(name, proxy is of_table)}


def test_empty_source_options_leave_the_sources_to_the_environment(s3, tmp_path, monkeypatch):
    source = s3.fresh()
    put_files(source, tmp_path)
    for key, value in source.options.items():
        monkeypatch.setenv(f"AWS_{key.upper()}", value)
    wrong = {"secret_access_key": "for-the-table"}
    lance_nd.ingest(source.uri, tmp_path / "t", storage_options=wrong, source_options={})
    assert our_ids(tmp_path / "t") == [0, 1, 2]
    with pytest.raises(TypeError, match="source_options must be a dict"):
        lance_nd.sync(source.uri, tmp_path / "t", source_options="anonymous")
    assert "hidden" not in fail("sync", source.uri, "t", "--source-option", "hidden", code=2)

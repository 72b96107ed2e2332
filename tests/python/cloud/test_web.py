"""Copies between stores, and tables that nginx serves, with no listing."""

import os
import pickle
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest
import xarray as xr

import lance_nd
from cloud import installs, servers
from cloud.conftest import serve
from programs import cli, fail, run
from tables import files_in, flip_a_bit_in, lance_ids, make_table, our_ids, write_file

ID = "__global_attrs__.id"
CONFIGURATION = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{
  access_log requests.log;
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t;
  scgi_temp_path t;
  server {{
    listen 127.0.0.1:{0} ssl; listen 127.0.0.1:{1};
    ssl_certificate site.pem; ssl_certificate_key site.key;
    root www;
    # A request is logged after its reply, so this one could land in the log of the first test.
    location = /ready {{ access_log off; return 204; }}
    location /moved/ {{ rewrite ^/moved(.*) $1 permanent; }}
    location /downgraded/ {{ rewrite ^/downgraded(.*) http://127.0.0.1:{1}$1 permanent; }}
    location /closed/ {{ return 403; }}
    location /secretive/ {{ alias www/; error_page 404 =403 /closed/; }}
    location /yes/ {{ return 200 "Welcome"; }}
  }}
}}
"""


class Site(NamedTuple):
    folder: Path
    https: str
    http: str

    @property
    def www(self):
        return self.folder / "www"


@pytest.fixture(scope="module")
def nginx(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nginx")

    def start():
        program = shutil.which("nginx", path="/usr/sbin") or installs.tool("nginx")
        key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout site.key"
        name = "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        command = [installs.tool("openssl"), *f"req -x509 {key} {name} -out site.pem".split()]
        subprocess.run(command, cwd=folder, capture_output=True, check=True)
        (folder / "nginx.conf").write_text(CONFIGURATION.format(*ports))
        command = [program, "-p", f"{folder}/", "-c", "nginx.conf"]
        return servers.running(command, folder, servers.answers(204, ports[1], "GET", "/ready"))

    ports = servers.free_ports(2)
    for _ in serve(start):
        yield Site(folder, f"https://127.0.0.1:{ports[0]}", f"http://127.0.0.1:{ports[1]}")


@pytest.fixture
def site(nginx, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(nginx.folder / "site.pem"))
    shutil.rmtree(nginx.www, ignore_errors=True)
    (nginx.folder / "requests.log").write_text("")
    return nginx


@pytest.fixture
def table(tmp_path):
    path = make_table(tmp_path, [3, 2, 1], length=100_000)
    cli("tag", path, "v1", 1)
    cli("delete", path, f"{ID} = 1")
    return path


def test_every_reading_command_works_with_ranges_alone(site, table, tmp_path):
    cli("cleanup", table, "--keep", 2)
    cli("copy", table, site.www / "my data.lance")
    url = f"{site.https}/my%20data.lance/"
    for command, *rest in [
        ("versions",),
        ("tag",),
        ("count", "--pin", "--filter", "nd_max(temp) > 0"),
        ("scan", "--at", "v1"),
        ("query", "--select", "id,temp", "--where", "temp > 1.9999", "--at", 3),
        ("diff", "v1"),
        ("verify", "--all-versions"),
    ]:
        assert cli(command, url, *rest) == cli(command, table, *rest)
    assert cli("info", url)["fragments"] == cli("info", table)["fragments"]
    assert cli("export", url, tmp_path / "out")["files_written"] == 5
    assert cli("copy", url, tmp_path / "mirror") == cli("copy", table, tmp_path / "direct")
    assert files_in(tmp_path / "mirror") == files_in(tmp_path / "direct")
    cli("copy", url, tmp_path / "one", "--at", 4)
    assert lance_ids(tmp_path / "one") == [0, 2, 3, 4, 5]
    flip_a_bit_in(next((table / "data").iterdir()))
    assert cli("verify", table, "--repair-from", url)["repaired"]

    options = {"engine": "lance_nd", "concat_dim": "id"}
    opened = pickle.loads(pickle.dumps(xr.open_dataset(url, **options)))
    xr.testing.assert_identical(opened, xr.open_dataset(table, **options))
    log = (site.folder / "requests.log").read_text()
    requests = re.findall(r'"(\w+) (\S+) HTTP/1.1" (\d+)', log)
    assert {method for method, _, _ in requests} == {"GET"}
    assert not [path for _, path, _ in requests if path.endswith("/")]
    assert {status for _, path, status in requests if "/data/" in path} == {"206"}


def test_changing_commands_are_refused(site, table, tmp_path):
    cli("copy", table, site.www / "t")
    url, files = f"{site.https}/t", tmp_path / "in"
    for arguments in [
        ("create", files, f"{site.https}/new"),
        ("append", files, url),
        ("sync", files, url),
        ("delete", url, f"{ID} = 99"),
        ("purge", url, f"{ID} = 0", "--yes"),
        ("compact", url, "--dry-run"),
        ("cleanup", url),
        ("add-stats", url),
        ("restore", url, 1),
        ("tag", url, "v2"),
        ("tag", url, "v1", "--delete"),
        ("verify", url, "--drop-damaged"),
        ("verify", url, "--repair-from", table),
        ("copy", table, url),
    ]:
        assert "read-only" in fail(*arguments), arguments


def test_readers_follow_what_happens_in_the_served_folder(site, table, tmp_path):
    served, url = site.www / "t", f"{site.https}/t"
    cli("copy", table, served)
    reader = lance_nd.open(url)
    for number in range(6, 11):
        cli("append", write_file(tmp_path / f"{number}.nc", number), served)
    assert cli("versions", url) == cli("versions", served)
    cli("tag", served, "v2", 6)
    assert cli("tag", url) == {"v1": 1, "v2": 6}
    cli("cleanup", served, "--keep", 1)
    assert cli("versions", url) == cli("versions", served)
    reader.refresh()
    assert reader.version == 9


def test_a_table_without_a_listing_opens_if_its_latest_version_is_certain(site, table):
    url = f"{site.https}/t"
    shutil.copytree(table, site.www / "t")
    assert (our_ids(url), our_ids(url, "--at", "v1")) == (our_ids(table), [0, 1, 2])
    assert len(cli("versions", url)) == 4 and cli("verify", url)["ok"]
    assert "lance-nd copy" in fail("tag", url)
    cli("cleanup", site.www / "t", "--keep", 1)
    assert "lance-nd copy" in fail("count", url)


def test_servers_of_other_habits_and_bad_addresses(site, table, monkeypatch):
    cli("copy", table, site.www / "t")
    allowed = ("--storage-option", "allow_http=true")
    for arguments in [
        (f"{site.https}/moved/t",),
        (f"{site.https}/secretive/t", "--at", 4),
        (f"{site.https.upper()}/t",),
        (f"{site.http}/t", *allowed),
        (f"{site.https}/downgraded/t", *allowed),
    ]:
        assert cli("count", *arguments) == {"rows": 5}
    with_password = site.https.replace("//", "//me:SECRET@")
    for url, message in [
        (f"{site.http}/t", "allow_http"),
        (f"{site.https}/downgraded/t", "cannot be used"),
        (f"{site.https}/typo", "there is no table"),
        (f"{site.https}/closed/t", "HTTP 403"),
        (f"{site.https}/yes/t", "does not match its checksum"),
        (f"{site.https}/t?token=SECRET", "has a '?'"),
        (f"{with_password}/t", "without a user"),
    ]:
        error = fail("count", url)
        assert message in error and "SECRET" not in error
    os.remove(next((site.www / "t/data").iterdir()))
    assert "1 problem" in run("verify", f"{site.https}/t").stdout
    monkeypatch.delenv("SSL_CERT_FILE")
    assert "certificate" in fail("count", f"{site.https}/t")


def test_a_copy_passes_through_a_bucket(bucket, table, tmp_path):
    uri, options = bucket.fresh()
    source = lance_nd.open(table)
    first = source.copy(f"{uri}/a", storage_options=options)
    source.purge(f"{ID} = 5")
    assert source.copy(f"{uri}/a", storage_options=options)["purged_versions"] == [3, 4]
    stored = lance_nd.open(f"{uri}/a", options)
    assert stored.copy(f"{uri}/b")["files_copied"] < first["files_copied"]
    assert stored.copy(f"{uri}/b")["files_copied"] == 0
    with pytest.raises(lance_nd.InvalidArgumentError, match="inside"):
        stored.copy(f"{uri}/a/b")
    stored.copy(f"{uri}/release", at=5)
    pairs = [word for pair in options.items() for word in ("--storage-option", "=".join(pair))]
    for name in ("b", "release"):
        cli("copy", f"{uri}/{name}", tmp_path / name, *pairs)
        assert lance_ids(tmp_path / name) == [0, 2, 3, 4]
    assert cli("versions", tmp_path / "b") == cli("versions", table)

"""Roles, SSO and credential processes, which botocore gets with no options from mocks."""

import hashlib
import json
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import warpix as wx
from support import command
from support.http_server import wait_until
from support.remote import in_child, interrupted, press_ctrl_c
from support.s3 import Issuer, assert_reads, botocore_signature, failure, refusal, through_proxy

boto3 = pytest.importorskip("boto3")

URL = "s3://bucket/a.jpg"
URLS = [f"s3://bucket/{number}" for number in range(100)]
KINDS = ["container", "web identity", "role", "sso", "process"]
DENIED = refusal(403, "AccessDenied")
AMAZON = "http://s3.us-east-1.amazonaws.com"
CONFIG = """\
[default]
region = us-east-1
{}
[profile base]
aws_access_key_id = BASE
aws_secret_access_key = hush
[sso-session company]
sso_start_url = start
sso_region = us-east-1
"""
PROCESS = """\
import json, sys, urllib.request
keys = json.load(urllib.request.urlopen(sys.argv[1]))
print(json.dumps(keys | {"Version": 1, "SessionToken": keys["Token"]}))
"""


@pytest.fixture
def issuer(mock_s3, monkeypatch, tmp_path):
    with Issuer() as server:
        for name in ("ENDPOINT_URL_STS", "ENDPOINT_URL_SSO", "EC2_METADATA_SERVICE_ENDPOINT"):
            monkeypatch.setenv(f"AWS_{name}", server.url)
        monkeypatch.delenv("AWS_EC2_METADATA_DISABLED")
        monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
        monkeypatch.setenv("WARPIX_INTERPRETER", sys.executable)
        yield server


@pytest.fixture
def configure(issuer, monkeypatch, tmp_path):
    def for_kind(kind):
        role = "arn:aws:iam::123456789012:role/reader"
        cache = tmp_path / ".aws/sso/cache"
        cache.mkdir(parents=True)
        login = {"accessToken": "hush", "expiresAt": "2099-01-01T00:00:00Z"}
        (cache / f"{hashlib.sha1(b'company').hexdigest()}.json").write_text(json.dumps(login))
        for tokens in ("credentials.SSOProvider", "tokens.SSOTokenProvider"):  # set at import
            monkeypatch.setattr(f"botocore.{tokens}._SSO_TOKEN_CACHE_DIR", str(cache))
        (tmp_path / "token").write_text("hush")
        (tmp_path / "process.py").write_text(PROCESS)
        profiles = {
            "role": f"role_arn = {role}\nsource_profile = base",
            "sso": "sso_session = company\nsso_account_id = 123456789012\nsso_role_name = reader",
            "process": f"credential_process = {sys.executable} {tmp_path}/process.py {issuer.url}",
        }
        (tmp_path / "config").write_text(CONFIG.format(profiles.get(kind, "")))
        variables = {
            "container": {"AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{issuer.url}/keys"},
            "web identity": {
                "AWS_WEB_IDENTITY_TOKEN_FILE": f"{tmp_path}/token",
                "AWS_ROLE_ARN": role,
            },
        }
        for name, value in {"HOME": str(tmp_path), **variables.get(kind, {})}.items():
            monkeypatch.setenv(name, value)

    return for_kind


@pytest.mark.parametrize("kind", KINDS)
def test_one_answer_serves_all_reads_until_it_expires(configure, issuer, mock_s3, kind):
    configure(kind)
    wx.read_batch(URLS, device="cpu")
    pickle.loads(pickle.dumps(wx.open(URL)))
    assert len(issuer.asked) == 1
    assert {(request.key, request.token) for request in mock_s3.seen} == {("KEY1", "hush-token")}
    assert mock_s3.seen[0].signature == botocore_signature(mock_s3.seen[0])
    mock_s3.rule = lambda r: refusal(400, "ExpiredToken") if r.key == "KEY1" else None
    wx.read_batch(URLS, device="cpu")
    assert len(issuer.asked) == 2


@pytest.mark.parametrize("kind", ["container", "sso", "process"])
def test_the_command_asks_botocore_too(configure, issuer, mock_s3, kind):
    configure(kind)
    command.run("info", *URLS[:40])
    assert len(issuer.asked) == 1
    assert {request.key for request in mock_s3.seen} == {"KEY1"}


def test_a_failing_issuer_is_asked_once_and_not_quoted(configure, issuer, mock_s3):
    configure("role")
    answer = "<ErrorResponse><Error><Code>No</Code><Message>hush</Message></Error></ErrorResponse>"
    issuer.rule = lambda: (403, answer)
    with pytest.raises(Exception, match="hush"):
        boto3.Session().get_credentials().get_frozen_credentials()
    attempts = len(issuer.asked)
    errors = wx.read_batch(URLS, device="cpu", on_error="collect").errors
    assert len(errors) == len(URLS) and len(issuer.asked) == 2 * attempts
    texts = [str(errors[0]), str(failure(URL, session=boto3.Session()))]
    texts.append(command.run("info", URL, status=1)[1])
    assert all("botocore" in text and "hush" not in text for text in texts)
    assert not mock_s3.seen
    issuer.rule = lambda: None
    assert_reads(URL)


def test_instance_role_only_after_amazons_denial(issuer, mock_s3, monkeypatch):
    through_proxy(mock_s3, monkeypatch)
    mock_s3.rule = lambda r: (
        DENIED if "private" in r.headers["Host"] + r.path and not r.key else None
    )
    assert_reads("s3://public/a", use_ssl=False)
    failure("s3://private/a", use_ssl=False, anon=True)
    for endpoint in (mock_s3.url, "http://ec2-1-2-3-4.compute-1.amazonaws.com"):
        assert "no AWS credentials" in str(failure("s3://private/a", endpoint_url=endpoint))
    assert not issuer.asked

    mock_s3.seen.clear()
    for url in ("s3://private/a", "s3://private/b", "s3://public/a"):
        assert_reads(url, use_ssl=False)
    assert [request.key for request in mock_s3.seen] == [None, "KEY1", "KEY1", None]
    command.run("info", "s3://private/a", env={"AWS_ENDPOINT_URL": AMAZON})
    assert (mock_s3.seen[-1].key, issuer.issued) == ("KEY2", 2)


def test_a_machine_without_a_role_is_asked_once(issuer, mock_s3, monkeypatch):
    through_proxy(mock_s3, monkeypatch)
    mock_s3.rule, issuer.rule = lambda _: DENIED, lambda: (404, "")
    assert boto3.Session().get_credentials() is None
    one_search = len(issuer.asked)
    for url in URLS[:3]:
        assert "no AWS credentials" in str(failure(url, use_ssl=False))
    assert len(issuer.asked) == 2 * one_search


def python(program):
    prelude = "import sys, warpix; read = lambda url, **o: warpix.info(url, storage_options=o)\n"
    return subprocess.run([sys.executable, "-c", prelude + program], capture_output=True, text=True)


def test_botocore_is_imported_only_where_it_is_needed(issuer, mock_s3):
    result = python(
        f"read('{URL}'); read('{URL}', key='a', secret='b'); read('{mock_s3.url}/a')\n"
        "print(sorted({'botocore', 'fsspec'} & sys.modules.keys()))"
    )
    assert (result.stdout, len(mock_s3.seen)) == ("[]\n", 3), result.stderr


@pytest.mark.parametrize("kind", ["container", "role"])
def test_without_botocore(configure, mock_s3, kind):
    configure(kind)
    result = python(f"sys.modules['botocore'] = None; read('{URL}')")
    no_python = {"WARPIX_INTERPRETER": "/nowhere/python"}
    _, message = command.run("info", URL, env=no_python, status=int(kind == "role"))
    if kind == "container":  # public objects stay readable
        assert result.returncode == 0 and [request.key for request in mock_s3.seen] == [None, None]
    else:
        assert all("needs a role, and botocore" in text for text in (result.stderr, message))


@pytest.mark.parametrize("with_session", [False, True])
def test_fork_and_ctrl_c_while_the_issuer_stalls(configure, issuer, with_session):
    def stall():
        if len(issuer.asked) == 1:
            press_ctrl_c()
            go_on.wait(120)

    configure("role")
    options = {"session": boto3.Session()} if with_session else {}
    go_on, issuer.rule = threading.Event(), stall
    with ThreadPoolExecutor(1) as pool:
        try:
            with interrupted():
                wx.read_batch(URLS, device="cpu", storage_options=options)
            assert issuer.issued == 0
            later = pool.submit(assert_reads, URL, **options)
            in_child(lambda: assert_reads(URL, **options))
        finally:
            go_on.set()
        later.result()
    wait_until(lambda: issuer.issued == 2)


@pytest.mark.parametrize("changed", ["variable", "file"])
def test_an_open_file_keeps_its_user(configure, mock_s3, monkeypatch, tmp_path, changed):
    configure("role")
    # What the storages of two open files ask; one has needed no credentials so far.
    chain, unused = wx._credentials.Chain(None, None), wx._credentials.Chain(None, None)
    first = chain(False)
    assert_reads(URL)
    if changed == "variable":
        monkeypatch.setenv("AWS_PROFILE", "base")
    else:
        (tmp_path / "config").write_text(
            CONFIG.format("aws_access_key_id = BASE\naws_secret_access_key = hush")
        )
    assert chain(False) == first and first[0] == "KEY1"
    with pytest.raises(LookupError, match="changed since the file was opened"):
        unused(False)
    assert_reads(URL)
    assert mock_s3.seen[-1].key == "BASE"


def test_a_changed_profile_gives_later_reads_its_own_role(configure, mock_s3, tmp_path):
    configure("role")
    assert_reads(URL)
    config = tmp_path / "config"
    config.write_text(config.read_text().replace("role/reader", "role/another"))
    assert_reads(URL)
    assert [request.key for request in mock_s3.seen] == ["KEY1", "KEY2"]


def test_the_command_imports_nothing_from_the_current_folder(
    configure, mock_s3, monkeypatch, tmp_path
):
    configure("container")
    for name in ("typing", "botocore"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)
    command.run("info", URL)
    assert mock_s3.seen[0].key == "KEY1"

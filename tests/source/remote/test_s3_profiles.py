"""The AWS variables and files, against botocore's reading of them."""

import pytest

from support.s3 import assert_reads, botocore_signature, failure

URL = "s3://bucket/a.jpg"
CREDENTIALS = """\
# a comment
[default]
aws_access_key_id = first
aws_secret_access_key = hush=1 ; and no comment

[both]\r
AWS_Access_Key_ID:second\r
; another\r
aws_secret_access_key=hush2\r
aws_session_token = {long}\r
region = ap-south-1\r
[role]
aws_access_key_id = unused
aws_secret_access_key = hush
[half]
aws_access_key_id = lonely
"""
CONFIG = """\
[default]
region = eu-north-1
endpoint_url = {url}/plain
[profile both]
aws_access_key_id = loser
aws_secret_access_key = hush3
region = us-west-1
services = mine
endpoint_url = {url}/loser
[profile "two words"]
  aws_access_key_id = third
  aws_secret_access_key = hush4
  endpoint_url = {url}
  ec2 =
    region = nested
[services mine]
s3 =
  endpoint_url = {url}/service
sts =
  endpoint_url = {url}/loser
[unprefixed]
region = us-west-2
[profile role]
role_arn = arn:aws:iam::1:role/r
[profile sso]
sso_session = company
[profile process]
credential_process = echo hush
"""
VARIABLES = {"AWS_ACCESS_KEY_ID": "env", "AWS_SECRET_ACCESS_KEY": "hush5"}


@pytest.fixture
def files(mock_s3, monkeypatch, tmp_path):
    folder = tmp_path / ".aws"
    folder.mkdir()
    (folder / "credentials").write_text(CREDENTIALS.format(long="t" * 3000))
    (folder / "config").write_text(CONFIG.format(url=mock_s3.url))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("AWS_SHARED_CREDENTIALS_FILE")
    monkeypatch.delenv("AWS_CONFIG_FILE")
    return folder


@pytest.mark.parametrize(
    ("variables", "profile"),
    [
        ({}, None),
        ({}, "two words"),
        ({"AWS_PROFILE": "both"}, None),
        ({"AWS_PROFILE": "both", "AWS_DEFAULT_PROFILE": "default"}, None),
        ({"AWS_PROFILE": "both", **VARIABLES}, None),
        ({"AWS_SESSION_TOKEN": "t", "AWS_DEFAULT_REGION": "sa-east-1", **VARIABLES}, None),
        ({"AWS_ENDPOINT_URL": "{}/all", **VARIABLES}, "both"),
        ({"AWS_ENDPOINT_URL": "{}/all", "AWS_ENDPOINT_URL_S3": "{}/s3"}, None),
    ],
)
def test_as_botocore(files, mock_s3, monkeypatch, variables, profile):
    boto3 = pytest.importorskip("boto3")
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    for name, value in variables.items():
        monkeypatch.setenv(name, value.format(mock_s3.url))
    session = boto3.Session(profile_name=profile)
    client, theirs = session.client("s3"), session.get_credentials()
    assert client.meta.endpoint_url.startswith(mock_s3.url)

    assert_reads(URL, **({"profile": profile} if profile else {}))
    ours = mock_s3.seen[-1]
    assert (ours.key, ours.token) == (theirs.access_key, theirs.token)
    assert ours.region == client.meta.region_name
    assert mock_s3.url + ours.path == f"{client.meta.endpoint_url}/bucket/a.jpg"
    assert ours.signature == botocore_signature(ours, theirs.secret_key)


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"AWS_PROFILE": "role"}, "missing: source_profile"),
        ({"AWS_PROFILE": "sso"}, "needs SSO"),
        ({"AWS_PROFILE": "process"}, "botocore raised JSONDecodeError"),
        ({"AWS_WEB_IDENTITY_TOKEN_FILE": "token"}, "no role ARN"),
        ({"AWS_PROFILE": "unprefixed"}, "'unprefixed' is in neither"),
        ({"AWS_PROFILE": "half"}, "lack the secret key"),
        ({"AWS_ACCESS_KEY_ID": "a"}, "lack the secret key"),
        ({"AWS_SESSION_TOKEN": "hush\r\nA: b", **VARIABLES}, "line break"),
        ({"AWS_REGION": "a.test/"}, "region must be"),
        ({"AWS_MAX_ATTEMPTS": "many"}, "positive integer"),
        ({"AWS_ENDPOINT_URL": "localhost"}, "endpoint must"),
        ({"AWS_ENDPOINT_URL": "http://me:hush@localhost"}, "endpoint must"),
    ],
)
def test_unusable_settings(files, mock_s3, monkeypatch, variables, words):
    if words in ("missing: source_profile", "botocore raised JSONDecodeError", "no role ARN"):
        pytest.importorskip("botocore")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert words in str(failure(URL))
    assert not mock_s3.seen


def test_changes_are_seen(files, mock_s3, monkeypatch):
    for key in ("aaa", "bbb", "ccc"):
        text = f"[default]\naws_access_key_id={key}\naws_secret_access_key=hush"
        (files / "credentials").write_text(text)
        assert_reads(URL)
    for name, value in VARIABLES.items():
        monkeypatch.setenv(name, value)
    assert_reads(URL)
    assert_reads(URL, anon=True)
    assert [request.key for request in mock_s3.seen] == ["aaa", "bbb", "ccc", "env", None]

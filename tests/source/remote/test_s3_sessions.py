"""A boto3 session's keys go to its own endpoint, also from a pickle."""

import json
import pickle
import shutil
import ssl
import time
from datetime import UTC, datetime, timedelta

import pytest
from numpy.testing import assert_array_equal

import warpix as wx
from support.http_server import make_certificate
from support.images import pillow
from support.s3 import KEY, PHOTO, SECRET, Mock, assert_reads, botocore_signature, through_proxy

boto3 = pytest.importorskip("boto3")

URL = "s3://bucket/a.jpg"


def test_file_and_dask_array_keep_keys_and_region(mock_s3):
    pytest.importorskip("dask.array")
    session = boto3.Session(KEY, SECRET, "token", "eu-west-3")
    file = wx.open(URL, storage_options={"session": session})
    for lazy in (file, file.to_dask(), wx.to_dask([URL] * 2, storage_options={"session": session})):
        twice = pickle.dumps(pickle.loads(pickle.dumps(lazy)))
        wx._dask_files._cache.clear()
        mock_s3.seen.clear()
        assert_array_equal(pickle.loads(twice).__array__().reshape(-1, 24, 32, 3)[0], pillow(PHOTO))
        request = mock_s3.seen[0]
        assert (request.key, request.token, request.region) == (KEY, "token", "eu-west-3")
        assert request.signature == botocore_signature(request)


def session_of(path, text):
    """With a config file of its own."""
    path.write_text(f"[default]\naws_access_key_id = MINE\naws_secret_access_key = hush\n{text}")
    session = pytest.importorskip("botocore.session").Session()
    session.set_config_variable("config_file", str(path))
    return session


@pytest.mark.parametrize("wrapped", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        "endpoint_url = {url}/base",
        "services = mine\n[services mine]\ns3 =\n  endpoint_url = {url}\n",
    ],
)
def test_keys_go_only_to_the_sessions_endpoint(mock_s3, monkeypatch, tmp_path, text, wrapped):
    (tmp_path / "usual").write_text(f"[default]\nendpoint_url = {mock_s3.url}\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "usual"))
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    with Mock() as own:
        core = session_of(tmp_path / "own", text.format(url=own.url))
        core.create_client("s3").get_object(Bucket="bucket", Key="a.jpg")["Body"].read()
        options = {"session": boto3.Session(botocore_session=core) if wrapped else core}
        pickled = pickle.dumps(wx.open(URL, storage_options=options))
        monkeypatch.setenv("AWS_ENDPOINT_URL", mock_s3.url)  # as a worker might have it
        pickle.loads(pickled)
    assert [(r.path, r.key, r.region) for r in own.seen[1:]] == [
        (own.seen[0].path, "MINE", own.seen[0].region)
    ] * 2
    assert not mock_s3.seen
    assert_reads(URL, **options, endpoint_url=mock_s3.url)
    assert mock_s3.seen[0].key == "MINE"


def test_session_without_an_endpoint_goes_to_amazon(mock_s3, monkeypatch, tmp_path):
    through_proxy(mock_s3, monkeypatch)
    (tmp_path / "usual").write_text(f"[default]\nendpoint_url = {mock_s3.url}\n[profile other]\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "usual"))
    session = session_of(tmp_path / "own", "region = eu-west-3")
    with pytest.warns(UserWarning, match="other profile is not used"):
        assert_reads(URL, session=session, use_ssl=False, profile="other")
    assert mock_s3.seen[0].headers["Host"] == "bucket.s3.eu-west-3.amazonaws.com"


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_sessions_certificates(monkeypatch, tmp_path):
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    certificate = make_certificate(tmp_path)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*certificate)
    with Mock(tls) as own:
        text = f"endpoint_url = {own.url}\nca_bundle = {certificate[0]}"
        file = wx.open(URL, storage_options={"session": session_of(tmp_path / "own", text)})
        pickle.loads(pickle.dumps(file))
    assert len(own.seen) == 2


def test_dask_keys_follow_the_sessions_endpoint(mock_s3, monkeypatch, tmp_path):
    pytest.importorskip("dask.array")
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    sessions = [session_of(tmp_path / n, f"endpoint_url = {mock_s3.url}/{n}") for n in "aba"]
    names = [wx.to_dask([URL], storage_options={"session": each}).name for each in sessions]
    assert names[0] == names[2] != names[1]


def test_session_in_a_pickle_of_the_first_release(mock_s3, monkeypatch, tmp_path):
    (tmp_path / "config").write_text(f"[profile lab]\nendpoint_url = {mock_s3.url}/lab\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    copy = object.__new__(wx._sessions._SessionCopy)
    vars(copy).update(region_name=None, _profile="lab", _method="env", _frozen=(KEY, "s", None, 0))
    assert_reads(URL, session=copy)
    assert (mock_s3.seen[0].path, mock_s3.seen[0].key) == ("/lab/bucket/a.jpg", KEY)


def test_expired_credentials_are_renewed_from_the_profile(mock_s3, tmp_path, monkeypatch):
    def issue(key, hours):
        expires = (datetime.now(UTC) + timedelta(hours=hours)).isoformat()
        parts = {"Version": 1, "AccessKeyId": key, "SecretAccessKey": SECRET, "Expiration": expires}
        (tmp_path / "keys").write_text(json.dumps(parts))

    config = tmp_path / "config"
    profile = f"[profile lab]\ncredential_process = cat {tmp_path}/keys\n"
    config.write_text(profile)
    monkeypatch.setenv("AWS_CONFIG_FILE", str(config))
    issue("FIRST", 1)
    options = {"session": boto3.Session(profile_name="lab")}
    pickled = pickle.dumps(wx.open(URL, storage_options=options))
    issue("SECOND", 9)
    pickle.loads(pickled)
    assert mock_s3.seen[-1].key == "FIRST"

    later = time.time() + 7200
    monkeypatch.setattr(time, "time", lambda: later)
    config.write_text("[profile lab]\naws_access_key_id = OTHER\naws_secret_access_key = other\n")
    with pytest.raises(wx.SourceError, match="pickled session have expired"):
        pickle.loads(pickled)
    config.write_text(profile)
    wx._sessions._own_session.cache_clear()
    pickle.loads(pickled)
    assert mock_s3.seen[-1].key == "SECOND"

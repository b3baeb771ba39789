"""Open files and lazy arrays are pickled with the credentials of their boto3 session."""

import json
import pickle
import time
from datetime import UTC, datetime, timedelta

import pytest
from numpy.testing import assert_array_equal

import warpix as wx
from support.images import pillow
from support.s3 import KEY, PHOTO, SECRET, botocore_signature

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

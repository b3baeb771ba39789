"""S3 against SeaweedFS, which checks signatures."""

import errno
import io
import json
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
import tifffile

import warpix
from support.command import run, tree
from support.images import picture, pillow
from support.s3 import KEY, KEYS, PHOTO, SECRET, assert_reads, failure, seaweedfs


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with seaweedfs(tmp_path_factory.mktemp("s3")) as client:
        yield client


@pytest.fixture
def s3(server, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.meta.endpoint_url)
    return server


def presign(s3, key):
    return s3.generate_presigned_url("get_object", {"Bucket": "private", "Key": key})


@pytest.mark.parametrize(
    "key",
    [
        "a b.jpg",
        "a+b.jpg",
        "100%.jpg",
        "a%20b",
        "why?.jpg",
        "#1.jpg",
        "é/猫.jpg",
        "x=1&y;z,@:$'()*~",
    ],
)
def test_odd_keys(s3, key):
    s3.store("private", key, PHOTO)
    assert_reads(f"s3://private/{key}", **KEYS)
    assert_reads(presign(s3, key))


def test_window_of_a_tiff(s3, device):
    pixels, file = picture(700, 900), io.BytesIO()
    tifffile.imwrite(file, pixels, tile=(128, 128), compression="zlib")
    s3.store("private", "big.tif", file.getvalue())
    with warpix.open("s3://private/big.tif", device=device, storage_options=KEYS) as opened:
        np.testing.assert_array_equal(opened[400:650, 300:520].numpy(), pixels[400:650, 300:520])


def test_wrong_keys_are_refused(s3):
    error = failure("s3://private/a.jpg", key=KEY, secret=SECRET + "x")
    assert error.errno == errno.EACCES
    assert "check the secret key" in str(error)
    assert "know the access key" in str(failure("s3://private/a.jpg", key="who", secret=SECRET))


@pytest.mark.parametrize("url", ["s3://private/absent.jpg", "s3://absent/a.jpg"])
def test_missing(s3, url):
    error = failure(url, **KEYS)
    assert error.errno == errno.ENOENT
    assert url in str(error)


def test_without_credentials(s3):
    assert_reads("s3://public/a.jpg")
    assert_reads("s3://public/a.jpg", anon=True)
    error = failure("s3://private/a.jpg")
    assert error.errno == errno.EACCES
    assert "set AWS_ACCESS_KEY_ID" in str(error)
    assert "anonymous" in str(failure("s3://private/a.jpg", anon=True))


def test_altered_presigned_url(s3):
    url = presign(s3, "a.jpg")
    error = failure(url.replace("Expires=3600", "Expires=3601"))
    assert error.errno == errno.EACCES
    assert url[-64:] not in str(error)


def test_refreshing_session(s3):
    import boto3
    import botocore.session
    from botocore.credentials import DeferredRefreshableCredentials

    def refresh():
        expires = datetime.now(UTC) + timedelta(hours=1)
        return {"access_key": KEY, "secret_key": SECRET, "token": None, "expiry_time": str(expires)}

    inner = botocore.session.Session()
    inner._credentials = DeferredRefreshableCredentials(refresh, "test")
    assert_reads("s3://private/a.jpg", session=boto3.Session(botocore_session=inner))


def test_command(s3, tmp_path):
    s3.store("private", "in/b c.jpg", PHOTO)
    signed, absent = presign(s3, "in/b c.jpg"), presign(s3, "absent.jpg")
    urls = ["s3://private/a.jpg", signed, absent]
    env = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}

    texts = run("decode", *urls, "-o", tmp_path, "--device", "cpu", env=env, status=1)
    assert tree(tmp_path) == {"a.npy", "b c.npy"}
    np.testing.assert_array_equal(np.load(tmp_path / "b c.npy"), pillow(PHOTO))
    assert "absent.jpg: no such object" in texts[1]
    texts += run("decode", signed, "-o", tmp_path, "--device", "cpu", status=1)
    assert "exists" in texts[-1]
    texts += run("info", *urls, env=env, status=1)
    texts += run("info", "--json", *urls * 15, env=env, status=1)
    listed = [(entry["path"], entry.get("shape")) for entry in json.loads(texts[-2])]
    shown = [url.split("?")[0] for url in urls]
    assert listed == list(zip(shown, [[24, 32, 3], [24, 32, 3], None], strict=True)) * 15
    assert "X-Amz" not in "".join(texts)

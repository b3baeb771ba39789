"""What is sent to S3 and what is made of its replies, seen from a mock."""

import contextlib
import errno
import random
import shutil
import ssl
import subprocess
import sys
import time
from urllib.parse import quote

import pytest

import warpix
from support.command import run, tree
from support.http_server import wait_until
from support.s3 import KEY, KEYS, Mock, assert_reads, botocore_signature, failure, refusal

URL = "s3://bucket/a.jpg"
EXPIRED = refusal(400, "ExpiredToken", "<Token-0>hush</Token-0>")


def test_signatures_are_botocores(mock_s3):
    rng = random.Random(0)
    keys = ["a//b", "/a", "a/../b", "./a/.", "..", "a/", "a\nb", "a\\b", "k" * 1024]
    keys += ["".join(rng.choices("aZ0 +%?#&=/.~*:@é猫🐈", k=rng.randint(1, 30))) for _ in range(40)]
    for key in keys:
        secret = "s" * rng.choice([1, 40, 59, 60, 61, 200])
        assert_reads(f"s3://bucket/{key}", key=KEY, secret=secret, token=rng.choice([None, "t/+="]))
        request = mock_s3.seen[-1]
        assert request.path == f"/bucket/{quote(key)}"
        assert request.signature == botocore_signature(request, secret)


def test_headers_are_signed(mock_s3):
    headers = {"X-Amz-Z": "a   b", "x-amz-a-b": "1", "x-amz-a": "2", "X-AMZ-A": "0", "Other": "o"}
    headers["x-amz-empty"] = ""
    assert_reads(URL, **KEYS, token="t", headers=headers, requester_pays=True)
    request = mock_s3.seen[-1]
    assert request.signature == botocore_signature(request)
    assert (request.token, request.headers["Other"]) == ("t", "o")
    assert request.names.count("x-amz-a;") == 1
    assert "sets the header" in str(failure(URL, **KEYS, headers={"authorization": "hush"}))


def test_requester_pays(mock_s3):
    denied = refusal(403, "AccessDenied")
    mock_s3.rule = lambda r: None if r.headers["x-amz-request-payer"] == "requester" else denied
    assert "requester_pays" in str(failure(URL, **KEYS))
    assert_reads(URL, **KEYS, requester_pays=True)


@pytest.mark.parametrize(
    "reply",
    [
        refusal(301, "PermanentRedirect", x_amz_bucket_region="eu-west-3"),
        refusal(307, "TemporaryRedirect", x_amz_bucket_region="eu-west-3", Location="/elsewhere"),
        refusal(400, "AuthorizationHeaderMalformed", "<Region>eu-west-3</Region>"),
    ],
)
def test_region_is_remembered_for_its_bucket(mock_s3, reply):
    mock_s3.rule = lambda r: reply if "far" in r.path and r.region != "eu-west-3" else None
    for url in ("s3://far/a", "s3://far/b", "s3://near/a"):
        assert_reads(url, **KEYS, max_attempts=1)
    assert [(r.path, r.region) for r in mock_s3.seen] == [
        ("/far/a", "us-east-1"),
        ("/far/a", "eu-west-3"),
        ("/far/b", "eu-west-3"),
        ("/near/a", "us-east-1"),
    ]


@pytest.mark.parametrize("region", ["a.test/", "a b", "x" * 64, "us-east-1"])
def test_useless_redirects_are_not_followed(mock_s3, region):
    reply = refusal(301, "PermanentRedirect", x_amz_bucket_region=region, Location="/elsewhere")
    mock_s3.rule = lambda _: reply
    assert "check region" in str(failure(URL, **KEYS))
    assert len(mock_s3.seen) == 1


def test_endless_redirects_end(mock_s3):
    mock_s3.rule = lambda _: refusal(301, "Moved", x_amz_bucket_region=f"r{len(mock_s3.seen)}")
    assert "301" in str(failure(URL, **KEYS))
    assert len(mock_s3.seen) < 10


@pytest.mark.parametrize(
    ("status", "code", "number", "attempts"),
    [
        (404, "NoSuchKey", errno.ENOENT, 1),
        (403, "SignatureDoesNotMatch", errno.EACCES, 1),
        (403, "hush hush", errno.EACCES, 1),
        (400, "ExpiredToken", errno.EACCES, 1),
        (400, "RequestTimeout", None, 2),
        (503, "SlowDown", None, 2),
    ],
)
def test_refusals(mock_s3, monkeypatch, status, code, number, attempts):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "2")
    mock_s3.rule = lambda r: refusal(status, code, f"<Message>{r.headers}</Message>")
    error = failure(URL, **KEYS, token="hush")
    assert len(mock_s3.seen) == attempts
    assert number is None or error.errno == number
    assert mock_s3.seen[0].signature not in str(error)


@pytest.mark.parametrize("url", ["s3://", "s3://bucket", "s3://bucket/", "s3:///a", "s3://../a"])
def test_malformed_urls(mock_s3, url):
    assert "bucket" in str(failure(url, **KEYS))
    assert not mock_s3.seen


def counting(life=None):
    def credentials():
        credentials.calls += 1
        return KEY, "hush", f"t{credentials.calls}", life and time.time() + life

    credentials.calls = 0
    return credentials


def test_one_refresh_serves_a_batch(mock_s3):
    credentials = counting()
    mock_s3.rule = lambda r: EXPIRED if r.token == "t1" and len(mock_s3.seen) > 10 else None
    urls = [f"s3://bucket/{i}" for i in range(100)]
    batch = warpix.read_batch(urls, device="cpu", storage_options={"credentials": credentials})
    assert (len(batch), len(batch.errors), credentials.calls) == (100, 0, 2)


def test_refresh_comes_before_expiry_and_may_fail_then(mock_s3):
    """Keys with a short life are renewed halfway through it."""

    def failing():
        asked.append(time.time())
        if len(asked) % 2 == 0:
            raise OSError("the issuer is down")
        return KEY, "hush", "old", asked[-1] + life

    for life in (4, 16, 64):  # noqa: B007 (a longer one only if this machine was too slow)
        asked = []
        options = {"credentials": lambda: failing()}  # a storage of its own
        with contextlib.suppress(warpix.SourceError):
            wait_until(lambda o=options, a=asked: assert_reads(URL, **o) or len(a) == 2)
            break
    assert len(asked) == 2 and asked[1] < asked[0] + life
    assert {request.token for request in mock_s3.seen} == {"old"}

    credentials = counting(life=2)
    wait_until(lambda: assert_reads(URL, credentials=credentials) or mock_s3.seen[-1].token == "t2")


def test_expired_for_good_and_then_mended(mock_s3):
    answer = [KEY, "hush", "old"]
    options = {"credentials": lambda: answer}
    mock_s3.rule = lambda r: EXPIRED if r.token == "old" else None
    assert "expired" in str(failure(URL, **options))
    assert len(mock_s3.seen) == 2
    answer[2] = "new"
    assert_reads(URL, **options)


def test_failing_callback(mock_s3):
    answers = []
    assert "pop from empty list" in str(failure(URL, credentials=answers.pop))
    answers.append((KEY, "hush"))
    assert_reads(URL, credentials=answers.pop)


FORK = """
import os, signal, threading, warpix
parent, inside, leave = os.getpid(), threading.Event(), threading.Event()
def credentials():
    if os.getpid() == parent:
        inside.set()
        leave.wait()
    return "key", "secret"
def read():
    warpix.read("s3://bucket/a", device="cpu", storage_options={"credentials": credentials})
threading.Thread(target=read).start()
inside.wait()
if os.fork() == 0:
    signal.alarm(120)
    read()
    os._exit(0)
status = os.wait()[1]
leave.set()
assert status == 0
"""


def test_fork_during_the_callback(mock_s3):
    subprocess.run([sys.executable, "-c", FORK], check=True, timeout=300)
    assert len(mock_s3.seen) == 2


@pytest.fixture
def proxy(mock_s3, monkeypatch):
    for name in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(name, mock_s3.url)
    for name in ("no_proxy", "NO_PROXY", "AWS_ENDPOINT_URL"):
        monkeypatch.delenv(name)
    # No test names another host before the proxy is known to get its requests.
    own = f"127.0.0.1:{mock_s3.server_port}"
    failure("s3://bucket/a", endpoint_url=f"https://{own}", max_attempts=1)
    assert mock_s3.tunnels == [own]
    return mock_s3


@pytest.mark.parametrize(
    ("bucket", "region", "host"),
    [
        ("my-data", None, "my-data.s3.us-east-1.amazonaws.com"),
        ("my-data", "cn-north-1", "my-data.s3.cn-north-1.amazonaws.com.cn"),
        ("my.data", "eu-west-3", "s3.eu-west-3.amazonaws.com"),
        ("My_Data", None, "s3.us-east-1.amazonaws.com"),
    ],
)
def test_amazons_hosts(proxy, bucket, region, host):
    failure(f"s3://{bucket}/a", **KEYS, region=region, max_attempts=1)
    assert proxy.tunnels[1:] == [f"{host}:443"]


@pytest.mark.parametrize(
    ("style", "endpoint", "host", "path"),
    [
        ("auto", "http://localhost:{}/base/", "localhost:{}", "/base/bucket/a.jpg"),
        ("virtual", "http://localhost:{}", "bucket.localhost:{}", "/a.jpg"),
        ("virtual", "http://127.0.0.1:{}", "127.0.0.1:{}", "/bucket/a.jpg"),
    ],
)
def test_addressing(proxy, monkeypatch, tmp_path, style, endpoint, host, path):
    (tmp_path / "config").write_text(f"[default]\ns3 =\n  addressing_style = {style}\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    assert_reads(URL, **KEYS, endpoint_url=endpoint.format(proxy.server_port))
    request = proxy.seen[-1]
    assert (request.headers["Host"], request.path) == (host.format(proxy.server_port), path)
    assert request.signature == botocore_signature(request)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_ca_bundle_variable(monkeypatch, tmp_path):
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test "
        "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    )
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    with Mock(tls) as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        assert "certificate" in str(failure(URL))
        monkeypatch.setenv("AWS_CA_BUNDLE", str(tmp_path / "cert.pem"))
        assert_reads(URL)


def test_command_keeps_results_in_their_folder(mock_s3, tmp_path):
    base = mock_s3.url.replace("//", "//me:hush@")
    urls = [f"{base}/..%2Fa.jpg?s=hush/b", f"{base}/", "s3://bucket/../../why?.jpg"]
    texts = run("decode", *urls, "-o", tmp_path / "out", "--device", "cpu") + run("info", *urls)
    assert tree(tmp_path) == {"out/.._a.npy", "out/image.npy", "out/why?.npy"}
    assert "hush" not in "".join(texts)

"""S3 on loopback: SeaweedFS, and a mock for what that cannot be made to do."""

import contextlib
import json
import re
import shutil
import socket
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote, urlsplit
from urllib.request import Request, urlopen

import numpy as np
import pytest

import warpix
from support.images import jpeg, picture, pillow

KEY, SECRET = "AKIAWARPIXTESTS", "hush/hush+0123456789"
KEYS = {"key": KEY, "secret": SECRET}
PHOTO = jpeg(picture(24, 32))
WEED = shutil.which("weed", path=Path(__file__).resolve().parents[2] / ".venv/s3/bin")


def assert_reads(url, **options):
    image = warpix.read(url, device="cpu", storage_options=options or None)
    np.testing.assert_array_equal(image.numpy(), pillow(PHOTO))


def failure(url, **options):
    with pytest.raises(warpix.SourceError) as caught:
        warpix.read(url, device="cpu", storage_options=options or None)
    assert "hush" not in f"{caught.value} {caught.value!r}"
    return caught.value


def _free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


@contextlib.contextmanager
def seaweedfs(folder):
    """Gives a boto3 client. The bucket `private` needs KEYS, and anybody may read `public`.

    Its `store` puts an object into the filer's own database. `put_object` would need a volume, and
    those take no data for the server's first 15 seconds.
    """
    boto3 = pytest.importorskip("boto3")
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError

    if not WEED:
        pytest.skip("needs SeaweedFS, which `make dev` installs")
    user = {"accessKey": KEY, "secretKey": SECRET}
    identities = [
        {"name": "owner", "credentials": [user], "actions": ["Admin", "Read", "Write", "List"]},
        {"name": "anonymous", "actions": ["Read:public"]},
    ]
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    parts = ("master", "volume", "filer", "s3")
    names = [f"{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
    ports = dict(zip(names, _free_ports(len(names)), strict=True))
    flags = ports | {
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "dir": ".",
        "master.telemetry": "false",
        "master.peers": "none",
        "master.volumeSizeLimitMB": 16,
        "volume.max": 64,
        "volume.minFreeSpace": 0,
        "filer.saveToFilerLimit": 4 << 20,
        "filer.localSocket": "filer.sock",
        "s3.localSocket": "s3.sock",
        "s3.port.iceberg": 0,
        "s3.config": "s3.json",
    }
    client = boto3.Session(KEY, SECRET, region_name="us-east-1").client(
        "s3",
        endpoint_url=f"http://127.0.0.1:{ports['s3.port']}",
        config=Config(signature_version="s3v4", retries={"total_max_attempts": 1}),
    )

    def store(bucket, key, body):
        url = f"http://127.0.0.1:{ports['filer.port']}/buckets/{bucket}/{quote(key)}"
        urlopen(Request(url, body, {"Content-Type": "image/jpeg"}, method="PUT")).close()

    client.store = store
    log = folder / "log"
    with log.open("wb") as out:
        command = [WEED, "server", "-s3", *(f"-{name}={value}" for name, value in flags.items())]
        server = subprocess.Popen(command, cwd=folder, stdout=out, stderr=out, env={})
    try:
        deadline = time.monotonic() + 90
        for bucket in ("private", "public"):
            while True:
                try:
                    with contextlib.suppress(client.exceptions.BucketAlreadyExists):
                        client.create_bucket(Bucket=bucket)
                    break
                except (BotoCoreError, ClientError):
                    assert server.poll() is None, log.read_text()
                    assert time.monotonic() < deadline, log.read_text()
                    time.sleep(0.1)
            store(bucket, "a.jpg", PHOTO)
        yield client
    finally:
        server.kill()
        server.wait()
        for port in ports.values():
            for leftover in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                leftover.unlink()


def refusal(status, code, more="", **headers):
    return status, headers, f"<Error><Code>{code}</Code>{more}</Error>".encode()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        signed = re.fullmatch(
            r"AWS4-HMAC-SHA256 Credential=(.+)/\d{8}/(.+)/s3/aws4_request, "
            r"SignedHeaders=(.+), Signature=(.+)",
            self.headers.get("Authorization", ""),
        )
        key, region, names, signature = signed.groups() if signed else [None] * 4
        request = SimpleNamespace(
            path=urlsplit(self.path).path,
            query=urlsplit(self.path).query,
            headers=self.headers,
            token=self.headers["x-amz-security-token"],
            key=key,
            region=region,
            names=names,
            signature=signature,
        )
        self.server.seen.append(request)
        self._send(*(self.server.rule(request) or self._range()))

    def do_CONNECT(self):
        self.server.tunnels.append(self.path)
        self._send(403, {}, b"")

    def _range(self):
        first, last = re.fullmatch(
            r"bytes=(\d+)-(\d*)", self.headers["Range"] or "bytes=0-"
        ).groups()
        body = PHOTO[int(first) : int(last or len(PHOTO)) + 1]
        extent = f"bytes {first}-{int(first) + len(body) - 1}/{len(PHOTO)}"
        return 206, {"Content-Range": extent}, body

    def _send(self, status, headers, body):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Mock(ThreadingHTTPServer):
    """Serves PHOTO under any name, unless `rule` refuses. As a proxy it forwards nothing."""

    request_queue_size = 128

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.seen, self.tunnels = [], []
        self.rule = lambda request: None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def through_proxy(mock, monkeypatch):
    """Sends all requests but those for 127.0.0.1 to the mock, so that tests can name Amazon."""
    for name in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(name, mock.url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.setenv(name, "127.0.0.1")
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    # No test names another host before the proxy is known to get its requests.
    other = f"127.0.0.2:{mock.server_port}"
    failure("s3://bucket/a", endpoint_url=f"https://{other}", anon=True, max_attempts=1)
    assert_reads("s3://bucket/a", endpoint_url=f"http://{other}", anon=True, max_attempts=1)
    assert (mock.tunnels, len(mock.seen)) == ([other], 1)
    mock.tunnels.clear()
    mock.seen.clear()


class _IssuerHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        issuer = self.server
        form = self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()
        issuer.asked.append(self.path)
        status, body = issuer.rule() or (200, self._answer(form))
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    do_POST = do_PUT = do_GET

    def _answer(self, form):
        if self.path.endswith(("/api/token", "/security-credentials/")):
            return "name"
        self.server.issued += 1
        key, token = f"KEY{self.server.issued}", "hush-token"
        if self.path.startswith("/federation"):
            keys = {"accessKeyId": key, "secretAccessKey": SECRET, "sessionToken": token}
            return json.dumps({"roleCredentials": keys | {"expiration": 4070908800000}})
        keys = {"AccessKeyId": key, "SecretAccessKey": SECRET, "Expiration": "2099-01-01T00:00:00Z"}
        if not form:
            return json.dumps(keys | {"Token": token, "Code": "Success"})
        action = re.search(r"Action=(\w+)", form)[1]
        fields = "".join(f"<{k}>{v}</{k}>" for k, v in (keys | {"SessionToken": token}).items())
        result = f"<{action}Result><Credentials>{fields}</Credentials></{action}Result>"
        return f"<{action}Response>{result}</{action}Response>"

    def log_message(self, *_):
        pass


class Issuer(ThreadingHTTPServer):
    """Plays STS, SSO, and the metadata services of containers and instances. Its keys are KEY1,
    KEY2 and so on. `rule` may give a status and a body instead."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _IssuerHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.asked, self.issued = [], 0
        self.rule = lambda: None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def botocore_signature(request, secret=SECRET):
    """Of a request that the mock has seen, with every header that S3 wants signed."""
    pytest.importorskip("botocore")
    from botocore.auth import S3SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    theirs = AWSRequest("GET", f"http://{request.headers['Host']}{request.path}?{request.query}")
    for name, value in request.headers.items():
        if name.lower().startswith("x-amz-"):
            theirs.headers[name] = value
    theirs.context["timestamp"] = request.headers["x-amz-date"]
    signer = S3SigV4Auth(Credentials(request.key, secret), "s3", request.region)
    return signer.signature(signer.string_to_sign(theirs, signer.canonical_request(theirs)), theirs)

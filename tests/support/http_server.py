"""An HTTP(S) server on loopback that serves ranges of its objects, and misbehaves on request."""

import asyncio
import contextlib
import dataclasses
import email.utils
import gzip
import http.client
import re
import socket
import ssl
import struct
import subprocess
import threading
import time
import urllib.parse
import zlib


@dataclasses.dataclass
class Request:
    number: int
    target: str
    headers: dict[str, str]
    sent: int = 0  # bytes of the object
    time: float = dataclasses.field(default_factory=time.monotonic)

    @property
    def path(self):
        return urllib.parse.unquote(urllib.parse.urlsplit(self.target).path).lstrip("/")


def wait_until(holds):
    """The limit only ends a test that hangs."""
    deadline = time.monotonic() + 120
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def make_certificate(folder):
    """A self-signed one for 127.0.0.1, and its key."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    names = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-out", certificate, "-keyout", key]
    subprocess.run([*command.split(), *names, *files], check=True, capture_output=True)
    return certificate, key


class Server:
    """A context manager. `fault(request)` says how a request is answered:

    None             properly
    503, (302, {..}) with that status, and those headers
    "reset"          by a reset in the middle of the body
    "hang_up"        by closing before the reply
    "stall"          with half of the body, and then silence
    "silent"         not at all
    "short"          with half of the announced body
    "short_unsized"  with half of the range, and no Content-Length
    "no_range"       with the whole object
    "no_length"      with the whole object, and no Content-Length
    "no_total"       with the range, but not the object's size
    "capped"         with at most 10,000 bytes of the range
    "widened"        with the range rounded out to 4,096 bytes
    "wrong_range"    with a later range
    "gzip"           as an object that is stored with Content-Encoding: gzip

    `validator` is "etag", "unchecked" (If-Match is ignored), "weak", "date", "now" (Last-Modified
    is the time of the reply), "fresh" (it is the time of the object's first reply) or None.
    """

    def __init__(
        self,
        objects=(),
        *,
        fault=None,
        delay=0.0,
        validator="etag",
        certificate=None,
        host="127.0.0.1",
    ):
        self.host = host
        self.clock = time.time
        self.objects = dict(objects)
        self.fault = fault or (lambda _: None)
        self.delay, self.validator = delay, validator
        self.requests = []
        self.connections = self.busy = self.most_busy = 0
        self._sums = {}
        self.gathers, self._crowded = None, asyncio.Event()
        self._tls = None
        if certificate:
            self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self._tls.load_cert_chain(*certificate)

    def __enter__(self):
        self._socket = socket.create_server((self.host, 0), backlog=512)
        self.port = self._socket.getsockname()[1]
        self._loop = asyncio.new_event_loop()
        self._stop = asyncio.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()

    def url(self, name):
        scheme = "https" if self._tls else "http"
        return f"{scheme}://{self.host}:{self.port}/{urllib.parse.quote(name)}"

    @property
    def sent(self):
        return sum(request.sent for request in self.requests)

    def _run(self):
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._listen())

    async def _listen(self):
        server = await asyncio.start_server(
            self._serve, sock=self._socket, ssl=self._tls, backlog=512
        )
        await self._stop.wait()
        server.close()

    async def _serve(self, reader, writer):
        self.connections += 1
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(OSError, EOFError, asyncio.CancelledError):
            while await self._take_request(reader, writer):
                await writer.drain()
            writer.close()
            await writer.wait_closed()
        writer.transport.abort()

    async def _take_request(self, reader, writer):
        first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").splitlines()[:-1]
        method, target, _ = first.split()
        fields = (line.partition(":") for line in lines)
        headers = {}
        for name, _, value in fields:
            again = name.lower() in headers
            headers[name.lower()] = "repeated" if again else value.strip()
        request = Request(len(self.requests), target, headers)
        self.requests.append(request)
        self.busy += 1
        self.most_busy = max(self.most_busy, self.busy)
        if self.gathers and self.gathers(request):
            await self._gather()
        if self.delay:
            await asyncio.sleep(self.delay)
        self.busy -= 1
        fault = self.fault(request)
        if fault not in ("hang_up", "silent"):
            self._send(writer, request, fault, method)
        if fault in ("stall", "silent"):
            await reader.read()
        if fault == "reset":
            linger = struct.pack("ii", 1, 0)
            writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
            writer.transport.abort()
        closing = ("hang_up", "silent", "stall", "reset", "short", "short_unsized", "no_length")
        return fault not in closing

    async def _gather(self):
        """Holds the reply until `crowd` requests have waited at once."""
        if self.busy >= self.crowd:
            self._crowded.set()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._crowded.wait(), 60)
        self._crowded.set()

    def gather(self, crowd, which=lambda _: True):
        self.crowd, self.gathers = crowd, which

    def _send(self, writer, request, fault, method):
        status, headers, body = self._reply(request, fault)
        if fault not in ("no_length", "short_unsized"):
            headers["Content-Length"] = len(body)
        if fault in ("reset", "stall", "short", "short_unsized"):
            body = body[: len(body) // 2]
        if method == "HEAD":
            body = b""
        request.sent = len(body)
        lines = [f"HTTP/1.1 {status} {http.client.responses.get(status, 'Other')}"]
        lines += [f"{name}: {value}" for name, value in headers.items()]
        writer.write("\r\n".join([*lines, "", ""]).encode() + body)

    def _version(self, data):
        if id(data) not in self._sums:
            self._sums[id(data)] = zlib.crc32(data), data, self.clock()
        number = self._sums[id(data)][0]
        tag = {"ETag": f'"{number}"'}
        date = {"Last-Modified": f"Mon, 01 Jan 2024 00:{number % 59:02}:{number % 60:02} GMT"}
        if self.validator in ("now", "fresh"):
            now = self.clock()
            then = now if self.validator == "now" else self._sums[id(data)][2]
            times = {"Date": now, "Last-Modified": then}
            return {name: email.utils.formatdate(at, usegmt=True) for name, at in times.items()}
        kinds = {"etag": tag, "unchecked": tag, "weak": {"ETag": f'W/"{number}"'}, "date": date}
        return kinds.get(self.validator, {})

    def _reply(self, request, fault):
        if isinstance(fault, int | tuple):
            status, headers = fault if isinstance(fault, tuple) else (fault, {})
            return status, dict(headers), b""
        if (data := self.objects.get(request.path)) is None:
            return 404, {}, b""
        headers = self._version(data)
        match = request.headers.get("if-match")
        checked = match and self.validator != "unchecked"
        if checked and (match.startswith("W/") or match != headers.get("ETag")):
            return 412, {}, b""
        if fault == "gzip":
            data = gzip.compress(data, 1, mtime=0)
            headers["Content-Encoding"] = "gzip"
        asked = re.fullmatch(r"bytes=(\d+)-(\d*)", request.headers.get("range", ""))
        if fault in ("no_range", "no_length"):
            return 200, headers, data
        headers["Accept-Ranges"] = "bytes"
        if not asked:
            return 200, headers, data
        first, end = int(asked[1]), int(asked[2] or len(data)) + 1
        if first >= len(data):
            return 416, {"Content-Range": f"bytes */{len(data)}"}, b""
        first, end = {
            "capped": (first, min(end, first + 10_000)),
            "widened": (first - first % 4096, end + -end % 4096),
            "wrong_range": (first + 1, end),
        }.get(fault, (first, end))
        end = min(end, len(data))
        total = "*" if fault == "no_total" else len(data)
        headers["Content-Range"] = f"bytes {first}-{end - 1}/{total}"
        return 206, headers, memoryview(data)[first:end]

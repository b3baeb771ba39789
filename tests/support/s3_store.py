"""A bucket on loopback that can be written, in one request or in parts, and fails on request."""

import hashlib
import itertools
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit


def _etag(body):
    return f'"{hashlib.md5(body).hexdigest()}"'


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _serve(self):
        url = urlsplit(self.path)
        query = {name: values[0] for name, values in parse_qs(url.query, True).items()}
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        step = {
            "GET": "get",
            "HEAD": "get",
            "PUT": "part" if "uploadId" in query else "put",
            "POST": "complete" if "uploadId" in query else "start",
            "DELETE": "abort",
        }[self.command]
        self.server.steps.append(step)
        self.server.signed.append(self.headers["Authorization"])
        fault = self.server.fault(step)
        if fault == "hang_up":
            self.close_connection = True
            return
        answer = getattr(self, f"_{step}")
        status, headers, reply = (
            (fault, {}, b"") if fault else answer(unquote(url.path[1:]), query, body)
        )
        if status >= 400:
            code = {403: "AccessDenied", 404: "NoSuchKey"}.get(status, "Refused")
            reply = f"<Error><Code>{code}</Code><Message>{code}</Message></Error>".encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(reply)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply * (self.command != "HEAD"))

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = _serve

    def _get(self, key, query, body):
        if (whole := self.server.objects.get(key)) is None:
            return 404, {}, b""
        if not self.headers["Range"]:
            return 200, {}, whole
        first, last = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers["Range"]).groups()
        part = whole[int(first) : int(last or len(whole)) + 1]
        extent = f"bytes {first}-{int(first) + len(part) - 1}/{len(whole)}"
        return 206, {"Content-Range": extent, "ETag": _etag(whole)}, part

    def _put(self, key, query, body):
        self.server.objects[key] = self.server.keep(body)
        return 200, {"ETag": _etag(body)}, b""

    def _start(self, key, query, body):
        self.server.uploads[number := str(next(self.server.numbers))] = {}
        return 200, {}, f"<Result><UploadId>{number}</UploadId></Result>".encode()

    def _part(self, key, query, body):
        self.server.uploads[query["uploadId"]][int(query["partNumber"])] = self.server.keep(body)
        return 200, {"ETag": _etag(body)}, b""

    def _complete(self, key, query, body):
        parts = self.server.uploads.pop(query["uploadId"])
        listed = re.findall(rb"<PartNumber>(\d+)", body)
        self.server.objects[key] = b"".join(parts[int(number)] for number in listed)
        return 200, {}, b"<Result><ETag>whole</ETag></Result>"

    def _abort(self, key, query, body):
        self.server.uploads.pop(query.get("uploadId"), None)
        return 204, {}, b""

    def log_message(self, *_):
        pass


class Store(ThreadingHTTPServer):
    """`objects` are by "bucket/key". `fault(step)` may give a status, or "hang_up".

    The steps are get, put, start, part, complete and abort. `keep` gives what is stored of a body.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.options = {"endpoint_url": self.url, "key": "OWNER", "secret": "hush"}
        self.objects, self.uploads, self.numbers = {}, {}, itertools.count()
        self.steps, self.signed = [], []
        self.fault, self.keep = lambda step: None, bytes
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

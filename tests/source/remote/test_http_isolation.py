"""A bad server costs other hosts, the disk and forked children nothing."""

import contextlib
import fcntl
import io
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import warpix as wx
from support import command
from support.checks import assert_reads
from support.http_server import Server, wait_until
from support.images import jpeg, noise, picture
from support.remote import NEVER, PIXELS, TILED, assert_tile, in_child

SMALL = jpeg(picture(8, 8))
OPTIONS = {"device": "cpu", "storage_options": {"timeout": NEVER, "max_attempts": 1}}


def test_stalled_hosts_take_no_connections_or_threads_from_another():
    with ThreadPoolExecutor(5) as pool, contextlib.ExitStack() as scope:
        stalled = [scope.enter_context(Server(fault=lambda _: "silent")) for _ in range(5)]
        calls = [
            pool.submit(wx.read_batch, [server.url("a")] * 64, on_error="collect", **OPTIONS)
            for server in stalled
        ]
        wait_until(lambda: all(len(server.requests) == 64 for server in stalled))
        with Server({"a": SMALL}) as healthy:
            healthy.gather(32)
            assert len(wx.read_batch([healthy.url("a")] * 64, **OPTIONS)) == 64
        assert healthy.most_busy >= 32 and not any(call.done() for call in calls)


def test_stalled_host_lets_the_rest_of_its_batch_pass():
    options = OPTIONS | {"storage_options": OPTIONS["storage_options"] | {"max_connections": 4}}
    with ThreadPoolExecutor(1) as pool, Server({"a": SMALL}) as healthy:
        with Server(fault=lambda _: "silent") as stalled:
            urls = [stalled.url("a")] * 150 + [healthy.url("a")] * 30
            call = pool.submit(wx.read_batch, urls, on_error="collect", **options)
            wait_until(lambda: len(healthy.requests) == 30 and len(stalled.requests) >= 4)
            assert len(stalled.requests) == 4
        assert set(call.result().errors) == set(range(150))


# It asks no name server, and finds the host on loopback once its standard input has ended.
SLOW_LOOKUP = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <netdb.h>
#include <unistd.h>
int getaddrinfo(const char *name, const char *port, const struct addrinfo *hints,
                struct addrinfo **found) {
    char line;
    if (*name == 's' && read(0, &line, 1) < 0) return EAI_FAIL;
    __typeof__(getaddrinfo) *real = dlsym(RTLD_NEXT, "getaddrinfo");
    return real("127.0.0.1", port, hints, found);
}
"""
PAST_THE_LOOKUP = """
import errno, sys, warpix
try:
    warpix.info(sys.argv[1].replace("127.0.0.1", "stalled.invalid"),
                storage_options={"timeout": 0.2, "max_attempts": 1})
except OSError as error:
    assert error.errno == errno.ETIMEDOUT
for _ in range(20):
    warpix.info(sys.argv[1])
"""


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_stalled_name_lookup_delays_no_other_host(tmp_path):
    library = tmp_path / "lookup.so"
    compiler = ["cc", "-shared", "-fPIC", "-o", library, "-xc", "-", "-ldl"]
    subprocess.run(
        compiler, input=SLOW_LOOKUP, text=True, check=True, env={"PATH": os.environ["PATH"]}
    )
    preloaded = f"{os.environ.get('LD_PRELOAD', '')} {library}"
    variables = os.environ | {"LD_PRELOAD": preloaded, "no_proxy": "*"}
    with Server({"a": SMALL}) as server:
        arguments = [sys.executable, "-c", PAST_THE_LOOKUP, server.url("a")]
        with subprocess.Popen(arguments, stdin=subprocess.PIPE, env=variables) as child:
            wait_until(lambda: server.requests or child.poll() is not None)
    assert child.returncode == 0
    assert [request.headers["host"] for request in server.requests] == [
        f"127.0.0.1:{server.port}"
    ] * 20


@pytest.mark.parametrize("reply", ["half", "late", "none"])
def test_timeout_behind_a_socks_proxy_ends_the_transfer(reply):
    """There libcurl looks the host up after it has connected. This proxy answers for the host."""
    head = b"HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\nII"
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        port = listener.getsockname()[1]
        config = {"proxies": {"http": f"socks5://127.0.0.1:{port}"}}
        options = {"timeout": 0.5, "max_attempts": 1, "config_kwargs": config}
        call = pool.submit(wx.info, f"http://127.0.0.2:{port}/a", storage_options=options)
        with listener.accept()[0] as connection:
            connection.settimeout(60)
            for answer in (b"\5\0", b"\5\0\0\1" + bytes(6), head * (reply == "half")):
                connection.recv(9999)
                connection.sendall(answer)
            with pytest.raises(wx.SourceError, match="timed out"):
                call.result()
            with contextlib.suppress(ConnectionError):
                connection.sendall(head * (reply == "late"))
                assert connection.recv(1) == b""


def test_slow_aws_files_hold_up_no_other_storage_and_no_fork(mock_s3, monkeypatch, tmp_path):
    """A lease makes others wait in open(), as a file server that hangs does."""
    (tmp_path / "config").touch()
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    read = lambda key: wx.info("s3://bucket/a", storage_options={"key": key, "secret": "s"})  # noqa: E731
    read("first")
    with ThreadPoolExecutor(1) as pool, (tmp_path / "config").open("rb") as held:
        try:
            fcntl.fcntl(held, fcntl.F_SETSIG, signal.SIGURG)  # which ends no process
            fcntl.fcntl(held, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        except OSError:
            pytest.skip("this file system has no leases")
        call = pool.submit(read, "second")
        wait_until(lambda: fcntl.fcntl(held, fcntl.F_GETLEASE) != fcntl.F_WRLCK)
        read("first")
        in_child(lambda: read("first"))
        assert [request.key for request in mock_s3.seen] == ["first"] * 3
    assert call.result().shape == (24, 32, 3)


@contextlib.contextmanager
def flood(start, announced):
    """A server whose one reply is `start` and then zeros. Gives its URL, and a function for how
    many MiB it could send, which includes what the sockets hold."""

    def serve():
        with listener.accept()[0] as connection, contextlib.suppress(OSError):
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 16)
            connection.recv(9999)
            length = f"Content-Length: {announced}\r\n" if announced else ""
            connection.sendall(f"HTTP/1.1 200 OK\r\n{length}\r\n".encode() + start)
            while len(sent) < 200:
                sent.append(connection.sendall(bytes(1 << 20)))

    sent = []
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/a", lambda: thread.join() or len(sent)


@pytest.mark.parametrize("announced", [1 << 30, 1 << 40, None])
@pytest.mark.parametrize("call", [wx.info, wx.open, wx.read])
def test_what_is_no_image_is_not_spooled(call, announced):
    with flood(b"PK\3\4", announced) as (url, sent):
        with pytest.raises(wx.UnsupportedError, match="ZIP"):
            call(url)
        assert sent() < 8


@pytest.mark.parametrize(("announced", "limit"), [(1 << 40, None), (1 << 30, 9**7), (None, 9**7)])
def test_spooling_ends_at_the_limit(announced, limit):
    with flood(TILED[:999], announced) as (url, sent):
        with pytest.raises(wx.LimitError, match=f"{limit or 64 << 30} bytes; max_spool_bytes"):
            wx.info(url, storage_options={"max_spool_bytes": limit})
        assert sent() < (8 if announced else 50)


def test_read_bytes_takes_what_it_needs():
    with flood(b"abcdef", 1 << 40) as (url, sent):
        assert wx.read_bytes(url, 2, 3, device="cpu").numpy().tobytes() == b"cde"
        assert sent() < 8


def test_the_limit_is_the_users():
    with Server({"a": TILED}, fault=lambda _: "no_range") as server:
        url, size = server.url("a"), len(TILED)
        assert_reads(url, PIXELS, "cpu", storage_options={"max_spool_bytes": size})
        command.run("info", "--max-spool-bytes", str(size), url)
        for name in ("info", "decode"):
            _, message = command.run(name, "--max-spool-bytes", str(size - 1), url, status=1)
            assert "max_spool_bytes" in message
        server.fault = lambda _: None
        file = wx.open(url, storage_options={"max_spool_bytes": size - 1})
        assert_tile(file, 3)
        server.fault = lambda _: "no_range"
        with pytest.raises(wx.LimitError):
            assert_tile(file, 4)


def test_other_formats_still_arrive_whole():
    pixels, bmp = noise(700, 700), io.BytesIO()
    Image.fromarray(pixels).save(bmp, "bmp")
    with Server({"a": bmp.getvalue()}, fault=lambda _: "no_range") as server:
        assert wx.read_bytes(server.url("a"), device="cpu").numpy().tobytes() == bmp.getvalue()
        decode = lambda data: np.asarray(Image.open(io.BytesIO(data)))  # noqa: E731
        assert_reads(server.url("a"), pixels, "cpu", other=decode)


@pytest.mark.parametrize("busy_with", ["range", "download", "redirect"])
def test_child_reads_what_a_thread_of_the_parent_was_fetching(busy_with):
    faults = {
        "range": [None, "silent"],
        "download": [None, "no_range", "silent", "no_range"],
        "redirect": [(302, {"Location": "a?1"}), None, 403, "silent"],
    }[busy_with]
    fault = lambda r: faults[r.number] if r.number < len(faults) else None  # noqa: E731
    with ThreadPoolExecutor(1) as pool, Server({"a": TILED}, fault=fault) as server:
        file = wx.open(server.url("a"), **OPTIONS)
        call = pool.submit(assert_tile, file, 4)
        wait_until(lambda: len(server.requests) > faults.index("silent"))
        in_child(lambda: assert_tile(file, 4))
        assert not call.done()


def test_forks_at_any_moment():
    def work():
        while not stop.is_set():
            assert_tile(file, 4)
            wx.info(server.url("a"))

    stop = threading.Event()
    with Server({"a": TILED}) as server, ThreadPoolExecutor(3) as pool:
        file = wx.open(server.url("a"))
        calls = [pool.submit(work) for _ in range(3)]
        try:
            for _ in range(20):
                in_child(lambda: assert_tile(file, 4))
        finally:
            stop.set()
        assert [call.result() for call in calls] == [None] * 3

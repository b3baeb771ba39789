"""The URLs that the library does not read itself, such as gs:// and zip://a::b, through fsspec."""

import errno
import os
import re
import urllib.parse
from collections.abc import Callable, Mapping
from typing import Any

from . import _fsspec, _imports, _storage, _urls
from ._errors import Error, UnsupportedError
from ._lazy import LazyFile, Turn

_PROTOCOL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)(?:://|::)")


def local_path(url: str) -> str | None:
    """The path that a file:// URL names, which the library reads as it does any other."""
    if _urls.scheme(url) not in ("file", "local") or "::" in url:
        return None
    path = os.path.expanduser(url.partition("://")[2])
    path = path.removeprefix("localhost") if path.startswith("localhost/") else path
    # fsspec takes the path as it stands, but Path.as_uri() escapes it.
    unescaped = os.fsdecode(urllib.parse.unquote_to_bytes(os.fsencode(path)))
    return os.path.abspath(
        unescaped if os.path.exists(unescaped) and not os.path.exists(path) else path
    )


def _protocols_in(url: str) -> list[str]:
    """A link without :// is the name of a protocol, but the last one is a path."""
    *outer, last = url.split("::")
    links = [*(f"{link}::" for link in outer), last]
    return [match[1] for link in links if (match := _PROTOCOL.match(link))]


def kind_of_store(url: str) -> object:
    """Is equal for URLs whose top-level storage options go to the same code; None if no code gets
    them. Of a chain, the first link does."""
    scheme = _urls.scheme(url)
    if scheme in _storage.SCHEMES:
        return "warpix"
    first = _protocols_in(url)[:1]
    if scheme is None or local_path(url) or not first or _missing(first):
        return None
    return _imports.load("fsspec").get_filesystem_class(first[0])


class Stores:
    """Finds the file systems of one call's URLs."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._options = options
        self._archives: dict[object, Any] = {}
        self._unconnected: list[Callable[[], None]] = []

    def connect(self) -> None:
        """fsspec keeps its instances by thread, so that they are best made on the caller's."""
        for connect in self._unconnected:
            connect()
        self._unconnected.clear()

    def source(self, url: str, whole: bool) -> tuple[_fsspec.Unopened, str] | Error:
        name, protocols = _urls.printable(url), _protocols_in(url)
        if missing := _missing(protocols):
            return UnsupportedError(f"{name}: {missing}")
        found: tuple[Any, str] | Exception | None = None
        process = os.getpid()

        def connect() -> None:
            nonlocal found
            try:
                found = self._locate(url, protocols)
            except Exception as cause:  # a backend may raise anything
                found = cause

        # The file system of an archive waits for its file when it is made.
        if not any(link.partition("://")[2] for link in url.split("::")[:-1]):
            self._unconnected.append(connect)

        def open_file(beside: str | None) -> LazyFile:
            known = found if process == os.getpid() else None
            if isinstance(known, Exception):
                raise known
            fs, path = known or self._locate(url, protocols)
            if beside is not None:
                if "?" in path:  # a signature or a version holds for one object
                    raise FileNotFoundError(errno.ENOENT, "the URL has a query")
                path = path[: path.rfind("/") + 1] + beside
            if compression := self._options.get("compression"):
                unopened = _imports.load("fsspec.core").OpenFile(fs, path, "rb", compression)
                file = _fsspec.open_open_file(unopened)
            else:
                file = _fsspec.open_path(fs, path, whole=whole)
            file.again = lambda: open_file(beside)
            return file

        return _fsspec.Unopened(open_file), name

    def locate(self, url: str) -> tuple[Any, str]:
        """The file system of a URL, and the path in it."""
        return self._make(url, _protocols_in(url))

    def _locate(self, url: str, protocols: list[str]) -> tuple[Any, str]:
        first, _, rest = url.partition("::")
        if not rest or not first.partition("://")[2]:
            return self._make(url, protocols)
        # The members of one archive share its index.
        key = protocols[0], rest, os.getpid()
        with Turn.of(self, key):
            if key not in self._archives:
                self._archives[key] = self._make(url, protocols)[0]
        return self._archives[key], self._archives[key]._strip_protocol(first)

    def _make(self, url: str, protocols: list[str]) -> tuple[Any, str]:
        options = {}
        for name, value in self._options.items():
            if not _storage.is_protocol(name, value):
                options[name] = value
            elif name in protocols or (name == "file" and "::" in url):
                options[name] = dict(value)  # fsspec changes it
        fs, path = _imports.load("fsspec.core").url_to_fs(url, **options)
        return fs, path


def missing_for(url: str) -> str | None:
    """What has to be installed to write to a URL, if anything."""
    try:
        _imports.load("fsspec")
    except ImportError:
        package = "s3fs" if _urls.scheme(url) == "s3" else "fsspec"
        return f"URLs are written through fsspec, which is not installed: pip install {package}"
    return _missing(_protocols_in(url))


def _missing(protocols: list[str]) -> str | None:
    """What has to be installed for these, if anything."""
    try:
        fsspec = _imports.load("fsspec")
    except ImportError:
        return (
            "URLs other than s3://, http://, https:// and file:// are read through fsspec, which "
            "is not installed: pip install fsspec"
        )
    for protocol in protocols:
        try:
            with _imports.no_fork():
                fsspec.get_filesystem_class(protocol)
        except ImportError as error:
            advice = error.args[0] if error.args and error.args[0] else error.__cause__
            return f"URLs with {protocol}:// need a package that is missing: {advice}"
        except ValueError:
            return f"URLs with {protocol}:// are known to neither warpix nor fsspec"
        except Exception as error:  # importing a backend may raise anything
            return f"the package for {protocol}:// cannot be imported: {_urls.describe(error)}"
    return None

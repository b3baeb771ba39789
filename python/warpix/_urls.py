"""URLs and paths for messages, without the parts that may be secret."""

import os
import re

_SCHEME = r"[A-Za-z][A-Za-z0-9+.:-]{1,63}://"
# A password may hold a slash, and then differs from a port only by not being a number.
_USER = r"(?:[^/?#]*@|[^/?#:\[]*:(?!\d*(?:[/?#]|$))[^@]*@)?"
_URL = re.compile(rf"({_SCHEME}){_USER}([^?#]*)(.*)", re.DOTALL)
# Where one link of an fsspec chain ends, as in zip://a.tif::https://host/all.zip.
_NEXT_LINK = re.compile(rf"::(?={_SCHEME})")
_IN_TEXT = re.compile(rf"{_SCHEME}[^\s'\"]*")
# One of fsspec's caches before a path, as in simplecache::/data/a.tif.
_CACHED_PATH = re.compile(r"(simplecache|filecache|blockcache|cached)::")


def scheme(path: str) -> str | None:
    """None for a local path, which includes the name of any file that only looks like a chain."""
    if url := _URL.match(path):
        return url[1].removesuffix("://").lower()
    cache = _CACHED_PATH.match(path)
    return cache[1] if cache and not os.path.lexists(path) else None


def is_data(path: str) -> bool:
    """Whether it is a data: URL, and not the name of a file."""
    return path[:5].lower() == "data:" and "," in path and not os.path.exists(path)


def public(path: str) -> str:
    """A URL without its user, password and query, which may be a signature. A path stays."""
    if is_data(path):
        return path[: min(path.index(","), 64)] + ",..."
    if not _URL.match(path):
        return path
    return "::".join(map(_public_link, _NEXT_LINK.split(path)))


def file_link(url: str) -> str:
    """The link of an fsspec chain that names the file, without its secrets."""
    while cache := _CACHED_PATH.match(url):
        url = url[cache.end() :]
    link = public(url)
    return link if scheme(link) == "s3" else link.partition("::")[0]  # a key may hold colons


def _public_link(link: str) -> str:
    url = _URL.match(link)
    if not url:
        return link
    is_key = url[1].lower() == "s3://" and "=" not in url[3]  # a key may hold ? and #
    return url[1] + url[2] + (url[3] if is_key else "")


def printable(path: str) -> str:
    """For messages. Bytes that are not UTF-8 become escapes, as in the library's own."""
    path = public(path)
    try:
        text = os.fsencode(path).decode(errors="backslashreplace")
    except UnicodeError:
        text = path.encode(errors="backslashreplace").decode()
    return text.replace("\0", "\\0")


def describe(error: BaseException) -> str:
    """Another library's exception, which may quote URLs."""
    text = f"{type(error).__name__}: {error}".removesuffix(": ")
    text = _IN_TEXT.sub(lambda url: public(url[0]), text)
    return text.encode(errors="backslashreplace").decode().replace("\0", "\\0")

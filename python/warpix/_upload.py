"""Uploads a finished file through fsspec, so that the old object stays unless all of it arrives."""

import functools
import os
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import _credentials, _fsspec_urls, _imports, _s3fs_options, _storage, _urls
from . import _storage_values as values
from ._errors import UnsupportedError, source_error, summary

# Memory holds one part at a time. S3 takes 10,000 parts.
PART_BYTES, _MOST_PARTS = 16 << 20, 9000
_COPY_BYTES = 1 << 20


class Upload:
    """Making it finds out what is missing or wrong, before anything is encoded."""

    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        self._name = _urls.printable(url)
        scheme = _urls.scheme(url)
        if scheme in ("http", "https"):
            raise UnsupportedError(f"{self._name}: {scheme}:// URLs cannot be written")
        if missing := _fsspec_urls.missing_for(url):
            raise UnsupportedError(f"{self._name}: {missing}")
        self._url, self._options = url, options
        self._connect()

    def _connect(self) -> None:
        url, options = self._url, self._options
        arguments = _s3fs_arguments(options) if _urls.scheme(url) == "s3" else None
        try:
            if arguments is None:
                self._fs, self._path = _fsspec_urls.Stores(options).locate(url)
            else:
                self._fs = _s3(_Arguments(arguments), _credentials.aws_state(), os.getpid())
                self._path = url.partition("://")[2]
        except Exception as cause:  # a backend may raise anything
            raise self._failure(cause) from cause

    def replaces(self, url: str) -> bool:
        """Whether that URL names the object that is written, perhaps in another spelling."""
        if _urls.scheme(url) != _urls.scheme(self._url):
            return False
        strip = self._fs._strip_protocol  # part of fsspec's interface for file systems
        return bool(strip(url) == strip(self._url))

    def _asks_for_keys(self) -> bool:
        found = _storage.for_s3(self._options)[0] if _urls.scheme(self._url) == "s3" else {}
        return "credentials" in found or "session" in found

    def _failure(self, cause: Exception) -> Exception:
        number, text = summary(cause)
        return source_error(number, f"{self._name}: writing failed: {text}")

    def run(self, local: str) -> None:
        if self._asks_for_keys():  # those that it gave may have expired by now
            self._connect()
        try:
            if not self._fs.async_impl:  # the object stores are the asynchronous file systems
                self._move_copy(local)
            elif os.path.getsize(local) > PART_BYTES:
                self._commit_parts(local)
            else:
                self._fs.pipe_file(self._path, Path(local).read_bytes())
        except Exception as cause:  # a backend may raise anything
            raise self._failure(cause) from cause

    def _commit_parts(self, local: str) -> None:
        part = max(PART_BYTES, os.path.getsize(local) // _MOST_PARTS)
        file = self._fs.open(self._path, "wb", block_size=part, autocommit=False)
        try:
            _copy(local, file)
            file.close()
            file.commit()
        except BaseException:
            file.closed = True  # or else its finalizer would send the rest
            with suppress(Exception):
                file.discard()
            raise
        finally:
            self._fs.invalidate_cache(self._path)

    def _move_copy(self, local: str) -> None:
        folder, slash, _ = self._path.rpartition("/")
        hidden = f"{folder}{slash}.warpix-{uuid.uuid4().hex}.part"
        try:
            with self._fs.open(hidden, "wb") as file:
                _copy(local, file)
            self._fs.mv(hidden, self._path)
        except BaseException:
            with suppress(Exception):
                self._fs.rm_file(hidden)
            raise


def _copy(local: str, file: Any) -> None:
    with open(local, "rb") as source:
        while content := source.read(_COPY_BYTES):
            file.write(content)


class _Arguments:
    """Is equal for equal arguments, and shows none of their secrets."""

    def __init__(self, given: dict[str, Any]) -> None:
        self.given, self._text = given, repr(given)

    def __hash__(self) -> int:
        return hash(self._text)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Arguments) and self._text == other._text


@functools.lru_cache(maxsize=8)
def _s3(arguments: _Arguments, aws_state: object, process: int) -> Any:
    """fsspec's own cache would keep an endpoint or keys that the environment no longer names."""
    return _imports.load("fsspec").filesystem("s3", skip_instance_cache=True, **arguments.given)


def _s3fs_arguments(options: Mapping[str, Any]) -> dict[str, Any]:
    """The same options as for reading, in s3fs's own spelling."""
    found, given = _storage.for_s3(options)
    if found.get("headers"):
        raise TypeError("storage_options['headers'] cannot be sent with an upload")
    if "credentials" in found or "session" in found:
        function = "credentials" in found
        ask = _credentials.ask_function if function else _credentials.ask_session
        keys = ask(found["credentials" if function else "session"].value)
        found |= dict(zip(("key", "secret", "token"), keys[:3], strict=True), profile=None)
    plain = "key", "secret", "token", "profile", "endpoint_url", "anon", "requester_pays", "use_ssl"
    arguments = {name: found[name] for name in plain if found.get(name) is not None}
    client = {"region_name": found.get("region")}
    client["verify"] = found.get("ca_bundle") and os.fsdecode(found["ca_bundle"])
    config = dict(values.mapping("config_kwargs", given.get("config_kwargs") or {}))
    if _s3fs_options.is_unsigned(config.get("signature_version")):
        del config["signature_version"]
    for ours, theirs in (("timeout", "read_timeout"), ("max_connections", "max_pool_connections")):
        config |= {theirs: found[ours]} if ours in found else {}
    if "max_attempts" in found:
        config["retries"] = {"total_max_attempts": found["max_attempts"]}
    if "addressing_style" in found:
        config["s3"] = {"addressing_style": found["addressing_style"], **config.get("s3", {})}
    return arguments | {
        "client_kwargs": {name: value for name, value in client.items() if value},
        "config_kwargs": config,
        "s3_additional_kwargs": dict(given.get("s3_additional_kwargs") or {}),
    }

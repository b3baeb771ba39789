"""The option `storage_options`: its spellings, and the library's storage for equal options."""

import functools
import math
import numbers
import os
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

from . import _core

_SPELLINGS = {
    "key": ("aws_access_key_id", "access_key_id", "access_key", "username"),
    "secret": ("aws_secret_access_key", "secret_access_key", "secret_key", "password"),
    "token": ("aws_session_token", "session_token"),
    "profile": ("profile_name", "aws_profile"),
    "region": ("region_name", "aws_region"),
    "endpoint_url": ("endpoint", "aws_endpoint_url", "aws_endpoint"),
    "anon": ("anonymous",),
}
_ALIASES = {alias: name for name, aliases in _SPELLINGS.items() for alias in aliases}
# What STS, a credential process and botocore call the parts of credentials.
_ANSWER_ALIASES = {
    **_ALIASES,
    "AccessKeyId": "key",
    "SecretAccessKey": "secret",
    "SessionToken": "token",
    **dict.fromkeys(("Expiration", "expiration", "expiry_time"), "expires"),
}
_LARGEST_COUNT = 2**31 - 1

_Credentials = tuple[str, str, str | None, int]


class _Same:
    """Is equal for the same object, which need not be hashable."""

    def __init__(self, value: Any) -> None:
        self.value = value
        # Each look-up of a method makes a new object.
        parts = (value.__self__, value.__func__) if hasattr(value, "__func__") else (value,)
        self._key = tuple(map(id, parts))

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and self._key == other._key


class _Settings(NamedTuple):
    key: str | None = None
    secret: str | None = None
    token: str | None = None
    profile: str | None = None
    region: str | None = None
    endpoint_url: str | None = None
    ca_bundle: bytes | None = None
    anon: bool = False
    requester_pays: bool = False
    max_attempts: int = 0
    max_connections: int = 0
    timeout: float = 0.0
    headers: tuple[str, ...] = ()
    credentials: _Same | None = None
    session: _Same | None = None

    def __repr__(self) -> str:
        return "<storage options>"


def storage(options: object) -> object:
    """What the extension takes for these options. No message quotes a value."""
    given: dict[str, Any] = {}
    for spelling, value in _entries(options, "storage_options"):
        name = _ALIASES.get(spelling, spelling)
        if name not in _Settings._fields:
            raise TypeError(
                f"storage_options has no key {spelling!r}; it takes "
                f"{', '.join(_Settings._fields)} and client_kwargs"
            )
        if value is not None:
            plain = _plain(name, f"storage_options[{spelling!r}]", value)
            if given.setdefault(name, plain) != plain:
                raise ValueError(f"storage_options gives two different values for {name}")
    if ("key" in given) != ("secret" in given) or ("token" in given and "key" not in given):
        raise ValueError("storage_options needs key and secret together, and both for a token")
    if len(rivals := sorted(given.keys() & {"key", "credentials", "session"})) > 1:
        raise ValueError(f"storage_options takes either {rivals[0]} or {rivals[1]}")
    if not given:
        return None
    # A storage remembers what it has found in the environment.
    environment = frozenset(item for item in os.environ.items() if item[0].startswith("AWS_"))
    return _shared(_Settings(**given), environment)


def _entries(options: object, label: str) -> Iterator[tuple[str, Any]]:
    if not isinstance(options, Mapping):
        raise TypeError(f"{label} must be a dict, not {type(options).__name__}")
    for name, value in options.items():
        if name == "client_kwargs":
            yield from _entries({} if value is None else value, name)
        elif name != "verify":
            yield name, value
        elif value is False:
            raise ValueError("TLS is always verified; give the server's certificate as ca_bundle")
        elif value is not True:
            yield "ca_bundle", value


def _plain(name: str, label: str, value: Any) -> object:
    def expect(holds: bool, kind: str) -> None:
        if not holds:
            raise TypeError(f"{label} must be {kind}, not {type(value).__name__}")

    match name:
        case "anon" | "requester_pays":
            expect(value in (True, False), "True or False")
            return bool(value)
        case "max_attempts" | "max_connections":
            expect(isinstance(value, numbers.Integral) and value is not True, "an integer")
            if value < 1:
                raise ValueError(f"{label} must be at least 1")
            return min(int(value), _LARGEST_COUNT)
        case "timeout":
            expect(isinstance(value, numbers.Real) and value is not True, "a number of seconds")
            if not 0 < value < math.inf:
                raise ValueError(f"{label} must be positive and finite")
            return float(value)
        case "headers":
            expect(isinstance(value, Mapping), "a dict")
            return tuple(_header(label, *item) for item in value.items())
        case "credentials":
            expect(callable(value), "a function")
            return _Same(value)
        case "session":
            expect(hasattr(value, "get_credentials"), "a boto3 or botocore session")
            return _Same(value)
        case "ca_bundle":
            expect(isinstance(value, str | bytes | os.PathLike), "a path")
            return os.fsencode(value)
    return _text(label, value)


def _text(label: str, value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{label} must be a string, not {type(value).__name__}")
    if not value.replace("\t", " ").isprintable():
        raise ValueError(f"{label} holds a line break or another control character")
    return value


def _header(label: str, name: object, value: object) -> str:
    name = _text(f"a name in {label}", name)
    if not name or ":" in name:
        raise ValueError(f"a name in {label} is empty or holds a colon")
    return f"{name}: {_text(f'the header {name}', value)}"


@functools.lru_cache(maxsize=32)
def _shared(settings: _Settings, environment: object) -> object:
    ask: Callable[[], _Credentials] | None = None
    if settings.credentials:
        ask = functools.partial(_ask_function, settings.credentials.value)
    if settings.session:
        session = settings.session.value
        ask = functools.partial(_ask_session, session)
        settings = settings._replace(region=settings.region or _region_of(session))
    return _core.storage(*settings[:-2], None if settings.anon else ask)


def _region_of(session: Any) -> Any:
    if hasattr(session, "get_config_variable"):
        return session.get_config_variable("region")
    return getattr(session, "region_name", None)


def _ask_session(session: Any) -> _Credentials:
    credentials = session.get_credentials()
    if credentials is None:
        raise LookupError("the session has no credentials")
    return _from_object(credentials)


def _from_object(credentials: Any) -> _Credentials:
    freeze = getattr(credentials, "get_frozen_credentials", None)
    now = freeze() if freeze else credentials
    # botocore has no public name for this. Without it, we ask again when the server refuses.
    expires = getattr(credentials, "_expiry_time", None)
    return _checked(now.access_key, now.secret_key, getattr(now, "token", None), expires)


def _ask_function(function: Callable[[], Any]) -> _Credentials:
    answer = function()
    if isinstance(answer, Mapping):
        parts = {_ANSWER_ALIASES.get(name, name): value for name, value in answer.items()}
        return _checked(*map(parts.get, ("key", "secret", "token", "expires")))
    if hasattr(answer, "access_key"):
        return _from_object(answer)
    if isinstance(answer, tuple | list) and 2 <= len(answer) <= 4:
        return _checked(*answer)
    raise TypeError(
        "credentials must return a dict or a tuple of key, secret, and perhaps token and expires, "
        f"not {type(answer).__name__}"
    )


def _checked(key: Any, secret: Any, token: Any = None, expires: Any = None) -> _Credentials:
    if isinstance(expires, str):
        expires = datetime.fromisoformat(expires)
    if isinstance(expires, datetime):
        expires = expires.replace(tzinfo=expires.tzinfo or UTC).timestamp()
    token = _text("the token", token) if token else None
    return _text("the key", key), _text("the secret", secret), token, int(expires or 0)

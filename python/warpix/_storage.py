"""The option `storage_options` for the URLs that the library reads itself: its keys, and one
storage for equal options."""

import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from . import _core, _credentials, _imports, _s3fs_options, _sessions
from . import _storage_values as values
from ._credentials import ask_function
from ._errors import source_error, warn_of_omission

SCHEMES = ("s3", "http", "https")

_KEYS: dict[str, Callable[[str, Any], object]] = {
    **dict.fromkeys(("key", "secret", "token", "profile", "region", "endpoint_url"), values.text),
    "ca_bundle": values.path,
    **dict.fromkeys(("anon", "requester_pays", "use_ssl", "version_aware"), values.flag),
    **dict.fromkeys(("max_attempts", "max_connections"), values.count),
    "max_spool_bytes": values.size,
    "timeout": values.seconds,
    "headers": values.headers,
    "credentials": values.function,
    "session": values.session,
}
_GROUPS = {
    "config_kwargs": _s3fs_options.from_config,
    "s3_additional_kwargs": _s3fs_options.from_arguments,
}
# The values of wpx_switch and wpx_s3_addressing.
_SWITCH = {None: 0, False: 1, True: 2}
_ADDRESSING = {None: 0, "auto": 1, "path": 2, "virtual": 3}
_SWITCHES = ("fips", "dualstack", "accelerate", "ignores_endpoints")
# The keys that hold no secret and name no server, and so may go to every kind of store.
_HARMLESS = {
    *("anon", "requester_pays", "version_aware", "ca_bundle", "compression"),
    *("max_attempts", "max_connections", "max_spool_bytes", "timeout"),
    *_s3fs_options.WITHOUT_EFFECT,
}
# The keys that may lead to another object.
_LOCATING = ("endpoint_url", "profile", "headers", "version_aware", "ignores_endpoints")


class _Settings(NamedTuple):
    """The arguments of _core.storage."""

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
    max_spool_bytes: int = 0
    connect_timeout: float = 0.0
    http_proxy: str | None = None
    https_proxy: str | None = None
    addressing: int = 0
    fips: int = 0
    dualstack: int = 0
    accelerate: int = 0
    ignores_endpoints: int = 0
    settings_only: bool = False
    plain_http: bool = False
    version_aware: bool = False
    ask: Callable[..., Any] | None = None
    finds: bool = False  # `ask` stands for find_credentials rather than for credentials

    def __repr__(self) -> str:
        return "<storage options>"


class _Given(frozenset[tuple[str, Any]]):
    def __repr__(self) -> str:
        return "<storage options>"


def is_protocol(name: object, value: object) -> bool:
    """Whether this entry holds the options of one protocol, as in {"s3": {...}, "gs": {...}}."""
    if not isinstance(value, Mapping) or name in (*_KEYS, *_GROUPS, "client_kwargs"):
        return False
    if name in SCHEMES:
        return True
    try:
        registry = _imports.load("fsspec.registry")
    except ImportError:
        return False
    return name in registry.known_implementations or name in registry.registry


def _for_scheme(options: Any, scheme: str) -> dict[str, Any]:
    values.expect(isinstance(options, Mapping), "storage_options", "a dict", options)
    idle = _s3fs_options.WITHOUT_EFFECT
    common = {k: v for k, v in options.items() if k not in idle and not is_protocol(k, v)}
    return common | dict(options[scheme] if is_protocol(scheme, options.get(scheme)) else {})


def check(options: object) -> None:
    for scheme in SCHEMES:
        _parse(options, scheme)


def check_shared(options: Mapping[str, Any]) -> None:
    """For options that several kinds of store get, since one's token must not reach another."""
    for name, value in options.items():
        if value is None or values.ALIASES.get(name, name) in _HARMLESS:
            continue
        if not is_protocol(name, value):
            raise ValueError(
                f"the sources lie in several kinds of store, and storage_options[{name!r}] would "
                "go to all of them; put it under its protocol, as in {'s3': {...}, 'gs': {...}}"
            )


def storage(options: object, scheme: str = "s3") -> object:
    """What the extension takes for URLs of this scheme; None for the library's defaults."""
    given = _parse({} if options is None else options, scheme)
    in_s3 = scheme == "s3"
    if not given and not in_s3:
        return None
    if not in_s3:
        given.pop("s3_headers", None)
        given.pop("session", None)
    elif "session" in given:
        given = _with_session(given)
    # A storage remembers what it has found in the environment.
    brings_keys = given.keys() & {"credentials", "session"}
    state = _credentials.aws_variables if brings_keys else _credentials.aws_state
    with _imports.no_fork():  # also keeps threads from each making one, and asking for credentials
        return _shared(_Given(given.items()), state() if in_s3 else None)


def for_s3(options: object) -> tuple[dict[str, Any], dict[str, Any]]:
    """The settings for s3:// URLs under our own names, and the options that gave them."""
    given = _parse(options, "s3")
    return _with_session(given) if "session" in given else given, _for_scheme(options, "s3")


def locating(options: object, scheme: str) -> list[object]:
    """Those of the settings that may lead to another object."""
    given = _parse(options or {}, scheme)
    if scheme == "s3" and "session" in given:
        given = _with_session(given)
    return [given.get(name) for name in _LOCATING]


def _parse(options: object, scheme: str) -> dict[str, Any]:
    given: dict[str, Any] = {}
    grouped: dict[str, Any] = {}
    for spelling, value in _entries(_for_scheme(options, scheme), "storage_options"):
        name, label = values.ALIASES.get(spelling, spelling), f"storage_options[{spelling!r}]"
        if name not in _KEYS and name not in _GROUPS and name not in _s3fs_options.WITHOUT_EFFECT:
            raise TypeError(
                f"storage_options has no key {spelling!r}; it takes {', '.join(_KEYS)}, "
                f"{', '.join(_GROUPS)} and client_kwargs. Beside other kinds of source, options "
                "for fsspec go under their protocol, as in {'gs': {...}}"
            )
        if value is not None and name in _GROUPS:
            grouped |= _GROUPS[name](label, value)
        elif value is not None and name in _KEYS:
            plain = _KEYS[name](label, value)
            if given.setdefault(name, plain) != plain:
                raise ValueError(f"storage_options gives two different values for {name}")
    if ("key" in given) != ("secret" in given) or ("token" in given and "key" not in given):
        raise ValueError("storage_options needs key and secret together, and both for a token")
    if len(rivals := sorted(given.keys() & {"key", "credentials", "session"})) > 1:
        raise ValueError(f"storage_options takes either {rivals[0]} or {rivals[1]}")
    # s3fs's default of False does not undo UNSIGNED or RequestPayer.
    wins = {name: True for name in ("anon", "requester_pays") if grouped.get(name)}
    return grouped | given | wins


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


def _with_session(given: dict[str, Any]) -> dict[str, Any]:
    session = given["session"].value
    try:
        theirs = dict(_sessions.settings_of(session))
    except LookupError as error:
        raise source_error(None, f"the session's settings cannot be read: {error}") from None
    if given.get("ignores_endpoints"):
        theirs.pop("endpoint_url", None)
    own = _sessions.profile_of(session)
    if theirs.get("settings_only") and given.get("profile", own) != own:
        warn_of_omission("storage_options has a session, so its other profile is not used")
    return theirs | given


@functools.lru_cache(maxsize=32)
def _shared(items: _Given, aws_state: object) -> object:
    given = dict(items)
    ask: Callable[..., Any] | None = None
    finds = False
    if "credentials" in given:
        ask = functools.partial(ask_function, given["credentials"].value)
    elif "session" in given:
        ask = functools.partial(_credentials.ask_session, given["session"].value)
    elif aws_state is not None:
        ask, finds = _credentials.Chain(given.get("profile"), given.get("region")), True
    headers = (*given.get("headers", ()), *given.get("s3_headers", ()))
    if "user_agent" in given and not any(h.lower().startswith("user-agent:") for h in headers):
        headers = (*headers, f"User-Agent: {given['user_agent']}")
    given |= {name: _SWITCH[given.get(name)] for name in _SWITCHES}
    settings = _Settings(**{name: given[name] for name in _Settings._fields if name in given})
    settings = settings._replace(
        headers=headers,
        addressing=_ADDRESSING.get(given.get("addressing_style"), 0),
        plain_http=not given.get("use_ssl", True),
        ask=None if settings.anon else ask,
        finds=finds,
    )
    return _core.storage(*settings)

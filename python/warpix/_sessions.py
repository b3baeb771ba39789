"""Where a boto3 session reads from, and storage options that can be pickled although it cannot."""

import functools
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

from . import _botocore, _credentials, _imports, _s3fs_options
from . import _storage_values as values

# botocore's names for the credentials that it can find anew from a profile and its surroundings.
_RENEWABLE = {
    "assume-role",
    "assume-role-with-web-identity",
    "container-role",
    "custom-process",
    "iam-role",
    "login",
    "sso",
}
# The library asks this many seconds before credentials expire.
_EARLY = 300
_AMAZON = re.compile(
    r"https://s3(-fips)?(\.dualstack)?(\.[a-z0-9-]+)?\.amazonaws\.(com|com\.cn|eu)"
)
_FILE_VARIABLES = ("config_file", "credentials_file")
# What botocore's Config sets even when it was not told to.
_CONFIG_DEFAULTS = {"connect_timeout": 60, "read_timeout": 60, "max_pool_connections": 10}


def settings_of(session: Any) -> dict[str, Any]:
    """The session's endpoint and all that goes with it, by the names of _storage."""
    if isinstance(session, _SessionCopy):
        return session.settings()
    if _credentials.botocore_session(session) is None:
        region = getattr(session, "region_name", None)
        return {"region": region} if region else {}
    with _imports.no_fork(), _botocore.without_secrets():
        return _ask_client(values.Same(session), _credentials.aws_variables())


@functools.lru_cache(maxsize=32)
def _ask_client(session: values.Same, variables: object) -> dict[str, Any]:
    """botocore resolves the settings by making a client. An unsigned one needs no credentials."""
    botocore = _imports.load("botocore")
    unsigned = _imports.load("botocore.config").Config(signature_version=botocore.UNSIGNED)
    core = _credentials.botocore_session(session.value)
    make = session.value.client if hasattr(session.value, "client") else core.create_client
    client = make("s3", config=unsigned)
    meta = _credentials.run(_meta_of(client)) if hasattr(client, "__aenter__") else client.meta
    found = _from_default_config(core.get_default_client_config())
    section = meta.config.s3 or {}
    found |= {
        "settings_only": True,
        "region": "us-east-1" if meta.region_name == "aws-global" else meta.region_name,
        "addressing_style": section.get("addressing_style"),
    }
    if amazon := _AMAZON.fullmatch(meta.endpoint_url):
        found |= {
            "fips": bool(amazon[1] or meta.config.use_fips_endpoint),
            "dualstack": bool(amazon[2]),
            "accelerate": bool(section.get("use_accelerate_endpoint")),
        }
    else:
        found["endpoint_url"] = meta.endpoint_url
    if bundle := core.get_config_variable("ca_bundle"):
        found["ca_bundle"] = values.path("the session's ca_bundle", bundle)
    found["max_attempts"] = (meta.config.retries or {}).get("total_max_attempts")
    return {name: value for name, value in found.items() if value is not None}


async def _meta_of(context: Any) -> Any:
    """For aiobotocore's sessions."""
    async with context as client:
        return client.meta


def _from_default_config(config: Any) -> dict[str, Any]:
    if config is None:
        return {}
    chosen = {
        name: getattr(config, name)
        for name in (*_CONFIG_DEFAULTS, "proxies")
        if getattr(config, name) != _CONFIG_DEFAULTS.get(name)
    }
    found = _s3fs_options.from_config("the session's client config", chosen)
    return found | ({"anon": True} if _s3fs_options.is_unsigned(config.signature_version) else {})


def profile_of(session: Any) -> Any:
    if isinstance(session, _SessionCopy):
        return session._profile or "default"
    return getattr(session, "profile_name", None) or getattr(session, "profile", None) or "default"


class Portable(dict[str, Any]):
    """A copy of storage options."""

    def __reduce__(self) -> tuple[object, ...]:
        return Portable, (_with_copied_sessions(self),)


def _with_copied_sessions(options: Mapping[str, Any]) -> dict[str, Any]:
    copied = dict(options)
    for name, value in options.items():
        if name in ("client_kwargs", "s3", "http", "https") and isinstance(value, Mapping):
            copied[name] = _with_copied_sessions(value)
        elif name == "session" and hasattr(value, "get_credentials"):
            copied[name] = value if isinstance(value, _SessionCopy) else _SessionCopy(value)
    return copied


def portable(options: Mapping[str, Any] | None) -> Any:
    return Portable(options) if options else None


class _SessionCopy:
    """A session's settings and present credentials, and where to look for the next ones."""

    # Earlier releases pickled neither.
    _settings: dict[str, Any] | None = None
    _files: tuple[tuple[str, str], ...] = ()

    def __init__(self, session: Any) -> None:
        self._settings = settings_of(session)
        self.region_name = self._settings.get("region")
        profile = profile_of(session)
        self._profile = None if profile == "default" else profile
        if core := _credentials.botocore_session(session):
            own = core.instance_variables()
            self._files = tuple((name, str(own[name])) for name in _FILE_VARIABLES if own.get(name))
        self._method, self._frozen = _credentials.of_session(session)

    def settings(self) -> dict[str, Any]:
        if self._settings is not None:
            return self._settings
        known = {"region": self.region_name, "profile": self._profile}
        return {name: value for name, value in known.items() if value}

    def get_credentials(self) -> object:
        if self._frozen is None:
            return None
        key, secret, token, expires = self._frozen
        if expires and time.time() >= expires - _EARLY:
            if renewed := self._renewed():
                return renewed
            if time.time() >= expires:
                raise LookupError(
                    "those of the pickled session have expired, and this process cannot renew "
                    "them; give it the session's profile, or pass a credentials function"
                )
        return SimpleNamespace(access_key=key, secret_key=secret, token=token, _expiry_time=expires)

    def _renewed(self) -> object:
        """Credentials of another kind would be somebody else's."""
        if self._method in _RENEWABLE:
            with suppress(Exception):  # no botocore, no such profile, no login
                session = _own_session(self._profile, self._files, self._method == "iam-role")
                credentials = session.get_credentials()
                if credentials.method == self._method:
                    _credentials.from_object(credentials)
                    return credentials
        return None


@functools.lru_cache(maxsize=8)
def _own_session(
    profile: str | None, files: tuple[tuple[str, str], ...], instance_role: bool
) -> Any:
    _imports.load("botocore.session")
    return _botocore.make_session({"profile": profile, **dict(files)}, instance_role)

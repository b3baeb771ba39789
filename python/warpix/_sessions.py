"""Storage options that can be pickled although they hold a boto3 session, which cannot."""

import functools
import importlib
import time
from collections.abc import Mapping
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

from . import _storage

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


class Portable(dict[str, Any]):
    """A copy of storage options."""

    def __reduce__(self) -> tuple[object, ...]:
        entries = _storage._entries(self, "storage_options")
        options = {name: value for name, value in entries if value is not None}
        session = options.get("session")
        if session is not None and not isinstance(session, _SessionCopy):
            options["session"] = _SessionCopy(session)
        return Portable, (options,)


def portable(options: Mapping[str, Any] | None) -> Any:
    return Portable(options) if options else None


class _SessionCopy:
    """A session's present credentials, and the profile in which to look for the next ones."""

    def __init__(self, session: Any) -> None:
        self.region_name = _storage._region_of(session)
        profile = getattr(session, "profile_name", None) or getattr(session, "profile", None)
        self._profile = None if profile == "default" else profile
        credentials = session.get_credentials()
        self._method = getattr(credentials, "method", None)
        self._frozen = None if credentials is None else _storage._from_object(credentials)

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
                credentials = _own_session(self._profile).get_credentials()
                if credentials.method == self._method:
                    credentials.get_frozen_credentials()
                    return credentials
        return None


@functools.lru_cache(maxsize=8)
def _own_session(profile: str | None) -> Any:
    return importlib.import_module("botocore.session").Session(profile=profile)

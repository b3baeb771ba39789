"""AWS credentials for the library: from a function, a session, or botocore's own chain."""

import inspect
import os
import stat
import threading
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, TypeVar, cast

from . import _imports
from ._botocore import make_session, without_secrets
from ._storage_values import ALIASES, text

# What STS, a credential process and botocore call the parts of credentials.
_ANSWER_ALIASES = {
    **ALIASES,
    "AccessKeyId": "key",
    "SecretAccessKey": "secret",
    "SessionToken": "token",
    **dict.fromkeys(("Expiration", "expiration", "expiry_time"), "expires"),
}
_AWS_FILES = {
    "AWS_SHARED_CREDENTIALS_FILE": "~/.aws/credentials",
    "AWS_CONFIG_FILE": "~/.aws/config",
}

_Result = TypeVar("_Result")
Credentials = tuple[str, str, str | None, int]

# The credentials that a thread is freezing, for which botocore holds their lock.
_freezing: list[Any] = []


def _unlock_in_child() -> None:
    for credentials in _freezing:
        if hasattr(credentials, "_refresh_lock"):
            credentials._refresh_lock = threading.Lock()
    _freezing.clear()


os.register_at_fork(after_in_child=_unlock_in_child)


def aws_variables() -> frozenset[tuple[str, str]]:
    return frozenset((name, os.environ.get(name, "")) for name in os.environ if name[:4] == "AWS_")


def aws_state() -> object:
    """Differs after any change to the AWS variables or files."""
    stamps = []
    for variable, usual in _AWS_FILES.items():
        with suppress(OSError):
            facts = os.stat(os.path.expanduser(os.environ.get(variable) or usual))
            if stat.S_ISREG(facts.st_mode):
                stamps.append((variable, facts.st_ino, facts.st_size, facts.st_ctime_ns))
    return aws_variables(), *stamps


def botocore_session(session: Any) -> Any:
    """The one behind a boto3 session, or itself; None for a session of the user's own making."""
    core = getattr(session, "_session", session)
    return core if hasattr(core, "create_client") else None


class Chain:
    """Gets what the library cannot: roles, SSO and processes. Without botocore it gives None.

    It serves one state of the AWS variables and files. An open file keeps the endpoint of that
    state, and so must never get the keys of a later one.
    """

    def __init__(self, profile: str | None, region: str | None) -> None:
        self._variables = {"profile": profile, "region": region}
        self._state = aws_state()
        self._found: Any = None

    def __call__(self, instance_role: bool) -> Credentials | None:
        try:
            _imports.load("botocore.session")
        except ImportError:
            return None
        unchanged = self._state == aws_state()
        if not unchanged and self._found is None:
            raise LookupError(
                "the AWS variables or files have changed since the file was opened; open it again"
            )
        with without_secrets():
            if unchanged:  # the old session would give again the keys that a server has refused
                self._found = make_session(self._variables, instance_role).get_credentials()
            return None if self._found is None else from_object(self._found)


def of_session(session: Any) -> tuple[Any, Credentials | None]:
    """botocore's name for the kind of its credentials, and their present state."""

    def get() -> tuple[Any, Credentials | None]:
        found = session.get_credentials()
        if inspect.isawaitable(found):  # aiobotocore's, which is what s3fs takes
            return run(_of_async_session(found))
        return getattr(found, "method", None), None if found is None else from_object(found)

    if botocore_session(session) is None:
        return get()
    with without_secrets():
        return get()


async def _of_async_session(pending: Any) -> tuple[Any, Credentials | None]:
    if (found := await pending) is None:
        return None, None
    now = await found.get_frozen_credentials()
    expires = getattr(found, "_expiry_time", None)
    return found.method, _checked(now.access_key, now.secret_key, now.token, expires)


def run(coroutine: Coroutine[Any, Any, _Result]) -> _Result:
    asyncio = _imports.load("asyncio")
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return cast(_Result, asyncio.run(coroutine))
    # This thread has an event loop already, as a notebook's has.
    with _imports.load("concurrent.futures").ThreadPoolExecutor(1) as pool:
        return cast(_Result, pool.submit(asyncio.run, coroutine).result())


def ask_session(session: Any) -> Credentials:
    if (credentials := of_session(session)[1]) is None:
        raise LookupError("the session has no credentials")
    return credentials


def from_object(credentials: Any) -> Credentials:
    freeze = getattr(credentials, "get_frozen_credentials", None)
    _freezing.append(credentials)
    try:
        now = freeze() if freeze else credentials
    finally:
        _freezing.remove(credentials)
    # botocore has no public name for this. Without it, we ask again when the server refuses.
    expires = getattr(credentials, "_expiry_time", None)
    return _checked(now.access_key, now.secret_key, getattr(now, "token", None), expires)


def ask_function(function: Callable[[], Any]) -> Credentials:
    answer = function()
    if isinstance(answer, Mapping):
        parts = {_ANSWER_ALIASES.get(name, name): value for name, value in answer.items()}
        return _checked(*map(parts.get, ("key", "secret", "token", "expires")))
    if hasattr(answer, "access_key"):
        return from_object(answer)
    if isinstance(answer, tuple | list) and 2 <= len(answer) <= 4:
        return _checked(*answer)
    raise TypeError(
        "credentials must return a dict or a tuple of key, secret, and perhaps token and expires, "
        f"not {type(answer).__name__}"
    )


def _checked(key: Any, secret: Any, token: Any = None, expires: Any = None) -> Credentials:
    if isinstance(expires, str):
        expires = datetime.fromisoformat(expires)
    if isinstance(expires, datetime):
        expires = expires.replace(tzinfo=expires.tzinfo or UTC).timestamp()
    token = text("the token", token) if token else None
    return text("the key", key), text("the secret", secret), token, int(expires or 0)

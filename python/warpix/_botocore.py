"""botocore's chain of credentials.

The command carries this file and runs it as a program, in whichever Python it finds. So it imports
nothing of warpix, and keeps to the syntax of Python 3.6.
"""

import importlib
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

# The texts of other exceptions may quote what an issuer of credentials has answered.
_QUOTABLE = {
    "ConnectTimeoutError",
    "EndpointConnectionError",
    "FileNotFoundError",
    "InfiniteLoopConfigError",
    "InvalidConfigError",
    "LoginRefreshRequired",
    "LoginTokenLoadError",
    "MissingDependencyException",
    "NoCredentialsError",
    "NoRegionError",
    "PartialCredentialsError",
    "PermissionError",
    "ProfileNotFound",
    "ReadTimeoutError",
    "SSOTokenLoadError",
    "TokenRetrievalError",
    "UnauthorizedSSOTokenError",
}


@contextmanager
def without_secrets() -> "Iterator[None]":
    """For calls of botocore."""
    try:
        yield
    except Exception as error:
        kind, response = type(error).__name__, getattr(error, "response", None)
        if kind in _QUOTABLE:
            raise LookupError(f"botocore raised {kind}: {error}") from None
        code = response.get("Error", {}).get("Code") if isinstance(response, dict) else None
        detail = code or getattr(error, "kwargs", {}).get("provider")
        raise LookupError(
            f"botocore raised {kind}{f' ({detail})' if detail else ''}; its text may hold secrets, "
            "and `aws sts get-caller-identity` shows it"
        ) from None


def make_session(variables: "Mapping[str, str | None]", instance_role: bool) -> Any:
    """`variables` are a session's own, such as "profile" and "region"."""
    session = importlib.import_module("botocore.session").Session()
    for name, value in variables.items():
        if value:
            session.set_config_variable(name, value)
    if not instance_role:
        session.get_component("credential_provider").remove("iam-role")
    return session


def _answer(instance_role: bool) -> "list[object]":
    """The lines for the command: "none"; "error" and a message; or "keys", the key, the secret,
    the token and the seconds from 1970 to their end."""
    try:
        importlib.import_module("botocore.session")
    except ImportError:
        return ["none"]
    try:
        with without_secrets():
            found = make_session({}, instance_role).get_credentials()
            now = found and found.get_frozen_credentials()
    except LookupError as error:
        return ["error", " ".join(str(error).split())]
    if not now:
        return ["none"]
    expires = getattr(found, "_expiry_time", None)
    seconds = int(expires.timestamp()) if expires else 0
    return ["keys", now.access_key, now.secret_key, now.token or "", seconds]


if __name__ == "__main__":
    print(*_answer(sys.argv[1] == "instance"), sep="\n")

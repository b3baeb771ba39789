"""Keeps the tests on loopback, and away from the developer's AWS account."""

import os
import socket

LOOPBACK = "localhost,127.0.0.1,127.0.0.2,::1,127.0.0.0/8"

# Bound but not listening: the port is ours, and refuses every connection.
_dead_end = socket.socket()


def confine():
    _dead_end.bind(("127.0.0.1", 0))
    nowhere = f"http://127.0.0.1:{_dead_end.getsockname()[1]}"
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        AWS_CONFIG_FILE=os.devnull,
        BOTO_CONFIG=os.devnull,
        AWS_EC2_METADATA_DISABLED="true",
        AWS_ENDPOINT_URL=nowhere,
    )
    # The tests of installing run pip, which needs its package index.
    if "WARPIX_WHEEL" in os.environ:
        return
    proxies = dict.fromkeys(("http_proxy", "https_proxy", "all_proxy"), nowhere)
    for name, value in (proxies | {"no_proxy": LOOPBACK}).items():
        os.environ[name] = os.environ[name.upper()] = value

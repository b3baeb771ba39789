"""s3fs's `config_kwargs` and `s3_additional_kwargs`, as settings of ours."""

import base64
import hashlib
from typing import Any

from . import _storage_values as values


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These tune caches, listings, uploads or fsspec's event loop. No read of ours depends on them.
WITHOUT_EFFECT = _names(
    "api_version asynchronous aws_account_id batch_size block_size cache_options cache_regions "
    "cache_type default_block_size default_cache_type default_fill_cache fill_cache "
    "fixed_upload_size listings_expiry_time local_expiry_check loop max_concurrency max_paths "
    "same_scheme simple_links skip_instance_cache use_listings_cache"
)
_CONFIG_WITHOUT_EFFECT = _names(
    "account_id_endpoint_mode defaults_mode disable_request_compression "
    "endpoint_discovery_enabled inject_host_prefix parameter_validation "
    "request_checksum_calculation request_min_compression_size_bytes "
    "response_checksum_validation s3_disable_express_session_auth sigv4a_signing_region_set "
    "tcp_keepalive"
)
_S3_WITHOUT_EFFECT = _names(
    "payload_signing_enabled s3_disable_multiregion_access_points us_east_1_regional_endpoint "
    "use_arn_region"
)
# The arguments of uploads, and those that only change the headers of a reply.
_ARGUMENTS_WITHOUT_EFFECT = _names(
    "ACL BucketKeyEnabled CacheControl ChecksumAlgorithm ChecksumMode ContentDisposition "
    "ContentEncoding ContentLanguage ContentType Expires GrantFullControl GrantRead GrantReadACP "
    "GrantWriteACP Metadata MetadataDirective ObjectLockLegalHoldStatus ObjectLockMode "
    "ObjectLockRetainUntilDate ResponseCacheControl ResponseContentDisposition "
    "ResponseContentLanguage ResponseContentType ResponseExpires SSEKMSEncryptionContext "
    "SSEKMSKeyId ServerSideEncryption StorageClass Tagging TaggingDirective "
    "WebsiteRedirectLocation"
)
_CONFIG = {
    "region_name": ("region", values.text),
    "read_timeout": ("timeout", values.seconds),
    "connect_timeout": ("connect_timeout", values.seconds),
    "max_pool_connections": ("max_connections", values.count),
    "use_fips_endpoint": ("fips", values.flag),
    "use_dualstack_endpoint": ("dualstack", values.flag),
    "ignore_configured_endpoint_urls": ("ignores_endpoints", values.flag),
}
_AGENT_PARTS = ("user_agent", "user_agent_appid", "user_agent_extra")
_CUSTOMER_KEY = "x-amz-server-side-encryption-customer"
_HEADERS = {
    "SSECustomerAlgorithm": f"{_CUSTOMER_KEY}-algorithm",
    "SSECustomerKey": f"{_CUSTOMER_KEY}-key",
    "SSECustomerKeyMD5": f"{_CUSTOMER_KEY}-key-MD5",
    "ExpectedBucketOwner": "x-amz-expected-bucket-owner",
}


def _refuse(label: str, name: object) -> TypeError:
    return TypeError(f"{label} has the key {name!r}, which warpix cannot honour")


def from_config(label: str, config: object) -> dict[str, Any]:
    """The settings that the arguments of a botocore Config stand for."""
    given = values.mapping(label, config)
    found: dict[str, Any] = {}
    if agent := [values.text(label, given.pop(name)) for name in _AGENT_PARTS if name in given]:
        found["user_agent"] = " ".join(agent)
    for name, value in given.items():
        inner = f"{label}[{name!r}]"
        if name in _CONFIG:
            ours, convert = _CONFIG[name]
            found[ours] = convert(inner, value)
        elif name == "s3":
            found = _from_s3_section(inner, value) | found
        elif name == "retries":
            found |= _from_retries(inner, value)
        elif name == "proxies":
            found |= _from_proxies(inner, value)
        elif name == "signature_version":
            found |= _from_signature(inner, value)
        elif name not in _CONFIG_WITHOUT_EFFECT and value != {}:
            raise _refuse(label, name)
    return found


def _from_s3_section(label: str, section: object) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in values.mapping(label, section).items():
        if name == "addressing_style":
            if value not in ("auto", "path", "virtual"):
                raise ValueError(f"{label}[{name!r}] must be 'auto', 'path' or 'virtual'")
            found[name] = value
        elif name in ("use_accelerate_endpoint", "use_dualstack_endpoint"):
            found[name.split("_")[1]] = values.flag(f"{label}[{name!r}]", value)
        elif name not in _S3_WITHOUT_EFFECT:
            raise _refuse(label, name)
    return found


def _from_retries(label: str, retries: object) -> dict[str, Any]:
    given = values.mapping(label, retries)
    if unknown := given.keys() - {"mode", "max_attempts", "total_max_attempts"}:
        raise _refuse(label, min(unknown))
    if "total_max_attempts" in given:
        return {"max_attempts": values.count(label, given["total_max_attempts"])}
    if "max_attempts" in given:  # botocore does not count the first attempt here
        return {
            "max_attempts": values.count(label, values.count(label, given["max_attempts"], 0) + 1)
        }
    return {}


def _from_proxies(label: str, proxies: object) -> dict[str, Any]:
    given = values.mapping(label, proxies)
    if unknown := given.keys() - {"http", "https"}:
        raise _refuse(label, min(unknown))
    return {f"{scheme}_proxy": values.text(label, url) for scheme, url in given.items()}


def is_unsigned(signature_version: object) -> bool:
    return type(signature_version).__name__ == "UNSIGNED" or signature_version == "unsigned"


def _from_signature(label: str, version: object) -> dict[str, Any]:
    if is_unsigned(version):
        return {"anon": True}
    if version not in ("s3v4", "v4"):
        raise ValueError(f"{label} must be 's3v4' or UNSIGNED: warpix signs in no other way")
    return {}


def from_arguments(label: str, arguments: object) -> dict[str, Any]:
    """The settings that extra arguments of GetObject stand for."""
    given = values.mapping(label, arguments)
    found: dict[str, Any] = {}
    if payer := given.pop("RequestPayer", None):
        if payer != "requester":
            raise ValueError(f"{label}['RequestPayer'] must be 'requester'")
        found["requester_pays"] = True
    if "SSECustomerKey" in given:
        given.setdefault("SSECustomerAlgorithm", "AES256")
    # As in botocore, a key that comes with its digest is in base64 already.
    if "SSECustomerKey" in given and "SSECustomerKeyMD5" not in given:
        key = given["SSECustomerKey"]
        values.expect(isinstance(key, str | bytes), f"{label}['SSECustomerKey']", "bytes", key)
        key = key.encode() if isinstance(key, str) else key
        digest = hashlib.md5(key, usedforsecurity=False).digest()
        given["SSECustomerKey"] = base64.b64encode(key).decode()
        given["SSECustomerKeyMD5"] = base64.b64encode(digest).decode()
    if unknown := given.keys() - _HEADERS.keys() - _ARGUMENTS_WITHOUT_EFFECT:
        raise _refuse(label, min(unknown))
    if lines := [values.header(label, _HEADERS[n], given[n]) for n in _HEADERS if n in given]:
        found["s3_headers"] = tuple(lines)
    return found

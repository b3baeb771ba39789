"""How storage_options are understood, and how URLs are shown. No request is made."""

from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

import warpix as wx
from warpix import _storage, _urls

KEYS = {"key": "id", "secret": "hush"}


def test_equal_options_share_a_storage(monkeypatch):
    first = _storage.storage({**KEYS, "client_kwargs": {"region_name": "eu-west-1"}, "token": None})
    aliased = {"region": "eu-west-1", "aws_secret_access_key": "hush", "aws_access_key_id": "id"}
    assert _storage.storage(aliased) is first
    assert _storage.storage(KEYS) is not first
    monkeypatch.setenv("AWS_PROFILE", "another")
    assert _storage.storage(aliased) is not first


@pytest.mark.parametrize(
    ("options", "kind", "words"),
    [
        ("hush", TypeError, "a dict"),
        ({"secrets": "hush"}, TypeError, "no key 'secrets'"),
        ({"client_kwargs": {"config": "hush"}}, TypeError, "no key 'config'"),
        ({"secret": "hush"}, ValueError, "together"),
        ({**KEYS, "secret": b"hush"}, TypeError, "a string"),
        ({**KEYS, "aws_secret_access_key": "hush2"}, ValueError, "two different"),
        ({**KEYS, "credentials": dict}, ValueError, "either"),
        ({"headers": {"A": "hush\r\nB: c"}}, ValueError, "line break"),
        ({"headers": {"A: hush": ""}}, ValueError, "colon"),
        ({"client_kwargs": {"verify": False}}, ValueError, "always verified"),
        ({"anon": "false"}, TypeError, "True or False"),
        ({"max_attempts": 0}, ValueError, "at least 1"),
        ({"timeout": float("nan")}, ValueError, "positive"),
        ({"session": "hush"}, TypeError, "session"),
        ({"max_spool_bytes": 0}, ValueError, "at least 1"),
        ({"s3": {"secrets": "hush"}}, TypeError, "no key 'secrets'"),
        ({"config_kwargs": {"signature_version": "s3"}}, ValueError, "no other way"),
        ({"config_kwargs": {"client_cert": "hush"}}, TypeError, "'client_cert'.*cannot honour"),
        ({"config_kwargs": {"s3": {"addressing_style": "hush"}}}, ValueError, "'virtual'"),
        ({"s3_additional_kwargs": {"IfMatch": "hush"}}, TypeError, "'IfMatch'.*cannot honour"),
        ({"s3_additional_kwargs": {"VersionId": "hush"}}, TypeError, "cannot honour"),
        ({"s3_additional_kwargs": {"ExpectedBucketOwner": "hush\n"}}, ValueError, "line break"),
    ],
)
def test_wrong_options(options, kind, words):
    for call in (wx.read, wx.info, wx.open, wx.read_bytes):
        with pytest.raises(kind, match=words) as caught:
            call(b"", storage_options=options)
        assert "hush" not in repr(caught.value)


def test_what_a_credentials_function_may_return():
    when = datetime(2040, 1, 2, tzinfo=UTC)
    sts = {"AccessKeyId": "k", "SecretAccessKey": "s", "SessionToken": "t", "Expiration": when}
    for answer in (sts, sts | {"Expiration": "2040-01-02T00:00:00Z"}, ("k", "s", "t", when)):
        assert _storage.ask_function(lambda a=answer: a) == ("k", "s", "t", when.timestamp())
    frozen = SimpleNamespace(access_key="k", secret_key="s", token=None)
    assert _storage.ask_function(lambda: frozen) == ("k", "s", None, 0)


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://me:hush@host:8/a@b.tif?hush#hush", "https://host:8/a@b.tif"),
        ("https://host:8/a@b.tif", "https://host:8/a@b.tif"),
        ("https://host?mail=a@hush", "https://host"),
        ("s3://id:hu/sh@bucket/what?#1.tif", "s3://bucket/what?#1.tif"),
        ("simplecache::https://host/a?hush", "simplecache::https://host/a"),
        ("zip://a.tif::https://me:hush@[::1]/z?hush", "zip://a.tif::https://[::1]/z"),
        ("folder/a://b?c", "folder/a://b?c"),
    ],
)
def test_how_a_url_is_shown(url, shown):
    assert _urls.public(url) == shown

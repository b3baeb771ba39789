"""s3fs's options lead to the requests that botocore makes for them."""

import copy

import pytest

import warpix as wx
from support.s3 import (
    KEY,
    KEYS,
    SECRET,
    Mock,
    assert_reads,
    botocore_signature,
    failure,
    refusal,
    through_proxy,
)

boto3 = pytest.importorskip("boto3")
from botocore import UNSIGNED  # noqa: E402
from botocore.config import Config  # noqa: E402
from botocore.exceptions import ProxyConnectionError  # noqa: E402

URL = "s3://bucket/a.jpg"


def test_options_without_effect(mock_s3):
    assert_reads(
        URL, **KEYS, default_block_size=2**20, default_fill_cache=False, default_cache_type="none",
        skip_instance_cache=True, use_listings_cache=False, listings_expiry_time=1, max_paths=1,
        asynchronous=False, loop=None, cache_regions=True, max_concurrency=4, version_aware=False,
        client_kwargs={"use_ssl": True, "api_version": None},
        config_kwargs={"signature_version": "s3v4", "tcp_keepalive": True, "connector_args": {}},
        s3_additional_kwargs={"ACL": "private", "ServerSideEncryption": "AES256"},
    )  # fmt: skip
    assert mock_s3.seen[0].names == "host;x-amz-content-sha256;x-amz-date"


@pytest.mark.parametrize(
    "arguments",
    [
        {"SSECustomerAlgorithm": "AES256", "SSECustomerKey": bytes(range(32))},
        {"SSECustomerAlgorithm": "AES256", "SSECustomerKey": "k" * 32},
        {"SSECustomerAlgorithm": "AES256", "SSECustomerKey": "a2V5", "SSECustomerKeyMD5": "bWQ1"},
        {"RequestPayer": "requester", "ExpectedBucketOwner": "123456789012"},
    ],
)
def test_additional_arguments_go_to_s3_alone(mock_s3, arguments):
    def chosen(request):
        starts = ("x-amz-server", "x-amz-request", "x-amz-expected")
        return {k.lower(): v for k, v in request.headers.items() if k.lower().startswith(starts)}

    client = boto3.Session(KEY, SECRET).client("s3")
    client.get_object(Bucket="bucket", Key="a.jpg", **arguments)["Body"].read()
    options = {**KEYS, "s3_additional_kwargs": arguments, "requester_pays": False}
    wx.read_batch([URL, f"{mock_s3.url}/plain"], device="cpu", storage_options=options)
    theirs, (ours, plain) = mock_s3.seen[0], sorted(mock_s3.seen[1:], key=lambda r: r.path)
    assert chosen(ours) == chosen(theirs) != {} == chosen(plain)
    assert ours.signature == botocore_signature(ours)


@pytest.mark.parametrize(
    "config",
    [
        {"s3": {"addressing_style": "path"}},
        {"use_fips_endpoint": True},
        {"use_dualstack_endpoint": True},
        {"use_fips_endpoint": True, "s3": {"use_dualstack_endpoint": True}},
        {"s3": {"use_accelerate_endpoint": True}},
        {"s3": {"use_accelerate_endpoint": True}, "use_dualstack_endpoint": True},
    ],
)
def test_hosts_from_options_profiles_and_sessions(mock_s3, monkeypatch, tmp_path, config):
    through_proxy(mock_s3, monkeypatch)
    settings = Config(**copy.deepcopy(config), retries={"total_max_attempts": 1})
    client = boto3.Session(KEY, SECRET, None, "us-west-2").client("s3", config=settings)
    with pytest.raises(ProxyConnectionError):
        client.get_object(Bucket="bucket", Key="a")
    lines = [f"{name} = {value}" for name, value in config.items() if name != "s3"]
    lines += [f"s3 =\n  {name} = {value}" for name, value in config.get("s3", {}).items()]
    (tmp_path / "config").write_text("\n".join(["[profile lab]", *lines]))
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    session = boto3.Session(KEY, SECRET, profile_name="lab")
    for options in (
        {**KEYS, "config_kwargs": config},
        {**KEYS, "profile": "lab"},
        {"session": session},
    ):
        failure(URL, **options, region="us-west-2", max_attempts=1)
    assert mock_s3.tunnels == mock_s3.tunnels[:1] * 4


def test_options_switch_off_what_variables_switch_on(mock_s3, monkeypatch):
    through_proxy(mock_s3, monkeypatch)
    for name in ("USE_FIPS_ENDPOINT", "USE_DUALSTACK_ENDPOINT"):
        monkeypatch.setenv(f"AWS_{name}", "true")
    monkeypatch.setenv("AWS_ENDPOINT_URL", mock_s3.url)
    config = {"use_fips_endpoint": False, "use_dualstack_endpoint": False}
    config["ignore_configured_endpoint_urls"] = True
    assert_reads(URL, **KEYS, use_ssl=False, region="us-west-2", config_kwargs=config)
    assert mock_s3.seen[0].headers["Host"] == "bucket.s3.us-west-2.amazonaws.com"


def test_version_aware(mock_s3):
    url = f"{URL}?versionId=a+b/c"
    assert_reads(url, **KEYS, version_aware=True)
    assert_reads(url, **KEYS)
    versioned, plain = mock_s3.seen
    assert (versioned.path, versioned.query) == ("/bucket/a.jpg", "versionId=a%2Bb%2Fc")
    assert versioned.signature == botocore_signature(versioned)
    assert (plain.path, plain.query) == ("/bucket/a.jpg%3FversionId%3Da%2Bb/c", "")


def test_config_of_the_transport(mock_s3):
    config = {"signature_version": UNSIGNED, "user_agent_extra": "lab/1", "connect_timeout": 99}
    assert_reads(URL, **KEYS, anon=False, config_kwargs=config)
    assert (mock_s3.seen[0].key, mock_s3.seen[0].headers["User-Agent"]) == (None, "lab/1")
    with Mock() as proxy:
        assert_reads(URL, config_kwargs={"proxies": {"http": proxy.url}})
    assert (len(proxy.seen), len(mock_s3.seen)) == (1, 1)
    mock_s3.rule = lambda _: refusal(503, "SlowDown")
    for retries in ({"max_attempts": 1, "mode": "standard"}, {"total_max_attempts": 2}):
        assert "after 2 attempts" in str(failure(URL, config_kwargs={"retries": retries}))


def test_options_under_their_protocol(mock_s3):
    options = {"s3": KEYS, "http": {"headers": {"Mine": "1"}}, "max_attempts": 1}
    wx.read_batch([URL, f"{mock_s3.url}/plain"], device="cpu", storage_options=options)
    seen = {request.path: (request.key, request.headers["Mine"]) for request in mock_s3.seen}
    assert seen == {"/bucket/a.jpg": (KEY, None), "/plain": (None, "1")}

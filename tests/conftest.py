"""Fixtures that choose where a test decodes, and what it can reach."""

import hashlib

import pytest

pytest.register_assert_rewrite("support")

from support.environment import has_real_gpu, stand_in  # noqa: E402
from support.network import confine  # noqa: E402

confine()


def pytest_addoption(parser):
    parser.addoption(
        "--one-in", type=int, default=1, metavar="N", help="run one in N of each test's cases"
    )
    parser.addoption("--seed", default="0", help="any text; it chooses the cases of --one-in")
    parser.addoption("--without-cpu", action="store_true", help="leave out the device 'cpu'")


def pytest_collection_modifyitems(config, items):
    """Keeps the seed's choice of cases, and at least one of each test on each device."""
    cases = {}
    for item in items:
        device = item.callspec.params.get("device") if hasattr(item, "callspec") else None
        if not (device == "cpu" and config.getoption("--without-cpu")):
            cases.setdefault((item.nodeid.partition("[")[0], device), []).append(item)
    seed, kept = config.getoption("--seed"), set()
    for group in cases.values():
        group.sort(key=lambda item: hashlib.sha256(f"{seed} {item.nodeid}".encode()).digest())
        kept.update(group[:: config.getoption("--one-in")])
    items[:] = [item for item in items if item in kept]


def pytest_terminal_summary(terminalreporter, config):
    share, seed = config.getoption("--one-in"), config.getoption("--seed")
    if share > 1:
        terminalreporter.write_line(f"A share of the cases; to repeat: ONE_IN={share} SEED={seed}")


@pytest.fixture
def mock_s3(monkeypatch):
    """A mock that s3:// URLs lead to."""
    from support.s3 import Mock

    with Mock() as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        yield server


@pytest.fixture
def cuda():
    """The name of a device that runs our kernels: a GPU or the stand-in driver."""
    if not (stand_in() or has_real_gpu()):
        pytest.skip("no GPU, and WARPIX_CUDA_DRIVER does not name the stand-in driver")
    return "cuda"


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    return request.getfixturevalue("cuda") if request.param == "cuda" else "cpu"


@pytest.fixture
def real_gpu():
    if not has_real_gpu():
        pytest.skip("needs a real GPU")
    return "cuda"


@pytest.fixture
def driver():
    """The stand-in driver's test hooks."""
    hooks = stand_in()
    if not hooks:
        pytest.skip("needs the stand-in driver, named by WARPIX_CUDA_DRIVER")
    yield hooks
    hooks.wpx_emu_fail_call(0)


@pytest.fixture
def torch_gpu(real_gpu):
    if not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    return real_gpu


@pytest.fixture(params=["cpu", "cuda"])
def torch_device(request):
    """PyTorch cannot use the stand-in driver."""
    return request.getfixturevalue("torch_gpu") if request.param == "cuda" else "cpu"

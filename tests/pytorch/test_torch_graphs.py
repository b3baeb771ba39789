"""torch.cuda.graph and torch.compile beside warpix's threads, on a real GPU."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import warpix as wx
from support.captures import ACTIONS, DATA, PIXELS
from support.checks import assert_same

torch = pytest.importorskip("torch")

import warpix.torch  # noqa: E402


def captured(meanwhile):
    """Runs it within a capture in the default mode, which must then replay."""
    x, graph = torch.ones(8, device="cuda"), torch.cuda.CUDAGraph()
    x + 1
    with torch.cuda.graph(graph):
        y = x + 1
        meanwhile()
        y = y + 1
    graph.replay()
    assert y.tolist() == [3] * 8


def beside_a_capture(work):
    with ThreadPoolExecutor(1) as pool:
        captured(lambda: pool.submit(work).result())


@pytest.mark.parametrize("action", ACTIONS)
def test_any_call_on_another_thread(torch_gpu, action):
    beside_a_capture(ACTIONS[action])


@pytest.mark.parametrize("to", ["torch", "cupy"])
def test_results_that_a_framework_allocates(torch_gpu, to):
    if to == "cupy":
        pytest.importorskip("cupy").get_default_memory_pool().free_all_blocks()
    results = []

    def work():
        results.append(wx.read_batch([DATA] * 999, to=to, stack=True).stacked)
        results.append(wx.encode(results[0][5], "jpeg", to=to, device="cuda"))

    beside_a_capture(work)  # which empties PyTorch's cache first
    assert_same(torch.from_dlpack(results[0])[-1].cpu().numpy(), PIXELS)


@pytest.mark.parametrize("side_stream", [False, True])
def test_dropping_a_tensor(torch_gpu, side_stream):
    with torch.cuda.stream(torch.cuda.Stream() if side_stream else None):
        held = [torch.from_dlpack(wx.read(DATA, device="cuda")) for _ in range(2)]
    beside_a_capture(lambda: (held.pop(), wx.release_scratch()))
    captured(held.pop)


def test_a_call_within_the_capture_is_refused_and_harms_nothing(torch_gpu):
    def read():
        with pytest.raises(wx.DeviceError, match="being captured"):
            wx.read(DATA, to="torch")

    captured(read)


class GatedSamples:
    """Batches of 4, of which the second is fetched only once `go` is set."""

    def __init__(self):
        self.go, self.third_begun = threading.Event(), threading.Event()

    def __len__(self):
        return 24

    def __getitem__(self, index):
        if index >= 4:
            self.go.wait()
        if index >= 8:
            self.third_begun.set()
        return (b"damaged" if index == 5 else DATA), index


@pytest.mark.filterwarnings("ignore:skipped sample")
def test_a_loader_prefetches_during_a_capture(torch_gpu):
    samples = GatedSamples()
    batches = iter(wx.torch.Loader(samples, 4, resize=(900, 900), scale=True, on_error="skip"))
    first, _ = next(batches)
    captured(lambda: (samples.go.set(), samples.third_begun.wait(), next(batches)))
    for images, _ in batches:
        assert torch.equal(images, first)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")
def test_a_compiled_model_with_cuda_graphs_trains_from_the_loader(torch_gpu):
    def net(x):
        return (x * 2).sum(dim=(2, 3)).relu()

    compiled = torch.compile(net, mode="reduce-overhead", dynamic=False)
    done = threading.Event()

    def churn():
        with torch.cuda.stream(torch.cuda.Stream()):
            while not done.is_set():
                torch.from_dlpack(wx.read(DATA, device="cuda", resize=(2000, 2000)))

    with ThreadPoolExecutor(1) as pool:
        churning = pool.submit(churn)
        try:
            for side in 32, 48:  # each size is captured anew
                loader = wx.torch.Loader([(DATA, 0)] * 64, 4, resize=(side, side), scale=True)
                for images, _ in loader:
                    torch.testing.assert_close(compiled(images), net(images), rtol=1e-4, atol=0)
        finally:
            done.set()
        churning.result()
    counters = torch._dynamo.utils.counters
    assert counters["inductor"]["cudagraph_skips"] == 0
    assert torch._inductor.cudagraph_trees.get_manager(0, create_if_none_exists=False).roots


@pytest.mark.parametrize("by_interface", [False, True])
def test_freeing_parked_memory_waits_for_its_users(torch_gpu, by_interface):
    """The stream that reads it is not the one that imported it, so only a full wait is safe."""
    image = wx.read(DATA, device="cuda")
    with torch.cuda.stream(torch.cuda.Stream()):
        tensor = torch.as_tensor(image, device="cuda") if by_interface else torch.from_dlpack(image)
    kept, user = torch.empty_like(tensor), torch.cuda.Stream()
    kept.copy_(tensor)
    wx.release_scratch()  # freeing scratch would wait too
    with torch.cuda.stream(user):
        torch.cuda._sleep(400_000_000)
        kept.copy_(tensor)
    del image, tensor
    assert not user.query(), "dropping waited"
    wx.release_scratch()
    assert user.query()
    assert_same(kept.cpu().numpy(), PIXELS)

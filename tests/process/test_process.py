"""A good guest in its process: CUDA's start, a missing driver, fork, threads and exit."""

import functools
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

import warpix as wx
from support.checks import check, check_batch
from support.images import jpeg, picture
from support.programs import run_program


@pytest.fixture
def run(tmp_path):
    return functools.partial(run_program, tmp_path)


def test_cuda_starts_only_when_a_gpu_is_needed(run, cuda):
    run("""
        def driver_loaded():
            return "libcuda.so" in pathlib.Path("/proc/self/maps").read_text()

        wx.info(DATA), wx.info("a.jpg"), decodes(device="cpu")
        wx.set_scratch_limit(wx.scratch_limit()), wx.scratch_size(), wx.release_scratch()
        assert not driver_loaded()
        assert not {"torch", "cupy", "jax"} & set(sys.modules)
        assert wx.read(DATA).device == "cuda:0"
        assert driver_loaded()
    """)


def test_without_a_driver_the_cpu_is_the_default(run, tmp_path):
    run(
        """
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            for _ in range(3):
                image = decodes()[0]
        assert (image.device, image.route) == ("cpu", "cpu")
        assert len(caught) <= 1
        assert "driver" in refusal(device="cuda")
        assert "driver" in refusal(fallback=False)
        decodes(device="cpu", fallback=False)
        """,
        WARPIX_CUDA_DRIVER=str(tmp_path / "absent.so"),
    )


def test_a_forked_child_is_told_how_to_get_cuda(run, cuda):
    run("""
        kept = [decodes(device="cuda", fallback=False)]

        def child():
            assert "spawn" in refusal(device="cuda")
            decodes(device="cpu")
            kept.clear()
            wx.release_scratch()

        in_child(child)
        assert np.array_equal(kept[0][7].numpy(), WANT)
        decodes(device="cuda", fallback=False)
    """)


def test_a_child_forked_before_cuda_started_may_use_it(run, device):
    run(f"""
        decodes(device="cpu")
        in_child(lambda: decodes(device="{device}", fallback=False))
        decodes(device="cpu")
    """)


@pytest.mark.skipif(
    "libasan" in os.environ.get("LD_PRELOAD", ""),
    reason="ASan's allocator can deadlock in the child of a busy process",
)
def test_fork_while_another_thread_decodes(run):
    run("""
        def child():
            decodes(device="cpu")
            os._exit(0)

        def keep_busy():
            while not done.is_set():
                decodes(device="cpu")

        done = threading.Event()
        threading.Thread(target=keep_busy).start()
        try:
            for _ in range(20):
                in_child(child)
        finally:
            done.set()
    """)


def test_exit_with_live_arrays(run, device):
    run(f"""
        batch = decodes(device="{device}", fallback=False, stack=True)
        view, capsule = batch[0][::2], batch[1].__dlpack__()
        cycle = [wx.read(DATA, device="{device}")]
        cycle.append(cycle)
    """)


def test_exit_while_a_daemon_thread_decodes(run, device):
    run(f"""
        def forever():
            while True:
                wx.read_batch([DATA] * 8, device="{device}", fallback=False)
                started.set()

        started = threading.Event()
        threading.Thread(target=forever, daemon=True).start()
        assert started.wait(40)
    """)


@pytest.mark.parametrize("threads", ["1", "37"])
def test_any_number_of_worker_threads(run, device, threads):
    run(f'decodes(device="{device}", fallback=False)', WARPIX_THREADS=threads)


def test_calls_from_many_threads(device):
    def work(seed):
        files = [jpeg(picture(40 + seed, 90 - i, seed=seed), cpu_only=i == 2) for i in range(4)]
        check(files[0], device, layout="CHW")
        check_batch(files, device, fallback=True)
        with pytest.raises(wx.CorruptError):
            wx.read(files[1][:-50], device=device, fallback=False)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(32)))

"""Loader's thread and stream: working ahead, and leaving nothing behind."""

import signal
import subprocess
import sys
import threading

import pytest

import warpix as wx
from support.programs import INTERRUPTING, run_program
from support.torch_data import loader_threads, numbered, numbers_in

torch = pytest.importorskip("torch")
Loader = wx.torch.Loader
SAMPLES = numbered(40)
SPIN_CYCLES = 2_000_000_000  # about a second


def test_it_decodes_ahead_but_no_further_than_asked():
    collated = threading.Semaphore(0)
    loader = Loader(SAMPLES, 2, prefetch=3, collate_labels=lambda _: collated.release())
    for _ in loader:
        assert all(collated.acquire(timeout=30) for _ in range(4))
        # That is time enough for the first loader to decode more, if it would.
        assert len(list(Loader(SAMPLES * 5, 2))) == 100
        assert not collated.acquire(blocking=False)
        break


def test_every_way_out_of_the_loop_ends_the_thread():
    loader = Loader(SAMPLES, 2)
    for _ in loader:
        assert loader_threads()
        break
    assert not loader_threads()
    with pytest.raises(ZeroDivisionError) as _kept_with_its_frames:
        for _ in loader:
            raise ZeroDivisionError
    assert not loader_threads()
    with pytest.raises(wx.CorruptError) as _kept_with_its_frames:
        list(Loader(numbered(9, bad={3}), 2))
    assert not loader_threads()
    assert len(list(loader)) == 20 and not loader_threads()
    held = iter(loader)
    next(held)
    loader.close()
    assert not loader_threads()


def test_an_iterables_exception_comes_after_its_batches():
    def batches():
        yield SAMPLES[:3]
        raise ConnectionError

    seen = []
    with pytest.raises(ConnectionError):
        for images, _ in Loader(batches()):
            seen += numbers_in(images)
    assert seen == [0, 1, 2] and not loader_threads()


@pytest.mark.parametrize("stuck_in", ["iterable", "decoder", "model"])
def test_ctrl_c(stuck_in):
    handled = threading.Event()

    def handle(number, frame):
        handled.set()
        raise KeyboardInterrupt

    def interrupt(place):
        if place == stuck_in:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            assert handled.wait(60)

    def batches():
        for step in range(9):
            interrupt("iterable" if step == 5 else None)
            yield SAMPLES[step : step + 3]

    def collate(labels):
        interrupt("decoder" if labels[0] == 5 else None)

    previous = signal.signal(signal.SIGINT, handle)
    try:
        with pytest.raises(KeyboardInterrupt):
            for _ in Loader(batches(), collate_labels=collate):
                interrupt("model")
    finally:
        signal.signal(signal.SIGINT, previous)
    # Ctrl-C does not wait for the thread, which may be in the user's code.
    for thread in loader_threads():
        thread.join(60)
    assert not loader_threads()


def test_pytorch_loads_on_demand_and_python_exits_within_an_epoch(tmp_path):
    (tmp_path / "a.jpg").write_bytes(SAMPLES[0][0])
    program = (
        "import sys, warpix\n"
        "assert 'torch' not in sys.modules and not hasattr(warpix, 'torches')\n"
        "held = iter(warpix.torch.Loader([(sys.argv[1], 0)] * 100_000, 64))\n"
        "print(tuple(next(held)[0].shape))"
    )
    command = [sys.executable, "-c", program, tmp_path / "a.jpg"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stdout, result.stderr) == (0, "(64, 3, 24, 24)\n", "")


def test_without_pytorch_the_error_names_the_extra():
    program = "import sys, warpix; sys.modules['torch'] = None; warpix.torch"
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "pip install 'warpix[torch]'" in result.stderr


@pytest.mark.parametrize("on_side_stream", [False, True])
def test_a_busy_stream_neither_delays_decoding_nor_loses_its_batches(torch_gpu, on_side_stream):
    loader = Loader(SAMPLES, 2, random_resized_crop=16, device=torch_gpu)
    stream = torch.cuda.Stream() if on_side_stream else torch.cuda.default_stream()
    with torch.cuda.stream(stream):
        # Loading a kernel or growing a pool may wait for the whole GPU, so the first pass warms up.
        for cycles in (1, SPIN_CYCLES):
            copies = None
            torch.cuda.synchronize()
            torch.cuda._sleep(cycles)
            copies = [(images.clone(), labels.clone()) for images, labels in loader]
        assert not stream.query()
        images, labels = map(torch.cat, zip(*copies, strict=True))
        assert numbers_in(images) == labels.tolist() == list(range(40))


def test_ctrl_c_ends_a_pass_whose_thread_waits_for_a_pipe(tmp_path):
    program = """
import warpix.torch

loader = wx.torch.Loader([("pipe", 0)] * 4, 2, device="cpu")
interrupted(lambda: list(loader))
for thread in threading.enumerate():
    if thread is not threading.current_thread():
        thread.join()
"""
    run_program(tmp_path, INTERRUPTING + program)

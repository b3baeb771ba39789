"""Loader across ranks: each sample once, and as many steps everywhere."""

import json
import os
import subprocess
import sys
from itertools import product
from pathlib import Path

import pytest

import warpix as wx
from support.torch_data import numbered, numbers_in

torch = pytest.importorskip("torch")
SAMPLES = numbered(26, size=(8, 8))
BAD_NUMBERS = {1, 3, 5, 7, 10}  # unshuffled, the whole first batch of rank 1


@pytest.mark.parametrize(("world_size", "batch_size"), list(product((1, 2, 3), (1, 2, 4))))
@pytest.mark.parametrize("drop_last", [False, True])
def test_shares_of_any_size(world_size, batch_size, drop_last):
    options = {"shuffle": True, "drop_last": drop_last, "world_size": world_size, "device": "cpu"}
    for count in range(len(SAMPLES)):
        seen, sizes, lengths = [], set(), set()
        for rank in range(world_size):
            loader = wx.torch.Loader(SAMPLES[:count], batch_size, rank=rank, **options)
            batches = list(loader)
            lengths |= {len(batches), len(loader)}
            sizes |= {len(labels) for _, labels in batches}
            seen += [n for _, labels in batches for n in labels.tolist()]
        assert len(lengths) == 1 and len(seen) == len(set(seen))
        assert len(seen) == count - drop_last * (count % (batch_size * world_size))
        may_be_empty = batch_size == 1 or count < world_size
        assert sizes <= set(range(batch_size if drop_last else not may_be_empty, batch_size + 1))


@pytest.mark.filterwarnings("ignore:skipped sample")
@pytest.mark.parametrize("channels_last", [False, True])
def test_a_wholly_bad_batch_is_empty_but_keeps_its_form(torch_device, channels_last):
    samples = [(data, {"id": n}) for data, n in numbered(4, bad={1, 3})]
    options = {"on_error": "skip", "random_resized_crop": (6, 9), "dtype": torch.bfloat16}
    options |= {"device": torch_device, "channels_last": channels_last}
    ((images, labels),) = wx.torch.Loader(samples, 2, rank=1, world_size=2, **options)
    assert (images.shape, images.dtype) == ((0, 3, 6, 9), torch.bfloat16)
    assert (labels["id"].shape, labels["id"].dtype) == ((0,), torch.int64)
    assert images.device.type == labels["id"].device.type == torch_device


def train(rank, store):
    torch.distributed.init_process_group("gloo", f"file://{store}", rank=rank, world_size=2)
    nn = torch.nn
    layers = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Flatten(), nn.Linear(4 * 6 * 6, 17)
    model = nn.parallel.DistributedDataParallel(nn.Sequential(*layers))
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    options = {"random_resized_crop": 8, "random_flip": True, "on_error": "skip", "device": "cpu"}
    shuffled = wx.torch.Loader(numbered(17), 4, shuffle=True, **options)
    damaged = wx.torch.Loader(numbered(17, BAD_NUMBERS), 4, **options)
    epochs = []
    for loader in (shuffled, shuffled, damaged):
        epochs.append([])
        for images, labels in loader:
            assert numbers_in(images) == labels.tolist()
            epochs[-1] += labels.tolist()
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images / 255), labels).backward()
            optimizer.step()
    assert all(value.isfinite().all() for value in model.state_dict().values())
    weights = sum(parameter.sum().item() for parameter in model.parameters())
    print(json.dumps({"epochs": epochs, "weights": weights}))
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()


def test_two_processes_see_each_sample_once(tmp_path):
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    environment["PYTHONPATH"] = os.pathsep.join(sys.path)  # for support/
    commands = [[sys.executable, __file__, str(rank), tmp_path / "store"] for rank in range(2)]
    children = [subprocess.Popen(c, stdout=subprocess.PIPE, env=environment) for c in commands]
    try:
        outputs = [child.communicate(timeout=120)[0] for child in children]
    finally:
        for child in children:
            child.kill()
    assert [child.returncode for child in children] == [0, 0]
    first, second = (json.loads(output.splitlines()[-1]) for output in outputs)
    epochs = [a + b for a, b in zip(first["epochs"], second["epochs"], strict=True)]
    assert sorted(epochs[0]) == sorted(epochs[1]) == list(range(17)) and epochs[0] != epochs[1]
    assert sorted(epochs[2]) == sorted(set(range(17)) - BAD_NUMBERS)
    assert first["weights"] == second["weights"]


if __name__ == "__main__":
    train(int(sys.argv[1]), Path(sys.argv[2]))

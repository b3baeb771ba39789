"""The benchmark's training, at a toy size."""

import sys
from pathlib import Path

import pytest

from support.images import jpeg, picture

torch = pytest.importorskip("torch")
pytest.importorskip("torchvision")
ROOT = Path(__file__).resolve().parent.parent
if not (ROOT / "bench").is_dir():
    pytest.skip("bench/ is not beside tests/", allow_module_level=True)
sys.path.append(str(ROOT))

from bench import child  # noqa: E402
from bench.model import report  # noqa: E402


def test_training_runs_in_a_child_on_few_cores(monkeypatch):
    device = "cuda" if torch.cuda.is_available() else "cpu"  # one, as a child is slow to start
    monkeypatch.setattr(child, "TRAINING_CORES", 1)
    plan = {"device": device, "batch_size": 2, "side": 32, "models": (("resnet18", 1),)}
    plan |= {"rounds": 2, "before": 1, "after": 1, "peer_turns": 1}
    files = [jpeg(picture(40, 50, seed=seed)) for seed in range(3)]
    rows, problem = child.run("training", {"files": files, "with_peer": True, **plan})
    assert problem is None
    assert [row.who for row in rows] == [report.RESIDENT, report.LOADER, report.DATALOADER]
    assert all(row.seconds > 0 for row in rows) and "of 1 cores" in rows[1].note

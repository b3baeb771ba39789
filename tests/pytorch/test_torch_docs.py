"""Those of test_docs.py's cases that need PyTorch, for the interpreter that has it."""

import re

import pytest

pytest.importorskip("torch")
docs = pytest.importorskip("project.test_docs", reason="project/test_docs.py is not here")
originals, folder, server = docs.originals, docs.folder, docs.server
NEEDS_TORCH = re.compile(docs.MODULES["torch"]).search


@pytest.mark.parametrize(
    "block", [block for block in docs.manual.blocks("python") if NEEDS_TORCH(block.code)], ids=str
)
def test_python(block, server):
    docs.test_python(block, server)


@pytest.mark.parametrize(
    ("theirs", "ours"), [row for row in docs.translations() if NEEDS_TORCH(row[0])]
)
def test_moving(theirs, ours, server):
    docs.test_moving(theirs, ours, server)

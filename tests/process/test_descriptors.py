"""A batch keeps files open only while the process has descriptors to spare."""

import pytest

from support import tiffs
from support.images import jpeg, picture
from support.programs import run_program

PROGRAM = """
    import resource

    def set_limit(limit):
        _, highest = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (limit, highest))

    def read():
        batch = wx.read_batch([{name!r}] * 400, device={device!r}, on_error="collect")
        assert not batch.errors, f"{{len(batch.errors)}} failed: {{batch.errors.popitem()}}"

    set_limit(1000)
    read()
    {shortage}
    read()
"""


@pytest.mark.parametrize(
    "shortage",
    ["held = [os.open('small.tif', 0) for _ in range(850)]", "set_limit(150)"],
    ids=["most are in use", "the limit is lowered"],
)
@pytest.mark.parametrize("name", ["small.tif", "small.jpg"])
def test_a_large_batch_is_read_with_few_free_descriptors(device, tmp_path, name, shortage):
    (tmp_path / "small.tif").write_bytes(tiffs.tiff(tiffs.page(picture(8, 8))))
    (tmp_path / "small.jpg").write_bytes(jpeg(picture(8, 8)))
    program = PROGRAM.format(name=name, device=device, shortage=shortage)
    run_program(tmp_path, program, WARPIX_THREADS="4")

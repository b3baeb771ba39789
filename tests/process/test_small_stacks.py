"""The calling thread does a share of the work, and its stack may be as small as musl's default."""

import os

import pytest

from support import tiffs
from support.programs import run_program
from support.tiff_samples import jpeg_page


@pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="ASan enlarges the frames")
def test_a_thread_with_a_stack_of_128_kib_reads_files(device, tmp_path):
    page, want = jpeg_page(128, 128, "4:2:0", tile=(32, 32))
    (tmp_path / "tiles.tif").write_bytes(tiffs.tiff(page))
    (tmp_path / "strips.tif").write_bytes(tiffs.tiff(tiffs.page(want, "lzw", rows=8)))
    program = f"""
        from concurrent.futures import ThreadPoolExecutor

        def read(path):
            return wx.read(path, device={device!r}).numpy()

        paths = ["a.jpg", "tiles.tif", "strips.tif"]
        wanted = list(map(read, paths))
        threading.stack_size(128 << 10)
        with ThreadPoolExecutor(1) as small:
            assert all(map(np.array_equal, small.map(read, paths), wanted))
    """
    run_program(tmp_path, program, WARPIX_THREADS="1")

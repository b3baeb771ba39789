"""A file gets its name only when it is complete."""

import contextlib
import os
import resource
import stat
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import warpix as wx
from support.command import COMMAND, run, tree
from support.written import needs_codecs

NOISE = np.random.default_rng(0).integers(0, 256, (200, 300), "u1")


@pytest.fixture(autouse=True)
def _in_folder_with_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("a.tif", NOISE)


def contents():
    return {name: Path(name).read_bytes() for name in tree(".")}


def assert_noise(path):
    np.testing.assert_array_equal(tifffile.imread(path), NOISE)


@pytest.mark.parametrize("out", ["a.tif", "new.tif", "old.jpg"])
def test_a_full_disk_changes_nothing(device, out):
    Path("old.jpg").write_bytes(b"old")
    before = contents()
    _, err = run(
        *("convert", "a.tif", out, "--overwrite", "--device", device),
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)),
    )
    assert f"{out}: File too large" in err
    assert contents() == before


def test_a_damaged_input_changes_nothing(device):
    tifffile.imwrite("a.tif", NOISE, compression="zlib", rowsperstrip=50)
    Path("a.tif").write_bytes(Path("a.tif").read_bytes()[:-2000])
    before = contents()
    run("convert", "a.tif", "a.tif", "--overwrite", "--device", device, status=1)
    assert contents() == before
    assert "warning: a.tif: " in run("convert", "a.tif", "b.tif", "--salvage")[1]
    np.testing.assert_array_equal(tifffile.imread("b.tif")[:150], NOISE[:150])


def has_written(pid):
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            target = link.readlink()
            if target.parent == Path.cwd() and target.name != "big.tif" and link.stat().st_size:
                return True
    return False


def has_nameless_files():
    try:
        os.close(os.open(".", os.O_TMPFILE | os.O_RDWR))
    except OSError:
        return False
    return True


def test_a_kill_leaves_the_old_file():
    tifffile.imwrite("big.tif", shape=(60000, 60000), dtype="u1")
    flags = ["--overwrite", "--compression=lzw", "--device=cpu"]
    with subprocess.Popen([COMMAND, "convert", "big.tif", "a.tif", *flags]) as process:
        try:
            while not has_written(process.pid):
                assert process.poll() is None
                time.sleep(0.005)
        finally:
            process.kill()
    assert process.returncode == -9
    assert_noise("a.tif")
    litter = tree(".") - {"a.tif", "big.tif"}
    assert len(litter) == (0 if has_nameless_files() else 1)


def test_the_input_is_replaced_through_a_link_and_keeps_its_permissions(device):
    needs_codecs()
    Path("a.tif").chmod(0o640)
    Path("sub").mkdir()
    Path("sub/link.tif").symlink_to("../a.tif")
    assert "--overwrite" in run("convert", "a.tif", "a.tif", status=1)[1]
    run("convert", "a.tif", "sub/link.tif", "--overwrite", "--compression=lzw", "--device", device)
    assert Path("sub/link.tif").is_symlink()
    assert stat.S_IMODE(Path("a.tif").stat().st_mode) == 0o640
    with tifffile.TiffFile("a.tif") as file:
        assert file.pages[0].compression == tifffile.COMPRESSION.LZW
    assert_noise("a.tif")
    assert tree(".") == {"a.tif", "sub/link.tif"}


def test_a_new_file_follows_the_umask_and_may_have_the_longest_name():
    name = "n" * 251 + ".tif"
    run("convert", "a.tif", name, umask=0o027)
    assert stat.S_IMODE(Path(name).stat().st_mode) == 0o640
    run("convert", "a.tif", name, "--overwrite")
    assert_noise(name)


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("a.tif", "Permission denied"),
        ("folder.tif", "Is a directory"),
        ("loop.tif", "Too many levels"),
        ("missing/b.tif", "No such file"),
    ],
)
def test_refusals_name_the_path(path, cause):
    Path("a.tif").chmod(0o444)
    Path("folder.tif").mkdir()
    Path("loop.tif").symlink_to("loop.tif")
    with pytest.raises(OSError, match=cause) as caught:
        wx.write(path, NOISE[:5], device="cpu")
    assert path in str(caught.value)
    assert_noise("a.tif")


def test_the_working_folder_may_change(monkeypatch, tmp_path):
    Path("sub").mkdir()
    with wx.TiffWriter("b.tif", shape=NOISE.shape, dtype="uint8", device="cpu") as writer:
        monkeypatch.chdir("sub")
        writer.append(NOISE)
        assert not (tmp_path / "b.tif").exists()
    assert_noise(tmp_path / "b.tif")


def test_a_pipe_is_written_to_and_not_replaced():
    os.mkfifo("pipe.tif")
    with subprocess.Popen([COMMAND, "convert", "a.tif", "pipe.tif"]) as process:
        Path("b.tif").write_bytes(Path("pipe.tif").read_bytes())
    assert process.returncode == 0
    assert Path("pipe.tif").is_fifo()
    assert_noise("b.tif")


def test_standard_output_gets_only_the_image():
    with Path("b.jpg").open("w+b") as out:
        subprocess.run(
            [COMMAND, "convert", "a.tif", "/dev/stdout", "-fjpeg"], stdout=out, check=True
        )
        assert out.read().endswith(b"\xff\xd9")
        assert Image.open(out).size == (300, 200)

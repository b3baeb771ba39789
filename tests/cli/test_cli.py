"""The `warpix` command, run as a user runs it, against Pillow."""

import json
import os
import pty
import re
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest

import warpix as wx
from support.checks import ROUTES, assert_same
from support.command import COMMAND, create, run, run_measured, tree
from support.images import encode, jpeg, picture, pillow
from support.library import turbo_major_version
from support.oracle import expected, salvaged
from support.segments import exif, prepend, segment, with_size

COLOUR = jpeg(picture(37, 53))
GREY = jpeg(picture(20, 31, 1))
CMYK = jpeg(picture(18, 25, 4))
PROGRESSIVE = jpeg(picture(33, 40), progressive=True)
NO_DRIVER = {"WARPIX_CUDA_DRIVER": "./no-such-driver.so"}


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_holds(folder, files):
    """The folder has exactly these results, with the pixels of these JPEGs."""
    assert tree(folder) == set(files)
    for name, data in files.items():
        assert_same(np.load(Path(folder, name)), pillow(data))


def test_version_and_help():
    assert run("--version")[0] == f"warpix {wx.__version__}\n"
    assert run("--help") == run("decode", "-h") == run("info", "--help")
    assert "warpix decode" in run("--help")[0]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "name a command"),
        ("compress a.jpg", "'compress' is not a command"),
        ("info", "needs a file"),
        ("info --xml a.jpg", "no flag --xml"),
        ("doctor here now", "one folder at most"),
        ("decode", "needs a file"),
        ("decode -xy a.jpg", "no flag -x"),
        ("decode a.jpg -o", "-o needs a value"),
        ("decode a.jpg --mode CMYK", "L|RGB|RGBA, not 'CMYK'"),
        ("decode a.jpg --device cuda:-1", "not 'cuda:-1'"),
        ("decode a.jpg --dtype bfloat16", "not 'bfloat16'"),
        ("decode a.jpg --mean 1,2,", "not '1,2,'"),
        pytest.param("decode a.jpg --mean 1" + ",1" * 512, "one per channel", id="513 means"),
        ("decode a.jpg --scale=nan", "not 'nan'"),
        ("decode a.jpg --std 0", "std"),
        ("decode a.jpg --max-pixels -5", "not '-5'"),
        ("decode a.jpg --max-scans 4294967296", "to 4294967295"),
        ("decode a.jpg -f ppm --layout CHW", "excludes"),
    ],
)
def test_wrong_usage_names_the_cause(arguments, cause):
    create({"a.jpg": COLOUR})
    out, err = run(*arguments.split(), status=2)
    assert not out
    assert cause in err


def test_info_describes_each_file_and_goes_on_after_a_bad_one():
    create({"a.jpg": prepend(COLOUR, exif(6)), "b.jpg": encode(picture(8, 8), "GIF"), "c": GREY})
    out, err = run("info", "a.jpg", "b.jpg", "c", status=1)
    assert out.splitlines() == [
        "a.jpg: jpeg, baseline, 37 x 53 x 3 (YXS), uint8, orientation 6",
        "c: jpeg, baseline, 20 x 31 (YX), uint8",
    ]
    assert re.fullmatch(r"warpix: b\.jpg: .*GIF.*\n", err)


def test_info_as_json():
    create({"in/a.jpg": PROGRESSIVE})
    good, bad = json.loads(run("info", "--json", "in", "missing.jpg", status=1)[0])
    assert good == {
        "path": "in/a.jpg",
        "format": "jpeg",
        "compression": "progressive",
        "shape": [33, 40, 3],
        "axes": "YXS",
        "dtype": "uint8",
        "bits": 8,
        "orientation": 1,
        "page_count": 1,
    }
    assert bad.keys() == {"path", "error"}
    assert "No such file" in bad["error"]


TEXT_NAMES = ['q"uo\\te', "new\nline\t\x1b[2J\x7f\x9b", "猫 é 🐈", "%s%n", "-dash", "123"]
BYTE_NAMES = [b"latin-\xe9", b"cut-\xe7\x8c", b"long-\xc0\xaf", b"half-\xed\xa0\x80", b"\xf5\x80"]


@pytest.mark.parametrize("name", [name.encode() for name in TEXT_NAMES] + BYTE_NAMES)
@pytest.mark.parametrize("data", [COLOUR, b""], ids=["good", "empty"])
def test_any_file_name_survives(name, data):
    create({os.fsdecode(name): data})
    status = 0 if data else 1
    (entry,) = json.loads(run("info", "--json", "--", name, status=status)[0])
    if name in BYTE_NAMES:
        assert bytes.fromhex(entry["path_hex"]) == name
        assert "\ufffd" in entry["path"]
    else:
        assert entry["path"] == name.decode()
    assert "".join(run("info", "--", name, status=status)).removesuffix("\n").isprintable()
    run("decode", "--device", "cpu", "-o", "out", "--", name, status=status)
    assert_holds("out", {os.fsdecode(name) + ".npy": data} if data else {})


def test_decode_gives_pillows_pixels_and_reports_routes(device):
    files = {"colour": COLOUR, "grey": GREY, "cmyk": CMYK}
    create({f"{name}.jpg": data for name, data in files.items()})
    out, err = run("decode", ".", "-o", "new/out", "--device", device, "--no-fallback")
    assert_holds("new/out", {f"{name}.npy": data for name, data in files.items()})
    assert re.match(r"3 images, .* s: \d+ images/s, \d+ megapixels/s\n", out)
    assert re.search(rf"routes: .*{ROUTES[device]} 3\b", out)
    assert not err


def test_decode_without_a_folder_writes_nothing():
    create({"a.jpg": jpeg(picture(33, 40), cpu_only=True)})
    assert "gpu 0, hybrid 0, cpu 1" in run("decode", "a.jpg")[0]
    assert tree(".") == {"a.jpg"}


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--orient", {"orient": True}),
        ("--mode L --layout HWC", {"mode": "L", "layout": "HWC"}),
        ("--mode RGBA --layout CHW", {"mode": "RGBA", "layout": "CHW"}),
        ("--scale --dtype float16", {"scale": True, "dtype": "float16"}),
        ("--scale=-2.5 --dtype int16", {"scale": -2.5, "dtype": "int16"}),
        ("--mean 0.4,0.5,0.6 --std 0.25", {"mean": (0.4, 0.5, 0.6), "std": 0.25}),
    ],
)
def test_reading_flags(device, flags, options):
    data = prepend(COLOUR, exif(6))
    create({"a.jpg": data})
    run("decode", "a.jpg", "-o", "out", "--device", device, *flags.split())
    assert_same(np.load("out/a.npy"), expected(data, **options))


@pytest.mark.parametrize("mode", [None, "L"])
@pytest.mark.parametrize("data", [COLOUR, GREY, CMYK], ids=["colour", "grey", "cmyk"])
def test_ppm(data, mode):
    create({"a.jpg": data})
    run("decode", "a.jpg", "-o", "out", "-f", "ppm", *(["--mode", mode] if mode else []))
    assert_same(pillow(Path("out/a.ppm").read_bytes()), pillow(data, mode or "RGB"))


def test_ppm_of_twelve_bits():
    if turbo_major_version() < 3:
        pytest.skip("lossless JPEG needs libjpeg-turbo 3")
    # One row of lossless JPEG. The only code, 0, announces a difference of 7 bits. Four times +100.
    data = b"".join(
        [
            b"\xff\xd8",
            segment(0xC3, struct.pack(">BHHB3B", 12, 1, 4, 1, 1, 0x11, 0)),
            segment(0xC4, bytes([0, 1] + [0] * 15 + [7])),
            segment(0xDA, bytes([1, 1, 0, 1, 0, 0])),
            bytes([100] * 4) + b"\xff\xd9",
        ]
    )
    create({"a.jpg": data})
    run("decode", "a.jpg", "-o", "out", "-f", "ppm", "--mode", "L")
    samples = struct.pack(">4H", 2148, 2248, 2348, 2448)
    assert Path("out/a.ppm").read_bytes() == b"P5\n4 1\n4095\n" + samples


def test_a_bad_file_costs_only_itself(device):
    bad = {"cut.jpg": COLOUR[:-300], "empty.jpg": b"", "huge.jpg": with_size(COLOUR, 60000, 60000)}
    create({"a.jpg": COLOUR, **bad, "z.jpg": GREY})
    out, err = run("decode", ".", "gone.jpg", "-o", "out", "--device", device, status=1)
    assert_holds("out", {"a.npy": COLOUR, "z.npy": GREY})
    assert [Path(line.split(": ")[1]).name for line in err.splitlines()] == [*bad, "gone.jpg"]
    assert "failed: 4\n" in out


def test_the_scratch_limit(cuda):
    create({"a.jpg": jpeg(np.zeros((700, 700, 3), np.uint8), subsampling=0)})
    kernels = ("decode", "a.jpg", "--device", cuda, "--no-fallback", "--scratch-limit")
    assert "cap of 1048576 bytes" in run(*kernels, str(1 << 20), status=1)[1]
    assert "at least 1048576" in run(*kernels, "1000", status=2)[1]
    assert "gpu 1" in run(*kernels, str(8 << 20))[0]


def test_salvage_and_limits():
    create({"cut.jpg": COLOUR[:-300], "scans.jpg": PROGRESSIVE})
    out, err = run("decode", "cut.jpg", "--salvage", "-o", "out")
    assert_same(np.load("out/cut.npy"), salvaged(COLOUR[:-300]))
    assert "salvaged: 1\n" in out
    assert err.startswith("warpix: warning: cut.jpg: ")
    run("decode", "scans.jpg", "--max-pixels", str(33 * 40))
    refusal = run("decode", "scans.jpg", "--max-pixels", str(33 * 40 - 1), status=1)[1]
    assert "; --max-pixels raises it" in refusal
    assert "a max_pixels: " in run("decode", "a max_pixels", status=1)[1]
    assert "scans" in run("decode", "scans.jpg", "--max-scans", "2", status=1)[1].split(": ", 2)[2]


def test_folders_are_mirrored_and_other_files_are_skipped():
    create({"d/train/x/a.JPEG": COLOUR, "d/train/a.txt": b"cat", "d/val/a.dat": GREY})
    os.symlink("..", "d/train/loop")
    os.symlink("../val/a.dat", "d/train/link.jpg")
    os.mkfifo("d/train/pipe.jpg")
    out, _ = run("decode", "d/train/", "d/val", "-o", "out")
    assert_holds("out", {"train/x/a.npy": COLOUR, "train/link.npy": GREY, "val/a.npy": GREY})
    assert "skipped, not images: 3\n" in out
    assert "found no images" in run("decode", "out", status=1)[1]


def test_results_never_share_a_name():
    names = ["x/a.jpeg", "x/a.jpg.jpg", "x/a.jpg", "x/a", "xy/a.jpg"]
    files = {name: jpeg(picture(9, 9, seed=seed)) for seed, name in enumerate(names)}
    create(files)
    results = ["x/a.npy", "x/a.jpg.npy", "x/a.jpg-2.npy", "x/a-2.npy", "xy/a.npy"]
    for flags in [], ["--overwrite"]:
        run("decode", *names, "-o", "out", *flags)
        assert_holds("out", dict(zip(results, files.values(), strict=True)))


def test_existing_files_are_replaced_only_on_request():
    create({"a.jpg": COLOUR, "out/a.npy": b"precious"})
    assert "--overwrite" in run("decode", "a.jpg", "-o", "out", status=1)[1]
    assert Path("out/a.npy").read_bytes() == b"precious"
    run("decode", "a.jpg", "-o", "out", "--overwrite")
    assert_holds("out", {"a.npy": COLOUR})


def test_inputs_are_never_replaced():
    inputs = {"d/a.jpg": COLOUR, "d/a.npy": GREY, "d/b.jpg": COLOUR, "d/b.npy": b"no image"}
    create(inputs)
    run("decode", "d", "d/b.npy", "-o", "d", "--overwrite", status=1)
    assert {name: Path(name).read_bytes() for name in inputs} == inputs
    for name, data in {"a.jpg.npy": COLOUR, "a.npy.npy": GREY, "b.jpg.npy": COLOUR}.items():
        assert_same(np.load(f"d/{name}"), pillow(data))


def test_a_failed_write_leaves_the_old_file_and_no_litter():
    create({"big.jpg": jpeg(picture(200, 200)), "small.jpg": GREY, "out/big.npy": b"old"})
    limited = ["bash", "-c", 'ulimit -f 50; exec "$@"', "bash"]
    arguments = ["decode", "big.jpg", "small.jpg", "-o", "out", "--overwrite", "--device", "cpu"]
    assert "File too large" in run(*arguments, through=limited, status=1)[1]
    assert tree("out") == {"big.npy", "small.npy"}
    assert Path("out/big.npy").read_bytes() == b"old"
    assert "Not a directory" in run("decode", "big.jpg", "-o", "small.jpg/out", status=1)[1]


def test_thousands_of_files_keep_their_own_pixels():
    kinds = [jpeg(picture(8, 8, seed=seed)) for seed in range(7)]
    create({f"in/{i}.jpg": kinds[i % 7] for i in range(2200)})
    run("decode", "in", "-o", "out", "--device", "cpu")
    assert_holds("out", {f"{i}.npy": kinds[i % 7] for i in range(2200)})


@pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="ASan holds freed memory")
def test_memory_does_not_grow_with_the_pixels_decoded():
    create({"a.jpg": jpeg(np.zeros((2000, 2000, 3), np.uint8))})
    out, peak = run_measured("decode", "--device", "cpu", *["a.jpg"] * 150)
    assert out.startswith("150 images, 600.0 megapixels")
    assert peak < 512e6, "for 1,800 MB of results"


def test_progress_shows_on_a_terminal_and_is_cleared():
    create({"a.jpg": COLOUR})
    terminal, line = pty.openpty()
    subprocess.run([COMMAND, "decode", "a.jpg", "--device", "cpu"], stderr=line, check=True)
    os.write(line, b"END")
    shown = b""
    while not shown.endswith(b"END"):
        shown += os.read(terminal, 4096)
    os.close(terminal)
    os.close(line)
    assert re.fullmatch(rb"(\r\d decoded, 0 failed, \d+ images/s\x1b\[K)+\r\x1b\[KEND", shown)


def test_a_full_standard_output_is_an_error():
    create({"a.jpg": COLOUR})
    full = ["bash", "-c", 'exec "$@" >/dev/full', "bash"]
    assert "No space left" in run("info", "a.jpg", through=full, status=1)[1]


def test_doctor_with_a_gpu(cuda):
    out, _ = run("doctor")
    for line in (
        r"driver +CUDA \d+\.\d",
        r"cuda:0 .*GiB",
        "gpu route +ready",
        "default device +cuda:0",
    ):
        assert re.search(f"^{line}$", out, re.MULTILINE), out
    assert re.findall(r"^(\w+) route", out, re.MULTILINE) == ["gpu", "cpu"]


def test_without_a_driver_doctor_says_why_and_decode_uses_the_cpu():
    create({"a.jpg": COLOUR})
    # The exit status depends on whether this machine has a GPU that now goes unused.
    out = subprocess.run(
        [COMMAND, "doctor"], env=os.environ | NO_DRIVER, capture_output=True
    ).stdout
    assert re.search(rb"^gpu route +missing: .*no-such-driver", out, re.MULTILINE), out
    assert re.search(rb"^default device +cpu$", out, re.MULTILINE), out
    assert "cpu 1" in run("decode", "a.jpg", env=NO_DRIVER)[0]
    for flag in "--device=cuda", "--no-fallback":
        assert "no-such-driver" in run("decode", "a.jpg", flag, env=NO_DRIVER, status=1)[1]


def test_a_factor_after_a_space_is_wrong_usage():
    create({"a.jpg": COLOUR, "2024/b.jpg": COLOUR})
    assert "--scale=0.5" in run("decode", "a.jpg", "--scale", "0.5", "-o", "out", status=2)[1]
    assert not os.path.exists("out")
    assert run("decode", "--scale", "2024")[0].startswith("1 image,")

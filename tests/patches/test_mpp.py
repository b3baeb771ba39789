"""mpp= gives Pillow's resize of the matching box of the right level."""

import math
from fractions import Fraction

import numpy as np
import pytest
from PIL import Image

import warpix as wx
from support import command
from support.checks import ROUTES, assert_same
from support.images import encode, jpeg, noise, picture
from support.pyramids import resized_box, write_svs

tifffile = pytest.importorskip("tifffile")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "slide.svs"


def nearest(value):
    return math.ceil(value - Fraction(1, 2))


def by_the_manual(levels, full_mpp, mpp, asked, region, **options):
    """The manual's rules, in exact arithmetic."""
    mpp, full = Fraction(str(mpp)), levels[0].shape
    sizes = [[Fraction(str(full_mpp)) * full[i] / a.shape[i] for i in (0, 1)] for a in levels]
    fine = [n for n, size in enumerate(sizes) if max(size) <= mpp * Fraction(102, 100)]
    chosen = max(fine, default=0)
    own = sizes[chosen]
    matches = all(abs(size / mpp - 1) <= Fraction(2, 100) for size in own)
    start = [nearest(region[i] * sizes[asked][i] / own[i]) for i in (0, 1)]
    length = [
        region[2 + i] if matches else max(nearest(region[2 + i] * mpp / own[i]), 1) for i in (0, 1)
    ]
    return resized_box(levels[chosen], (*start, *length), region[2:], **options)


@pytest.mark.parametrize(
    ("mpp", "level", "box"),
    [
        (0.25, 0, (40, 80, 32, 48)),
        (0.125, 0, (40, 80, 16, 24)),  # finer than the slide
        (0.375, 0, (40, 80, 48, 72)),
        (0.48, 0, (40, 80, 61, 92)),  # level 1 is 4% too coarse
        (0.495, 1, (20, 40, 32, 48)),
        (0.5, 1, (20, 40, 32, 48)),
        (0.51, 1, (20, 40, 32, 48)),
        (0.52, 1, (20, 40, 33, 50)),
        (1, 1, (20, 40, 64, 96)),
        (2, 2, (5, 10, 32, 48)),
        (2.25, 2, (5, 10, 36, 54)),
    ],
)
def test_the_level_and_the_box(device, path, mpp, level, box):
    levels = write_svs(path)
    got = wx.read(path, mpp=mpp, region=(40, 80, 32, 48), device=device, fallback=False)
    assert got.route == ROUTES[device]
    assert_same(got, resized_box(levels[level], box, (32, 48)))


def test_a_level_that_nearly_matches_gives_openslide_s_pixels(device, path):
    openslide = pytest.importorskip("openslide")
    write_svs(path, mpp=0.2527, full=picture(400, 520), compression="jpeg")
    with openslide.OpenSlide(path) as theirs, wx.open(path, device=device) as ours:
        assert float(theirs.properties["openslide.mpp-x"]) * theirs.level_downsamples[1] == 0.5054
        origins = [(0, 0), (100, 62), (270, 390)]
        want = [theirs.read_region((x, y), 1, (60, 50)).convert("RGB") for y, x in origins]
        assert_same(ours.read_regions(origins, (50, 60), mpp=0.5), np.stack(want))


@pytest.mark.parametrize("seed", range(3))
def test_random_patches_of_odd_slides(device, path, seed):
    rng = np.random.default_rng(seed)
    full_mpp = [0.2527, 0.499, 0.1738][seed]
    levels = write_svs(path, full_mpp, (413, 527), [(1, 2, 4), (1, 4, 16), (1, 3)][seed])
    count = 40
    asked = rng.integers(0, len(levels), count).tolist()
    mpps = (full_mpp * rng.choice([0.6, 1, 1.01, 1.5, 2, 2.03, 3, 4, 5.5], count)).round(4).tolist()
    regions = [
        (
            *(int(rng.integers(-9, side + 3)) for side in levels[n].shape[:2]),
            *rng.integers(1, 40, 2).tolist(),
        )
        for n in asked
    ]
    name, resample = [
        ("bilinear", Image.BILINEAR),
        ("bicubic", Image.BICUBIC),
        ("lanczos", Image.LANCZOS),
    ][seed]
    options = {"level": asked, "mpp": mpps, "region": regions, "interpolation": name}
    batch = wx.read_batch([path] * count, fill=255, device=device, **options)
    for got, *case in zip(batch, mpps, asked, regions, strict=True):
        assert_same(got, by_the_manual(levels, full_mpp, *case, fill=255, resample=resample))


@pytest.mark.parametrize(("asked", "mpp"), [(0, 0.5), (0, 0.8), (2, 0.3), (1, 2)])
def test_read_regions_with_enough_patches_to_be_sorted(device, path, asked, mpp):
    levels = write_svs(path)
    origins = np.random.default_rng(0).integers(-4, levels[asked].shape[:2], (70, 2))
    with wx.open(path, device=device, mpp=mpp) as slide:
        got = slide.levels[asked].read_regions(origins, (12, 10), fill=9)
        assert slide.read_regions([], (12, 10)).shape == (0, 12, 10, 3)
    want = [
        by_the_manual(levels, 0.25, mpp, asked, (*at, 12, 10), fill=9) for at in origins.tolist()
    ]
    assert_same(got, np.stack(want))


def test_without_a_region_it_is_the_whole_image(device, path):
    levels = write_svs(path)
    assert_same(wx.read(path, mpp=0.505, level=2, device=device), levels[1])
    batch = wx.read_batch([path] * 3, mpp=[1.5, None, 1000], device=device)
    assert_same(batch[0], resized_box(levels[1], (0, 0, 200, 260), (67, 87)))
    assert_same(batch[1], levels[0])
    assert_same(batch[2], resized_box(levels[2], (0, 0, 50, 65), (1, 1)))
    assert wx.read_batch([path] * 2, mpp=np.array([2, 4.0]), device=device)[1].shape == (25, 32, 3)


def test_later_steps_follow_and_the_box_is_resampled_once(device, path):
    levels = write_svs(path)
    options = {"mpp": 0.75, "region": (40, 80, 32, 48), "device": device}
    want = resized_box(levels[1], (20, 40, 48, 72), (20, 30))
    assert_same(wx.read(path, resize=(20, 30), **options), want)
    assert_same(wx.read(path, resize=20, center_crop=10, flip=True, **options), want[5:15, 19:9:-1])


def test_a_patch_that_ends_at_the_border_needs_no_fill(path):
    levels = write_svs(path, size=(401, 523))
    got = wx.read(path, mpp=1, region=(401 - 64, 523 - 64, 16, 16), device="cpu")
    assert_same(got, resized_box(levels[1], (168, 229, 32, 32), (16, 16)))
    with pytest.raises(ValueError, match=r"slide.svs: mpp 1 reads level 1: .*reaches outside"):
        wx.read(path, mpp=1, region=(401 - 60, 0, 16, 16), device="cpu")


def ome(unit, y, x):
    sizes = {"PhysicalSizeY": y, "PhysicalSizeX": x}
    return {"ome": True, "metadata": sizes | {f"{key}Unit": unit for key in sizes}}


@pytest.mark.parametrize(
    "stated",
    [
        ome("µm", 0.5, 0.25),
        ome("nm", 500, 250),
        ome("mm", 0.0005, 0.00025),
        {"resolution": (40000, 20000), "resolutionunit": "centimeter"},
        {"resolution": (101600, 50800), "resolutionunit": "inch"},
        {"resolution": (4, 2), "imagej": True, "metadata": {"unit": "micron"}},
    ],
    ids=["µm", "nm", "mm", "cm", "inch", "imagej"],
)
def test_units_and_pixels_that_are_not_square(device, tmp_path, stated):
    tifffile.imwrite(path := tmp_path / "a.tif", pixels := noise(60, 120), **stated)
    assert_same(
        wx.read(path, mpp=0.5, device=device), resized_box(pixels, (0, 0, 60, 120), (60, 60))
    )
    got = wx.read(path, mpp=1, region=(3, 5, 10, 12), device=device)
    assert_same(got, resized_box(pixels, (3, 5, 20, 48), (10, 12)))


def test_the_sizes_turn_with_the_orientation(device, tmp_path):
    stated = {"resolution": (40000, 20000), "resolutionunit": "centimeter"}
    pixels = noise(60, 120)
    tifffile.imwrite(path := tmp_path / "a.tif", pixels, extratags=[(274, "H", 1, 6)], **stated)
    got = wx.read(path, orient=True, mpp=1, region=(3, 5, 10, 12), device=device)
    assert_same(got, resized_box(np.rot90(pixels, -1), (3, 5, 40, 24), (10, 12)))


def test_an_index_picks_among_the_other_axes(device, tmp_path):
    levels = [noise(3 * side, side, 1, side).reshape(3, side, side) for side in (64, 32)]
    stated = ome("µm", 0.5, 0.5)["metadata"] | {"axes": "CYX"}
    with tifffile.TiffWriter(path := tmp_path / "a.ome.tif") as file:
        file.write(levels[0], subifds=1, metadata=stated)
        file.write(levels[1], subfiletype=1)
    assert_same(wx.read(path, mpp=1, device=device), levels[1])
    assert_same(
        wx.read(path, mpp=1, index=2, region=(8, 4, 5, 6), device=device), levels[1][2, 4:9, 2:8]
    )
    for level, index in [
        (0, np.s_[:, :32]),
        (1, np.s_[:, :32]),
        (0, np.s_[0, 0]),
        (0, np.s_[..., ::2]),
    ]:
        with pytest.raises(ValueError, match="index must leave the axes Y and X whole"):
            wx.read(path, mpp=0.5 if level else 1, level=level, index=index, device=device)


def test_files_without_a_pixel_size_are_collected(device, path, tmp_path):
    levels = write_svs(path)
    write_svs(bare := tmp_path / "bare.svs", mpp=None)
    tifffile.imwrite(in_pixels := tmp_path / "pixels.tif", noise(9, 9), **ome("pixel", 1, 1))
    tifffile.imwrite(
        in_cm := tmp_path / "cm.tif", noise(9, 9), resolution=(28.35, 28.35), resolutionunit=3
    )
    causes = {
        bare: "states none",
        jpeg(noise(9, 9), dpi=(300, 300)): "states none",
        encode(noise(9, 9), "PNG"): "states none",
        encode(noise(9, 9), "TIFF", dpi=(72, 72)): "only 72 dots per inch",
        encode(noise(9, 9), "TIFF", dpi=(600, 600)): "only 600 dots per inch",
        in_cm: "only 72.01 dots per inch",
        in_pixels: "unit of length, and the file states 1 pixel",
    }
    options = {"mpp": 2, "device": device, "other": lambda data: noise(9, 9)}
    batch = wx.read_batch([*causes, path], on_error="collect", **options)
    assert_same(batch[-1], levels[2])
    for index, cause in enumerate(causes.values()):
        error = batch.errors[index]
        assert isinstance(error, ValueError) and isinstance(error, wx.Error)
        assert "mpp needs a pixel size" in str(error) and cause in str(error)
    with pytest.raises(ValueError, match="states none"):
        wx.read(path, series=1, mpp=2, device=device)


@pytest.mark.parametrize(
    "mpp",
    [0, -1, math.nan, math.inf, 10**400, True, "0.5", (0.5, 0.5)],
    ids=lambda mpp: str(mpp)[:9],
)
def test_a_wrong_mpp_fails_the_call(mpp):
    with pytest.raises((TypeError, ValueError), match="mpp must be a positive number"):
        wx.read_batch([b""], mpp=mpp, on_error="collect")


@pytest.mark.parametrize("mpp", [5e-324, 1e-30, 1e-5, 1e9, 1e308])
@pytest.mark.parametrize("region", [None, (0, 0, 2**30, 9), (2**61, -(2**61), 9, 9), (0, 0, 0, 9)])
def test_absurd_sizes_give_an_error_or_a_small_image(path, mpp, region):
    write_svs(path, size=(64, 64))
    batch = wx.read_batch(
        [path], level=2, mpp=mpp, region=region, fill=0, device="cpu", on_error="collect"
    )
    if region is None and mpp > 1:
        assert batch[0].shape == (1, 1, 3)
    else:
        assert isinstance(batch.errors[0], wx.LimitError | ValueError)


def test_a_lazy_array_refuses_it(path):
    pytest.importorskip("dask")
    write_svs(path)
    with pytest.raises(ValueError, match="takes no mpp="):
        wx.open(path, mpp=0.5).to_dask()


def test_the_command_decodes(device, path, tmp_path):
    levels = write_svs(path)
    flags = "--device", device, "--overwrite", "-o", tmp_path / "out"
    command.run("decode", path, "--mpp", "1", "--level", "2", "--region", "5,10,32,48", *flags)
    assert_same(
        np.load(tmp_path / "out/slide.npy"), resized_box(levels[1], (20, 40, 64, 96), (32, 48))
    )
    assert "0.1 megapixels" in command.run("decode", path, "--mpp", "0.5", *flags)[0]
    assert_same(np.load(tmp_path / "out/slide.npy"), levels[1])
    for wrong in ("0", "nan", "1x", ""):
        assert (
            "--mpp takes a positive number"
            in command.run("decode", path, "--mpp", wrong, status=2)[1]
        )


@pytest.mark.parametrize(
    ("flags", "level", "box", "size", "written"),
    [
        (["--mpp", "0.505"], 1, (0, 0, 200, 260), (200, 260), 0.5),
        (["--mpp", "1"], 1, (0, 0, 200, 260), (100, 130), 1),
        (
            ["--mpp", "0.375", "--level", "2", "--region", "5,10,32,48"],
            0,
            (40, 80, 48, 72),
            (32, 48),
            0.375,
        ),
    ],
)
def test_convert_writes_the_new_pixel_size(
    device, path, tmp_path, flags, level, box, size, written
):
    levels = write_svs(path)
    command.run("convert", path, out := tmp_path / "out.ome.tif", "--device", device, *flags)
    with tifffile.TiffFile(out) as file:
        assert_same(file.asarray(), resized_box(levels[level], box, size))
        stated = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
        assert [stated["PhysicalSizeY"], stated["PhysicalSizeX"]] == pytest.approx([written] * 2)
        assert file.pages[0].resolution == pytest.approx([1e4 / written] * 2)
        assert "MPP" not in file.ome_metadata

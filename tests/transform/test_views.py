"""read_batch(views=...): each view is what a call of its own gives, from one decode."""

import io
import random

import numpy as np
import pytest
import tifffile
from PIL import Image

import warpix as wx
from support import ops as oracle
from support.checks import assert_same
from support.images import jpeg, noise, picture
from support.pyramids import write_svs
from support.resizing import STEPS, random_steps
from warpix._types import RandomRegions

SIZE = 40, 50


def files_of_every_kind():
    tifffile.imwrite(
        deep := io.BytesIO(),
        noise(3, 40, 50).astype("u2") * 200,
        photometric="rgb",
        planarconfig="separate",
    )
    Image.fromarray(picture(*SIZE)).quantize(9).save(palette := io.BytesIO(), "PNG")
    files = [jpeg(picture(*SIZE)), jpeg(picture(*SIZE, 1)), oracle.saved(noise(*SIZE, 4), "PNG")]
    return [
        *files,
        b"?",
        deep.getvalue(),
        palette.getvalue(),
        oracle.saved(noise(*SIZE, 2), "TIFF"),
    ]


def check_views(sources, views, **options):
    batches = wx.read_batch(sources, views=views, on_error="collect", **options)
    for batch, view in zip(batches, views, strict=True):
        alone = wx.read_batch(sources, on_error="collect", **(options | view))
        assert batch.routes == alone.routes
        assert {i: str(e) for i, e in batch.errors.items()} == {
            i: str(e) for i, e in alone.errors.items()
        }
        assert len(alone.errors) < len(sources)
        for got, want, ours, theirs in zip(
            batch, alone, batch.geometry, alone.geometry, strict=True
        ):
            if want is not None:
                assert_same(got, want.numpy())
                np.testing.assert_allclose(ours.matrix, theirs.matrix, atol=1e-9)


@pytest.mark.parametrize("mode", [None, "RGB", "L"])
@pytest.mark.parametrize("all_have_regions", [False, True])
def test_random_views(device, mode, all_have_regions):
    rng, files, views = random.Random(f"{mode}"), files_of_every_kind(), []
    for values in ({}, {"layout": "CHW", "scale": True}, {"layout": "HWC", "dtype": "float32"}):
        steps = [random_steps(rng, *SIZE, outside=True) for _ in files]
        view = {name: [own.get(name) for own in steps] for name in STEPS}
        if all_have_regions:
            view["region"] = [region or (1, 2, 30, 30) for region in view["region"]]
        views.append(view | values)
    check_views(files, views, mode=mode, fill=7, device=device)


def test_random_crops_with_ops_and_stacks(device):
    rng, files = random.Random(0), files_of_every_kind()
    views = [
        {
            "region": RandomRegions([rng.randrange(2**60) for _ in files], area=area),
            "resize": (side, side),
            "ops": [(oracle.random_step(rng, (side, side, 3)),) for _ in files],
        }
        for side, area in [(24, (0.4, 1)), (24, (0.4, 1)), (8, (0.05, 0.4))]
    ]
    check_views(
        files,
        [*views, {"fit": 16, "pad": 16, "fill": (1, 2, 3)}, {"stack": False}],
        mode="RGB",
        stack=True,
        mean=0.5,
        device=device,
    )


def test_views_of_selections_decode_only_their_patches(device, tmp_path):
    write_svs(path := tmp_path / "slide.svs")
    patches = [wx.select(path, region=(top, 60, 32, 32)) for top in (0, 200)]
    views = [{"region": RandomRegions([1, 2]), "resize": (8, 8)}, {"flip": True}]
    check_views(patches, views, max_pixels=100_000, device=device)
    with pytest.raises(wx.LimitError):
        wx.read(path, max_pixels=100_000, device=device)


def test_with_mpp_the_views_are_made_of_the_patch(device, tmp_path):
    write_svs(path := tmp_path / "slide.svs")
    options = {"mpp": 0.7, "region": (8, 8, 30, 30), "device": device}
    whole, small = wx.read_batch([path], views=[{}, {"resize": 10}], **options)
    assert_same(whole[0], wx.read(path, **options).numpy())
    assert_same(small[0], wx.transform(whole, resize=10)[0].numpy())
    with pytest.raises(ValueError, match="with mpp, the views need"):
        wx.read_batch([path], views=[{}, {"region": (9, 9, 5, 5)}], **options)


def test_a_region_that_reaches_outside_fails_only_its_view(device):
    views = [{"region": (5, 5, 10, 10)}, {"region": (30, 40, 20, 20)}]
    data = jpeg(picture(*SIZE))
    inside, outside = wx.read_batch([data], views=views, on_error="collect", device=device)
    assert_same(inside[0], wx.read(data, **views[0], to="numpy"))
    assert "(30, 40, 20, 20) reaches outside the image's 40 x 50" in str(outside.errors[0])


def test_each_file_is_decoded_once_and_warns_once(device):
    asked, cut = [], jpeg(picture(64, 64))[:900]

    def other(data):
        asked.append(data)
        if data == b"bad":
            raise OSError("no good")
        return noise(8, 8)

    with pytest.warns(wx.SalvageWarning) as caught:
        batches = wx.read_batch(
            iter([b"mine", cut, b"bad"]),
            views=[{}, {"flip": True}],
            other=other,
            salvage=True,
            on_error="collect",
            to="numpy",
            device=device,
        )
    assert (sorted(asked), len(caught)) == ([b"bad", b"mine"], 1)
    assert_same(batches[1][0], noise(8, 8)[:, ::-1])
    assert all("no good" in str(batch.errors[2]) for batch in batches)


def test_each_view_may_have_its_out():
    data, outs = jpeg(picture(8, 8)), [np.zeros((1, 8, 8, 3), "f4"), np.zeros((1, 4, 4, 3), "u1")]
    batches = wx.read_batch([data], views=[{"out": outs[0]}, {"out": outs[1], "resize": 4}])
    assert [batch.stacked is out for batch, out in zip(batches, outs, strict=True)] == [True] * 2
    assert_same(outs[0][0], wx.read(data, dtype="float32", to="numpy"))
    assert_same(outs[1][0], wx.read(data, resize=4, to="numpy"))


@pytest.mark.parametrize(
    ("views", "named"),
    [
        ([], "one or more dicts"),
        ({"resize": 4}, "one or more dicts"),
        ([4], "list of dicts"),
        ([{"size": 4}], "no option 'size'"),
        ([{"mode": "L"}], "no option 'mode'; give it to read_batch"),
        ([{}, {"resize": 0}], "resize must be"),
    ],
)
def test_wrong_views_are_named(views, named):
    with pytest.raises((TypeError, ValueError), match=named):
        wx.read_batch([jpeg(picture(8, 8))], views=views, device="cpu")


def test_the_first_bad_file_is_raised(device):
    with pytest.raises(wx.UnsupportedError, match="source 1"):
        wx.read_batch([jpeg(picture(8, 8)), b"what is this?"], views=[{}, {}], device=device)


def test_bounds_serve_views_and_geometry(device):
    pixels = np.random.default_rng(0).integers(0, 256, (40, 50, 3), np.uint8)
    file = wx.encode(pixels, format="tiff", metadata={"transform": (2, 0, 100, 0, -2, 500)})
    options = {"bounds": (110, 440, 150, 490), "device": device}
    plain, inverted = wx.read_batch([file], views=[{}, {"ops": (("invert",),)}], **options)
    assert np.array_equal(inverted[0].numpy(), 255 - pixels[5:30, 5:25])
    assert plain.geometry[0].source_size == (40, 50)
    assert plain.geometry[0].matrix.tolist() == [[1, 0, -5], [0, 1, -5]]
    padded = {"fill": np.nan, "dtype": "float32", "pad": 70, "device": device}
    by_bounds = wx.read_batch([file], bounds=(90, 440, 150, 504), **padded)
    by_region = wx.read_batch([file], region=(-2, -5, 32, 30), **padded)
    assert np.array_equal(by_bounds[0].numpy(), by_region[0].numpy(), equal_nan=True)
    assert np.array_equal(by_bounds.geometry[0].matrix, by_region.geometry[0].matrix)
    with pytest.raises(ValueError, match="either bounds or a region"):
        wx.read_batch([file], views=[{}, {"region": (0, 0, 2, 2)}], **options)

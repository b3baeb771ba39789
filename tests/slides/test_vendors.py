"""Philips, Leica, Akoya and Aperio slides, against OpenSlide and tifffile."""

import io

import numpy as np
import pytest

import warpix as wx
from support import slides
from support.checks import assert_reads, assert_same
from support.images import noise, picture

tifffile = pytest.importorskip("tifffile")
openslide = pytest.importorskip("openslide")
imagecodecs = pytest.importorskip("imagecodecs")


@pytest.fixture
def opened(tmp_path):
    def by_openslide(data):
        (path := tmp_path / "slide.tif").write_bytes(data)
        return openslide.OpenSlide(path)

    return by_openslide


def on_white(slide, level):
    pixels = np.array(slide.read_region((0, 0), level, slide.level_dimensions[level]))
    pixels[pixels[..., 3] == 0] = 255
    return pixels[..., :3]


def assert_as_tifffile(data, device):
    """Returns our series beyond tifffile's."""
    with wx.open(data) as ours, tifffile.TiffFile(io.BytesIO(data)) as theirs:
        for i, wanted in enumerate(theirs.series):
            series = ours.series[i]
            assert (series.name, series.axes) == (
                wanted.name,
                wanted.axes,
            )
            assert len(series.levels) == len(wanted.levels)
            for j, level in enumerate(wanted.levels):
                assert_reads(data, level.asarray(), device, series=i, level=j)
        return [series.name for series in list(ours.series)[len(theirs.series) :]]


def assert_microns(series, down, across):
    for level in series.levels:
        sizes = level.metadata["pixel_size"]
        ratio = series.shape[series.axes.index("Y")] / level.shape[level.axes.index("Y")]
        assert sizes["Y"] == pytest.approx(down * ratio)
        assert sizes["X"] == pytest.approx(across * level.downsample)
        assert set(level.metadata["units"].values()) == {"µm"}


def microns(slide):
    return [float(slide.properties[f"openslide.mpp-{axis}"]) for axis in "yx"]


PHILIPS_LEVELS = [picture(*shape) for shape in [(160, 224), (96, 128), (64, 64), (32, 32)]]


def test_philips_levels_lose_their_padding(device, opened):
    pictures = {"Macro -offset=(0,0)": picture(20, 50), "Label": picture(20, 21)}
    data = slides.philips(PHILIPS_LEVELS, slides.philips_xml([1, 2, 4, 8]), pictures=pictures)
    assert assert_as_tifffile(data, device) == []
    with wx.open(data) as ours, opened(data) as slide:
        assert tuple(level.shape[1::-1] for level in ours.levels) == slide.level_dimensions
        assert tuple(level.downsample for level in ours.levels) == slide.level_downsamples
        assert_microns(ours.series[0], *microns(slide))
        assert ours.pages[1].shape == PHILIPS_LEVELS[1].shape


def test_philips_levels_with_spare_or_too_few_tiles(device, opened):
    levels = [picture(*shape) for shape in [(160, 224), (64, 96), (32, 96), (32, 32)]]
    data = slides.philips(levels, slides.philips_xml([1, 2, 8, 64]))
    with wx.open(data) as ours, opened(data) as slide:
        assert tuple(level.downsample for level in ours.levels) == slide.level_downsamples
        assert ours.levels[3].metadata["pixel_size"] == pytest.approx({"Y": 16, "X": 16.64})
        for level in range(4):
            assert_reads(data, on_white(slide, level), device, level=level, fill=255)


def test_philips_pictures_in_the_xml(device, opened):
    files = {
        "LABELIMAGE": slides.encode(picture(20, 21)),
        "MACROIMAGE": slides.encode(picture(9, 40)),
    }
    data = slides.philips(PHILIPS_LEVELS, slides.philips_xml([1, 2, 4, 8], files))
    assert assert_as_tifffile(data, device) == ["Label", "Macro"]
    with opened(data) as slide:
        for i, name in enumerate(["label", "macro"], 1):
            assert_reads(data, np.asarray(slide.associated_images[name])[..., :3], device, series=i)
    assert "pixel_size" not in wx.open(data).series[1].metadata
    files["LABELIMAGE"] = b"no JPEG"
    data = slides.philips(PHILIPS_LEVELS, slides.philips_xml([1, 2, 4, 8], files))
    assert [series.name for series in wx.open(data).series] == ["Baseline", "Macro"]


def test_absent_tiles_take_the_fill(device, opened):
    absent = {(0, 1), (2, 2), (2, 3), (4, 6)}
    data = slides.philips(PHILIPS_LEVELS, slides.philips_xml([1, 2, 4, 8]), absent)
    with opened(data) as slide:
        want = on_white(slide, 0)
    assert_reads(data, tifffile.imread(io.BytesIO(data)), device)
    assert_reads(data, want, device, fill=255)
    assert_reads(data, want, device, fill=1000)
    tifffile.imwrite(plain := io.BytesIO(), want)
    for options in [{"mode": "L"}, {"resize": (20, 30)}, {"mean": 0.5, "std": 2}]:
        same = wx.read(plain.getvalue(), device="cpu", to="numpy", **options)
        assert_reads(data, same, device, fill=255, **options)
    patches = wx.open(data, fill=255, device=device).read_regions([(50, 50), (64, 64)], (32, 32))
    assert_same(patches, np.stack([want[50:82, 50:82], np.full((32, 32, 3), 255, np.uint8)]))
    aperio = slides.svs([slides.sparse_tiles(PHILIPS_LEVELS[0], 32, absent)])
    assert_reads(aperio, want, device, fill=255)


def test_lazy_arrays_take_the_fill(tmp_path):
    pytest.importorskip("dask.array")
    xarray = pytest.importorskip("xarray")
    data = slides.philips(PHILIPS_LEVELS, slides.philips_xml([1, 2, 4, 8]), {(0, 1)})
    (path := tmp_path / "a.tiff").write_bytes(data)
    want = wx.read(data, fill=255, device="cpu", to="numpy")
    assert_same(wx.open(path, fill=255).to_dask().compute(), want)
    assert_same(wx.to_dask([path], fill=255).compute()[0], want)
    assert wx.to_dask([path], fill=255).name != wx.to_dask([path]).name
    assert_same(xarray.open_dataarray(path, engine="warpix", fill=255).values, want)


def test_sparse_tiles_of_other_files_ignore_the_fill(device):
    tiles, arguments = slides.sparse_tiles(picture(32, 64), 32, {(0, 1)})
    tifffile.imwrite(file := io.BytesIO(), tiles, **arguments)
    assert_reads(
        file.getvalue(), np.zeros((8, 8, 3), np.uint8), device, region=(0, 40, 8, 8), fill=9
    )


BRIGHTFIELD = [picture(80, 40), picture(20, 10), picture(200, 144), picture(50, 36), picture(12, 9)]
MACRO = slides.scn_image("whole", [(1, 1, 80, 40), (1, 1, 20, 10)], 0, (0, 0, 400000, 200000))
TISSUE = slides.scn_image(
    "tissue", [(1, 1, *p.shape[:2]) for p in BRIGHTFIELD[2:]], 2, (8000, 16000, 100000, 72000)
)


def test_leica_brightfield(device, opened):
    xml = slides.scn_xml(MACRO, TISSUE, '<supplementalImage type="label" ifd="5"/>')
    data = slides.scn(
        [*BRIGHTFIELD, picture(9, 30)], xml, resolution=(20010, 20020), resolutionunit=3
    )
    assert assert_as_tifffile(data, device) == ["Label"]
    with wx.open(data) as ours, opened(data) as slide:
        assert_microns(ours.series[1], *microns(slide))
        assert len(ours.series[1].levels) == slide.level_count
        placed = np.asarray(slide.read_region((32, 16), 0, (144, 200)))
        assert_reads(data, placed[..., :3], device, series=1)
        assert_reads(data, np.asarray(slide.associated_images["macro"])[..., :3], device)


def test_leica_fluorescence_with_focal_planes(device):
    shapes = [(3, 2, 64, 48), (3, 2, 16, 12)]
    planes = [noise(*shape[2:], 1, seed=i) for shape in shapes for i in range(6)]
    names = ["405|Empty", "L5 &amp; N3", "TX2"]
    image = slides.scn_image("cells", shapes, 2, (0, 0, 32000, 12000), names)
    data = slides.scn(BRIGHTFIELD[:2] + planes, slides.scn_xml(MACRO, image))
    assert assert_as_tifffile(data, device) == []
    series = wx.open(data).series[1]
    assert list(series.metadata["channel_names"]) == ["405|Empty", "L5 & N3", "TX2"]
    assert series.levels[1].metadata["pixel_size"] == {"Z": 1.5, "Y": 2, "X": 1}


@pytest.mark.parametrize(
    "data",
    [
        lambda: slides.scn(
            BRIGHTFIELD[:4], slides.scn_xml(MACRO, TISSUE.replace('ifd="2"', 'ifd="9"'))
        ),
        lambda: slides.scn(BRIGHTFIELD[2:3], slides.scn_xml(MACRO, TISSUE)),
        lambda: slides.scn(
            BRIGHTFIELD, slides.scn_xml(MACRO, TISSUE.replace('r="0"', 'c="9999999999"'))
        ),
        lambda: slides.scn(BRIGHTFIELD, slides.scn_xml(MACRO, "<image>")),
        lambda: slides.scn(BRIGHTFIELD, '<!DOCTYPE scn [<!ENTITY a "b">]><scn>&a;</scn>'),
        lambda: slides.philips(PHILIPS_LEVELS[:1], slides.philips_xml([1, 2])),
        lambda: slides.philips(PHILIPS_LEVELS[:2], slides.philips_xml([1, 0])),
        lambda: slides.philips(PHILIPS_LEVELS[:2], slides.philips_xml([4, 1])),
    ],
    ids=["no page", "a crop", "channels", "malformed", "entities", "levels", "zero", "growing"],
)
def test_a_description_that_does_not_fit_is_ignored(data):
    with wx.open(data := data()) as file:
        assert {series.name for series in file.series} == {""}
    assert_reads(data, tifffile.imread(io.BytesIO(data), key=0), "cpu")


PICTURES = [picture(11, 13), picture(30, 10), picture(9, 10)]


def qpi_levels(planes):
    return [
        planes[:, : 101 // step * step : step, : 75 // step * step : step] for step in (1, 2, 4)
    ]


@pytest.mark.parametrize("typed", [True, False])
def test_akoya_fluorescence(device, typed):
    planes = np.random.default_rng(0).integers(0, 4000, (3, 101, 75), np.uint16)
    channels = [{"Name": "DAPI"}, {"Name": "Opal 520", "Biomarker": "CD8"}, {"Name": "TCRδ"}]
    data = slides.qptiff(qpi_levels(planes), channels, *PICTURES, typed=typed)
    assert assert_as_tifffile(data, device) == []
    with wx.open(data) as file:
        assert_microns(file.series[0], 0.5, 0.5)
        for level in file.levels:
            assert list(level.metadata["channel_names"]) == [c["Name"] for c in channels]


def test_akoya_cycles_are_named_by_their_biomarkers():
    channels = [{"Name": "DAPI"}, *({"Name": "Cy5", "Biomarker": name} for name in ("CD4", "CD8"))]
    data = slides.qptiff([np.zeros((3, 40, 40), np.uint8)], channels, *PICTURES)
    with wx.open(data) as file:
        assert list(file.metadata["channel_names"]) == ["DAPI", "CD4", "CD8"]
        assert [series.name for series in file.series] == [
            "Baseline",
            "Thumbnail",
            "Macro",
            "Label",
        ]


def test_akoya_brightfield(device):
    data = slides.qptiff(qpi_levels(picture(101, 75)[None]), [{}], *PICTURES)
    assert assert_as_tifffile(data, device) == []
    assert "channel_names" not in wx.open(data).metadata


@pytest.mark.filterwarnings("ignore:.*(left out|is written)")
@pytest.mark.parametrize("series", [0, 1])
@pytest.mark.parametrize("vendor", ["philips", "leica", "akoya"])
def test_a_converted_slide_keeps_its_pixels_and_microns(tmp_path, vendor, series):
    label = {"LABELIMAGE": slides.encode(picture(20, 21))}
    data = {
        "philips": lambda: slides.philips(PHILIPS_LEVELS, slides.philips_xml([1, 2, 4, 8], label)),
        "leica": lambda: slides.scn(BRIGHTFIELD, slides.scn_xml(MACRO, TISSUE)),
        "akoya": lambda: slides.qptiff(qpi_levels(picture(101, 75)[None]), [{}], *PICTURES),
    }[vendor]()
    with wx.open(data, device="cpu") as file:
        old = file.series[series]
        wx.write(path := tmp_path / "new.ome.tif", old, compression="deflate")
        assert_same(old.read(), tifffile.imread(path))
        sizes = wx.open(path).metadata.get("pixel_size", {})
        assert sizes == pytest.approx(old.metadata.get("pixel_size", {}))


def test_aperio_33003_is_ycbcr_without_subsampling(device, opened):
    stored = picture(64, 64)
    stream = imagecodecs.jpeg2k_encode(stored, codecformat="j2k", mct=False)
    layout = {"shape": stored.shape, "dtype": "u1", "tile": (64, 64), "photometric": "rgb"}
    data = slides.svs([(iter([stream]), layout | {"compression": 33003})])
    with opened(data) as slide:
        want = on_white(slide, 0)
    # OpenSlide rounds where OpenJPEG's tools, and so tifffile, truncate.
    for options in ({}, {"page": 0}):
        assert np.abs(wx.read(data, device=device, **options).numpy() - want.astype(int)).max() <= 1
    tifffile.imwrite(other := io.BytesIO(), iter([stream]), compression=33003, **layout)
    assert_same(wx.read(other.getvalue(), device=device), stored)

"""The Loader's augmentations against torchvision's and timm's: their pixels and distributions."""

import pickle
import random
from collections import Counter, defaultdict
from itertools import islice, product

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from support.images import encode, picture
from support.torch_data import BAD, MEAN, STD, numbered
from warpix import _ops

torch = pytest.importorskip("torch")
torchvision = pytest.importorskip("torchvision")
from warpix.torch import (  # noqa: E402
    ColorJitter,
    Loader,
    RandAugment,
    RandomBlur,
    RandomErasing,
    RandomGrayscale,
    RandomSolarize,
    TrivialAugmentWide,
)

transforms = torchvision.transforms
NAMES = {kind: name for name, kind in _ops.KINDS.items()}
FILTERS = {number: name for name, number in _ops.INTERPOLATIONS.items()}
PHOTO = Image.fromarray(picture(22, 30) // 4 * 3 + 20)
FILE = encode(np.asarray(PHOTO), "PNG")
SIZE = {"resize": (22, 30)}
COUNT = 4000

pytestmark = pytest.mark.filterwarnings("ignore:skipped sample")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    random.seed(0)
    np.random.seed(0)


def assert_alike(ours, theirs):
    """Kolmogorov and Smirnov's test, for p = 0.000001."""
    a, b = (np.sort(np.round(np.asarray(values, float), 5)) for values in (ours, theirs))
    at = np.union1d(a, b)
    gaps = np.searchsorted(a, at, "right") / len(a) - np.searchsorted(b, at, "right") / len(b)
    assert np.abs(gaps).max() < 2.7 * np.sqrt(1 / len(a) + 1 / len(b))


def assert_as_often(ours, theirs):
    """Of two samples of one size. Each count may be off by five standard deviations."""
    a, b = Counter(ours), Counter(theirs)
    assert {
        key: (a[key], b[key]) for key in a | b if (a[key] - b[key]) ** 2 > 25 * (a + b)[key]
    } == {}


def drawn_by(augment, count=COUNT, **options):
    """Each sample's steps as (name, numbers, details), without reading anything."""
    recipe = Loader([], augment=augment, **SIZE, **options)._recipe
    table = recipe.views[0].options(recipe.keys(0, 0, 0)[0], np.arange(count))["ops"].array

    def plain(kind, interpolation, fill_count, fill, values):
        if NAMES[kind] != "affine":
            return NAMES[kind], (values[0],), None
        return "affine", tuple(values), (FILTERS[interpolation], tuple(fill[:fill_count].tolist()))

    fields = table[["kind", "interpolation", "fill_count", "fill", "values"]].tolist()
    return [[plain(*step) for step in steps if step[0]] for steps in fields]


@pytest.fixture
def recorded(monkeypatch):
    """Runs a transform again and again, and notes what it asks of Pillow in place of doing it."""
    steps = []

    def note(owner, attribute, describe):
        def noting(image, *arguments, **options):
            steps.append(describe(*arguments, **options))
            return image

        monkeypatch.setattr(owner, attribute, noting)

    def affine(size, method, matrix, resample, fillcolor):
        return "affine", tuple(matrix), (Image.Resampling(resample).name.lower(), fillcolor)

    note(Image.Image, "transform", affine)
    note(Image.Image, "filter", lambda blur: ("blur", (blur.radius,), None))
    note(Image.Image, "point", lambda table: ("solarize_add", (table[0],), None))
    note(transforms.functional, "adjust_hue", lambda shift: ("hue", (shift,), None))
    note(transforms.functional, "rgb_to_grayscale", lambda **_: ("grayscale", (0,), None))
    for name in ("autocontrast", "equalize", "invert", "posterize", "solarize"):
        # To Pillow, fewer than no bits are none.
        note(ImageOps, name, lambda value=0, name=name: (name, (max(np.ceil(value), 0),), None))
    for name in ("brightness", "color", "contrast", "sharpness"):

        class Enhancer:
            def __init__(self, image):
                self.image = image

            def enhance(self, factor, name=name):
                steps.append((name, (factor,), None))
                return self.image

        monkeypatch.setattr(ImageEnhance, name.title(), Enhancer)

    def run(transform):
        samples = []
        for _ in range(COUNT):
            transform(PHOTO)
            samples.append(steps.copy())
            steps.clear()
        return samples

    return run


def assert_same_steps(ours, theirs):
    def changes(step):
        return step[:2] not in (("affine", (1, 0, 0, 0, 1, 0)), ("posterize", (8,)))

    def kind(name, numbers, details):
        """An affine step's kind is which of its numbers differ from the identity's."""
        moved = tuple(abs(a - b) > 1e-9 for a, b in zip(numbers, (1, 0, 0, 0, 1, 0), strict=False))
        return (name, moved, details) if name == "affine" else name

    summaries = []
    for samples in (ours, theirs):
        samples = [list(filter(changes, steps)) for steps in samples]
        numbers = defaultdict(list)
        for step in (step for steps in samples for step in steps):
            numbers[kind(*step)].append(step[1])
        chains = [tuple(step[0] for step in steps) for steps in samples]
        places = [(at, kind(*step)) for steps in samples for at, step in enumerate(steps)]
        summaries.append((chains, places, numbers))
    (our_chains, our_places, our_numbers), (chains, places, numbers) = summaries
    assert_as_often(our_chains, chains)
    assert_as_often(map(len, our_chains), map(len, chains))
    assert_as_often(our_places, places)
    for key in numbers.keys() & our_numbers.keys():
        for a, b in zip(np.transpose(our_numbers[key]), np.transpose(numbers[key]), strict=True):
            assert_alike(a, b)


PAINT = {"interpolation": transforms.InterpolationMode.BILINEAR, "fill": (10, 20, 30)}
FROM_TORCHVISION = {
    "trivial": (TrivialAugmentWide(**PAINT), transforms.TrivialAugmentWide(**PAINT)),
    "rand": (RandAugment(3, 20, **PAINT), transforms.RandAugment(3, 20, **PAINT)),
    "jitter": (
        ColorJitter(1.5, (0.2, 0.5), hue=0.2),
        transforms.ColorJitter(1.5, (0.2, 0.5), 0, 0.2),
    ),
    "DINO": (
        [
            ColorJitter(0.4, 0.4, 0.2, 0.1, p=0.8),
            RandomGrayscale(0.2),
            RandomBlur(),
            RandomSolarize(99.5, 0.3),
        ],
        transforms.Compose(
            [
                transforms.RandomApply([transforms.ColorJitter(0.4, 0.4, 0.2, 0.1)], 0.8),
                transforms.RandomGrayscale(0.2),
                transforms.RandomApply(
                    [lambda image: image.filter(ImageFilter.GaussianBlur(random.uniform(0.1, 2)))]
                ),
                transforms.RandomSolarize(99.5, 0.3),
            ]
        ),
    ),
}


@pytest.mark.parametrize("name", FROM_TORCHVISION)
def test_steps_have_torchvisions_distribution(name, recorded):
    ours, theirs = FROM_TORCHVISION[name]
    assert_same_steps(drawn_by(ours), recorded(theirs))


@pytest.mark.parametrize(
    ("text", "interpolation"),
    [
        ("rand-m9-mstd0.5-inc1", "random"),
        ("rand-m7-n3-p0.9-mstd101", "bicubic"),
        ("rand-m14-mmax15-mstd2", "bilinear"),
        ("rand-mstd1-tweights-p1", "bilinear"),
        ("rand-m6-n3-t3aw", "nearest"),
        ("rand-m3-mstd1-t3a", "bilinear"),
        ("v0", "bicubic"),
        ("originalr-mstd0.5", "random"),
        ("3a", "bicubic"),
    ],
)
def test_steps_have_timms_distribution(text, interpolation, recorded):
    timm = pytest.importorskip("timm")
    options = {"interpolation": interpolation, "mean": MEAN}
    _, theirs, _ = timm.data.create_transform(
        (3, 22, 30), True, auto_augment=text, color_jitter=None, separate=True, **options
    )
    assert_same_steps(drawn_by(text, **options), recorded(theirs))


def test_inc0_is_off_as_in_todays_timm():
    """timm 1.0.27 took it for inc1, and 1.0.32 does not."""
    assert drawn_by("rand-m9-inc0") == drawn_by("rand-m9") != drawn_by("rand-m9-inc1")


@pytest.mark.parametrize("name", ["v0", "v0r", "original", "originalr", "3a"])
def test_the_sub_policies_are_timms(name):
    timm = pytest.importorskip("timm")
    from warpix.torch import _timm_policies

    policy, names = _timm_policies.parse(name, ("nearest", ())), np.array(list(_timm_policies._OPS))
    theirs = timm.data.auto_augment.auto_augment_policy(name)
    assert names[policy._ops.T].tolist() == [[op.name for op in ops] for ops in theirs]
    assert policy._probabilities.T.tolist() == [[op.prob for op in ops] for ops in theirs]
    assert policy._magnitudes.T.tolist() == [[op.magnitude for op in ops] for ops in theirs]


def outcomes(count, **options):
    ((images, _),) = Loader([FILE] * count, count, channels_last=True, **options)
    return {image.tobytes() for image in images.movedim(1, -1).cpu().numpy()}


def torchvisions_outcomes(policy, image, levels):
    sizes = [image.size[::-1]] if isinstance(policy, transforms.RandAugment) else []
    found, apply = set(), transforms.autoaugment._apply_op
    for name, (values, signed) in policy._augmentation_space(31, *sizes).items():
        for value, sign in product(
            values[levels].tolist() if values.ndim else [0], {1, 1 - 2 * signed}
        ):
            found.add(apply(image, name, sign * value, policy.interpolation, policy.fill).tobytes())
    return found


@pytest.mark.parametrize("size", [SIZE, {}], ids=["size known", "size read"])
def test_trivial_augment_gives_exactly_torchvisions_images(size):
    want = torchvisions_outcomes(transforms.TrivialAugmentWide(), PHOTO, slice(None))
    got = outcomes(7000 if size else 500, augment="trivial_wide", device="cpu", **size)
    assert got == want if size else got < want and len(got) > 200


@pytest.mark.parametrize("size", [SIZE, {}], ids=["size known", "size read"])
@pytest.mark.parametrize("level", [9, 30])
def test_rand_augment_gives_exactly_torchvisions_images(level, size, torch_device):
    want = torchvisions_outcomes(transforms.RandAugment(**PAINT), PHOTO, [level])
    augment = RandAugment(1, level, **PAINT)
    assert outcomes(250, augment=augment, device=torch_device, **size) == want


@pytest.mark.parametrize("size", [SIZE, {}], ids=["size known", "size read"])
@pytest.mark.parametrize(
    "text", ["rand-m9-n1-p1-inc1", "rand-m2-n1-p1", "rand-m14-mmax20-n1-p1-t3aw"]
)
def test_timms_strings_give_exactly_timms_images(text, size, torch_device):
    timm = pytest.importorskip("timm")
    theirs = timm.data.rand_augment_transform(text, {"interpolation": Image.Resampling.BILINEAR})
    want = {op(PHOTO).tobytes() for op in theirs.ops for _ in range(16)}
    assert outcomes(400, augment=text, device=torch_device, **size) == want


def test_the_name_rand_is_torchvisions_default():
    assert drawn_by("rand", 20) == drawn_by(RandAugment(2, 9, 31, "nearest"), 20)


def test_a_random_filter_is_one_of_timms_two():
    want = {PHOTO.resize((9, 9), kind).tobytes() for kind in (Image.BILINEAR, Image.BICUBIC)}
    assert outcomes(20, resize=(9, 9), interpolation="random") == want


def rectangles(images):
    """Of images of ones: whether, where and how much was erased."""
    erased = (images[:, 0] != 1).cpu().numpy()
    erased = erased[erased.any((1, 2))]
    rows, columns = erased.any(2), erased.any(1)
    features = rows.argmax(1), columns.argmax(1), rows.sum(1), columns.sum(1), erased.sum((1, 2))
    return len(erased), features


@pytest.mark.parametrize("library", ["torchvision", "timm", "timm with three"])
def test_erasing_has_the_originals_distribution(library):
    if library == "torchvision":
        ours, theirs = (
            make(0.4, (0.1, 0.9), (0.5, 9)) for make in (RandomErasing, transforms.RandomErasing)
        )
    else:
        erasing = pytest.importorskip("timm.data.random_erasing").RandomErasing
        count = 1 if library == "timm" else 3
        ours = RandomErasing(0.7, (0.02, 1 / 3), (0.3, 1 / 0.3), "random", count)
        theirs = erasing(0.7, mode="pixel", max_count=count, device="cpu")
    white = encode(np.full((18, 40), 255, np.uint8), "TIFF")
    ((got, _),) = Loader([white] * COUNT, COUNT, mode="L", scale=True, augment=ours, device="cpu")
    want = torch.stack([theirs(torch.ones(1, 18, 40)) for _ in range(COUNT)])
    (our_count, our_features), (count, features) = rectangles(got), rectangles(want)
    assert abs(our_count - count) < 5 * np.sqrt(COUNT / 2)
    for a, b in zip(our_features, features, strict=True):
        assert_alike(a, b)
    assert_alike(got[got != 1][::40], want[want != 1][::40])


@pytest.mark.parametrize("value", [-1.5, (1, 2, 3)])
@pytest.mark.parametrize("options", [{}, {"channels_last": True}, {"stack": False}])
def test_erasing_comes_after_normalising(value, options, torch_device):
    options = options | {"mean": MEAN, "std": STD, "device": torch_device}
    ((plain, _),) = Loader([FILE] * 4, 4, **options)
    ((erased, _),) = Loader([FILE] * 4, 4, augment=RandomErasing(1, value=value), **options)
    for before, after in zip(plain, erased, strict=True):
        inside = (before != after).any(0)
        assert inside.sum() == inside.any(0).sum() * inside.any(1).sum() > 0
        assert (after[:, inside].T.cpu() == torch.tensor(value)).all()


EVERYTHING = {"random_resized_crop": 12, "random_flip": True, "interpolation": "random"}
EVERYTHING |= {"augment": ["rand-m9-mstd0.5", "trivial_wide", ColorJitter(0.4, hue=0.1)]}
EVERYTHING["augment"] += [RandomBlur(), RandomErasing(0.7, value="random", max_count=2)]
EVERYTHING |= {"scale": True, "shuffle": True, "on_error": "skip"}


def by_label(loader):
    return {int(n): x.tolist() for batch in loader for x, n in zip(*batch, strict=True)}


def test_draws_depend_on_seed_epoch_and_index_alone(torch_device):
    samples = [(FILE, n) for n in range(12)]

    def make(batch_size, samples=samples, **options):
        return Loader(samples, batch_size, device=torch_device, **EVERYTHING | options)

    loader = make(5)
    first = by_label(loader)
    assert len({str(image) for image in first.values()}) == 12
    assert first == by_label(make(3, shuffle=False, channels_last=True))
    assert first == by_label(make(12, stack=False))
    assert first == by_label(make(4, transform=torch.clone))
    assert first == by_label(make(2, rank=0, world_size=2)) | by_label(
        make(2, rank=1, world_size=2)
    )
    assert by_label(make(4, [(BAD, 0), *samples[1:]])) | {0: first[0]} == first
    second, reseeded = by_label(loader), by_label(make(5, seed=1))
    assert all(first[n] != second[n] != reseeded[n] != first[n] for n in first)


def test_a_pickle_keeps_the_recipe():
    loader = Loader([(FILE, n) for n in range(6)], 2, **EVERYTHING)
    batches = iter(loader)
    assert len(list(islice(batches, 1))) == 1
    assert by_label(pickle.loads(pickle.dumps(loader))) == by_label(batches)


@pytest.mark.parametrize("options", [{}, {"channels_last": True}, {"stack": False}])
def test_transform_gets_bytes_and_comes_before_normalising(options, torch_device):
    seen = []

    def upside_down(images):
        seen.append((len(images), images[0].shape, images[0].dtype))
        if isinstance(images, list):
            return [image.flip(-2)[..., ::2] for image in images]
        return images.flip(-2)[..., ::2]

    options = options | {"mean": MEAN, "std": STD, "on_error": "skip", "device": torch_device}
    ((images, _),) = Loader([FILE, BAD, FILE], 3, transform=upside_down, **options)
    want = transforms.Normalize(MEAN, STD)(transforms.ToTensor()(PHOTO)).flip(-2)[..., ::2]
    assert seen == [(2, (3, 22, 30), torch.uint8)]
    torch.testing.assert_close(list(images), [want] * 2, atol=2e-6, rtol=0, check_device=False)
    assert images[0].stride(0) == (1 if "channels_last" in options else 22 * 15)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda images: None, "must return tensors, not NoneType"),
        (lambda images: images[:1], r"the 2 images that it got, not the shape \(1, "),
        (lambda images: images / 2, "must keep the dtype torch.uint8"),
    ],
)
def test_a_transform_that_returns_the_wrong_thing(function, message):
    with pytest.raises((TypeError, ValueError), match=message):
        list(Loader(numbered(2), 2, transform=function, scale=True))


def test_without_normalising_a_transform_chooses_the_dtype():
    ((images, _),) = Loader([FILE], transform=lambda images: images / 255)
    torch.testing.assert_close(images[0].cpu(), transforms.ToTensor()(PHOTO))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: {"augment": "trivial"}, "no policy 'trivial'"),
        (lambda: {"augment": "augmix-m5"}, "no policy 'augmix-m5'"),
        (lambda: {"augment": "rand-m9-x2"}, "section 'x2'"),
        (lambda: {"augment": "rand-m9.5"}, "section 'm9.5'"),
        (lambda: {"augment": "v0-m9"}, "section 'm9'"),
        (lambda: {"augment": "rand-n20-tweights"}, "only 15 ops"),
        (lambda: {"augment": "rand-m9", "interpolation": "lanczos"}, "not 'lanczos'"),
        (lambda: {"augment": transforms.ColorJitter()}, r"not torchvision\..*ColorJitter"),
        (lambda: {"augment": ColorJitter}, "not the class warpix.torch.ColorJitter"),
        (lambda: {"augment": [RandomErasing(), "rand"]}, "'rand' must come before"),
        (lambda: {"augment": "rand", "ops": (("invert",),)}, "either augment or ops"),
        (lambda: {"augment": RandomErasing(value="random")}, "needs floats"),
        (lambda: {"augment": RandomErasing(value="pixel")}, "value must be .* not 'pixel'"),
        (lambda: {"augment": RandomErasing(scale=(0.5, 0.1))}, "RandomErasing's scale"),
        (lambda: {"augment": ColorJitter(hue=0.7)}, "hue must be from 0 to 0.5, not 0.7"),
        (lambda: {"augment": ColorJitter(-1)}, "brightness must be at least 0"),
        (lambda: {"augment": RandomBlur(2)}, r"radius must be \(least, most\)"),
        (lambda: {"augment": RandomGrayscale(2)}, "RandomGrayscale's p"),
        (lambda: {"augment": RandAugment(magnitude=31)}, "below 31"),
        (lambda: {"augment": TrivialAugmentWide(fill=300)}, "fill must be from 0 to 255"),
        (lambda: {"ops": (("sparkle", 1),)}, "sparkle"),
        (lambda: {"transform": "flip"}, "transform must be a function"),
        (lambda: {"agument": "rand"}, "Loader takes no 'agument'; did you mean 'augment'"),
        (lambda: {"random_resized_crop": "big"}, "random_resized_crop must be an integer"),
        (lambda: {"random_resized_crop": (1, 2, 3)}, "random_resized_crop"),
        (lambda: {"random_resized_crop": 8, "crop_ratio": 2}, "crop_ratio must be"),
        (lambda: {"random_flip": "yes"}, "random_flip must be"),
    ],
)
def test_wrong_arguments_are_named(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Loader([FILE], **make())

"""Generated pictures, and Pillow as encoder and oracle."""

import io

import numpy as np
from PIL import Image


def picture(height, width, channels=3, seed=0):
    """A uint8 picture with gradients, hard edges, grain, and samples at both ends of the range.

    One channel gives (height, width), as Pillow has it.
    """
    rng = np.random.default_rng([seed, height, width, channels])
    rows = np.arange(height, dtype=np.float32)[:, None, None]
    columns = np.arange(width, dtype=np.float32)[None, :, None]
    down, across, phase = rng.uniform(0.02, 0.2, (3, channels)).astype(np.float32)
    values = 128 + 110 * np.sin(rows * down + 30 * phase) * np.cos(columns * across)
    patches = rng.integers(-70, 71, (height // 13 + 1, width // 19 + 1, channels), np.int8)
    values += patches.repeat(13, 0).repeat(19, 1)[:height, :width]
    values += rng.integers(-6, 7, values.shape, np.int8)
    pixels = values.clip(0, 255).astype(np.uint8)
    return pixels[..., 0] if channels == 1 else pixels


def noise(height, width, channels=3, seed=0):
    """Uniform noise, shaped as `picture` shapes it."""
    pixels = np.random.default_rng(seed).integers(0, 256, (height, width, channels), np.uint8)
    return pixels[..., 0] if channels == 1 else pixels


def to_image(array):
    """A Pillow image of grey, RGB or, for four channels, CMYK samples."""
    mode = {1: "L", 3: "RGB", 4: "CMYK"}[1 if array.ndim == 2 else array.shape[2]]
    return Image.frombytes(mode, (array.shape[1], array.shape[0]), array.tobytes())


def encode(array, file_format, **pillow_options):
    out = io.BytesIO()
    to_image(array).save(out, file_format, **pillow_options)
    return out.getvalue()


def jpeg(array, *, cpu_only=False, **pillow_options):
    """The file that Pillow writes for `array`.

    With `cpu_only`, it is progressive, and ends in a scan that adds nothing to a finished band.
    The kernels do not take that.
    """
    if not cpu_only:
        return encode(array, "JPEG", **pillow_options)
    whole = encode(array, "JPEG", progressive=True, **pillow_options)
    component = whole[whole.rindex(b"\xff\xda") + 5]
    no_restarts, table = "ffdd 0004 0000", "ffc4 0014 10 01" + "00" * 15 + "e0"
    scan = f"ffda 0008 01 {component:02x} 00 3f3f00 0001"  # ends the band in 16,384 units
    return whole[:-2] + bytes.fromhex(no_restarts + table + scan + "ffd9")


def pillow(data, mode=None):
    """The pixels that Pillow reads from `data`, converted to `mode` if one is given."""
    with Image.open(io.BytesIO(data)) as image:
        return np.asarray(image.convert(mode) if mode else image)


def random_progressive(rng):
    """A small progressive JPEG of any size, colours, quality and restart interval."""
    height, width = (rng.randint(1, rng.choice([20, 90])) for _ in range(2))
    pixels = rng.choice([picture, noise, lambda *size: np.full((*size, 3), 77, "u1")])(
        height, width
    )
    options = {"quality": rng.choice([5, 50, 90, 100]), "subsampling": rng.randrange(3)}
    options["restart_marker_blocks"] = rng.choice([0, 0, 1, 5])
    file = io.BytesIO()
    image = Image.fromarray(pixels).convert(rng.choice(["RGB", "RGB", "L", "CMYK"]))
    # The comment only makes Pillow's buffer large enough for noise.
    image.save(file, "JPEG", progressive=True, comment=bytes(50_000), **options)
    return file.getvalue()

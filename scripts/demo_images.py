"""Usage: demo_images.py FOLDER

Draws a few pictures and saves them as different kinds of JPEG and TIFF.
"""

import sys
from pathlib import Path

from PIL import Image, ImageOps


def fractal(width: int, height: int) -> Image.Image:
    depth = Image.effect_mandelbrot((width, height), (-0.78, 0.08, -0.70, 0.14), 250)
    return ImageOps.colorize(depth, black="navy", mid="orange", white="white", midpoint=70)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    picture = fractal(2000, 1500)
    picture.save(folder / "baseline.jpg", quality=90)
    picture.save(folder / "full-chroma.jpg", quality=95, subsampling="4:4:4")
    picture.save(folder / "progressive.jpg", quality=90, progressive=True)
    picture.save(folder / "restarts.jpg", quality=90, restart_marker_rows=1)
    picture.convert("L").save(folder / "grey.jpg")
    picture.convert("CMYK").save(folder / "cmyk.jpg")
    picture.save(folder / "lzw.tif", compression="tiff_lzw")
    deep = picture.convert("L").convert("I").point(lambda value: value * 257).convert("I;16")
    deep.save(folder / "deflate-16-bit.tif", compression="tiff_adobe_deflate")

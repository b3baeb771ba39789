"""Reads JPEG files with cuFile into CuPy arrays, and decodes them there.

Usage: python cufile_decode.py FILE...

Where the bytes themselves are not wanted, wx.read(path, io="cufile") does both steps.
"""

import sys

import warpix as wx


def main() -> None:
    for path in sys.argv[1:]:
        encoded = wx.read_bytes(path, io="cufile", to="cupy")  # 1-D uint8, in GPU memory
        image = wx.read(encoded, mode="RGB", to="cupy")  # only the header travels to the host
        height, width, _ = image.shape
        means = " ".join(f"{mean:.4f}" for mean in image.mean(axis=(0, 1)).tolist())
        print(f"{path}: {encoded.size} bytes, {width} x {height}, channel means {means}")


if __name__ == "__main__":
    main()

"""Blurs the green of a 16-bit RGB TIFF with a kernel of one's own. The pixels never leave the GPU.

Usage: python texture_blur.py IN.tif OUT.tif [RADIUS]
"""

import sys

import cupy
import numpy as np

import warpix as wx

BLUR = r"""
extern "C" __global__ void blur_green(cudaTextureObject_t image, ushort4 *result, int height,
                                      int width, int radius)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height)
        return;
    unsigned long long sum = 0, count = (2ull * radius + 1) * (2 * radius + 1);
    for (int down = -radius; down <= radius; down++)
        for (int across = -radius; across <= radius; across++)  // the texture clamps at its edges
            sum += tex2D<ushort4>(image, x + across + 0.5f, y + down + 0.5f).y;
    ushort4 pixel = tex2D<ushort4>(image, x + 0.5f, y + 0.5f);
    pixel.y = (sum + count / 2) / count;
    result[(size_t)y * width + x] = pixel;
}
"""


def blur_file(source: str, target: str, radius: int = 3) -> None:
    with wx.open(source) as file:
        if file.dtype != np.uint16:
            sys.exit(f"{source} holds {file.dtype}, not uint16")
        # A texture has 1, 2 or 4 channels.
        image = file.pages[0].read(mode="RGBA", layout="HWC", device="cuda")
        metadata = file.metadata

    height, width, _ = image.shape
    result = cupy.empty(image.shape, cupy.uint16)
    with image.to_texture(address="clamp") as texture:
        arguments = (np.uint64(texture.handle), result, *np.int32([height, width, radius]))
        grid = ((width + 15) // 16, (height + 15) // 16)
        cupy.RawKernel(BLUR, "blur_green")(grid, (16, 16), arguments)
        # This waits for the kernel, and skips the alpha without a copy.
        wx.write(target, result[..., :3], compression="zlib", predictor=True, metadata=metadata)


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    blur_file(sys.argv[1], sys.argv[2], *map(int, sys.argv[3:]))

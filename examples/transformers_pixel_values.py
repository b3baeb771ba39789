"""Makes the pixel_values of transformers' CLIP and Qwen2-VL processors on the GPU.

Usage: python transformers_pixel_values.py IMAGE...

They equal those of the processors' Pillow back end, within float rounding. A processor from
from_pretrained serves as well as the default ones here.
"""

import sys
from functools import partial

import torch
from transformers import CLIPImageProcessorPil, Qwen2VLImageProcessorPil
from transformers.models.qwen2_vl.image_processing_pil_qwen2_vl import smart_resize

import warpix as wx


def read(sources, processor, **options):
    normal = {"mean": tuple(processor.image_mean), "std": tuple(processor.image_std)}
    common = {"mode": "RGB", "interpolation": processor.resample, "layout": "CHW", "to": "torch"}
    return wx.read_batch(sources, **normal, **common, **options)


def clip_inputs(sources, processor):
    crop = processor.crop_size["height"], processor.crop_size["width"]
    size = {"resize": processor.size["shortest_edge"], "center_crop": crop, "crop_rounding": "down"}
    return {"pixel_values": read(sources, processor, stack=True, **size).stacked}


def qwen2_vl_inputs(sources, processor):
    """Each image has a size of its own, and becomes a run of flattened patches."""
    patch, merge, frames = processor.patch_size, processor.merge_size, processor.temporal_patch_size
    least, most = processor.size["shortest_edge"], processor.size["longest_edge"]
    size = partial(smart_resize, factor=patch * merge, min_pixels=least, max_pixels=most)
    runs, grids = [], []
    for image in read(sources, processor, resize=size):
        rows, columns = image.shape[1] // patch, image.shape[2] // patch
        cut = image.view(3, 1, rows // merge, merge, patch, columns // merge, merge, patch)
        # Patches that the model merges follow each other, and a still image fills every frame.
        ordered = cut.expand(-1, frames, *cut.shape[2:]).permute(2, 5, 3, 6, 0, 1, 4, 7)
        runs.append(ordered.reshape(rows * columns, -1))
        grids.append((1, rows, columns))
    return {"pixel_values": torch.cat(runs), "image_grid_thw": torch.tensor(grids)}


if __name__ == "__main__":
    for model, inputs in {
        "CLIP": clip_inputs(sys.argv[1:], CLIPImageProcessorPil()),
        "Qwen2-VL": qwen2_vl_inputs(sys.argv[1:], Qwen2VLImageProcessorPil()),
    }.items():
        print(f"{model}: pixel_values of the shape {tuple(inputs['pixel_values'].shape)}")

"""What a read gives for one view, before bad files are taken out."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

# One tensor, or a list with None for each bad file.
Tensors = Any

_SIGNED = {torch.uint16: torch.int16, torch.uint32: torch.int32, torch.uint64: torch.int64}


def movable(tensor: torch.Tensor) -> torch.Tensor:
    """The same bits, in a dtype that PyTorch can index and fill."""
    return tensor.view(_SIGNED[tensor.dtype]) if tensor.dtype in _SIGNED else tensor


class Form(NamedTuple):
    shape: tuple[int, ...]
    dtype: torch.dtype

    @staticmethod
    def of(image: torch.Tensor) -> "Form":
        return Form(tuple(image.shape), image.dtype)

    def __str__(self) -> str:
        return f"the shape {self.shape} and {str(self.dtype).removeprefix('torch.')}"


@dataclass
class Pixels:
    images: Tensors  # with the channels where they lie in memory
    errors: dict[int, Exception]  # by position
    geometry: list[Any] | None = None
    masks: Tensors | None = None
    mask_errors: dict[int, Exception] = field(default_factory=dict)

    def at(self, kept: list[int]) -> "Pixels":
        """Positions may repeat. No two images then share their memory."""
        geometry = self.geometry and [self.geometry[position] for position in kept]
        masks = None if self.masks is None else _rows(self.masks, kept)
        return Pixels(_rows(self.images, kept), {}, geometry, masks)

    def byte_count(self) -> int:
        held = [part for part in (self.images, self.masks) if part is not None]
        lists = [part if isinstance(part, list) else [part] for part in held]
        return sum(int(each.nbytes) for part in lists for each in part if each is not None)


def _rows(tensors: Tensors, kept: list[int]) -> Tensors:
    if not isinstance(tensors, list):
        rows = torch.tensor(kept, dtype=torch.int64, device=tensors.device)
        return movable(tensors)[rows].view(tensors.dtype)
    uses = Counter(kept)
    return [tensors[at].clone() if uses[at] > 1 else tensors[at] for at in kept]

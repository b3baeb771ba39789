"""The RandAugment and AutoAugment that timm's strings describe, such as "rand-m9-mstd0.5-inc1"."""

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._ops import INTERPOLATIONS, KINDS
from ._draws import Floats, below
from ._steps import AFFINE, Augmentation, Side, Steps, paint, rotation


class _Op(NamedTuple):
    """Its number is `offset` + `scale` * magnitude / 10, kept between `least` and `most`."""

    kind: int
    offset: float = 0
    scale: float = 0
    signed: bool = False  # the second term is negated half of the time
    whole: bool = False  # the second term is rounded towards zero
    least: float = -math.inf
    most: float = math.inf
    slot: int = 0  # which of the step's six values it is


_ENHANCERS = ("Color", "Contrast", "Brightness", "Sharpness")
_OPS = {
    "Identity": _Op(0),
    "AutoContrast": _Op(KINDS["autocontrast"]),
    "Equalize": _Op(KINDS["equalize"]),
    "Invert": _Op(KINDS["invert"]),
    "Posterize": _Op(KINDS["posterize"], 0, 4, whole=True, most=8),
    "PosterizeIncreasing": _Op(KINDS["posterize"], 4, -4, whole=True, least=0),
    "PosterizeOriginal": _Op(KINDS["posterize"], 4, 4, whole=True, most=8),
    "Solarize": _Op(KINDS["solarize"], 0, 256, whole=True, most=256),
    "SolarizeIncreasing": _Op(KINDS["solarize"], 256, -256, whole=True, least=0),
    "SolarizeAdd": _Op(KINDS["solarize_add"], 0, 110, whole=True, most=128),
    **{name: _Op(KINDS[name.lower()], 0.1, 1.8) for name in _ENHANCERS},
    **{f"{n}Increasing": _Op(KINDS[n.lower()], 1, 0.9, True, least=0.1) for n in _ENHANCERS},
    "Desaturate": _Op(KINDS["color"], 0.5, -0.5, least=0),
    "GaussianBlur": _Op(KINDS["blur"], 0.1, 1.9, most=2),
    "GaussianBlurRand": _Op(KINDS["blur"], 0, 2, most=2),  # the upper end of a uniform radius
    "Rotate": _Op(AFFINE, 0, 30, True),  # in degrees
    "ShearX": _Op(AFFINE, 0, 0.3, True, slot=1),
    "ShearY": _Op(AFFINE, 0, 0.3, True, slot=3),
    "TranslateXRel": _Op(AFFINE, 0, 0.45, True, slot=2),  # in widths
    "TranslateYRel": _Op(AFFINE, 0, 0.45, True, slot=5),  # in heights
}
_INDEX = {name: index for index, name in enumerate(_OPS)}
_COLUMNS = _Op(*map(np.array, zip(*_OPS.values(), strict=True)))  # type: ignore[arg-type]
_UNCHANGED = np.array(
    [[op.kind == AFFINE, 0, 0, 0, op.kind == AFFINE, 0] for op in _OPS.values()], "f8"
)
_LEAST_RADIUS = 0.1

_STEADY = ("AutoContrast", "Equalize", "Invert", "SolarizeAdd", "Rotate", "ShearX", "ShearY")
_STEADY += ("TranslateXRel", "TranslateYRel")  # type: ignore[assignment]
_GROWING = ("Posterize", "Solarize", *_ENHANCERS)
_INCREASING = tuple(f"{name}Increasing" for name in _GROWING)
_THREE = ("SolarizeIncreasing", "Desaturate", "GaussianBlur")
# By the name after "t". The later of two weights counts.
_WEIGHTS = {
    "weights": dict.fromkeys(_STEADY + _INCREASING, 0.05)
    | dict.fromkeys(("ColorIncreasing", "SharpnessIncreasing", "AutoContrast"), 0.25)
    | {"Rotate": 3, "ShearX": 2, "ShearY": 2, "TranslateXRel": 1, "TranslateYRel": 1},
    "3aw": dict.fromkeys(("AutoContrast", "Equalize", "Invert", *_INCREASING), 1.0)
    | dict.fromkeys(_THREE, 6)
    | {"Rotate": 3, "ShearX": 2, "ShearY": 2},
}

# AutoAugment's sub-policies. An op is followed by its probability and its magnitude.
_V0 = """
Equalize .8 1 ShearY .8 4; Color .4 9 Equalize .6 3; Color .4 1 Rotate .6 8;
Solarize .8 3 Equalize .4 7; Solarize .4 2 Solarize .6 2; Color .2 0 Equalize .8 8;
Equalize .4 8 SolarizeAdd .8 3; ShearX .2 9 Rotate .6 8; Color .6 1 Equalize 1 2;
Invert .4 9 Rotate .6 0; Equalize 1 9 ShearY .6 3; Color .4 7 Equalize .6 0;
Posterize .4 6 AutoContrast .4 7; Solarize .6 8 Color .6 9; Solarize .2 4 Rotate .8 9;
Rotate 1 7 TranslateYRel .8 9; ShearX 0 0 Solarize .8 4; ShearY .8 0 Color .6 4;
Color 1 0 Rotate .6 2; Equalize .8 4 Equalize 0 8; Equalize 1 4 AutoContrast .6 2;
ShearY .4 7 SolarizeAdd .6 7; Posterize .8 2 Solarize .6 10; Solarize .6 8 Equalize .6 1;
Color .8 6 Rotate .4 5"""
_ORIGINAL = """
Posterize .4 8 Rotate .6 9; Solarize .6 5 AutoContrast .6 5; Equalize .8 8 Equalize .6 3;
Posterize .6 7 Posterize .6 6; Equalize .4 7 Solarize .2 4; Equalize .4 4 Rotate .8 8;
Solarize .6 3 Equalize .6 7; Posterize .8 5 Equalize 1 2; Rotate .2 3 Solarize .6 8;
Equalize .6 8 Posterize .4 6; Rotate .8 8 Color .4 0; Rotate .4 9 Equalize .6 2;
Equalize 0 7 Equalize .8 8; Invert .6 4 Equalize 1 8; Color .6 4 Contrast 1 8;
Rotate .8 8 Color 1 2; Color .8 8 Solarize .8 7; Sharpness .4 7 Invert .6 8;
ShearX .6 5 Equalize 1 9; Color .4 0 Equalize .6 3; Equalize .4 7 Solarize .2 4;
Solarize .6 5 AutoContrast .6 5; Invert .6 4 Equalize 1 8; Color .6 4 Contrast 1 8;
Equalize .8 8 Equalize .6 3"""
_POLICIES = {
    "v0": _V0,
    "v0r": _V0.replace("Posterize", "PosterizeIncreasing"),
    "original": _ORIGINAL.replace("Posterize", "PosterizeOriginal"),
    "originalr": _ORIGINAL.replace("Posterize", "PosterizeIncreasing"),
    "3a": "Solarize 1 5; Desaturate 1 10; GaussianBlurRand 1 10",
}
FAMILIES = ("rand", *_POLICIES)

_DRAWS_FOR_A_STEP = 6
_INTEGER_KEYS = ("m", "n", "mmax", "inc")


def _settings(text: str, keys: Sequence[str]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for section in text.split("-")[1:]:
        found = re.fullmatch(r"(t)(weights|3aw?)|([a-z]+)(\d+\.?\d*)", section)
        key, value = (found[1] or found[3], found[2] or found[4]) if found else ("", "")
        if key not in keys or (key in _INTEGER_KEYS and not value.isdecimal()):
            examples = {"t": "tweights, t3a, t3aw", "mstd": "mstd0.5", "p": "p0.5", "inc": "inc1"}
            known = ", ".join(examples.get(key, f"{key}2") for key in keys)
            raise ValueError(
                f"augment {text!r} has the section {section!r}; expected one like {known}"
            )
        settings[key] = value if key == "t" else float(value)
    return settings


class _Policy(Augmentation):
    _needs_size = True

    def __init__(
        self, steps: int, draws: int, deviation: float, most: float, painting: "Painting"
    ) -> None:
        self._step_count, self._draw_count = steps, steps * _DRAWS_FOR_A_STEP + draws
        self._deviation, self._most, self._painting = deviation, most, painting

    def _choose(self, drawn: Floats) -> tuple[NDArray[np.intp], Any, Any]:
        """The op of each step (a row) and sample, its probability and its magnitude."""
        raise NotImplementedError

    def _write(self, steps: Steps, drawn: Floats, height: Side, width: Side) -> None:
        count = self._step_count * _DRAWS_FOR_A_STEP
        shape = _DRAWS_FOR_A_STEP, self._step_count, len(steps)
        chance, radius, phase, sign, filter_, share = drawn[:count].reshape(shape)
        op, probability, magnitude = self._choose(drawn[count:])
        op = op * (chance < probability)
        if self._deviation == math.inf:
            magnitude = magnitude * radius
        elif self._deviation:  # Box and Muller's normal numbers
            normal = np.sqrt(-2 * np.log1p(-radius)) * np.cos(2 * np.pi * phase)
            magnitude = magnitude + self._deviation * normal
        kind, offset, scale, signed, whole, least, most, slot = (np.take(c, op) for c in _COLUMNS)
        term = np.minimum(np.maximum(magnitude, 0), self._most) / 10 * scale
        term = np.where(signed & (sign < 0.5), -term, term)
        number = np.minimum(np.maximum(offset + np.where(whole, np.trunc(term), term), least), most)
        blurred = _LEAST_RADIUS + (number - _LEAST_RADIUS) * share
        number = np.where(op == _INDEX["GaussianBlurRand"], blurred, number)

        values = _UNCHANGED.take(op, 0)
        values.reshape(-1, 6)[np.arange(op.size), slot.ravel()] = number.ravel()
        values[..., 2] *= width
        values[..., 5] *= height
        turned = np.nonzero(op == _INDEX["Rotate"])
        angle = -np.radians(number[turned])
        sides = (side if isinstance(side, int) else side[turned[1]] for side in (height, width))
        values[turned] = np.transpose(rotation(np.cos(angle), np.sin(angle), *sides))

        steps["kind"], steps["values"] = kind.T, values.swapaxes(0, 1)
        interpolation, fill = self._painting
        paint(steps, "bilinear" if interpolation == "random" else interpolation, fill)
        if interpolation == "random":
            steps["interpolation"][filter_.T < 0.5] = INTERPOLATIONS["bicubic"]


Painting = tuple[str, tuple[int, ...]]  # of affine steps: a filter or "random", and the fill


class _RandAugment(_Policy):
    def __init__(self, text: str, painting: Painting) -> None:
        get = _settings(text, ("m", "n", "p", "mstd", "mmax", "inc", "t")).get
        self._probability, self._magnitude = get("p", 0.5), get("m", 10)
        names = _STEADY + (_INCREASING if get("inc") else _GROWING)
        weights = _WEIGHTS.get(get("t", ""))
        self._ops = np.array([_INDEX[n] for n in weights or (_THREE if get("t") else names)])
        self._weights = np.array(list(weights.values()))[:, None] if weights else None
        steps, deviation = int(get("n", 2)), get("mstd", 0)
        if weights and steps > len(weights):
            raise ValueError(f"augment {text!r} has only {len(weights)} ops to choose {steps} from")
        deviation = math.inf if deviation > 100 else deviation
        super().__init__(steps, len(weights or ()) or steps, deviation, get("mmax") or 10, painting)

    def _choose(self, drawn: Floats) -> tuple[NDArray[np.intp], Any, Any]:
        if self._weights is None:
            chosen = below(len(self._ops), drawn)
        else:  # without replacement: the first to finish in a race of exponential times
            chosen = np.argsort(-np.log1p(-drawn) / self._weights, 0)[: self._step_count]
        return self._ops.take(chosen), self._probability, self._magnitude


class _AutoAugment(_Policy):
    def __init__(self, text: str, painting: Painting) -> None:
        policy = _POLICIES[text.partition("-")[0]]
        words = np.array([line.split() for line in policy.split(";")]).T
        self._ops = np.array([[_INDEX[name] for name in row] for row in words[::3]])
        self._probabilities, self._magnitudes = words[1::3].astype("f8"), words[2::3].astype("f8")
        super().__init__(len(self._ops), 1, _settings(text, ("mstd",)).get("mstd", 0), 10, painting)

    def _choose(self, drawn: Floats) -> tuple[NDArray[np.intp], Any, Any]:
        chosen = below(self._ops.shape[1], drawn[0])
        return self._ops[:, chosen], self._probabilities[:, chosen], self._magnitudes[:, chosen]


def parse(text: str, painting: Painting) -> Augmentation:
    return (_RandAugment if text.startswith("rand") else _AutoAugment)(text, painting)

"""scikit-build-core, which here also asks for NVIDIA's compiler where the machine has none."""

import shutil
from pathlib import Path

from scikit_build_core import build
from scikit_build_core.build import (
    build_sdist,
    build_wheel,
    get_requires_for_build_sdist,
    prepare_metadata_for_build_wheel,
)

__all__ = [
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_wheel",
]


def get_requires_for_build_wheel(
    config_settings: dict[str, str | list[str]] | None = None,
) -> list[str]:
    requires = build.get_requires_for_build_wheel(config_settings)
    if shutil.which("nvcc") is None:
        lines = (Path(__file__).parents[1] / "requirements/nvcc.txt").read_text().splitlines()
        requires += [line for line in lines if not line.startswith("#")]
    return requires

"""The samples in a folder of class folders, in the order of torchvision's ImageFolder."""

import os

# This is torchvision's list, and not the suffixes of warpix's formats. It decides which samples a
# dataset has, and their numbers, so it must not grow when warpix learns a format.
SUFFIXES = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")


def scan(root: str) -> tuple[list[str], list[tuple[str, int]]] | tuple[None, list[str]]:
    """The class names, and each image's path and class number; or only paths, without classes."""
    root = os.path.expanduser(root)
    with os.scandir(root) as entries:
        classes = sorted(entry.name for entry in entries if entry.is_dir())
    samples = [
        (path, number)
        for number, name in enumerate(classes)
        for path in _images_under(os.path.join(root, name))
    ]
    if not samples:
        if paths := _images_under(root):
            return None, paths
        raise FileNotFoundError(
            f"{root} has no class folders with images; expected a layout such as cats/1.jpg, "
            f"with the suffixes {', '.join(SUFFIXES)}"
        )
    return classes, samples


def _refuse(error: OSError) -> None:
    raise error


def _images_under(top: str) -> list[str]:
    return [
        os.path.join(folder, name)
        for folder, _, names in sorted(os.walk(top, onerror=_refuse, followlinks=True))
        for name in sorted(names)
        if name.lower().endswith(SUFFIXES)
    ]

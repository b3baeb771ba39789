"""Usage: check_layers.py [CHECKOUT]

Checks that the C sources keep to their layers, and prints each line that does not.
The order of the layers comes from the table of folders in docs/architecture.md.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

SUFFIXES = {".c", ".h", ".cu", ".cuh", ".inc"}
FACES = ("cli/", "python/")
# These know formats and codecs only through the tables...
GENERIC = ("src/plan/", "src/run/")
# ...but for the table of codecs itself, and the writer.
NOT_GENERIC = ("src/run/codecs.c", "src/run/write/")

INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)')
COMMENT_OR_LITERAL = re.compile(r"""/\*.*?\*/|//[^\n]*|"(\\.|[^"\\])*"|'(\\.|[^'\\])*'""", re.S)
API_CALL = re.compile(r"\bwpx_(read(_batch|_bytes)?|open|write|writer_\w+(?=\s*\())\b")
CODEC_ORDER = re.compile(r"(?<![<>-])[<>]=?\s*CODEC_(?!COUNT\b)|\bCODEC_(?!COUNT\b)\w+\s*[<>]")


def table_of_folders(root: Path) -> dict[str, int]:
    """The number of each folder's row."""
    text = (root / "docs/architecture.md").read_text()
    table = re.search(r"^\| Folder \|.*\n(\|.*\n)+", text, re.M)
    if not table:
        sys.exit("docs/architecture.md has no table whose first column is Folder")
    return {
        folder: number
        for number, row in enumerate(table[0].splitlines())
        for folder in re.findall(r"`([\w/]+/)`", row.split("|")[1])
    }


def code_lines(text: str) -> list[str]:
    """The lines without their comments and literals."""
    return COMMENT_OR_LITERAL.sub(lambda match: " " + "\n" * match[0].count("\n"), text).split("\n")


class Layers:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.rows = table_of_folders(root)
        formats = {path.name for path in (root / "src/format").iterdir() if path.is_dir()}
        codecs = re.findall(r"\bCODEC_(\w+),", (root / "src/format/codec.h").read_text())
        self.own_folders = formats | {codec.lower() for codec in codecs}
        self.format_name = re.compile(rf"\b(\w*_)?({'|'.join(sorted(formats))})(_\w*)?\b", re.I)

    def folder_of(self, path: str) -> str | None:
        return max((row for row in self.rows if path.startswith(row)), key=len, default=None)

    def included_file(self, path: str, line: str) -> str | None:
        """The project's file that a line of `path` includes, if any."""
        if not (match := INCLUDE.match(line)):
            return None
        beside = [Path(path).parent] if match[1] == '"' else []
        for folder in [*beside, Path("src"), Path("include")]:
            if (file := (self.root / folder / match[2]).resolve()).is_file():
                return str(file.relative_to(self.root)) if file.is_relative_to(self.root) else None
        return None

    def include_faults(self, path: str, header: str) -> Iterator[str]:
        own, other = self.folder_of(path), self.folder_of(header)
        if not own or not other or own == other:
            return
        if path.startswith(FACES):
            if other != "include/":
                yield f"includes {header}, but {own} may use only warpix.h"
        elif self.rows[other] >= self.rows[own]:
            yield f"includes {header}, but docs/architecture.md does not list {other} before {own}"
        elif is_generic(path) and self.own_folders.intersection(Path(header).parent.parts):
            yield f"includes {header}, which is one format's or codec's own; use the tables"

    def code_faults(self, path: str, code: str) -> Iterator[str]:
        if path.startswith("src/run/") and (match := API_CALL.search(code)):
            yield f"uses {match[0]}, but the API is built on src/run"
        if "whole_jpeg" in code:
            yield "names whole_jpeg; ask the codec's traits"
        elif is_generic(path) and (match := self.format_name.search(code)):
            yield f"names {match[0]}, which is one format's own; use the tables"
        if CODEC_ORDER.search(code):
            yield "compares codecs by their order, which means nothing; ask the codec's traits"

    def file_faults(self, path: str) -> Iterator[str]:
        if not self.folder_of(path):
            yield f"{path}:1: its folder is not in the table of docs/architecture.md"
        text = (self.root / path).read_text()
        lines = zip(text.split("\n"), code_lines(text), strict=True)
        for number, (line, code) in enumerate(lines, 1):
            header = self.included_file(path, line)
            faults = self.include_faults(path, header) if header else self.code_faults(path, code)
            yield from (f"{path}:{number}: {fault}" for fault in faults)

    def faults(self) -> Iterator[str]:
        for top in ("include/", "src/", *FACES):
            for file in sorted((self.root / top).rglob("*")):
                if file.suffix in SUFFIXES:
                    yield from self.file_faults(str(file.relative_to(self.root)))


def is_generic(path: str) -> bool:
    return path.startswith(GENERIC) and not path.startswith(NOT_GENERIC)


if __name__ == "__main__":
    checkout = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1]
    sys.exit("\n".join(Layers(checkout.resolve()).faults()) or 0)

"""Sphinx's settings for the manual. `make docs` builds it, with the checkout as its source."""

import importlib
import re
import sys
from pathlib import Path
from unittest.mock import MagicMock

from sphinx.ext.napoleon import Config, GoogleDocstring
from sphinx.util import logging

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
sys.path[:0] = [str(HERE), str(ROOT / "python")]

import c_header  # noqa: E402
import core_outline  # noqa: E402

HEADER = (ROOT / "include/warpix.h").read_text()
PACKAGES = "warpix", "warpix.torch"
# A page of docs/ that is missing here fails the build.
NAVIGATION = {
    "Start": ["Overview and installation </README>", "moving", "upgrading"],
    "Guides": ["torch", "serving", "slides", "patches", "microscopy", "movies", "maps"],
    "Reference": [
        *("python", "resizing", "augmenting", "writing", "writing-tiff", "dask"),
        *("remote", "s3", "gpu-io", "cli", "c-api", "machines", "performance"),
    ],
    "Formats": ["formats", "jpeg", "png", "tiff", "jpeg-2000", "webp"],
    "API": ["api/python", "api/torch", "api/c"],
    "Development": ["building", "architecture"],
}

project = "warpix"
release = re.search(r'#define WPX_VERSION "(.+)"', HEADER)[1]
extensions = ["myst_parser", "sphinx.ext.autodoc"]
root_doc = "docs/index"
include_patterns = ["README.md", "docs/**"]
exclude_patterns = [".*", "build", "dist"]
myst_heading_anchors = 4
smartquotes_action = "D"  # dashes only, since quotes are often code
default_role = "literal"

autodoc_default_options = {"members": True, "undoc-members": True}
autodoc_member_order = "bysource"
autodoc_typehints = "none"
toc_object_entries_show_parents = "hide"
c_maximum_signature_line_length = 90

html_theme = "furo"
html_title = f"warpix {release}"
html_show_copyright = html_copy_source = False
html_static_path = html_css_files = ["site.css"]
html_extra_path = ["index.html"]

sys.modules["torch"] = MagicMock()
sys.modules["warpix._core"] = core_outline.make(ROOT, release)


def complete_page(app, name, source):
    """Adds what would clutter the pages where they are read as plain files."""
    folder = (ROOT / name).parent
    # The site has no page for a folder, so a link to one becomes its text.
    source[0] = re.sub(
        r"\[([^]]+)\]\(([^)#:]+)\)",
        lambda link: link[1] if (folder / link[2]).is_dir() else link[0],
        source[0],
    )
    if name == root_doc:
        for caption, pages in NAVIGATION.items():
            entries = "\n".join(pages)
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{entries}\n```\n"
    elif name == "docs/api/c":
        source[0] += c_header.as_rst(HEADER)


def restore_modules(app):
    """Public classes name the package as their module, which hides their fields' docstrings."""
    for package in map(importlib.import_module, PACKAGES):
        for path in Path(package.__file__).parent.glob("_[a-z]*.py"):
            for name in re.findall(r"^class (\w+)", path.read_text(), re.M):
                if name in package.__all__:
                    getattr(package, name).__module__ = f"{package.__name__}.{path.stem}"


def convert_docstring(app, kind, name, member, options, lines):
    """Turns Google's style, with further sections such as "For PNG:", into reStructuredText."""

    def as_field(section):
        body = re.sub(r"^    ([\w, ]+): ", r"\n    * **\1** -- ", section[2], flags=re.M)
        return f":{section[1]}:\n{body}".replace("\n        ", "\n      ")

    text = re.sub(r"^(For .+):\n((?:    .*\n)+)", as_field, "\n".join(lines), flags=re.M)
    # As an extension, Napoleon would take what precedes a property's first colon for its type.
    lines[:] = GoogleDocstring(text, Config(napoleon_use_param=False), what="function").lines()


def check_reference(app, environment):
    described = environment.domains["py"].objects
    for module in PACKAGES:
        for name in importlib.import_module(module).__all__:
            if not name.startswith("_") and f"{module}.{name}" not in described:
                logging.getLogger(__name__).warning(f"docs/api/ lacks {module}.{name}")
    described = {entry[0] for entry in environment.domains["c"].get_objects()}
    for name in sorted(set(re.findall(r"\b(wpx_\w+)\((?!\*)", HEADER)) - described):
        logging.getLogger(__name__).warning(f"the reference of warpix.h lacks {name}")


def setup(app):
    app.connect("builder-inited", restore_modules)
    app.connect("autodoc-process-docstring", convert_docstring)
    app.connect("source-read", complete_page)
    app.connect("env-check-consistency", check_reference)

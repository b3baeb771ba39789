"""scripts/check_layers.py finds each kind of break in a small tree, and lets sound code pass."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/check_layers.py"
if not SCRIPT.exists():
    pytest.skip("scripts/ is not beside tests/", allow_module_level=True)

ROWS = ["`include/`", *(f"`src/{name}/`" for name in ("base", "format", "plan", "gpu", "run"))]
ROWS += ["`src/api/`, `cli/`, `python/`", "`src/convert/`"]
HEADERS = ["base/error", "format/tiff/tags", "format/qoi/parse", "gpu/lzw/codes", "gpu/qoi/launch"]
HEADERS += ["gpu/arena", "run/call", "api/file", "convert/conversion"]
TREE = {f"src/{name}.h": "" for name in HEADERS} | {
    "docs/architecture.md": "| Folder | Job |\n|---|---|\n" + "".join(f"| {r} | |\n" for r in ROWS),
    "src/format/codec.h": "enum { CODEC_NONE, CODEC_LZW, CODEC_COUNT };",
    "include/warpix.h": "",
    "cli/cli.h": "",
}


def check(folder, path, text):
    for name, content in (TREE | {path: text}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    result = subprocess.run([sys.executable, SCRIPT, folder], capture_output=True, text=True)
    return result.returncode, result.stderr


@pytest.mark.parametrize(
    ("path", "line", "cause"),
    [
        ("src/base/a.c", '#include "run/call.h"', "does not list src/run/ before src/base/"),
        ("src/gpu/a.cu", '#include "../run/call.h"', "does not list src/run/ before src/gpu/"),
        ("src/api/a.c", '#include "convert/conversion.h"', "does not list src/convert/ before"),
        ("src/api/a.c", '#include "../../cli/cli.h"', "does not list cli/ before"),
        ("cli/a.c", '#include "base/error.h"', "only warpix.h"),
        ("python/ext/a.c", "#include <base/error.h>", "only warpix.h"),
        ("src/run/a.c", "TRY(wpx_read(source));", "uses wpx_read,"),
        ("src/run/a.c", "TRY(wpx_read_batch(sources));", "uses wpx_read_batch"),
        ("src/run/a.c", "opener = wpx_open;", "uses wpx_open"),
        ("src/run/write/a.c", "wpx_write(path);", "uses wpx_write,"),
        ("src/run/write/a.c", "wpx_writer_abort(writer);", "uses wpx_writer_abort"),
        ("src/plan/a.c", '#include "format/tiff/tags.h"', "one format's or codec's own"),
        ("src/run/a.h", '#include "gpu/qoi/launch.h"', "one format's or codec's own"),
        ("src/run/slices/a.c", '#include "gpu/lzw/codes.h"', "one format's or codec's own"),
        ("src/plan/a.c", "const tiff_page *page;", "names tiff_page"),
        ("src/run/a.c", "/* a */ qoi_parse(source); /* b */", "names qoi_parse"),
        ("src/run/a.c", "if (codec == CODEC_QOI)", "names CODEC_QOI"),
        ("src/format/a.c", "if (page->whole_jpeg)", "names whole_jpeg"),
        ("src/format/a.c", "if (codec >= CODEC_LZW)", "by their order"),
        ("src/gpu/a.cuh", "if (CODEC_LZW < codec)", "by their order"),
    ],
)
def test_a_break_is_named_with_its_line(tmp_path, path, line, cause):
    status, report = check(tmp_path, path, f"/* Two\n * lines. */\n{line}\n")
    assert status == 1
    assert report.startswith(f"{path}:3: ") and report.count("\n") == 1
    assert cause in report


def test_a_new_folder_needs_a_row(tmp_path):
    status, report = check(tmp_path, "src/cache/a.c", "")
    assert status == 1 and "src/cache/a.c:1: its folder is not in the table" in report


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("src/run/a.c", '#include <stdio.h>\n#include "gpu/arena.h"\n#include "run/call.h"'),
        ("src/run/a.c", '/* As wpx_read(), for a\n * tiff_page. */ puts("qoi_parse");'),
        ("src/run/a.c", "wpx_read_options *options; wpx_writer *writer;"),
        ("src/run/a.c", "for (id = 0; id < CODEC_COUNT; id++) raw = page->codec == CODEC_NONE;"),
        ("src/run/codecs.c", '#include "gpu/qoi/launch.h"\nqoi_decode();'),
        ("src/run/write/a.c", '#include "format/tiff/tags.h"\ntiff_plan plan;'),
        ("src/convert/a.c", '#include "api/file.h"\nwpx_read(source);'),
        ("cli/a.c", '#include "cli.h"\n#include "warpix.h"'),
    ],
)
def test_sound_code_passes(tmp_path, path, text):
    assert check(tmp_path, path, text) == (0, "")

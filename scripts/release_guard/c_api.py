"""The C interface: functions, structs and enums by libabigail, and macros by the preprocessor."""

import re
import subprocess
import tempfile
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

DECLARATION = re.compile(r"^(WPX_API [^;(]*\b(wpx_\w+)\([^;]*);", re.MULTILINE)


def header_of(tree: Path) -> Path:
    return tree / "include/warpix.h"


def describe(tree: Path, work: Path) -> Element:
    """libabigail's account of a library that gives each of the header's functions an empty body.

    That library builds at once, and shows nothing of the structs that the header keeps opaque.
    """
    (work / "warpix.c").write_text(DECLARATION.sub(r"\1 {}", header_of(tree).read_text()))
    command = ["cc", "-shared", "-fPIC", "-gdwarf-4", "-w", "warpix.c", "-o", "libwarpix.so"]
    subprocess.run(command, cwd=work, check=True)
    command = ["abidw", "--no-show-locs", "--no-corpus-path", "libwarpix.so"]
    account = ElementTree.fromstring(subprocess.check_output(command, cwd=work))
    # libabigail 2.6 and later note a hash of each type, which drop_additions would make stale.
    for element in account.iter():
        element.attrib.pop("hash", None)
    return account


def drop_additions(current: Element, released: Element) -> None:
    """Takes out new enum values, and new last fields of the structs that start with their size.

    abidiff's own rule for new last fields would also hide other changes to those structs. A field
    in the old padding stays, and is reported: an old program's size covers it, but never set it.
    """
    values = {value.get("name") for value in released.iter("enumerator")}
    for enum in current.iter("enum-decl"):
        for value in enum.findall("enumerator"):
            if value.get("name") not in values:
                enum.remove(value)
    for old in released.iter("class-decl"):
        fields = old.findall("data-member/var-decl")
        if not fields or fields[0].get("name") != "struct_size":
            continue
        for new in current.iterfind(f".//class-decl[@name='{old.get('name')}']"):
            for field in new.findall("data-member")[len(fields) :]:
                if int(field.attrib["layout-offset-in-bits"]) >= int(old.attrib["size-in-bits"]):
                    new.remove(field)
            new.set("size-in-bits", old.attrib["size-in-bits"])


def changed_declarations(released: Path, current: Path) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        old, new = describe(released, work), describe(current, work)
        drop_additions(new, old)
        (work / "old.xml").write_bytes(ElementTree.tostring(old).replace(b'"', b"'"))
        (work / "new.xml").write_bytes(ElementTree.tostring(new).replace(b'"', b"'"))
        # A renamed field is "harmless" to a compiled program, but its source no longer builds.
        options = ["--harmless", "--no-added-syms", "--no-default-suppression"]
        result = subprocess.run(
            ["abidiff", *options, "old.xml", "new.xml"],
            cwd=work,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
    return [f"abidiff ends with {result.returncode}:\n{result.stdout}"] if result.returncode else []


def macros(tree: Path) -> dict[str, str]:
    text = subprocess.check_output(["cc", "-dM", "-E", header_of(tree)], text=True)
    found = dict(re.findall(r"^#define (WPX_\w+)(.*)", text, re.MULTILINE))
    return {name: "" if name == "WPX_VERSION" else body.strip() for name, body in found.items()}


def breaks(released: Path, current: Path) -> list[str]:
    now = macros(current)
    return changed_declarations(released, current) + [
        f"the macro {name} was {body}, and is {now.get(name, 'gone')}"
        for name, body in macros(released).items()
        if now.get(name) != body
    ]


def missing_from_library(released: Path, library: Path) -> list[str]:
    """The released functions that the built library does not export."""
    exported = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True).split()
    declared = [name for _, name in DECLARATION.findall(header_of(released).read_text())]
    return [f"{library.name} does not export {name}" for name in declared if name not in exported]

"""The Python package: names and arguments by griffe, and the few things that griffe leaves out."""

import os
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

import griffe

Member = griffe.Object | griffe.Alias

# Only warpix makes these, so their constructors are not public.
MADE_BY_WARPIX = {"Batch", "File", "Page", "Series"}
# (parameter, released default, present default), where the released one gave a wrong result, or
# both give the same results.
CORRECTED_DEFAULTS = {("salvage", "False", "None"), ("prefetch", "2", "_AT_LEAST_TWO")}
BY_KEYWORD = {griffe.ParameterKind.positional_or_keyword, griffe.ParameterKind.keyword_only}


def load(tree: Path) -> griffe.Module:
    package = griffe.load(
        "warpix",
        search_paths=[tree / "python"],
        try_relative_path=False,
        allow_inspection=False,
        extensions=griffe.load_extensions("unpack_typeddict"),
    )
    for name in MADE_BY_WARPIX & package.members.keys():
        made = package[name].final_target
        for cls in made, *made.mro():
            cls.members.pop("__init__", None)
    if "torch" in package.members:
        package["torch"].public = True
    # Users reach xarray's backend through its entry point, and so by the name of its engine.
    project = tomllib.loads((tree / "pyproject.toml").read_text())["project"]
    for engine, target in project["entry-points"]["xarray.backends"].items():
        backend = griffe.Alias(f"<xarray engine {engine}>", target.replace(":", "."))
        backend.public = True
        package.set_member(backend.name, backend)
    return package


def public_members(parent: Member, path: str) -> Iterator[tuple[str, Member]]:
    for name, member in parent.all_members.items():
        if member.is_public:
            yield f"{path}.{name}", member
            if member.is_module or member.is_class:
                yield from public_members(member, f"{path}.{name}")


def literals(annotation: object, package: griffe.Module) -> Iterator[str]:
    """The values of each Literal in an annotation, also behind the package's type aliases."""
    if isinstance(annotation, griffe.ExprSubscript) and annotation.canonical_name == "Literal":
        yield from map(str, getattr(annotation.slice, "elements", [annotation.slice]))
    elif isinstance(annotation, griffe.ExprName):
        home, _, path = annotation.canonical_path.partition(".")
        if home == "warpix" and package[path].is_attribute:
            yield from literals(package[path].value, package)
    elif isinstance(annotation, griffe.Expr):
        for part in annotation.iterate(flat=False):
            yield from literals(part, package)


def ancestors(cls: Member, package: griffe.Module) -> set[str]:
    """The names of the classes that it derives from, less the package's private ones."""
    bases = (base for each in (cls, *cls.mro()) for base in each.bases)
    return {
        base.canonical_name
        for base in bases
        if base.canonical_name in package.exports or not base.canonical_path.startswith("warpix.")
    }


def details(package: griffe.Module) -> set[str]:
    """A line for each promise that griffe does not compare."""
    lines = set()
    for path, member in public_members(package, "warpix"):
        if member.is_function:
            for parameter in member.parameters:
                if parameter.kind is griffe.ParameterKind.var_keyword:
                    lines.add(f"{path} takes further keywords")
                # griffe lets a keyword go where **options would swallow it.
                elif parameter.kind in BY_KEYWORD:
                    lines.add(f"{path} takes {parameter.name}")
                for value in literals(parameter.annotation, package):
                    lines.add(f"{path} takes {parameter.name}={value}")
        elif member.is_class:
            bases = ancestors(member, package)
            lines.update(f"{path} derives from {base}" for base in bases)
            if any(base.endswith("Enum") for base in bases):
                values = member.attributes.items()
                lines.update(f"{path}.{name} is {each.value}" for name, each in values)
    return lines


def extras(tree: Path) -> set[str]:
    project = tomllib.loads((tree / "pyproject.toml").read_text())["project"]
    return {f"warpix[{name}] can be installed" for name in project["optional-dependencies"]}


def is_correction(change: griffe.Breakage) -> bool:
    if change.kind is not griffe.BreakageKind.PARAMETER_CHANGED_DEFAULT:
        return False
    old, new = change.old_value, change.new_value
    return (old.name, str(old.default), str(new.default)) in CORRECTED_DEFAULTS


def breaks(released: Path, current: Path) -> list[str]:
    old, new = load(released), load(current)
    changes = griffe.find_breaking_changes(old, new)
    found = [change.explain() for change in changes if not is_correction(change)]
    lost = (details(old) | extras(released)) - details(new) - extras(current)
    return found + [f"no longer true: {line}" for line in sorted(lost)]


def missing_at_run_time(released: Path, built: Path) -> list[str]:
    """The released names that the package in the folder `built` lacks once it is imported.

    griffe reads the extension's stub and the imports for type checkers, which could outlive a name.
    warpix.torch is plain Python, and is left out since it needs PyTorch.
    """
    names = [
        path
        for path, member in public_members(load(released), "warpix")
        if not path.startswith(("warpix.torch", "warpix.<"))
        and "instance-attribute" not in member.labels
    ]
    script = """
import operator, sys, warpix
for name in sys.argv[1:]:
    try:
        operator.attrgetter(name.removeprefix("warpix."))(warpix)
    except AttributeError:
        print(name, "is missing at run time")
"""
    command = [sys.executable, "-c", script, *names]
    environment = os.environ | {"PYTHONPATH": str(built)}
    return subprocess.check_output(command, env=environment, text=True).splitlines()

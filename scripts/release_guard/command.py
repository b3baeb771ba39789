"""The command: its subcommands, their flags, and the words that a flag chooses from."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

LISTER = Path(__file__).with_name("list_flags.c")


def build(tree: Path, library: Path, program: Path) -> None:
    sources = [*(tree / "cli").glob("*.c"), LISTER]
    linking = [library, f"-Wl,-rpath,{library.parent}", "-Wl,--wrap=getopt_long", "-pthread"]
    defines = ["-D_GNU_SOURCE", f'-DBOTOCORE_PROGRAM_PATH="{tree}/python/warpix/_botocore.py"']
    command = ["cc", "-w", *defines, f"-I{tree}/include", *sources, *linking, "-o", program]
    subprocess.run(command, check=True)


def offered(tree: Path, library: Path) -> set[str]:
    """A line for each thing that the tree's command takes, as the running program tells it."""
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "warpix")
        build(tree, library, program)

        def run(*arguments: str, **variables: str) -> subprocess.CompletedProcess[str]:
            return subprocess.run(
                [program, *arguments], env=os.environ | variables, capture_output=True, text=True
            )

        lines = {flag for flag in ("-h", "--help", "--version") if run(flag).returncode == 0}
        for name in re.findall(r"^(?:Usage:)? +warpix ([a-z]+) ", run("--help").stdout, re.M):
            flags = run(name, LIST_FLAGS="1").stdout
            lines.update(f"{name} {line}" for line in flags.splitlines())
            for flag in re.findall(r"^(--\S+) with a value", flags, re.M):
                # The complaint about a wrong word names the right ones.
                if choices := re.search(r" takes (\S+\|\S+), not", run(name, flag, "?").stderr):
                    lines.update(f"{name} {flag} {word}" for word in choices[1].split("|"))
    return lines


def breaks(released: set[str], current: set[str]) -> list[str]:
    return [f"the command no longer takes: warpix {line}" for line in sorted(released - current)]

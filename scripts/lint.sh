#!/usr/bin/env bash
# Usage: lint.sh check|format [PATH...]
# `check` runs every linter, even after one has failed. Without a PATH it covers the project.
set -euo pipefail
cd "$(dirname "$0")/.."
action=$1
shift
paths=("$@")
[ ${#paths[@]} -gt 0 ] || paths=(bench cli examples include python scripts src tests)

# on_files SUFFIXES XARGS_ARGUMENT...
on_files() {
    find "${paths[@]}" -type f -regextype posix-extended -regex ".*\.($1)" -print0 |
        xargs -0 --no-run-if-empty "${@:2}"
}
native='c|h|cu|cuh|cpp|hpp'

if [ "$action" = format ]; then
    on_files "$native" clang-format -i
    on_files 'pyi?' ruff check --quiet --select I --fix
    on_files 'pyi?' ruff format --quiet
    exit
fi

failed=()
on_files "$native" clang-format --dry-run --Werror || failed+=(clang-format)
on_files 'pyi?' ruff check --quiet || failed+=(ruff-check)
on_files 'pyi?' ruff format --quiet --diff || failed+=(ruff-format)
mypy || failed+=(mypy)
python scripts/check_layers.py || failed+=(layers)
# This covers the kernels too: one of the stand-in driver's files includes them. The analyser
# gets a fifth of its usual steps for a function, as it would else take a third of `make test`.
steps=(-Xclang -analyzer-config -Xclang max-nodes=45000)
on_files 'c|cpp' -n 1 -P "$(nproc)" clang-tidy -p build --quiet \
    --extra-arg=-fno-caret-diagnostics "${steps[@]/#/--extra-arg=}" || failed+=(clang-tidy)
if [ ${#failed[@]} -gt 0 ]; then
    echo "lint failed: ${failed[*]}" >&2
    exit 1
fi
echo "lint passed"

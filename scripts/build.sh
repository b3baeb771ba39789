#!/usr/bin/env bash
# Usage: build.sh FOLDER TARGET [CMAKE_OPTION...]
# Builds TARGET with the tools in .venv. Configures FOLDER first if the options have changed.
set -euo pipefail
cd "$(dirname "$0")/.."
folder=$1 target=$2
shift 2
export PATH=$PWD/.venv/bin:$PATH
options=(-G Ninja "-DPython_EXECUTABLE=$PWD/.venv/bin/python" -DWARPIX_FETCH_NVCC=ON
    "-DWARPIX_NVCC=${WARPIX_NVCC:-${CUDACXX:-}}" "$@")

mkdir -p "$folder"
# Two builds at once would corrupt the folder.
exec 9>"$folder/.lock"
flock 9
if [ "$(cat "$folder/.options" 2>/dev/null)" != "${options[*]}" ]; then
    cmake -S . -B "$folder" --log-level=WARNING "${options[@]}"
    echo "${options[*]}" >"$folder/.options"
fi
cmake --build "$folder" --target "$target" -- -k 0

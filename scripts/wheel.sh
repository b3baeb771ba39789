#!/usr/bin/env bash
# Usage: wheel.sh DESTINATION ARCHITECTURES NAME [PIP_OPTION...]
# Builds a wheel with the tools in .venv. Its work stays in build/NAME, so the next one is quick.
set -euo pipefail
cd "$(dirname "$0")/.."
destination=$1 work=build/$3
export WARPIX_CUDA_ARCHITECTURES=$2
shift 3

mkdir -p "$work" "$destination"
exec 9>"$work/.lock"
flock 9
rm -f "$work"/warpix-*.whl
echo "Building the wheel (kernels: $WARPIX_CUDA_ARCHITECTURES)"
python -m pip wheel --quiet --disable-pip-version-check --no-build-isolation --no-deps \
    --wheel-dir "$work" --config-settings "build-dir=$work/cmake" "$@" .
rm -f "$destination"/warpix-*.whl
# The wheel already holds its libraries. This checks that, and finds the manylinux tag it earns.
auditwheel repair --wheel-dir "$destination" "$work"/warpix-*.whl 2>"$work/auditwheel.log" ||
    { cat "$work/auditwheel.log" >&2; exit 1; }
ls "$destination"/warpix-*.whl

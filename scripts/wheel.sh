#!/usr/bin/env bash
# Usage: [WARPIX_MACHINE=aarch64] wheel.sh DESTINATION ARCHITECTURES NAME [PIP_OPTION...]
# Builds a manylinux_2_28 wheel for this machine or WARPIX_MACHINE, with the tools in .venv and with
# conda-forge's compilers, or with CC. Its work stays in build/NAME, so the next one is quick.
set -euo pipefail
cd "$(dirname "$0")/.."
destination=$1 work=build/$3 machine=${WARPIX_MACHINE:-$(uname -m)}
export WARPIX_CUDA_ARCHITECTURES=$2
shift 3

environment() { python scripts/conda_environment.py "scripts/requirements/$1.txt" "${@:2}"; }

headers=$(environment oldest-python --machine "$machine")/include/python3.11
defines=("WARPIX_PYTHON_HEADERS=$headers" "WARPIX_NVCC=${WARPIX_NVCC:-${CUDACXX:-}}")
# auditwheel can be asked only for a tag of its own machine. Else it gives the one that is earned.
tag=()
if [ "$machine" != "$(uname -m)" ]; then
    CC=$(environment "cross-$machine")/bin/$machine-conda-linux-gnu-gcc
    defines+=(CMAKE_SYSTEM_NAME=Linux "CMAKE_SYSTEM_PROCESSOR=$machine")
    export _PYTHON_HOST_PLATFORM=linux-$machine
elif [ -z "${CC:-}" ]; then
    tools=$(environment cuda)/bin/$machine-conda-linux-gnu
    export CC=$tools-gcc CXX=$tools-g++
    tag=(--plat "manylinux_2_28_$machine" --only-plat)
fi
export CC

mkdir -p "$work" "$destination"
exec 9>"$work/.lock"
flock 9
# CMake would keep the compiler that it first found.
[ "$(cat "$work/.compiler" 2>/dev/null)" = "$CC" ] || rm -rf "$work/cmake"
echo "$CC" >"$work/.compiler"
if [[ $CC = *-conda-linux-gnu-* ]]; then
    # conda-forge adds a rule to GCC's own that has every program search the compiler's folder.
    "$CC" -dumpspecs >"$work/gcc.specs"
    export LDFLAGS="'-specs=$PWD/$work/gcc.specs' -Wl,--enable-new-dtags ${LDFLAGS:-}"
fi
rm -f "$work"/warpix-*.whl
echo "Building the wheel for $machine (kernels: $WARPIX_CUDA_ARCHITECTURES)"
python -m pip wheel --quiet --disable-pip-version-check --no-build-isolation --no-deps \
    --wheel-dir "$work" --config-settings "build-dir=$work/cmake" \
    "${defines[@]/#/--config-settings=cmake.define.}" "$@" .
rm -f "$destination"/warpix-*.whl
# The wheel already holds its libraries. This checks that, and that it earns its manylinux tag.
auditwheel repair "${tag[@]}" --wheel-dir "$destination" "$work"/warpix-*.whl \
    2>"$work/auditwheel.log" || { cat "$work/auditwheel.log" >&2; exit 1; }
ls "$destination"/warpix-*.whl

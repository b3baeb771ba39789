#!/usr/bin/env bash
# Usage: test_aarch64.sh WHEEL KERNEL_IMAGE [PYTEST_ARGUMENT...]
# Tests the aarch64 wheel under qemu-user, with glibc 2.28, on the CPU and the stand-in driver.
set -euo pipefail
cd "$(dirname "$0")/.."
wheel=$1 kernels=$2 work=$PWD/build/test-aarch64
shift 2

environment() { python scripts/conda_environment.py "scripts/requirements/$1.txt" "${@:2}"; }
tools=$(environment cross-aarch64)
python=$(environment oldest-python --machine aarch64)

bash scripts/build.sh "$work/cmake" warpix_emu -DWARPIX_TESTS=ON -DWARPIX_BUNDLE_LIBRARIES=ON \
    -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 "-DWARPIX_KERNEL_IMAGE=$kernels" \
    "-DCMAKE_C_COMPILER=$tools/bin/aarch64-conda-linux-gnu-gcc" \
    "-DCMAKE_CXX_COMPILER=$tools/bin/aarch64-conda-linux-gnu-g++"

# pip refuses a wheel with any other tag.
rm -rf "$work/site"
python -m pip install --quiet --disable-pip-version-check --no-warn-conflicts \
    --target "$work/site" --python-version 3.11 --only-binary :all: \
    --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 \
    "$wheel" imagecodecs Pillow pytest tifffile

# This machine cannot start the command by itself, so the one on PATH starts the emulator.
# The sysroot has no libstdc++, so the command takes Python's.
export QEMU_LD_PREFIX=$tools/aarch64-conda-linux-gnu/sysroot PATH=$work/site/bin:$PATH
printf '#!/usr/bin/env bash\nexec qemu-aarch64 -E %q %q "$@"\n' \
    "LD_LIBRARY_PATH=$python/lib" "$work/site/warpix/bin/warpix" >"$work/site/bin/warpix"

# The first two skip without a corpus. The others make their own files.
tests=(tests/{jpeg/test_corpus,tiff/test_tiff_corpus,jpeg/test_progressive}.py
    tests/{resize/test_resize_options,tiff/test_tiff_cpu_codecs}.py
    tests/write/test_{encode_jpeg,write_tiff}.py)
PYTHONPATH=$work/site WARPIX_CUDA_DRIVER=$work/cmake/emu/libcuda.so.1 \
    qemu-aarch64 "$python/bin/python" -m pytest -q -p no:cacheprovider "${tests[@]}" "$@"

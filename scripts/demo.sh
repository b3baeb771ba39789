#!/usr/bin/env bash
# Usage: demo.sh [FILE...]
# Builds the command and decodes the files, or pictures that it draws, into build/demo/decoded.
set -euo pipefail
cd "$(dirname "$0")/.."
demo=build/demo

# Compiling for just this machine's GPUs is several times quicker than for all. The PTX that comes
# with sm_75 serves a GPU that nvidia-smi cannot name, or that is not listed here.
architectures=$({ nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null || true; } |
    tr -d . | { grep -xE '7[025]|8[0679]|90|10[03]|12[01]' || echo 75; } | sort -u | paste -sd ,)
bash scripts/build.sh $demo/cmake warpix_command -DWARPIX_BUNDLE_LIBRARIES=ON \
    "-DWARPIX_CUDA_ARCHITECTURES=$architectures"
PATH=$PWD/$demo/cmake/bin:$PATH

if [ $# = 0 ]; then
    python scripts/demo_images.py $demo/images
    set -- $demo/images
fi
show() {
    printf '\n$ %s\n' "$*"
    "$@"
}
show warpix doctor || true
show warpix info "$@" | sed -n '1,12p' || true
show warpix decode --overwrite -o $demo/decoded "$@"

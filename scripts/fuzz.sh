#!/usr/bin/env bash
# Usage: fuzz.sh SECONDS [TARGET...]
# Builds the libFuzzer targets and runs each, by default all, until it finds a fault or time is up.
set -euo pipefail
cd "$(dirname "$0")/.."
seconds=$1
shift
folder=build/fuzz

if ! compgen -G "$(clang -print-runtime-dir 2>/dev/null)/libclang_rt.fuzzer*" >/dev/null; then
    echo "Fuzzing takes clang and its libFuzzer. Debian's packages: clang libclang-rt-dev" >&2
    exit 1
fi
options=(-DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_BUILD_TYPE=RelWithDebInfo
    '-DCMAKE_C_FLAGS_RELWITHDEBINFO=-O1 -g1' -DCMAKE_CXX_FLAGS_RELWITHDEBINFO=-g1
    -DWARPIX_TESTS=ON -DWARPIX_SANITIZE=ON -DWARPIX_FUZZ=ON -DWARPIX_BUNDLE_LIBRARIES=ON
    -DWARPIX_CUDA_ARCHITECTURES=90)
bash scripts/build.sh $folder warpix_emu "${options[@]}"
bash scripts/build.sh $folder fuzz_targets "${options[@]}"
PYTHONPATH=tests .venv/bin/python -m support.fuzz_seeds $folder/corpus

export WARPIX_CUDA_DRIVER=$PWD/$folder/emu/libcuda.so.1 WARPIX_THREADS=1
export ASAN_OPTIONS=detect_stack_use_after_return=0:allocator_may_return_null=1:quarantine_size_mb=32
export UBSAN_OPTIONS=print_stacktrace=1
[ $# -gt 0 ] || set -- $(ls $folder/corpus)
mkdir -p $folder/found
for target; do
    $folder/bin/fuzz_targets "--target=$target" "-max_total_time=$seconds" -timeout=60 \
        -print_final_stats=1 "-artifact_prefix=$folder/found/$target-" "$folder/corpus/$target"
done

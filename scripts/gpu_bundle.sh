#!/usr/bin/env bash
# Usage: gpu_bundle.sh ARCHITECTURES
# Packs build/gpu-bundle. These variables choose what goes in; an empty one leaves its part out.
set -euo pipefail
cd "$(dirname "$0")/.."
: "${TESTS=tests}"
: "${BENCH=bench}"
: "${CORPUS=${WARPIX_CORPUS:-../shared/corpus}}"
: "${PHOTOS=${WARPIX_PHOTOS:-../shared/photos}}"
: "${EXTRA=}"
limit_mib=60
bundle=build/gpu-bundle
name=bundle-${1//[^a-z0-9]/-}

targets="warpix_core;warpix_command"
c_tests=() python_tests=()
for path in $TESTS; do
    [ -e "$path" ] || { echo "TESTS: $path does not exist" >&2; exit 1; }
done
# shellcheck disable=SC2086 # TESTS is a list
for test in ${TESTS:+$(find $TESTS -name 'test_*.py' -o -name 'test_*.c' | sort -u)}; do
    case $test in
    *tests/install/* | */test_release_guard.py) ;; # need the checkout
    *.c) c_tests+=("$(basename "$test" .c)") targets+=";${c_tests[-1]}" ;;
    *) python_tests+=("$test") ;;
    esac
done

rm -rf "$bundle"
lineinfo=ON
[ "$1" != all ] || lineinfo=OFF
bash scripts/wheel.sh "$bundle" "$1" "$name" --config-settings "build.targets=$targets" \
    --config-settings cmake.define.WARPIX_TESTS=ON \
    --config-settings "cmake.define.WARPIX_LINEINFO=$lineinfo"

install -m 755 scripts/gpu_bundle_run.sh "$bundle/run"
# shellcheck disable=SC2086 # BENCH and EXTRA are lists
tar -c --dereference --exclude __pycache__ pyproject.toml tests/conftest.py tests/support examples \
    "${python_tests[@]}" $BENCH $EXTRA | tar -x -C "$bundle"
for test in "${c_tests[@]}"; do
    install -D -s "build/$name/cmake/tests/$test" "$bundle/c-tests/$test"
done

add_data() {
    [ -n "$2" ] || return 0
    [ -d "$2" ] || { echo "No $1 in the bundle: $2 is not there"; return; }
    mkdir -p "$bundle/data"
    cp -RL --no-preserve=mode "$2" "$bundle/data/$1"
}
add_data corpus "$CORPUS"
add_data photos "$PHOTOS"

size_mib=$(du -s --apparent-size --block-size=1M "$bundle" | cut -f 1)
if [ "$size_mib" -ge $limit_mib ]; then
    echo "$bundle takes $size_mib MiB, and must stay under $limit_mib. Leave out some data." >&2
    exit 1
fi
echo "$bundle: $size_mib MiB. On the GPU machine: bash $bundle/run"

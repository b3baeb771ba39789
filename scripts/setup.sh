#!/usr/bin/env bash
# Usage: setup.sh PURPOSE
# Installs what is missing: system packages through apt, and all else into .venv.
# PURPOSE is build, test, guard, install, aarch64, docs, s3 or torch. The last three have
# environments of their own. Those of s3 and torch are conda-forge's, and need `build` to have run.
set -euo pipefail
cd "$(dirname "$0")/.."
purpose=${1:?usage: setup.sh PURPOSE}

have() { command -v "$1" >/dev/null; }
have_header() { compgen -G "/usr/include/$1" || compgen -G "/usr/include/*-linux-gnu/$1"; } >/dev/null

apt_install() {
    local sudo=()
    [ "$(id -u)" = 0 ] || sudo=(sudo)
    if ! have apt-get || ! have "${sudo[0]:-apt-get}"; then
        echo "Please install these packages, or your system's equivalents: $*" >&2
        exit 1
    fi
    echo "Installing $*"
    "${sudo[@]}" apt-get update -qq
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "$@"
}

find_python() {
    local name
    for name in ${PYTHON:-python3 python3.14 python3.13 python3.12 python3.11}; do
        if "$name" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$name"
            return
        fi
    done
    return 1
}

install_system_packages() {
    local missing=() entry
    { have cc && have c++; } || missing+=(build-essential)
    case $purpose in
    guard) have abidiff || missing+=(abigail-tools) ;;
    install) have bwrap || missing+=(bubblewrap) ;;
    aarch64) have qemu-aarch64 || missing+=(qemu-user) ;;
    test)
        have git || missing+=(git)
        have pkg-config || missing+=(pkg-config)
        have opj_compress || missing+=(libopenjp2-tools)
        # Each entry is a header and its package.
        for entry in jpeglib.h:libjpeg-dev libdeflate.h:libdeflate-dev zlib.h:zlib1g-dev \
            zstd.h:libzstd-dev lzma.h:liblzma-dev 'openjpeg-*/openjpeg.h:libopenjp2-7-dev' \
            png.h:libpng-dev webp/decode.h:libwebp-dev Lerc_c_api.h:liblerc-dev tiffio.h:libtiff-dev \
            expat.h:libexpat1-dev; do
            have_header "${entry%:*}" || missing+=("${entry#*:}")
        done
        ;;
    esac
    [ ${#missing[@]} = 0 ] || apt_install "${missing[@]}"
}

make_venv() {
    local python version
    find_python >/dev/null || have python3 || apt_install python3 ca-certificates
    # Ubuntu 22.04's python3 is 3.10.
    find_python >/dev/null || apt_install python3.11
    python=$(find_python) || { echo "warpix needs Python 3.11 or later" >&2; exit 1; }
    if ! "$python" -c 'import ensurepip, os, sysconfig
os.stat(sysconfig.get_path("include") + "/Python.h")' 2>/dev/null; then
        version=$("$python" -c 'import sysconfig; print(sysconfig.get_python_version())')
        apt_install "python$version-venv" "python$version-dev"
    fi
    "$python" -m venv "$1"
}

# Packages come without bytecode, as most of their modules are never imported. These always are.
compile_imports() { PYTHONDONTWRITEBYTECODE='' "$1/bin/python" -c "import $2"; }

# A copy of the list in .venv records that it is installed.
install_requirements() {
    local venv=${2:-.venv}
    local list=scripts/requirements/$1.txt record=$venv/installed-$1.txt
    cmp -s "$list" "$record" && return
    echo "Installing $list into $venv"
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --no-compile -r "$list"
    [ "$1" != test ] || compile_imports .venv 'hypothesis, numpy, PIL.Image, pytest, tifffile'
    cp "$list" "$record"
}

install_environment() {
    local list=scripts/requirements/$1.txt record=.venv/installed-$1.txt
    cmp -s "$list" "$record" && return
    echo "Installing $list into .venv/$1"
    .venv/bin/python scripts/conda_environment.py "$list" ".venv/$1" >/dev/null
    [ "$1" != torch ] || compile_imports .venv/torch 'pytest, torchvision'
    cp "$list" "$record"
}

# One installer of each kind runs at a time.
lock() {
    mkdir -p build
    exec 9>"build/.$1-lock"
    flock 9
}

if [[ $purpose = s3 || $purpose = torch ]]; then
    lock conda
    install_environment "$purpose"
    exit
fi
lock setup
if [ "$purpose" = docs ]; then
    [ -x .venv/docs/bin/pip ] || make_venv .venv/docs
    install_requirements docs .venv/docs
    exit
fi
install_system_packages
[ -x .venv/bin/pip ] || make_venv .venv
install_requirements build
[ ! -f "scripts/requirements/$purpose.txt" ] || install_requirements "$purpose"

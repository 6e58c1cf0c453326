#!/usr/bin/env bash
# Cross-builds the tests of the CPU kernels for 64-bit ARM and runs them under qemu-user, on Debian.
# It installs the compilers and the emulator. The arm64 libraries are only unpacked into build-arm/,
# so the system gains no foreign architecture. Emulation checks results and says nothing of speed.
# core_scan_rows takes many minutes, because long double is computed in software on ARM.
#
# usage: [JOBS=N] scripts/arm-check.sh [TEST...]    TEST is the name of a C test program
set -euo pipefail
cd "$(dirname "$0")/.."

build=$PWD/build-arm
arm_root=$build/root
jobs=${JOBS:-$(nproc)}
tests=("$@")
((${#tests[@]})) || tests=(host_cpu_dispatch core_scan_rows core_diff_elements core_projector
    preprocess_pixels)

tools=(cmake make pkg-config gcc-aarch64-linux-gnu g++-aarch64-linux-gnu libc6-dev-arm64-cross
    qemu-user)
# One is a pattern for apt: libpng's name ends differently from one release to the next.
libraries=(libblas3 libcjson1 libcjson-dev libcmocka0 libcmocka-dev libfast-float-dev libjpeg62-turbo
    libjpeg62-turbo-dev '~n^libpng16-16' libpng-dev libwebp7 libwebpdemux2 '~n^libsharpyuv'
    libwebp-dev libyaml-0-2 libyaml-dev zlib1g zlib1g-dev)

install_tools() {
    local tool missing=() as_root=()
    for tool in "${tools[@]}"; do
        if [[ $(dpkg-query -W -f '${db:Status-Status}' "$tool" 2>/dev/null) != installed ]]; then
            missing+=("$tool")
        fi
    done
    ((${#missing[@]})) || return 0
    echo "Installing: ${missing[*]}"
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-remove --no-install-recommends "${missing[@]}" >/dev/null
}

unpack_libraries() {
    local state=$build/apt package
    local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
        -o "Dir::State::Lists=$state/lists" -o "Dir::State::Status=$state/status"
        -o "Dir::Cache=$state/cache")
    echo "Unpacking arm64 libraries into $arm_root"
    rm -rf "$state" "$arm_root"
    mkdir -p "$state/lists/partial" "$state/cache" "$arm_root/usr/lib"
    touch "$state/status"
    "${apt[@]}" update
    (cd "$state" && "${apt[@]}" download "${libraries[@]}")
    ln -s usr/lib "$arm_root/lib"
    for package in "$state"/*.deb; do
        dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$arm_root"
    done
    # An absolute link would lead out of the folder.
    find "$arm_root" -type l -lname '/*' -print0 | while IFS= read -r -d '' link; do
        ln -sfn "$arm_root$(readlink "$link")" "$link"
    done
    rm -rf "$state"
    echo "${libraries[*]}" >"$arm_root/unpacked"
}

if ! grep -qsx 'ID=debian' /etc/os-release; then
    echo "arm-check: this needs Debian. On an ARM machine, run scripts/test.sh instead." >&2
    exit 2
fi
install_tools
grep -qsxF "${libraries[*]}" "$arm_root/unpacked" || unpack_libraries

cmake -S . -B "$build" --toolchain "$PWD/cmake/Aarch64Toolchain.cmake" -DLC_ARM_ROOT="$arm_root" \
    -DLC_CUDA=OFF -DLC_WERROR=ON
cmake --build "$build" -j "$jobs" --target "${tests[@]}"
ctest --test-dir "$build" -j "$jobs" --output-on-failure --no-tests=error \
    -R "^($(IFS='|' && echo "${tests[*]}"))\$"

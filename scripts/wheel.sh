#!/usr/bin/env bash
# Writes a manylinux wheel to dist/, with the CUDA kernels and the libraries that it needs. It runs
# on any Linux whose glibc is as new as this machine's. CMAKE_ARGS=-DLC_CUDA=OFF leaves CUDA out.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/setup.sh test
if [[ ${CMAKE_ARGS:-} != *-DLC_CUDA=OFF* ]] && ! command -v nvcc >/dev/null; then
    echo "nvcc is not on the PATH; for a wheel without CUDA, set CMAKE_ARGS=-DLC_CUDA=OFF" >&2
    exit 2
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
python3 -m venv "$work/tools"
"$work/tools/bin/pip" install -q auditwheel patchelf
export PATH=$work/tools/bin:$PATH

for package in libcjson-dev libfast-float-dev 'libjpeg*-turbo*' libgomp1 libpng-dev libwebp-dev \
    libyaml-dev; do
    # shellcheck disable=SC2086 # The pattern serves both Debian and Ubuntu.
    tail -v -n +1 /usr/share/doc/$package/copyright
done >"$work/NOTICES"

CMAKE_ARGS="${CMAKE_ARGS:-} -DLC_NOTICES=$work/NOTICES" pip wheel -q --no-deps -w "$work/plain" .
# It renames each library by its hash, so our OpenMP runtime cannot stand in for PyTorch's.
auditwheel repair -w dist "$work"/plain/*.whl

#!/usr/bin/env bash
# Builds what scripts/gpu-check.sh runs, and writes it to one archive, for that script's --pack.
#
#   scripts/gpu-pack.sh BUILD [--emulated]
#
# CUDAARCHS names other GPUs than sm_90, and CMAKE_BUILD_PARALLEL_LEVEL limits the build's jobs.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
mkdir -p "$1"
destination=$(cd "$1" && pwd)
build=$destination/gpu-check-build
max_bytes=$((40 << 20))
if [[ ${2:-} == --emulated ]]; then
    archive=$destination/gpu-check-emulated.tar.gz
    wanted='logitcheck-emulated|(?!lc_)\w+_emulated'
else
    archive=$destination/gpu-check.tar.gz
    wanted='logitcheck|bench_gpu_[a-z]+|\w+_gpu'
fi

die() {
    echo "gpu-check: $*" >&2
    exit 2
}

# The programs find the carried libraries by their own search path, from the top of build/ or from
# two or three folders down. LD_LIBRARY_PATH would force these copies on PyTorch too. Unlike the
# newer RUNPATH, an RPATH also serves the libraries' own needs.
configure() {
    local search=-Wl,--disable-new-dtags
    cmake -S "$root" -B "$build" -G "Unix Makefiles" --log-level=WARNING \
        -DCMAKE_CUDA_ARCHITECTURES="${CUDAARCHS:-90}" -DCMAKE_BUILD_WITH_INSTALL_RPATH=ON \
        -DCMAKE_INSTALL_RPATH="\$ORIGIN/carried;\$ORIGIN/../../carried;\$ORIGIN/../../../carried" \
        -DCMAKE_EXE_LINKER_FLAGS=$search -DCMAKE_SHARED_LINKER_FLAGS=$search
}

# The archive is laid out as a checkout is, so that one script serves both.
copy_programs() {
    local name path
    for name in "$@" liblogitcheck.so; do
        path=$(find "$build" -name "$name" -xtype f -printf '%P')
        mkdir -p "$(dirname "$top/build/$path")"
        strip -o "$top/build/$path" "$build/$path"
    done
}

# The C and C++ runtimes stay behind: they must match the other machine's loader and driver.
copy_libraries() {
    local libraries
    libraries=$(find "$top/build" -type f -exec ldd {} + |
        awk '$2 == "=>" && $1 !~ /^lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so/ { print $3 }' |
        sort -u)
    mkdir "$top/build/carried"
    xargs --delimiter '\n' cp --dereference --target-directory "$top/build/carried" <<<"$libraries"
}

copy_scripts() {
    tar -C "$root" --exclude __pycache__ -c scripts/gpu-check.sh docs/internals/gpu-check.md \
        python/logitcheck tests/python/test_cuda_arrays.py | tar -C "$top" -x
    install -D --mode 644 --target-directory "$top/bench/gpu" "$root"/bench/gpu/*.py
}

rm -f "$archive" # An old one must not pass for the result of a build that fails.
configure
mapfile -t programs < <(cmake --build "$build" --target help | grep -oP "^\.\.\. \K($wanted)$")
[[ ${programs[*]} =~ bench_gpu_ && ${programs[*]} =~ core_scan_rows_ ]] ||
    die "--pack needs nvcc and cmocka"
cmake --build "$build" -j "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" \
    --target lc_shared "${programs[@]}"

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
top=$stage/gpu-check
copy_programs "${programs[@]}"
copy_libraries
copy_scripts
tar -C "$stage" --owner 0 --group 0 -czf "$stage/archive" gpu-check

bytes=$(stat -c %s "$stage/archive")
((bytes <= max_bytes)) || die "the archive would take $bytes bytes, over the limit of $max_bytes"
mv "$stage/archive" "$archive"
echo "gpu-check: wrote $archive, $(numfmt --to iec-i --suffix B "$bytes")"

#!/usr/bin/env bash
# Installs what is missing, builds everything and runs all tests. Arguments go to CMake.
set -euo pipefail
cd "$(dirname "$0")/.."

install_python_packages() {
    [[ -x .venv/bin/uv ]] || { python3 -m venv .venv && .venv/bin/pip install -q uv; }
    .venv/bin/uv pip install -q --compile-bytecode --python .venv/bin/python -r tests/requirements.txt
    # Without micromamba, the tests that run llama.cpp are skipped.
    if command -v micromamba >/dev/null && [[ ! -x .venv/llama.cpp/bin/llama-cli ]]; then
        micromamba create -y -q -p "$PWD/.venv/llama.cpp" -c conda-forge 'llama.cpp=9222=cpu*'
    fi
}

scripts/setup.sh test
install_python_packages &
installer=$!
cmake -S . -B build "$@"
cmake --build build -j "$(nproc)"
wait "$installer"

ctest --test-dir build -j "$(nproc)" --output-on-failure --no-tests=error
.venv/bin/pytest --dist loadfile -n auto --maxprocesses 4

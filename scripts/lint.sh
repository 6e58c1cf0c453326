#!/usr/bin/env bash
# Runs every linter. It needs the build/ and .venv/ that scripts/test.sh leaves.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/setup.sh lint
.venv/bin/uv pip install -q --python .venv/bin/python -r .ci/requirements.txt

scripts/check-includes.sh
git ls-files -z '*.c' '*.h' '*.cpp' '*.cu' '*.cuh' | xargs -0 clang-format --dry-run --Werror
git ls-files -z '*.sh' .ci/run | xargs -0 shellcheck
.venv/bin/ruff check
.venv/bin/ruff format --check
git ls-files -z 'python/*.py' 'bench/*.py' 'examples/*.py' 'packaging/*.py' | xargs -0 .venv/bin/mypy
# The analyser's default of 225,000 steps for each function would take most of CI's time.
budget=(--extra-arg={-Xclang,-analyzer-config,-Xclang,max-nodes=30000})
git ls-files -z '*.c' '*.cpp' ':!python' |
    xargs -0 -n 4 -P "$(nproc)" clang-tidy -p build --quiet "${budget[@]}" 2>&1 |
    sed '/ generated\.$/d'
# The user's compiler builds this one, so the build does not know it.
if [[ -d .venv/llama.cpp ]]; then
    clang-tidy --quiet python/logitcheck/engines/llama_cpp/adapter.c -- -std=c11 \
        -isystem .venv/llama.cpp/include
fi

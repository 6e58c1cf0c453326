#!/usr/bin/env bash
# Checks every backend's KL, and diagnose's verdicts, on a trained vision-language model: see
# bench/trained.py and bench/diagnosis.py.
# usage: scripts/trained-check.sh [PHOTO]
set -euo pipefail
# The photo's path is the caller's, so this script stays in the caller's folder.
root=$(cd "$(dirname "$0")/.." && pwd)
venv=$root/.venv-bench
build=${LOGITCHECK_BUILD:-$root/build}

"$root/scripts/setup.sh" test
[[ -x $venv/bin/uv ]] || { python3 -m venv "$venv" && "$venv/bin/pip" install -q uv; }
"$venv/bin/uv" pip install -q --python "$venv/bin/python" -r "$root/bench/requirements.txt"

cmake -S "$root" -B "$build" >/dev/null
targets=(logitcheck lc_shared)
# A build without nvcc has no emulator.
if [[ $(cmake --build "$build" --target help) == *logitcheck-emulated* ]]; then
    targets+=(logitcheck-emulated)
fi
cmake --build "$build" -j "$(nproc)" --target "${targets[@]}" >/dev/null

export PYTHONPATH=$root/python
"$venv/bin/python" "$root/bench/trained.py" "$@"
"$venv/bin/python" "$root/bench/diagnosis.py" "$@"

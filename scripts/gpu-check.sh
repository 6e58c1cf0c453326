#!/usr/bin/env bash
# Runs everything that needs a GPU, in steps. It builds and installs nothing unless told to --pack.
# It exits with 1 when a check fails, and with 2 when none could start. See docs/internals/gpu-check.md.
set -euo pipefail

usage() {
    cat <<'END'
usage: scripts/gpu-check.sh [--steps A,B] [--timeout SECONDS] [--out FOLDER] [--emulated] [BUILD]
       scripts/gpu-check.sh --pack [--emulated] [BUILD]

  --steps     of first, sweep, benchmarks, hidden, memcheck, racecheck, initcheck and synccheck;
              the default is all of them
  --timeout   for each step; the default is 240 for first and 540 for the others
  --out       for the logs and figures; the default is BUILD/gpu-check-results
  --emulated  a rehearsal on the emulator, which measures nothing
  --pack      build for sm_90 and write BUILD/gpu-check.tar.gz, which runs on another machine
  BUILD       the default is build/
END
}

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
all_steps=(first sweep benchmarks hidden memcheck racecheck initcheck synccheck)
steps=("${all_steps[@]}")
build=$root/build
out='' chosen_timeout='' packing=false emulated=false
failures=()

die() {
    echo "gpu-check: $*" >&2
    exit 2
}

parse_arguments() {
    while (($#)); do
        case $1 in
        --steps | --timeout | --out)
            [[ -n ${2:-} ]] || die "$1 needs a value"
            case $1 in
            --steps) IFS=, read -ra steps <<<"$2" ;;
            --timeout) chosen_timeout=$2 ;;
            --out) out=$2 ;;
            esac
            shift
            ;;
        --emulated) emulated=true ;;
        --pack) packing=true ;;
        -h | --help) usage && exit ;;
        -*) die "there is no flag $1; see --help" ;;
        *) build=$1 ;;
        esac
        shift
    done
    [[ $chosen_timeout =~ ^([1-9][0-9]*)?$ ]] || die "--timeout takes whole seconds, from 1"
    for step in "${steps[@]}"; do
        [[ $step != *" "* && " ${all_steps[*]} " == *" $step "* ]] ||
            die "there is no step '$step'; there are: ${all_steps[*]}"
    done
}

# --- Running one program ---

say() {
    echo "$*" | tee -a "$out/summary.txt"
}

fail() {
    say "FAILED  $1: $2"
    failures+=("$1")
}

# A rehearsal goes as far as the machine allows. On a card, what cannot run has failed.
cannot_run() {
    if $emulated; then
        say "skipped $1: $2"
    else
        fail "$1" "$2"
    fi
}

# usage: run STDOUT_FILE NAME COMMAND...
# A program may take half of its step's time, so that a hang leaves the other half to the rest.
# It writes straight to the files, which are thus complete whenever this script is stopped.
run() {
    local output=$1 name=$2 start=$SECONDS status=0 log_size
    local limit=$(((step_seconds + 1) / 2)) left=$((deadline - SECONDS))
    shift 2
    ((limit <= left)) || limit=$left
    if ((limit <= 0)); then
        fail "$name" "not started, as the step's $step_seconds s were over"
        return
    fi
    echo "== $name" >>"$log"
    log_size=$(stat -c %s "$log")
    # timeout leaves our process group, to end its command's children too. It runs in the background
    # so that the trap can pass an interrupt on to it.
    timeout --kill-after 5 "$limit" "$@" >>"$output" 2>>"$log" &
    wait $! || status=$?

    local seconds=$((SECONDS - start))
    if ((status == 0)); then
        say "ok      $name, $seconds s"
    elif ((status == 124 || (status == 137 && seconds >= limit))); then
        fail "$name" "timed out after $limit s"
    else
        fail "$name" "exit $status"
    fi
    ((status == 0)) || tail -c "+$((log_size + 1))" "$log" | tail -n 15
    tail -c "+$((log_size + 1))" "$log" |
        sed -n "s/.* \.\.\. skipped '\(.*\)'$/skipped in part: \1/p" |
        sort -u | tee -a "$out/summary.txt"
}

check() {
    run "$log" "$@"
}

measure() {
    local figures=$out/figures.txt name=$1 size
    ! $emulated || name="a tiny rehearsal of $name (no measurement)"
    echo "== $name" >>"$figures"
    size=$(stat -c %s "$figures")
    run "$figures" "$name" "${@:2}"
    tail -c "+$((size + 1))" "$figures"
}

# usage: benchmark NAME PROGRAM SIZES REHEARSAL_SIZES
benchmark() {
    local program=$build/bench/gpu/bench_gpu_$2$benchmark_suffix sizes
    read -ra sizes <<<"$($emulated && echo "$4" || echo "$3")"
    if [[ -x $program ]]; then
        measure "$1" "$program" "${sizes[@]}"
    else
        cannot_run "$1" "${program##*/} was not built"
    fi
}

# usage: with_python check|measure NAME SCRIPT ARGUMENT...
with_python() {
    if python3 -c 'import importlib.util as u; assert u.find_spec("torch")' 2>/dev/null; then
        "$1" "$2" env LOGITCHECK_BUILD="$build" PYTHONUNBUFFERED=1 \
            PYTHONPATH="$root/python${PYTHONPATH:+:$PYTHONPATH}" python3 "$root/$3" "${@:4}"
    else
        cannot_run "$2" "it needs python3 with PyTorch"
    fi
}

# usage: python_benchmark NAME SCRIPT FLAGS REHEARSAL_FLAGS
python_benchmark() {
    local flags
    read -ra flags <<<"$($emulated && echo "--device cpu $4" || echo "$3")"
    with_python measure "$1" "bench/gpu/$2" "${flags[@]}"
}

# --- The steps ---

step_first() {
    local test cases=()
    check selftest "$command" selftest
    for test in "${tests[@]}"; do
        check "${test##*/}" "$test"
    done
    benchmark "the scan" scan "" "3 1000"
    python_benchmark "the whole call at 353 rows" against_torch.py "--rows 353" \
        "--rows 3 --columns 1000"
    # PyTorch cannot use the emulator, so a rehearsal has only the cases that need no GPU.
    ! $emulated || cases=(Protocol)
    with_python check "CUDA arrays in Python" tests/python/test_cuda_arrays.py -v "${cases[@]}"
}

step_sweep() {
    benchmark "the sweep" sweep "" "3 1000"
    benchmark "the sweep at 353 rows" sweep "353 151936" "2 1000"
    benchmark "the sweep at 11 rows" sweep "11 151936" "1 1000"
}

step_benchmarks() {
    benchmark "the element comparison" diff "" "3 1000"
    benchmark "the scan at 353 rows" scan "353 151936" "2 1000"
    benchmark "the scan at 11 rows" scan "11 151936" "1 1000"
    python_benchmark "the whole call at 11 and 4,096 rows" against_torch.py "--rows 11 4096" \
        "--rows 1 --columns 1000"
}

step_hidden() {
    python_benchmark "the KL floor" floor.py "" "--widths 16 --vocab 1000"
    benchmark "2,048 hidden states" projection "" "8 16 1000"
    benchmark "20,480 hidden states" projection "20480 2048 151936" "20 16 1000"
    python_benchmark "hidden states beside PyTorch" projection_against_torch.py "" \
        "--rows 8 --width 16 --vocab 1000"
}

step_sanitizer() {
    local tool=$1 sanitizer test
    if $emulated; then
        cannot_run "$tool" "compute-sanitizer cannot watch the emulator"
        return
    fi
    sanitizer=$(PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin command -v compute-sanitizer) || {
        cannot_run "$tool" "compute-sanitizer is not installed"
        return
    }
    # The tests look up host pointers on purpose, and the driver's refusal is no fault.
    local options=(--tool "$tool" --error-exitcode 1 --report-api-errors no --print-limit 20)
    for test in "${tests[@]}"; do
        check "$tool of ${test##*/}" "$sanitizer" "${options[@]}" "$test"
    done
}

run_step() {
    step_seconds=${chosen_timeout:-$([[ $1 == first ]] && echo 240 || echo 540)}
    deadline=$((SECONDS + step_seconds))
    say "== $1, within $step_seconds s"
    if [[ $1 == *check ]]; then
        log=$out/sanitizers.log
        step_sanitizer "$1"
    else
        log=$out/$1.log
        "step_$1"
    fi
}

# --- Before and after the steps ---

find_programs() {
    local test_suffix=_gpu
    command=$build/logitcheck benchmark_suffix=''
    if $emulated; then
        command+=-emulated test_suffix=_emulated benchmark_suffix=_emulated
    fi
    [[ -x $command ]] || die "$command is missing; build first"
    mapfile -t tests < <(find "$build/tests" -type f -name "*$test_suffix" -executable | sort)
    probe=$build/bench/gpu/bench_gpu_scan$benchmark_suffix
    [[ -x $probe && ${#tests[@]} -gt 0 ]] || die "$build was not built with nvcc and cmocka"
}

# Asked first, because selftest would pass on the CPU alone. A GPU that gives wrong answers is left
# for the steps to describe.
require_gpu() {
    local output status=0
    output=$(timeout --kill-after 5 30 "$probe" 1 1024 2>&1) || status=$?
    case $status:$output in
    *"not measured"*) die "no usable GPU. $output" ;;
    124:* | 137:*) die "no usable GPU. It did not answer in 30 s" ;;
    *"error while loading"* | *"not found"*) die "$output (see --pack)" ;;
    esac
    gpu=${output%%[,$'\n']*}
}

# The programs work out where pip's cuBLAS is from python3's place, which a shim or a wrapper hides.
# Python itself knows. Its folders go last, so that they replace nothing.
offer_pips_cublas() {
    local folder
    while read -r folder; do
        export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$folder
    done < <(python3 -c 'import nvidia; print(*nvidia.__path__, sep="\n")' 2>/dev/null |
        xargs --delimiter '\n' -I {} find -L {} -maxdepth 3 -name 'libcublas.so.*' -printf '%h\n')
}

stop() {
    # The whole group gets it, as a timeout that has only just started its command does not pass it on.
    local job
    for job in $(jobs -p); do
        kill -- "-$job" 2>/dev/null || kill "$job" 2>/dev/null || true
    done
    say "gpu-check: stopped by a signal"
    exit "$1"
}

parse_arguments "$@"
if $packing; then
    [[ -x $root/scripts/gpu-pack.sh ]] || die "--pack needs a checkout of the source"
    $emulated && exec "$root/scripts/gpu-pack.sh" "$build" --emulated
    exec "$root/scripts/gpu-pack.sh" "$build"
fi
find_programs
require_gpu
offer_pips_cublas
out=${out:-$build/gpu-check-results}
(mkdir -p "$out" && touch "$out/summary.txt") || die "cannot write to $out; see --out"
trap 'stop 130' INT
trap 'stop 143' TERM

say "gpu-check: $gpu, $(date -u '+%F %R') UTC"
for step in "${steps[@]}"; do
    run_step "$step"
done

if ((${#failures[@]})); then
    printf 'gpu-check: FAILED: %s\n' "${failures[@]}" | tee -a "$out/summary.txt" >&2
    exit 1
elif $emulated; then
    say "gpu-check: the rehearsal passed; nothing ran on a GPU, and nothing was measured"
else
    say "gpu-check: all checks passed; $out/figures.txt says which aims are met"
fi

"""The steps of scripts/gpu-check.sh, with shell scripts in place of the programs that it runs."""

import os
import subprocess
from pathlib import Path

import pytest
from command import ROOT, output_of

SCRIPT = ROOT / "scripts/gpu-check.sh"
SCAN = "build/bench/gpu/bench_gpu_scan"
TESTS = ("build/tests/a/one_gpu", "build/tests/b/two_gpu")
SANITIZERS = ("memcheck", "racecheck", "initcheck", "synccheck")

HANG = "echo started; sleep 600 & wait"


def write_program(path, body=""):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'#!/bin/sh\n{body}\necho "{path.name} ran with $*"\n')
    path.chmod(0o755)


@pytest.fixture(autouse=True)
def programs(in_an_empty_folder, monkeypatch):
    for path in ("build/logitcheck", "bin/compute-sanitizer", *TESTS):
        write_program(path)
    for name in ("scan", "sweep", "diff", "projection"):
        write_program(f"build/bench/gpu/bench_gpu_{name}", "echo 'Card, verified'")
    write_program("bin/python3", '[ "$1" != -c ] || exit 0')
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}:/usr/bin:/bin")


def check(*arguments, code=0):
    return output_of(SCRIPT, "--out", "out", *arguments, "build", code=code)


def read(name):
    return Path("out", name).read_text()


def test_every_step_runs_by_default_and_leaves_few_files():
    assert "all checks passed" in output_of(SCRIPT, "build")
    Path("build/gpu-check-results").rename("out")
    assert len(os.listdir("out")) == 7
    steps = [line for line in read("summary.txt").splitlines() if line.startswith("==")]
    later = ("sweep", "benchmarks", "hidden", *SANITIZERS)
    assert steps == ["== first, within 240 s", *(f"== {step}, within 540 s" for step in later)]
    for tool in SANITIZERS:
        assert read("sanitizers.log").count(f"--tool {tool} ") == len(TESTS)


def test_only_chosen_steps_run_and_a_later_run_appends():
    assert "bench_gpu_sweep ran" in check("--steps", "sweep")
    assert sorted(os.listdir("out")) == ["figures.txt", "summary.txt", "sweep.log"]
    check("--steps", "first,memcheck")
    assert "bench_gpu_sweep ran" in read("figures.txt") and "--rows 353" in read("figures.txt")
    assert "logitcheck ran with selftest" in read("first.log")
    assert "racecheck" not in read("summary.txt")


@pytest.mark.parametrize("status", [1, 77])  # 77 is a test that found no GPU after all
def test_a_failure_is_shown_and_the_rest_still_runs(status):
    write_program(TESTS[0], f"echo the cause >&2; exit {status}")
    output = check("--steps", "first", code=1)
    assert f"one_gpu: exit {status}\nthe cause\nok      two_gpu" in output
    assert read("summary.txt").endswith("gpu-check: FAILED: one_gpu\n")


def test_a_hang_is_ended_with_its_children_and_keeps_its_figures():
    write_program("build/bench/gpu/bench_gpu_diff", f"exec 9>lock; flock 9; {HANG}")
    check("--steps", "benchmarks", "--timeout", "6", code=1)
    assert "the element comparison: timed out" in read("summary.txt")
    assert "started\n== the scan at 353 rows\nCard" in read("figures.txt")
    output_of("flock", "--timeout", "60", "lock", "true")  # free once the child has ended too


def test_a_step_whose_time_is_over_starts_nothing_more():
    write_program("build/bench/gpu/bench_gpu_sweep", HANG)
    check("--steps", "sweep", "--timeout", "1", code=1)
    assert "the sweep at 11 rows: not started" in read("summary.txt")


def test_a_signal_reaches_the_running_program():
    os.mkfifo("alive")
    write_program(TESTS[0], "exec sleep 600 >alive")
    with subprocess.Popen([SCRIPT, "--out", "out", "build"]) as script, open("alive") as alive:
        script.terminate()
        assert alive.read() == ""  # returns once the program has ended
    assert script.returncode == 143 and "ok      selftest" in read("summary.txt")


def test_a_skipped_framework_is_named():
    write_program("bin/python3", "echo \"test_a (Cupy) ... skipped 'no cupy'\" >&2")
    assert "skipped in part: no cupy" in check("--steps", "first")


def test_a_missing_pytorch_or_benchmark_fails():
    write_program("bin/python3", "exit 1")
    os.remove("build/bench/gpu/bench_gpu_sweep")
    output = check("--steps", "first,sweep", code=1)
    assert "needs python3 with PyTorch" in output and "bench_gpu_sweep was not built" in output


def test_the_programs_are_shown_the_cublas_that_python_has(monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", "/driver")
    write_program("nvidia/cu13/lib/libcublas.so.13")
    write_program("bin/python3", "echo $PWD/nvidia; exit")
    write_program(TESTS[0], "echo $LD_LIBRARY_PATH")
    check("--steps", "first")
    assert f"\n/driver:{Path.cwd()}/nvidia/cu13/lib\n" in read("first.log")


def test_a_rehearsal_says_that_it_measures_nothing():
    for path in ("build/logitcheck-emulated", "build/tests/a/one_emulated", f"{SCAN}_emulated"):
        write_program(path)
    output = check("--emulated")
    assert "nothing was measured" in output and "skipped memcheck" in output
    assert "one_gpu" not in output and "--device cpu" in output
    titles = [line for line in read("figures.txt").splitlines() if line.startswith("==")]
    assert titles and all("no measurement" in title for title in titles)


def test_without_a_gpu_nothing_runs():
    write_program(SCAN, "echo 'GPU speed was not measured: no driver'")
    assert "no usable GPU" in check(code=2)
    assert not Path("out").exists()


@pytest.mark.parametrize("flags", ["--steps first,frist", "--timeout 0", "--timeout 1m", "--fast"])
def test_a_wrong_flag_is_refused_before_anything_runs(flags):
    assert check(*flags.split(), code=2).startswith("gpu-check: ")
    assert not Path("out").exists()

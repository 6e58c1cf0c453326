"""The GPU benchmarks' code at tiny sizes, on the emulator or the CPU. Each verifies its results."""

import sys

import pytest
from command import BUILD, EMULATED, ROOT, output_of


@pytest.mark.skipif(not EMULATED.exists(), reason="built without CUDA")
@pytest.mark.parametrize(
    ("name", "sizes", "cases"),
    [("scan", "63 600", 3), ("diff", "63 600", 3), ("projection", "9 16 600", 2)],
)
def test_a_program_passes_its_own_check_and_claims_no_aim(name, sizes, cases):
    output = output_of(BUILD / f"bench/gpu/bench_gpu_{name}_emulated", *sizes.split())
    title, *figures = output.splitlines()
    assert "not a GPU" in title and len(figures) == cases
    assert ": met" not in output and "MISSED" not in output


@pytest.mark.skipif(not EMULATED.exists(), reason="built without CUDA")
def test_the_sweep_verifies_every_variant_and_prints_the_best_of_each_type():
    lines = output_of(BUILD / "bench/gpu/bench_gpu_sweep_emulated", "3", "25001").splitlines()
    assert sum(line.startswith(" ") for line in lines) == 3 * 20
    best = [line.split(None, 1)[1] for line in lines if line.startswith("best")]
    assert len(best) == 3 and all(sum(each in line for line in lines) >= 2 for each in best)


def test_the_python_benchmarks_do_so_too():
    runs = {
        "against_torch": "--rows 3 --columns 600",
        "projection_against_torch": "--rows 3 --width 16 --vocab 600",
        "floor": "--widths 16 --vocab 600",
    }
    # One process imports PyTorch once, and compiling would take a minute.
    code = "import sys\n" + "\n".join(
        f"import {name}; sys.argv[1:] = {flags.split()} + ['--device=cpu']; {name}.main()"
        for name, flags in runs.items()
    )
    folders = f"{ROOT / 'python'}:{ROOT / 'bench/gpu'}"
    settings = {"PYTHONPATH": folders, "LOGITCHECK_BUILD": str(BUILD), "TORCH_COMPILE_DISABLE": "1"}
    output = output_of(sys.executable, "-c", code, **settings)
    counts = [output.count(words) for words in ("not a GPU", "its speed", ": floor")]
    assert counts == [3, 8, 9], output
    assert ": met" not in output and "MISSED" not in output

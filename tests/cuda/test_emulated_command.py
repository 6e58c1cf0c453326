"""The command on emulated GPUs that are full or taken."""

import itertools
import os
from pathlib import Path

import numpy as np
import pytest
from command import EMULATED, refusal, report, run
from logits import make_pair, reference_kl, save
from safetensors.numpy import save_file

pytestmark = pytest.mark.skipif(not EMULATED.exists(), reason="built without CUDA")

CHECKS = [
    "compare golden.st wrong.st --per-token out.csv",
    "tensors golden.st wrong.st",
    "compare hidden.st wrong.st --lm-head head.npy --per-token out.csv",
]


@pytest.fixture(autouse=True)
def files(in_an_empty_folder):
    golden, wrong = make_pair(rows=3, vocab=64, noise=2)
    golden[1, 5], wrong[1, 5] = -170, 20  # a hard row, which the host reads again
    save("golden.st", golden)
    save("wrong.st", wrong)
    save_file({"hidden_states": make_pair(rows=3, vocab=8)[0]}, "hidden.st")
    np.save("head.npy", make_pair(rows=64, vocab=8)[0])


@pytest.mark.parametrize("check", CHECKS)
def test_a_full_gpu_is_an_error_and_leaves_no_output(check):
    names = set(os.listdir())
    for request in itertools.count(1):
        settings = os.environ | {"LC_EMULATOR_FAILING": f"{request}+"}
        done = run(*check.split(), "--device=cuda", "--json=out", program=EMULATED, env=settings)
        if done.returncode != 2:
            break
        assert "memory" in done.stderr and not done.stdout
        assert set(os.listdir()) == names
    assert request > 5 and done.returncode == 1 and Path("out").exists()


@pytest.fixture
def heavy_product():
    """Just enough multiplications that `auto` chooses a GPU. Rows and their KLs repeat."""
    golden, port = (side.astype(np.float16) / 256 for side in make_pair(4, 1024, noise=0.3))
    head = make_pair(rows=4096, vocab=1024, seed=1)[0]
    save_file({"hidden_states": np.tile(golden, (3000, 1))}, "golden.st")
    save_file({"hidden_states": np.tile(port, (3000, 1))}, "port.st")
    np.save("head.npy", head)
    logits = (side.astype(float) @ head.T.astype(float) for side in (golden, port))
    return np.tile(reference_kl(*logits), 3000)


@pytest.mark.parametrize(
    ("switch", "value", "reason"),
    [
        ("LC_EMULATOR_NO_CUBLAS", "1", "cuBLAS"),
        ("LC_EMULATOR_MEMORY", "4000000", "do not fit"),
        ("LC_EMULATOR_FAILING", "1+", "select the GPU"),
        ("LC_EMULATOR_FAILING", "17+", "gather rows"),
    ],
)
def test_auto_finishes_on_the_cpu_and_cuda_does_not(heavy_product, switch, value, reason):
    arguments = ("compare", "golden.st", "port.st", "--lm-head", "head.npy")
    options = {"program": EMULATED, "env": os.environ | {switch: value}}
    document = report(*arguments, **options)
    [warning] = document["warnings"]
    assert document["device"] == "cpu" and "the CPU was used" in warning and reason in warning
    np.testing.assert_allclose(document["cases"][0]["kl"]["per_token"], heavy_product, 1e-3)
    assert reason in refusal(*arguments, "--device=cuda", **options)


@pytest.mark.parametrize("check", CHECKS)
def test_the_second_gpu_needs_nothing_of_the_first(check):
    settings = os.environ | {"LC_EMULATOR_FIRST_GPU_TAKEN": "1"}
    document = report(*check.split(), "--device=cuda:1", program=EMULATED, env=settings)
    assert document["device"] == "cuda:1" and not document["passed"]

"""With a floor, a few rows of a mixture of experts may have chosen other experts."""

import numpy as np
import pytest
from command import refusal, report
from logits import save

ROWS = 64
GOLDEN = 3 * np.random.default_rng(0).standard_normal((ROWS, 400), np.float32)
EXPERTS = {"experts": "8"}


def run_with(name, tied, noise=0.04, metadata=None, size=1.2):
    sizes = np.full((ROWS, 1), noise, np.float32)
    sizes[list(tied)] = size
    error = np.random.default_rng(ord(name)).standard_normal(GOLDEN.shape, np.float32)
    return save(name, GOLDEN + sizes * error, metadata)


def compare(port, *flags, metadata=EXPERTS, floor=None, **activations):
    golden = save("g", GOLDEN, metadata, **activations)
    return report("compare", golden, port, "--noise-floor", floor or run_with("f", [9]), *flags)


def test_a_few_scattered_rows_pass():
    found = compare(run_with("p", [3, 20, 21, 40, 63]), "--strict")
    assert found["passed"] and found["cases"][0]["tied_rows"] == 5


def test_an_activations_name_shows_the_experts():
    port, values = run_with("p", [3, 40]), np.ones((ROWS, 4), np.float32)
    assert compare(port, metadata=None, **{"layers.0.block_sparse_moe": values})["passed"]
    assert not compare(port, metadata=None, **{"layers.0.mlp.gate_proj": values})["passed"]


def test_a_port_cannot_claim_them():
    assert not compare(run_with("p", [3, 40], metadata=EXPERTS), metadata=None)["passed"]


@pytest.mark.parametrize(
    "fault",
    [
        {"tied": range(0, ROWS, 4)},  # One expert of eight is wrong, and each row takes two.
        {"tied": range(58, ROWS)},
        {"tied": [], "noise": 0.15},
        {"tied": [3], "size": 30},
    ],
)
def test_faults_fail(fault):
    assert not compare(run_with("p", **fault))["passed"]


@pytest.mark.parametrize("gate", [("--max-kl-div", "0.1"), ("--max-mean-kl", "0.01")])
def test_the_users_gates_cover_every_row(gate):
    assert not compare(run_with("p", [3, 20, 40]), *gate)["passed"]


def test_a_float32_floor_excuses_none():
    port, floor = run_with("p", [3], noise=1e-5), run_with("f", [], noise=1e-5)
    assert not compare(port, floor=floor)["passed"]


def test_a_floor_may_have_ties_but_not_be_broken():
    port = run_with("p", [3])
    assert compare(port, floor=run_with("f", [9, 30], size=3))["passed"]
    broken = run_with("f", range(0, ROWS, 3), size=3)
    assert "no noise floor" in refusal("compare", "g", port, "--noise-floor", broken)

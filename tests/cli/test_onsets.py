"""A fault that starts at a known row is held against the same port's error before that row."""

import ml_dtypes
import numpy as np
import pytest
from command import report
from logits import save

ROWS, START = 32, 24
GOLDEN = 3 * np.random.default_rng(0).standard_normal((ROWS, 2000), np.float32)
DECODED = {"prefill_rows": str(START)}
WINDOW = {"attention_window": str(START)}


def run_with(name, before, after, metadata=None, start=START, golden=GOLDEN):
    sizes = np.where(np.arange(ROWS) < start, before, after)[:, None]
    error = np.random.default_rng(ord(name)).standard_normal(GOLDEN.shape)
    return save(name, (golden + sizes * error).astype(np.float32), metadata)


def compare(port, *flags, metadata=DECODED, command="compare"):
    return report(command, save("g", GOLDEN, metadata), port, *flags)


@pytest.mark.parametrize(("before", "after"), [(0.04, 0.1), (1e-6, 0.003)])
def test_decoded_rows_that_step_up_fail_under_the_gate(before, after):
    case = compare(run_with("p", before, after))["cases"][0]
    assert case["kl"]["max"] < 0.1 and case["onset_row"] == START
    assert f"row {START}, the first decoded one" in case["failures"][0]
    assert not compare("p", command="diagnose")["passed"]


@pytest.mark.parametrize(("before", "after"), [(0.04, 0.05), (0.1, 0.04), (0, 0), (1e-6, 5e-5)])
def test_noise_passes(before, after):
    found = compare(run_with("p", before, after), "--strict")
    assert found["passed"] and found["cases"][0]["onset_row"] is None


def test_a_shift_of_each_row_hides_nothing():
    shifted = GOLDEN - np.arange(ROWS)[::-1, None]
    assert not compare(run_with("p", 0.04, 0.1, golden=shifted))["passed"]


def test_the_ports_second_chunk_is_such_a_row():
    port = run_with("p", 0.04, 0.1, {"prefill_rows": "12"}, start=12)
    assert compare(port)["cases"][0]["onset_row"] == 12


def test_a_window_needs_a_larger_step_or_a_floor():
    assert not compare(run_with("p", 0.01, 0.1), metadata=WINDOW)["passed"]
    port = run_with("p", 0.03, 0.08)
    assert compare(port, metadata=WINDOW)["passed"]
    found = compare(port, "--noise-floor", run_with("f", 0.05, 0.05), metadata=WINDOW)
    assert "window" in found["cases"][0]["failures"][0]


def test_a_step_that_the_floor_shares_is_noise():
    assert compare(run_with("p", 0.04, 0.1), "--noise-floor", run_with("f", 0.04, 0.1))["passed"]


def test_one_row_needs_a_far_larger_step():
    last = {"prefill_rows": str(ROWS - 1)}
    assert compare(run_with("p", 0.04, 0.15, start=ROWS - 1), metadata=last)["passed"]
    assert not compare(run_with("p", 1e-4, 0.1, start=ROWS - 1), metadata=last)["passed"]


def test_under_the_users_gate_it_only_warns():
    found = compare(run_with("p", 0.04, 0.1), "--max-kl-div", "0.05")
    assert found["passed"] and "steps up" in found["warnings"][-1]


def test_an_exact_prefill_is_no_measure_of_16_bit_noise():
    port = run_with("p", 0, 0.04)
    assert not compare(port)["passed"]
    assert compare(port, "--precision", "bfloat16")["passed"]
    rounded = GOLDEN.astype(ml_dtypes.bfloat16).astype(np.float32)
    files = save("g", rounded, DECODED), run_with("p", 0, 0.04, golden=rounded)
    assert report("compare", *files)["passed"]

"""A pass must have shown something, and a noise floor must loosen no more than it explains."""

from pathlib import Path

import numpy as np
import pytest
from command import refusal, report, run
from safetensors.numpy import save_file

ROWS, VOCAB = 24, 700
TOKENS = np.arange(100, 100 + ROWS)
VISION = {"vision_token_ids": "1,3,2,2"}


def normal(seed, spread=3.0, shape=(ROWS, VOCAB)):
    return spread * np.random.default_rng(seed).standard_normal(shape, np.float32)


def save(name, metadata=None, **arrays):
    save_file({key: np.ascontiguousarray(value) for key, value in arrays.items()}, name, metadata)
    return name


def sides(golden, port, metadata=None, **shared):
    return save("g", metadata, logits=golden, **shared), save("p", logits=port, **shared)


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum(-1, keepdims=True)


def assert_warns(words, *arguments):
    found = report(*arguments)
    assert found["passed"] and words in found["warnings"][-1]
    assert run(*arguments, "--strict").returncode == 2


@pytest.mark.parametrize("gate", [(), ("--max-kl-div", "0.05"), ("--max-mean-kl", "0.05")])
@pytest.mark.parametrize(
    ("golden", "port"),
    [
        (normal(0, 0.1), normal(1, 0.1)),
        (normal(0, 0.1), normal(0, 0)),
        (softmax(normal(0)), softmax(normal(1))),
    ],
)
def test_a_port_must_be_closer_than_zeros(golden, port, gate):
    found = report("compare", *sides(golden, port), *gate)
    assert not found["passed"] and "zeros" in found["cases"][0]["failures"][0]


@pytest.mark.parametrize("vocab", [50, 150_000])
def test_a_right_port_of_a_flat_model_passes(vocab):
    golden = normal(0, 0.05, (4, vocab))
    files = sides(golden, golden + normal(1, 0.005, golden.shape))
    assert run("compare", *files, "--strict").returncode == 0


def test_equal_logits_warn():
    assert_warns("same logit", "compare", *sides(*[np.full((4, 9), 0.3, np.float32)] * 2))


def test_an_input_is_not_taken_for_logits():
    files = [save(name, pixel_values_videos=normal(0)) for name in "gp"]
    assert "no logits" in refusal("compare", *files)


def test_the_report_names_the_tensor():
    files = save("g", logits=normal(0)), save("p", output=normal(0))
    found = report("compare", *files)
    assert (found["golden_tensor"], found["port_tensor"]) == ("logits", "output")
    assert "tensor output" in run("compare", *files).stdout


def test_a_list_of_log_probabilities_is_no_row():
    scores = -1 - abs(normal(0, shape=300))
    assert "--atol" in refusal("compare", save("g", s=scores), save("p", s=scores - 2))
    assert report("compare", *sides(scores, scores - 2))["passed"]


def test_transposed_logits_warn():
    golden = normal(0, shape=(5000, 6))
    assert_warns("transposed", "compare", *sides(golden, golden))


def test_an_inverted_mask_warns():
    is_padding = np.arange(ROWS) >= 20
    shared = {"tokens": np.where(is_padding, 7, TOKENS), "attention_mask": is_padding}
    assert_warns("inverted", "compare", *sides(normal(0), normal(0), **shared))


def test_a_copy_of_the_golden_with_other_logits_warns():
    files = save("g", logits=normal(0)), save("p", logits=normal(0), engine_logits=normal(1))
    assert_warns("engine_logits", "compare", *files)


def with_image(rows):
    tokens = TOKENS.copy()
    tokens[rows] = 2
    port = np.where(tokens[:, None] == 2, normal(1), normal(0))
    return sides(normal(0), port, VISION, tokens=tokens)


def test_differing_image_rows_need_text_after_them():
    assert "no gated row" in refusal("compare", *with_image(np.s_[4:]))
    assert_warns("masked rows", "compare", *with_image(np.s_[4:-1]))


def test_a_floor_gates_the_masked_rows():
    floor = save("floor", logits=normal(0) + normal(2, 0.02))
    found = report("compare", *with_image(np.s_[4:12]), "--noise-floor", floor)
    assert "masked rows" in found["cases"][0]["failures"][0]


def test_a_lone_row_without_tokens_accuses_nobody():
    assert "--tokens" in refusal("compare", *sides(normal(0)[-1], normal(0)))


def noisy(seed, rough_row=None, roughness=0.0):
    logits = normal(0) + normal(seed, 0.01)
    if rough_row is not None:
        logits[rough_row] += normal(seed + 10, roughness, VOCAB)
    return logits


def test_a_rough_row_of_the_floor_loosens_only_itself():
    floor = ("--noise-floor", save("floor", logits=noisy(1, 5, 0.5)))
    assert report("compare", *sides(normal(0), noisy(2, 5, 0.5)), *floor)["passed"]
    assert not report("compare", *sides(normal(0), noisy(2, 9, 0.2)), *floor)["passed"]


def test_a_broken_row_makes_no_floor():
    floor = save("floor", logits=noisy(1, 5, 4))
    assert "no noise floor" in refusal(
        "compare", *sides(normal(0), noisy(2)), "--noise-floor", floor
    )


def test_a_noisy_prompt_loosens_no_other():
    golden = np.stack([normal(0)] * 2)
    floor = save("floor", logits=golden + np.stack([normal(1, 0.002), normal(1, 0.15)]))
    found = report("compare", *sides(golden, golden + normal(2, 0.15)), "--noise-floor", floor)
    assert [case["passed"] for case in found["cases"]] == [False, True]


def test_diagnose_does_not_overlook_logits():
    golden = save("g", logits=normal(0), block=normal(2, shape=(ROWS, 64)))
    port = save("p", head=normal(1), block=normal(2, shape=(ROWS, 64)))
    assert "'head'" in refusal("diagnose", golden, port)
    assert report("diagnose", golden, f"{port}:head")["stage"] == "logits"


def test_side_numbers_prove_nothing():
    files = [save(name, tokens=TOKENS, fps=np.float32([2, 4])) for name in "gp"]
    assert "share no" in refusal("diagnose", *files)


def test_a_broken_run_is_no_floor_for_activations():
    files = save("g", block=normal(0)), save("p", block=normal(0) + normal(1, 1.2))
    floor = save("floor", block=normal(0) + normal(2, 1.0))
    assert "too far" in refusal("diagnose", *files, "--noise-floor", floor)


def test_an_unused_image_warns():
    assert_warns("--image", "diagnose", *sides(normal(0), normal(0)), "--image", "absent.png")


def test_a_folder_without_ids_keeps_the_goldens_mask():
    Path("model").mkdir()
    Path("model/config.json").write_text('{"model_type": "llama"}')
    found = report("compare", *with_image(np.s_[4:12]), "--model", "model")
    assert found["passed"] and found["cases"][0]["mask"]["source"] == "metadata"


def test_a_stated_precision_sets_the_floor_and_no_gate():
    files = sides(normal(0), normal(0) + normal(1, 0.06))
    assert "--precision bfloat16" in report("diagnose", *files)["candidates"][0]
    assert report("diagnose", *files, "--precision", "bfloat16")["passed"]
    assert not report("diagnose", *files, "--precision", "bf16", "--max-kl-div", 1e-6)["passed"]
    assert "--precision takes" in refusal("compare", *files, "--precision", "int4")
    save("p", {"precision": "bfloat16"}, logits=normal(0) + normal(1, 0.06))
    assert report("diagnose", *files)["passed"]


@pytest.mark.parametrize(
    ("first", "pattern", "words"),
    [(1, "all-but-first-row", "rotary"), (12, "starts-at-row", "window")],
)
def test_the_rows_that_are_hit_narrow_the_candidates(first, pattern, words):
    port = normal(0) + normal(1, 0.5) * (np.arange(ROWS) >= first)[:, None]
    found = report("diagnose", save("g", attn=normal(0)), save("p", attn=port))
    assert found["pattern"] == pattern and words in found["candidates"][0]


def test_the_blame_goes_back_to_where_the_error_jumped():
    errors = [0.004, 0.008, 0.012, 0.014, 0.058, 0.15, 0.3, 0.8]
    golden = {f"block{i}": normal(i, 1) for i in range(len(errors))}
    port = {name: x + normal(20 + i, errors[i]) for i, (name, x) in enumerate(golden.items())}
    found = report("diagnose", save("g", **golden), save("p", **port), "--precision", "bfloat16")
    assert found["stage"] == "block4" and "'block5'" in found["finding"]

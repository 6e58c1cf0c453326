"""An image's markers have a wider gate of their own, which swapped tiles still fail."""

import json
from pathlib import Path

import numpy as np
import pytest
from command import refusal, report
from logits import reference_kl, save

IMAGE, WRAPPER, NEWLINE, TAGS = 50, 51, 9, (60, 61, 62)
TILE = [IMAGE] * 4
# SmolVLM's layout: two lines of one tile each, the thumbnail, and a question.
TOKENS = np.array(
    [
        *(1, 2, WRAPPER, TAGS[0], *TILE, NEWLINE, WRAPPER, TAGS[1], *TILE, NEWLINE),
        *(WRAPPER, TAGS[2], *TILE, WRAPPER, 20, 21, NEWLINE, *range(22, 34)),
    ]
)
MARKER_ROWS = [2, 3, 8, 9, 10, 15, 16, 17, 22]
VISION = {"vision_token_ids": ",".join([str(IMAGE)] * 4)}
RNG = np.random.default_rng(0)
GOLDEN, ERROR = RNG.standard_normal((2, len(TOKENS), 300), np.float32)
GOLDEN *= 3


def run_with(name, kls, usual=1e-3, tokens=TOKENS):
    """Saves the golden plus an error that has the given KL in each row."""
    wanted = np.array([kls.get(row, usual) for row in range(len(TOKENS))])
    low, high = np.zeros_like(wanted), np.full_like(wanted, 20)
    for _ in range(30):
        size = (low + high) / 2
        is_over = reference_kl(GOLDEN, GOLDEN + size[:, None] * ERROR) > wanted
        low, high = np.where(is_over, low, size), np.where(is_over, size, high)
    return save(name, (GOLDEN + size[:, None] * ERROR).astype(np.float32), tokens=tokens)


def compare(kls, *flags, metadata=VISION, tokens=TOKENS):
    golden = save("g", GOLDEN, metadata, tokens=tokens)
    return report("compare", golden, run_with("p", kls, tokens=tokens), *flags)


def test_markers_are_found_from_the_prompts_structure():
    found = compare(dict.fromkeys(MARKER_ROWS, 0.23), "--strict")
    assert found["passed"] and found["cases"][0]["marker_rows"] == len(MARKER_ROWS)
    assert found["gates"]["max_marker_kl"] == 0.5


@pytest.mark.parametrize("row", [1, 23, 25])
def test_the_text_beside_them_keeps_its_gate(row):
    failure = compare({10: 0.4, row: 0.2})["cases"][0]["failures"][0]
    assert f"in 1 of 26 rows; the largest is 0.2 at row {row}" in failure


def test_a_marker_fails_its_own_gate():
    assert "an image's marker" in compare({10: 1.65})["cases"][0]["failures"][0]


@pytest.mark.parametrize(
    "flags", [("--max-kl-div", "0.1"), ("--max-mean-kl", "0.005"), ("--no-mask",)]
)
def test_they_meet_what_the_user_asks(flags):
    assert not compare({10: 0.23}, *flags)["passed"]


def test_they_get_no_wider_gate_beside_a_picture_that_is_off():
    assert not compare({10: 0.23, 11: 2, 12: 2})["passed"]


def test_a_port_cannot_name_its_own_markers():
    files = save("g", GOLDEN, VISION), run_with("p", {10: 0.23})
    assert not report("compare", *files)["passed"]


# With another closing token, the structure shows no markers.
CLOSED = np.where(np.arange(len(TOKENS)) == 22, 52, TOKENS)


def test_the_goldens_metadata_names_them():
    assert not compare({22: 0.23}, tokens=CLOSED)["passed"]
    metadata = VISION | {"marker_token_ids": "51,52,60,61,62"}
    assert compare(dict.fromkeys(MARKER_ROWS, 0.23), metadata=metadata, tokens=CLOSED)["passed"]
    broken = save("g", GOLDEN, VISION | {"marker_token_ids": "many"}, tokens=TOKENS)
    assert "marker_token_ids" in refusal("compare", broken, "p")


@pytest.mark.parametrize("flag", ["--model", "--tokenizer"])
def test_a_tokenizer_names_them(flag):
    names = {WRAPPER: "<img>", 52: "</img>", 20: "image", 2: "<|user|>"}
    names |= dict(zip(TAGS, ["<row_1_col_1>", "<row_2_col_1>", "<global-img>"], strict=True))
    vocab = {names.get(token, f"w{token}"): token for token in range(300)}
    Path("m").mkdir()
    Path("m/tokenizer.json").write_text(json.dumps({"model": {"vocab": vocab}}))
    Path("m/config.json").write_text(json.dumps({"thinker_config": {"image_token_id": IMAGE}}))
    found = compare(dict.fromkeys(MARKER_ROWS, 0.23), flag, "m", tokens=CLOSED)
    assert found["passed"] and found["cases"][0]["marker_rows"] == len(MARKER_ROWS)


def test_a_floor_may_be_noisy_at_another_marker():
    floor = "--noise-floor", run_with("f", {3: 0.03})
    assert compare({17: 0.23}, *floor, "--strict")["passed"]
    assert not compare({17: 0.4}, *floor)["passed"]
    assert not compare({17: 0.23}, *floor, "--max-kl-div", "0.2")["passed"]
    assert not compare({17: 0.23}, *floor, "--max-mean-kl", "0.005")["passed"]


def test_swapped_tiles_fail_a_floor_by_the_masked_rows_alone():
    found = compare({11: 1, 12: 1}, "--noise-floor", run_with("f", {}))
    assert "masked rows" in found["cases"][0]["failures"][0]

"""The rows that a fault in attention hits, and the candidates that they leave."""

import ml_dtypes
import numpy as np
import pytest
from command import report
from safetensors.numpy import save_file

ROWS, HEADS, DEPTH = 96, 4, 32
SIDES = ("golden.safetensors", "port.safetensors")
QUERY, KEY = np.indices((ROWS, ROWS))
CAUSAL = KEY <= QUERY
PADS = 12

each_dtype = pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16])


def attend(dtype=np.float32, *, seed=0, mask=CAUSAL, scale=1.0, base=1e4, kv_heads=(0, 0, 1, 1)):
    """One layer of grouped-query attention with a rotary embedding."""
    random = np.random.default_rng(seed)
    q, k, v = random.standard_normal((3, HEADS, ROWS, DEPTH)).astype(dtype).astype(np.float64)
    turns = np.exp(1j * np.outer(np.arange(ROWS), base ** -np.linspace(0, 1, DEPTH // 2)))
    q, k = ((x.view(complex) * turns).view(float) for x in (q, k))
    scores = scale * q @ k[list(kv_heads)].transpose(0, 2, 1) / DEPTH**0.5
    weights = np.where(mask, np.exp(scores), 0)
    output = weights / weights.sum(-1, keepdims=True) @ v[list(kv_heads)]
    return output.transpose(1, 0, 2).reshape(ROWS, -1).astype(dtype)


def diagnose(golden, port, metadata=None, name="self_attn", **inputs):
    inputs.setdefault("tokens", np.arange(100, 100 + ROWS))
    for path, output in zip(SIDES, (golden, port), strict=True):
        arrays = {"embed": np.ones_like(output), name: np.ascontiguousarray(output)} | inputs
        save_file(arrays, path, {"order": f"embed,{name}"} | (metadata or {}))
    got = report("diagnose", *SIDES)
    assert (got["stage"], got["causes"]) == (name, [])
    return got | {"candidates": " | ".join(got["candidates"])}


def chunks(size):
    return CAUSAL | ((size <= QUERY) & (KEY // size == QUERY // size))


WORDS = {"KV head", "rotary", "softmax scale", "window", "no causal mask"}
FAULTS = {
    "tiled heads": ({"kv_heads": (0, 1, 0, 1)}, "first-row-too", {"KV head"}),
    "scale": ({"scale": 1.59}, "all-but-first-row", {"rotary", "softmax scale"}),
    "window": ({"mask": CAUSAL & (KEY > QUERY - 32)}, "starts-at-row", {"window"}),
    "chunks": ({"mask": chunks(32)}, "spares-last-row", {"no causal mask"}),
    "uneven chunks": ({"mask": chunks(40)}, "spares-last-row", {"no causal mask"}),
    "no mask": ({"mask": True}, "spares-last-row", {"no causal mask"}),
}


@each_dtype
@pytest.mark.parametrize("fault", FAULTS)
def test_a_pattern_leaves_only_its_own_candidates(dtype, fault):
    change, pattern, words = FAULTS[fault]
    got = diagnose(attend(), attend(dtype, **change))
    assert got["pattern"] == pattern
    assert {word for word in WORDS if word in got["candidates"]} == words


@each_dtype
@pytest.mark.parametrize(
    ("change", "word"),
    [
        ({"base": 1e5}, "rotary"),
        ({"base": 1.2e4}, "rotary"),
        ({"scale": 1.1}, "softmax scale"),
        ({"mask": CAUSAL & (KEY > QUERY - 40)}, "window"),
        ({"mask": CAUSAL & (KEY > QUERY - 88)}, "window"),
        ({"mask": chunks(48)}, "causal"),
        ({"kv_heads": (0, 0, 1, 0)}, "KV head"),
    ],
)
def test_no_pattern_rules_out_the_true_cause(dtype, change, word):
    for seed in range(5):
        assert word in diagnose(attend(seed=seed), attend(dtype, seed=seed, **change))["candidates"]


@each_dtype
def test_later_chunks_that_count_as_decoded_are_no_fault_of_the_cache(dtype):
    got = diagnose(attend(), attend(dtype, mask=chunks(32)), {"prefill_rows": "32"})
    assert got["pattern"] == "spares-last-row" and "chunk of 32" in got["finding"]
    stale = CAUSAL & ((KEY < 32) | (KEY == QUERY))
    got = diagnose(attend(), attend(dtype, mask=stale), {"prefill_rows": "32"})
    assert got["pattern"] == "starts-at-decode" and "KV cache" in got["candidates"]


def test_a_wrong_first_row_leaves_the_scores_where_it_sees_other_tokens():
    got = diagnose(attend(mask=True), attend(mask=True, scale=1.59))
    assert "the scores" in got["candidates"]
    # Rows that are not the tokens', such as patches.
    got = diagnose(attend(mask=True), attend(mask=True, scale=1.59), tokens=np.arange(7))
    assert got["pattern"] is None and "softmax scale" in got["candidates"]


def test_a_few_right_rows_at_the_start_are_no_window():
    """The first tokens of a template may attend to nothing but the sink."""
    for rows in (2, 3, 6):
        golden, port = attend(), attend(ml_dtypes.bfloat16, scale=1.59)
        port[:rows] = golden[:rows]
        assert "softmax scale" in diagnose(golden, port)["candidates"]


def test_a_layers_output_gets_the_hint_beside_its_own_candidates():
    got = diagnose(attend(), attend(scale=1.59), name="layers.0")
    assert "softmax scale" in got["candidates"] and "a weight of this module" in got["candidates"]


def batch(padded_entry, dtype=np.float32, sees_padding=False, **change):
    outputs = [attend(dtype, seed=1, **change)]
    mask = CAUSAL & ((KEY >= PADS) | (QUERY < PADS) | sees_padding)
    outputs.insert(padded_entry, attend(dtype, mask=mask, **change))
    return np.stack(outputs)


@each_dtype
@pytest.mark.parametrize("entry", [0, 1])
def test_only_the_padded_prompt_of_a_batch_is_wrong(dtype, entry):
    mask = np.ones((2, ROWS), np.int64)
    mask[entry, :PADS] = 0
    inputs = {"tokens": mask * np.arange(100, 100 + ROWS), "attention_mask": mask}
    got = diagnose(batch(entry), batch(entry, dtype, sees_padding=True), **inputs)
    assert (got["entry"], got["pattern"]) == (entry, "padded-prompt-only")
    assert got["candidates"].startswith("the padding is attended to")
    got = diagnose(batch(entry), batch(entry, dtype, kv_heads=(0, 1, 0, 1)), **inputs)
    assert (got["entry"], got["pattern"]) == (0, "first-row-too")


@pytest.mark.parametrize(
    ("sizes", "pattern"),
    [
        (np.where(np.arange(ROWS) < 60, 0.01, 0.2), "starts-at-row"),
        (np.where(np.arange(ROWS) < 90, 0, 0.2), "starts-at-row"),
        (np.linspace(0.01, 0.2, ROWS), "grows-with-position"),
        (np.linspace(0.1, 0.5, ROWS) ** 2, "grows-with-position"),
    ],
)
def test_a_step_is_not_growth(sizes, pattern):
    golden, noise = np.random.default_rng(0).standard_normal((2, ROWS, 128), np.float32)
    got = diagnose(golden, (golden + sizes[:, None] * noise).astype(np.float32))
    assert got["pattern"] == pattern
    if pattern == "starts-at-row":
        assert f"steps up at row {sizes.argmax()} " in got["finding"]

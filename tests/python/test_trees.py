"""Nested parameter trees, raw files and token lists, as the command takes them."""

import pickle
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest
import torch
from command import report
from logits import QWEN_PROMPT, assert_contract, make_pair, reference_kl
from safetensors.numpy import load_file

import logitcheck

W = np.arange(6, dtype=np.float32).reshape(2, 3)
TREES = {
    "flax": {"params": {"Dense_0": {"kernel": W, "bias": W[0]}, "none": None, "name": "tiny"}},
    "stacks": {"layers": [{"w": W}, {"w": W + 1}], "pair": (W, [W, W]), 7: {True: W}},
    "numbers": {"step": 3, "grid": [[1, 2], [3, 4]], "ragged": [[1], [2, 3]], "empty": ()},
    "top-list": [W, (W + 1, {"b": W})],
    "cases": [{"w": W}, {"w": W + 1, "deep": {"b": W}}],
    "one-case": [{"w": W}],
}


@pytest.mark.parametrize("name", TREES)
def test_a_tree_has_the_keys_of_its_pickle(name):
    Path("tree.pkl").write_bytes(pickle.dumps(TREES[name]))
    expected = report("tensors", "tree.pkl", "tree.pkl")["tensors"]
    logitcheck.save("tree.safetensors", TREES[name])
    for port in (TREES[name], "tree.safetensors"):
        result = logitcheck.compare_tensors("tree.pkl", port, atol=0, rtol=0)
        assert result, result
        assert len(result.report["tensors"]) == len(expected) > 0


def test_a_wrong_leaf_of_any_framework_is_named():
    port = {"layers": [{"w": jnp.asarray(W)}, {"w": torch.tensor(W) * 2}]}
    result = logitcheck.compare_tensors({"layers.0.w": W, "layers.1.w": W}, port)
    assert not result and "layers.1.w" in repr(result)
    logitcheck.save("port.safetensors", port)
    assert np.array_equal(load_file("port.safetensors")["layers.1.w"], 2 * W)


@pytest.mark.parametrize(
    ("tree", "message"),
    [({"a.b": W, "a": {"b": W}}, "two entries"), ({1.5: W}, "key"), ({"a": [object()]}, "object")],
)
def test_no_leaf_is_lost_silently(tree, message):
    with pytest.raises(logitcheck.Error, match=message):
        logitcheck.compare_tensors(tree, tree)


@pytest.mark.parametrize("dtype", ["float16", "F16", np.float16, np.dtype("f2"), torch.float16])
def test_raw_files(dtype):
    golden, port = make_pair()
    port = port.astype(np.float16)
    port.tofile("port.bin")
    raw = {"dtype": dtype, "shape": (-1, 500)}
    assert_contract(logitcheck.compare(golden, "port.bin", **raw).kl, reference_kl(golden, port))
    assert logitcheck.compare_tensors(port, "port.bin", atol=0, rtol=0, **raw)
    with pytest.warns(UserWarning, match="raw"):
        assert np.array_equal(logitcheck.load("port.bin", **raw)["array"], port)
    with pytest.raises(logitcheck.Error):
        logitcheck.load("port.bin")
    with pytest.raises(logitcheck.Error, match="together"):
        logitcheck.load("port.bin", dtype=dtype)


def test_tokens_come_as_the_flag_takes_them():
    golden, port = make_pair()
    text = ",".join(map(str, QWEN_PROMPT))
    Path("tokens.txt").write_text(text.replace(",", "\n"))
    logitcheck.save("tokens.safetensors", {"input_ids": QWEN_PROMPT, "other": W})
    expected = logitcheck.compare(golden, port, tokens=QWEN_PROMPT).report
    assert expected != logitcheck.compare(golden, port).report
    for tokens in (text, "tokens.txt", "tokens.safetensors", logitcheck.load("tokens.safetensors")):
        assert logitcheck.compare(golden, port, tokens=tokens).report == expected
    with pytest.raises(logitcheck.Error, match="absent"):
        logitcheck.compare(golden, port, tokens="absent.txt")


def test_positions_take_a_dump_s_grids():
    prompt = {"tokens": [151652, 151655, 151655, 151653], "image_grid_thw": [[1, 2, 4]]}
    logitcheck.save("prompt.safetensors", prompt)
    for dump in (prompt, "prompt.safetensors"):
        ids = logitcheck.positions(dump)["position_ids"]
        assert ids.tolist() == [[0, 1, 1, 3], [0, 1, 1, 3], [0, 1, 2, 3]]

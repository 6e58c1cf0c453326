"""Files and lists as other programs write them, and as people paste them."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from command import refusal, report, run
from images import save_arrays, written
from safetensors.numpy import load_file

IDS = [7, 151643, 0, 25]
LOGITS = np.random.default_rng(0).normal(0, 4, (8, 50)).astype(np.float32)
OTHER = np.random.default_rng(1).normal(0, 4, (8, 50)).astype(np.float32)


def write(path, text):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(text if isinstance(text, str) else json.dumps(text))
    return path


def tokens_of(argument):
    return written("positions", "--tokens", argument)["tokens"].tolist()


@pytest.mark.parametrize(
    "text",
    [
        repr(np.array(IDS, np.int32)),
        str(np.array([IDS])),
        str(np.array(IDS, float)),
        str(tuple(IDS)),
        "[np.int64(7), np.int64(151643), np.int64(0), np.int64(25)]",
        "tensor([[     7, 151643,\n   0,     25]], device='cuda:0', dtype=torch.int32)",
        "input_ids = [\n  7,  # <s>\n  151643,\n  0,\n  25,\n]",
        "tokens: 7; 151643; 0; 25",
        "7, 151643, 0, 25, \n",
    ],
)
def test_pasted_token_lists(text):
    assert tokens_of(text) == tokens_of(write("tokens.txt", text)) == IDS


@pytest.mark.parametrize("options", [{}, {"header": "ids"}, {"fmt": "%.1f"}, {"fmt": "%g"}])
def test_tokens_from_savetxt(options):
    np.savetxt("tokens.txt", IDS, **options)
    assert tokens_of("tokens.txt") == IDS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (repr(np.arange(2000)), "printed in part"),
        ("[[1, 2], [3, 4]]", "second list"),
        ("[[1 2]\n [3 4]]", "second list"),
        ("1, 1.5166e+05", "entry 2"),
        ("1, 2.5", "entry 2"),
        ("tensor([1, 2]", "not closed"),
        ("[1, 2] 3", "entry 3"),
    ],
)
def test_lists_that_would_be_misread_are_refused(text, cause):
    assert cause in refusal("positions", "--tokens", write("tokens.txt", text))


def masked_ids(config):
    write("model/config.json", config)
    tokens = np.array([1, 50, 51, 51, 52, 2, 3, 4])
    golden = save_arrays("golden.safetensors", logits=LOGITS, tokens=tokens)
    port = save_arrays("port.safetensors", logits=LOGITS + OTHER * 1e-5)
    return report("compare", golden, port, "--model", "model")["cases"][0]["mask"]["ids"]


def test_a_config_may_hold_the_constants_that_python_writes():
    limits = [0.0, math.inf, {"NaN": -math.inf}, True, None, math.nan]
    assert masked_ids({"limits": limits, "image_token_id": 51}) == [51]


@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_a_constant_is_no_id(value):
    write("model/config.json", {"a": [1, False, "2"], "image_token_id": value})
    golden = save_arrays("golden.safetensors", logits=LOGITS)
    assert "whole number" in refusal("compare", golden, golden, "--model", "model")


def test_a_reply_keeps_its_constants():
    entries = [None, {"1": -0.5, "2": -math.inf, "3": {"logprob": math.nan, "rank": 3}, "4": -2}]
    write("reply.json", {"prompt_logprobs": entries, "prompt_token_ids": [0, 1]})
    assert run("convert", "reply.json", "out.safetensors").returncode == 0
    logprobs = load_file("out.safetensors")["top_logprobs"]
    np.testing.assert_array_equal(logprobs, [[-0.5, -math.inf, math.nan, -2]])


def test_vision_ids_of_a_nested_config():
    inner = {"image_token_index": 51, "vision_start_token_id": 50}
    assert masked_ids({"audio_config": {}, "thinker_config": inner}) == [50, 51]
    assert masked_ids({"a": {"b": inner}, "vision_end_token_id": 52}) == [50, 52, 51]
    assert masked_ids({"thinker_config": inner, "image_token_id": 52}) == [52]


def exported(path, **outputs):
    """As trtexec --exportOutput writes them."""
    objects = [
        {"name": name, "dimensions": "x".join(map(str, x.shape)), "values": x.ravel().tolist()}
        for name, x in outputs.items()
    ]
    return write(path, objects)


def test_trtexec_outputs_have_their_names_and_shapes():
    outputs = {"present": OTHER.reshape(2, 4, 50), "logits": LOGITS[None]}
    port = exported("port.json", **outputs)
    assert report("tensors", save_arrays("golden.safetensors", **outputs), port)["passed"]


def test_trtexec_rows_are_compared_one_by_one():
    golden, port = LOGITS.copy(), LOGITS.copy()
    golden[3], port[3] = LOGITS[3] - 20, OTHER[3] - 20
    files = exported("a.json", logits=golden[None]), exported("b.json", logits=port[None])
    assert not report("compare", *files)["passed"]


@pytest.mark.parametrize("dimensions", ["2x2", "3x", "-1x3", "three"])
def test_trtexec_dimensions_must_fit(dimensions):
    write("port.json", [{"name": "logits", "dimensions": dimensions, "values": [1, 2, 3]}])
    assert dimensions in refusal("inspect", "port.json")


def under_rules(rules, error=0.3):
    """The arguments that compare three tensors, each of which is off by `error`."""
    reference = save_arrays("a.safetensors", **dict.fromkeys("abc", LOGITS))
    port = save_arrays("b.safetensors", **dict.fromkeys("abc", LOGITS + error))
    return "tensors", reference, port, "--rules", write("rules.yaml", f"rules:\n{rules}")


@pytest.mark.parametrize(
    ("rule", "passes"),
    [
        ("{<<: *loose}", True),
        ("{<<: *loose, atol: 0.1}", False),
        ("{atol: 0.1, <<: *loose}", False),
        ("{<<: [*loose, {atol: 0.1}]}", True),
        ("{<<: [{atol: 0.1}, *loose]}", False),
        ("{<<: *merged}", True),
        ("&own {<<: *own, atol: 0.5}", True),
    ],
)
def test_the_merge_key(rule, passes):
    rules = f"  a: &loose {{atol: 0.5}}\n  b: &merged {{<<: *loose, rtol: 0}}\n  c: {rule}\n"
    assert report(*under_rules(rules))["passed"] is passes


def test_only_mappings_are_merged():
    assert "line 2: '<<' takes a mapping" in refusal(*under_rules("  a: {<<: 3}\n"))


def test_pasting_mistakes_are_named():
    assert "line 2: a tab" in refusal(*under_rules("\ta: {atol: 1}\n"))
    assert "fence" in refusal("inspect", write("a.json", '```json\n{"logits": [1]}\n```'))
    assert "comment" in refusal("inspect", write("a.json", '// mine\n{"logits": [1]}'))


def test_a_suite_with_the_merge_key():
    save_arrays("golden.safetensors", logits=LOGITS)
    save_arrays("port.safetensors", logits=LOGITS + OTHER * 0.01)
    base = "&base {name: a, golden: golden.safetensors, port: port.safetensors}"
    suite = write("suite.yaml", f"cases: [{base}, {{<<: *base, name: b, max_kl_div: 1e-9}}]")
    assert [case["passed"] for case in report("run", suite)["cases"]] == [True, False]

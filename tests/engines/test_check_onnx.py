"""`check` against a real export in ONNX Runtime."""

import runpy

import numpy as np
import onnx
import pytest
from command import ROOT
from engines import save_llama

import logitcheck


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llama")
    save_llama(folder)
    export = runpy.run_path(str(ROOT / "examples" / "tiny_onnx.py"))["export"]
    return folder, export(folder, tmp_path_factory.mktemp("onnx") / "model.onnx")


def test_an_export_passes(exported):
    folder, path = exported
    result = logitcheck.check(folder, f"onnx:{path}", strict=True)
    assert result.passed, result
    assert [x["name"] for x in result.report["probes"]] == [
        "short-text",
        "long-text",
        "chat",
        "padded-batch",
    ]
    assert any(text.startswith("token-by-token") for text in result.report["untested"])


def test_special_tokens_are_tested_and_the_rest_of_the_table_is_not(exported, tmp_path):
    folder, path = exported
    model = onnx.load(path)
    (table,) = (x for x in model.graph.initializer if "embed_tokens" in x.name)
    rows = onnx.numpy_helper.to_array(table).copy()
    rows[256:] = 0
    table.CopyFrom(onnx.numpy_helper.from_array(rows, table.name))
    onnx.save(model, tmp_path / "edited.onnx")
    spec = f"onnx:{tmp_path}/edited.onnx"
    report = logitcheck.check(folder, spec, probes="short-text,chat", weights=folder).report
    assert [probe["stage"] for probe in report["probes"]] == [None, "model.embed_tokens"]
    assert any("most tokens' embeddings" in text for text in report["untested"])


def test_equal_mrope_axes_serve_a_graph_with_one(exported):
    tokens = np.arange(20)
    for name, positions in (("plain", tokens), ("mrope", np.stack([tokens] * 3))):
        logitcheck.save("in.safetensors", {"tokens": tokens, "position_ids": positions})
        logitcheck.record("in.safetensors", f"onnx:{exported[1]}", f"{name}.safetensors")
    assert logitcheck.compare("plain.safetensors", "mrope.safetensors", max_kl_div=1e-9)


def test_an_edited_graph_gets_its_cause(exported, tmp_path):
    folder, path = exported
    model = onnx.load(path)
    for tensor in model.graph.initializer:
        value = onnx.numpy_helper.to_array(tensor)
        if value.shape == () and value == np.float32(16**-0.5):
            tensor.CopyFrom(onnx.numpy_helper.from_array(np.float32(0.2), tensor.name))
    onnx.save(model, tmp_path / "edited.onnx")
    result = logitcheck.check(folder, f"onnx:{tmp_path}/edited.onnx", probes="short-text")
    (cause,) = result.report["causes"]
    assert (cause["id"], cause["stage"]) == ("attention-scale", "model.layers.0.self_attn")
    assert cause["value"] == pytest.approx(0.8, rel=0.01)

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
        "padded-batch",
    ]
    assert any(text.startswith("token-by-token") for text in result.report["untested"])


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

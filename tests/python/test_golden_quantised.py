"""Goldens on a port's weights, floors with narrow activations, and files of prompts."""

import copy
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from command import report, run
from engines import TINY, save_llama
from quantisers import damaged, quantise

import logitcheck
from logitcheck._rounding import rounded
from logitcheck.golden import main

TOKENS = list(range(40, 100))


def golden(*flags, path="golden.safetensors", model="model"):
    assert main(["--model-id", model, "-o", path, *map(str, flags)]) == 0
    return logitcheck.load_cases(path)


def port_of(model, weights, theta_factor=1):
    model = copy.deepcopy(model)
    model.load_state_dict(weights, strict=False)
    frequencies = model.model.rotary_emb.inv_freq
    frequencies /= theta_factor ** (torch.arange(len(frequencies)) / len(frequencies))
    with torch.no_grad(), logitcheck.capture(model, modules=True) as dump:
        model(torch.tensor([TOKENS]))
    dump.save("port.safetensors")
    return "port.safetensors"


def test_the_ports_weights_tell_its_cost_from_its_fault(capsys):
    model = save_llama(Path("model"), width=128)
    weights = quantise(model, "W8A16", "int8")
    given = ("--tokens", ",".join(map(str, TOKENS)), "--activations")
    golden(*given, path="plain.safetensors")
    assert golden(*given, "--weights", "int8")[0].metadata["weights"] == "int8"
    assert "warning" not in capsys.readouterr().err

    port, gate = port_of(model, weights), ("--max_kl_div", "1e-4")
    assert "--weights" in report("compare", "plain.safetensors", port, *gate)["advice"]
    assert "--weights" in run("diagnose", "plain.safetensors", port, *gate).stdout
    assert report("diagnose", "golden.safetensors", port)["passed"]
    port = port_of(model, weights, 0.5)
    found = logitcheck.diagnose("golden.safetensors", port, replay="model", weights="int8")
    assert found.causes == ["rope-theta"]

    folder = damaged("int8", lambda x: x["model.layers.0.mlp.up_proj.weight_scale"].mul_(2))
    golden(*given, "--weights", folder)
    assert "fails `logitcheck tensors`" in capsys.readouterr().err


def test_roundings_are_the_makers():
    import gguf
    from modelopt.torch.quantization.qtensor import NVFP4QTensor

    values = torch.randn(8, 64, generator=torch.Generator().manual_seed(0))
    codes, scale, whole = NVFP4QTensor.quantize(values, 16)
    wanted = codes.dequantize(scale=scale, double_scale=whole, block_sizes={-1: 16})
    np.testing.assert_allclose(rounded(values, "nvfp4"), wanted, 1e-5)
    kind = gguf.GGMLQuantizationType.Q8_0
    wanted = gguf.dequantize(gguf.quantize(values.numpy(), kind), kind)
    np.testing.assert_allclose(rounded(values, "int8"), wanted, 1e-3)  # its scales are float16


def test_floors_rise_with_coarser_types():
    save_llama(Path("model"))
    levels = []
    for flags in (
        ["cache", "f16"],
        ["activations", "int8"],
        ["cache", "fp8"],
        ["activations", "nvfp4"],
    ):
        floor = ("--noise-floor", "floor.safetensors", "--noise-floor-dtype", "f32")
        golden("--prompts", "One two three", *floor, f"--noise-floor-{flags[0]}", flags[1])
        found = report("compare", "golden.safetensors", "floor.safetensors")
        levels.append(found["overall"]["kl"]["mean"])
    assert levels[0] > 1e-9 and levels == sorted(levels)


def test_a_file_of_prompts(capsys):
    TINY["save_model"](Path("model"))
    Path("set").mkdir()
    TINY["save_image"](Path("set/a.png"))
    lines = [{"prompt": "What; is this?", "images": ["a.png"], "id": 1}]
    lines += [f"Line \u00e9 {i}" for i in range(12)]
    text = "\r\n".join(json.dumps(line, ensure_ascii=False) for line in lines)
    Path("set/prompts.jsonl").write_text(text + "\r\n\r\n", "utf-8-sig")
    cases = golden("--prompts-file", "set/prompts.jsonl", "--store", "hidden")
    assert [case.metadata["prompt"] for case in cases[1:]] == lines[1:]
    assert ["pixel_values" in case for case in cases] == [True] + [False] * 12
    (alone,) = golden("--prompts", lines[-1], "--store", "hidden", path="one.safetensors")
    np.testing.assert_array_equal(alone["hidden_states"], cases[-1]["hidden_states"])
    assert "and 3 more cases" in capsys.readouterr().out


@pytest.mark.parametrize("line", ["{", "7", '{"prompt": "a", "image_url": "b"}'])
def test_a_bad_line_is_named(line, capsys):
    Path("prompts.jsonl").write_text(f'"fine"\n{line}\n')
    assert main(["--model-id", "m", "-o", "g.safetensors", "--prompts-file", "prompts.jsonl"]) == 2
    assert "prompts.jsonl: line 2" in capsys.readouterr().err


def test_load_weights_gives_the_makers_values_under_the_originals_names():
    values = quantise(save_llama(Path("model"), width=128), "W4A16", Path("port"))
    decoded = logitcheck.load_weights("port", "model")
    assert values
    for name, wanted in values.items():
        np.testing.assert_allclose(decoded[name], wanted.float().numpy(), 3e-7, err_msg=name)

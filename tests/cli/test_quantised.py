"""Checkpoints that nvidia-modelopt, compressed-tensors and llama.cpp write during the test."""

from pathlib import Path

import gguf
import numpy as np
import pytest
import torch
from command import refusal, report
from engines import GGUF, llama, needs_llama_cpp, save_llama
from quantisers import MODELOPT, PRESETS, damaged, quantise
from safetensors import torch as torch_files
from safetensors.numpy import load_file, save_file

LAYER = "model.layers.1.mlp.down_proj."
WEIGHT = f"{LAYER}weight"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """The original's folder, and a function from a scheme to its folder and decoded values."""
    root = tmp_path_factory.mktemp("quantised")
    model, known = save_llama(root / "original", width=256), {}

    def checkpoint(scheme):
        if scheme not in known:
            known[scheme] = quantise(model, scheme, root / scheme)
        return root / scheme, known[scheme]

    return root / "original", checkpoint


def failures(*sides):
    found = report("tensors", *sides)
    assert not found["missing"] and not found["extra"]
    return {
        entry["name"]: entry["mistake"] and entry["mistake"]["id"]
        for entry in found["tensors"]
        if not entry["passed"]
    }


@pytest.mark.parametrize("scheme", [*MODELOPT, *PRESETS])
def test_a_right_checkpoint_passes_and_decodes_as_its_maker_does(made, scheme):
    folder, values = made[1](scheme)
    assert failures(made[0], folder) == {}
    report("convert", folder, "floats.safetensors", "--dequantise")
    decoded = load_file("floats.safetensors")
    for name, wanted in values.items():
        np.testing.assert_allclose(decoded[name], wanted.float().numpy(), 3e-7, err_msg=name)
    listed = report("inspect", folder)
    assert "encoding" in str(listed)


def codes_of(tensors):
    return tensors.get(f"{WEIGHT}_packed", tensors.get(WEIGHT)).view(torch.uint8)


def swap_nibbles(tensors):
    codes = codes_of(tensors)
    codes.copy_(codes << 4 | codes >> 4)


def double_one_scale(tensors):
    scale = tensors[f"{WEIGHT}_scale"]
    first = scale.view(-1)[:1]
    first.copy_(first + 1 if scale.dtype == torch.uint8 else first.float() / 2)


def lose_global_scale(tensors):
    for name in ("scale_2", "global_scale"):
        tensors.pop(f"{WEIGHT}_{name}", None)


def shift_zero(tensors):
    tensors[f"{WEIGHT}_zero_point"].view(-1)[0] ^= 2


@pytest.mark.parametrize(
    ("scheme", "damage"),
    [
        *((scheme, double_one_scale) for scheme in ("modelopt-nvfp4", "modelopt-fp8", *PRESETS)),
        *(
            (scheme, swap_nibbles)
            for scheme in ("modelopt-nvfp4", "modelopt-awq", "MXFP4A16", "W4A16")
        ),
        ("modelopt-nvfp4", lose_global_scale),
        ("NVFP4A16", lose_global_scale),
        ("W4A16_ASYM", shift_zero),
    ],
)
def test_damage_fails_in_that_tensor_alone(made, scheme, damage):
    assert [*failures(made[0], damaged(made[1](scheme)[0], damage))] == [WEIGHT]


def roll_rows(share):
    def change(tensors):
        for name in [
            name for name in tensors if name.startswith(WEIGHT) and tensors[name].ndim == 2
        ]:
            stored = tensors[name].view(torch.uint8)
            stored.copy_(stored.roll(len(stored) // share, 0))

    return change


@pytest.mark.parametrize(
    ("scheme", "damage", "mistake"),
    [
        ("modelopt-nvfp4", roll_rows(2), "halves-swapped"),
        ("FP8_DYNAMIC", roll_rows(4), "row-blocks-reordered"),
        ("modelopt-fp8", lambda tensors: tensors.pop(f"{WEIGHT}_scale"), "scales-missing"),
        ("modelopt-nvfp4", lambda tensors: tensors[f"{WEIGHT}_scale_2"].mul_(4), "scaled"),
        ("modelopt-nvfp4", lambda tensors: codes_of(tensors).zero_(), "never-loaded"),
    ],
)
def test_mistakes_are_named_under_the_noise(made, scheme, damage, mistake):
    assert failures(made[0], damaged(made[1](scheme)[0], damage)) == {WEIGHT: mistake}


def test_two_sides_in_one_scheme_are_compared_as_stored(made):
    folder = made[1]("modelopt-nvfp4")[0]
    other = damaged(folder, lambda tensors: tensors[f"{LAYER}input_scale"].mul_(2))
    assert [*failures(folder, other)] == [f"{LAYER}input_scale"]


def test_given_tolerances_outrank_the_format(made):
    assert not report("tensors", made[0], made[1]("W4A16")[0], "--atol", "1e-3")["passed"]


def test_an_unknown_scheme_is_refused_by_name(made):
    config = {"quantization_config": {"quant_method": "aqlm"}}
    assert "'aqlm'" in refusal("tensors", made[0], damaged(made[1]("W4A16")[0], len, **config))


@pytest.mark.parametrize("is_absorbed", [True, False])
def test_moved_scales_may_sit_in_a_norm_of_one_plus_w_and_in_a_router(is_absorbed):
    random = np.random.default_rng(0)
    weight, router = random.normal(size=(2, 64, 128)).astype(np.float32)
    norm, factors, others = random.uniform(0.5, 2, (3, 128)).astype(np.float32)
    taken = factors if is_absorbed else others
    scales = np.abs(weight * factors).max(1, keepdims=True) / 127
    port = {
        "up.weight": np.rint(weight * factors / scales).astype(np.int8),
        "up.weight_scale": scales,
        "norm.weight": norm / taken - 1,
        "router.weight": router * taken,
    }
    Path("port").mkdir()
    Path("port/recipe.yaml").write_text("SmoothQuantModifier: {}")
    save_file(port, "port/model.safetensors")
    original = {"up.weight": weight, "norm.weight": norm - 1, "router.weight": router}
    save_file(original, "original.safetensors")
    wrong = set(failures("original.safetensors", "port"))
    assert wrong == (set() if is_absorbed else {"norm.weight", "router.weight"})


def words(nibbles, order=range(8)):
    """Packs along the last axis."""
    groups = nibbles.reshape(*nibbles.shape[:-1], -1, 8).astype(np.uint32)[..., [*order]]
    return (groups << 4 * np.arange(8, dtype=np.uint32)).sum(-1, dtype=np.uint32).view(np.int32)


@pytest.mark.parametrize("method", ["gptq", "awq"])
def test_gptq_and_awq_words(method):
    """Built from the layouts' descriptions: their makers' packers need a GPU."""
    weight = np.random.default_rng(0).normal(size=(64, 256)).astype(np.float32)
    groups = weight.reshape(64, 2, 128)
    scales = (np.ptp(groups, axis=2) / 15).astype(np.float16)[..., None]
    zeros = np.rint(-groups.min(2, keepdims=True) / scales)
    codes = np.clip(np.rint(groups / scales) + zeros, 0, 15)
    wanted = ((codes - zeros) * scales).reshape(64, 256)
    codes, zeros, order = codes.reshape(64, 256), zeros[..., 0].T, (0, 2, 4, 6, 1, 3, 5, 7)
    stored = (
        {"qweight": words(codes).T, "qzeros": words(zeros - 1)}
        if method == "gptq"
        else {"qweight": words(codes.T, order), "qzeros": words(zeros, order)}
    )
    stored["scales"] = scales[..., 0].T
    # safetensors writes an array's memory as it lies, and a copy lies in rows.
    save_file({f"a.{name}": part.copy() for name, part in stored.items()}, "port.safetensors")
    save_file({"a.weight": weight}, "original.safetensors")
    report("convert", "port.safetensors", "floats.safetensors", "--dequantise")
    np.testing.assert_array_equal(load_file("floats.safetensors")["a.weight"], wanted)
    assert report("tensors", "original.safetensors", "port.safetensors", "--strict")["passed"]
    # What each method does on top of rounding passes with a warning, and another matrix does not.
    random = np.random.default_rng(1)
    moved = (
        weight + random.normal(0, 0.08, weight.shape)
        if method == "gptq"
        else weight * random.uniform(0.5, 2, 256)
    )
    save_file({"a.weight": moved.astype(np.float32)}, "original.safetensors")
    found = report("tensors", "original.safetensors", "port.safetensors")
    assert found["passed"] and method.upper() in found["warnings"][0]
    save_file({"a.weight": weight[::-1].copy()}, "original.safetensors")
    assert not report("tensors", "original.safetensors", "port.safetensors")["passed"]


def test_gpt_oss_experts():
    from transformers.integrations.mxfp4 import convert_moe_packed_tensors

    random = torch.Generator().manual_seed(0)
    blocks = torch.randint(0, 256, (3, 40, 2, 16), generator=random).byte()
    scales = torch.randint(120, 130, (3, 40, 2), generator=random).byte()
    wanted = convert_moe_packed_tensors(blocks, scales, dtype=torch.float32)
    torch_files.save_file({"up_proj_blocks": blocks, "up_proj_scales": scales}, "port.safetensors")
    torch_files.save_file({"up_proj": wanted.contiguous()}, "original.safetensors")
    assert report("tensors", "original.safetensors", "port.safetensors", "--atol", "0")["passed"]


@needs_llama_cpp
@pytest.mark.parametrize(
    "kind", ["Q8_0", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q4_K_M", "Q5_K_S", "Q6_K"]
)
def test_llama_cpps_blocks(made, kind):
    llama("quantize", GGUF["write_model"](made[0], Path("f32.gguf")), "port.gguf", kind)
    assert failures(made[0], "port.gguf") == {}
    report("convert", "port.gguf", "floats.safetensors", "--dequantise")
    decoded, reader = load_file("floats.safetensors"), gguf.GGUFReader("port.gguf", "r+")
    for tensor in reader.tensors:
        wanted = gguf.dequantize(tensor.data, tensor.tensor_type)
        np.testing.assert_array_equal(decoded[tensor.name], wanted)
    down = next(each for each in reader.tensors if each.name == "blk.1.ffn_down.weight")
    down.data[5] = down.data[6]
    reader.data.flush()
    assert [*failures(made[0], "port.gguf")] == [WEIGHT]

"""What `tensors`, `preprocess` and `positions` did not look at cannot pass in silence."""

import json
from pathlib import Path

import numpy as np
import pytest
from command import refusal, report, run
from images import picture, save_arrays, write_image, written
from safetensors.numpy import save_file

VALUES = np.linspace(1, 9, 12, dtype=np.float32).reshape(3, 4)


def warning_of(*arguments):
    document = report(*arguments)
    assert document["passed"]
    assert run(*arguments, "--strict").returncode == 2
    return " ".join(document["warnings"])


def test_subfolders_beside_an_index_are_named():
    for side in "ab":
        for part in "assets", "text", "vision":
            Path(side, part).mkdir(parents=True)
            save_arrays(f"{side}/{part}/model.safetensors", w=VALUES)
        index = {"weight_map": {"w": "text/model.safetensors"}}
        Path(side, "model.index.json").write_text(json.dumps(index))
    assert "such as assets, vision" in warning_of("tensors", "a", "b")


def test_no_valid_rows():
    Path("rules.yaml").write_text("rules: {w: {valid_rows: 0}}")
    sides = save_arrays("a.safetensors", w=VALUES), save_arrays("b.safetensors", w=VALUES * 0)
    assert "'w' has no valid rows" in warning_of("tensors", *sides, "--rules", "rules.yaml")


@pytest.fixture
def pixels():
    return written("preprocess", write_image("image.png", picture(256, 320)))["pixel_values"]


def checking(*cases, paths=()):
    metadata = {f"case{i}/image_path": path for i, path in enumerate(paths)}
    arrays = {f"case{i}/pixel_values": np.ascontiguousarray(x) for i, x in enumerate(cases)}
    save_file(arrays, "port.safetensors", metadata | {"logitcheck_cases": str(len(cases))})
    return "preprocess", "image.png", "--check", "port.safetensors"


@pytest.mark.parametrize("order", [1, -1])
def test_a_case_with_other_pixels(pixels, order):
    bgr = pixels.reshape(-1, 3, 512)[:, ::-1].reshape(pixels.shape)
    cases = (pixels, bgr)[::order]
    assert "may be wrong" in refusal(*checking(*cases))
    assert not report(*checking(*cases, paths=("a.png", "a.png")))["passed"]
    assert "not checked" in warning_of(*checking(*cases, paths=("a.png", "b.png")))
    assert "not checked" in warning_of(*checking(*(pixels, pixels[:256])[::order]))
    assert report(*checking(pixels, pixels), "--strict")["passed"]


def as_bfloat16(values):
    bits = values.view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).view(np.float32)


def as_float16(values):
    return values.astype(np.float16).astype(np.float32)


@pytest.mark.parametrize(("name", "narrow"), [("bfloat16", as_bfloat16), ("float16", as_float16)])
def test_16_bit_pixels_saved_as_float32(pixels, name, narrow):
    done = run(*checking(narrow(pixels)))
    assert done.returncode == 0
    assert f"once rounded to {name}" in done.stdout
    pixels[5, 7] += 2 / 255
    assert not report(*checking(narrow(pixels)))["passed"]


def test_pixels_that_any_type_holds_are_not_called_rounded():
    image = write_image("image.png", np.full((256, 320, 3), 255, np.uint8))
    done = run(*checking(written("preprocess", image)["pixel_values"]))
    assert done.returncode == 0
    assert "rounded" not in done.stdout


def counted_as_text(start, image, end):
    tokens = np.array([7, start, *[image] * 256, end, 8])
    dump = save_arrays("port.safetensors", tokens=tokens, position_ids=np.arange(len(tokens)))
    return "positions", "--check", dump


def test_positions_with_the_vision_ids_of_another_preset():
    assert "--model" in refusal(*counted_as_text(248053, 248056, 248054))
    assert "--model" in refusal(*counted_as_text(151652, 151655, 151653), "--model", "gemma3")
    gemma3 = counted_as_text(255999, 262144, 256000)
    assert "gemma3" in warning_of(*gemma3)
    assert report(*gemma3, "--model", "gemma3", "--strict")["passed"]

"""Nothing is claimed of a model that is neither stated nor shown by its dump."""

import base64
import io
import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from command import report, run
from images import save_arrays, write_image
from PIL import Image

START, END, IMAGE, VIDEO = 151652, 151653, 151655, 151656
CLIP = ((0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711))
CELLS = np.random.default_rng(0).integers(0, 256, (50, 50, 3), np.uint8)
SOURCE = CELLS.repeat(3, 0).repeat(3, 1)


def resized(resample=Image.LANCZOS):
    return np.asarray(Image.fromarray(SOURCE).resize((64, 64), resample))


def tiles(levels, mean=0.5, std=0.5):
    """As SmolVLM's processor gives them: [1, tiles, 3, height, width]."""
    values = (np.stack([levels, levels[::-1]]) / 255 - np.array(mean)) / np.array(std)
    return {"pixel_values": np.ascontiguousarray(values.transpose(0, 3, 1, 2)[None], np.float32)}


def prompt(tokens, position_ids=None, **others):
    logits = np.random.default_rng(0).standard_normal((len(tokens), 32), np.float32)
    if position_ids is not None:
        others["position_ids"] = np.array(position_ids)
    return {"tokens": np.array(tokens), "logits": logits, **others}


def files(golden, port):
    return save_arrays("golden.safetensors", **golden), save_arrays("port.safetensors", **port)


def diagnose(golden, port, *options):
    return report("diagnose", *files(golden, port), *options)


def causes(found):
    return [cause["id"] for cause in found["causes"]]


def folder(model_type):
    Path("model").mkdir()
    Path("model/config.json").write_text(json.dumps({"model_type": model_type}))
    return "model"


def test_a_text_model_has_no_rules_for_positions():
    golden = prompt([5, 6, 7, 8], [2, 3, 4, 5])
    found = diagnose(golden, golden)
    assert found["passed"] and not found["warnings"]
    assert causes(diagnose(golden, prompt([5, 6, 7, 8], [0, 1, 2, 3]))) == ["positions-offset"]


def test_a_stated_model_has():
    golden = prompt([5, 6, 7, 8], [2, 3, 4, 5])
    assert "rules of qwen3-vl" in diagnose(golden, golden, "--model", "qwen3-vl")["warnings"][0]


def test_no_model_stands_in_for_an_unsupported_one():
    golden, port = prompt([5, 6, 7, 8]), prompt([5, 6, 7, 8], [2, 3, 4, 5])
    found = diagnose(golden, port, "--model", folder("opt"))
    assert found["passed"] and "positions" in found["untested"]
    assert "nothing is assumed" in found["warnings"][0]


def test_a_family_claims_only_what_its_presets_share():
    # Between two groups of frames, time advances by 2 in Qwen2.5-VL and by 1 in Qwen2-VL.
    ids = [[0, 1, 3, 2, 3], [0, 1, 1, 2, 3], [0, 1, 1, 2, 3]]
    video = prompt([START, VIDEO, VIDEO, END, 5], ids, video_grid_thw=np.array([[2, 2, 2]]))
    assert not diagnose(video, video)["warnings"]
    assert not diagnose(video, video, "--model", "qwen2.5-vl")["warnings"]
    assert diagnose(video, video, "--model", "qwen2-vl")["warnings"]
    image = prompt([START, IMAGE, IMAGE, END, 5], ids, image_grid_thw=np.array([[1, 2, 4]]))
    assert "rules of Qwen at" in diagnose(image, image)["warnings"][0]


@pytest.mark.parametrize(
    ("port", "cause"),
    [
        (tiles(resized()[..., ::-1]), "bgr"),
        (tiles(resized(), *CLIP), "clip-mean-std"),
        (tiles(resized(Image.BILINEAR)), "bilinear-resize"),
    ],
)
def test_tiles_get_the_causes_that_need_no_model(port, cause):
    found = diagnose(tiles(resized()), port)
    assert causes(found) == [cause]
    assert "gemma" not in json.dumps(found).lower()


def test_no_mean_is_stated_where_the_goldens_is_not_known():
    found = diagnose(tiles(resized(), 0.43, 0.31), tiles(resized(), 0.43, 0.62))
    assert causes(found) == ["mean-std"]
    assert "times 0.500, 0.500, 0.500" in found["causes"][0]["evidence"]


def test_the_image_cannot_stand_in_for_an_unknown_models_pixels():
    port = prompt([5, 6]) | {"pixel_values": tiles(resized(), *CLIP)["pixel_values"][:, 0]}
    found = diagnose(prompt([5, 6]), port, "--image", write_image("source.png", SOURCE))
    assert found["passed"] and "pixels" in found["untested"]
    assert "--image was not used" in found["warnings"][0]


@pytest.mark.parametrize("is_stated", [False, True])
def test_the_page_draws_tiles(is_stated):
    dump = prompt([5, 6]) | tiles(resized())
    options = ["--model", folder("smolvlm")] if is_stated else []
    assert run("compare", *files(dump, dump), *options, "--html", "page.html").returncode == 0
    image = ElementTree.parse("page.html").find(".//section[@id='pixels']//figure//img")
    data = base64.b64decode(image.get("src").removeprefix("data:image/png;base64,"))
    assert np.array_equal(np.asarray(Image.open(io.BytesIO(data))), resized())

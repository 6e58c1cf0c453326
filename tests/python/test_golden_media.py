"""`logitcheck golden` with several pictures, a video, and given tokens and pixels."""

import runpy
from pathlib import Path

import av
import numpy as np
import pytest
import torch
import transformers
from images import picture, write_image

import logitcheck
from logitcheck.golden import main

TINY = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "tiny_qwen3_vl.py"))
OUT = "golden.safetensors"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return TINY["save_model"](tmp_path_factory.mktemp("model"))


@pytest.fixture
def golden(model):
    def make(*flags, out=OUT):
        assert main([f"--model-id={model}", "-o", out, *flags]) == 0
        return logitcheck.load(out)

    return make


def write_video(path, frames, fps):
    with av.open(path, "w") as file:
        stream = file.add_stream("png", rate=fps)
        stream.height, stream.width, stream.pix_fmt = *frames[0].shape[:2], "rgb24"
        for frame in frames:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        file.mux(stream.encode())
    return path


def test_several_images_in_one_prompt(golden, model):
    paths = [write_image(f"{i}.png", picture(64, 96 + 32 * i, i)) for i in range(2)]
    dump = golden("--image-paths=0.png,1.png")
    ours = logitcheck.preprocess(paths, model=model, tokens=dump["tokens"])
    for name in ("pixel_values", "image_grid_thw", "position_ids"):
        np.testing.assert_array_equal(dump[name], ours[name])
    golden("--image-paths=1.png,0.png", out="port.safetensors")
    assert not logitcheck.diagnose(OUT, "port.safetensors")


def test_a_comma_in_a_files_name_stays(golden):
    path = write_image("a,b.png", picture(64, 64))
    assert len(golden(f"--image-paths={path}")["image_grid_thw"]) == 1


def test_maxtexts_placeholder_stands_for_the_models(golden):
    flags = [f"--image-paths={write_image('a.png', picture(64, 64))}"]
    own = golden(*flags, "--prompts=See <|vision_start|><|image_pad|><|vision_end|> here")
    np.testing.assert_array_equal(
        golden(*flags, "--prompts=See <image> here")["tokens"], own["tokens"]
    )


def test_orientation_and_transparency_get_a_warning(golden, model, capsys):
    path = write_image("a.png", picture(64, 128, channels=4), orientation=6)
    for exif in (False, True):
        dump = golden(f"--image-paths={path}", f"--exif={exif}")
        ours = logitcheck.preprocess([path], model=model, exif=exif)
        np.testing.assert_array_equal(dump["pixel_values"], ours["pixel_values"])
        warnings = capsys.readouterr().err
        assert "EXIF orientation 6" in warnings and "transparency" in warnings


def test_given_tokens_and_pixels_give_the_same_logits(golden):
    first = golden(
        f"--image-paths={write_image('a.png', picture(64, 96))}", out="first.safetensors"
    )
    again = golden("--tokens=first.safetensors", "--pixels=first.safetensors")
    for name in ("logits", "position_ids"):
        np.testing.assert_array_equal(again[name], first[name])
    assert "image_sha256" not in again.metadata
    assert golden("--tokens=5, 6,7")["tokens"].tolist() == [5, 6, 7]


def test_chosen_modules_in_the_checkpoints_dtype(golden, model):
    dump = golden("--tokens=5,6", r"--modules=.*layers\.1\.mlp", "--hf-load-dtype=auto")
    assert dump.metadata["order"] == "model.language_model.layers.1.mlp"
    stored = transformers.AutoConfig.from_pretrained(model).dtype
    assert getattr(torch, dump.metadata["dtype"]) == stored


def test_the_default_prompts_pass_a_sliding_window(model):
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "vocab_size": 320}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 1}
    config = transformers.MistralConfig(**sizes, **heads, sliding_window=4000)
    transformers.MistralForCausalLM(config).save_pretrained("windowed")
    assert main([f"--model-id={model}", "--hf-model-path=windowed", "-o", OUT]) == 0
    assert len(logitcheck.load_cases(OUT)[-1]["tokens"]) > 4000


def test_a_video_goes_from_its_file_to_a_diagnosis(golden, model):
    frames = [picture(64, 96, seed) for seed in range(24)]
    prompt = "--prompts=<|vision_start|><|video_pad|><|vision_end|>What happens?"
    dump = golden(f"--video-paths={write_video('a.mov', frames, 8)}", prompt, "--activations")
    ours = logitcheck.preprocess(frames, model=model, video=True, fps=8, tokens=dump["tokens"])
    for name in ("pixel_values_videos", "video_grid_thw", "position_ids"):
        np.testing.assert_array_equal(dump[name], ours[name])
    golden(
        "--video-paths=a.mov",
        prompt,
        "--activations",
        "--hf-load-dtype=bf16",
        out="port.safetensors",
    )
    assert logitcheck.diagnose(OUT, "port.safetensors", replay=model)
    swapped = [frame[..., ::-1].copy() for frame in frames]
    golden(f"--video-paths={write_video('b.mov', swapped, 8)}", prompt, out="port.safetensors")
    assert logitcheck.diagnose(OUT, "port.safetensors").causes == ["bgr"]


def test_a_file_that_is_no_video_is_named(model, capsys):
    Path("a.mp4").write_text("no video")
    assert main([f"--model-id={model}", "-o", OUT, "--video-paths=a.mp4"]) == 2
    assert "a.mp4 cannot be read as a video" in capsys.readouterr().err

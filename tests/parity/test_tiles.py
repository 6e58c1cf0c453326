"""The families with tiles or a crop equal transformers' in every bit, and WebP is Pillow's."""

from pathlib import Path

import numpy as np
import pytest
import transformers
from command import refusal, report, run
from images import assert_same_bits, listed, picture, save_arrays, write_image, written
from PIL import Image, ImageOps
from transformers.models.auto.image_processing_auto import IMAGE_PROCESSOR_MAPPING_NAMES

PIL_BACKEND = "pil13" if int(Image.__version__.partition(".")[0]) >= 13 else "pil"
BACKENDS = ("torchvision", PIL_BACKEND)
IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}


def longest(edge, tile):
    return {"size": {"longest_edge": edge}, "max_image_size": {"longest_edge": tile}}


def square(name, side):
    return {name: {"height": side, "width": side}}


# The class prefixes of the processor and of the config, and the processor's settings.
PRESETS = {
    "smolvlm": ("SmolVLM", "SmolVLM", longest(2048, 512)),
    "idefics3": ("Idefics3", "Idefics3", {}),
    "internvl3": ("GotOcr2", "InternVL", square("size", 448) | IMAGENET),
    "llava-1.5": ("CLIP", "Llava", {"size": {"shortest_edge": 336}} | square("crop_size", 336)),
}
# Small tiles keep a hundred sizes quick.
SMALL = [
    ("idefics3", longest(200, 48)),
    ("smolvlm", longest(91, 32) | {"do_image_splitting": False}),
    ("internvl3", {"size": {"height": 40, "width": 48}, "max_patches": 9}),
    ("llava-1.5", {"size": {"shortest_edge": 57}, "crop_size": {"height": 40, "width": 51}}),
]


def processor_of(preset, backend="torchvision", **changes):
    prefix, _, settings = PRESETS[preset]
    name = f"{prefix}ImageProcessor{'' if backend == 'torchvision' else 'Pil'}"
    tiles = {"crop_to_patches": True} if preset == "internvl3" else {}
    return getattr(transformers, name)(**settings | tiles | changes)


def folder_of(preset, processor):
    getattr(transformers, f"{PRESETS[preset][1]}Config")().save_pretrained("model")
    processor.save_pretrained("model")
    return "--model=model"


def assert_parity(processor, paths, *flags):
    got = written("preprocess", *paths, *flags)
    want = processor([Image.open(path).convert("RGB") for path in paths], return_tensors="np")
    for name, array in want.items():
        assert_same_bits(got[name], array, name)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("preset", PRESETS)
def test_presets(preset, backend):
    paths = [write_image(f"{h}.png", picture(h, w, h)) for h, w in ((150, 701), (613, 240))]
    flags = f"--model={preset}", f"--backend={backend}"
    assert_parity(processor_of(preset, backend), paths, *flags)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(("preset", "settings"), SMALL, ids=[name for name, _ in SMALL])
def test_a_hundred_sizes_with_a_folders_settings(preset, settings, backend):
    sizes = np.exp(np.random.default_rng(7).uniform(np.log(5), np.log(400), (96, 2))).astype(int)
    sizes = [*sizes.tolist(), (48, 48), (80, 96), (200, 200), (96, 192)]
    paths = [write_image(f"{i}.png", picture(*size, i)) for i, size in enumerate(sizes)]
    processor = processor_of(preset, backend, **settings)
    assert_parity(processor, paths, folder_of(preset, processor), f"--backend={backend}")


@pytest.mark.parametrize(
    ("preset", "key", "value"),
    [
        ("idefics3", "do_pad", False),
        ("llava-1.5", "do_center_crop", False),
        ("llava-1.5", "crop_size", 400),
        ("internvl3", "resample", 1),
    ],
)
def test_a_setting_that_cannot_be_honoured_is_named(preset, key, value):
    model = folder_of(preset, processor_of(preset, **{key: value}))
    assert key in refusal("preprocess", write_image("a.png", picture(40, 40)), model, "-o=out.npy")


def test_placeholders_are_counted_by_the_tile():
    path = write_image("wide.png", picture(100, 200))
    got = written("preprocess", path, "--model=internvl3", "--tokens=5,151667,6")
    assert got["tokens"].ravel().tolist() == [5, 151665, *[151667] * 3 * 256, 151666, 6]
    expanded = [token for tile in range(9) for token in (49189, *[49190] * 64)]
    flags = "--model=smolvlm", f"--tokens={listed(expanded)}"
    assert written("preprocess", path, *flags)["tokens"].ravel().tolist() == expanded
    assert "tokenizer" in refusal(
        "preprocess", path, "--model=idefics3", "--tokens=1,128257", "-o=out.safetensors"
    )


def test_tiles_are_marked_as_smolvlms_processor_marks_them():
    name = "HuggingFaceTB/SmolVLM-256M-Instruct"
    processor = transformers.AutoProcessor.from_pretrained(name)
    processor.save_pretrained("model")
    transformers.AutoConfig.from_pretrained(name).save_pretrained("model")
    paths = [write_image(f"{h}.png", picture(h, w)) for h, w in ((100, 390), (300, 200))]
    text = "User:<image>and<image>Which?"
    want = processor(text=text, images=[Image.open(path) for path in paths])["input_ids"][0]
    tokens = f"--tokens={listed(processor.tokenizer(text)['input_ids'])}"
    for model in ("smolvlm", "model"):
        got = written("preprocess", *paths, f"--model={model}", tokens)
        assert got["tokens"].ravel().tolist() == want


@pytest.mark.parametrize(
    "model_type",
    [
        "qwen3_omni_moe",
        "qwen2_5_omni",
        "qwen4_exp",
        "cosmos3_omni",
        "shieldgemma2",
        "t5gemma2",
        "diffusion_gemma",
        "paligemma",
        "gemma3n",
    ],
)
def test_the_folders_of_other_qwen_and_gemma_models(model_type):
    transformers.AutoConfig.for_model(model_type).save_pretrained("model")
    classes = IMAGE_PROCESSOR_MAPPING_NAMES[model_type.replace("diffusion_gemma", "gemma4")]
    processor = getattr(transformers, classes["torchvision"])()
    processor.save_pretrained("model")
    path = write_image("a.png", picture(90, 131))
    got = written("preprocess", path, "--model=model")
    assert_same_bits(got["pixel_values"], processor(Image.open(path))["pixel_values"])


def test_the_backend_without_lanczos_says_so():
    done = run(
        "preprocess",
        write_image("a.png", picture(20, 80)),
        "--model=idefics3",
        "-o=a.safetensors",
        "--backend=torchvision",
    )
    assert done.returncode == 0 and "Lanczos" in done.stdout
    check = "preprocess", "a.png", "--model=idefics3", "--check=a.safetensors"
    assert "Lanczos" in report(*check)["warnings"][0]
    assert run(*check[:3], "-o=a.safetensors").returncode == 0
    assert not any("Lanczos" in warning for warning in report(*check)["warnings"])


@pytest.mark.parametrize(("preset", "placeholder"), [("internvl3", 151667), ("llava-1.5", 32000)])
def test_the_check_counts_placeholders_by_the_tile(preset, placeholder):
    flags = write_image("wide.png", picture(100, 200)), f"--model={preset}"
    dump = written("preprocess", *flags, f"--tokens=5,{placeholder},6")
    tokens = dump["tokens"].ravel()
    for kept, passes in ((tokens, True), (np.delete(tokens, 3), False)):
        port = save_arrays("port.safetensors", pixel_values=dump["pixel_values"], tokens=kept)
        assert report("preprocess", *flags, "--check", port)["passed"] is passes


WEBP = {
    "lossy": (3, {"quality": 70}),
    "lossless": (3, {"lossless": True}),
    "lossy with alpha": (4, {}),
    "lossless with alpha": (4, {"lossless": True, "exact": True}),
    "animated": (3, {"save_all": True, "append_images": [Image.new("RGB", (131, 90))]}),
}


@pytest.mark.parametrize("kind", WEBP)
def test_webp(kind):
    channels, options = WEBP[kind]
    path = write_image("a.webp", picture(90, 131, channels=channels), **options)
    assert_parity(processor_of("llava-1.5"), [path], "--model=llava-1.5")


def test_a_webps_orientation():
    path = write_image("a.webp", picture(90, 131), orientation=6)
    want = processor_of("llava-1.5")(ImageOps.exif_transpose(Image.open(path)), return_tensors="np")
    got = written("preprocess", path, "--model=llava-1.5", "--exif")
    assert_same_bits(got["pixel_values"], want["pixel_values"])


@pytest.mark.parametrize("kept", [14, 40, -9])
def test_a_webp_that_is_cut_short_is_refused(kept):
    path = Path(write_image("a.webp", picture(90, 131)))
    path.write_bytes(path.read_bytes()[:kept])
    message = refusal("preprocess", path, "-o=out.safetensors")
    assert "a.webp" in message and "damaged or cut short" in message

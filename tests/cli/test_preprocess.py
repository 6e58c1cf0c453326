"""Flags, layouts, warnings, --check, --preview and refusals. tests/parity checks the numbers."""

import json
import struct
from pathlib import Path

import numpy as np
import pytest
from command import refusal, report, run
from images import (
    GREY,
    PALETTE,
    RGB,
    RGBA,
    assert_same_bits,
    listed,
    picture,
    png_file,
    save_arrays,
    write_image,
    write_jpeg,
    write_png,
    written,
)
from PIL import Image

START, END, IMAGE, VIDEO = 151652, 151653, 151655, 151656
PROMPT = listed([5, START, IMAGE, END, 6])
LAYOUTS = ("patches", "maxtext", "cthw")

# Qwen3-VL leaves this size alone: a grid of 16 by 20 patches, and 80 tokens.
PIXELS = picture(256, 320)


@pytest.fixture
def image():
    return write_image("image.png", PIXELS)


@pytest.fixture
def frames():
    return [write_image(f"{index}.png", picture(160, 224, index)) for index in range(6)]


def normalised(pixels):
    return (pixels.astype(np.float32) - 127.5) / 127.5


def warnings_of(*arguments):
    return " ".join(report("preprocess", *arguments, "-o", "out.npy")["warnings"]).lower()


def check(*arguments, **golden):
    return report("preprocess", *arguments, "--check", save_arrays("golden.safetensors", **golden))


def assert_fails(document):
    assert not document["passed"]
    assert document["check"]["failures"]


def drawn(*arguments):
    done = run("preprocess", *arguments, "--preview", "preview.png")
    assert done.returncode == 0, done.stderr
    with Image.open("preview.png") as preview:
        return np.asarray(preview)


def model_folder(settings, model_type="qwen3_vl"):
    Path("model").mkdir(exist_ok=True)
    Path("model/config.json").write_text(json.dumps({"model_type": model_type}))
    Path("model/preprocessor_config.json").write_text(json.dumps(settings))
    return "model"


def test_layouts(image):
    patches, maxtext, cthw = (written("preprocess", image, "--layout", name) for name in LAYOUTS)
    planes = np.stack([normalised(PIXELS).transpose(2, 0, 1)] * 2, axis=1)
    blocks = planes.reshape(3, 2, 8, 2, 16, 10, 2, 16).transpose(2, 5, 3, 6, 0, 1, 4, 7)
    assert_same_bits(cthw["pixel_values"], planes)
    assert_same_bits(patches["pixel_values"], blocks.reshape(320, 1536))
    assert_same_bits(maxtext["pixel_values"], blocks.reshape(planes.shape))
    assert cthw["image_grid_thw"].tolist() == patches["image_grid_thw"].tolist() == [[1, 16, 20]]


def test_npy_holds_the_pixels_and_json_lists_every_array(image):
    arrays = written("preprocess", image, "--tokens", PROMPT)
    document = report("preprocess", image, "--tokens", PROMPT, "-o", "out.npy")
    assert_same_bits(np.load("out.npy"), arrays["pixel_values"])
    shapes = {array["name"]: tuple(array["shape"]) for array in document["arrays"]}
    assert shapes == {name: array.shape for name, array in arrays.items()}
    assert document["warnings"] == []


def test_threads_do_not_change_the_bits():
    path = write_jpeg("image.jpg", 701, 555, 0)
    one, *others = (written("preprocess", path, "--threads", count) for count in (1, 2, 7))
    for other in others:
        assert_same_bits(other["pixel_values"], one["pixel_values"])


@pytest.mark.parametrize("flags", [(), ("--video", "--keep-all-frames")])
def test_pictures_side_by_side_keep_their_bits_and_the_order_of_warnings(flags):
    paths = [write_image(f"{i}.jpg", picture(160, 224, i), orientation=3) for i in range(7)]
    one, three = (written("preprocess", *paths, *flags, "--threads", count) for count in (1, 3))
    for name, array in one.items():
        assert_same_bits(three[name], array)
    warnings = report("preprocess", *paths, *flags, "--threads=3", "-o", "out.npy")["warnings"]
    assert [warning.split()[0] for warning in warnings] == [str(path) for path in paths]


def test_the_first_of_several_damaged_pictures_is_named():
    paths = [write_jpeg(f"{i}.jpg", side, side, i) for i, side in enumerate((64, 1500, 64, 64))]
    for path in map(Path, paths[1:]):
        path.write_bytes(path.read_bytes()[:-100] + b"\xff\xd9")
    assert "1.jpg" in refusal("preprocess", *paths, "--threads=4", "-o", "out.npy")


def test_format_is_recognised_by_content(image):
    want = written("preprocess", image)["pixel_values"]
    assert_same_bits(written("preprocess", Path(image).rename("x.jpg"))["pixel_values"], want)


def test_pixel_bounds(image):
    smaller = written("preprocess", image, "--min-pixels", 1024, "--max-pixels", 128 * 160)
    larger = written("preprocess", image, "--min_pixels", 512 * 640)
    assert smaller["image_grid_thw"].tolist() == [[1, 8, 10]]
    assert larger["image_grid_thw"].tolist() == [[1, 32, 40]]


def test_placeholder_expands_once(image):
    arrays = written("preprocess", image, "--tokens", PROMPT)
    assert arrays["tokens"].tolist() == [5, START, *[IMAGE] * 80, END, 6]
    assert arrays["position_ids"][:, -3:].tolist() == [[2, 12, 13], [9, 12, 13], [11, 12, 13]]
    assert arrays["rope_delta"].tolist() == [-70]
    again = written("preprocess", image, "--tokens", listed(arrays["tokens"]))
    for name, array in arrays.items():
        assert_same_bits(again[name], array, name)


def test_placeholders_must_agree_with_the_images(image):
    flags = (image, "-o", "out.safetensors", "--tokens")
    message = refusal("preprocess", *flags, listed([START, *[IMAGE] * 77, END]))
    assert "77" in message and "80" in message
    refusal("preprocess", *flags, "1,2,3")
    refusal("preprocess", *flags, f"{PROMPT},{PROMPT}")
    refusal("preprocess", image, *flags, PROMPT)
    assert not Path("out.safetensors").exists()


def test_video_sampling(frames):
    sampled = written("preprocess", *frames, "--video")
    kept = written("preprocess", *frames, "--video", "--keep-all-frames", "--fps", 4)
    assert sampled["frame_indices"].tolist() == [0, 2, 3, 5]
    assert sampled["video_grid_thw"].tolist() == [[2, 10, 14]]
    assert kept["video_grid_thw"].tolist() == [[3, 10, 14]]
    assert kept["timestamps"].tolist() == [0.125, 0.625, 1.125]


def test_video_refusals(frames, image):
    video = ("preprocess", "--video", "-o", "out.npy")
    refusal(*video, frames[0])
    refusal(*video, frames[0], image)
    refusal(*video, *frames, "--backend", "pil")
    refusal(*video, *frames, "--model", "gemma3")
    refusal(*video, *frames, "--fps", -1)
    assert "timestamp" in refusal(*video, *frames, "--tokens", listed([START, VIDEO, END]))


def test_orientation_warns_and_exif_applies_it():
    path = write_image("turned.png", PIXELS, orientation=6)
    assert "orientation" in warnings_of(path)
    assert np.array_equal(drawn(path), PIXELS)
    assert np.array_equal(drawn(path, "--exif"), np.rot90(PIXELS, -1))
    assert warnings_of(write_image("upright.jpg", PIXELS, orientation=1)) == ""


def test_only_real_transparency_warns():
    pixels = np.dstack([PIXELS, np.full(PIXELS.shape[:2], 255, np.uint8)])
    assert warnings_of(write_image("opaque.png", pixels)) == ""
    pixels[-1, -1, 3] = 254
    assert "transparen" in warnings_of(write_image("a.png", pixels))
    assert "transparen" in warnings_of(write_png("b.png", 9, 9, 0, RGBA, 16, interlaced=True))
    for colour in GREY, RGB, PALETTE:
        assert "transparen" in warnings_of(write_png("c.png", 9, 9, 0, colour, 8, transparent=True))


def test_16_bit_grey_warns():
    assert "16-bit" in warnings_of(write_png("deep.png", 9, 9, 0, GREY, 16))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("backend", ["torchvision", "pil"])
def test_check_names_the_backend(backend, layout):
    path = write_jpeg("image.jpg", 300, 411, 0)
    golden = written("preprocess", path, "--backend", backend, "--layout", layout)
    document = check(path, **golden)
    assert document["passed"]
    assert (document["check"]["backend"], document["check"]["differing_values"]) == (backend, 0)
    assert_fails(check(path, "--backend", "pil" if backend != "pil" else "torchvision", **golden))


def test_check_says_bit_exact(image):
    written("preprocess", image)
    done = run("preprocess", image, "--check", "written.safetensors")
    assert "bit-exact with the torchvision backend" in done.stdout


@pytest.mark.parametrize("layout", LAYOUTS)
def test_check_finds_the_pixel(image, layout):
    other = PIXELS.copy()
    other[201, 77, 2] ^= 16
    golden = written("preprocess", write_image("other.png", other), "--layout", layout)
    document = check(image, **golden)
    assert_fails(document)
    found = document["check"]
    assert (found["backend"], found["differing_values"]) == (None, 2)
    assert found["max_levels"] == pytest.approx(16, abs=1e-3)
    assert found["worst"] == {"image": 0, "frame": 0, "y": 201, "x": 77, "channel": 2}


@pytest.mark.parametrize("model", ["qwen3-vl", "qwen2.5-vl", "gemma3", "gemma4"])
@pytest.mark.parametrize("fault", ["one bit", "nan", "inf"])
def test_check_sees_the_last_value_of_the_last_image(image, model, fault):
    arguments = (image, write_image("second.png", picture(100, 170)), "--model", model)
    golden = written("preprocess", *arguments)
    assert check(*arguments, **golden)["passed"]
    last = golden["pixel_values"].reshape(-1)[-1:]
    last[:] = np.nextafter(last, np.float32(9)) if fault == "one bit" else float(fault)
    assert_fails(check(*arguments, **golden))


def test_check_fails_on_missing_extra_or_swapped_images(image):
    other = write_image("other.png", picture(256, 320, 1))
    one, two = written("preprocess", image), written("preprocess", image, other)
    assert_fails(check(image, **two))
    assert_fails(check(image, other, **one))
    assert_fails(check(other, image, **two))
    assert_fails(check(image, pixel_values=two["pixel_values"]))


def test_check_fails_on_a_mix_of_backends(image):
    halves = [written("preprocess", image, "--backend", name) for name in ("torchvision", "pil")]
    mixed = np.concatenate([half["pixel_values"] for half in halves])
    assert_fails(check(image, image, pixel_values=mixed))


@pytest.mark.parametrize("name", ["image_grid_thw", "position_ids", "rope_delta"])
def test_check_fails_on_exact_pixels_with_another_array_wrong(image, name):
    golden = written("preprocess", image, "--tokens", PROMPT)
    assert check(image, **golden)["passed"]
    golden[name].reshape(-1)[-1] += 2
    assert_fails(check(image, **golden))
    assert_fails(check(image, "--tokens", PROMPT, **golden))


@pytest.mark.parametrize("name", ["image_position_ids", "num_soft_tokens_per_image"])
def test_check_covers_the_companions_of_gemma4(image, name):
    golden = written("preprocess", image, "--model", "gemma4")
    golden[name].reshape(-1)[0] += 1
    assert_fails(check(image, "--model", "gemma4", **golden))


@pytest.mark.parametrize(
    ("model", "name"),
    [
        ("qwen3-vl", "timestamps"),
        ("qwen3-vl", "frame_indices"),
        ("qwen2.5-vl", "second_per_grid_ts"),
    ],
)
def test_check_covers_the_companions_of_a_video(frames, model, name):
    arguments = (*frames, "--video", "--model", model)
    golden = written("preprocess", *arguments)
    golden[name][-1] += 5
    assert_fails(check(*arguments, **golden))


def test_check_fails_on_a_transposed_grid_or_picture():
    path = write_image("flat.png", np.full_like(PIXELS, 9))
    values = written("preprocess", path)["pixel_values"]
    assert_fails(check(path, pixel_values=values, image_grid_thw=[[1, 20, 16]]))
    assert_fails(check(path, pixel_values=values.reshape(3, 2, 320, 256)))


def test_check_fails_on_other_tokens(image):
    golden = written("preprocess", image, "--tokens", PROMPT)
    assert_fails(check(image, "--tokens", listed([4, START, IMAGE, END, 6]), **golden))


def test_check_reads_each_form_of_positions(image):
    golden = written("preprocess", image, "--tokens", PROMPT)
    positions = golden.pop("position_ids")
    for form in positions[:, None].copy(), positions.T[None].astype(np.float32):
        assert check(image, position_ids=form, **golden)["passed"]
        form[-1, -1, -1] += 1
        assert_fails(check(image, position_ids=form, **golden))


def test_check_says_what_it_could_not_test(image):
    golden = written("preprocess", image, "--tokens", PROMPT)
    assert check(image, **golden)["check"]["untested"] == []
    del golden["tokens"]
    assert "position" in " ".join(check(image, **golden)["check"]["untested"])


def test_check_needs_pixels(image):
    golden = save_arrays("golden.safetensors", image_grid_thw=[[1, 16, 20]], tokens=[1, 2])
    assert "pixel_values" in refusal("preprocess", image, "--check", golden)
    empty = save_arrays("empty.safetensors", pixel_values=np.zeros((0, 1536), np.float32))
    assert run("preprocess", image, "--check", empty).returncode in (1, 2)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_check_finds_the_frame(frames, layout):
    arguments = (*frames, "--video", "--keep-all-frames")
    golden = written("preprocess", *arguments, "--layout", layout)
    assert check(*arguments, **golden)["passed"]
    changed = picture(160, 224, 3)
    changed[150, 3, 1] ^= 64
    write_image(frames[3], changed)
    worst = check(*arguments, **golden)["check"]["worst"]
    assert worst == {"image": 0, "frame": 3, "y": 150, "x": 3, "channel": 1}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_preview_gives_the_picture_back(image, layout):
    assert np.array_equal(drawn(image, "--layout", layout), PIXELS)
    written("preprocess", image, "--layout", layout)
    assert np.array_equal(drawn("written.safetensors"), PIXELS)


@pytest.mark.parametrize(
    ("model", "height", "width"),
    [("qwen2.5-vl", 56, 84), ("gemma3", 896, 896), ("gemma4", 672, 960)],
)
def test_preview_of_each_model_stacks_images(model, height, width):
    pictures = [picture(height, width, seed) for seed in range(2)]
    paths = [write_image(f"{index}.png", pixels) for index, pixels in enumerate(pictures)]
    written("preprocess", *paths, "--model", model)
    assert np.array_equal(drawn("written.safetensors", "--model", model), np.vstack(pictures))


def test_preview_stacks_frames(frames):
    written("preprocess", *frames, "--video", "--keep-all-frames")
    want = np.vstack([picture(160, 224, index) for index in range(6)])
    assert np.array_equal(drawn("written.safetensors"), want)


@pytest.mark.parametrize("grid", [[1, 16, 22], [1, -16, -20], [1, 5, 64], [2**62, 16, 20]])
def test_preview_refuses_a_grid_that_does_not_fit(image, grid):
    golden = written("preprocess", image) | {"image_grid_thw": [grid]}
    refusal("preprocess", save_arrays("dump.safetensors", **golden), "--preview", "out.png")
    assert not Path("out.png").exists()


def test_old_and_new_key_spellings(image):
    old = {"min_pixels": 1024, "max_pixels": 128 * 160}
    for settings in old, {"size": old}, {"size": {"shortest_edge": 1024, "longest_edge": 20480}}:
        folder = model_folder({"patch_size": 16, **settings})
        arrays = written("preprocess", image, "--model", folder)
        assert arrays["image_grid_thw"].tolist() == [[1, 8, 10]]
    arrays = written("preprocess", image, "--model", "model", "--max-pixels", 10**6)
    assert arrays["image_grid_thw"].tolist() == [[1, 16, 20]]


@pytest.mark.parametrize(
    ("model_type", "key", "value"),
    [
        ("qwen3_vl", "resample", 1),
        ("qwen3_vl", "do_resize", False),
        ("qwen3_vl", "patch_size", 0),
        ("qwen3_vl", "patch_size", "16"),
        ("qwen3_vl", "image_std", [0.5, 0, 0.5]),
        ("qwen3_vl", "image_mean", [0.5, 0.5]),
        ("gemma3", "do_pan_and_scan", True),
    ],
)
def test_a_setting_that_cannot_be_honoured_is_named(image, model_type, key, value):
    folder = model_folder({key: value}, model_type)
    assert key in refusal("preprocess", image, "--model", folder, "-o", "out.npy")


def test_unknown_models_are_named(image):
    assert "qwen3-vl" in refusal("preprocess", image, "--model", "llava", "-o", "out.npy")
    assert "pixtral" in refusal(
        "preprocess", image, "--model", model_folder({}, "pixtral"), "-o", "out.npy"
    )


@pytest.mark.parametrize("name", ["GIF", "BMP", "TIFF"])
def test_unsupported_formats_are_named(name):
    Image.fromarray(PIXELS).save("picture", name)
    assert name.lower() in refusal("preprocess", "picture", "-o", "out.npy").lower()


@pytest.mark.parametrize("fraction", [0, 0.001, 0.5, 0.98])
@pytest.mark.parametrize(
    ("path", "options"), [("a.png", {}), ("a.jpg", {}), ("a.jpg", {"progressive": True})]
)
def test_truncated_images(path, options, fraction):
    whole = Path(write_image(path, PIXELS, **options)).read_bytes()
    Path(path).write_bytes(whole[: int(fraction * len(whole))])
    assert path in refusal("preprocess", path, "-o", "out.npy")
    assert not Path("out.npy").exists()


@pytest.mark.parametrize("path", ["a.png", "a.jpg"])
def test_a_hole_in_the_middle(path):
    whole = Path(write_image(path, PIXELS)).read_bytes()
    Path(path).write_bytes(whole[: len(whole) // 3] + whole[len(whole) // 2 :])
    assert path in refusal("preprocess", path, "-o", "out.npy")


def test_sizes_past_the_limits(image):
    flags = ("-o", "out.npy")
    assert "200" in refusal("preprocess", write_image("thin.png", picture(1, 201)), *flags)
    Path("huge.png").write_bytes(png_file(20_000, 20_000, RGB, 8, b""))
    assert "limit" in refusal("preprocess", "huge.png", *flags)
    jpeg = Path(write_image("huge.jpg", PIXELS)).read_bytes()
    size, huge = (struct.pack(">BHH", 8, *sides) for sides in ((256, 320), (60_000, 60_000)))
    Path("huge.jpg").write_bytes(jpeg.replace(size, huge, 1))
    assert "limit" in refusal("preprocess", "huge.jpg", *flags)
    bounds = ("--min-pixels", 2**40, "--max-pixels", 2**41)
    refusal("preprocess", image, *bounds, *flags)


@pytest.mark.parametrize(
    "flags",
    [
        ("--backend", "opencv"),
        ("--layout", "nchw"),
        ("--min-pixels", "-1"),
        ("--max-pixels", "many"),
        ("--fps", "2"),
        ("--keep-all-frames",),
        ("--model", "gemma3", "--max-pixels", "100000"),
        ("missing.png",),
    ],
)
def test_bad_usage(image, flags):
    assert refusal("preprocess", image, *flags, "-o", "out.npy")


def test_outputs_never_replace_inputs(image):
    written("preprocess", image)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    refusal("preprocess", image, "--preview", image)
    refusal("preprocess", image, "-o", f"./{image}")
    refusal("preprocess", image, "--check", "written.safetensors", "-o", "written.safetensors")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before

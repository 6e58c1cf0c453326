"""The pixel stage of `diagnose`, on dumps made with NumPy and Pillow."""

import re

import numpy as np
import pytest
from command import refusal, report
from images import save_arrays, write_image, written
from PIL import Image, ImageOps

SIZE = (160, 96)
CLIP = ((0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711))
IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))


def scene(seed=0, height=190, width=301):
    """Detail at every scale, as in a photograph."""
    random = np.random.default_rng(seed)
    total = np.full((height, width, 3), 128.0)
    for cell in (2, 5, 16, 60):
        cells = random.normal(0, 18, (height // cell + 1, width // cell + 1, 3))
        total += cells.repeat(cell, 0).repeat(cell, 1)[:height, :width]
    return total.clip(0, 255).astype(np.uint8)


def resized(source, size=SIZE, resample=Image.BICUBIC):
    return np.asarray(Image.fromarray(source).resize(size, resample))


def resized_in_float(source):
    return np.dstack([resized(source[..., c].astype(np.float32)) for c in range(3)])


def resized_down_first(source):
    return resized(resized(source, (source.shape[1], SIZE[1])))


def resized_like_opencv(source, kernel):
    for axis, outputs in enumerate(SIZE[::-1]):
        inputs = source.shape[axis]
        centres = (np.arange(outputs) + 0.5) * inputs / outputs - 0.5
        taps = np.floor(centres).astype(int)[:, None] + np.arange(-1, 3)
        weights = kernel(np.abs(taps - centres[:, None]))
        lines = np.moveaxis(source, axis, 0)[taps.clip(0, inputs - 1)]
        source = np.moveaxis(np.einsum("ot,otxc->oxc", weights, lines), 0, axis)
    return source.round().clip(0, 255)


def linear(x):
    return np.maximum(1 - x, 0)


def cubic(x):
    return np.where(x < 1, (1.25 * x - 2.25) * x * x + 1, ((3.75 - 0.75 * x) * x - 6) * x + 3)


def normalised(levels, mean=0.5, std=0.5):
    return ((levels / 255 - np.array(mean)) / np.array(std)).astype(np.float32)


def patches(frames, side=16, blocks=(0, 2, 5, 3, 6), axes=(8, 1, 4, 7)):
    """`blocks` and `axes` order [group, time, y, y in block, row, x, x in block, column, rgb]."""
    frames = np.stack([frames] * 2) if frames.ndim == 3 else frames
    count, height, width, _ = frames.shape
    t, h, w = count // 2, height // side, width // side
    split = frames.reshape(t, 2, h // 2, 2, side, w // 2, 2, side, 3)
    values = split.transpose(*blocks, *axes).reshape(t * h * w, -1)
    return {"pixel_values": values, "image_grid_thw": np.array([[t, h, w]])}


def qwen(levels, *statistics, **options):
    return patches(normalised(levels, *statistics), **options)


def video(frames):
    values, grid = qwen(np.stack(frames)).values()
    return {"pixel_values_videos": values, "video_grid_thw": grid}


def joined(*dumps):
    return {name: np.concatenate([dump[name] for dump in dumps]) for name in dumps[0]}


def edited(dump, edit):
    return {**dump, "pixel_values": edit(dump["pixel_values"])}


def in_bfloat16(values):
    bits = np.ascontiguousarray(values).view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).view(np.float32)


def with_values(array, where, value):
    array = array.copy()
    array[where] = value
    return array


def files(golden, port):
    return save_arrays("golden.safetensors", **golden), save_arrays("port.safetensors", **port)


def diagnose(golden, port, *options):
    return report("diagnose", *files(golden, port), *options)


def causes(found):
    assert found["stage"] == "pixels"
    return [cause["id"] for cause in found["causes"]]


SOURCE = scene()
LEVELS = resized(SOURCE)
GOLDEN = qwen(LEVELS)
SOFT = resized(SOURCE, resample=Image.BILINEAR)
NOISE = np.random.default_rng(1).normal(0, 1, LEVELS.shape)
PLANES = np.stack([normalised(LEVELS).transpose(2, 0, 1)] * 2, axis=1)

HEALTHY = {
    "identical": GOLDEN,
    "float16": edited(GOLDEN, np.float16),
    "float64": edited(GOLDEN, np.float64),
    "bfloat16": edited(GOLDEN, in_bfloat16),
    "bytes": patches(LEVELS),
    "down first": qwen(resized_down_first(SOURCE)),
    "down first in bfloat16": edited(qwen(resized_down_first(SOURCE)), in_bfloat16),
    "float resize": qwen(resized_in_float(SOURCE)),
    "no grid": {"pixel_values": GOLDEN["pixel_values"]},
    "maxtext": {"pixel_values": GOLDEN["pixel_values"].reshape(PLANES.shape)},
    "planes": {"pixel_values": PLANES[None]},
}

FAULTS = [
    ("bgr", qwen(LEVELS[..., ::-1])),
    ("bgr", qwen(resized_in_float(SOURCE)[..., ::-1])),
    ("channel-order", qwen(LEVELS[..., [1, 2, 0]])),
    ("clip-mean-std", qwen(LEVELS, *CLIP)),
    ("mean-std", qwen(LEVELS, *IMAGENET)),
    ("mean-std", qwen(LEVELS, 0, 1)),
    ("missing-rescale", qwen(LEVELS * 255.0)),
    ("missing-rescale", patches(LEVELS.astype(np.float32))),
    ("tone-curve", qwen(255 * (LEVELS / 255) ** 2.2)),
    ("tone-curve", qwen(resized((255 * (SOURCE / 255) ** 0.45).round().astype(np.uint8)))),
    ("flipped", qwen(LEVELS[::-1])),
    ("flipped", qwen(LEVELS[:, ::-1])),
    ("rotated", qwen(LEVELS[::-1, ::-1])),
    ("rotated", qwen(resized(np.rot90(SOURCE), SIZE[::-1]))),
    ("raster-patch-order", qwen(LEVELS, blocks=(0, 2, 3, 5, 6))),
    ("channel-temporal-swapped", qwen(LEVELS, axes=(1, 8, 4, 7))),
    ("patch-axis-order", qwen(LEVELS, axes=(1, 4, 7, 8))),
    ("patch-axis-order", qwen(LEVELS, axes=(8, 1, 7, 4))),
    ("target-size", qwen(resized(SOURCE, (192, 128)))),
    ("bilinear-resize", qwen(SOFT)),
    ("resize-filter", qwen(resized(SOURCE, resample=Image.LANCZOS))),
    ("resize-filter", qwen(resized(SOURCE, resample=Image.NEAREST))),
    ("resize-filter", qwen(resized_like_opencv(SOURCE, linear))),
    ("non-finite", edited(GOLDEN, lambda values: with_values(values, (3, 5), np.nan))),
]

UNEXPLAINED = {
    "another picture": qwen(resized(scene(1))),
    "noise": qwen(LEVELS + 4 * NOISE),
    "shifted": qwen(np.roll(LEVELS, 1, axis=1)),
    "cropped": qwen(resized(SOURCE[8:-8, 8:-8])),
    "blank": qwen(0 * LEVELS),
    "grey": qwen(LEVELS.mean(2, keepdims=True).repeat(3, 2)),
    "one patch": edited(GOLDEN, lambda values: with_values(values, 7, 0)),
    "one value": edited(GOLDEN, lambda values: with_values(values, (7, 7), 1)),
    "truncated": qwen(np.floor(resized_in_float(SOURCE))),
    "two mistakes": qwen(LEVELS[::-1, :, ::-1]),
    "an extra image": joined(GOLDEN, GOLDEN),
}


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_port_passes(name):
    found = diagnose(GOLDEN, HEALTHY[name])
    assert found["passed"]
    assert "pixels" not in found["untested"]


@pytest.mark.parametrize("rounded", [np.float32, in_bfloat16])
@pytest.mark.parametrize(("cause", "port"), FAULTS, ids=[cause for cause, _ in FAULTS])
def test_a_fault_is_named(cause, port, rounded):
    found = diagnose(GOLDEN, edited(port, rounded))
    assert causes(found) == [cause]
    assert found["causes"][0]["probable"] is ("resize" in cause)


@pytest.mark.parametrize("name", UNEXPLAINED)
def test_no_cause_is_invented(name):
    found = diagnose(GOLDEN, UNEXPLAINED[name])
    assert causes(found) == []
    assert found["candidates"]


def test_fitted_values_are_reported():
    gamma = diagnose(GOLDEN, qwen(255 * (LEVELS / 255) ** 2.2))["causes"][0]
    assert gamma["value"] == pytest.approx(2.2, abs=0.01)
    solved = diagnose(GOLDEN, qwen(LEVELS, 0.4, 0.3))["causes"][0]
    assert "mean 0.400, 0.400, 0.400 and std 0.300, 0.300, 0.300" in solved["evidence"]


def test_values_may_move_between_channels_of_different_statistics():
    golden = qwen(resized(SOURCE, (140, 84)), *CLIP, side=14)
    values = normalised(resized(SOURCE, (140, 84)), *CLIP)
    assert causes(diagnose(golden, patches(values[..., ::-1], 14))) == ["bgr"]
    swapped = patches(values, 14, axes=(1, 8, 4, 7))
    assert causes(diagnose(golden, swapped)) == ["channel-temporal-swapped"]


def test_the_faulty_one_of_several_images_is_found():
    other = resized(scene(2), (64, 128))
    found = diagnose(joined(GOLDEN, qwen(other)), joined(GOLDEN, qwen(other[..., ::-1])))
    assert causes(found) == ["bgr"]
    assert "image 2 of 2" in found["finding"]


def test_videos_are_compared_beside_images():
    frames = [resized(scene(seed)) for seed in range(4)]
    golden = GOLDEN | video(frames)
    assert diagnose(golden, golden)["passed"]
    assert causes(diagnose(golden, GOLDEN | video([f[..., ::-1] for f in frames]))) == ["bgr"]
    assert causes(diagnose(golden, GOLDEN | video(frames[::-1]))) == ["video-frames"]
    assert causes(diagnose(golden, GOLDEN | video(frames[:2]))) == ["video-frames"]
    assert "pixels" in diagnose(golden, GOLDEN)["untested"]


def test_planes_are_measured_in_their_own_levels():
    golden = {"pixel_values": normalised(LEVELS, *IMAGENET).transpose(2, 0, 1)[None]}
    channels_last = normalised(resized_down_first(SOURCE), *IMAGENET)[None]
    assert diagnose(golden, {"pixel_values": channels_last})["passed"]
    assert causes(diagnose(golden, {"pixel_values": channels_last[:, ::-1]})) == ["flipped"]


def test_an_unknown_model_is_compared_value_by_value():
    def unknown(levels):
        return {"pixel_values": normalised(levels).reshape(-1, 120)}

    assert diagnose(unknown(LEVELS), unknown(resized_down_first(SOURCE)))["passed"]
    assert causes(diagnose(unknown(LEVELS), unknown(SOFT))) == []
    assert causes(diagnose(unknown(LEVELS), unknown(LEVELS[:48]))) == []
    assert causes(diagnose(unknown(LEVELS), unknown(LEVELS * 255.0))) == ["missing-rescale"]


TOKENS = {"tokens": np.arange(3), "logits": np.eye(3, 8, dtype=np.float32)}
PROMPT = TOKENS | {"tokens": np.array([1, 151655, 2])}


@pytest.mark.parametrize(
    ("golden", "port", "is_untested"),
    [
        (TOKENS | GOLDEN, TOKENS, True),
        (TOKENS, TOKENS | GOLDEN, True),
        (PROMPT, PROMPT, True),
        (TOKENS, TOKENS, False),
    ],
)
def test_missing_pixels_are_untested(golden, port, is_untested):
    assert ("pixels" in diagnose(golden, port)["untested"]) is is_untested


def replayed(golden, port, path):
    found = diagnose(golden, port, "--image", path)
    assert causes(found)
    assert not found["causes"][0]["probable"]
    return found["causes"][0]["id"], found["causes"][0]["evidence"]


def corner_pixels(source):
    rows, columns = (
        (np.arange(outputs) * (inputs / outputs)).astype(int)
        for inputs, outputs in zip(source.shape[:2], SIZE[::-1], strict=True)
    )
    return source[rows][:, columns]


@pytest.mark.parametrize(
    ("levels", "cause", "words"),
    [
        (SOFT, "bilinear-resize", "antialiased bilinear.*exactly"),
        (resized(SOURCE, resample=Image.LANCZOS), "resize-filter", "Lanczos.*exactly"),
        (resized(SOURCE, resample=Image.NEAREST), "resize-filter", "Pillow's NEAREST.*exactly"),
        (corner_pixels(SOURCE), "resize-filter", "INTER_NEAREST.*exactly"),
        (resized_like_opencv(SOURCE, linear), "resize-filter", "INTER_LINEAR"),
        (resized_like_opencv(SOURCE, cubic), "resize-filter", "INTER_CUBIC"),
        (resized(resized(SOURCE, (308, 196))), "double-resize", "multiples of 28"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_image_names_the_filter(levels, cause, words):
    found, evidence = replayed(GOLDEN, qwen(levels), write_image("scene.png", SOURCE))
    assert found == cause
    assert re.search(words, evidence)


@pytest.mark.parametrize("colour", ["white", "black"])
def test_the_image_says_which_side_blends_transparency(colour):
    path = write_image("scene.png", np.dstack([SOURCE, scene(3)[..., 0]]))
    background = Image.new("RGBA", SOURCE.shape[1::-1], colour)
    blended = Image.alpha_composite(background, Image.open(path)).convert("RGB")
    dump = qwen(resized(np.asarray(blended)))
    cause, evidence = replayed(GOLDEN, dump, path)
    assert cause == "alpha-handling"
    assert f"the port blends transparency onto {colour}, while the golden drops" in evidence
    assert "the port drops" in replayed(dump, GOLDEN, path)[1]


def test_the_image_says_which_side_applies_exif():
    path = write_image("scene.png", SOURCE, orientation=6)
    upright = qwen(resized(np.asarray(ImageOps.exif_transpose(Image.open(path))), SIZE[::-1]))
    cause, evidence = replayed(upright, GOLDEN, path)
    assert cause == "exif-orientation"
    assert "the port ignores the EXIF orientation, while the golden applies" in evidence


@pytest.mark.parametrize("name", HEALTHY)
def test_the_image_accuses_no_healthy_port(name):
    assert diagnose(GOLDEN, HEALTHY[name], "--image", write_image("scene.png", SOURCE))["passed"]


def test_the_image_stands_in_for_the_goldens_pixels():
    options = ("--image", write_image("scene.png", SOURCE))
    found = diagnose(TOKENS, TOKENS | GOLDEN, *options)
    assert found["passed"]
    assert "pixels" not in found["untested"]
    assert causes(diagnose(TOKENS, TOKENS | qwen(LEVELS, *CLIP), *options)) == ["clip-mean-std"]
    sized = diagnose(TOKENS, TOKENS | GOLDEN, *options, "--model", "qwen3-vl")
    assert causes(sized) == ["target-size"]


def test_another_image_is_not_trusted():
    found = diagnose(GOLDEN, qwen(SOFT), "--image", write_image("other.png", scene(4)))
    assert found["causes"][0]["probable"]
    assert any("same picture" in warning for warning in found["warnings"])


def test_a_missing_image_is_refused():
    assert "absent.png" in refusal("diagnose", *files(GOLDEN, GOLDEN), "--image", "absent.png")


def test_an_unknown_normalisation_is_not_taken_for_bytes():
    golden = {"pixel_values": normalised(LEVELS, 0.5, 0.05)}
    assert diagnose(golden, golden)["passed"]
    assert not diagnose(golden, {"pixel_values": normalised(LEVELS + 2.0, 0.5, 0.05)})["passed"]


def test_a_plain_picture_is_compared_with_the_goldens_patches():
    levels = resized(SOURCE)
    assert diagnose(qwen(levels), {"pixel_values": normalised(levels).transpose(2, 0, 1)})["passed"]
    swapped = {"pixel_values": normalised(levels).transpose(2, 0, 1)[::-1]}
    assert causes(diagnose(qwen(levels), swapped)) == ["bgr"]


def test_the_check_takes_a_plain_picture_too():
    path = write_image("a.png", scene(0, 256, 320))
    planes = written("preprocess", path, "--layout=cthw")["pixel_values"][:, 0]
    for pixels, passes in ((planes, True), (planes[::-1], False)):
        port = save_arrays("port.safetensors", pixel_values=pixels)
        assert report("preprocess", path, "--check", port)["passed"] is passes


def test_tiles_that_are_missing_or_move_together():
    paths = [write_image(f"{seed}.png", scene(seed, 100, 200)) for seed in range(2)]
    model = "--model=internvl3"
    golden, swapped = (written("preprocess", *each, model) for each in (paths, paths[::-1]))
    assert causes(diagnose(golden, swapped, model)) == ["image-order"]
    logits = {"logits": np.arange(8, dtype=np.float32)}
    thumbnail = logits | {"pixel_values": golden["pixel_values"][2:3]}
    assert diagnose(logits, thumbnail, model, "--image", paths[0])["stage"] == "pixels"


def test_another_time_step_is_named_without_positions():
    golden = video([resized(SOURCE)] * 4) | {"second_per_grid_ts": np.float32([1 / 12])}
    found = diagnose(golden, golden | {"second_per_grid_ts": np.float32([1])})
    assert [cause["id"] for cause in found["causes"]] == ["positions-time-step"]


def test_other_frames_of_a_video_are_named():
    frames = [resized(scene(seed)) for seed in range(12)]
    assert causes(diagnose(video(frames[::2]), video(frames[:6]))) == ["video-frames"]
    assert causes(diagnose(video(frames[::2]), video(frames))) == ["video-frames"]


def test_a_long_video_is_compared_to_its_last_frame():
    frames = [resized(SOURCE)] * 200
    wrong = [*frames[:-2], *[frames[0][..., ::-1]] * 2]
    assert diagnose(video(frames), video(frames))["passed"]
    assert diagnose(video(frames), video(wrong))["stage"] == "pixels"


@pytest.mark.parametrize("model", ["idefics3", "internvl3", "llava-1.5"])
def test_the_image_is_replayed_through_tiles_and_crops(model):
    flags = f"--model={model}", "--backend=pil"
    turned = write_image("turned.png", SOURCE, orientation=3)
    golden, port = (written("preprocess", turned, *flags, *exif) for exif in ([], ["--exif"]))
    assert diagnose(golden, golden, flags[0], "--image", turned)["passed"]
    assert causes(diagnose(golden, port, flags[0], "--image", turned))[0] == "exif-orientation"


def test_a_double_resize_is_named_when_it_changes_the_grid():
    def prompted(levels):
        count = levels.shape[0] * levels.shape[1] // 32**2
        return qwen(levels) | {"tokens": np.array([151652, *[151655] * count, 151653])}

    source = scene(height=190, width=303)  # 288 wide at once, but 320 by way of 308
    golden = prompted(resized(source, (288, 192)))
    port = prompted(resized(resized(source, (308, 196)), (320, 192)))
    found = diagnose(golden, port, "--image", write_image("scene.png", source))
    assert (found["stage"], [cause["id"] for cause in found["causes"]]) == (
        "tokens",
        ["double-resize"],
    )
    assert "target-size" in [cause["id"] for cause in diagnose(golden, port)["causes"]]

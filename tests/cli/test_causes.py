"""Every cause of the registry has a row in the docs, and a planted fault that yields it."""

import re
from functools import partial
from runpy import run_path
from types import SimpleNamespace

import numpy as np
import pytest
from command import ROOT, report
from images import save_arrays, write_image
from PIL import Image, ImageOps

# The library does not export its table, so the ids are read from the source.
TABLE = (
    (ROOT / "host/diagnose/causes.c").read_text().partition("causes[] = {")[2].partition("};")[0]
)
CAUSES = re.findall(r'\{\s*"([^"]+)"', TABLE)

model = SimpleNamespace(**run_path(str(ROOT / "tests/cli/test_diagnose.py")))
pixels = SimpleNamespace(**run_path(str(ROOT / "tests/cli/test_diagnose_pixels.py")))
edits = SimpleNamespace(**run_path(str(ROOT / "tests/cli/test_token_edits.py")))


def other_frames():
    frames = [pixels.resized(pixels.scene(seed)) for seed in range(12)]
    return pixels.diagnose(pixels.video(frames[::2]), pixels.video(frames[:6]))


def both_changed(golden, port):
    model.write(model.SIDES[0], *model.forward(**golden))
    with np.errstate(all="ignore"):
        model.write(model.SIDES[1], *model.forward(**port))
    return report("diagnose", *model.SIDES)


def port_changed(**changes):
    return partial(model.diagnose, **changes)


def replayed(levels, source, **options):
    path = write_image("scene.png", source, **options)
    return pixels.diagnose(pixels.GOLDEN, pixels.qwen(levels), "--image", path)


def resized_twice():
    return replayed(pixels.resized(pixels.resized(pixels.SOURCE, (308, 196))), pixels.SOURCE)


def blended():
    source = np.dstack([pixels.SOURCE, pixels.scene(3)[..., 0]])
    white = Image.new("RGBA", source.shape[1::-1], "white")
    on_white = Image.alpha_composite(white, Image.fromarray(source)).convert("RGB")
    return replayed(pixels.resized(np.asarray(on_white)), source)


def turned_upright():
    path = write_image("turned.png", pixels.SOURCE, orientation=6)
    upright = np.asarray(ImageOps.exif_transpose(Image.open(path)))
    return replayed(pixels.resized(upright, pixels.SIZE[::-1]), pixels.SOURCE, orientation=6)


def reframed(fit):
    """The port keeps the shape of a picture that the golden stretches."""
    source = Image.fromarray(pixels.SOURCE).resize((200, 260))
    golden = pixels.qwen(pixels.resized(np.asarray(source)))
    size = pixels.resized(pixels.SOURCE).shape[1::-1]
    return pixels.diagnose(golden, pixels.qwen(np.asarray(fit(source, size))))


def deep_grey():
    levels = pixels.SOURCE[..., 0]
    Image.fromarray(levels.astype(np.uint16) * 257).save("deep.png")
    sides = (np.asarray(Image.open("deep.png").convert("RGB")), np.dstack([levels] * 3))
    return pixels.diagnose(*(pixels.qwen(pixels.resized(x)) for x in sides), "--image", "deep.png")


def reordered(order, *batch):
    planes = np.stack([pixels.scene(seed).transpose(2, 0, 1) / 127.5 - 1 for seed in range(3)])
    for name, chosen in (("golden", [0, 1, 2]), ("port", order)):
        values = planes[chosen].reshape(*batch, *planes.shape)
        save_arrays(f"{name}.safetensors", pixel_values=np.ascontiguousarray(values, np.float32))
    return report("diagnose", "golden.safetensors", "port.safetensors")


HUGE = {"mlp0": lambda x: x * 1e7}
SLOW_TIME = {"position_ids": model.changed(np.s_[0, 3:15], lambda p: 2 * p)}

FAULTS = {
    **{cause: partial(pixels.diagnose, pixels.GOLDEN, port) for cause, port in pixels.FAULTS},
    **{cause: port_changed(**{name: edit}) for name, edit, cause, _ in model.FAULTS if cause},
    "bos-added": port_changed(tokens=lambda t: np.r_[2, t]),
    "vision-markers": port_changed(tokens=lambda t: np.insert(t, 2, model.START)),
    "template-whitespace": edits.white_space,
    "token-boundaries": edits.boundaries,
    "video-timestamps": edits.timestamps,
    "double-resize": resized_twice,
    "letterbox": partial(reframed, ImageOps.pad),
    "centre-crop": partial(reframed, ImageOps.fit),
    "bit-depth": deep_grey,
    "image-order": partial(reordered, [2, 1, 0]),
    "tile-order": partial(reordered, [2, 0, 1], 1),
    "image-repeated": partial(reordered, [0, 0, 2]),
    "video-frames": other_frames,
    "alpha-handling": blended,
    "exif-orientation": turned_upright,
    "positions-axes-swapped": port_changed(position_ids=lambda p: p[[1, 0, 2]]),
    "positions-time-step": port_changed(**SLOW_TIME),
    "reference-positions": partial(both_changed, SLOW_TIME, {}),
    "norm-eps": port_changed(eps=1e-5),
    "deepstack-dropped": port_changed(deepstack=0),
    "deepstack-doubled": port_changed(deepstack=2),
    "overflow": partial(both_changed, HUGE, HUGE | {"dtype": np.float16}),
    "layer-skipped": port_changed(layer1=lambda x: model.forward()[0]["layer0"]),
    "residual-dropped": port_changed(layer0=lambda x: model.forward()[0]["mlp0"]),
    "all-zero": port_changed(mlp0=lambda x: 0 * x),
    "rows-shifted": port_changed(logits=lambda x: np.roll(x, 2, 0)),
}


def test_the_planted_faults_are_those_of_the_registry():
    """A replay's need PyTorch, so its tests are only read here."""
    replayed = (ROOT / "tests/python/test_replay_causes.py").read_text()
    assert set(FAULTS) <= set(CAUSES)
    assert [
        cause for cause in CAUSES if cause not in FAULTS and f'"{cause}",' not in replayed
    ] == []


def test_every_cause_has_a_row_in_the_docs():
    docs = (ROOT / "docs/reference/causes.md").read_text()
    rows = re.findall(r"^\|.*", docs, re.MULTILINE)
    assert [cause for cause in CAUSES if not any(f"`{cause}`" in row for row in rows)] == []


@pytest.mark.parametrize("cause", FAULTS)
def test_a_planted_fault_yields_its_cause(cause):
    assert [found["id"] for found in FAULTS[cause]()["causes"]] == [cause]

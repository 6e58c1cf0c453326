"""The probes' pictures, and the ways in which an engine may fairly read one."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from .._errors import Error

_UPSIDE_DOWN = 3  # It keeps the size, so the prompt's tokens suit both readings.


class Reading(NamedTuple):
    words: str  # follows "the engine"; empty where there is only one
    path: str  # plain RGB


def native_size(processor: Any) -> tuple[int, int]:
    """A small width and height that the processor will not resize."""

    def setting(group: str, key: str) -> int:
        values: Any = getattr(processor, group, None)
        return (values.get(key) if hasattr(values, "get") else getattr(values, key, 0)) or 0

    if getattr(processor, "merge_size", None):
        # Not square, so that swapped axes and a position table's interpolation show.
        unit, step = processor.patch_size * processor.merge_size, 2
        while 6 * (step * unit) ** 2 < setting("size", "shortest_edge"):
            step += 1
        return 3 * step * unit, 2 * step * unit
    if tile := setting("max_image_size", "longest_edge"):
        # The longer side is always scaled to the limit, so one row of tiles is the cheapest.
        splits = getattr(processor, "do_image_splitting", False)
        return setting("size", "longest_edge") if splits else tile, tile
    side = setting("size", "shortest_edge") or 448
    return setting("size", "width") or side, setting("size", "height") or side


def awkward_size(native: tuple[int, int]) -> tuple[int, int]:
    """Rounding each side to whole patches or tiles changes this shape."""
    return int(native[0] * 1.05) | 1, int(native[1] * 0.88) | 1


def draw(size: tuple[int, int], seed: int) -> Image.Image:
    """Coloured clouds, rings and hard edges: no row, column or mirror image is like another."""
    random, (width, height) = np.random.default_rng(seed), size
    coarse = Image.fromarray(random.integers(30, 226, (5, 7, 3), np.uint8))
    levels = np.asarray(coarse.resize(size, Image.Resampling.BICUBIC), np.float32)
    y, x = np.mgrid[:height, :width] / min(size)
    levels += 25 * np.cos(40 * np.hypot(x - 0.4, y - 0.3))[..., None]
    for _ in range(6):
        left, top = random.uniform(0.05, 0.75, 2) * size
        box = slice(int(top), int(top + height / 6)), slice(int(left), int(left + width / 7))
        levels[box] = 0.3 * levels[box] + 0.7 * random.uniform(0, 255, 3)
    return Image.fromarray(levels.clip(0, 255).astype(np.uint8))


def save_see_through(image: Image.Image, path: Path) -> None:
    ramp = np.linspace(-128, 384, image.width).clip(0, 255).astype(np.uint8)
    image.putalpha(Image.fromarray(np.tile(ramp, (image.height, 1))))
    image.save(path)


def save_upside_down(image: Image.Image, path: Path) -> None:
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = _UPSIDE_DOWN
    # Without subsampling, on which JPEG decoders differ the most.
    image.save(path, quality=95, subsampling=0, exif=exif)


def _flattened(image: Image.Image) -> dict[str, Image.Image]:
    both = image.convert("RGBA")
    if not image.has_transparency_data or both.getchannel("A").getextrema() == (255, 255):
        return {"": image.convert("RGB")}
    ways = {"drops transparency": image.convert("RGB")}
    for colour in ("white", "black"):
        laid = Image.alpha_composite(Image.new("RGBA", image.size, colour), both)
        ways[f"lays transparency on {colour}"] = laid.convert("RGB")
    return ways


def readings(path: str, stem: Path) -> list[Reading]:
    """Hugging Face's own comes first. Their files start with `stem`."""
    try:
        with Image.open(path) as image:
            turns = {"": image.copy()}
            if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
                turns = {
                    "ignores EXIF orientation": turns[""],
                    "applies EXIF orientation": ImageOps.exif_transpose(image),
                }
    except UnidentifiedImageError:
        raise Error(f"{path} is not an image") from None
    except OSError as error:
        raise Error(f"{path}: {error}") from error
    found: list[Reading] = []
    for turn, turned in turns.items():
        for blend, flat in _flattened(turned).items():
            file = f"{stem}.reading{len(found)}.png"
            Image.fromarray(np.asarray(flat)).save(file, compress_level=1)  # without its EXIF
            found.append(Reading(" and ".join(filter(None, (turn, blend))), file))
    return found
